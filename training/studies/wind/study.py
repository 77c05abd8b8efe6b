"""`beliefgym infer wind`: the wind, from flights with no anemometer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from tyro.conf import Positional, arg

from beliefgym.errors import InputError

from ...outputs import OnProgress, ignore_progress
from ..study import Study
from ..tables import as_text
from .checks import check_log
from .fit import Winds, infer_winds
from .flights import Log, read_flight

MAX_FLIGHTS = 2000
_MOST_PANELS, _MOST_LISTED = 12, 20
_COLOURS = {"east": "#0072b2", "north": "#d55e00"}


@dataclass(frozen=True)
class InferWind(Study):
    """Infer the wind from flights of one multirotor. Its drag need not be known."""

    flights: Annotated[Positional[tuple[Path, ...]], arg(metavar="FLIGHT.csv ...")]
    """Columns: time; qw, qx, qy, qz (forward-left-up to east-north-up); vx, vy, vz (world, m/s);
    ax, ay, az (specific force, body, m/s^2); and optionally mass (kg)."""

    files = ("wind.csv", "wind_over_time.csv", "wind.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        paths = list(dict.fromkeys(self.flights))
        if not 1 <= len(paths) <= MAX_FLIGHTS:
            raise InputError(f"Give from 1 to {MAX_FLIGHTS:,} flights, not {len(paths):,}.")
        logs = []
        for path in paths:
            on_progress("reading", len(logs), len(paths))
            logs.append(read_flight(path))
        is_distinct = len({path.name for path in paths}) == len(paths)
        names = [path.name if is_distinct else str(path) for path in paths]
        table, lines = write_winds(logs, names, out, on_progress)
        listed = table.head(_MOST_LISTED).to_string(index=False, float_format="{:.2f}".format)
        return [listed, *lines]


def write_winds(
    logs: Sequence[Log], names: Sequence[str], out: Path, on_progress: OnProgress
) -> tuple[pd.DataFrame, list[str]]:
    """Write the files of `InferWind`. Returns the table of flights, and what else to tell."""
    for log in logs:
        check_log(log)
    if 0 < len(weighed := [log.name for log in logs if log.mass is not None]) < len(logs):
        without = next(log.name for log in logs if log.mass is None)
        raise InputError(f"{weighed[0]} gives a mass and {without} does not. Give all or none.")
    on_progress("inferring", 0, 1)
    winds = infer_winds(logs)

    names = [name.encode(errors="backslashreplace").decode() for name in names]
    cells = np.array([as_text(name) for name in names])
    table = pd.DataFrame(winds.flights, columns=["east", "north", "sd_east", "sd_north"])
    table.insert(0, "file", cells)
    table.to_csv(out / InferWind.files[0], index=False, float_format="%.3f")
    over_time = winds.over_time.rename(columns={"flight": "file"})
    over_time["file"] = cells[over_time["file"].to_numpy(int)]
    over_time.to_csv(out / InferWind.files[1], index=False, float_format="%.3f")
    _draw(winds, names).savefig(out / InferWind.files[2], dpi=110)

    low, high = winds.drag_range
    lines = [f"Drag: {winds.traits.drag:.3f} a second (90%: {low:.3f} to {high:.3f})."]
    if high > 2 * low:
        lines.append("These flights can hardly tell wind from drag. Add one with changes of speed.")
    if grounded := sorted(set(range(len(logs))) - set(winds.over_time["flight"])):
        lines.append(f"Never in the air: {', '.join(names[flight] for flight in grounded)}.")
    return table, lines


def _draw(winds: Winds, names: Sequence[str]) -> Figure:
    flights = list(winds.over_time.groupby("flight"))[:_MOST_PANELS]
    columns = 1 + (len(flights) > 3) + (len(flights) > 8)
    rows = max(1, -(-len(flights) // columns))
    figure = Figure((8.5 + 2 * columns, max(4.5, 1.6 * rows)), layout="constrained")
    left, right = figure.subfigures(1, 2, False, width_ratios=[4.5, 4 + 2 * columns])[0]

    axis = left.subplots()
    for east, north, sd_east, sd_north in winds.flights:
        axis.plot([0, east], [0, north], color="#333333", lw=0.8, marker="o", ms=3, markevery=[1])
        axis.add_patch(Ellipse((east, north), 4 * sd_east, 4 * sd_north, alpha=0.2, lw=0))
    axis.set(xlabel="east (m/s)", ylabel="north (m/s)", title="Where the air goes, within 2 sd")
    axis.set_aspect("equal", adjustable="datalim")
    axis.grid(color="#e4e7eb")

    panels = right.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axis, (flight, seconds) in zip(panels, flights, strict=False):
        time = seconds["time"] - seconds["time"].iloc[0]
        for way, colour in _COLOURS.items():
            wind, doubt = seconds[way], 2 * seconds[f"sd_{way}"]
            axis.plot(time, wind, color=colour, lw=1, label=way if axis is panels[0] else None)
            axis.fill_between(time, wind - doubt, wind + doubt, color=colour, alpha=0.2, lw=0)
        axis.set_title(names[int(flight)][-40:], fontsize=9, parse_math=False)  # type: ignore[arg-type]
        axis.spines[["top", "right"]].set_visible(False)
    for axis in panels[len(flights) :]:
        axis.set_axis_off()
    if flights:
        right.legend(loc="outside upper right", ncols=2, frameon=False)
        right.supxlabel("seconds in the air", fontsize=10)
        right.supylabel("m/s", fontsize=10)
    return figure
