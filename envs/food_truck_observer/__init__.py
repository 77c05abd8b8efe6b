"""The `food-truck-observer` world: its task, its drawing, and the reader of walks."""
