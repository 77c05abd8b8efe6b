"""What the studies of laser logs share: their input, and a path as a table and a picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from tyro.conf import Positional

from beliefgym.errors import require_seed

from ...agents.planar.replay import Located
from ...envs.planar.logs import read_log
from ...envs.planar.scans import ScanLog
from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FloorPlan
from ..outputs import OnProgress
from .study import Study

_DRAWN_SCANS = 1000


@dataclass(frozen=True)
class LogStudy(Study):
    """The arguments of every study of a laser log."""

    log: Positional[Path]
    """A CARMEN log (plain or gzipped), or a ROS 1 or ROS 2 bag."""
    topic: str | None = None
    """The scans' topic, if a bag has several lasers."""
    field_of_view: float | None = None
    """The laser's sweep in degrees, if the log has FLASER lines and it is not 180."""
    seed: int = 0

    def read(self, on_progress: OnProgress) -> ScanLog:
        require_seed(self.seed)
        on_progress("reading", 0, 1)
        return read_log(self.log, self.topic, self.field_of_view)


def write_poses(path: Path, log: ScanLog, found: Located) -> None:
    """One row a scan, in file order."""
    spreads = {f"sd_{name}": part for name, part in found.spread._asdict().items()}
    quality = {"noise": found.noise, "outlier_share": found.outlier_share}
    table = pd.DataFrame(
        {"timestamp": log.timestamps, **found.pose._asdict(), **spreads, **quality}
    )
    table.to_csv(path, index=False, float_format="%.6f")


def draw_track(
    path: Path, plan: FloorPlan, log: ScanLog, poses: Pose, spread: Pose, shows_scans: bool = True
) -> None:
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

    if shows_scans:
        drawn = slice(None, None, 1 + len(log) // _DRAWN_SCANS)
        ends = Pose(*(part[drawn, None] for part in poses)).transform(
            *log[drawn].endpoints(60).swapaxes(0, 1)
        )
        above.plot(
            *map(np.ravel, ends), ".", color="#e8590c", ms=0.8, mew=0, alpha=0.6, label="scans"
        )
    above.plot(poses.x, poses.y, color="#0072b2", linewidth=0.9, label="path")
    above.plot(poses.x[0], poses.y[0], "o", color="#009e73", label="start")
    legend = figure.legend(loc="outside upper center", ncols=3, frameon=False)
    legend.get_lines()[0].set_markersize(8)

    below.semilogy(np.hypot(spread.x, spread.y).clip(0.001), color="#0072b2", linewidth=0.8)
    below.set(xlabel="scan", ylabel="spread (m)", ylim=(0.001, 30))
    below.set_yticks([0.01, 0.1, 1, 10], ["0.01", "0.1", "1", "10"])
    below.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
