"""Rigid boxes: their physics, their pictures, and intuitions about them. See docs/blocks.md."""

from .batches import simulate, stand
from .bodies import Forces
from .boxes import Boxes, fence, floor, join, make_boxes, table
from .dynamics import energy, film, release, run
from .intuition import NO_DOUBT, Doubt, bump, chance_heavier, fall_direction, imagine, surprise
from .outcomes import Outcome
from .raycast import Camera, Light, orbit_camera, render
from .statics import stands

__all__ = [
    "NO_DOUBT",
    "Boxes",
    "Camera",
    "Doubt",
    "Forces",
    "Light",
    "Outcome",
    "bump",
    "chance_heavier",
    "energy",
    "fall_direction",
    "fence",
    "film",
    "floor",
    "imagine",
    "join",
    "make_boxes",
    "orbit_camera",
    "release",
    "render",
    "run",
    "simulate",
    "stand",
    "stands",
    "surprise",
    "table",
]
