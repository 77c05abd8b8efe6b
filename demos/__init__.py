"""Playing the worlds: one loop, and for each world its keys and the drawing of its belief."""
