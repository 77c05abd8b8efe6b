"""A depth image, and the same once its camera's place over a table is known."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.ndimage import minimum_filter

Points = Float[np.ndarray, "*batch 3"]


class Intrinsics(NamedTuple):
    """In pixels. The first pixel's centre is at (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float


class Frame(NamedTuple):
    """The camera's axes are right, down and forward."""

    depths: Float[np.ndarray, "rows columns"]
    """Metres along the forward axis, or NaN."""
    intrinsics: Intrinsics

    def slants(self) -> tuple[Float[np.ndarray, "1 columns"], Float[np.ndarray, "rows 1"]]:
        """How far right and down each pixel's ray goes, for a metre forward."""
        (rows, columns), (fx, fy, cx, cy) = self.depths.shape, self.intrinsics
        right, down = (np.arange(columns) - cx) / fx, (np.arange(rows) - cy) / fy
        return right[None].astype(np.float32), down[:, None].astype(np.float32)

    def rays(self) -> Float[np.ndarray, "rows columns 3"]:
        return np.stack(np.broadcast_arrays(*self.slants(), np.float32(1)), -1)

    def thinned(self, most_pixels: int) -> "Frame":
        stride = math.ceil(math.sqrt(self.depths.size / most_pixels))
        fx, fy, cx, cy = (value / stride for value in self.intrinsics)
        return Frame(self.depths[::stride, ::stride], Intrinsics(fx, fy, cx, cy))


@dataclass(frozen=True)
class View:
    """A frame in the table's coordinates, in which the table is z = 0."""

    frame: Frame
    axes: Float[np.ndarray, "3 3"]
    """The camera's, as rows."""
    position: Float[np.ndarray, "3"]
    noise: float
    """The standard deviation of a depth, in metres."""

    @classmethod
    def above(cls, frame: Frame, up: Float[np.ndarray, "3"], height: float, noise: float) -> Self:
        """With the origin under the camera, and x to its right."""
        across = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
        x = across - (across @ up) * up
        x /= np.linalg.norm(x)
        return cls(frame, np.stack([x, np.cross(up, x), up], 1), np.array([0, 0, height]), noise)

    @cached_property
    def points(self) -> Float[np.ndarray, "rows columns 3"]:
        in_camera = self.frame.rays() * self.frame.depths[..., None]
        return (in_camera @ self.axes + self.position).astype(np.float32)

    def pixels_of(self, points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Column, row and depth."""
        right, down, depth = np.moveaxis((points - self.position) @ self.axes.T, -1, 0)
        (fx, fy, cx, cy), ahead = self.frame.intrinsics, np.maximum(depth, 1e-4)
        return fx * right / ahead + cx, fy * down / ahead + cy, depth

    def clearance(self, points: Points) -> Float[np.ndarray, "*batch"]:
        """How far past each point the camera surely sees. NaN where it has no reading."""
        columns, rows, depths = self.pixels_of(points)
        row, column = (
            np.clip(at + 1.5, 0, size - 1).astype(int)
            for at, size in zip((rows, columns), self._nearest.shape, strict=True)
        )
        return self._nearest[row, column] - depths

    @cached_property
    def _nearest(self) -> Float[np.ndarray, "rows+2 columns+2"]:
        """The least depth round each pixel, so that an outline may be a pixel out."""
        depths = self.frame.depths
        nearest = minimum_filter(np.nan_to_num(depths, nan=np.inf), 3)
        return np.pad(np.where(np.isnan(depths), np.nan, nearest), 1, constant_values=np.nan)
