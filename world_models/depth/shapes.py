"""An object's shape as voxels, each of which is surface, empty, or not known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull

from .frames import Points, View

UNKNOWN, EMPTY, SURFACE = 0, 1, 2

Poses = Float[np.ndarray, "*poses 4"]
"""x, y and z in metres, and the turn about z in radians."""

_FINEST, _CELLS_ACROSS, _MARGIN = 0.004, 24, 0.03
_PROBES, _MOST_RESTS = 300, 8


def placed(poses: Poses, points: Float[np.ndarray, "*#poses points 3"]) -> Points:
    """From an object's frame to the table's."""
    return points @ turn_of(poses).swapaxes(-1, -2) + poses[..., None, :3].astype(np.float32)


def in_frame_of(poses: Poses, points: Float[np.ndarray, "*#poses points 3"]) -> Points:
    return (points - poses[..., None, :3].astype(np.float32)) @ turn_of(poses)


def turn_of(poses: Poses) -> Float[np.ndarray, "*poses 3 3"]:
    turns = np.zeros((*poses.shape[:-1], 3, 3), np.float32)
    cos, sin = np.cos(poses[..., 3]), np.sin(poses[..., 3])
    turns[..., 0, 0], turns[..., 0, 1], turns[..., 1, 0], turns[..., 1, 1] = cos, -sin, sin, cos
    turns[..., 2, 2] = 1
    return turns


def cell_means(points: Points, pitch: float) -> tuple[Points, Int[np.ndarray, " points"]]:
    """The mean of the points in each cube that has any, and which mean each point went to."""
    keys = np.floor(points / pitch).astype(np.int64) @ np.array([2**40, 2**20, 1])
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(cells, part) for part in points.T], 1)
    return (sums / counts[:, None]).astype(np.float32), cells


@dataclass(frozen=True)
class Shape:
    """In a frame whose z is up."""

    voxels: Int[np.ndarray, "x y z"]
    corner: Float[np.ndarray, "3"]
    pitch: float
    points: Float[np.ndarray, "points 3"]
    """On the surface, about one to a voxel."""

    @classmethod
    def whole(cls, points: Points) -> Self:
        """From points all over the surface. Nothing is unknown."""
        blank = cls._blank(points.min(0), points.max(0), _FINEST, EMPTY)
        return blank._with_points(points, blank.voxels)

    @classmethod
    def unseen(cls, points: Points, finest: float) -> Self:
        """All unknown, with room for what may lie behind and under these first points."""
        low, high = points.min(0), points.max(0)
        room = np.array([1, 1, 0]) * (high - low)[:2].max() / 2
        return cls._blank(low - room, high + room, finest, UNKNOWN)

    @classmethod
    def _blank(cls, low: np.ndarray, high: np.ndarray, finest: float, fill: int) -> Self:
        pitch = max(_FINEST, finest, float((high - low).max()) / _CELLS_ACROSS / 1.5)
        cells = np.ceil((high - low + 2 * _MARGIN) / pitch).astype(int)
        corner = (low - _MARGIN).astype(np.float32)
        return cls(np.full(cells, fill, np.int8), corner, pitch, np.empty((0, 3), np.float32))

    def after(self, view: View, pose: Poses, own: Points) -> Self:
        """With a view's points of the object added, and what that view saw through emptied."""
        centres = placed(pose, self.centres.reshape(-1, 3))
        is_clear = (view.clearance(centres) > self.pitch + 2 * view.noise) | (centres[:, 2] < 0)
        voxels = np.where(is_clear.reshape(self.voxels.shape), EMPTY, self.voxels)
        points = np.concatenate([self.points, in_frame_of(pose, own)])
        return self._with_points(points, voxels)

    def _with_points(self, points: Points, voxels: np.ndarray) -> Self:
        places = (points - self.corner) / self.pitch
        points = points[((places >= 0) & (places < voxels.shape)).all(1)]
        means = cell_means(points - self.corner, self.pitch)[0] + self.corner
        voxels = voxels.astype(np.int8)
        voxels.flat[self._cells(means)] = SURFACE
        return type(self)(voxels, self.corner, self.pitch, means)

    @property
    def centres(self) -> Float[np.ndarray, "x y z 3"]:
        cells = np.moveaxis(np.indices(self.voxels.shape, np.float32), 0, -1)
        return self.corner + (cells + 0.5) * np.float32(self.pitch)

    @cached_property
    def radius(self) -> float:
        """About the z axis."""
        return float(np.hypot(*self.points[:, :2].T).max())

    @property
    def area(self) -> float:
        return len(self.points) * self.pitch**2

    @property
    def probes(self) -> Points:
        """A few hundred of the points."""
        return self.points[np.linspace(0, len(self.points) - 1, _PROBES).astype(int)]

    def nearest(self, points: Points) -> tuple[Points, Int[np.ndarray, "*batch"]]:
        """About the nearest point of the surface to each, and what its own voxel is."""
        cells = self._cells(points)
        return self._nearest.take(cells, 0), self.voxels.take(cells)

    @cached_property
    def _nearest(self) -> Float[np.ndarray, "voxels 3"]:
        own = np.full(self.voxels.shape, -1)
        own.flat[self._cells(self.points)] = np.arange(len(self.points))
        nearest = distance_transform_edt(own < 0, return_distances=False, return_indices=True)
        return self.points[own[tuple(nearest)].ravel()]  # type: ignore[arg-type]

    def _cells(self, points: Points) -> Int[np.ndarray, "*batch"]:
        places = ((points - self.corner) / np.float32(self.pitch)).astype(np.int32)
        return np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), self.voxels.shape, "clip")  # type: ignore[return-value]


def rests_of(points: Points) -> list[Float[np.ndarray, "3 4"]]:
    """The ways in which a model can lie, widest face first, as moves that stand it on z = 0."""
    hull, middle = ConvexHull(points, qhull_options="QJ"), points.mean(0)
    corners, normals = points[hull.simplices], hull.equations[:, :3]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    largest = np.argsort(-areas)[:500]
    areas, normals = areas[largest], normals[largest]
    cosines, moves = normals @ normals.T, []
    while len(moves) < _MOST_RESTS and areas.sum() > 0:
        is_face = cosines[((cosines > 0.995) @ areas).argmax()]
        up = -(areas * (is_face > 0.995)) @ normals
        up /= np.linalg.norm(up)
        x = np.cross(np.eye(3)[np.abs(up).argmin()], up)
        x /= np.linalg.norm(x)
        turn = np.stack([x, np.cross(up, x), up])
        origin = np.append((turn @ middle)[:2], (points @ up).min())
        moves.append(np.column_stack([turn, -origin]))
        areas = areas * (is_face < 0.85)
    return moves
