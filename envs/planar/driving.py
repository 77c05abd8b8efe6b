"""What the tasks of the wheeled robot share: its controls, its running costs and its shifts."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float

from ...world_models.noise import to_normal
from ...world_models.planar.geometry import Pose, arc, squared_distance
from ...world_models.planar.lidar import Lidar
from ...world_models.planar.sensor import Quality

MAX_DISTANCE = 0.5
"""Metres a step: one metre a second, deciding twice a second."""
MAX_TURN = 0.8
"""Radians a step."""
GOAL_RADIUS = 0.4
TRIGGER_ABOVE = 0.9
"""The third action takes effect above this, so that an exploring agent seldom sets it off."""
STEP_REWARD = -0.005
"""A trip of 30 steps costs a sixth of what its end pays: worth making, and worth making short."""
BUMP_REWARD = -0.1
"""A bump costs what 20 steps do, so care pays but standing still does not."""

_WHEEL_RESPONSE = 0.05
"""The relative error with which the wheels turn as commanded. Odometry counts it."""


def commanded_motion(action: Float[Array, "2 *batch"]) -> Pose:
    return arc(MAX_DISTANCE * action[0], MAX_TURN * action[1])


def counted_motion(uniform: Float[Array, "2"], action: Float[Array, " actions"]) -> Pose:
    """What the wheels count under an action, made from uniform random numbers."""
    return commanded_motion(action[:2] * (1 + _WHEEL_RESPONSE * to_normal(uniform).clip(-4, 4)))


def box(low: Any, high: Any) -> spaces.Box:
    return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))


def sensor_spaces(lidar: Lidar) -> dict[str, spaces.Space]:
    beams, most = len(lidar.angles), 2 * np.array([MAX_DISTANCE, MAX_DISTANCE, MAX_TURN])
    return {
        "ranges": box([0] * beams, [lidar.max_range] * beams),
        "odometry": box(-most, most),
        "bumper": box([0], [1]),
    }


def driving_space() -> spaces.Box:
    """Forward speed and leftward turn, as shares of the greatest; and the task's own trigger."""
    return spaces.Box(-1.0, 1.0, (3,), np.float32)


def sensed(odometry: Pose, ranges: Array, bumper: Array) -> dict[str, Array]:
    return {"ranges": ranges, "odometry": jnp.stack(odometry), "bumper": bumper[None]}


def lidar_settings(lidar: Lidar, field_of_view: float) -> dict[str, Any]:
    return {
        "beams": len(lidar.angles),
        "field_of_view": field_of_view,
        "max_range": lidar.max_range,
    }


def is_at(pose: Pose, goal: Float[Array, "2"]) -> Bool[Array, "*batch"]:
    return squared_distance(pose, goal) < GOAL_RADIUS**2


def shifted_robot(model: Any, shift: str) -> Any:
    """A model that has `wheels` and `health`, under one of the shifts that all such worlds have."""
    match shift:
        case "slip":
            wheels = jax.tree.map(lambda scale: 3 * scale, model.wheels)
            return model.replace(wheels=wheels.replace(veer=0.1))
        case "noisy-sensor":
            healthy = model.health.healthy
            worse = Quality(healthy.centre[0] + math.log(2.5), healthy.centre[1] + 2.0)
            return model.replace(
                health=model.health.replace(healthy=healthy._replace(centre=worse))
            )
    raise NotImplementedError(shift)
