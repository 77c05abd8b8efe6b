"""Depth frames of any scene: the camera's tilt, and the things on a table and their shapes."""
