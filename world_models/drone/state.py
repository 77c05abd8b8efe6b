"""The hidden state of a flight, and the coordinates in which it is doubted."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..smooth import Offset
from .flight import Body, Conditions
from .triples import Attitude, Triple, parts, stacked
from .wind import Air, wind_at


class Drone(NamedTuple):
    """In metres and seconds. The world's axes are east, north and up."""

    position: Float[Array, "*batch 3"]
    attitude: Float[Array, "*batch 4"]
    """(w, x, y, z), from the body's forward, left and up to the world's axes."""
    velocity: Float[Array, "*batch 3"]
    rates: Float[Array, "*batch 3"]
    speeds: Float[Array, "*batch 4"]
    """Of the rotors, as shares of the greatest."""
    steady: Float[Array, "*batch 2"]
    """This and the next two are the wind's `Air`."""
    gusts: Float[Array, "*batch 5"]
    eddies: Float[Array, "*batch 6"]
    log_mass: Float[Array, "*batch 1"]
    """This and the next two are logs of multiples of what the vehicle should have."""
    log_drag: Float[Array, "*batch 1"]
    log_health: Float[Array, "*batch 4"]
    """Of each rotor's thrust."""
    biases: Float[Array, "*batch 6"]
    """The accelerometer's, and the gyro's."""

    @property
    def body(self) -> Body:
        place, motion, rates = map(Triple.of, (self.position, self.velocity, self.rates))
        return Body(place, Attitude.of(self.attitude), motion, rates, parts(self.speeds))

    @property
    def air(self) -> Air:
        return Air(self.steady, self.gusts, self.eddies)

    @property
    def wind(self) -> Float[Array, "*batch 3"]:
        """Where the drone is."""
        return self.conditions.wind.array

    @property
    def conditions(self) -> Conditions:
        mass, drag = jnp.exp(self.log_mass[..., 0]), jnp.exp(self.log_drag[..., 0])
        wind = wind_at(self.air, Triple.of(self.position))
        return Conditions(wind, mass, drag, parts(jnp.exp(self.log_health)))

    def with_body(self, body: Body) -> Self:
        *arrays, speeds = body
        moving = (part.array for part in arrays)  # type: ignore[union-attr]
        return self._make((*moving, stacked(*speeds), *self[len(body) :]))


SIZES = dict(zip(Drone._fields, (3, 3, 3, 3, 4, 2, 5, 6, 1, 1, 4, 6), strict=True))
"""Of each field's part of an offset. The attitude's part is a turn about the body's axes."""
DIMS = sum(SIZES.values())


def offset_of(default: float = 0.0, **by_field: Any) -> Offset:
    """An offset from its parts, each of which may be one number for all its coordinates."""
    given = [by_field.get(name, default) for name in SIZES]
    return jnp.concatenate(
        [jnp.broadcast_to(part, size) for part, size in zip(given, SIZES.values(), strict=True)]
    )


def by_field(offset: Float[Array, "*batch dims"]) -> Drone:
    return Drone(*jnp.split(offset, np.cumsum(list(SIZES.values()))[:-1], axis=-1))


def moved(state: Drone, offset: Float[Array, "*batch dims"]) -> Drone:
    steps = by_field(offset)
    attitude = Attitude.of(state.attitude).turned(Triple.of(steps.attitude)).array
    return Drone(state.position + steps.position, attitude, *map(jnp.add, state[2:], steps[2:]))


def offset_between(state: Drone, centre: Drone) -> Float[Array, "*batch dims"]:
    turn = Attitude.of(state.attitude).turn_from(Attitude.of(centre.attitude)).array
    rest = map(jnp.subtract, state[2:], centre[2:])
    return jnp.concatenate([state.position - centre.position, turn, *rest], axis=-1)
