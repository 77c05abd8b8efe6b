"""The `localize` world: its options, task and drawing."""
