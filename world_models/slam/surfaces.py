"""A scan as the surfaces that it shows: a short straight piece of wall at each return."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..planar.geometry import Pose, wrap_angle
from ..planar.lidar import Lidar
from ..xla import computed_once

_NEIGHBOURS = np.array([-8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8])
"""The beams, counted from a return's own, through which its surface is fitted."""
_CHORDS = np.searchsorted(_NEIGHBOURS, [[-1, -2, -4, 0, -2, 0, -4], [1, 2, 4, 2, 0, 4, 0]])
"""The pairs of those that are tried as the surface. One-sided pairs serve next to a corner."""
_REACH, _NOISES_REACHED = 0.4, 14.0
"""The metres, or multiples of the noise if those are more, within which a neighbour may share a
surface. The two nearest may at any distance."""
_GRAZING = 0.12
"""The cosine of incidence under which a line is more likely a jump in depth than a wall."""
_VAGUEST_NORMAL = 0.25
"""Radians."""


class Surfaces(NamedTuple):
    """In the laser's frame. A return that lies on no straight piece faces the laser squarely."""

    ranges: Float[Array, "*scans beams"]
    """Metres; zero where nothing came back."""
    normal_x: Float[Array, "*scans beams"]
    normal_y: Float[Array, "*scans beams"]
    """The unit normal, which points to the laser's side."""
    depth: Float[Array, "*scans beams"]
    """Metres from the laser to the surface's line."""
    variance: Float[Array, "*scans beams"]
    """Of the line's place, in square metres; zero if the return lies on no straight piece."""

    @property
    def is_straight(self) -> Bool[Array, "*scans beams"]:
        return self.variance > 0


def fit_surfaces(lidar: Lidar, readings: Float[Array, " beams"], noise: Array) -> Surfaces:
    """For each return, the line through it that most of its neighbours lie on."""
    beams = len(readings)
    ranges = jnp.where((readings > 0) & (readings < lidar.max_range), readings, 0.0)
    cos, sin = jnp.cos(lidar.angles), jnp.sin(lidar.angles)
    x, y = ranges * cos, ranges * sin

    others = np.arange(beams) + _NEIGHBOURS[:, None]
    is_beam, others = (others >= 0) & (others < beams), others.clip(0, beams - 1)
    dx, dy, is_return = computed_once(
        lambda: (x[others] - x, y[others] - y, is_beam & (ranges[others] > 0))
    )
    reach = jnp.maximum(_REACH, _NOISES_REACHED * noise)
    is_near = is_return & ((dx**2 + dy**2 < reach**2) | (abs(_NEIGHBOURS) <= 2)[:, None])

    first, second = _CHORDS
    along_x, along_y = dx[second] - dx[first], dy[second] - dy[first]
    off_chord = ((dx[:, None] - dx[first]) * along_y - (dy[:, None] - dy[first]) * along_x) ** 2 / (
        along_x**2 + along_y**2 + 1e-9
    )
    support = is_near[:, None] * jnp.maximum(1 - off_chord / (3 * noise) ** 2, 0.0)
    is_usable = is_near[first] & is_near[second] & (support[len(_NEIGHBOURS) // 2] > 0)
    best = computed_once(lambda: jnp.argmax(support.sum(0) * is_usable, axis=0))
    is_on = ((support > 0) & is_usable & (jnp.arange(len(first))[:, None] == best)).any(1)

    is_on = computed_once(lambda: is_on.astype(dx.dtype))
    count = jnp.maximum(is_on.sum(0), 1)
    mean_x, mean_y = (is_on * dx).sum(0) / count, (is_on * dy).sum(0) / count
    dx, dy = is_on * (dx - mean_x), is_on * (dy - mean_y)
    xx, xy, yy = (dx * dx).sum(0), (dx * dy).sum(0), (dy * dy).sum(0)
    direction = 0.5 * bearing(xx - yy, 2 * xy)
    normal_x, normal_y = -jnp.sin(direction), jnp.cos(direction)
    incidence = normal_x * cos + normal_y * sin

    is_straight = (
        (ranges > 0)
        & (count >= 3)
        & (abs(incidence) > _GRAZING)
        & (noise**2 < _VAGUEST_NORMAL**2 * (xx + yy))
    )
    normal_x = jnp.where(is_straight, -jnp.sign(incidence) * normal_x, -cos)
    normal_y = jnp.where(is_straight, -jnp.sign(incidence) * normal_y, -sin)
    depth = jnp.where(is_straight, -normal_x * (x + mean_x) - normal_y * (y + mean_y), ranges)
    return Surfaces(ranges, normal_x, normal_y, depth, jnp.where(is_straight, noise**2 / count, 0))


def beam_towards(
    lidar: Lidar, x: Float[Array, "*batch"], y: Float[Array, "*batch"]
) -> tuple[Int[Array, "*batch"], Bool[Array, "*batch"]]:
    """The beam nearest to each point's bearing, and whether the sweep covers that bearing."""
    last = len(lidar.angles) - 1
    middle, sweep = (lidar.angles[0] + lidar.angles[-1]) / 2, lidar.angles[-1] - lidar.angles[0]
    beam = jnp.round(last * (0.5 + wrap_angle(bearing(x, y) - middle) / sweep))
    return beam.clip(0, last).astype(jnp.int32), (beam >= 0) & (beam <= last)


def expected_ranges(
    lidar: Lidar, surfaces: Surfaces, view: Pose, angles: Float[Array, " rays"]
) -> Float[Array, " rays"]:
    """What a laser at `view` would read off the surfaces; infinity where they do not say."""
    cos, sin = jnp.cos(lidar.angles), jnp.sin(lidar.angles)
    spacing = abs(lidar.angles[1] - lidar.angles[0])
    ray_x, ray_y = jnp.cos(view.theta + angles), jnp.sin(view.theta + angles)
    _, normal_x, normal_y, depth, _ = (part[:, None] for part in surfaces)
    incidence = -(normal_x * ray_x + normal_y * ray_y)
    distance = (normal_x * view.x + normal_y * view.y + depth) / incidence
    x, y = view.x + distance * ray_x, view.y + distance * ray_y
    along, across = x * cos[:, None] + y * sin[:, None], y * cos[:, None] - x * sin[:, None]
    is_hit = (abs(across) < 0.55 * spacing * along) & (distance > 0) & (incidence > 0)
    # At a slant, or near the end of a wall, a small error in the pose is a large one in the range.
    is_telling = _is_mid_wall(surfaces)[:, None] & (incidence > 0.4)
    is_hit &= surfaces.ranges[:, None] > 0
    nearest = jnp.where(is_hit, distance, jnp.inf).min(0)
    telling = jnp.where(is_hit & is_telling, distance, jnp.inf).min(0)
    return jnp.where(telling < nearest + 0.1, telling, jnp.inf)


def _is_mid_wall(surfaces: Surfaces) -> Bool[Array, " beams"]:
    _, normal_x, normal_y, depth, _ = surfaces
    bend = jnp.diff(normal_x) ** 2 + jnp.diff(normal_y) ** 2
    goes_on = (bend < 0.1) & (abs(jnp.diff(depth)) < 0.2 * depth[1:]) & surfaces.is_straight[1:]
    return surfaces.is_straight & jnp.pad(goes_on, (0, 1)) & jnp.pad(goes_on, (1, 0))


def bearing(x: Float[Array, "*batch"], y: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """`arctan2(y, x)` to 0.0001 rad, by a polynomial: XLA calls the C library for each element."""
    slope = jnp.minimum(abs(x), abs(y)) / (jnp.maximum(abs(x), abs(y)) + 1e-20)
    squared = slope**2
    angle = slope * (0.999214 + squared * (-0.321175 + squared * (0.146264 - 0.038986 * squared)))
    angle = jnp.where(abs(y) > abs(x), jnp.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(x < 0, jnp.pi - angle, angle), y)
