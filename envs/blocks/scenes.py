"""Scenes of blocks on a floor, from a file of JSON objects."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from beliefgym.errors import InputError

from ...world_models.blocks import Boxes, floor
from ...world_models.blocks.batches import TOO_HARD, narrowest_gaps, too_hard
from ..documents import read_bytes

MAX_BYTES, MAX_BLOCKS = 200_000_000, 300
"""In a file once it is unzipped, and in a scene."""
SMALLEST, LARGEST = 1e-3, 20.0
"""Half-sizes, in metres."""
FARTHEST = 100.0
"""From a scene's middle and from the floor, in metres."""
_OVERLAP = 0.02
"""Of the least half-size in the scene. Less is put down to rounding."""
_FORM = "Each line must hold one whole scene, or the file one list of them, in UTF-8."
_FIELDS = {"half_sizes": (3,), "positions": (3,), "quaternions": (4,), "masses": ()}


class Scene(NamedTuple):
    name: str
    half_sizes: Float[np.ndarray, "blocks 3"]
    positions: Float[np.ndarray, "blocks 3"]
    """With the blocks' mean x and y taken off, so that single precision serves."""
    quaternions: Float[np.ndarray, "blocks 4"]
    masses: Float[np.ndarray, " blocks"]
    friction: float


def read_scenes(path: Path) -> list[Scene]:
    """Checked in all that needs no physics. `batches_of` checks the rest."""
    content = read_bytes(path, MAX_BYTES).removeprefix(BOM_UTF8)
    if content.lstrip().startswith(b"["):
        documents = enumerate(_parsed(content, str(path)), 1)
        scenes = [_scene(document, f"{path}, entry {number}") for number, document in documents]
    else:
        lines = ((f"{path}, line {n}", line) for n, line in enumerate(content.splitlines(), 1))
        scenes = [
            _scene(_parsed(line, where), where)
            for where, line in lines
            if line.strip() and not line.lstrip().startswith((b"#", b"//"))
        ]
    if not scenes:
        raise InputError(f"{path} holds no scenes.")
    return scenes


def batches_of(scenes: list[Scene]) -> Iterator[tuple[Int[np.ndarray, " scenes"], Boxes]]:
    """Scenes of about the same size together, with their places in the list. The floor is last."""

    def size_class(index: int) -> int:
        return max(len(scenes[index].masses) - 1, 15).bit_length()

    for _, group in groupby(sorted(range(len(scenes)), key=size_class), size_class):
        places = np.array(list(group))
        boxes = as_boxes([scenes[place] for place in places])
        for place, gap, (one, other) in zip(places, *narrowest_gaps(boxes), strict=True):
            scene = scenes[place]
            if gap < -_OVERLAP * scene.half_sizes.min():
                second = f"block {other}" if other < len(scene.masses) else "the floor (z = 0)"
                raise InputError(
                    f"In scene {scene.name!r}, block {one} overlaps {second} by {-gap:.3g} m."
                )
        if (is_beyond := too_hard(boxes)).any():
            raise InputError(f"Scene {scenes[places[is_beyond.argmax()]].name!r} {TOO_HARD}.")
        yield places, boxes


def as_boxes(scenes: list[Scene]) -> Boxes:
    slots, ground = max(len(scene.masses) for scene in scenes) + 1, jax.device_get(floor())
    fields = {}
    for name in _FIELDS:
        filler = getattr(ground, name)[0] * np.float32(1)
        fields[name] = np.full((len(scenes), slots, *filler.shape), filler, np.float32)
        for row, scene in zip(fields[name], scenes, strict=True):
            row[: len(scene.masses)] = getattr(scene, name)
    for row, scene in zip(fields["masses"], scenes, strict=True):
        row[len(scene.masses) : -1] = 0.0
    fields["frictions"] = np.array([[scene.friction] * slots for scene in scenes], np.float32)
    fields["velocities"] = fields["spins"] = np.zeros_like(fields["positions"])
    return Boxes(**fields)


def _parsed(text: bytes, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON ({error}). {_FORM}") from None


def _scene(document: Any, where: str) -> Scene:
    if not isinstance(document, dict):
        raise InputError(f"{where} is not a JSON object. {_FORM}")
    fields = {name.lower(): value for name, value in document.items()}
    if missing := [name for name in ("id", *_FIELDS, "friction") if fields.get(name) is None]:
        raise InputError(f"{where} lacks {', '.join(missing)}.")
    name = str(fields["id"])
    where = f"{where}: in scene {name!r}"

    arrays = {field: _by_block(fields[field], field, where) for field in _FIELDS}
    if len({len(array) for array in arrays.values()}) > 1:
        counts = ", ".join(f"{len(array)} {field}" for field, array in arrays.items())
        raise InputError(f"{where} there are {counts}. Each block needs one of each.")
    half_sizes, positions, quaternions, masses = arrays.values()
    positions = positions - np.median(positions, axis=0) * [1, 1, 0]
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)

    def refuse(is_wrong: np.ndarray, field: str, rule: str) -> None:
        if len(blocks := np.nonzero(is_wrong)[0]):
            found = arrays[field][blocks[0]].tolist()
            raise InputError(f"{where}, block {blocks[0]} has {found} in {field}, which {rule}.")

    sizes = f"must be from {SMALLEST:g} to {LARGEST:g} m"
    refuse((half_sizes < SMALLEST) | (half_sizes > LARGEST), "half_sizes", sizes)
    refuse((masses < 1e-9) | (masses > 1e9), "masses", "must be from 1e-9 to 1e9 kg")
    refuse(np.abs(lengths - 1) > 0.02, "quaternions", "must be (w, x, y, z) of length 1")
    places = f"must be within {FARTHEST:g} m of the other blocks and of the floor"
    refuse(np.abs(positions) > FARTHEST, "positions", places)

    friction = fields["friction"]
    if type(friction) not in (int, float) or not 0 <= friction <= 10:
        raise InputError(f"{where}, friction must be one number from 0 to 10, not {friction!r}.")
    return Scene(name, half_sizes, positions, quaternions / lengths, masses, float(friction))


def _by_block(values: Any, field: str, where: str) -> np.ndarray:
    if not isinstance(values, list) or not 1 <= len(values) <= MAX_BLOCKS:
        raise InputError(
            f"{where}, {field} must be a list with 1 to {MAX_BLOCKS} entries, one for each block."
        )
    shape = _FIELDS[field]
    for block, entry in enumerate(values):
        numbers = entry if shape else [entry]
        is_shaped = isinstance(numbers, list) and len(numbers) == (shape or (1,))[0]
        if not (is_shaped and all(type(n) in (int, float) and abs(n) < 1e30 for n in numbers)):
            wanted = f"{shape[0]} finite numbers" if shape else "a finite number"
            raise InputError(
                f"{where}, block {block} has {entry!r:.80} in {field}, which needs {wanted}."
            )
    return np.array(values, float)
