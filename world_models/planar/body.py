"""The round robot of the simulated worlds, and how walls stop it."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from ..xla import computed_once
from .geometry import Pose

ROBOT_RADIUS = 0.2
BUMPER_ERROR = 0.002
"""How often the bumper reads wrong."""

_PATH_CHECKS = 4


def drive_within(
    has_room: Callable[[Array, Array], Array], pose: Pose, motion: Pose
) -> tuple[Pose, Bool[Array, "*batch"]]:
    """Where a motion ends, and whether it met a wall. If so the robot turns, but stays put."""
    end = computed_once(lambda: pose.compose(motion))
    # Beyond this length the checks would be far enough apart to miss a thin wall.
    bumped = motion.x**2 + motion.y**2 > (2 * ROBOT_RADIUS * _PATH_CHECKS) ** 2
    for x, y in path_points(pose, end):
        bumped |= ~has_room(x, y)
    stopped = Pose(jnp.where(bumped, pose.x, end.x), jnp.where(bumped, pose.y, end.y), end.theta)
    return stopped, bumped


def path_points(start: Pose, end: Pose) -> list[tuple[Array, Array]]:
    """The points at which a step is checked against the walls. The last is exactly its end."""
    shares_left = np.arange(_PATH_CHECKS)[::-1] / _PATH_CHECKS
    return [
        (end.x + left * (start.x - end.x), end.y + left * (start.y - end.y))
        for left in shares_left.tolist()
    ]
