"""A floor plan as an occupancy grid."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int8
from scipy import ndimage

from .geometry import Pose

FREE, OCCUPIED, UNKNOWN = 0, 1, -1
MAX_CELLS = 64_000_000


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """Square cells that are `FREE`, `OCCUPIED` or `UNKNOWN`.

    Models work in the *plan frame*: metres from the grid's lower-left corner, along its edges.
    That keeps 32-bit floats exact enough wherever the map's own origin lies.
    """

    cells: Int8[np.ndarray, "rows columns"]
    """Row 0 is at y = 0."""
    resolution: float
    """The side of a cell, in metres."""
    origin: Pose = field(default=Pose(0.0, 0.0, 0.0))
    """The plan frame's pose in the frame of the map that it came from."""

    @classmethod
    def from_walls(
        cls,
        walls: Float[np.ndarray, "walls 2 2"],
        inside: tuple[float, float],
        resolution: float = 0.05,
    ) -> Self:
        """Draw line segments, each a pair of (x, y) ends. What `inside` can reach is free."""
        walls = np.asarray(walls, float)
        corner = walls.min((0, 1)) - 1.5 * resolution
        ends = (walls - corner) / resolution
        columns, rows = ends.max((0, 1)).astype(int) + 2
        is_wall = np.zeros((rows, columns), bool)
        for start, end in ends:
            along = np.linspace(start, end, 2 + int(4 * np.linalg.norm(end - start))).astype(int)
            is_wall[along[:, 1], along[:, 0]] = True
        regions = label_regions(~is_wall)
        column, row = ((np.asarray(inside) - corner) / resolution).astype(int)
        cells = np.select([is_wall, regions == regions[row, column]], [OCCUPIED, FREE], UNKNOWN)
        return cls(cells.astype(np.int8), resolution, Pose(float(corner[0]), float(corner[1]), 0.0))

    @property
    def size(self) -> tuple[float, float]:
        """Width and height in metres."""
        rows, columns = self.cells.shape
        return columns * self.resolution, rows * self.resolution

    @property
    def free_area(self) -> float:
        """Square metres."""
        return float(np.count_nonzero(self.cells == FREE) * self.resolution**2)

    @cached_property
    def digest(self) -> str:
        """A short name for the plan's contents, whatever file they came from."""
        shape = f"{self.cells.shape} {self.resolution:.6g}".encode()
        return hashlib.sha256(shape + self.cells.astype(np.int8).tobytes()).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        same_cells = isinstance(other, FloorPlan) and self.digest == other.digest
        return same_cells and tuple(self.origin) == tuple(other.origin)  # type: ignore[union-attr]

    def __hash__(self) -> int:
        return hash(self.digest)

    def known_bounds(self, margin: float) -> tuple[slice, slice]:
        """The rows and columns within `margin` metres of the box round all known cells."""
        box = ndimage.find_objects((self.cells != UNKNOWN).astype(np.int8))[0]
        pad = round(margin / self.resolution)
        rows, columns = (
            slice(max(span.start - pad, 0), min(span.stop + pad, limit))
            for span, limit in zip(box, self.cells.shape, strict=True)
        )
        return rows, columns

    def near_resolution(self, wanted: float) -> "FloorPlan":
        """The same plan with cells split or merged to about `wanted` metres. No wall is lost."""
        if (split := round(self.resolution / wanted)) > 1:
            cells = self.cells.repeat(split, 0).repeat(split, 1)
            return FloorPlan(cells, self.resolution / split, self.origin)
        if (merge := round(wanted / self.resolution)) > 1:
            any_occupied = any_in_blocks(self.cells == OCCUPIED, merge)
            any_unknown = any_in_blocks(self.cells == UNKNOWN, merge)
            cells = np.select([any_occupied, any_unknown], [OCCUPIED, UNKNOWN], FREE)
            return FloorPlan(cells.astype(np.int8), self.resolution * merge, self.origin)
        return self


def any_in_blocks(mask: Bool[np.ndarray, "rows columns"], side: int) -> Bool[np.ndarray, "r c"]:
    """For each square block of cells, whether any is set."""
    padded = np.pad(mask, [(0, -length % side) for length in mask.shape])
    return np.asarray(padded.reshape(padded.shape[0] // side, side, -1, side).any((1, 3)))


def label_regions(mask: Bool[np.ndarray, "rows columns"]) -> np.ndarray:
    """Number the edge-connected regions of set cells from 1; other cells get 0."""
    regions = np.empty(mask.shape, np.int32)
    ndimage.label(mask, output=regions)
    return regions


def cells_from(mask: Bool[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """Each cell's distance to the nearest set cell, centre to centre, in cells."""
    return np.asarray(ndimage.distance_transform_edt(~mask), np.float32)
