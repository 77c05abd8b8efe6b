"""Lidar ranges on a known plan, at the cost of one table look-up a beam.

For every place (a small square of floor) and heading, the table holds the grid line on which a ray
from the place's centre first meets a wall. A beam looks up that line and is cut against it from its
true pose. Ranges are therefore exact along straight walls, and may belong to the neighbouring
surface only for a beam that passes within about a place's width of a corner.
"""

import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt16
from scipy import ndimage

from ..trees import Struct, static
from .geometry import Pose
from .grids import Grid, gather
from .plan import any_in_blocks

HEADINGS = 256
PLACE_CELLS = 2
"""The side of a place, in cells of the plan."""
FAR = 1e3
"""The range, in metres, of a beam that meets nothing within the table's reach."""

# An entry is twice the line's coordinate, in quarter cells, plus one if the line is horizontal.
_LINES_A_CELL = 4
_NO_WALL = 2**16 - 1

_RAYS_A_BATCH = 1024
_FACE_CELLS = 3


class RangeTable(Struct):
    """See the module's description."""

    place: Grid
    """The index of the place nearest to each point."""
    centres: Float[Array, "2 places"]
    walls: UInt16[Array, " places*headings"]
    resolution: float = static()

    @classmethod
    def build(
        cls,
        blocked: Bool[np.ndarray, "rows columns"],
        standable: Bool[np.ndarray, "rows columns"],
        resolution: float,
        reach: float,
    ) -> Self:
        """Trace rays of up to `reach` metres from everywhere that a sensor can stand."""
        is_place = any_in_blocks(standable, PLACE_CELLS)
        centres = (np.stack(np.nonzero(is_place)[::-1]) + 0.5) * PLACE_CELLS
        count = centres.shape[1]
        place = np.zeros(is_place.shape, np.int32)
        place[is_place] = np.arange(count)
        nearest = np.empty((2, *place.shape), np.int32)
        ndimage.distance_transform_edt(~is_place, return_indices=True, indices=nearest)
        place = place[nearest[0], nearest[1]]

        room = ndimage.distance_transform_cdt(np.pad(~blocked, 1), "chessboard")
        batches = np.pad(centres, [(0, 0), (0, -count % _RAYS_A_BATCH)], "edge")
        batches = batches.reshape(2, -1, _RAYS_A_BATCH).swapaxes(0, 1).astype(np.float32)
        walls = _trace_all(np.asarray(room, np.int32), batches, reach / resolution)
        return cls(
            Grid(jnp.asarray(place), PLACE_CELLS * resolution),
            jnp.asarray(centres * resolution, jnp.float32),
            jnp.asarray(np.asarray(walls)[: count * HEADINGS]),
            resolution,
        )

    def ranges(self, pose: Pose, angles: Float[Array, " beams"]) -> Float[Array, "beams *batch"]:
        """Metres to the first wall along each beam, for poses of any batch shape."""
        angles = angles.reshape(-1, *[1] * jnp.ndim(pose.x))
        turns = jnp.floor((pose.theta + angles) * (HEADINGS / (2 * jnp.pi))).astype(jnp.int32)
        row = self.place.at(pose.x, pose.y) * HEADINGS
        wall = gather(self.walls, row + (turns & (HEADINGS - 1))).astype(jnp.int32)

        along_x, along_y = Pose(0.0, 0.0, pose.theta).transform(jnp.cos(angles), jnp.sin(angles))
        is_horizontal = (wall & 1) == 1
        line = (wall >> 1) * (self.resolution / _LINES_A_CELL)
        gap = line - jnp.where(is_horizontal, pose.y, pose.x)
        distance = jnp.abs(gap / jnp.where(is_horizontal, along_y, along_x))
        return jnp.where((wall != _NO_WALL) & (distance < FAR), distance, FAR)


@jax.jit
def _trace_all(
    room: Int[Array, "rows columns"], batches: Float[Array, "batches 2 rays"], reach: float
) -> UInt16[Array, " entries"]:
    headings = (jnp.arange(HEADINGS, dtype=jnp.float32) + 0.5) * (2 * jnp.pi / HEADINGS)

    # Parallel rays from neighbouring places take about as many jumps, so few wait for the slowest.
    def from_batch(starts: Array) -> Array:
        return jax.lax.map(
            lambda angle: _trace(room, starts[0], starts[1], angle, reach), headings
        ).T

    return jax.lax.map(from_batch, batches).ravel()


def _trace(
    room: Int[Array, "rows columns"],
    x: Float[Array, " rays"],
    y: Float[Array, " rays"],
    angle: Float[Array, ""],
    reach: float,
) -> UInt16[Array, " rays"]:
    """Table entries for parallel rays. Lengths are in cells.

    `room` is each cell's chessboard distance to a wall, with a rim of wall round the plan. A ray
    jumps to the edge of the empty square round its cell, so it crosses a hall in a few jumps.
    """
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    step_x, step_y = jnp.sign(cos), jnp.sign(sin)

    def room_at(column: Array, row: Array) -> Array:
        return Grid(room, 1.0).at(column + 1, row + 1).astype(jnp.float32)

    def is_flying(ray: tuple[Array, ...]) -> Array:
        _, _, travelled, _, free = ray
        return (free > 0) & (travelled < reach)

    def jump(ray: tuple[Array, ...]) -> tuple[Array, ...]:
        column, row, _, _, free = ray
        to_x = (column + 0.5 + step_x * (free - 0.5) - x) / cos
        to_y = (row + 0.5 + step_y * (free - 0.5) - y) / sin
        is_horizontal, travelled = to_y < to_x, jnp.minimum(to_x, to_y)
        # Never stepping back keeps rounding at a corner from trapping the ray.
        across = step_x * jnp.maximum(step_x * (jnp.floor(x + travelled * cos) - column), 0)
        up = step_y * jnp.maximum(step_y * (jnp.floor(y + travelled * sin) - row), 0)
        column += jnp.where(is_horizontal, across, step_x * free)
        row += jnp.where(is_horizontal, step_y * free, up)
        landed = column, row, travelled, is_horizontal, room_at(column, row)
        return tuple(jnp.where(is_flying(ray), *pair) for pair in zip(landed, ray, strict=True))

    ray = x, y, jnp.zeros_like(x), jnp.zeros(x.shape, bool), room_at(x, y)
    ray = jax.lax.while_loop(lambda ray: is_flying(ray).any(), jump, ray)
    column, row, travelled, is_horizontal, free = ray

    # The face of a lone cell or a stair step is no guide to where a nearby ray lands, least of all
    # a grazing one. Such a ray is cut against the line that lies most squarely across it.
    def face_goes_on(cells: int) -> Array:
        wall_x, wall_y = column + cells * is_horizontal, row + cells * ~is_horizontal
        before = room_at(wall_x - step_x * ~is_horizontal, wall_y - step_y * is_horizontal)
        return (room_at(wall_x, wall_y) == 0) & (before > 0)

    is_straight = face_goes_on(_FACE_CELLS) | face_goes_on(-_FACE_CELLS)
    is_horizontal = jnp.where(is_straight, is_horizontal, jnp.abs(sin) > jnp.abs(cos))
    line = jnp.where(is_horizontal, y + travelled * sin, x + travelled * cos)
    entry = 2 * jnp.round(line * _LINES_A_CELL).astype(jnp.int32) + is_horizontal
    return jnp.where(free == 0, entry, _NO_WALL).astype(jnp.uint16)


def ranges_in_grid(
    walls: Grid, pose: Pose, angles: Float[Array, " beams"], reach: float
) -> Float[Array, " beams"]:
    """Metres to the first set cell along each beam, for a plan too short-lived for a table.

    A beam enters a cell only by crossing a grid line, so every crossing within reach is tried.
    """
    cos, sin = jnp.cos(pose.theta + angles), jnp.sin(pose.theta + angles)
    lines = np.arange(math.ceil(reach / walls.spacing), dtype=np.float32)[:, None]

    def crossings(start: Array, slope: Array) -> tuple[Array, Array]:
        """How far along each beam the lines lie, and the middle of the cell beyond each."""
        way, cell = jnp.where(slope < 0, -1.0, 1.0), jnp.floor(start / walls.spacing)
        beyond = (cell + 0.5 + way * (lines + 1)) * walls.spacing
        return (abs(beyond - start) - walls.spacing / 2) / (abs(slope) + 1e-9), beyond

    (to_x, x), (to_y, y) = crossings(pose.x, cos), crossings(pose.y, sin)
    hits_x, hits_y = walls.at(x, pose.y + to_x * sin), walls.at(pose.x + to_y * cos, y)
    nearest = jnp.minimum(jnp.where(hits_x, to_x, FAR), jnp.where(hits_y, to_y, FAR)).min(0)
    return jnp.where(nearest < reach, nearest, FAR)


def ranges_to_discs(
    pose: Pose, angles: Float[Array, " beams"], discs: Float[Array, "3 discs"]
) -> Float[Array, " beams"]:
    """Metres to the first disc (x, y, radius) along each beam. Beams leave a disc freely."""
    centre = pose.motion_to(Pose(discs[0], discs[1], 0.0))
    along = centre.x * jnp.cos(angles)[:, None] + centre.y * jnp.sin(angles)[:, None]
    half_chord_squared = discs[2] ** 2 - (centre.x**2 + centre.y**2 - along**2)
    entry = along - jnp.sqrt(jnp.maximum(half_chord_squared, 0.0))
    is_hit = (half_chord_squared > 0) & (entry > 0) & (discs[2] > 0)
    return jnp.where(is_hit, entry, FAR).min(1)
