"""Many scenes at once, called from plain Python: on every core, and never short of slots."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from beliefgym.errors import InputError

from ..trees import take
from ..xla import usable_cores
from .bodies import NO_FORCES, Forces
from .boxes import Boxes
from .dynamics import FEWEST_STEPS, MOST_STEPS, release, run, steps_needed
from .overlap import gaps, parted
from .pairs import usual_slots
from .statics import stands

_LADDER = np.geomspace(FEWEST_STEPS, MOST_STEPS, 28).round().astype(np.int32)
_PAIRS_A_CHUNK = 1024
"""Enough to hide the cost of starting each kernel, and few enough to stay in a core's cache."""


def simulate(scenes: Boxes, duration: float = 2.0, forces: Forces = NO_FORCES) -> Boxes:
    """Each of a batch of scenes `duration` seconds after it is let go, in NumPy.

    Each field of `forces` is given once for all, or with a first axis over the scenes. A scene's
    result does not depend on the others. One that runs out of slots is run again with more.
    """
    scenes = jax.device_get(scenes)
    count, boxes = scenes.masses.shape
    shapes = Forces((boxes, 3), (boxes, 3), (), (), (), (2,))
    forces = jax.tree.map(
        lambda value, shape: np.broadcast_to(np.asarray(value, np.float32), (count, *shape)),
        jax.tree.map(np.asarray, forces, is_leaf=lambda value: isinstance(value, list | tuple)),
        shapes,
    )
    ended = jax.tree.map(np.array, scenes)
    needed = _in_chunks(_steps_needed, scenes, 16)
    if needed.max() >= MOST_STEPS:
        raise InputError(
            "A scene is too tall, or too uneven in its blocks' sizes and masses, to simulate: "
            f"it needs over {MOST_STEPS:,} steps between one search for contacts and the next."
        )
    rungs = _LADDER[np.searchsorted(_LADDER, needed)]
    waiting, slots = np.arange(count), usual_slots(boxes)
    while len(waiting):
        # The scenes of a chunk take the same number of steps.
        size = _chunk_size(slots)
        groups = (waiting[rungs[waiting] == rung] for rung in np.unique(rungs[waiting]))
        chunks = [chunk for group in groups for chunk in _chunked(group, size)]

        def run_chunk(chunk: np.ndarray, slots: int = slots) -> np.ndarray:
            after, overflowed = _run(
                take((scenes, forces), chunk), float(duration), rungs[chunk[0]], slots
            )
            for whole, part in zip(*map(jax.tree.leaves, (ended, after)), strict=True):
                whole[chunk] = part
            return chunk[np.asarray(overflowed)]

        waiting, slots = np.unique(np.concatenate(_on_every_core(run_chunk, chunks))), 2 * slots
    return ended


def stand(scenes: Boxes) -> Bool[np.ndarray, " scenes"]:
    """`stands` for each of a batch of scenes."""
    return _in_chunks(
        _stand, jax.device_get(scenes), _chunk_size(usual_slots(scenes.masses.shape[1]))
    )


def part(scenes: Boxes) -> Boxes:
    """`parted` for each of a batch of scenes."""
    scenes = jax.device_get(scenes)
    return scenes.replace(
        positions=_in_chunks(_part, scenes, _chunk_size(scenes.masses.shape[1] ** 2 // 2))
    )


def narrowest_gaps(
    scenes: Boxes,
) -> tuple[Float[np.ndarray, " scenes"], Int[np.ndarray, "scenes 2"]]:
    """For each scene, the least gap between two boxes, and which they are. Overlap is negative."""
    boxes = scenes.masses.shape[1]
    gap, place = _in_chunks(_narrowest, jax.device_get(scenes), _chunk_size(boxes**2 // 2)).T
    return gap, np.sort(np.stack(np.divmod(place.astype(int), boxes), 1))


def _chunk_size(slots: int) -> int:
    size = 2 ** int(np.log2(max(1, _PAIRS_A_CHUNK // max(slots, 16))))
    return (size if size > 2 else 1) if jax.default_backend() == "cpu" else 64 * size


def _chunked(indices: Int[np.ndarray, " scenes"], size: int) -> Int[np.ndarray, "chunks size"]:
    """The last chunk is filled up with its last scene, so that one shape is compiled."""
    return np.pad(indices, (0, -len(indices) % size), mode="edge").reshape(-1, size)


def _in_chunks(job: Callable[[Boxes], Array], scenes: Boxes, size: int) -> np.ndarray:
    count = len(scenes.masses)
    chunks = _chunked(np.arange(count), size)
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
