"""Rigid motions of the plane. Angles are counter-clockwise; a robot's x axis points forward."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

METRES_A_RADIAN = 1.5
"""What a turn counts as, when asking how much a robot's view has changed."""


class Pose(NamedTuple):
    """A position and heading, or the motion between two. Fields share any batch shape.

    Arithmetic stays in the library of the fields, so NumPy poses keep their 64 bits.
    """

    x: Any
    """Metres."""
    y: Any
    """Metres."""
    theta: Any
    """Radians."""

    def transform(self, forward: Any, left: Any) -> tuple[Any, Any]:
        """Where a point given in this pose's frame lies in the outer frame."""
        cos, sin = _cos_sin(self.theta)
        return self.x + cos * forward - sin * left, self.y + sin * forward + cos * left

    def compose(self, motion: "Pose") -> "Pose":
        """This pose followed by a motion given in its own frame."""
        return Pose(*self.transform(motion.x, motion.y), wrap_angle(self.theta + motion.theta))

    def motion_to(self, other: "Pose") -> "Pose":
        """The motion that `compose` turns into `other`."""
        cos, sin = _cos_sin(self.theta)
        dx, dy = other.x - self.x, other.y - self.y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, wrap_angle(other.theta - self.theta))


def wrap_angle(angle: Any) -> Any:
    """The same angle, from -pi to pi."""
    return angle - 2 * np.pi * _library(angle).round(angle / (2 * np.pi))


def arc(distance: Any, turn: Any) -> Pose:
    """The motion that ends `distance` away after turning steadily by `turn`."""
    cos, sin = _cos_sin(turn / 2)
    return Pose(distance * cos, distance * sin, turn)


def squared_distance(pose: Pose, point: Any) -> Any:
    return (pose.x - point[0]) ** 2 + (pose.y - point[1]) ** 2


def mean_pose(poses: Pose, weights: Any) -> Pose:
    """Of poses along one axis, with weights that sum to one."""
    cos, sin = _cos_sin(poses.theta)
    heading = _library(cos).arctan2(weights @ sin, weights @ cos)
    return Pose(weights @ poses.x, weights @ poses.y, heading)


def _cos_sin(angle: Any) -> tuple[Any, Any]:
    return _library(angle).cos(angle), _library(angle).sin(angle)


def _library(array: Any) -> Any:
    return jnp if isinstance(array, jnp.ndarray) else np
