"""Grids on the device: values looked up by position, and regions to draw poses from."""

import math
from collections.abc import Iterable
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from ..trees import Struct, static
from .geometry import Pose


class Grid(Struct):
    """A value for each square cell of the plan frame."""

    values: Shaped[Array, "rows columns"]
    spacing: float = static()
    """The side of a cell, in metres."""

    def at(self, x: Float[Array, "*batch"], y: Float[Array, "*batch"]) -> Shaped[Array, "*batch"]:
        """The value of the cell at each point. Points outside get the nearest edge's."""
        cells = cell_of(self.values.shape, (x / self.spacing, y / self.spacing))
        return gather(self.values.ravel(), cells)


def cell_of(
    shape: tuple[int, ...], points: Iterable[Float[Array, "*batch"]]
) -> Int[Array, "*batch"]:
    """The flat index of the cell at each point (x, y, in cells), or of the nearest one."""
    sides = zip(points, shape[::-1], strict=True)
    column, row = (jnp.clip(at, 0, side - 1).astype(jnp.int32) for at, side in sides)
    return row * shape[1] + column


def gather(table: Shaped[Array, " n"], index: Int[Array, "*batch"]) -> Shaped[Array, "*batch"]:
    """`table[index]` for indices that are known not to be negative, which saves a pass."""
    return table.at[index].get(mode="clip", wrap_negative_indices=False)


class Region(Struct):
    """A set of cells, and the uniform distribution over poses in it."""

    member: Grid
    corners: Float[Array, "2 cells"]
    """The lower-left corner of each cell in the set."""

    @classmethod
    def of(cls, mask: Bool[np.ndarray, "rows columns"], spacing: float) -> Self:
        corners = np.stack(np.nonzero(mask)[::-1]) * spacing
        # An empty rim makes every point beyond the grid's far edges a non-member.
        member = Grid(jnp.asarray(np.pad(mask, (0, 1))), spacing)
        return cls(member, jnp.asarray(corners, jnp.float32))

    @property
    def area(self) -> float:
        """Square metres."""
        return self.corners.shape[1] * self.member.spacing**2

    def contains(
        self, x: Float[Array, "*batch"], y: Float[Array, "*batch"]
    ) -> Bool[Array, "*batch"]:
        return self.member.at(x, y) & (x >= 0) & (y >= 0)

    def pose(self, uniform: Float[Array, "4 *batch"]) -> Pose:
        """A uniformly random pose, made from uniform random numbers."""
        cell = (uniform[0] * self.corners.shape[1]).astype(jnp.int32)
        # Keeping off the cell's very edge stops rounding from carrying a point into the next.
        across, up = 0.005 + 0.99 * uniform[1:3]
        return Pose(
            gather(self.corners[0], cell) + across * self.member.spacing,
            gather(self.corners[1], cell) + up * self.member.spacing,
            (2 * uniform[3] - 1) * jnp.pi,
        )

    def log_density(self, pose: Pose) -> Float[Array, "*batch"]:
        return jnp.where(
            self.contains(pose.x, pose.y), -math.log(2 * math.pi * self.area), -jnp.inf
        )
