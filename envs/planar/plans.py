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
_DOOR = 0.9
_CORRIDOR = 1.8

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
    """The default: eight offices on a corridor. Turned half round, only one of them differs."""
    common: Room = (0.4, (2.6, 2.8, 1.2, 1.0))
    other: Room = (2.4, (0.0, 1.4, 0.6, 1.6))
    odd: Room = (0.4, (0.0, 2.2, 2.0, 1.6))
    return _office_floor(3.8, 3.8, [common, common, other, common], [odd, common, other, common])


def generate_plan(seed: int) -> FloorPlan:
    """A random floor of 6 to 12 offices, with the same near symmetry as `offices`."""
    require_seed(seed)
    rng = np.random.default_rng(seed)
    width, depth = rng.uniform(3.4, 4.6, 2).round(1)

    def random_room(smallest: float, largest: float) -> Room:
        across, deep = rng.uniform(smallest, largest, 2).round(1)
        cabinet = (rng.choice([0.0, width - across]), depth - deep, across, deep)
        return rng.uniform(0.3, width - _DOOR - 0.3), cabinet

    kinds = [random_room(0.5, 1.0), random_room(0.5, 1.0)]
    north = [kinds[int(rng.random() < 0.3)] for _ in range(rng.integers(3, 7))]
    south, odd = list(north), rng.integers(len(north))
    south[odd] = south[odd][0], random_room(1.6, 1.9)[1]
    return _office_floor(width, depth, north, south)


def _office_floor(
    width: float, depth: float, north: Sequence[Room], south: Sequence[Room]
) -> FloorPlan:
    """Two rows of rooms. The south row is drawn like the north one and turned half round."""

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
    corridor[:, : in_cells(_WALL)] = corridor[:, -in_cells(_WALL) :] = OCCUPIED
    return FloorPlan(np.vstack([lower, corridor, upper]), _CELL)
