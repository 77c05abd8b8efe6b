"""What a move of Jenga looked like, simulated again for the screen."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..envs.jenga.painter import JengaPainter
from ..envs.jenga.task import JengaState
from ..world_models.blocks import Boxes, join, make_boxes
from ..world_models.blocks.vectors import about_z
from ..world_models.jenga import pulling, sketch
from ..world_models.jenga.model import aim
from ..world_models.jenga.tower import HEIGHT, LENGTH, WIDTH, Tower, open_layer
from ..world_models.trees import take

_TICKS_A_FRAME, _FRAMES = 4, 110
"""At 30 frames a second, that is about half the true speed."""
_LOWERING_FRAMES, _SLIDING_FRAMES = 8, 12
_NUDGE = 0.02
"""A slope that sends a tower over which statics found could not stand, if it is slow to go."""


class Film(NamedTuple):
    frames: list[Boxes]
    slots: Int[np.ndarray, " blocks"]
    colours: Float[np.ndarray, "boxes 3"]


def with_ghosts(boxes: Boxes, tower: Tower, is_shown: Bool[np.ndarray, "3"]) -> Boxes:
    """Three thin plates more, where a block may be placed."""
    return jax.device_get(_with_ghosts(boxes, tower, is_shown))


@jax.jit
def _with_ghosts(boxes: Boxes, tower: Tower, is_shown: Array) -> Boxes:
    layer = open_layer(tower.is_present)
    x, y, yaw = jax.vmap(aim, (None, 0), 1)(tower, jnp.arange(3))
    places = jnp.stack([x, y, jnp.full(3, HEIGHT * (layer + 0.3))], 1)
    turns = about_z(yaw + layer % 2 * math.pi / 2).T
    return join(
        boxes, make_boxes([LENGTH / 2, 0.45 * WIDTH, 0.2 * HEIGHT], places, turns, is_shown)
    )


def film_of_move(painter: JengaPainter, before: JengaState, after: JengaState) -> Film | None:
    """`None` if nothing moved. With the same state twice, it only compiles what it needs."""
    was, now = (np.ravel(state.stack.tower.is_present) for state in (before, after))
    is_pull = bool(np.any(was & ~now))
    if before is not after and np.array_equal(was, now):
        return None
    boxes, slots, colours = painter.staged(before if is_pull else after)
    is_moved, fell = np.append((was != now)[slots], False), bool(after.stack.has_fallen)
    may_slide = (
        is_pull
        and before.stack.bearing.drag.ravel()[slots[is_moved[:-1]]].max() > pulling.MAY_SLIDE
    )

    def displaced(shift: np.ndarray) -> Boxes:
        return boxes.replace(positions=boxes.positions + np.float32(is_moved[:, None] * shift))

    frames = []
    if not is_pull:
        frames += [
            displaced(np.array([0, 0, 0.04 * left**2]))
            for left in np.linspace(1, 0, _LOWERING_FRAMES)
        ]
    if fell or may_slide or before is after:
        nudge = fell * _NUDGE * _weakest_way(after.stack.tower)
        simulated = jax.device_get(
            _simulated(boxes, is_moved & is_pull, np.array(painter.task.model.slope), nudge)
        )
        count = _FRAMES if fell else (pulling.PULL_TICKS + pulling.WATCHED_TICKS) // _TICKS_A_FRAME
        # The engine gives no answer for a heap with more contacts than it has room for.
        frames += [
            take(simulated, k) for k in range(count) if np.isfinite(simulated.positions[k]).all()
        ]
    elif is_pull:
        axis = np.eye(3)[int(np.argmax(was & ~now)) // 3 % 2]
        frames += [
            displaced(1.3 * LENGTH * done * axis) for done in np.linspace(0, 1, _SLIDING_FRAMES)
        ]
    no_ghosts = np.zeros(3, bool)
    frames = [with_ghosts(frame, after.stack.tower, no_ghosts) for frame in frames]
    return None if before is after else Film(frames, slots, colours)


@jax.jit
def _weakest_way(tower: Tower) -> Float[Array, "2"]:
    sides = jnp.stack(sketch.margins(sketch.beams_of(tower)))
    side, layer = jnp.unravel_index(sides.argmin(), sides.shape)
    return (2.0 * side - 1) * jnp.stack([layer % 2 == 1, layer % 2 == 0])


@jax.jit
def _simulated(boxes: Boxes, is_pulled: Array, slope: Array, nudge: Array) -> Boxes:
    def one_tick(motion: pulling.Motion, count: Array) -> tuple[pulling.Motion, Boxes]:
        is_late = count > is_pulled.any() * pulling.PULL_TICKS
        motion = pulling.tick(motion, count, boxes, is_pulled, slope + is_late * nudge)
        return motion, motion.boxes

    _, ticks = jax.lax.scan(one_tick, pulling.start(boxes), jnp.arange(_TICKS_A_FRAME * _FRAMES))
    return take(ticks, slice(None, None, _TICKS_A_FRAME))
