"""`beliefgym infer camera`: a depth camera's height and tilt in each of a run of frames."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from ....world_models.depth.frames import Frame
from ....world_models.depth.levelling import Level
from ...outputs import OnProgress, ignore_progress
from ..tables import as_text
from .frames import DepthStudy

_PALETTE = np.array([(20, 20, 20), (226, 92, 20), (86, 180, 233)], np.uint8)
"""For no reading, unexplained and explained."""
_PICTURED = 16


@dataclass(frozen=True)
class InferCamera(DepthStudy):
    """Find a depth camera's height and tilt over a floor or table, frame by frame."""

    files = ("camera.csv", "camera.png", "explained")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        self.check()
        rows, shown, writing = [], {}, Future[None]()
        writing.set_result(None)
        stride = math.ceil(len(self.frames) / _PICTURED)
        # The masks are moved into place at the end, so that a bad frame leaves nothing behind.
        with TemporaryDirectory(dir=out) as scratch, ThreadPoolExecutor(1) as writer:
            (masks := Path(scratch, self.files[2])).mkdir()
            for index, (path, frame, level) in enumerate(self.levelled(on_progress)):
                marks = np.isfinite(frame.depths).astype(np.uint8) + level.is_explained
                writing.result()
                writing = writer.submit(_save, marks, masks / f"{index:05}-{path.stem[:200]}.png")
                rows.append(_row(path, frame, level))
                shown |= (
                    {}
                    if index % stride
                    else {index: marks[:: 1 + len(marks) // 200, :: 1 + len(marks) // 200]}
                )
            writing.result()
            masks.rename(out / self.files[2])
        table = pd.DataFrame(rows)
        table.to_csv(
            out / self.files[0], index=False, float_format="%.5f", errors="backslashreplace"
        )
        _draw(out / self.files[1], table, shown)
        found = int(np.sum(table["p_support"] > 0.5))
        return [f"A level surface is probably in view in {found:,} of {len(table):,} frames."]


def _save(marks: np.ndarray, path: Path) -> None:
    image = Image.fromarray(marks)
    image.putpalette(_PALETTE.tobytes())
    image.save(path, compress_level=1)


def _row(path: Path, frame: Frame, level: Level) -> dict[str, str | float]:
    x, y, z = level.up
    return {
        "file": as_text(path.name),
        "height": level.height,
        "up_x": x,
        "up_y": y,
        "up_z": z,
        "explained": np.count_nonzero(level.is_explained)
        / max(np.count_nonzero(frame.depths > 0), 1),
        "sd_height": level.height_spread,
        "sd_up_degrees": math.degrees(level.up_spread),
        "p_support": level.support_chance,
        "pitch_degrees": math.degrees(math.asin(-z)),
        "roll_degrees": math.degrees(math.atan2(-x, -y)),
        "ceiling": level.ceiling,
        "noise": level.noise,
        "outlier_share": level.outlier_share,
    }


def _draw(path: Path, table: pd.DataFrame, shown: dict[int, np.ndarray]) -> None:
    columns = min(len(shown), 4)
    rows = math.ceil(len(shown) / columns)
    figure = Figure((10, 3 + 1.9 * rows), dpi=90, layout="constrained")
    above, below = figure.subfigures(2, height_ratios=[3, 1.9 * rows])  # type: ignore[misc]
    heights, angles = above.subplots(1, 2)
    heights.errorbar(table.index, table["height"], table["sd_height"], fmt=".-", lw=0.8)
    heights.set(xlabel="frame", ylabel="height above the support (m)")
    for name, label in (("pitch_degrees", "pitch, down"), ("roll_degrees", "roll, clockwise")):
        angles.errorbar(
            table.index, table[name], table["sd_up_degrees"], fmt=".-", lw=0.8, label=label
        )
    angles.set(xlabel="frame", ylabel="degrees")
    angles.legend(frameon=False)
    below.suptitle("Blue pixels are explained by the support or the ceiling", fontsize=11)
    for place, (index, marks) in enumerate(shown.items(), 1):
        panel = below.add_subplot(rows, columns, place)
        panel.imshow(marks, ListedColormap(_PALETTE / 255), vmin=0, vmax=2, interpolation="nearest")
        panel.text(3, 3, str(index), color="white", va="top")
        panel.set_axis_off()
    figure.savefig(path)
