"""The `slam-room` world: its options, task and drawing."""
