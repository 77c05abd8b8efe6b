"""Reading and drawing scenes of blocks."""
