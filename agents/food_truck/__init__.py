"""The agents of `food-truck`."""
