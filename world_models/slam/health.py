"""The lidar's noise and share of outliers, inferred from how its ranges fit the map so far."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..inference.particles import normalise, pick
from ..noise import to_normal, uniforms
from ..planar.lidar import Lidar
from ..planar.robot import log_chance
from ..planar.sensor import Quality, SensorHealth
from ..trees import take

SAMPLES = 128
_TRIED_RENEWALS = 0.1
"""The share of the samples that try a renewed sensor at each step, however rare that is."""
_MAP_NOISE = math.log(1.15)
"""Surfaces were fitted to noisy ranges too, so misses are this much wider than the noise."""


class Reading(NamedTuple):
    ranges: Float[Array, " beams"]
    expected: Float[Array, " beams"]
    """Infinite for a beam of which the map says nothing."""


def first_qualities(key: PRNGKeyArray, health: SensorHealth) -> Quality:
    return health.healthy.at(to_normal(uniforms(key, 2, (SAMPLES,))))


def believed(qualities: Quality) -> Quality:
    return Quality(*(jnp.mean(part) for part in qualities))


def next_qualities(
    key: PRNGKeyArray, health: SensorHealth, lidar: Lidar, qualities: Quality, reading: Reading
) -> tuple[Quality, Float[Array, ""]]:
    """One step of a particle filter, and the log-evidence of the reading."""
    move_key, pick_key = jax.random.split(key)
    uniform = uniforms(move_key, 3, (SAMPLES,))
    is_renewed = uniform[0] < _TRIED_RENEWALS
    qualities = health.after(qualities, is_renewed).at(to_normal(uniform[1:]))
    log_weights, log_total = normalise(
        _log_likelihood(lidar, reading, qualities)
        + log_chance(is_renewed, health.renewal_rate)
        - log_chance(is_renewed, _TRIED_RENEWALS)
    )
    return take(qualities, pick(pick_key, log_weights, SAMPLES)), log_total - math.log(SAMPLES)


def _log_likelihood(lidar: Lidar, reading: Reading, quality: Quality) -> Float[Array, "*batch"]:
    shape = (-1, *[1] * jnp.ndim(quality.log_noise))
    is_foretold = jnp.isfinite(reading.expected)
    expected = jnp.where(is_foretold, reading.expected, 0.0).reshape(shape)
    as_seen = quality._replace(log_noise=quality.log_noise + _MAP_NOISE)
    return lidar.log_densities(reading.ranges, expected, as_seen).sum(
        0, where=is_foretold.reshape(shape)
    )
