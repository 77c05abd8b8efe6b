"""The prior over towers: each block rests on the table or on another, and none overlap.

A tower grows as a family tree. The table and every block carry a random number of blocks, each
laid near the middle of its support, or near an end if there are two. Towers that overlap
themselves or leave the picture are thrown away. The density is that of the unordered set.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..blocks.boxes import WOOD_DENSITY, Boxes
from ..blocks.vectors import about_z
from ..noise import to_normal, uniforms
from ..trees import Struct, take
from ..xla import computed_once

SLOTS = 16
"""The most blocks in a tower."""
WIDTH = 0.2
"""A block is this wide and thick, and three times as long, in metres."""
LEVELS = 12
"""The greatest height, in widths."""
REACH = 0.75
"""No centre is farther than this from the middle of the table along x or y, in metres."""
COLOURS = ("red", "yellow", "blue", "green")
FRICTION = 0.8
UPRIGHT_SHARE = 0.22

_TABLE, _LYING, _UPRIGHT = range(3)
_CARRIES = np.array([[0.0, 0.8, 0.2], [0.12, 0.72, 0.16], [0.15, 0.85, 0.0]])
"""For each kind of support, the chance that it carries no block, one, or two."""
_END = np.array([0.3, 0.19, 0.0])
"""How far from its middle each kind of support carries each of two blocks, in metres."""
_SCATTER = np.array([[0.12, 0.12], [0.062, 0.026], [0.026, 0.026]])
"""The standard deviation of a centre along and across each kind of support, in metres."""
_BROKEN_RULE = 40.0
"""Nats. A finite cost, with a slope, lets a search find its way out of impossible towers."""
_TRIES = 64


class Blocks(NamedTuple):
    """A tower's blocks along the last axis, or with no axis, one block."""

    is_present: Bool[Array, "*slots"]
    x: Float[Array, "*slots"]
    y: Float[Array, "*slots"]
    yaw: Float[Array, "*slots"]
    """Of a lying block's length or an upright one's side, in radians."""
    level: Int[Array, "*slots"]
    """The height of its underside, in widths."""
    is_upright: Bool[Array, "*slots"]
    colour: Int[Array, "*slots"]

    @property
    def top(self) -> Int[Array, "*slots"]:
        return self.level + 1 + 2 * self.is_upright

    @property
    def half_length(self) -> Float[Array, "*slots"]:
        return jnp.where(self.is_upright, 0.5, 1.5) * WIDTH

    @property
    def centres(self) -> Float[Array, "3 *slots"]:
        return jnp.stack([self.x, self.y, (self.level + self.top) * WIDTH / 2])

    @property
    def halves(self) -> Float[Array, "3 *slots"]:
        length = self.half_length
        return jnp.stack([length, jnp.full_like(length, WIDTH / 2), 2 * WIDTH - length])

    def boxes(self, densities: Float[Array, " colours"]) -> Boxes:
        """One tower's, with each colour so many times as dense as wood."""
        masses = self.is_present * densities[self.colour] * WOOD_DENSITY * 3 * WIDTH**3
        still = jnp.zeros((len(masses), 3))
        frictions = jnp.full_like(masses, FRICTION)
        return Boxes(
            self.halves.T, self.centres.T, about_z(self.yaw).T, masses, frictions, still, still
        )


def no_blocks() -> Blocks:
    no, zero, first = jnp.zeros(SLOTS, bool), jnp.zeros(SLOTS), jnp.zeros(SLOTS, jnp.int32)
    return Blocks(no, zero, zero, zero, first, no, first)


class Support(NamedTuple):
    """What each block of a tower rests on."""

    kind: Int[Array, " slots"]
    along: Float[Array, " slots"]
    across: Float[Array, " slots"]
    """The centre's offsets on the support's own axes, in metres."""
    shared_by: Int[Array, " slots"]
    """How many blocks that support carries."""
    carries: Int[Array, " slots"]
    """How many blocks rest on this one."""
    drop: Int[Array, " slots"]
    """How many levels it would fall before it met anything. Zero for a block that is supported."""
    overlap: Float[Array, " slots"]
    """How far it lies within other blocks, in metres."""


class Stacking(Struct):
    usual_count: float
    """Towers with about this many blocks are kept. Small ones grow more often, so the commonest
    count is a little less."""

    def sample(self, key: PRNGKeyArray) -> Blocks:
        def attempt(
            carried: tuple[PRNGKeyArray, Blocks, Array],
        ) -> tuple[PRNGKeyArray, Blocks, Array]:
            key, now = jax.random.split(carried[0])
            noise = uniforms(now, 7, (SLOTS + 1, _TRIES))
            towers, is_whole = _grow(noise[:, :SLOTS], noise[0, SLOTS])
            is_kept = is_whole & (jnp.log(noise[1, SLOTS]) < jax.vmap(self._log_shape)(towers))
            # Only the likeliest few are checked for overlap, which is most of the cost.
            few = jax.lax.top_k(is_kept.astype(float), 8)[1]
            is_kept = is_kept[few] & (jax.vmap(find_support)(take(towers, few)).overlap.sum(1) == 0)
            return key, take(towers, few[is_kept.argmax()]), is_kept.any()

        first = key, no_blocks(), jnp.array(False)
        return jax.lax.while_loop(lambda carried: ~carried[2], attempt, first)[1]

    def log_density(self, tower: Blocks) -> Float[Array, ""]:
        """Up to a constant, over x, y and a yaw in [0, pi) for each block."""
        kind, along, across, shared_by, carries, drop, overlap = find_support(tower)
        end = jnp.where(shared_by > 1, _of(_END, kind), 0.0)
        long_sd, wide_sd = _of(_SCATTER[:, 0], kind), _of(_SCATTER[:, 1], kind)
        at_ends = [-0.5 * ((along + side * end) / long_sd) ** 2 for side in (-1, 1)]
        placed = jnp.logaddexp(*at_ends) - 0.5 * (across / wide_sd) ** 2
        placed -= _of(np.log(4 * math.pi * _SCATTER.prod(1)), kind)
        floating = -_BROKEN_RULE * (0.4 + 0.15 * drop)

        # The factorial counts the orders in which a support could have been given its blocks.
        families = np.log(_CARRIES * [1, 1, 2] + math.exp(-_BROKEN_RULE / 2))

        def family(kind: int, size: Array) -> Array:
            return _of(families[kind], size) - _BROKEN_RULE / 2 * jnp.maximum(size - 2, 0)

        own = jnp.where(
            tower.is_upright,
            math.log(UPRIGHT_SHARE) + family(_UPRIGHT, carries),
            math.log(1 - UPRIGHT_SHARE) + family(_LYING, carries),
        )
        own += jnp.where(drop > 0, floating, placed) - math.log(math.pi * len(COLOURS))
        own -= _BROKEN_RULE * jnp.where(overlap > 0, 0.25 + 3 * overlap / WIDTH, 0.0)
        on_table = family(_TABLE, jnp.sum(tower.is_present & (tower.level == 0)))
        return on_table + own.sum(where=tower.is_present) + self._log_shape(tower)

    def _log_shape(self, tower: Blocks) -> Float[Array, ""]:
        """The chance that a tower of this size is kept."""
        is_outside = jnp.maximum(jnp.abs(tower.x), jnp.abs(tower.y)) > REACH
        is_outside |= (tower.top > LEVELS) | (tower.level < 0)
        excess = jnp.abs(tower.is_present.sum() - self.usual_count)
        # Linear in the tails, so that a picture of many more blocks than usual is believed.
        unusual = jnp.where(excess < 2.5, excess**2 / 2, 2.5 * (excess - 1.25))
        return -unusual - 1e3 * jnp.sum(is_outside & tower.is_present)


def find_support(tower: Blocks) -> Support:
    """In the tables, a row is a block that might carry, and a column one that might be carried."""
    cos, sin, length, top = computed_once(
        lambda: (jnp.cos(tower.yaw), jnp.sin(tower.yaw), tower.half_length, tower.top)
    )
    row_cos, row_sin, row_length, half = cos[:, None], sin[:, None], length[:, None], WIDTH / 2
    dx, dy = tower.x - tower.x[:, None], tower.y - tower.y[:, None]
    along, across = dx * row_cos + dy * row_sin, dy * row_cos - dx * row_sin
    are_two = tower.is_present & tower.is_present[:, None] & ~np.eye(SLOTS, dtype=bool)

    def overlap() -> Array:
        same = jnp.abs(cos * row_cos + sin * row_sin)
        crossed = jnp.abs(sin * row_cos - cos * row_sin)
        depths = [
            row_length + length * same + half * crossed - jnp.abs(along),
            half + length * crossed + half * same - jnp.abs(across),
            length + row_length * same + half * crossed - jnp.abs(dx * cos + dy * sin),
            half + row_length * crossed + half * same - jnp.abs(dy * cos - dx * sin),
        ]
        depth = jnp.minimum(jnp.minimum(*depths[:2]), jnp.minimum(*depths[2:]))
        shares_a_level = (tower.level < top[:, None]) & (tower.level[:, None] < top)
        return jnp.where(are_two & shares_a_level & (depth > 0), depth, 0.0)

    def ranks() -> Int[Array, "slots slots"]:
        """The least names the highest block beneath, and of two as high, the better centred."""
        off_centre = (along / (row_length + half)) ** 2 + (across / WIDTH) ** 2
        drop = tower.level - top[:, None]
        rank = (
            drop << 16
            | (off_centre * 4000).astype(jnp.int32) << 4
            | np.arange(SLOTS, dtype=np.int32)[:, None]
        )
        return jnp.where(are_two & (drop >= 0) & (off_centre < 1), rank, tower.level << 16 | 0xFFFF)

    best = computed_once(ranks).min(0)
    drop, index, is_on_table = best >> 16, best & 15, tower.level == 0
    is_carried = tower.is_present & (drop == 0) & ~is_on_table
    carries = (is_carried & (index == np.arange(SLOTS)[:, None])).sum(1)
    to_x, to_y = tower.x - tower.x[index], tower.y - tower.y[index]
    return computed_once(
        lambda: Support(
            jnp.where(is_on_table, _TABLE, _LYING + tower.is_upright[index]),
            jnp.where(is_on_table, tower.x, to_x * cos[index] + to_y * sin[index]),
            jnp.where(is_on_table, tower.y, to_y * cos[index] - to_x * sin[index]),
            jnp.where(is_on_table, jnp.sum(tower.is_present & is_on_table), carries[index]),
            carries,
            drop,
            computed_once(overlap).sum(0),
        )
    )


def _of(three: np.ndarray, index: Array) -> Array:
    """An entry of a short table. Past the end, the last."""
    first, second, third = three.tolist()
    return jnp.where(index == 0, first, jnp.where(index == 1, second, third))


def _grow(
    noise: Float[Array, "7 slots tries"], table_noise: Float[Array, " tries"]
) -> tuple[Blocks, Bool[Array, " tries"]]:
    """Towers with no rule checked, and whether each had room for all its blocks."""

    def family_size(kind: Array | int, uniform: Array) -> Array:
        none, one = (_of(column, jnp.asarray(kind)) for column in _CARRIES.cumsum(1).T[:2])
        return (uniform > none).astype(jnp.int32) + (uniform > one)

    is_upright, yaw = noise[0] < UPRIGHT_SHARE, math.pi * noise[1]
    # Row 0 is the table. Blocks are handed out in order, to the earliest support that wants one.
    kinds = jnp.concatenate([jnp.full((1, _TRIES), _TABLE), _LYING + is_upright])
    sizes = family_size(kinds, jnp.concatenate([table_noise[None], noise[2]]))
    wanted = computed_once(lambda: sizes.cumsum(0))
    slot = np.arange(SLOTS + 1)[:, None]
    count = jnp.where(wanted <= slot, slot, SLOTS + 1).min(0)
    support = computed_once(
        lambda: jnp.minimum((wanted[:, None] <= slot[:SLOTS]).sum(0), slot[:SLOTS])
    )

    def of_support(values: Array) -> Array:
        return jnp.take_along_axis(values, support, 0, mode="promise_in_bounds")

    def steps() -> Float[Array, "3 slots tries"]:
        """From each block's support to it: x, y and the level of the top."""
        kind, facing = of_support(kinds), of_support(jnp.pad(yaw, ((1, 0), (0, 0))))
        end = jnp.where(noise[3] < 0.5, -1, 1) * (of_support(sizes) > 1) * _of(_END, kind)
        along = end + _of(_SCATTER[:, 0], kind) * to_normal(noise[4])
        across = _of(_SCATTER[:, 1], kind) * to_normal(noise[5])
        along, across, cos, sin = computed_once(
            lambda: (along, across, jnp.cos(facing), jnp.sin(facing))
        )
        return jnp.stack(
            [along * cos - across * sin, along * sin + across * cos, 1 + 2 * is_upright]
        )

    step = computed_once(steps)

    def place(index: Array, places: Array) -> Array:
        beneath = jnp.take_along_axis(
            places, support[None, index, None], 1, mode="promise_in_bounds"
        )
        return places.at[:, index + 1].set(beneath[:, 0] + step[:, index])

    x, y, top = jax.lax.fori_loop(0, SLOTS, place, jnp.zeros((3, SLOTS + 1, _TRIES)))[:, 1:]
    level, colour = (part.astype(jnp.int32) for part in (top - step[2], len(COLOURS) * noise[6]))
    towers = Blocks(count > slot[:SLOTS], x, y, yaw, level, is_upright, colour)
    return jax.tree.map(jnp.transpose, towers), count <= SLOTS
