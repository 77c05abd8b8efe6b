"""A robot's inferred path, as a table and as a picture on its map."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from ...envs.planar.scans import ScanLog
from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FloorPlan

_DRAWN_SCANS = 1000


def write_poses(path: Path, log: ScanLog, poses: Pose, spread: Pose, extra: pd.DataFrame) -> None:
    """One row a scan, in file order."""
    spreads = {f"sd_{name}": part for name, part in spread._asdict().items()}
    table = pd.DataFrame({"timestamp": log.timestamps, **poses._asdict(), **spreads}).join(extra)
    table.to_csv(path, index=False, float_format="%.6f")


def draw_track(path: Path, plan: FloorPlan, log: ScanLog, poses: Pose, spread: Pose) -> None:
    """The path on the map, with the scans laid where it puts them: they should line the walls."""
    figure = Figure((9, 10), dpi=130, layout="constrained")
    above, below = figure.subplots(2, height_ratios=[6, 1])

    rows, columns = plan.known_bounds(margin=1.0)
    extent = plan.resolution * np.array([columns.start, columns.stop, rows.start, rows.stop])
    placed = Affine2D().rotate(plan.origin.theta).translate(plan.origin.x, plan.origin.y)
    above.imshow(
        plan.cells[rows, columns],
        cmap=ListedColormap(["#e3e6ea", "white", "#1c2430"]),
        vmin=-1,
        vmax=1,
        origin="lower",
        extent=tuple(extent),
        transform=placed + above.transData,
    )
    corners = placed.transform([(x, y) for x in extent[:2] for y in extent[2:]])
    (left, bottom), (right, top) = corners.min(0), corners.max(0)
    above.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    above.set_facecolor("#e3e6ea")

    drawn = slice(None, None, 1 + len(log) // _DRAWN_SCANS)
    ends = Pose(*(part[drawn, None] for part in poses)).transform(
        *log[drawn].endpoints(60).swapaxes(0, 1)
    )
    above.plot(*map(np.ravel, ends), ".", color="#e8590c", ms=0.8, mew=0, alpha=0.6, label="scans")
    above.plot(poses.x, poses.y, color="#0072b2", linewidth=0.9, label="path")
    above.plot(poses.x[0], poses.y[0], "o", color="#009e73", label="start")
    legend = figure.legend(loc="outside upper center", ncols=3, frameon=False)
    legend.get_lines()[0].set_markersize(8)

    below.semilogy(np.hypot(spread.x, spread.y), color="#0072b2", linewidth=0.8)
    below.set(xlabel="scan", ylabel="spread (m)", ylim=(0.001, 30))
    below.set_yticks([0.01, 0.1, 1, 10], ["0.01", "0.1", "1", "10"])
    below.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
