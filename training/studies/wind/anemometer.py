"""`beliefgym replicate wind`: `infer wind` beside an anemometer, on published flights."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from beliefgym.errors import InputError

from ...outputs import OnProgress, ignore_progress
from ..study import Study, study_file
from ..tables import read_table
from .flights import ATTITUDE, FORCE, VELOCITY, Log
from .study import InferWind, write_winds

EMPTY_MASS = 3.68
"""Of the Matrice 100, in kg."""
_REFERENCE, _LEAST_SQUARES = (
    [f"{source}_wind_east", f"{source}_wind_north"] for source in ("ref", "imu")
)


@dataclass(frozen=True)
class ReplicateWind(Study):
    """Wind from a delivery drone's IMU, against its anemometer (Rodrigues and others 2021)."""

    data: Path
    """The folder that holds flights.csv, and flights/N.csv.gz for each flight."""

    files = (*InferWind.files, "errors.csv", "scatter.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        index = study_file(self.data, "flights.csv")
        flights = read_table(index, ["flight", "payload", *_REFERENCE], optional=_LEAST_SQUARES)
        names, logs = [f"{number:.0f}.csv.gz" for number in flights["flight"]], []
        for name, grams in zip(names, flights["payload"], strict=True):
            on_progress("reading", len(logs), len(names))
            path = study_file(self.data, f"flights/{name}")
            logs.append(Log.from_table(str(path), in_our_frames(path, EMPTY_MASS + grams / 1000)))
        table, lines = write_winds(logs, names, out, on_progress)

        reference, ours = flights[_REFERENCE].to_numpy(), table[["east", "north"]].to_numpy()
        estimates = {"bayes": ours}
        if set(_LEAST_SQUARES) <= set(flights):
            estimates["least squares"] = flights[_LEAST_SQUARES].to_numpy()
        estimates["no wind"] = 0 * reference
        misses = np.linalg.norm(np.array(list(estimates.values())) - reference, axis=-1)
        errors = pd.DataFrame(
            {"rms": np.sqrt(np.mean(misses**2, 1)), "median": np.median(misses, 1)}, list(estimates)
        )
        errors.rename_axis("estimate").to_csv(out / self.files[-2], float_format="%.3f")
        _draw(reference, table).savefig(out / self.files[-1], dpi=110)
        title = f"Error against the anemometer, in m/s, over {len(logs)} flights:"
        return [title, errors.to_string(float_format="{:.2f}".format), *lines]


def in_our_frames(path: Path, mass: float) -> pd.DataFrame:
    """One of the study's logs, as `infer wind` takes it. The anemometer's columns are not read."""
    groups = {"orientation": "xyzw", "velocity": "xyz", "linear_acceleration": "xyz"}
    columns = [[f"{name}_{axis}" for axis in axes] for name, axes in groups.items()]
    table = read_table(path, ["time", *columns[0], *columns[1], *columns[2]])
    quaternions, velocity, force = (table[names].to_numpy(float, copy=True) for names in columns)
    if (is_wrong := np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.1).any():
        raise InputError(f"In {path}, row {is_wrong.argmax() + 1} has no unit quaternion.")
    # Its attitude and velocity are for right-forward-up, and its force for forward-right-down.
    attitude = Rotation.from_quat(quaternions)
    ours = (attitude * Rotation.from_euler("z", np.pi / 2)).as_quat(scalar_first=True)
    numbers = np.column_stack([table["time"], ours, attitude.apply(velocity), force * [1, -1, -1]])
    return pd.DataFrame(numbers, columns=["time", *ATTITUDE, *VELOCITY, *FORCE]).assign(mass=mass)


def _draw(reference: np.ndarray, table: pd.DataFrame) -> Figure:
    figure = Figure((8, 4), layout="constrained")
    for axis, way, measured in zip(
        figure.subplots(1, 2), ("east", "north"), reference.T, strict=True
    ):
        axis.axline((0, 0), slope=1, color="#999999", lw=1)
        axis.errorbar(measured, table[way], 2 * table[f"sd_{way}"], fmt="o", ms=4, lw=1)
        axis.set(title=way, xlabel="anemometer (m/s)", ylabel="inferred, within 2 sd (m/s)")
        axis.spines[["top", "right"]].set_visible(False)
    return figure
