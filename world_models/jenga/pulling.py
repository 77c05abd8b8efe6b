"""A pull in full dynamics: the hand draws a block out, and the rest slide, twist or fall."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..blocks.bodies import Forces
from ..blocks.boxes import GRAVITY, Boxes
from ..blocks.dynamics import SPELL, Motion, release, run
from ..blocks.pairs import LANES
from .tower import HEIGHT, LENGTH, WIDTH, Tower

MAY_SLIDE = 0.6
"""A pull whose drag is above this is simulated in full."""
TICK = SPELL * math.sqrt(WIDTH / 2 / GRAVITY)
"""The hand answers what it feels once in each of the engine's spells: 4.4 ms."""
SPEED = 0.2
"""Of the hand, m/s."""
PULL_TICKS = math.ceil(1.25 * LENGTH / SPEED / TICK)
WATCHED_TICKS = 40
"""For how long after the block is out the tower is simulated, before statics takes over."""
_STIFFNESS, _DAMPING = 0.5 / TICK**2, 0.7 / TICK
"""Of the grip, for each kilogram. Much more would be unstable."""
_STEPS = 26


def start(boxes: Boxes) -> Motion:
    """With more slots than blocks that are still in layers can fill: only a heap runs out."""
    return release(boxes, LANES * math.ceil(4.5 * len(boxes.masses) / LANES), _STEPS)


def tick(
    motion: Motion, count: Array, boxes: Boxes, is_pulled: Bool[Array, " boxes"], slope: ArrayLike
) -> Motion:
    """One spell of a pull that began from `boxes`. With nothing pulled, they are just let be."""
    axis = (boxes.solids.axes[0] * is_pulled).sum(1)
    drawn, speed = (
        is_pulled @ vectors @ axis
        for vectors in (motion.boxes.positions - boxes.positions, motion.boxes.velocities)
    )
    tug = _STIFFNESS * (SPEED * TICK * count - drawn) + _DAMPING * (SPEED - speed)
    # Once the block is mostly out, the hand bears its weight, and then takes it away.
    lift = np.array([0, 0, GRAVITY]) * (drawn > LENGTH / 2)
    forces = Forces(is_pulled[:, None] * (tug * axis + lift), duration=math.inf, slope=slope)
    is_out = is_pulled & (count >= PULL_TICKS)
    return run(motion._replace(boxes=motion.boxes.without(is_out)), TICK * (count + 1), forces)


def pulled(
    boxes: Boxes, is_pulled: Bool[Array, " boxes"], slope: ArrayLike
) -> tuple[Boxes, Bool[Array, ""]]:
    """The boxes afterwards, and whether any fell. The simulation stops as soon as one has."""

    def has_fallen(motion: Motion) -> Bool[Array, ""]:
        drops = jnp.abs(motion.boxes.positions[:, 2] - boxes.positions[:, 2])
        return ~jnp.all(drops < HEIGHT / 2, where=boxes.is_block & ~is_pulled)

    motion, _ = jax.lax.while_loop(
        lambda state: (state[1] < PULL_TICKS + WATCHED_TICKS) & ~has_fallen(state[0]),
        lambda state: (tick(*state, boxes, is_pulled, slope), state[1] + 1),
        (start(boxes), jnp.array(0)),
    )
    return motion.boxes, has_fallen(motion)


def placed_as(tower: Tower, boxes: Boxes, slots: Int[Array, " blocks"]) -> Tower:
    """The tower with its blocks where a simulation left them."""

    def by_slot(old: Array, values: Float[Array, " boxes"]) -> Array:
        return jnp.where(
            tower.is_present, old.ravel().at[slots].set(values[:-1]).reshape(-1, 3), old
        )

    x, y, _ = boxes.solids.axes[0]
    is_odd = jnp.append(slots // 3 % 2 == 1, False)
    yaws = jnp.where(is_odd, jnp.arctan2(-x, y), jnp.arctan2(y, x))
    places = boxes.positions.T
    return tower._replace(
        x=by_slot(tower.x, places[0]), y=by_slot(tower.y, places[1]), yaw=by_slot(tower.yaw, yaws)
    )
