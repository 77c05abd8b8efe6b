"""What the agents of the wheeled robot share."""
