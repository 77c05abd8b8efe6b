"""The `food-truck` world: its task and drawing."""
