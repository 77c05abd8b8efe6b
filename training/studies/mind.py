"""`beliefgym infer mind`: what someone wants and believes, from a map and their walk on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from tyro.conf import FlagCreatePairsOff, Positional

from beliefgym.errors import require_integer, require_number, require_seed

from ...agents.food_truck_observer.updater import Guesses, make_reader, read_along
from ...envs.campus.grounds import Grounds
from ...envs.campus.maps import KIND_COLOURS
from ...envs.food_truck_observer.task import RATIONALITY, make_model
from ...envs.food_truck_observer.walks import Observed, read_walk
from ...world_models import make_key
from ...world_models.campus.layout import ACTION_NAMES, OFFSETS
from ...world_models.campus.observer import NO_MOVE, evidence_of, given_at_start
from ...world_models.inference import Enumerator
from ..outputs import OnProgress, ignore_progress
from .study import Study


@dataclass(frozen=True)
class InferMind(Study):
    """Infer what a walker likes best, and what they first believed was parked where."""

    file: Positional[Path]
    """YAML with a text map and a path."""
    rationality: float = RATIONALITY
    """The log-odds by which the walker prefers an action to one that is a step worse."""
    change_rate: float = 0.0
    """The chance a step that the walker's taste changes."""
    informed: FlagCreatePairsOff[bool] = False
    """The walker knows where every truck is."""
    particles: int | None = None
    """Use SMC with this many. Otherwise the answer is exact, up to 3 million possible minds."""
    seed: int = 0

    files = ("mind.csv", "mind.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_number("rationality", self.rationality, 0.01, 20)
        require_number("change_rate", self.change_rate, 0, 0.5)
        require_seed(self.seed)
        if self.particles is not None:
            require_integer("particles", self.particles, 16, 10**7)
        observed = read_walk(self.file)
        grounds = Grounds.on(observed.campus)
        model = make_model(grounds, self.change_rate).replace(rationality=self.rationality)

        on_progress("planning", 0, 1)
        start = given_at_start(*grounds.sample(make_key(0)), self.informed)
        evidence = jax.jit(evidence_of)(start, np.append(NO_MOVE, observed.moves).astype(np.int32))
        reader = make_reader(model, self.particles)
        guesses = read_along(reader, make_key(self.seed), evidence)
        guesses, is_hidden = guesses.after_looking(start), ~np.asarray(start.has_seen)
        _table(observed, guesses).to_csv(
            out / self.files[0], index_label="step", float_format="%.4f"
        )
        _draw(out / self.files[1], observed, guesses, is_hidden)
        method = f"This is exact, over {model.state_count:,} minds."
        if not isinstance(reader.updater, Enumerator):
            error = guesses.effective_size.min() ** -0.5
            method = (
                f"This is sampled, with --particles enough for about ±{error:.2f} on each chance."
            )
        return [*_summary(observed, guesses, is_hidden), method]


def _cells(observed: Observed) -> np.ndarray:
    return np.cumsum([observed.campus.start, *OFFSETS[observed.moves]], 0)


def _contents(observed: Observed) -> list[str]:
    return [*observed.names, "nothing"]


def _table(observed: Observed, guesses: Guesses) -> pd.DataFrame:
    x, y = _cells(observed).T
    columns = {"move": ["start", *(ACTION_NAMES[move] for move in observed.moves)], "x": x, "y": y}
    for prefix, values in (("favourite", guesses.favourite), ("rank", guesses.ranks)):
        columns |= {
            f"{prefix}_{name}": part for name, part in zip(observed.names, values.T, strict=True)
        }
    for (x, y), beliefs in zip(
        observed.campus.spots, guesses.beliefs.transpose(1, 2, 0), strict=True
    ):
        columns |= {
            f"belief_{x}_{y}_{name}": part
            for name, part in zip(_contents(observed), beliefs, strict=True)
        }
    return pd.DataFrame(columns)


def _summary(observed: Observed, guesses: Guesses, is_hidden: np.ndarray) -> list[str]:
    def listed(names: Sequence[str], chances: jax.Array | np.ndarray) -> str:
        return ", ".join(f"{names[index]} {chances[index]:.0%}" for index in np.argsort(-chances))

    lines = [f"The favourite: {listed(observed.names, guesses.favourite[-1])}."]
    for spot, beliefs in zip(
        observed.campus.spots[is_hidden], guesses.beliefs[-1, is_hidden], strict=True
    ):
        lines.append(
            f"The first belief about {spot.tolist()}: {listed(_contents(observed), beliefs)}."
        )
    return lines


def _draw(path: Path, observed: Observed, guesses: Guesses, is_hidden: np.ndarray) -> None:
    colours = [*np.array(KIND_COLOURS)[: len(observed.names)] / 255, "#9aa3ad"]
    curves = {"Chance of being the favourite": guesses.favourite}
    for index in np.flatnonzero(is_hidden):
        curves[f"First belief about {observed.campus.spots[index].tolist()}"] = guesses.beliefs[
            :, index
        ]

    figure = Figure((max(9, 3 * len(curves)), 7.5), dpi=110, layout="constrained")
    panels = figure.subplot_mosaic([["map"] * len(curves), list(curves)], height_ratios=[4, 3])
    _draw_walk(panels["map"], observed, colours)
    for title, values in curves.items():
        for series, colour in zip(values.T, colours, strict=False):
            panels[title].plot(series, color=colour, linewidth=2)
        panels[title].set(title=title, xlabel="step", ylim=(-0.02, 1.02))
        panels[title].locator_params("x", integer=True)
        panels[title].spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=colour) for colour in colours]
    legend = figure.legend(
        keys, _contents(observed), loc="outside lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.savefig(path)


def _draw_walk(panel: Axes, observed: Observed, colours: list) -> None:
    campus, cells = observed.campus, _cells(observed).astype(float)
    panel.imshow(
        campus.walls, cmap=ListedColormap(["#f4f5f2", "#262e3a"]), origin="lower", vmin=0, vmax=1
    )
    # Drifting a little, a walk that turns back does not hide its own way out.
    cells += np.linspace(-0.2, 0.2, len(cells))[:, None]
    panel.plot(*cells.T, color="#e25c14", linewidth=2)
    panel.plot(*cells[0], "o", color="#e25c14")
    for (x, y), content in zip(campus.spots, campus.trucks, strict=True):
        mark = [*(name[0].upper() for name in observed.names), " "][content]
        box = {"boxstyle": "round", "facecolor": colours[content], "edgecolor": "none"}
        panel.text(x, y, mark, color="white", weight="bold", ha="center", va="center", bbox=box)
    panel.set(xlabel="x", ylabel="y", title="The walk")
