"""The floor plans that `map=` can name: office floors on which several rooms look alike."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from beliefgym.errors import InputError, require_seed

from ...world_models.planar.plan import FREE, OCCUPIED, FloorPlan
from .rosmap import read_map

_CELL = 0.05
_WALL = 0.2
_DOOR = 1.0
_CORRIDOR = 1.8
_HALL = 3.2

Box = tuple[float, float, float, float]
"""Left, bottom, width and height in metres."""
Room = tuple[float, Box]
"""How far along the wall its door begins, and its cabinet, as seen from the corridor."""


def load_plan(source: str | os.PathLike[str] | FloorPlan) -> FloorPlan:
    """The plan that a `map=` option names."""
    if isinstance(source, FloorPlan):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"map must be a name, a path or a FloorPlan, not {source!r}.")
    if source == "offices":
        return offices()
    kind, _, seed = str(source).partition(":")
    if kind == "generated":
        if not seed.isdecimal():
            raise InputError(f"A generated map needs a whole number as its seed: not {source!r}.")
        return generate_plan(int(seed))
    if not Path(source).exists():
        raise InputError(f"The map {str(source)!r} is no file, nor 'offices' or 'generated:SEED'.")
    return read_map(Path(source))


def offices() -> FloorPlan:
    """The default: eight offices, six of them alike, along a corridor that ends in a hall."""
    common: Room = (0.4, (2.6, 2.8, 1.2, 1.0))
    other: Room = (2.2, (0.0, 1.4, 0.6, 1.6))
    north, south = [common, common, common, other], [common, common, other, common]
    return _office_floor(3.8, 3.8, north, south, pillars=(0.25, 0.6))


def generate_plan(seed: int) -> FloorPlan:
    """A random floor of 6 to 12 offices of two kinds."""
    require_seed(seed)
    rng = np.random.default_rng(seed)
    width, depth = rng.uniform(3.2, 4.6, 2).round(1)

    def random_room() -> Room:
        across, deep = rng.uniform(0.5, 1.4, 2).round(1)
        cabinet = (rng.choice([0.0, width - across]), depth - deep, across, deep)
        return rng.uniform(0.3, width - _DOOR - 0.3), cabinet

    kinds, columns = [random_room(), random_room()], rng.integers(3, 7)
    north, south = ([kinds[int(rng.random() < 0.3)] for _ in range(columns)] for _ in range(2))
    return _office_floor(width, depth, north, south, rng.uniform(0.15, 0.85, 2).tolist())


def _office_floor(
    width: float, depth: float, north: Sequence[Room], south: Sequence[Room], pillars: Sequence[float]
) -> FloorPlan:
    """Two rows of rooms, each the other turned half round, and a hall with pillars at the east."""

    def in_cells(metres: float) -> int:
        return round(metres / _CELL)

    def fill(cells: np.ndarray, box: Box, value: int) -> None:
        left, bottom, across, up = map(in_cells, box)
        cells[bottom : bottom + up, left : left + across] = value

    def row_of(rooms: Sequence[Room]) -> np.ndarray:
        pitch = width + _WALL
        shape = in_cells(depth + 2 * _WALL), in_cells(len(rooms) * pitch + _WALL)
        cells = np.full(shape, OCCUPIED, np.int8)
        for index, (door, (x, y, across, deep)) in enumerate(rooms):
            left = _WALL + index * pitch
            fill(cells, (left, _WALL, width, depth), FREE)
            fill(cells, (left + door, 0.0, _DOOR, _WALL), FREE)
            fill(cells, (left + x, _WALL + y, across, deep), OCCUPIED)
        return cells

    upper, lower = row_of(north), np.rot90(row_of(south), 2)
    corridor = np.full((in_cells(_CORRIDOR), upper.shape[1]), FREE, np.int8)
    corridor[:, : in_cells(_WALL)] = OCCUPIED
    wing = np.vstack([lower, corridor, upper])

    length = len(wing) * _CELL
    hall = np.full((len(wing), in_cells(_HALL + _WALL)), OCCUPIED, np.int8)
    fill(hall, (0.0, _WALL, _HALL, length - 2 * _WALL), FREE)
    for share in pillars:
        fill(hall, (1.4, share * length, 0.5, 0.5), OCCUPIED)
    return FloorPlan(np.hstack([wing, hall]), _CELL)
