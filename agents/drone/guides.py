"""For each kind of goal, the feedback that the planner improves on, and what a flight costs."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from ...envs.drone.goals import WAYPOINT_RADIUS
from ...world_models import Struct
from ...world_models.drone.triples import FORWARD, Attitude, Triple
from ...world_models.trees import select


class Guide(Struct):
    """`goal` is the observation's. `has_passed` is what an imagined flight remembers."""

    boldness: ClassVar[tuple[float, float, float]]
    """The standard deviations of the accelerations that are tried, in m/s²."""

    def acceleration(
        self, goal: Array, seconds: Any, has_passed: Any, position: Triple, velocity: Triple
    ) -> Triple:
        raise NotImplementedError

    def judge(
        self, goal: Array, seconds: Any, has_passed: Array, position: Triple
    ) -> tuple[Array, Array]:
        """`has_passed` after being here, and the cost for each second."""
        raise NotImplementedError

    def yaw_rate(self, goal: Array, position: Triple, velocity: Triple, attitude: Attitude) -> Any:
        raise NotImplementedError


def _turning_to(direction: Triple, attitude: Attitude) -> Array:
    nose = attitude.to_world(FORWARD).replace(z=0.0)
    return jnp.clip(4 * jnp.arctan2(nose.cross(direction).z, nose.dot(direction)), -2.5, 2.5)


class ToWaypoints(Guide):
    """Straight for the next waypoint, whatever is in the way."""

    speed: float = 2.6
    gain: float = 2.5

    boldness = 3.0, 3.0, 1.2

    def acceleration(
        self, goal: Array, seconds: Any, has_passed: Any, position: Triple, velocity: Triple
    ) -> Triple:
        target = select(has_passed, Triple.of(goal[1]), Triple.of(goal[0]))
        return (((target - position) * 2.5).capped(self.speed) - velocity) * self.gain

    def judge(
        self, goal: Array, seconds: Any, has_passed: Array, position: Triple
    ) -> tuple[Array, Array]:
        first, second = Triple.of(goal[0]), Triple.of(goal[1])
        to_first = (first - position).length
        # Steps are long, so a flight that only grazes the waypoint might not really touch it.
        has_passed |= to_first < 0.7 * WAYPOINT_RADIUS
        to_go = jnp.where(
            has_passed, (second - position).length, to_first + (second - first).length + 1
        )
        return has_passed, to_go

    def yaw_rate(self, goal: Array, position: Triple, velocity: Triple, attitude: Attitude) -> Any:
        """The camera looks the way that the drone is about to go."""
        return _turning_to(velocity + (Triple.of(goal[0]) - position).capped(1.5), attitude)


class AlongPath(Guide):
    """Follows the path's Taylor series, since that is all that the observation tells of it."""

    stiffness: float = 16.0
    damping: float = 7.0
    lead: float = 0.14
    """How many seconds it takes the body to tilt."""

    boldness = 0.15, 0.15, 0.1

    def acceleration(
        self, goal: Array, seconds: Any, has_passed: Any, position: Triple, velocity: Triple
    ) -> Triple:
        behind = (_series(goal, seconds) - position).capped(0.6)
        slower = _series(goal[1:], seconds) - velocity
        return (
            _series(goal[2:], seconds + self.lead) + behind * self.stiffness + slower * self.damping
        )

    def judge(
        self, goal: Array, seconds: Any, has_passed: Array, position: Triple
    ) -> tuple[Array, Array]:
        return has_passed, 20 * (_series(goal, seconds) - position).length * jnp.exp(-2 * seconds)

    def yaw_rate(self, goal: Array, position: Triple, velocity: Triple, attitude: Attitude) -> Any:
        return _turning_to(FORWARD, attitude)


def _series(derivatives: Float[Array, "orders 3"], seconds: Any) -> Triple:
    value = derivatives[-1]
    for order in range(len(derivatives) - 1, 0, -1):
        value = derivatives[order - 1] + value * seconds / order
    return Triple.of(value)
