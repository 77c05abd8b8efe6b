"""The agents of `tabletop`."""
