"""Rigid boxes in motion, for one scene. Batch it with `jax.vmap`.

Time passes in spells of about a hundredth of a second. Each finds the contacts once, and then
takes many small steps of their forces.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ..trees import Struct, select
from ..xla import computed_once
from .boxes import GRAVITY, Boxes, Solids
from .contacts import find_patches
from .pairs import Pairs, find_pairs, in_lanes, picked, usual_slots
from .springs import Bodies, Six, Strain, integrate, make_springs, relieved
from .vectors import TINY, along, axes_of, combined, cross, dot, total, turned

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


class Forces(Struct):
    """What acts on the blocks besides their contacts."""

    pushes: Float[ArrayLike, "#boxes 3"] = 0.0
    """Accelerations of the centres, m/s². A bump of the table is the same push on every block."""
    torques: Float[ArrayLike, "#boxes 3"] = 0.0
    """About the centres, for each kilogram: m²/s²."""
    start: Float[ArrayLike, ""] = 0.0
    duration: Float[ArrayLike, ""] = 0.2
    """How long the pushes and torques last, in seconds."""
    drag: Float[ArrayLike, ""] = 0.0
    """The rate at which the air takes speed away, 1/s."""
    slope: Float[ArrayLike, "#2"] = 0.0
    """Gravity's x and y over its downward part, as on a tilted table."""


NO_FORCES = Forces()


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
    )


def run(motion: Motion, until: ArrayLike, forces: Forces = NO_FORCES) -> Motion:
    """Simulate up to the time `until`, in seconds."""
    longest, steps = _spell_length(motion.boxes), motion.steps

    def one_spell(motion: Motion) -> Motion:
        spells = jnp.maximum(jnp.ceil((until - motion.time) / longest - 1e-3), 1)
        later = _spell(motion, forces, (until - motion.time) / spells, longest, steps)
        time = jnp.where(spells > 1, later.time, until)
        return later._replace(time=jnp.where(motion.time < 0, 0.0, time))

    motion = jax.lax.while_loop(lambda now: (now.time < until) & ~now.overflowed, one_spell, motion)
    positions = jnp.where(motion.overflowed, jnp.nan, motion.boxes.positions)
    return motion._replace(boxes=motion.boxes.replace(positions=positions), steps=steps)


def film(
    motion: Motion, times: Float[ArrayLike, " frames"], forces: Forces = NO_FORCES
) -> Boxes:
    """The boxes at each of some rising times, along a new first axis."""

    def frame(motion: Motion, time: Array) -> tuple[Motion, Boxes]:
        motion = run(motion, time, forces)
        return motion, motion.boxes

    return jax.lax.scan(frame, motion, jnp.asarray(times, float))[1]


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
    risk = boxes.grain * jnp.sum(moments * shares**2 / (lightest * narrowest**2), where=boxes.is_block)
    # Measured: uneven stacks settle more slowly than that risk alone would say.
    unevenness = masses.max() * boxes.inverse_masses.max()
    steps = _FIRMNESS * SPELL * jnp.sqrt(risk) * unevenness**0.12
    return jnp.clip(jnp.ceil(steps), FEWEST_STEPS, MOST_STEPS).astype(jnp.int32)


def energy(boxes: Boxes) -> Float[Array, ""]:
    """Kinetic and gravitational, in joules."""
    spins = along(boxes.solids.axes, boxes.spins.T)
    twice_kinetic = dot(boxes.velocities.T, boxes.velocities.T) + dot(boxes.gyrations, spins**2)
    return jnp.sum(boxes.block_masses * (twice_kinetic / 2 + GRAVITY * boxes.positions[:, 2]))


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
    springs = computed_once(lambda: relieved(springs, strain, pace, step, reduced_masses))

    twists = _as_twists(solids, boxes.velocities.T, boxes.spins.T)
    drift = boxes.is_block * _drift(boxes, solids, forces, motion.time, span)
    bodies = computed_once(
        lambda: Bodies(in_lanes(twists), _mobility(boxes, solids), in_lanes(drift))
    )
    twists, travel, strain = integrate(
        springs, pairs, strain, bodies, step, turns, braking_time, is_settling
    )
    moved = _moved(boxes, solids, *(six[:, : len(boxes.masses)] for six in (twists, travel)))
    return Motion(select(is_settling, given, moved), motion.time + span, steps, pairs, strain)


def _carried_over(strain: Strain, before: Pairs, now: Pairs) -> Strain:
    """Each pair's strain from the slot that it had before. A new pair has none."""

    def names(pairs: Pairs) -> Array:
        return jnp.where(pairs.is_used, pairs.first << 15 | pairs.second, np.iinfo(np.int32).max)

    old, new = computed_once(lambda: (names(before), names(now)))
    search = "compare_all" if len(old) < 512 else "scan"
    slot = jnp.minimum(jnp.searchsorted(old, new, method=search), len(old) - 1)
    slot, is_same = computed_once(lambda: (slot, (picked(old, slot) == new) & now.is_used))
    return jax.tree.map(lambda leaf: jnp.where(is_same, picked(leaf, slot), 0.0), strain)


def _as_twists(solids: Solids, linear: Array, angular: Array) -> Six:
    return jnp.concatenate([linear + cross(solids.centres, angular), angular])


def _turning(boxes: Boxes, solids: Solids, torques: Array) -> Array:
    """Angular accelerations, from torques for each kilogram."""
    return combined(solids.axes, along(solids.axes, torques) / boxes.gyrations)


def _mobility(boxes: Boxes, solids: Solids) -> Float[Array, "6 6 lanes"]:
    """Inverse inertia about the origin: a sum over the box's three slides and three turns."""
    turns = computed_once(lambda: solids.axes * jax.lax.rsqrt(boxes.gyrations)[:, None])
    modes, inverse_masses = computed_once(
        lambda: (
            [in_lanes(_as_twists(solids, 0.0, turn)) for turn in turns],  # type: ignore[arg-type]
            in_lanes(boxes.inverse_masses),
        )
    )
    slides = np.diag(np.array([1, 1, 1, 0, 0, 0], np.float32))[..., None]
    return inverse_masses * (slides + total(mode * mode[:, None] for mode in modes))


def _drift(boxes: Boxes, solids: Solids, forces: Forces, time: Array, span: Array) -> Six:
    shape = boxes.positions.shape
    overlap = jnp.minimum(time + span, forces.start + forces.duration)  # type: ignore[operator]
    overlap -= jnp.maximum(time, forces.start)
    share = jnp.where(time < 0, 0.0, jnp.clip(overlap / span, 0.0, 1.0))
    gravity = GRAVITY * jnp.append(jnp.broadcast_to(forces.slope, 2), -1.0)
    linear = gravity + share * jnp.broadcast_to(forces.pushes, shape)
    linear -= forces.drag * boxes.velocities
    angular = _turning(boxes, solids, share * jnp.broadcast_to(forces.torques, shape).T)
    return _as_twists(solids, linear.T, computed_once(lambda: angular))


def _moved(boxes: Boxes, solids: Solids, twists: Six, travel: Six) -> Boxes:
    def at_centres(twists: Six) -> Array:
        return twists[:3] - cross(solids.centres, twists[3:])

    quaternions = computed_once(lambda: turned(boxes.quaternions.T, travel[3:]))
    axes, gyrations = computed_once(lambda: (axes_of(quaternions), boxes.gyrations))

    # The spin that keeps the angular momentum in the new pose, slowed if it has more energy.
    before = computed_once(lambda: along(solids.axes, twists[3:]))
    momentum = computed_once(lambda: combined(solids.axes, gyrations * before))
    after = computed_once(lambda: along(axes, momentum) / gyrations)
    kept = jnp.sqrt(dot(gyrations, before**2) / (dot(gyrations, after**2) + TINY))
    spins = combined(axes, after) * jnp.minimum(kept, 1.0)
    return boxes.replace(
        positions=boxes.positions + at_centres(travel).T,
        quaternions=quaternions.T,
        velocities=at_centres(twists).T,
        spins=jnp.where(boxes.is_block, spins, twists[3:]).T,
    )
