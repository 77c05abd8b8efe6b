"""Boxes that touch or lie within each other."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ..xla import computed_once
from .boxes import Boxes
from .contacts import separation
from .vectors import TINY, Vector

TOLERANCE = 2e-3
"""Of the grain: overlap that is put down to rounding."""
_MOST_ROUNDS = 60


def gaps(boxes: Boxes) -> tuple[Float[Array, "boxes boxes"], Vector]:
    """The gap between each two boxes, and the direction from the column's to the row's.

    It is negative for an overlap, and infinite unless both are there and one is a block.
    """
    count, solids = len(boxes.masses), computed_once(lambda: boxes.solids)
    rows, columns = (
        jax.tree.map(lambda leaf, at=at: jnp.broadcast_to(leaf[at], (*leaf.shape, count)), solids)
        for at in ((..., None), (..., None, slice(None)))
    )
    gap, direction = separation(rows, columns)
    matter = boxes.is_block & boxes.is_present[:, None] & ~np.eye(count, dtype=bool)
    return jnp.where(matter | matter.T, gap, jnp.inf), direction


def parted(boxes: Boxes) -> Boxes:
    """With overlapping blocks slid apart, each by about the least that will do."""
    is_free, tolerance = boxes.is_block.astype(float), TOLERANCE * boxes.grain
    shares = is_free[:, None] / (is_free[:, None] + is_free + TINY)

    def slide(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        positions, _, rounds = state
        gap, direction = gaps(boxes.replace(positions=positions))
        depths = jnp.where(gap < -tolerance, -gap, 0.0)
        return positions + (shares * depths * direction).sum(2).T, depths.any(), rounds + 1

    first = jnp.asarray(boxes.positions), jnp.array(True), jnp.array(0)
    positions, *_ = jax.lax.while_loop(lambda now: now[1] & (now[2] < _MOST_ROUNDS), slide, first)
    return boxes.replace(positions=positions)


def resting_on(boxes: Boxes, support: Bool[Array, " boxes"]) -> Bool[Array, " boxes"]:
    """The blocks that lie on any of the `support`, directly or through others."""
    gap, direction = gaps(boxes)
    lies_on = (gap < 0.05 * boxes.grain) & (direction[2] > 0.2)

    def one_higher(_: Array, found: Array) -> Array:
        return found | (lies_on & found).any(1)

    return jax.lax.fori_loop(0, len(support), one_higher, jnp.asarray(support)) & ~support
