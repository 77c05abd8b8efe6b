"""Many scenes at once, called from plain Python: on every core, and never short of slots."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from beliefgym.errors import InputError, require_number

from ..trees import chunked, take
from ..xla import usable_cores
from .bodies import NO_FORCES, Forces
from .boxes import Boxes
from .dynamics import FEWEST_STEPS, MOST_STEPS, release, run, steps_needed
from .overlap import gaps, parted
from .pairs import usual_slots
from .statics import stands

TOO_HARD = "is too tall, or too uneven in its blocks' sizes and masses, to be simulated faithfully"
_LADDER = np.geomspace(FEWEST_STEPS, MOST_STEPS, 28).round().astype(np.int32)
_PAIRS_A_CHUNK = 1024
"""Enough to hide the cost of starting each kernel, and few enough to stay in a core's cache."""


def simulate(scenes: Boxes, duration: float = 2.0, forces: Forces = NO_FORCES) -> Boxes:
    """A scene, or each of a batch, `duration` seconds after it is let go. In NumPy.

    To give each scene its own forces, give a field a first axis over the scenes: pushes of shape
    (scenes, 1, 3) or (scenes, boxes, 3). A scene's result does not depend on the others. One that
    runs out of slots is run again with more.
    """
    if np.ndim(scenes.masses) == 1:
        return take(simulate(as_batch(scenes), duration, forces), 0)
    require_number("duration", duration, 0.0, 1e4)
    scenes = as_batch(scenes)
    count, boxes = scenes.masses.shape
    forces, ended = _for_each_scene(forces, count, boxes), jax.tree.map(np.array, scenes)
    needed = _in_chunks(_steps_needed, scenes, 16)
    if (is_beyond := needed >= MOST_STEPS).any():
        raise InputError(f"Scene {is_beyond.argmax()} {TOO_HARD}.")
    rungs = _LADDER[np.searchsorted(_LADDER, needed)]
    waiting, slots = np.arange(count), usual_slots(boxes)
    while len(waiting):
        # The scenes of a chunk take the same number of steps.
        size = _chunk_size(slots)
        groups = (waiting[rungs[waiting] == rung] for rung in np.unique(rungs[waiting]))
        chunks = [chunk for group in groups for chunk in chunked(group, size)]

        def run_chunk(chunk: np.ndarray, slots: int = slots) -> np.ndarray:
            after, overflowed = _run(
                take((scenes, forces), chunk), float(duration), rungs[chunk[0]], slots
            )
            for whole, part in zip(*map(jax.tree.leaves, (ended, after)), strict=True):
                whole[chunk] = part
            return chunk[np.asarray(overflowed)]

        waiting, slots = np.unique(np.concatenate(_on_every_core(run_chunk, chunks))), 2 * slots
    return ended


def stand(scenes: Boxes) -> Bool[np.ndarray, "*scenes"]:
    """`stands` for a scene, or for each of a batch."""
    size = _chunk_size(usual_slots(scenes.masses.shape[-1]))
    return _in_chunks(_stand, as_batch(scenes), size).reshape(scenes.masses.shape[:-1])


def too_hard(scenes: Boxes) -> Bool[np.ndarray, " scenes"]:
    """Whether a scene needs more steps than the engine will take."""
    return _in_chunks(_steps_needed, as_batch(scenes), 16) >= MOST_STEPS


def as_batch(scenes: Boxes) -> Boxes:
    """One scene or a batch, as a batch in NumPy that has been checked for impossible numbers."""
    dtype = jax.dtypes.canonicalize_dtype(float)
    scenes = jax.tree.map(lambda leaf: np.asarray(leaf, dtype), scenes)
    scenes = scenes if scenes.masses.ndim > 1 else take(scenes, None)
    vectors = "positions", "quaternions", "velocities", "spins"
    rules = {name: np.isfinite(getattr(scenes, name)).all(-1) for name in vectors} | {
        "half_sizes": ((scenes.half_sizes > 0) & (scenes.half_sizes < np.inf)).all(-1),
        "masses": scenes.masses >= 0,
        "frictions": (scenes.frictions >= 0) & (scenes.frictions < np.inf),
    }
    for name, is_sound in rules.items():
        if not is_sound.all():
            scene, box = np.argwhere(~is_sound)[0]
            value = getattr(scenes, name)[scene, box]
            raise InputError(f"In scene {scene}, box {box} cannot have {value} in {name}.")
    return scenes


def part(scenes: Boxes) -> Boxes:
    """`parted` for each of a batch of scenes."""
    scenes = as_batch(scenes)
    return scenes.replace(
        positions=_in_chunks(_part, scenes, _chunk_size(scenes.masses.shape[1] ** 2 // 2))
    )


def narrowest_gaps(
    scenes: Boxes,
) -> tuple[Float[np.ndarray, " scenes"], Int[np.ndarray, "scenes 2"]]:
    """For each scene, the least gap between two boxes, and which they are. Overlap is negative."""
    boxes = scenes.masses.shape[1]
    gap, place = _in_chunks(_narrowest, as_batch(scenes), _chunk_size(boxes**2 // 2)).T
    return gap, np.sort(np.stack(np.divmod(place.astype(int), boxes), 1))


def _for_each_scene(forces: Forces, count: int, boxes: int) -> Forces:
    shapes, fields = {"pushes": (boxes, 3), "torques": (boxes, 3), "slope": (2,)}, {}
    for name, given in vars(forces).items():
        value, shape = np.asarray(given, np.float32), (count, *shapes.get(name, ()))
        try:
            fields[name] = np.broadcast_to(value, shape)
        except ValueError:
            raise InputError(
                f"The forces' {name} has shape {value.shape}, and must fit {shape}."
            ) from None
        if np.isnan(value).any() or (np.isinf(value).any() and name != "duration"):
            raise InputError(f"The forces' {name} must be finite.")
    return Forces(**fields)


def _chunk_size(slots: int) -> int:
    size = 2 ** int(np.log2(max(1, _PAIRS_A_CHUNK // max(slots, 16))))
    return (size if size > 2 else 1) if jax.default_backend() == "cpu" else 64 * size


def _in_chunks(job: Callable[[Boxes], Array], scenes: Boxes, size: int) -> np.ndarray:
    if not (count := len(scenes.masses)):
        return np.zeros(0, bool)
    chunks = chunked(np.arange(count), size)
    return np.concatenate(_on_every_core(lambda at: np.asarray(job(take(scenes, at))), chunks))[
        :count
    ]


def _on_every_core(job: Callable[[np.ndarray], Any], chunks: Any) -> list[Any]:
    """XLA's own threads do not help with kernels so small. Python's do, as XLA frees the lock."""
    # The first compiles, which the others would only repeat.
    first = job(chunks[0])
    with ThreadPoolExecutor(usable_cores()) as pool:
        return [first, *pool.map(job, chunks[1:])]


@partial(jax.jit, static_argnames="slots")
def _run(
    batch: tuple[Boxes, Forces], duration: float, steps: int, slots: int
) -> tuple[Boxes, Array]:
    def one_scene(boxes: Boxes, forces: Forces) -> tuple[Boxes, Array]:
        motion = run(release(boxes, slots, steps), duration, forces)
        return motion.boxes, motion.overflowed

    if len(batch[0].masses) == 1:
        return jax.tree.map(lambda leaf: leaf[None], one_scene(*take(batch, 0)))
    return jax.vmap(one_scene)(*batch)


@jax.jit
@jax.vmap
def _narrowest(boxes: Boxes) -> Float[Array, "2"]:
    between = gaps(boxes)[0]
    return jnp.stack([between.min(), between.argmin()])


_stand: Callable[[Boxes], Bool[Array, " scenes"]] = jax.jit(jax.vmap(stands))
_part: Callable[[Boxes], Array] = jax.jit(jax.vmap(lambda boxes: parted(boxes).positions))
_steps_needed: Callable[[Boxes], Int[Array, " scenes"]] = jax.jit(jax.vmap(steps_needed))
