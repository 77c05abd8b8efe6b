"""The generative model of a flight."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..queries import Continuous, Query
from ..smooth import Changes, Offset, Sensor, SmoothModel
from .field import CEILING, HALF_WIDTH, PAD, Obstacles
from .flight import Flight
from .sensors import Given
from .state import DIMS, Drone, by_field, moved, offset_between, offset_of
from .wind import Climate

_SECONDS_BETWEEN = np.array([30, 60, 240, 240, 240, 240], np.float32)
_BIASES = np.repeat(np.array([0.1, 0.01], np.float32), 3)
_LEAST_SPREAD = 1e-3
"""Even in a calm, so that a filter's covariance has no zero in it."""


def _first(array: Float[Array, "*batch dims"]) -> Float[Array, "dims *batch"]:
    return jnp.moveaxis(array, -1, 0)


_QUERIES = {
    "position": Continuous(
        lambda state: _first(state.position), (0.03,) * 3, (2 * HALF_WIDTH) ** 2 * CEILING
    ),
    "wind": Continuous(lambda state: _first(state.wind[..., :2]), (0.15, 0.15), 20.0**2),
    "thrust": Continuous(
        lambda state: _first(jnp.exp(state.log_health - state.log_mass).min(-1, keepdims=True)),
        (0.01,),
        1.0,
    ),
}


class DroneModel(SmoothModel):
    flight: Flight
    climate: Climate
    obstacles: Obstacles
    carried: tuple[Sensor, ...]

    moved = staticmethod(moved)  # type: ignore[assignment]
    offset = staticmethod(offset_between)  # type: ignore[assignment]

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return self.carried

    @property
    def queries(self) -> Mapping[str, Query]:
        return _QUERIES

    def prior(self) -> tuple[Drone, Offset]:
        climate = self.climate
        centre = offset_of(
            position=PAD,
            speeds=self.flight.vehicle.hover_share**0.5,
            steady=climate.prevailing * np.array([1, 0], np.float32),
        )
        spreads = offset_of(
            position=0.1,
            attitude=np.array([0.03, 0.03, 0.05], np.float32),
            velocity=0.1,
            rates=0.1,
            speeds=0.01,
            steady=climate.prevailing,
            gusts=climate.gust_spreads,
            eddies=climate.eddy,
            log_mass=0.05,
            log_drag=0.15,
            log_health=0.03,
            biases=_BIASES,
        )
        level = by_field(centre)._replace(attitude=jnp.array([1.0, 0.0, 0.0, 0.0]))
        return level, jnp.maximum(spreads, _LEAST_SPREAD)

    def mean_transition(self, state: Drone, given: Given) -> Drone:
        body = self.flight.fly(state.body, state.conditions, given.action)
        gusts = self.climate.faded(state.gusts, self.flight.period)
        return state.with_body(body)._replace(gusts=gusts)

    def jitter(self, normals: Offset) -> Offset:
        in_a_second = offset_of(
            _LEAST_SPREAD,
            velocity=0.03,
            rates=0.3,
            speeds=0.02,
            steady=0.03 * self.climate.prevailing + _LEAST_SPREAD,
            eddies=0.05 * self.climate.eddy + _LEAST_SPREAD,
            log_health=0.004,
            biases=0.03 * _BIASES,
        )
        gusts = self.climate.stirred(by_field(normals).gusts, self.flight.period)
        return in_a_second * self.flight.period**0.5 * normals + offset_of(gusts=gusts)

    def changes(self) -> Changes:
        """The wind veers; a load comes or goes; or one of the four rotors chips."""
        unit = by_field(jnp.eye(DIMS))
        none, rotors = jnp.zeros((DIMS, 1)), unit.log_health.T
        roots = [
            1.3 * self.climate.prevailing * unit.steady,
            jnp.hstack([0.12 * unit.log_mass, none]),
            *(jnp.hstack([0.1 * rotor[:, None], none]) for rotor in rotors),
        ]
        means = jnp.vstack([none.T, none.T, -0.15 * rotors])
        return Changes(jnp.asarray(self.flight.period / _SECONDS_BETWEEN), means, jnp.stack(roots))
