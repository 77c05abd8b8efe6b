"""The task of `tabletop`, and its drawing."""
