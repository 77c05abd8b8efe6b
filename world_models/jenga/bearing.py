"""The forces in a tower while nothing slides: the statics of elastic blocks of uneven thickness."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from ..blocks.pairs import LANES
from ..blocks.statics import balance, find_supports
from ..blocks.vectors import dot, total
from ..trees import select
from .tower import (
    HEIGHT,
    WEIGHT,
    WIDTH,
    BySlot,
    Lie,
    Tower,
    as_boxes,
    blocks_above,
    level_lie,
    slots_filled,
)

_UNIT, _GRAIN = 1e-4, WIDTH / 2
"""In which the solver counts heights, and lengths along the table, in metres."""
_COMPLIANCE = 0.044
"""A whole tower that rests on one block presses each of its faces in by 0.02 mm."""
_TIPPED = 0.06
"""No tower rests with a block at a greater slope than this."""
_STILL = 1e-4
"""Once no layer moves by more than this many metres, the lean is taken as settled."""
_MOST_ROUNDS = 5


class Bearing(NamedTuple):
    lie: Lie
    lean: Float[Array, "2 layers"]
    """How far the slopes below have carried each layer along x and y, in metres."""
    load: BySlot
    """What presses on the block's top, in newtons."""
    grip: BySlot
    """The force that would slide it out."""
    drag: BySlot
    """Its friction on what lies above, as a share of what would slide or twist that."""
    has_tipped: Bool[Array, ""]


def unloaded(layers: int) -> Bearing:
    zeros = jnp.zeros((layers, 3))
    return Bearing(level_lie(layers), jnp.zeros((2, layers)), zeros, zeros, zeros, jnp.array(False))


def shear(
    is_present: Array, slope: ArrayLike, pull: Float[Array, "2 layers"]
) -> Float[Array, "2 layers"]:
    """Sideways forces move the line of thrust just as if the layers were shifted by so much.

    `slope` is the table's, and `pull` is the force in newtons that each layer passes down.
    """
    weights = WEIGHT * (blocks_above(is_present) + is_present.sum(1)).clip(1)
    return HEIGHT * jnp.cumsum(jnp.asarray(slope)[:, None] + pull / weights, 1)


def come_to_rest(
    tower: Tower, before: Bearing, blocks: int, slope: ArrayLike, pull: Float[Array, "2 layers"]
) -> tuple[Tower, Bearing]:
    """Find the forces, let the tower lean as they tilt it, and repeat until it stops or tips.

    The first round is under the `pull`, and only asks whether that tips it.
    """

    def one_round(
        state: tuple[Tower, Bearing, Array, Array],
    ) -> tuple[Tower, Bearing, Array, Array]:
        tower, before, _, turn = state
        is_trial = turn == 0
        dx, dy = shear(tower.is_present, slope, is_trial * pull)[..., None]
        bearing = _bearing(tower._replace(x=tower.x + dx, y=tower.y + dy), before.lie, blocks)
        dx, dy = moved = (bearing.lean - before.lean)[..., None]
        leaned = tower._replace(x=tower.x + dx, y=tower.y + dy), bearing
        unmoved = tower, before._replace(has_tipped=bearing.has_tipped)
        goes_on = (is_trial | (jnp.abs(moved).max() > _STILL)) & ~bearing.has_tipped
        return *select(is_trial | bearing.has_tipped, unmoved, leaned), goes_on, turn + 1

    first = tower, before, jnp.array(True), jnp.where(pull.any(), 0, 1)
    return jax.lax.while_loop(
        lambda state: state[2] & (state[3] <= _MOST_ROUNDS), one_round, first
    )[:2]


def _bearing(tower: Tower, before: Lie, blocks: int) -> Bearing:
    slots, layers = slots_filled(tower.is_present, blocks), tower.layers
    boxes = as_boxes(tower._replace(thickness=0 * tower.thickness), level_lie(layers), slots)
    # A full layer has nine pairs with the one below and two within itself, so none can be missed.
    supports = find_supports(boxes, jnp.zeros(3), LANES * math.ceil(11 / 3 * blocks / LANES))
    pairs, (x, y, _) = supports.pairs, boxes.positions.T / _GRAIN

    def by_box(values: BySlot) -> Float[Array, " boxes"]:
        return jnp.append(values.ravel()[slots], 0.0)

    def by_slot(values: Float[Array, " boxes"]) -> BySlot:
        return tower.is_present * jnp.zeros(3 * layers).at[slots].set(values[:-1]).reshape(-1, 3)

    # The solver finds the change from how the blocks lay before.
    rise, slope_x, slope_y = (by_box(part) / _UNIT for part in before)
    start = jnp.stack(
        [rise - _GRAIN * (slope_x * x + slope_y * y), _GRAIN * slope_x, _GRAIN * slope_y]
    )
    gaps = supports.gaps(start) - total(pairs.sides(by_box(tower.thickness))) / (2 * _UNIT)
    masses = boxes.is_block.astype(float)
    change, forces = balance(supports, boxes.is_block, masses, x, y, gaps, _COMPLIANCE, 1e-3, 10)
    height, *slopes = _UNIT * (start + change)
    lie = Lie(by_slot(height + dot(slopes, [x, y])), *(by_slot(slope / _GRAIN) for slope in slopes))

    forces *= WEIGHT
    rubbing = forces * jnp.sqrt(jnp.multiply(*pairs.sides(boxes.frictions)))
    squared = supports.x**2 + supports.y**2
    sums = jnp.stack(
        [
            total(forces),
            total(rubbing),
            *(dot(rubbing, term) for term in (supports.x, supports.y, squared)),
        ]
    )
    is_first_lower = supports.lift.sum(0) < 0
    on_top = pairs.summed(sums * is_first_lower, sums * ~is_first_lower, blocks + 1)
    load, *friction = map(by_slot, on_top)
    grip = by_slot(pairs.summed(sums[1], sums[1], blocks + 1))

    # Faces do not slide as they tilt, so a layer that slopes carries all above it sideways.
    shares = (load + WEIGHT * tower.is_present) ** 2
    tilts = jnp.stack([(shares * slope).sum(1) / shares.sum(1).clip(1e-9) for slope in lie[1:]])
    lean = -HEIGHT * (jnp.cumsum(tilts, 1) - tilts / 2)
    stands = (jnp.abs(jnp.stack(lie[1:])).max() < _TIPPED) & (jnp.abs(lie.rise).max() < HEIGHT / 2)
    return Bearing(lie, lean, load, grip, _drag(*friction), ~stands | pairs.overflowed)


def _drag(force: BySlot, by_x: BySlot, by_y: BySlot, by_squared: BySlot) -> BySlot:
    """From the friction that each block's top can give, and its moments, in grains.

    What lies above is held by the layer's other blocks, within an ellipse of force and torque.
    """
    held, *moments = (part.sum(1, keepdims=True) - part for part in (force, by_x, by_y, by_squared))
    held = held.clip(1e-6)
    middle_x, middle_y, mean_square = (moment / held for moment in moments)
    radius = jnp.sqrt((mean_square - middle_x**2 - middle_y**2).clip(1e-2))
    is_odd = np.arange(len(force))[:, None] % 2 == 1
    torque = jnp.where(is_odd, by_x - force * middle_x, by_y - force * middle_y)
    return jnp.hypot(force, torque / radius) / held
