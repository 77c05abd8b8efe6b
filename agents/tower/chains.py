"""Render and compare: Markov chains over a tower, which change one block at a time.

The other blocks are drawn once, and many poses of the one are tried against that backdrop. Each
move keeps the present pose among its candidates and picks one by weight, which leaves the
posterior unchanged (Tjelmeland 2004). Absence is a candidate too, so blocks are born and die.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models.noise import to_normal, uniforms
from ...world_models.tower.model import PIXELS, SIDES, Backdrop, TowerModel
from ...world_models.tower.stacking import SLOTS, Blocks
from ...world_models.trees import select, take
from ...world_models.xla import computed_once
from .proposals import NOISE_ROWS, Sites

_LEAPS, _NUDGES = 96, 8
"""Candidates in a move to a new place, and in a move nearby."""
_NUDGE_SIZES = np.array([0.02, 0.014, 0.009, 0.006, 0.003], np.float32)
"""In metres, for the moves nearby that follow one another."""
_TURN_RADIUS = 0.17
"""A turn of one radian moves a block about as much as a slide of this many metres."""
_FITTED_VOLUME = 1e-3
"""About the room, in m² rad, in which a block that fits the picture still fits it."""


class Views(NamedTuple):
    images: Float[Array, "sides 3 rows columns"]
    seen: Int[Array, ""]
    """How many of them."""


class Pace(NamedTuple):
    """What a sweep does."""

    trust: Float[Array, ""]
    """The power to which the likelihood is raised."""
    leaps: Bool[Array, ""]
    """Whether blocks are also tried in new places, born and removed."""
    is_burning_in: Bool[Array, ""]
    """Then a new place is refined before it is judged: far quicker, but no longer reversible."""


def log_posterior(model: TowerModel, tower: Blocks, views: Views, trust: Array) -> Float[Array, ""]:
    def add_view(side: Array, so_far: Array) -> Array:
        return so_far + trust * model.backdrop(tower, side, views.images[side]).fits.sum()

    return jax.lax.fori_loop(0, views.seen, add_view, model.prior_log_density(tower))


def sweep(model: TowerModel, key: PRNGKeyArray, tower: Blocks, views: Views, pace: Pace) -> Blocks:
    """Visit each slot once."""

    def visit(slot: Array, tower: Blocks) -> Blocks:
        block = _revised(model, jax.random.fold_in(key, slot), tower, slot, views, pace)
        return _with_block(tower, slot, block)

    return jax.lax.fori_loop(0, SLOTS, visit, tower)


def _with_block(tower: Blocks, slot: Array, block: Blocks) -> Blocks:
    return select(np.arange(SLOTS) == slot, block, tower)


def _revised(
    model: TowerModel, key: PRNGKeyArray, tower: Blocks, slot: Array, views: Views, pace: Pace
) -> Blocks:
    leap_key, nudge_key = jax.random.split(key)
    present = take(tower, slot)
    absent = present._replace(is_present=jnp.array(False))
    others = _with_block(tower, slot, absent)
    backdrops = _backdrops(model, others, views)
    # The prior is of a set. Any of the free slots could have held this block.
    log_free_slots = jnp.log(SLOTS - others.is_present.sum())

    def log_targets(blocks: Blocks) -> Float[Array, " candidates"]:
        def add_view(side: Array, so_far: Array) -> Array:
            gains = jax.vmap(model.gain, (0, None, None, None))
            return so_far + pace.trust * gains(
                blocks, side, views.images[side], take(backdrops, side)
            )

        towers = computed_once(lambda: jax.vmap(_with_block, (None, None, 0))(tower, slot, blocks))
        priors = jax.vmap(model.prior_log_density)(towers) - blocks.is_present * log_free_slots
        return jax.lax.fori_loop(0, views.seen, add_view, priors)

    def leap() -> tuple[Blocks, Blocks, Array]:
        """The block to go on with, and for burning in, its rival and the score to beat."""
        noise, sites = uniforms(leap_key, NOISE_ROWS + 1, (_LEAPS,)), Sites.around(others)
        place, first_view = np.arange(_LEAPS), views.images[0]
        blocks = sites.draw(noise[1:], first_view)
        blocks = select(
            pace.is_burning_in & present.is_present & (place % 3 == 0),
            _recast(noise[1:], present, blocks),
            blocks,
        )
        blocks = select(
            place == 0, absent, select((place == 1) & present.is_present, present, blocks)
        )
        targets = log_targets(blocks)
        log_weights = targets - (sites.log_density(blocks, first_view) + math.log(_LEAPS - 1)) * (
            place > 0
        )
        fresh = jnp.where(place > 1, targets, -jnp.inf)
        picked = _pick(noise[0], jnp.where(pace.is_burning_in, fresh, log_weights))
        standing = jnp.stack(
            [
                targets[0],
                jnp.where(present.is_present, targets[1] + math.log(_FITTED_VOLUME), -jnp.inf),
            ]
        )
        return take(blocks, picked), take(blocks, standing.argmax()), standing.max()

    block, rival, to_beat = jax.lax.cond(
        pace.leaps, leap, lambda: (present, present, jnp.array(-jnp.inf, float))
    )

    def nudge(block: Blocks, step: tuple[Array, Array]) -> tuple[Blocks, Array]:
        # Candidates scatter round a point that is itself scattered round the present pose.
        size, noise = step
        normal = computed_once(lambda: to_normal(noise[1:]))
        dx, dy, turn = size * (normal - normal[:, :1])
        depth_doubt = jnp.where(views.seen > 1, 1.0, 1.7)
        blocks = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, _NUDGES), block)._replace(
            x=block.x + dx,
            y=block.y + depth_doubt * dy,
            yaw=(block.yaw + turn / _TURN_RADIUS) % math.pi,
        )
        targets = log_targets(computed_once(lambda: blocks))
        picked = _pick(noise[0], targets)
        return take(blocks, picked), targets[picked]

    noise = uniforms(nudge_key, len(_NUDGE_SIZES), (4, _NUDGES))
    block, targets = jax.lax.scan(nudge, block, (jnp.asarray(_NUDGE_SIZES), noise))
    is_beaten = pace.is_burning_in & (targets[-1] + math.log(_FITTED_VOLUME) < to_beat)
    return select(is_beaten, rival, block)


def _recast(noise: Float[Array, "7 count"], block: Blocks, fresh: Blocks) -> Blocks:
    """Blocks that could look like this one: turned, repainted, stood up, or nearer and higher."""
    is_upright = jnp.where(noise[1] < 0.7, block.is_upright, ~block.is_upright)
    rise = (noise[0] > 0.8).astype(jnp.int32) - (noise[0] < 0.2)
    is_on_sight_line = noise[6] < 0.7
    return Blocks(
        fresh.is_present,
        block.x + 0.03 * to_normal(noise[2]),
        block.y + 0.06 * to_normal(noise[3]) - 0.43 * rise * is_on_sight_line,
        jnp.where(noise[5] < 0.5, fresh.yaw, block.yaw),
        block.level + rise + (block.is_upright.astype(jnp.int32) - is_upright),
        is_upright,
        jnp.where(noise[4] < 0.85, block.colour, fresh.colour),
    )


def _pick(noise: Float[Array, " count"], log_weights: Float[Array, " count"]) -> Int[Array, ""]:
    return jnp.argmax(log_weights - jnp.log(-jnp.log(noise)))


def _backdrops(model: TowerModel, others: Blocks, views: Views) -> Backdrop:
    def draw(side: Array, backdrops: Backdrop) -> Backdrop:
        drawn = model.backdrop(others, side, views.images[side])
        return jax.tree.map(lambda every, one: every.at[side].set(one), backdrops, drawn)

    shape = SIDES, PIXELS, PIXELS
    return jax.lax.fori_loop(
        0, views.seen, draw, Backdrop(jnp.zeros(shape, jnp.int32), jnp.zeros(shape))
    )
