"""A cheap model of the tower, which beliefs and plans use: each layer bears the rest as one beam.

Everything here takes any batch of towers.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..blocks.vectors import dot, total
from ..xla import computed_once
from .model import FORCE_NOISE, FORCE_SPREAD
from .tower import USUAL_FRICTION, WEIGHT, WIDTH, Tower, blocks_above, is_odd, sum_above

_SOFTNESS, _SOFTNESS_A_BLOCK = 1e-5, 5e-7
"""An edge that stands so many metres prouder than another bears e times as much."""
_STEEPEST, _BISECTIONS = 0.03, 11
_MODEL_SPREAD, _WILD = 0.25, 0.005
"""For how this model departs from the full one: in the logarithm of a force, and altogether."""

FAR = 1.0
"""The margin of a layer that bears nothing, in metres."""

Row = Float[Array, "3 *batch"]
"""A value for each slot of a layer. Slots come first, so that arithmetic runs along the batch."""


class Beam(NamedTuple):
    """One layer and what rests on it."""

    is_present: Bool[Array, "3 *batch"]
    offsets: Row
    """Of its blocks, across the layer, from under the centre of mass of all above. In metres."""
    burden: Float[Array, "*batch"]
    """How many blocks are above it."""


def as_rows(by_slot: Array) -> Row:
    return jnp.moveaxis(by_slot, -1, 0)


def beams_of(tower: Tower) -> Beam:
    burden = blocks_above(tower.is_present)
    x, y = (
        sum_above((place * tower.is_present).sum(-1)) / burden.clip(1)
        for place in (tower.x, tower.y)
    )
    centre = jnp.where(is_odd(tower.layers)[:, 0], x, y)
    return Beam(as_rows(tower.is_present), as_rows(tower.across) - centre, burden)


def margins(beam: Beam) -> tuple[Array, Array]:
    """How far the weight above could move down or up its coordinate before the layer lost it."""
    bears = beam.is_present.any(0) & (beam.burden > 0)
    low = WIDTH / 2 - jnp.where(beam.is_present, beam.offsets, FAR).min(0)
    high = WIDTH / 2 + jnp.where(beam.is_present, beam.offsets, -FAR).max(0)
    return jnp.where(bears, low, FAR), jnp.where(bears, high, FAR)


def load_shares(beam: Beam, thickness: Row) -> Row:
    """The share of the weight above that each block bears.

    The beam tilts until the forces on the blocks' six long edges have no moment.
    """
    scale = 1 / (_SOFTNESS + _SOFTNESS_A_BLOCK * beam.burden)
    tallest = jnp.where(beam.is_present, thickness, -1.0).max(0)
    proud, offsets, half = computed_once(
        lambda: (
            list(jnp.where(beam.is_present, (thickness - tallest) * scale, -1e3)),
            list(beam.offsets * scale),
            WIDTH / 2 * scale,
        )
    )

    def edges(tilt: Array) -> tuple[list[Array], list[Array]]:
        """The force on each block's edge that the beam tilts towards, and on its other edge."""
        logits = [height - tilt * offset for height, offset in zip(proud, offsets, strict=True)]
        peak = jnp.maximum(jnp.maximum(*logits[:2]), logits[2])
        near = [jnp.exp(logit - peak) for logit in logits]
        return near, [force * jnp.exp(-2 * jnp.abs(tilt) * half) for force in near]

    def bisect(turn: Array, tilt: Array) -> Array:
        near, far = edges(tilt)
        moment = dot([a + b for a, b in zip(near, far, strict=True)], offsets)
        moment -= jnp.sign(tilt) * half * (total(near) - total(far))
        return tilt + jnp.where(moment > 0, 0.5, -0.5) * _STEEPEST * 0.5**turn

    shape = jnp.broadcast_shapes(proud[0].shape, offsets[0].shape)
    near, _ = edges(jax.lax.fori_loop(0, _BISECTIONS, bisect, jnp.zeros(shape)))
    forces = computed_once(lambda: near)
    return jnp.stack(forces) / total(forces)


def grips(beam: Beam, shares: Row, friction: Row) -> Row:
    """The force that would slide each block out, in newtons."""
    return jnp.sqrt(friction * USUAL_FRICTION) * WEIGHT * (1 + 2 * shares * beam.burden)


def force_fits(felt: Array, grip: Array) -> Array:
    """The density of a reading, up to a factor that depends on the reading alone.

    It allows for this model's own errors. On the scale of `arcsinh`, those and the sensor's are
    together about the same at any force.
    """
    floor = FORCE_NOISE / math.hypot(FORCE_SPREAD, _MODEL_SPREAD)
    felt, grip = computed_once(
        lambda: [jnp.arcsinh(force / floor) * (floor / FORCE_NOISE) for force in (felt, grip)]
    )
    return jnp.exp(-0.5 * (felt - grip) ** 2) + _WILD
