"""A campus: its buildings, its parking spots, and what can be seen and reached from where.

A cell is `(x, y)`, with y growing northwards. Arrays over the campus are indexed `[y, x]`.
"""

from functools import reduce
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

STAY, WEST, EAST, SOUTH, NORTH, EAT = range(6)
ACTION_NAMES = ("stay", "west", "east", "south", "north", "eat")
OFFSETS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)], np.int32)
UNREACHABLE = 10_000

Cell = Int[Array, "2"]
Walls = Bool[Array, "height width"]

_CELLS_A_BUILDING = 20
_MOST_BUILDINGS = 24


class Campus(NamedTuple):
    walls: Walls
    spots: Int[Array, "spots 2"]
    sight: Float[Array, "spots height width"]
    """The chance of seeing what is parked at each spot, from each cell."""

    @classmethod
    def of(cls, walls: Walls, spots: Int[Array, "spots 2"]) -> Self:
        return cls(walls, spots, jax.vmap(view_from, (None, 0))(walls, spots).astype(float))

    def sight_at(self, cell: Cell) -> Float[Array, " spots"]:
        return self.sight[:, cell[1], cell[0]]

    def is_at_spot(self, cell: Cell) -> Bool[Array, " spots"]:
        return (self.spots == cell).all(-1)

    def next_cells(self, cell: Cell) -> Int[Array, "actions 2"]:
        """Where each action leads. A move into a building or off the campus leads nowhere."""
        ahead = cell + OFFSETS
        is_blocked = jnp.pad(self.walls, 1, constant_values=True)[ahead[:, 1] + 1, ahead[:, 0] + 1]
        return jnp.where(is_blocked[:, None], cell, ahead)

    def spot_masks(self) -> Bool[Array, "spots height width"]:
        y, x = np.indices(self.walls.shape)
        return (x == self.spots[:, 0, None, None]) & (y == self.spots[:, 1, None, None])

    def distances(self) -> Int[Array, "height width spots 2"]:
        """The steps from each cell to each spot, and to the nearest cell with a view of it."""
        ends = jnp.stack([self.spot_masks(), self.sight > 0], -1)
        return steps_to(self.walls, jnp.moveaxis(ends, 0, 2))


def view_from(walls: Walls, cell: Cell) -> Bool[Array, "height width"]:
    """The cells whose middle can be seen from the middle of one."""
    return ~(_is_cut_off(walls, cell[0], cell[1]) | _is_cut_off(walls.T, cell[1], cell[0]).T)


def _is_cut_off(walls: Walls, from_x: Array, from_y: Array) -> Bool[Array, "height width"]:
    """Whether the line to each cell meets a building as it passes from one column to the next."""
    y, x = np.indices(walls.shape)
    across, up = abs(from_x - x), abs(from_y - y)
    columns = np.arange(walls.shape[1])[:, None, None]
    rows, rest = jnp.divmod((2 * columns + 1) * up + across, 2 * jnp.maximum(across, 1))

    def is_built(columns: np.ndarray, rows: Array) -> Array:
        return walls[from_y - jnp.sign(from_y - y) * rows, from_x - jnp.sign(from_x - x) * columns]

    # A line may graze one building's corner, but not slip between two that touch there.
    is_pinched = (rest == 0) & is_built(columns + 1, rows - 1) & is_built(columns, rows)
    return ((is_built(columns + 1, rows) | is_pinched) & (across > columns)).any(0)


def best_neighbour(values: Float[Array, "height width ..."]) -> Array:
    """The greatest value among the four cells beside each. Off the edge, the cell itself counts."""
    (height, width), (y, x) = values.shape[:2], np.indices(values.shape[:2])
    # Picking whole rows is twice as fast as padding, which tests every element for the edge.
    by_cell = values.reshape(height * width, *values.shape[2:])
    beside = (
        by_cell[np.ravel_multi_index((y + up, x + across), (height, width), "clip")]
        for across, up in OFFSETS[WEST:EAT]
    )
    return reduce(jnp.maximum, beside)


def steps_to(walls: Walls, ends: Bool[Array, "height width ..."]) -> Int[Array, "height width ..."]:
    """The length of the shortest walk to any set cell, or `UNREACHABLE`."""
    walls = walls.reshape(*walls.shape, *[1] * (ends.ndim - 2))

    def spread(state: tuple[Array, Array]) -> tuple[Array, Array]:
        nearer = jnp.minimum(state[0], 1 - best_neighbour(-state[0]))
        nearer = jnp.where(walls, UNREACHABLE, nearer)
        return nearer, (nearer != state[0]).any()

    start = jnp.where(ends, 0, UNREACHABLE).astype(jnp.int32), jnp.array(True)
    return jax.lax.while_loop(lambda state: state[1], spread, start)[0]


def sample_campus(key: PRNGKeyArray, grid: int, size: int, spots: int) -> tuple[Campus, Cell]:
    """A campus `size` cells square in the corner of a grid, and a start with one spot in view."""
    building_key, choice_key = jax.random.split(key)
    count = min(max(1, grid**2 // _CELLS_A_BUILDING), _MOST_BUILDINGS)
    left, bottom, length, depth, turn = jax.random.uniform(building_key, (5, count, 1, 1))
    length, depth = 2 + jnp.floor(length * size * 0.45), 1 + jnp.floor(depth * size * 0.2)
    width, height = jnp.where(turn < 0.5, length, depth), jnp.where(turn < 0.5, depth, length)
    left, bottom = 1 + left * (size - 2 - width), 1 + bottom * (size - 2 - height)
    y, x = np.indices((grid, grid)) + 0.5
    is_built = np.arange(count)[:, None, None] < size**2 // _CELLS_A_BUILDING
    is_inside = (x > left) & (x < left + width) & (y > bottom) & (y < bottom + height)
    walls = (is_inside & is_built).any(0) | (np.maximum(x, y) > size)
    # A road runs round the edge. Any yard that cannot be reached from it is built over.
    walls = steps_to(walls, jnp.zeros_like(walls).at[0, 0].set(True)) == UNREACHABLE

    def choose(scores: Array) -> Cell:
        return jnp.stack(jnp.divmod(jnp.where(walls, -jnp.inf, scores).argmax(), grid)[::-1])

    luck, room, chosen = jax.random.uniform(choice_key, (spots + 1, grid, grid)), size / 2, []
    for spot in range(spots):
        chosen.append(choose(luck[spot] + room))
        room = jnp.minimum(room, abs(x - 0.5 - chosen[-1][0]) + abs(y - 0.5 - chosen[-1][1]))
    campus = Campus.of(walls, jnp.stack(chosen).astype(jnp.int32))
    start = choose(luck[-1] - abs(campus.sight.sum(0) - 0.9) + 9 * jnp.minimum(room, 2))
    return campus, start.astype(jnp.int32)
