"""The agents of `tufa`."""
