"""Where two boxes touch: the direction that best parts them, and the patch that they share.

Every kind of contact is found one way. The face of each box that looks most nearly along that
direction is projected along it, and the two shadows are intersected. The result has at most eight
corners and all are kept, so a block rests on the whole of its support at any yaw.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..xla import computed_once
from .boxes import Solids
from .vectors import (
    TINY,
    Axes,
    Components,
    Vector,
    along,
    combined,
    cross,
    dot,
    frame_around,
    total,
    unit,
)

_PARALLEL = 1e-3
"""The squared sine of an angle below which two edges define no direction."""
_FACE_PREFERENCE = 1e-3
"""Of a box's size. Two edges must part the boxes by so much more than a face does."""
_INSET = 3e-4
"""One face is shrunk by this share, so that the edges of aligned blocks do not coincide."""
_CORNERS = np.array([[1, 1, -1, -1], [-1, 1, 1, -1]], np.float32)[..., None]
_EDGES = np.roll(_CORNERS, -1, 1) - _CORNERS
"""From each corner of a face to the next."""


class Patches(NamedTuple):
    frame: Axes
    """Two tangents, and the normal, which points from the second box to the first."""
    origin: Vector
    points: Float[Array, "3 8 pairs"]
    """The corners in that frame, midway between the two surfaces."""
    gaps: Float[Array, "8 pairs"]
    """Along the normal. Negative where the boxes overlap."""
    weights: Float[Array, "8 pairs"]
    """Each corner's share of the patch's stiffness: zero for a corner that does not exist."""


class _Face(NamedTuple):
    """The points centre + s * half_u + t * half_v for s and t in [-1, 1], in a contact's frame."""

    centre: Vector
    half_u: Vector
    half_v: Vector


def separation(first: Solids, second: Solids) -> tuple[Float[Array, "*batch"], Vector]:
    """The widest gap on any of the 15 separating axes, and that axis, pointing at `first`.

    A negative gap is the least distance that would part the boxes.
    """
    # In the first box's frame. turn[j] is the second box's jth axis.
    turn, offset = computed_once(
        lambda: (
            total(second.axes[:, None, k] * first.axes[None, :, k] for k in range(3)),
            along(first.axes, first.centres - second.centres),
        )
    )
    size, own, other = jnp.abs(turn), first.halves, second.halves
    preference = _FACE_PREFERENCE * jnp.minimum(own[0], other[0])

    def across_edges(i: int) -> Float[Array, "3 *batch"]:
        """On the cross product of the first box's ith axis with each of the second's."""
        u, v = i - 2, i - 1
        sine_squared = turn[:, u] ** 2 + turn[:, v] ** 2
        apart = jnp.abs(offset[v] * turn[:, u] - offset[u] * turn[:, v])
        apart -= own[u] * size[:, v] + own[v] * size[:, u]
        apart -= jnp.stack(
            [other[j - 2] * size[j - 1, i] + other[j - 1] * size[j - 2, i] for j in range(3)]
        )
        gap = apart * jax.lax.rsqrt(sine_squared + TINY) - preference
        return jnp.where(sine_squared > _PARALLEL, gap, -jnp.inf)

    groups = computed_once(
        lambda: [
            jnp.abs(offset) - own - combined(size, other),
            jnp.abs(along(turn, offset)) - other - along(size, own),
            *map(across_edges, range(3)),
        ]
    )
    gap, best = computed_once(lambda: _greatest([gap for group in groups for gap in group]))

    def direction() -> Vector:
        group, member = best // 3, best % 3
        of_first = _one_of(first.axes, jnp.where(group == 0, member, group - 2))
        of_second = _one_of(second.axes, member)
        of_first, of_second = computed_once(lambda: (of_first, of_second))
        of_faces = jnp.where(group == 0, of_first, of_second)
        return jnp.where(group < 2, of_faces, cross(of_first, of_second))

    axis = computed_once(direction)
    return gap, unit(axis) * jnp.where(dot(axis, first.centres - second.centres) < 0, -1.0, 1.0)


def find_patches(first: Solids, second: Solids) -> Patches:
    normal = computed_once(lambda: separation(first, second)[1])
    frame = computed_once(lambda: frame_around(normal))
    # Near the smaller box, since rounding grows with distance and the other may be a floor.
    origin = jnp.where(total(first.halves) < total(second.halves), first.centres, second.centres)
    upper = _face(first, frame, origin, side=-1.0, scale=1 - _INSET)
    lower = _face(second, frame, origin, side=1.0, scale=1.0)

    def corners() -> tuple[Array, Array, Array]:
        on_upper, above, upper_angles = _clipped_edges(upper, lower)
        on_lower, below, lower_angles = _clipped_edges(lower, upper)
        return (
            jnp.concatenate([on_upper, on_lower], axis=1),
            jnp.concatenate([above, -below]),
            jnp.concatenate([upper_angles, lower_angles]),
        )

    points, gaps, angles = computed_once(corners)
    return Patches(frame, origin, points, gaps, angles / (total(angles) + TINY))


def _greatest(values: list[Array]) -> tuple[Array, Array]:
    """`max` and `argmax` as elementwise operations."""
    most, index = values[0], jnp.zeros(values[0].shape, jnp.int32)
    for place, value in enumerate(values[1:], 1):
        most, index = jnp.where(value > most, value, most), jnp.where(value > most, place, index)
    return most, index


def _one_of(three: Components, index: Array) -> Array:
    return jnp.where(index == 0, three[0], jnp.where(index == 1, three[1], three[2]))


def _face(solid: Solids, frame: Axes, origin: Vector, side: float, scale: float) -> _Face:
    """The face that looks most nearly along `side` times the normal."""
    axes = computed_once(
        lambda: total(solid.axes[:, None, k] * frame[None, :, k] for k in range(3))
    )
    facing = computed_once(lambda: _greatest(list(jnp.abs(axes[:, 2])))[1])

    def face() -> _Face:
        arms = axes * solid.halves[:, None]
        out, half_u, half_v = (
            _one_of([arms[k - shift] for k in range(3)], facing) for shift in range(3)
        )
        # Both faces' corners must go round the normal the same way.
        sign = jnp.where(out[2] < 0, -1.0, 1.0)
        centre = along(frame, solid.centres - origin) + side * sign * out
        return _Face(centre, scale * half_u, scale * sign * half_v)

    return computed_once(face)


def _clipped_edges(own: _Face, other: _Face) -> tuple[Array, Array, Array]:
    """Where each of a face's four edges first lies over the other face.

    Every corner of the patch starts exactly one of its sides, so this finds each once. Also gives
    the height above the other face there, and how sharply the outline turns, in right angles. A
    corner that splits in two shares its angle between them, so stiffness changes smoothly.
    """

    def on_other(vector: Vector) -> Vector:
        """As s and t on the other face, and the height above it."""
        (ux, uy, uz), (vx, vy, vz) = other.half_u, other.half_v
        area = ux * vy - uy * vx
        s, t = (vector[0] * vy - vector[1] * vx) / area, (vector[1] * ux - vector[0] * uy) / area
        return jnp.stack([s, t, vector[2] - s * uz - t * vz])

    def at(face: _Face, k: int, corners: Array | np.ndarray) -> Float[Array, "4 pairs"]:
        return corners[0] * face.half_u[k] + corners[1] * face.half_v[k]

    seen = computed_once(
        lambda: _Face(*map(on_other, (own.centre - other.centre, own.half_u, own.half_v)))
    )

    def crossings(k: int) -> tuple[Array, Array]:
        """The shares of each edge at which it enters and leaves the band |s| < 1, or |t| < 1."""
        start, run = seen.centre[k] + at(seen, k, _CORNERS), at(seen, k, _EDGES)
        inverse = 1 / jnp.where(jnp.abs(run) < 1e-12, 1e-12, run)
        return -start * inverse - jnp.abs(inverse), -start * inverse + jnp.abs(inverse)

    (enter_s, leave_s), (enter_t, leave_t) = computed_once(lambda: (crossings(0), crossings(1)))
    enter = jnp.clip(jnp.maximum(enter_s, enter_t), 0.0, 1.0)
    exists = (enter < 1) & (enter <= jnp.minimum(leave_s, leave_t))

    edges = _EDGES * jax.lax.rsqrt(jnp.stack([dot(half, half) for half in own[1:]]))[:, None]
    earlier = jnp.roll(edges, 1, 1)
    sine, cosine = (
        jnp.where(enter_s > enter_t, at(seen, 0, steps), at(seen, 1, steps))
        for steps in (edges, earlier)
    )
    angle = 1 + jnp.sign(sine) * cosine / (jnp.abs(sine) + jnp.abs(cosine) + TINY)

    corners = _CORNERS + enter * _EDGES
    height = seen.centre[2] + at(seen, 2, corners)
    x, y, z = (own.centre[k] + at(own, k, corners) for k in range(3))
    points = jnp.stack([x, y, z - height / 2])
    return points, height, jnp.where(exists, jnp.where(enter > 0, angle, 1.0), 0.0)
