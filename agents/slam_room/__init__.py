"""The agents of `slam-room`: planner, network and inference settings."""
