"""Vectors and rotations whose components are separate arrays.

However the caller batches them, each operation then runs along the batch. Stacked into one array
under `jax.vmap`, the components would be the last axis, where XLA does not vectorise.
"""

from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..trees import Struct


def parts(array: Float[ArrayLike, "*batch count"]) -> list[Float[Array, "*batch"]]:
    array = jnp.asarray(array)
    return [array[..., k] for k in range(array.shape[-1])]


def stacked(*components: Any) -> Float[Array, "*batch count"]:
    return jnp.stack(jnp.broadcast_arrays(*components), axis=-1)


class Triple(Struct):
    x: Any
    y: Any
    z: Any

    @classmethod
    def of(cls, array: Float[ArrayLike, "*batch 3"]) -> Self:
        return cls(*parts(array))

    @property
    def array(self) -> Float[Array, "*batch 3"]:
        return stacked(*self)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: "Triple") -> "Triple":
        return Triple(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Triple") -> "Triple":
        return Triple(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: Any) -> "Triple":
        """By a number, or by another triple's components in turn."""
        x, y, z = factor if isinstance(factor, Triple) else (factor,) * 3
        return Triple(self.x * x, self.y * y, self.z * z)

    def dot(self, other: "Triple") -> Array:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: "Triple") -> "Triple":
        x, y, z = other
        return Triple(self.y * z - self.z * y, self.z * x - self.x * z, self.x * y - self.y * x)

    @property
    def length(self) -> Array:
        return jnp.sqrt(self.dot(self))

    @property
    def unit(self) -> "Triple":
        return self * jax.lax.rsqrt(self.dot(self) + 1e-12)

    def capped(self, greatest: ArrayLike) -> "Triple":
        """In the same direction, and no longer than `greatest`."""
        return self * jnp.minimum(1.0, greatest * jax.lax.rsqrt(self.dot(self) + 1e-12))


FORWARD, LEFT, UP = Triple(1.0, 0.0, 0.0), Triple(0.0, 1.0, 0.0), Triple(0.0, 0.0, 1.0)


class Attitude(Struct):
    """A unit quaternion, from the body's forward, left and up to the world's east, north and up."""

    scalar: Any
    vector: Triple

    @classmethod
    def of(cls, array: Float[ArrayLike, "*batch 4"]) -> Self:
        """From (w, x, y, z)."""
        scalar, *vector = parts(array)
        return cls(scalar, Triple(*vector))

    @property
    def array(self) -> Float[Array, "*batch 4"]:
        return stacked(self.scalar, *self.vector)

    @property
    def inverse(self) -> "Attitude":
        return Attitude(-self.scalar, self.vector)

    @property
    def up(self) -> Triple:
        """`to_world(UP)`, without the products with zero."""
        w, (x, y, z) = self.scalar, self.vector
        return Triple(x * z + w * y, y * z - w * x, 0.5 - x * x - y * y) * 2

    def to_world(self, vector: Triple) -> Triple:
        swing = self.vector.cross(vector) * 2
        return vector + swing * self.scalar + self.vector.cross(swing)

    def to_body(self, vector: Triple) -> Triple:
        return self.inverse.to_world(vector)

    def turned(self, turn: Triple) -> "Attitude":
        """About the body's axis `turn`. Its length is twice the tangent of half the angle."""
        half = turn * 0.5
        scalar = self.scalar - self.vector.dot(half)
        vector = self.vector + half * self.scalar + self.vector.cross(half)
        scale = jax.lax.rsqrt(scalar**2 + vector.dot(vector))
        return Attitude(scalar * scale, vector * scale)

    def turn_from(self, start: "Attitude") -> Triple:
        """What `start.turned` must be given to make this attitude."""
        scalar = start.scalar * self.scalar + start.vector.dot(self.vector)
        vector = self.vector * start.scalar - start.vector * self.scalar
        return (vector - start.vector.cross(self.vector)) * (2 / scalar)
