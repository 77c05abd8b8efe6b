"""Which boxes are near enough to touch soon, gathered into a fixed number of slots."""

import math
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..xla import computed_once
from .boxes import Boxes, Solids
from .vectors import dot, length, total

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
LANES = 8
"""Floats in a vector register. Loops run several times faster over a multiple of it."""


def in_lanes(values: Array) -> Array:
    """Zeros added along the last axis, up to a multiple of `LANES`."""
    return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)])


class Pairs(NamedTuple):
    first: Int[Array, " slots"]
    second: Int[Array, " slots"]
    """Always the greater index. An empty slot pairs box 0 with itself."""
    overflowed: Bool[Array, ""]
    """Some pair found no slot."""

    @property
    def is_used(self) -> Bool[Array, " slots"]:
        return self.first != self.second

    def sides(self, by_box: Any) -> tuple[Any, Any]:
        """What each pair's two boxes have, from arrays whose last axis runs over boxes."""
        first, second = (
            jax.tree.map(lambda leaf, side=side: picked(leaf, side), by_box)
            for side in (self.first, self.second)
        )
        return first, second

    def summed(self, of_first: Array, of_second: Array, boxes: int) -> Array:
        """For each box, the sum over its pairs. The last axis runs over slots, and then boxes."""
        blank = jnp.zeros((boxes, *of_first.shape[-2::-1]), of_first.dtype)
        blank = blank.at[self.first].add(of_first.T, **_UNCHECKED)
        return blank.at[self.second].add(of_second.T, **_UNCHECKED).T

    def net(self, rows: Float[Array, "slots k"], boxes: int) -> Float[Array, "boxes k"]:
        """Each pair gives its row to its first box, and takes it from its second."""
        blank = jnp.zeros((boxes, rows.shape[1]), rows.dtype)
        return (
            blank.at[self.first]
            .add(rows, **_UNCHECKED)
            .at[self.second]
            .subtract(rows, **_UNCHECKED)
        )


def picked(values: Array, index: Int[Array, " picks"]) -> Array:
    """Index the last axis, with no checks on the index."""
    return values.at[..., index].get(**_UNCHECKED)


def usual_slots(boxes: int) -> int:
    """Enough for nearly every collapse."""
    blocks = boxes - 1
    return LANES * math.ceil(max(1.0, blocks * min(2 + blocks / 26, 4.1) / LANES))


def find_pairs(
    boxes: Boxes, solids: Solids, margin: ArrayLike, ahead: ArrayLike, slots: int
) -> Pairs:
    """The pairs that may come within `margin` metres of each other in the next `ahead` seconds."""
    count = len(boxes.masses)
    reach = margin / 2 + ahead * length(boxes.spins.T) * length(solids.halves)
    (centres, axes, halves), travel, reach = computed_once(
        lambda: jax.tree.map(in_lanes, (solids, ahead * boxes.velocities.T, reach))
    )

    def down(values: Array) -> Array:
        return values[..., :count, None]

    def clearance(k: int) -> Float[Array, "boxes lanes"]:
        """The least that a face of the row's box will keep from the column's box."""
        axis = down(axes[k])
        offset = dot(axis, [centre - down(centre) for centre in centres])
        later = offset + dot(axis, [shift - down(shift) for shift in travel])
        nearest = jnp.maximum(jnp.minimum(offset, later), -jnp.maximum(offset, later))
        shadow = total(halves[j] * jnp.abs(dot(axis, axes[j])) for j in range(3))
        return nearest - down(halves[k]) - shadow

    gaps = computed_once(
        lambda: reduce(jnp.maximum, map(clearance, range(3))) - reach - down(reach)
    )
    is_near = (gaps[:, :count] < 0) & boxes.is_present
    can_move = boxes.is_block | boxes.is_block[:, None]
    is_pair = computed_once(lambda: is_near & is_near.T & can_move & ~np.tri(count, dtype=bool))
    first, second = computed_once(lambda: _first_true(is_pair, slots))
    return Pairs(first, second, is_pair.sum() > slots)


def _first_true(table: Bool[Array, "rows columns"], slots: int) -> tuple[Array, Array]:
    """`jnp.nonzero(table, size=slots)` several times as fast, by counting the bits of words."""
    rows, words_a_row = len(table), -(-table.shape[1] // 32)
    bits = jnp.pad(table, ((0, 0), (0, 32 * words_a_row - table.shape[1]))).reshape(-1, 32)
    words = (bits * (np.uint32(1) << np.arange(32, dtype=np.uint32))).sum(1, dtype=jnp.uint32)
    ends = computed_once(lambda: jnp.cumsum(jax.lax.population_count(words).astype(jnp.int32)))
    slot = np.arange(slots, dtype=np.int32)
    search = "compare_all" if len(words) < 512 else "scan"
    index = jnp.minimum(
        jnp.searchsorted(ends, slot, "right", method=search), rows * words_a_row - 1
    )
    word, from_top = computed_once(lambda: (picked(words, index), picked(ends, index) - slot))

    # The wanted bit is the highest that has `from_top` set bits at or above it.
    bit = jnp.zeros_like(word)
    for stride in (16, 8, 4, 2, 1):
        above = jax.lax.population_count(word >> (bit + stride)).astype(jnp.int32)
        bit = jnp.where(above >= from_top, bit + stride, bit)
    column = 32 * (index % words_a_row) + bit.astype(jnp.int32)
    return jnp.where(from_top > 0, index // words_a_row, 0), jnp.where(from_top > 0, column, 0)
