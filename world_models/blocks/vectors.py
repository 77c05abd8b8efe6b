"""Vectors and rotations with their components first, so that arithmetic runs along the batch."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Vector = Float[Array, "3 *batch"]
Axes = Float[Array, "3 3 *batch"]
"""Three perpendicular unit vectors. The first index says which."""
Quaternion = Float[Array, "4 *batch"]
"""(w, x, y, z), from a body's frame to the world's."""
Components = Array | np.ndarray | Sequence[Any]
"""A vector of any length, whose components need not have been stacked into one array."""

TINY = 1e-30


def total(terms: Iterable[Array]) -> Array:
    """A sum over a few terms, which fuses with what follows where a reduction would not."""
    return reduce(add, terms)


def dot(a: Components, b: Components) -> Float[Array, "*batch"]:
    return total(one * other for one, other in zip(a, b, strict=True))


def cross(a: Vector, b: Vector) -> Vector:
    return jnp.stack([a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)])


def length(vector: Vector) -> Float[Array, "*batch"]:
    return jnp.sqrt(dot(vector, vector))


def unit(vector: Vector) -> Vector:
    return vector * jax.lax.rsqrt(dot(vector, vector) + TINY)


def along(axes: Axes, vector: Components) -> Vector:
    """A vector's coordinates on the axes."""
    return total(axes[:, k] * vector[k] for k in range(len(vector)))


def combined(axes: Axes, coordinates: Vector) -> Vector:
    """The vector that has these coordinates on the axes."""
    return dot(axes, coordinates)


def axes_of(quaternion: Quaternion) -> Axes:
    w, x, y, z = quaternion
    halves = [
        [0.5 - y * y - z * z, x * y + w * z, x * z - w * y],
        [x * y - w * z, 0.5 - x * x - z * z, y * z + w * x],
        [x * z + w * y, y * z - w * x, 0.5 - x * x - y * y],
    ]
    return 2 * jnp.stack([jnp.stack(axis) for axis in halves])


def frame_around(normal: Vector) -> Axes:
    """Right-handed axes whose last is `normal` (Duff et al. 2017)."""
    x, y, z = normal
    sign = jnp.where(z < 0, -1.0, 1.0)
    scale = -1 / (sign + z)
    first = jnp.stack([1 + sign * scale * x * x, sign * scale * x * y, -sign * x])
    second = jnp.stack([scale * x * y, sign + scale * y * y, -y])
    return jnp.stack([first, second, normal])


def turned(quaternion: Quaternion, turn: Vector) -> Quaternion:
    """After a further rotation about the world's axis `turn`, by its length in radians."""
    # tan(angle / 2) / angle, by a series that is good to 0.05% at one radian.
    squared = dot(turn, turn)
    tangent = turn * (0.5 + squared / 24 + squared**2 / 240)
    scalar, vector = quaternion[0], quaternion[1:]
    product = [scalar - dot(tangent, vector), *(vector + scalar * tangent + cross(tangent, vector))]
    return unit(jnp.stack(product))


def about_z(yaw: Float[Array, "*batch"]) -> Quaternion:
    zero = jnp.zeros_like(yaw)
    return jnp.stack([jnp.cos(yaw / 2), zero, zero, jnp.sin(yaw / 2)])
