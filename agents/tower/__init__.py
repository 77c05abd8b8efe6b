"""The agents of the `tower` world."""
