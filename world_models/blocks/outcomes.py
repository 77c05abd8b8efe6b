"""What became of a scene: the terms in which questions about it are put.

Each works on one outcome or on any batch of them, in NumPy or in JAX.
"""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float

from .boxes import Boxes


class Outcome(NamedTuple):
    before: Boxes
    after: Boxes

    @property
    def shifts(self) -> Float[Array, "*batch boxes 3"]:
        """How far each centre moved, in metres."""
        return self.after.positions - self.before.positions

    @property
    def has_fallen(self) -> Bool[Array, "*batch boxes"]:
        """The block's centre has moved by more than its least half-size."""
        is_far = (self.shifts**2).sum(-1) > self.before.half_sizes.min(-1) ** 2
        return self.before.is_block & is_far

    @property
    def fell(self) -> Bool[Array, "*batch"]:
        return self.has_fallen.any(-1)

    @property
    def share_fallen(self) -> Float[Array, "*batch"]:
        return self.has_fallen.sum(-1) / self.before.is_block.sum(-1).clip(1)

    @property
    def drift(self) -> Float[Array, "*batch 2"]:
        """How far the blocks' centre of mass moved along x and y, in metres."""
        masses = self.before.block_masses[..., None]
        return (masses * self.shifts[..., :2]).sum(-2) / masses.sum(-2).clip(1e-30)

    def is_below(self, height: float = 0.0) -> Bool[Array, "*batch boxes"]:
        """The block's centre ended under this height, as it does if it leaves the table."""
        return self.before.is_block & (self.after.positions[..., 2] < height)
