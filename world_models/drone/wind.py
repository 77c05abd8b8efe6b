"""Wind: a steady part that grows with height, Dryden gusts, and eddies that stand in space.

Dryden's spectra (MIL-F-8785C) are those of white noise through a first-order filter along the wind
and second-order filters across it. Here each filter's states are scaled to be independent and to
have the gust's own variance, and are stepped by the exact solution, so no step size is special.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ..trees import Struct
from .triples import Triple, parts, stacked

LEAD, TRAIL = (1 + math.sqrt(3)) / math.sqrt(8), (1 - math.sqrt(3)) / math.sqrt(8)
"""A gust across the wind is this mix of its filter's two states."""
_GUST_SHARES = np.array([1.0, 1.0, 0.5, 1.0, 0.5], np.float32)
"""The ground damps vertical gusts."""
_ROUGHNESS = 0.05
"""Of long grass, in metres."""
_EDDIES = [(9.0, 0.3), (7.0, 1.4), (5.0, 2.4)]
"""Each one's wavelength in metres, and its direction in radians."""

Gusts = Float[Array, "*batch 5"]
"""East; the leading states of north and up; and their trailing ones. In m/s."""


class Air(NamedTuple):
    """What is hidden of the wind, in m/s."""

    steady: Float[Array, "*batch 2"]
    """East and north, a metre above the ground."""
    gusts: Gusts
    eddies: Float[Array, "*batch 6"]
    """The amplitudes of a sine and a cosine for each."""


def gust_velocity(gusts: Gusts) -> Triple:
    east, north, up, north_trail, up_trail = parts(gusts)
    return Triple(east, LEAD * north + TRAIL * north_trail, LEAD * up + TRAIL * up_trail)


def wind_at(air: Air, position: Triple) -> Triple:
    shear = jnp.log1p(jnp.maximum(position.z, 0) / _ROUGHNESS) / math.log1p(1 / _ROUGHNESS)
    wind = Triple(air.steady[..., 0], air.steady[..., 1], 0.0) * shear + gust_velocity(air.gusts)
    amplitudes = iter(parts(air.eddies))
    for wavelength, direction in _EDDIES:
        east, north = math.cos(direction), math.sin(direction)
        phase = (east * position.x + north * position.y) * (2 * math.pi / wavelength)
        # Each blows along its own crests, so no air is made or lost.
        strength = next(amplitudes) * jnp.sin(phase) + next(amplitudes) * jnp.cos(phase)
        wind += Triple(-north, east, 0.0) * strength
    return wind


class Climate(Struct):
    """The prior over the air, in m/s."""

    prevailing: float = 1.5
    """The steady wind's mean, which is towards the east, and its standard deviation each way."""
    gust: float = 0.7
    """The standard deviation of gusts in each horizontal direction."""
    gust_time: float = 2.0
    """Dryden's length over the airspeed, in seconds: the correlation time along the wind."""
    eddy: float = 0.4

    @property
    def gust_spreads(self) -> Gusts:
        return jnp.asarray(self.gust * _GUST_SHARES)

    def faded(self, gusts: Gusts, seconds: ArrayLike) -> Gusts:
        """Their mean some time later."""
        age = seconds / self.gust_time
        east, north, up, north_trail, up_trail = parts(gusts)
        fed = north_trail + 2 * age * north, up_trail + 2 * age * up
        return jnp.exp(-age) * stacked(east, north, up, *fed)

    def stirred(self, normals: Float[Array, "*batch 5"], seconds: ArrayLike) -> Gusts:
        """What is added to that mean, from standard normal numbers."""
        age = seconds / self.gust_time
        fresh = jnp.sqrt(-jnp.expm1(-2 * age))
        shared = -2 * age * jnp.exp(-2 * age) / fresh
        own = jnp.sqrt(jnp.maximum(fresh**4 - (2 * age * jnp.exp(-age)) ** 2, 0)) / fresh
        east, north, up, north_trail, up_trail = parts(normals)
        trails = shared * north + own * north_trail, shared * up + own * up_trail
        return self.gust_spreads * stacked(fresh * east, fresh * north, fresh * up, *trails)
