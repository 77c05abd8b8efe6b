"""Rigid boxes in motion, for one scene. Batch it with `jax.vmap`.

Time passes in spells of about a hundredth of a second. Each finds the contacts once, and then
takes many small steps of their forces.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..trees import select
from ..xla import computed_once
from .bodies import NO_FORCES, Forces, bodies_of, drive_of, kinetic_energies, moved
from .boxes import GRAVITY, Boxes
from .contacts import find_patches
from .pairs import Pairs, find_pairs, picked, usual_slots
from .springs import Strain, integrate, make_springs, relieved
from .vectors import TINY, dot, total

SPELL = 0.125
"""In units of sqrt(grain / g), so that a scene and its scale model take the same steps."""
SETTLING_SPELLS = 24
"""A scene is given as it stands under its own weight. So before time starts, the springs take up
that weight for this long, while nothing is moved."""
FEWEST_STEPS, MOST_STEPS = 10, 1000
_MARGIN = 0.03
"""Of the grain. Boxes this near are treated as a pair even if both are at rest."""
_FIRMNESS = 3.5
"""Steps in unit time, over the root of a scene's risk of buckling."""
_BRAKING_STEPS = 8


class Motion(NamedTuple):
    """A simulation under way."""

    boxes: Boxes
    time: Float[Array, ""]
    """In seconds. Negative until the scene has settled."""
    steps: Int[Array, ""]
    """In each spell."""
    pairs: Pairs
    """Those of the last spell. Once they have overflowed, every position is NaN."""
    strain: Strain
    spent: Float[Array, ""]
    """By how much the energy stands above the least that it has been, in joules."""

    @property
    def overflowed(self) -> Bool[Array, ""]:
        return self.pairs.overflowed


def release(boxes: Boxes, slots: int | None = None, steps: ArrayLike | None = None) -> Motion:
    """A simulation that has yet to start, with room for `slots` pairs of nearby boxes.

    `steps` is `steps_needed` by default. Under `jax.vmap`, one number for all is faster.
    """
    slots = slots or usual_slots(len(boxes.masses))
    nobody, zeros = jnp.zeros(slots, jnp.int32), jnp.zeros(slots)
    return Motion(
        boxes,
        jnp.array(-1.0),
        steps_needed(boxes) if steps is None else jnp.asarray(steps, jnp.int32),
        Pairs(nobody, nobody, jnp.array(False)),
        Strain(jnp.zeros((3, slots)), zeros, zeros, jnp.zeros((4, slots))),
        jnp.zeros(()),
    )


def run(
    motion: Motion, until: ArrayLike, forces: Forces = NO_FORCES, pause: ArrayLike = np.inf
) -> Motion:
    """Simulate up to the time `until`, in seconds; or only to the spell that passes `pause`."""
    until = jnp.asarray(until, float)
    end = jnp.minimum(until, pause)
    longest, steps = _spell_length(motion.boxes), motion.steps

    def one_spell(motion: Motion) -> Motion:
        spells = jnp.maximum(jnp.ceil((until - motion.time) / longest - 1e-3), 1)
        later = _spell(motion, forces, (until - motion.time) / spells, longest, steps)
        time = jnp.where(spells > 1, later.time, until)
        return later._replace(time=jnp.where(motion.time < 0, 0.0, time))

    motion = jax.lax.while_loop(lambda now: (now.time < end) & ~now.overflowed, one_spell, motion)
    positions = jnp.where(motion.overflowed, jnp.nan, motion.boxes.positions)
    return motion._replace(boxes=motion.boxes.replace(positions=positions), steps=steps)


def film(motion: Motion, times: Float[ArrayLike, " frames"], forces: Forces = NO_FORCES) -> Boxes:
    """The boxes at each of some rising times, along a new first axis."""

    def frame(motion: Motion, time: Array) -> tuple[Motion, Boxes]:
        motion = run(motion, time, forces)
        return motion, motion.boxes

    return jax.lax.scan(frame, motion, jnp.asarray(times, float))[1]


def replay(motion: Motion, until: float, frames: int, forces: Forces = NO_FORCES) -> Boxes:
    """Nearly even frames of one `run`. A `film` rounds otherwise, which a collapse magnifies."""

    def frame(motion: Motion, pause: Array) -> tuple[Motion, Boxes]:
        motion = run(motion, until, forces, pause)
        return motion, motion.boxes

    return jax.lax.scan(frame, motion, jnp.linspace(0, until, frames + 1)[1:])[1]


def steps_needed(boxes: Boxes) -> Int[Array, ""]:
    """Enough steps in a spell to make the contacts stiffer than the scene needs to stand.

    A stack on soft contacts buckles. Each block adds to that risk the moment of the weight above
    it, over a stiffness against rocking that is set by the lightest and the narrowest block at its
    height or next to it. Blocks side by side share the load.
    """
    masses, upright = boxes.block_masses, jnp.abs(boxes.solids.axes[:, 2])
    half_heights = dot(upright, boxes.half_sizes.T)
    widths = jnp.where(upright > 0.9, jnp.inf, boxes.half_sizes.T).min(0)
    rises = boxes.positions[:, 2] - boxes.positions[:, 2, None]
    moments = jnp.where(rises >= 0, rises + half_heights[:, None], 0.0) @ masses
    shares = masses / ((jnp.abs(rises) < half_heights) @ masses + TINY)
    are_next = boxes.is_block & (jnp.abs(rises) < 1.01 * (half_heights + half_heights[:, None]))
    lightest, narrowest = (jnp.where(are_next, size, jnp.inf).min(1) for size in (masses, widths))
    risk = boxes.grain * jnp.sum(
        moments * shares**2 / (lightest * narrowest**2), where=boxes.is_block
    )
    # Measured: uneven stacks settle more slowly than that risk alone would say.
    unevenness = masses.max() * boxes.inverse_masses.max()
    steps = _FIRMNESS * SPELL * jnp.sqrt(risk) * unevenness**0.12
    return jnp.clip(jnp.ceil(steps), FEWEST_STEPS, MOST_STEPS).astype(jnp.int32)


def energy(boxes: Boxes) -> Float[Array, ""]:
    """Kinetic and gravitational, in joules."""
    potential = boxes.block_masses * GRAVITY * boxes.positions[:, 2]
    return jnp.sum(kinetic_energies(boxes, boxes.solids.axes) + potential)


def _spell_length(boxes: Boxes) -> Float[Array, ""]:
    return SPELL * jnp.sqrt(boxes.grain / GRAVITY)


@jax.custom_batching.custom_vmap
def _anywhere(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """Under `jax.vmap`, true for all if for any, so that a loop's length is not batched."""
    return flag


_anywhere.def_vmap(lambda _, __, flags: (_anywhere(flags.any()), False))


def _spell(motion: Motion, forces: Forces, span: Array, longest: Array, steps: Array) -> Motion:
    is_settling = motion.time < 0
    turns = jnp.where(_anywhere(is_settling), SETTLING_SPELLS, 1) * steps
    step = jnp.where(is_settling, longest / steps, span / turns)
    given, slots = motion.boxes, len(motion.pairs.first)
    stilled = given.replace(velocities=0 * given.velocities, spins=0 * given.spins)
    boxes = select(is_settling, stilled, given)

    solids = computed_once(lambda: boxes.solids)
    braking_time = _BRAKING_STEPS * longest / steps
    pairs = find_pairs(boxes, solids, _MARGIN * boxes.grain, span + braking_time / 2, slots)
    sides = computed_once(lambda: pairs.sides(solids))
    patches = computed_once(lambda: find_patches(*sides))
    strain = computed_once(lambda: _carried_over(motion.strain, motion.pairs, pairs))
    springs = make_springs(boxes, solids, pairs, patches, strain, longest / steps)
    reduced_masses = 1 / (total(pairs.sides(boxes.inverse_masses)) + TINY)
    pace = jnp.sqrt(GRAVITY * boxes.grain)
    # Level blocks need no friction to stand, and without it they settle many times sooner.
    is_smooth = is_settling & boxes.is_level.all() & ~jnp.any(jnp.asarray(forces.slope))
    springs = springs._replace(friction=jnp.where(is_smooth, 0.0, springs.friction))
    springs = computed_once(lambda: relieved(springs, strain, pace, reduced_masses))

    drive = drive_of(boxes, forces, motion.time, span)
    bodies = computed_once(lambda: bodies_of(boxes, solids, drive))
    twists, travel, strain = integrate(
        springs, pairs, strain, bodies, step, turns, braking_time, is_settling
    )
    is_in_contact = pairs.summed(springs.stiffness, springs.stiffness, len(boxes.masses)) > 0
    later = moved(boxes, solids, drive, twists, travel, is_in_contact, motion.spent)
    boxes, spent = select(is_settling, (given, motion.spent), later)
    return Motion(boxes, motion.time + span, steps, pairs, strain, spent)


def _carried_over(strain: Strain, before: Pairs, now: Pairs) -> Strain:
    """Each pair's strain from the slot that it had before. A new pair has none."""

    def names(pairs: Pairs) -> Array:
        return jnp.where(pairs.is_used, pairs.first << 15 | pairs.second, np.iinfo(np.int32).max)

    old, new = computed_once(lambda: (names(before), names(now)))
    search = "compare_all" if len(old) < 512 else "scan"
    slot = jnp.minimum(jnp.searchsorted(old, new, method=search), len(old) - 1)
    slot, is_same = computed_once(lambda: (slot, (picked(old, slot) == new) & now.is_used))
    return jax.tree.map(lambda leaf: jnp.where(is_same, picked(leaf, slot), 0.0), strain)
