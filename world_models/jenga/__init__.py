"""The model of the `jenga` world: the tower, the forces in it, the hand, and what is sensed."""
