"""What a flight is for: a course of waypoints, or a path to track."""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Struct
from ...world_models.drone.field import HALF_WIDTH, PAD, Obstacles
from ...world_models.drone.triples import Triple
from ...world_models.noise import uniforms

WAYPOINTS, WAYPOINT_RADIUS = 5, 0.3
TIME_COST = 0.1
"""For each second on a course."""
_LEG, _STATIONS, _ROOM = (3.0, 5.0), 128, 0.55
"""The range of distances between waypoints; how many places there are; the clearance of each."""
_NEAR = 0.25
"""At this many metres from a path, the reward has fallen by a factor of e."""

PATHS = {
    "figure-eight": ([1.0, 0.5, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 0.0]),
    "circle": ([1.0, 1.0, 0.0], [1.5, 1.5, 0.0], [0.0, -math.pi / 2, 0.0]),
    "hover": ([0.0] * 3,) * 3,
}
"""Each axis's amplitude in metres, angular frequency and phase."""


@jax.jit
def _clearances(obstacles: Obstacles, places: Float[Array, "places 3"]) -> Float[Array, " places"]:
    return obstacles.clearance(Triple.of(places))


class Goal(Struct):
    @property
    def space(self) -> spaces.Box:
        raise NotImplementedError

    def start(self, key: PRNGKeyArray, position: Triple) -> Any:
        raise NotImplementedError

    def shown(self, progress: Any, seconds: Array) -> Array:
        """The observation's `goal`."""
        raise NotImplementedError

    def advance(
        self, progress: Any, position: Triple, seconds: Array, period: float
    ) -> tuple[Any, Float[Array, ""], Bool[Array, ""]]:
        """The progress after a step, its reward, and whether all is done."""
        raise NotImplementedError


class Progress(NamedTuple):
    route: Float[Array, "waypoints+1 3"]
    """The pad, and then the waypoints."""
    passed: Int[Array, ""]
    credit: Float[Array, ""]
    """Waypoints passed, and the share of the present leg that lies behind."""


class Course(Goal):
    stations: Float[Array, "stations 3"]

    @classmethod
    def among(cls, obstacles: Obstacles) -> Self:
        reach = HALF_WIDTH - 1.5
        places = np.random.default_rng(0).uniform(
            [-reach, -reach, 0.8], [reach, reach, 2], (2048, 3)
        )
        clearances = _clearances(obstacles, places)
        clear = places[np.asarray(clearances) > _ROOM][:_STATIONS]
        return cls(jnp.asarray(clear.astype(np.float32)))

    @property
    def space(self) -> spaces.Box:
        return spaces.Box(-HALF_WIDTH, HALF_WIDTH, (2, 3))

    def start(self, key: PRNGKeyArray, position: Triple) -> Progress:
        def onward(last: Array, luck: Array) -> tuple[Array, Array]:
            legs = (Triple.of(self.stations) - Triple.of(last)).length
            counted = jnp.cumsum((legs > _LEG[0]) & (legs < _LEG[1]))
            chosen = self.stations[jnp.sum(counted < luck * counted[-1])]
            return chosen, chosen

        _, waypoints = jax.lax.scan(onward, jnp.asarray(PAD), uniforms(key, WAYPOINTS))
        progress = Progress(jnp.vstack([PAD, waypoints]), jnp.zeros((), jnp.int32), jnp.zeros(()))
        return progress._replace(credit=self._credit(progress, position))

    def shown(self, progress: Progress, seconds: Array) -> Float[Array, "2 3"]:
        return progress.route[jnp.minimum(progress.passed + np.array([1, 2]), WAYPOINTS)]

    def advance(
        self, progress: Progress, position: Triple, seconds: Array, period: float
    ) -> tuple[Progress, Array, Array]:
        distance = (Triple.of(self.shown(progress, seconds)[0]) - position).length
        passed = jnp.minimum(progress.passed + (distance < WAYPOINT_RADIUS), WAYPOINTS)
        credit = self._credit(progress._replace(passed=passed), position)
        reward = credit - progress.credit - TIME_COST * period
        return Progress(progress.route, passed, credit), reward, passed == WAYPOINTS

    def _credit(self, progress: Progress, position: Triple) -> Array:
        leg = jnp.minimum(progress.passed, WAYPOINTS - 1)
        last, target = Triple.of(progress.route[leg]), Triple.of(progress.route[leg + 1])
        behind = 1 - (target - position).length / (target - last).length
        return progress.passed + jnp.where(progress.passed < WAYPOINTS, behind, 0.0)


class Path(Goal):
    """A Lissajous curve about the pad."""

    amplitudes: Float[Array, "3"]
    frequencies: Float[Array, "3"]
    phases: Float[Array, "3"]

    @property
    def space(self) -> spaces.Box:
        return spaces.Box(-1000, 1000, (5, 3))

    def start(self, key: PRNGKeyArray, position: Triple) -> tuple[()]:
        return ()

    def shown(self, progress: Any, seconds: Array) -> Float[Array, "5 3"]:
        """The point that is due now, and its first four derivatives."""
        angles, rates = self.frequencies * seconds + self.phases, self.frequencies
        place, velocity = (
            self.amplitudes * jnp.sin(angles),
            self.amplitudes * jnp.cos(angles) * rates,
        )
        bend = -(rates**2)
        return jnp.stack([PAD + place, velocity, bend * place, bend * velocity, bend**2 * place])

    def advance(
        self, progress: Any, position: Triple, seconds: Array, period: float
    ) -> tuple[Any, Array, Array]:
        error = (Triple.of(self.shown(progress, seconds)[0]) - position).length
        return progress, period * jnp.exp(-error / _NEAR), jnp.array(False)
