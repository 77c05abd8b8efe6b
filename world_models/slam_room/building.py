"""The prior over buildings: a square of rooms, all connected, with loops. Lengths are in cells."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

CELL = 0.25
"""Metres."""
PITCH = 16
"""From the middle of one room to the middle of the next, on average."""

_SHIFT = 2
"""How far an inner wall may stand from its average place."""
_DOOR, _ARCH_SHARE = 5, 0.15
_PILLAR_SHARE, _PILLAR_GAP = 0.6, 4
_CORRIDOR = 6

Walls = Bool[Array, "rows columns"]


class Building(NamedTuple):
    """Arrays of rooms are indexed by row, then column. Axis 0 of a door is east, then north."""

    west_walls: Int[Array, " rooms+1"]
    south_walls: Int[Array, "rooms+1 rooms"]
    doors: Int[Array, "2 rooms rooms"]
    """Where each room's door begins, along its wall."""
    door_widths: Int[Array, "2 rooms rooms"]
    """Zero where there is none."""
    is_spare: Bool[Array, "2 rooms rooms"]
    """The door closes a loop: all rooms can be reached without any of these."""
    pillars: Int[Array, "4 rooms rooms"]
    """Left, bottom, width and height."""

    @classmethod
    def sample(cls, key: PRNGKeyArray, rooms: int, bare_room: Int[Array, "2"]) -> Self:
        """The room in row and column `bare_room` gets no pillar."""
        west_key, south_key, order_key, door_key, pillar_key = jax.random.split(key, 5)
        west_walls = _wall_places(west_key, rooms, 1)[:, 0]
        is_needed, is_spare = _join_rooms(order_key, rooms)
        along, kind = jax.random.uniform(door_key, (2, 2, rooms, rooms))
        room = PITCH - 2 * _SHIFT - 1
        widths = jnp.where(kind < _ARCH_SHARE, room - 2, _DOOR)
        doors = _SHIFT + 1 + (along * (room - widths + 1)).astype(int)

        chance, across, up, *sizes = jax.random.uniform(pillar_key, (5, rooms, rooms))
        width, height = (1 + (3 * size).astype(int) for size in sizes)
        play = jnp.diff(west_walls) - 2 * _PILLAR_GAP - width
        left = west_walls[:-1] + _PILLAR_GAP + 1 + (across * play).astype(int)
        lowest = PITCH * np.arange(rooms)[:, None] + _SHIFT + _PILLAR_GAP + 1
        bottom = lowest + (up * (room - 2 * _PILLAR_GAP - height + 1)).astype(int)
        has_pillar = (chance < _PILLAR_SHARE).at[bare_room[0], bare_room[1]].set(False)
        return cls(
            west_walls,
            _wall_places(south_key, rooms, rooms),
            doors,
            widths * (is_needed | is_spare),
            is_spare,
            jnp.stack([left, bottom, width * has_pillar, height]),
        )

    def rearranged(self, key: PRNGKeyArray) -> Self:
        """With the walls between north and south neighbours put up anew, and no spare door."""
        rooms = len(self.west_walls) - 1
        return self._replace(
            south_walls=_wall_places(key, rooms, rooms),
            door_widths=jnp.where(self.is_spare, 0, self.door_widths),
        )

    def walls(self) -> Walls:
        rooms = len(self.west_walls) - 1
        cells = np.arange(PITCH * rooms)
        x, y = cells, cells[:, None]
        # A wall belongs to the room west or south of it, whose door it holds.
        column = (x > self.west_walls[1:-1, None]).sum(0)
        row = (y > self.south_walls[1:-1, None, column]).sum(0)

        def is_within(value: np.ndarray, start: Array, length: Array) -> Array:
            return (start <= value) & (start + length > value)

        east_door, north_door = self.doors[:, row, column]
        east_width, north_width = self.door_widths[:, row, column]
        is_east = x == self.west_walls[column + 1]
        is_north = y == self.south_walls[row + 1, column]
        left, bottom, width, height = self.pillars[:, row, column]
        return (
            (is_east & ~is_within(y, PITCH * row + east_door, east_width))
            | (is_north & ~is_within(x, PITCH * column + north_door, north_width))
            | (is_within(x, left, width) & is_within(y, bottom, height))
            | (np.minimum(x, y) < 2)
            | (np.maximum(x, y) > cells[-1] - 2)
        )


def corridor_walls(rooms: int) -> Bool[np.ndarray, "rows columns"]:
    """A ladder of bare corridors, each running through the middles of a row of rooms."""
    cells, edge = np.arange(PITCH * rooms), (PITCH - _CORRIDOR) // 2
    from_edge = np.minimum(cells, cells[::-1])
    is_middle = (cells % PITCH >= edge) & (cells % PITCH < edge + _CORRIDOR)
    is_inside = np.minimum(from_edge, from_edge[:, None]) >= edge
    return ~(is_inside & (is_middle[:, None] | (from_edge < edge + _CORRIDOR)))


def widened(values: Float[Array, "rows columns"], cells: int) -> Float[Array, "rows columns"]:
    """The greatest value within so many cells of each, across or diagonally."""
    for _ in range(2):
        padded = jnp.pad(values, ((cells, cells), (0, 0)), "edge")
        for shift in range(2 * cells + 1):
            values = jnp.maximum(values, padded[shift : shift + len(values)])
        values = values.T
    return values


def _wall_places(key: PRNGKeyArray, rooms: int, count: int) -> Int[Array, "rooms+1 count"]:
    shifts = jax.random.randint(key, (rooms + 1, count), -_SHIFT, _SHIFT + 1)
    places = shifts + PITCH * np.arange(rooms + 1)[:, None]
    return places.at[0].set(1).at[-1].set(PITCH * rooms - 2)


def _join_rooms(key: PRNGKeyArray, rooms: int) -> Bool[Array, "2 2 rooms rooms"]:
    """Which doors make a random spanning tree (by Kruskal's method), and which close loops."""
    numbers = np.arange(rooms**2).reshape(rooms, rooms)
    is_inner = np.stack([numbers % rooms < rooms - 1, numbers // rooms < rooms - 1])
    here, there = (
        np.stack([numbers] * 2)[is_inner],
        np.stack([numbers + 1, numbers + rooms])[is_inner],
    )
    order = jnp.argsort(jax.random.uniform(key, here.shape))

    def join(parts: Array, pair: Array) -> tuple[Array, Array]:
        first, second = parts[pair]
        return jnp.where(parts == second, first, parts), first != second

    pairs = jnp.stack([here, there], 1)[order]
    _, is_needed = jax.lax.scan(join, jnp.arange(rooms**2), pairs)
    is_spare = ~is_needed & (jnp.cumsum(~is_needed) <= max(1, (rooms - 1) ** 2 // 3))
    places = jnp.asarray(np.flatnonzero(is_inner))[order]
    chosen = jnp.zeros((2, is_inner.size), bool).at[:, places].set(jnp.stack([is_needed, is_spare]))
    return chosen.reshape(2, *is_inner.shape)
