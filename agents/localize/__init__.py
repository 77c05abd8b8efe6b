"""The agents of `localize`: planner, network and inference settings."""
