"""A flight's log: reading it, and finding when it was in the air."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.ndimage import binary_opening, find_objects, label
from scipy.spatial.transform import Rotation

from beliefgym.errors import InputError

from ..tables import read_table

ATTITUDE, VELOCITY, FORCE = ["qw", "qx", "qy", "qz"], ["vx", "vy", "vz"], ["ax", "ay", "az"]
_STILL, _BRIEF = 0.35, 3
"""In m/s, and in seconds."""
_STEADY = 0.004
"""The change of tilt, in radians, under which a drone that does not move is not hovering."""


class Log(NamedTuple):
    name: str
    time: Float[np.ndarray, " rows"]
    """Seconds, rising."""
    quaternions: Float[np.ndarray, "rows 4"]
    """(w, x, y, z)."""
    velocity: Float[np.ndarray, "rows 3"]
    force: Float[np.ndarray, "rows 3"]
    mass: Float[np.ndarray, " rows"] | None

    @classmethod
    def from_table(cls, name: str, table: pd.DataFrame) -> Self:
        table = table.drop_duplicates()
        steps = np.diff(table["time"])
        if np.sum(steps == 0) > len(steps) / 2:
            raise InputError(f"In {name}, most rows have the time of the row before.")
        table = table.sort_values("time", kind="stable")
        if len(table) < 2:
            raise InputError(f"{name} has only one row.")
        mass = table["mass"].ffill().bfill().to_numpy(float) if "mass" in table else None
        parts = (
            table[columns].to_numpy(float, copy=True)
            for columns in ("time", ATTITUDE, VELOCITY, FORCE)
        )
        return cls(name, *parts, None if mass is None or np.isnan(mass).all() else mass)  # type: ignore[call-arg]

    @property
    def attitude(self) -> Rotation:
        return Rotation.from_quat(self.quaternions, scalar_first=True)

    def by_second(
        self, columns: Float[np.ndarray, "rows columns"], rows: Any = slice(None)
    ) -> tuple[Int[np.ndarray, " seconds"], Float[np.ndarray, "seconds columns"]]:
        """The whole seconds since the start that have any of these rows, and the means in each."""
        since = (self.time[rows] - self.time[0]).astype(np.int64)
        seconds, starts, counts = np.unique(since, return_index=True, return_counts=True)
        return seconds, np.add.reduceat(columns[rows], starts) / counts[:, None]

    def is_airborne(self) -> Bool[np.ndarray, " rows"]:
        """False while it stands still after a descent and before a climb, and for 2 s around."""
        seconds, velocity = self.by_second(self.velocity)
        is_still = np.linalg.norm(velocity, axis=1) < _STILL
        # A drone that is knocked or lifted on the ground moves too, but not for long.
        if len(seconds) > 20:
            is_still = np.logical_not(binary_opening(~is_still, np.ones(_BRIEF)))
        grounded = self._unswaying_ends(is_still)
        for (stretch,) in [] if is_still.all() else find_objects(label(is_still)[0]):  # type: ignore[index]
            before = velocity[max(stretch.start - 3, 0) : stretch.start, 2]
            after = velocity[stretch.stop : stretch.stop + 3, 2]
            if all(not len(rise) or rise.mean() > 0.15 for rise in (-before, after)):
                grounded.append(seconds[stretch])
        # Nor could drag rival the thrust, as gravity does when it lies on its side.
        is_airborne = np.linalg.norm(self.force[:, :2], axis=1) < np.maximum(self.force[:, 2], 6)
        for stretch in grounded:
            ends = self.time[0] + (stretch[0] - 2, stretch[-1] + 3)
            is_airborne[slice(*np.searchsorted(self.time, ends))] = False
        return is_airborne

    def _unswaying_ends(self, is_still: Bool[np.ndarray, " seconds"]) -> list[np.ndarray]:
        """The seconds at either end in which it stands too steady to hover, however it took off."""
        seconds, up = self.by_second(self.attitude.apply([0.0, 0.0, 1.0]))
        ends = []
        for order in (slice(None), slice(None, None, -1)):
            is_steady = np.abs(up[order] - up[order][0]).max(1) < _STEADY
            steady = seconds[order][np.logical_and.accumulate(is_steady & is_still[order])]
            if len(steady) >= min(_BRIEF, len(seconds)):
                ends.append(np.sort(steady))
        return ends


def read_flight(path: Path) -> Log:
    columns = ["time", *ATTITUDE, *VELOCITY, *FORCE]
    return Log.from_table(str(path), read_table(path, columns, optional=["mass"], skips_gaps=True))
