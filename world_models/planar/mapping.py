"""An occupancy grid from scans whose poses are known."""

import numpy as np
from jaxtyping import Float

from .geometry import Pose
from .plan import FREE, OCCUPIED, UNKNOWN, FloorPlan

_OCCUPIED_ABOVE = 0.25
"""The share of the beams entering a cell that must end in it. Grazing beams cross true walls."""
_MARGIN = 1.0
_SCANS_A_BATCH = 32


def plan_from_scans(
    poses: Pose, endpoints: Float[np.ndarray, "scans 2 beams"], resolution: float = 0.05
) -> FloorPlan:
    """Count, for each cell, the beams that ended in it and those that passed through.

    `endpoints` are in the laser's frame, with NaN for none. The origin is in the poses' frame.
    """
    ends = np.stack(Pose(*(part[:, None] for part in poses)).transform(*endpoints.swapaxes(0, 1)))
    starts = np.broadcast_to(np.stack(poses[:2])[:, :, None], ends.shape)
    low = np.fmin(np.nanmin(ends, (1, 2)), starts.min((1, 2))) - _MARGIN
    high = np.fmax(np.nanmax(ends, (1, 2)), starts.max((1, 2))) + _MARGIN
    columns, rows = np.ceil((high - low) / resolution).astype(int)

    def count(points: Float[np.ndarray, "2 points"]) -> np.ndarray:
        column, row = points.astype(np.int32)
        return np.bincount(row * columns + column, minlength=rows * columns)

    hits, passes = np.zeros((2, rows * columns), np.int64)
    for first in range(0, len(endpoints), _SCANS_A_BATCH):
        batch = np.s_[:, first : first + _SCANS_A_BATCH]
        is_return = np.isfinite(ends[batch][0])
        start, end = (
            ((points[batch][:, is_return] - low[:, None]) / resolution).astype(np.float32)
            for points in (starts, ends)
        )
        hits += count(end)
        # One sample a cell along each beam, stopping short so that a wall does not erase itself.
        length = np.hypot(*(end - start))
        samples = np.maximum(length - 1.0, 0).astype(int)
        along = np.arange(samples.sum(), dtype=np.int32) - np.repeat(
            samples.cumsum() - samples, samples
        )
        direction = np.repeat((end - start) / np.maximum(length, 1e-6), samples, axis=1)
        passes += count(np.repeat(start, samples, axis=1) + direction * along.astype(np.float32))

    cells = np.select(
        [hits > _OCCUPIED_ABOVE * (hits + passes), passes > 0], [OCCUPIED, FREE], UNKNOWN
    )
    origin = Pose(float(low[0]), float(low[1]), 0.0)
    return FloorPlan(cells.reshape(rows, columns).astype(np.int8), resolution, origin)
