"""The agents of `food-truck-observer`."""
