"""`beliefgym infer tower`: whether each of a file of scenes will fall, how much, and which way."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from tyro.conf import Positional

from beliefgym.errors import require_integer, require_number, require_seed

from ....envs.blocks.drawing import smooth_portrait
from ....envs.blocks.scenes import batches_of, read_scenes
from ....world_models.blocks import Boxes, Doubt, fall_direction, orbit_camera
from ....world_models.blocks.intuition import Engine, outcomes
from ....world_models.trees import take
from ...outputs import OnProgress, ignore_progress
from ..study import Study
from ..tables import as_text

_BLOCKS_AT_ONCE = 50_000
_PICTURED = 12


class _Verdict(NamedTuple):
    p_fall: float
    share_fallen: float
    direction: float
    scene: Boxes
    block_chances: np.ndarray


@dataclass(frozen=True)
class InferTower(Study):
    """Judge whether each scene of blocks falls in two seconds, how much of it, and which way."""

    file: Positional[Path]
    """JSON lines or a list, of id, half_sizes, positions, quaternions, masses and friction."""
    noise: float | None = None
    """The standard deviation of each block's x and y, in metres. 0 is plain physics. If none is
    given, a fifth of the narrowest block's width."""
    engine: Engine = "auto"
    """auto does not simulate a scene that statics proves will stand."""
    samples: int = 64
    """How many noisy copies of each scene are tried."""
    seed: int = 0

    files = ("towers.csv", "towers.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_number("noise", self.noise or 0.0, 0.0, 10.0)
        require_integer("samples", self.samples, 1, 10_000)
        require_seed(self.seed)
        scenes = read_scenes(self.file)
        on_progress("checking", 0, len(scenes))
        batches = list(batches_of(scenes))

        samples, rng = 1 if self.noise == 0 else self.samples, np.random.default_rng(self.seed)
        verdicts: dict[int, _Verdict] = {}
        for places, boxes in batches:
            at_once = max(1, _BLOCKS_AT_ONCE // (samples * boxes.masses.shape[1]))
            for start in range(0, len(places), at_once):
                on_progress("simulating", len(verdicts), len(scenes))
                chosen = np.arange(len(places))[start : start + at_once]
                copies = take(boxes, chosen.repeat(samples))
                imagined = outcomes(copies, Doubt(self.noise, 0.0), rng, engine=self.engine)
                for turn, index in enumerate(chosen):
                    own = take(imagined, slice(turn * samples, (turn + 1) * samples))
                    verdicts[int(places[index])] = _Verdict(
                        float(own.fell.mean()),
                        float(own.share_fallen.mean()),
                        fall_direction(own),
                        take(boxes, index),
                        np.mean(own.has_fallen, axis=0),
                    )

        ordered = [verdicts[place] for place in range(len(scenes))]
        table = pd.DataFrame(
            [verdict[:3] for verdict in ordered], columns=list(_Verdict._fields[:3])
        )
        table.insert(0, "id", [as_text(scene.name) for scene in scenes])
        table.to_csv(
            out / self.files[0], index=False, float_format="%.4f", errors="backslashreplace"
        )
        on_progress("drawing", 0, 1)
        _draw(out / self.files[1], [scene.name for scene in scenes], ordered[:_PICTURED])
        likely = int(np.sum(table["p_fall"] > 0.5))
        return [f"{likely:,} of {len(scenes):,} scenes are more likely to fall than to stand."]


def _draw(path: Path, names: list[str], verdicts: list[_Verdict]) -> None:
    columns = min(len(verdicts), 6)
    rows = math.ceil(len(verdicts) / columns)
    figure = Figure((1.0 + 2.1 * columns, 3.2 * rows), dpi=110, layout="constrained")
    shades = colormaps["YlOrRd"]
    for index, (name, verdict) in enumerate(zip(names, verdicts, strict=False)):
        boxes = verdict.scene
        centres, sizes = boxes.positions[boxes.is_block], boxes.half_sizes[boxes.is_block]
        middle = (centres.min(0) + centres.max(0)) / 2
        radius = np.max(
            np.linalg.norm((centres - middle) * [1.3, 1.3, 1], axis=1) + 1.3 * sizes.max(1)
        )
        camera = orbit_camera(middle, np.float32(4.1 * radius), 0.5, 0.35, 0.5, 220, 290)
        colours = np.where(
            boxes.is_block[:, None], shades(0.1 + 0.75 * verdict.block_chances)[:, :3], 0.9
        )
        panel = figure.add_subplot(rows, columns, index + 1)
        panel.imshow(smooth_portrait(camera, boxes, colours.astype(np.float32)))
        label = ascii(name)[1:-1]
        panel.set_title(f"{label:.24}\nfalls {verdict.p_fall:.0%}", fontsize=10, parse_math=False)
        panel.set_axis_off()
        if np.isfinite(verdict.direction):
            tip = (
                1.2
                * sizes.max()
                * np.array([np.cos(verdict.direction), np.sin(verdict.direction), 0])
            )
            top = np.append(middle[:2], np.max(centres[:, 2] + sizes[:, 2]))
            tail, head = (jax.device_get(camera.project(point))[:2] for point in (top, top + tip))
            panel.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "linewidth": 2})
    scale = ScalarMappable(Normalize(0, 1), ListedColormap(shades(np.linspace(0.1, 0.85, 64))))
    figure.colorbar(scale, ax=figure.axes, shrink=0.7, label="chance that the block falls")
    figure.savefig(path)
