"""The `tower` world."""
