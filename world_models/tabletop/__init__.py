"""The `tabletop` world: a mug among unknown things, seen by a depth camera."""
