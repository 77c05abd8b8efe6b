"""The chance that a move topples the tower, by the cheap model, for each of a batch of towers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ...world_models.blocks.vectors import dot, total
from ...world_models.jenga import sketch
from ...world_models.jenga.model import aim
from ...world_models.jenga.sketch import FAR, Beam, Row, as_rows, margins
from ...world_models.jenga.tower import HEIGHT, WEIGHT, Tower, open_layer
from ...world_models.xla import computed_once

_SAFE_MARGIN, _MARGIN_SPREAD = 0.0, 1.1e-3
"""A tower with this margin, in metres, falls half the time, as its blocks give a little."""
_FATAL_DRAG, _DRAG_SPREAD = 1.4, 0.3
"""A pull with this drag topples it half the time. The spread is of the logarithm."""
_HOLDING_RADIUS = 0.024
"""About how far along a layer, from their middle, its blocks grip what lies above. In metres."""


class Pulls(NamedTuple):
    """For each slot, with axes (3, towers, layers)."""

    grip: Row
    drag: Row
    margin: Row
    """The least distance from any line of thrust to the edge of its support, during the pull."""
    margin_after: Row

    @property
    def risk(self) -> Row:
        slides_off = jax.nn.sigmoid(jnp.log(self.drag / _FATAL_DRAG + 1e-9) / _DRAG_SPREAD)
        return 1 - (1 - slides_off) * (1 - tipping_chance(self.margin))


def tipping_chance(margin: Array) -> Array:
    return jax.nn.sigmoid((_SAFE_MARGIN - margin) / _MARGIN_SPREAD)


def drags(beam: Beam, shares: Row, friction: Row) -> Row:
    """Each block's friction on what lies above, over what the other two can hold that with."""
    forces = jnp.sqrt(friction) * shares
    held = (total(forces) - forces).clip(1e-4)
    middle = (dot(forces, beam.offsets) - forces * beam.offsets) / held
    spread = (dot(forces, beam.offsets**2) - forces * beam.offsets**2) / held - middle**2
    lever = (beam.offsets - middle) ** 2 / (_HOLDING_RADIUS**2 + spread.clip(0))
    return forces / held * jnp.sqrt(1 + lever)


def without(beam: Beam, place: int) -> Beam:
    return beam._replace(is_present=beam.is_present.at[place].set(False))


def assess_pulls(towers: Tower) -> Pulls:
    beam, friction = computed_once(lambda: (sketch.beams_of(towers), as_rows(towers.friction)))
    shares = computed_once(lambda: sketch.load_shares(beam, as_rows(towers.thickness)))
    grip, (low, high) = computed_once(lambda: (sketch.grips(beam, shares, friction), margins(beam)))

    def own_margin(place: int) -> Array:
        is_last = beam.is_present.sum(0) <= 1
        return jnp.where(is_last, -FAR, jnp.minimum(*margins(without(beam, place))))

    # Each layer below loses the block's weight, and one that lies across the pull bears its moment.
    layers = np.arange(towers.layers)
    across, along = computed_once(lambda: (as_rows(towers.across), as_rows(towers.along)))
    centres = across[1] - beam.offsets[1]

    def lower_layer(layer: Array, least: tuple[Row, Row]) -> tuple[Row, Row]:
        centre, burden, down, up = (
            part[:, layer, None] for part in (centres, beam.burden, low, high)
        )
        is_crosswise = (layers - layer) % 2 == 1
        shift = (centre - jnp.where(is_crosswise, along, across)) / jnp.maximum(burden - 1, 1)
        thrust = is_crosswise * grip * HEIGHT * (layers - layer + 0.5) / (WEIGHT * (burden + 1))
        shift, thrust = ((layers > layer) * part for part in (shift, thrust))
        is_own = layers == layer
        after = jnp.where(is_own, FAR, jnp.minimum(down + shift, up - shift))
        during = jnp.where(is_own, FAR, jnp.minimum(after, up - shift - thrust))
        return jnp.minimum(least[0], during), jnp.minimum(least[1], after)

    own = computed_once(lambda: jnp.stack([own_margin(place) for place in range(3)]))
    height = open_layer(towers.is_present[0])
    return Pulls(
        grip, drags(beam, shares, friction), *jax.lax.fori_loop(0, height, lower_layer, (own, own))
    )


def margins_after_placing(towers: Tower) -> Float[Array, "3 towers 2 layers"]:
    """For each place that the block might be put in."""

    def margin(tower: Tower, place: Array) -> Float[Array, "2 layers"]:
        at, (x, y, _) = (open_layer(tower.is_present), place), aim(tower, place)
        tower = tower._replace(
            is_present=tower.is_present.at[at].set(True),
            x=tower.x.at[at].set(x),
            y=tower.y.at[at].set(y),
        )
        return jnp.stack(margins(sketch.beams_of(tower)))

    return jax.vmap(jax.vmap(margin, (0, None)), (None, 0))(towers, jnp.arange(3))


@jax.jit
def pull_risks(towers: Tower) -> Float[Array, "layers 3"]:
    """The chance that pulling each block topples the tower, given samples of a belief."""
    return assess_pulls(towers).risk.mean(1).T


@jax.jit
def placing_risks(towers: Tower) -> Float[Array, "3"]:
    """The same for putting the held block in each place."""
    return tipping_chance(margins_after_placing(towers).min((2, 3))).mean(1)
