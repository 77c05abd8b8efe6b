"""The lidar's noise and share of outliers, inferred from how its ranges fit the map so far."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..inference.particles import normalise, pick
from ..noise import to_normal, uniforms
from ..planar.geometry import Pose
from ..planar.lidar import Lidar
from ..planar.raycast import FAR
from ..planar.robot import log_chance
from ..planar.sensor import Quality, SensorHealth
from ..trees import take
from .surfaces import Surfaces, expected_ranges

SAMPLES = 128
_MOST_BEAMS = 64
_TRIED_RENEWALS = 0.1
"""The share of the samples that try a renewed sensor at each step, however rare that is."""
_MAP_NOISE = math.log(1.15)
"""Surfaces were fitted to noisy ranges too, so misses are this much wider than the noise."""


def first_qualities(key: PRNGKeyArray, health: SensorHealth) -> Quality:
    return health.healthy.at(to_normal(uniforms(key, 2, (SAMPLES,))))


def believed(qualities: Quality) -> Quality:
    return Quality(*(jnp.mean(part) for part in qualities))


def next_qualities(
    key: PRNGKeyArray,
    health: SensorHealth,
    lidar: Lidar,
    qualities: Quality,
    known: Surfaces,
    view: Pose,
    ranges: Float[Array, " beams"],
) -> tuple[Quality, Float[Array, ""]]:
    """One step of a particle filter, on ranges read at `view`; and their log-evidence."""
    move_key, pick_key = jax.random.split(key)
    uniform = uniforms(move_key, 3, (SAMPLES,))
    is_renewed = uniform[0] < _TRIED_RENEWALS
    qualities = health.after(qualities, is_renewed).at(to_normal(uniform[1:]))

    beams = slice(None, None, math.ceil(len(ranges) / _MOST_BEAMS))
    expected = expected_ranges(lidar, known, view, lidar.angles[beams])[:, None]
    as_seen = qualities._replace(log_noise=qualities.log_noise + _MAP_NOISE)
    log_densities = lidar.log_densities(ranges[beams], jnp.minimum(expected, FAR), as_seen)
    log_weights, log_total = normalise(
        log_densities.sum(0, where=jnp.isfinite(expected))
        + log_chance(is_renewed, health.renewal_rate)
        - log_chance(is_renewed, _TRIED_RENEWALS)
    )
    return take(qualities, pick(pick_key, log_weights, SAMPLES)), log_total - math.log(SAMPLES)
