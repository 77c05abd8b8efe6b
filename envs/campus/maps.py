"""Campuses written as text, with north at the top."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from beliefgym.errors import InputError

from ...world_models.planar.plan import label_regions
from ..documents import read_bytes

KIND_NAMES = ("Korean", "Lebanese", "Mexican", "Indian", "Thai", "Greek", "Burger", "Vegan")
"""A map marks a truck by its initial."""
KIND_COLOURS = (
    (196, 52, 84),
    (0, 114, 178),
    (0, 145, 105),
    (200, 140, 0),
    (130, 80, 190),
    (40, 160, 200),
    (140, 90, 50),
    (110, 140, 30),
)
MAX_SIDE, MAX_SPOTS = 64, 5
ANY = -1
"""Stands for the content of a spot that is drawn afresh in each episode."""

_MAX_BYTES = 100_000
_LEGEND = "# is a building, . is ground, @ the start, _ an empty spot and ? a spot with any truck"

MAPS = {
    "classic": """
        ..............?
        ...............
        .#############.
        .@.............
        K..............
    """,
    "gap": """
        K.......#.......L
        ........#........
        ........#........
        .................
        ........#........
        ........#........
        @.......#.......M
        .................
    """,
}
MAPS["no-gap"] = MAPS["gap"].replace(".................", "........#........", 1)


class TextMap(NamedTuple):
    walls: Bool[np.ndarray, "height width"]
    spots: Int[np.ndarray, "spots 2"]
    """In reading order."""
    trucks: Int[np.ndarray, " spots"]
    """Each spot's kind, or `ANY`, or the number of kinds if it is empty."""
    start: Int[np.ndarray, "2"]
    kinds: int


def load_map(source: str | os.PathLike[str], kinds: int | None) -> TextMap:
    """The map that a `campus=` option names or holds."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"campus must be a name, a path or a map's text, not {source!r}.")
    text = MAPS.get(str(source), str(source))
    if "\n" not in text:
        path = Path(source)
        if not os.path.isfile(path):  # noqa: PTH113 (this one takes a name of any length)
            raise InputError(f"The campus {text!r} is no file, nor one of {', '.join(MAPS)}.")
        text = read_bytes(path, _MAX_BYTES).decode("utf-8-sig", "replace")
    return parse_map(text, KIND_NAMES[: kinds or default_kinds(text)])


def default_kinds(text: str) -> int:
    """One more than a map has spots, or more if its initials need them."""
    used = [count for count, name in enumerate(KIND_NAMES, 1) if name[0] in text.upper()]
    spots = sum(mark.isalpha() or mark in "_?" for mark in text)
    return min(max([2, spots + 1, *used]), len(KIND_NAMES))


def parse_map(text: str, names: Sequence[str], start: Sequence[int] | None = None) -> TextMap:
    """`start` serves if the map has no @."""
    rows = ["".join(row.split()).upper() for row in text.splitlines() if row.strip()]
    if not rows or max(len(rows), *map(len, rows)) > MAX_SIDE:
        raise InputError(f"A map must have from 1 to {MAX_SIDE} rows and columns.")
    contents = {name[0].upper(): kind for kind, name in enumerate(names)} | {
        "_": len(names),
        "?": ANY,
    }
    for number, row in enumerate(rows, 1):
        if unknown := [mark for mark in row if mark not in "#.@" and mark not in contents]:
            trucks = ", ".join(f"{name[0].upper()} {name}" for name in names)
            raise InputError(
                f"Row {number} of the map has {unknown[0]!r}. {_LEGEND}. The trucks are {trucks}."
            )
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} of the map has {len(row)} cells, and row 1 has {len(rows[0])}."
            )

    marks = np.array([list(row) for row in rows])

    def cells_with(*wanted: str) -> Int[np.ndarray, "cells 2"]:
        row, column = np.nonzero(np.isin(marks, wanted))
        return np.stack([column, len(rows) - 1 - row], 1).astype(np.int32)

    spots, starts, walls = cells_with(*contents), cells_with("@"), marks[::-1] == "#"
    if not 1 <= len(spots) <= MAX_SPOTS:
        raise InputError(f"A map must have from 1 to {MAX_SPOTS} spots, not {len(spots)}.")
    if len(starts) > 1 or (len(starts) == 0 and start is None):
        raise InputError(f"A map must have one start, marked @, not {len(starts)}.")
    x, y = first = starts[0] if len(starts) else np.array(start, np.int32)
    if not (0 <= x < walls.shape[1] and 0 <= y < walls.shape[0]) or walls[y, x]:
        raise InputError(f"The start, [{x}, {y}], is off the map or in a building.")
    regions = label_regions(~walls)
    for spot in spots[regions[spots[:, 1], spots[:, 0]] != regions[y, x]]:
        raise InputError(f"The spot at {spot.tolist()} cannot be reached from the start.")
    trucks = np.array([contents[rows[-1 - y][x]] for x, y in spots], np.int32)
    return TextMap(walls, spots, trucks, first, len(names))
