"""The model of the `tower` world: how towers are built, and how they look."""
