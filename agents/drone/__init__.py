"""The agents of `drone`."""
