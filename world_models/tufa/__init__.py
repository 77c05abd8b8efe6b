"""The `tufa` world: odd objects, and words for their kinds."""
