"""The questions asked about a tower, and the experiment that settles each."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..blocks.bodies import Forces
from ..blocks.boxes import GRAVITY, Boxes
from ..blocks.dynamics import release, run
from ..blocks.outcomes import Outcome
from .model import TowerModel
from .stacking import COLOURS, SLOTS, Blocks

QUESTIONS = (
    "Will it fall?",
    "Will more than half of it fall?",
    "Will it fall to the left, as first seen?",
    "Would it fall without its highest block?",
    "Will a bump knock more red than yellow off the table?",
)
_WITHOUT_HIGHEST, _BUMPED = 3, 4
DURATION = 2.0
"""Seconds."""
BUMP, BUMP_SPREAD, BUMP_SWERVE = 0.6 * GRAVITY, 0.2, 0.2
"""For 0.2 s the table is jolted so that the blocks are thrown to the right, as first seen: the
typical acceleration, the spread of its logarithm, and the spread of its direction in radians."""
ALL_PAIRS = SLOTS * (SLOTS - 1) // 2 + 2 * SLOTS
"""Of two blocks, or of one and the table or the floor. So many slots cannot overflow."""
USUAL_PAIRS = 40
"""Enough for nearly every collapse, which then goes just the same in half the time."""


def set_up(
    model: TowerModel, key: PRNGKeyArray, tower: Blocks, question: Int[Array, ""]
) -> tuple[Boxes, Forces]:
    """The scene at the start of the experiment, and what pushes it."""
    boxes = model.scene(tower)
    # Of two as high, the one on the right.
    highest = jnp.argmax(jnp.where(tower.is_present, tower.top + tower.x / 4, -math.inf))
    is_removed = (question == _WITHOUT_HIGHEST) & (np.arange(len(boxes.masses)) == highest)
    strength, swerve = jax.random.normal(key, (2,)) * np.array([BUMP_SPREAD, BUMP_SWERVE])
    push = BUMP * jnp.exp(strength) * jnp.stack([jnp.cos(swerve), jnp.sin(swerve), 0.0])
    return boxes.without(is_removed), Forces(pushes=(question == _BUMPED) * push)


def try_out(
    model: TowerModel,
    key: PRNGKeyArray,
    tower: Blocks,
    question: Int[Array, ""],
    slots: int = USUAL_PAIRS,
) -> Float[Array, ""]:
    """1 if the answer is yes and 0 if it is no. NaN if there were too few `slots` to tell."""
    boxes, forces = set_up(model, key, tower, question)
    motion = run(release(boxes, slots), DURATION, forces)
    outcome = Outcome(boxes, motion.boxes)
    red, yellow = (
        jnp.sum(outcome.is_below()[:SLOTS] & (tower.colour == COLOURS.index(name)))
        for name in ("red", "yellow")
    )
    fell = outcome.fell
    answers = [fell, outcome.share_fallen > 0.5, fell & (outcome.drift[0] < 0), fell, red > yellow]
    return jnp.where(motion.overflowed, jnp.nan, jnp.stack(answers)[question])


def settle(model: TowerModel, key: PRNGKeyArray, tower: Blocks, question: Array) -> Bool[Array, ""]:
    """`try_out`, done again with room for all pairs if need be."""
    experiment = partial(try_out, model, key, tower, question)
    answer = experiment(USUAL_PAIRS)
    return jax.lax.cond(jnp.isnan(answer), lambda: experiment(ALL_PAIRS), lambda: answer) > 0
