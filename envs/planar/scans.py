"""A real robot's laser scans and odometry, whatever file they came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from beliefgym.errors import InputError

from ...world_models.planar.geometry import METRES_A_RADIAN, Pose

MAX_LOG_BYTES = 2**31
MAX_BEAMS = 10_000
_MAX_STEP = 100.0
"""Metres between two scans' odometry, past which the units cannot be metres."""
_CHANGED, _CHANGED_SHARE = 0.15, 0.7
"""Metres by which so many ranges must change: more than passers-by or an opened door do."""
_ODOMETRY_LAG = 10
"""Scans for which odometry may repeat itself, if it comes less often than they do."""
_KEYFRAME_STRIDE = 0.4
"""Metres of movement, in which turning counts too."""


@dataclass(frozen=True)
class ScanLog:
    timestamps: Float[np.ndarray, " scans"]
    """Seconds, as recorded: they need not rise."""
    odometry: Pose
    """The laser's pose at each scan, by dead reckoning."""
    ranges: Float[np.ndarray, "scans beams"]
    """Metres; NaN where nothing came back or the reading is invalid."""
    angles: Float[np.ndarray, " beams"]
    """Radians counter-clockwise from straight ahead."""

    def __len__(self) -> int:
        return len(self.timestamps)

    def __getitem__(self, scans: slice | np.ndarray) -> "ScanLog":
        odometry = Pose(*(part[scans] for part in self.odometry))
        return ScanLog(self.timestamps[scans], odometry, self.ranges[scans], self.angles)

    def motions(self) -> Pose:
        """The counted motion that led to each scan; none for the first."""
        before = Pose(*(np.concatenate([part[:1], part[:-1]]) for part in self.odometry))
        return before.motion_to(self.odometry)

    def movement(self) -> Float[np.ndarray, " scans"]:
        """Metres since the first scan, in which turning counts too."""
        forward, left, turn = self.motions()
        return np.cumsum(np.hypot(forward, left) + METRES_A_RADIAN * np.abs(turn))

    def is_carried(self) -> Bool[np.ndarray, " scans"]:
        """Where odometry has long stood quite still, and yet most of the view has changed."""
        scans = np.arange(len(self))
        stopped_at = np.maximum.accumulate(np.where(np.any(self.motions(), axis=0), scans, 0))
        ranges = self.ranges[:, :: 1 + self.ranges.shape[1] // 64]
        changes = abs(ranges - ranges[stopped_at])
        has_changed = (changes > _CHANGED).sum(1) > _CHANGED_SHARE * np.isfinite(changes).sum(1)
        return has_changed & (scans - stopped_at > _ODOMETRY_LAG)

    def keyframes(self) -> tuple[Int[np.ndarray, " keyframes"], Int[np.ndarray, " scans"]]:
        """The scans that are worth filtering, and for every scan which of them came last.

        Scans from nearly one spot share their errors, so counting each would let them drag the
        pose along a corridor.
        """
        strides = self.movement() // _KEYFRAME_STRIDE + np.cumsum(self.is_carried())
        _, chosen, latest = np.unique(strides, return_index=True, return_inverse=True)
        return chosen, latest

    def endpoints(self, beams: int) -> Float[np.ndarray, "scans 2 beams"]:
        """Where up to `beams` evenly spread returns of each scan lie, in the laser's frame.

        A scan with fewer returns is padded with NaN.
        """
        returned = np.isfinite(self.ranges)
        counts = returned.sum(1, keepdims=True)
        ranks = np.arange(beams) * np.maximum(counts, beams) // beams
        chosen = np.take_along_axis(
            np.argsort(~returned, axis=1, kind="stable"), ranks.clip(max=returned.shape[1] - 1), 1
        )
        ranges = np.where(ranks < counts, np.take_along_axis(self.ranges, chosen, 1), np.nan)
        angles = self.angles[chosen]
        return np.stack([ranges * np.cos(angles), ranges * np.sin(angles)], 1).astype(np.float32)


def assemble_log(
    path: Path,
    timestamps: Float[np.ndarray, " scans"],
    odometry: Pose,
    ranges: Float[np.ndarray, "scans beams"],
    angles: Float[np.ndarray, " beams"],
    max_range: float,
) -> ScanLog:
    """A log with its non-returns blanked, or an error if it cannot be what it claims."""
    if not np.isfinite(angles).all() or (len(angles) > 1 and angles[0] == angles[1]):
        raise InputError(f"{path}: the angle between beams is zero or not a number.")
    is_return = (ranges > 0) & (ranges < max_range)
    if not is_return.any():
        raise InputError(
            f"{path} has no range between 0 and the laser's greatest, {max_range:g}. "
            "Ranges must be in metres."
        )
    # Lasers have their own codes for no return. No wall gives the very greatest reading so often.
    greatest = ranges[is_return].max()
    is_greatest = is_return & (ranges == greatest)
    if is_greatest.sum() > max(0.002 * ranges.size, 10) and not is_greatest[is_return].all():
        is_return &= ~is_greatest
    log = ScanLog(timestamps, odometry, np.where(is_return, ranges, np.float32("nan")), angles)
    steps = np.hypot(*log.motions()[:2])
    if steps.max() > _MAX_STEP:
        raise InputError(
            f"{path}: odometry jumps {steps.max():.3g} m before scan {steps.argmax() + 1}. "
            "Poses must be in metres, from one unbroken run."
        )
    return log
