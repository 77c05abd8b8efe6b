"""What each object rests on: the table, another object, or nothing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .frames import Points, View
from .segments import is_over

TABLE = "table"
_TOUCHING = 0.007
"""The standard deviation of the gap at a contact, in metres."""
_UNSEEN_FOOT = 0.06
"""How far an object usually goes on below the lowest that has been seen of it."""
_FLOATING = 0.003
"""The prior odds of a pose that no contact explains."""


class Body(NamedTuple):
    points: Points
    """Its known surface, in the table's frame."""
    is_whole: bool


class Contact(NamedTuple):
    support: str | None
    """`TABLE`, another object's name, or `None` if it floats."""
    chance: float


def contact_of(name: str, bodies: Mapping[str, Body], view: View) -> Contact:
    points, is_whole = bodies[name]
    bottom, middle = np.quantile(points[:, 2], 0.005), points.mean(0)
    foot = points[points[:, 2] <= bottom + 0.01]
    reach = np.hypot(*(points - middle)[:, :2].T).max()

    tops = {TABLE: 0.0}
    for other, (theirs, _) in bodies.items():
        is_near = np.hypot(*(theirs - middle)[:, :2].T) < reach + 0.015
        below = theirs[is_near & (theirs[:, 2] < bottom + 2 * _TOUCHING)]
        is_lower = theirs[:, 2].min() < bottom - 2 * _TOUCHING
        if other != name and is_lower and len(below) and is_over(theirs, middle):
            tops[other] = np.quantile(below[:, 2], 0.9)

    odds: dict[str | None, float] = {None: _FLOATING}
    for support, top in tops.items():
        gap = abs(bottom - top)
        # What was never seen to be empty may be more of the object.
        beneath = np.repeat(foot[None, :: 1 + len(foot) // 24], 12, 0)
        beneath[..., 2] = np.linspace(top, bottom, 12)[:, None]
        empty = 1.0 if is_whole else np.mean(view.clearance(beneath) > 0.01 + 2 * view.noise)
        is_blocked = any(other > top + 2 * _TOUCHING for other in tops.values())
        odds[support] = np.exp(-0.5 * (empty * gap / _TOUCHING) ** 2 - gap / _UNSEEN_FOOT)
        odds[support] *= 0.002 if is_blocked else 1.0
    best = max(odds, key=lambda support: odds[support])
    return Contact(best, float(odds[best] / sum(odds.values())))
