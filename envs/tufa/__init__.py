"""The task of `tufa`, and its drawing."""
