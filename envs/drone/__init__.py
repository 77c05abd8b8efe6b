"""The `drone` world: its tasks, its vehicles and its pictures."""
