"""A world's results as pictures. Each is `None` if there is nothing to show in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from .summary import labelled

COLOURS = {
    "bayes": "#0072b2",
    "amortized": "#d55e00",
    "hybrid": "#009e73",
    "point": "#cc79a7",
    "oracle": "#333333",
    "ppo": "#e69f00",
    "random": "#999999",
}
_SPARE = "#56b4e9", "#8c564b", "#7b3294", "#a6a600"
_TITLES = {
    "return": "return",
    "scaled_return": "return, from random to oracle",
    "log_score": "log score (nats)",
    "energy_score": "energy score",
    "coverage90": "truth in the 90% region",
    "reference_distance": "distance to the reference",
    "surprise_auroc": "area under the ROC of surprise",
}
_IDEALS = {"coverage90": 0.9, "reference_distance": 0.0, "surprise_auroc": 0.5}
_WIDTH = 11


class Plots:
    def __init__(self, table: pd.DataFrame, training: dict[str, Any]) -> None:
        self._training, table = training, labelled(table)
        # Matplotlib would set what lies between two dollar signs as mathematics.
        self._table: Any = table.assign(label=table["label"].str.replace("$", r"\$"))
        others = [agent for agent in dict.fromkeys(table["agent"]) if agent not in COLOURS]
        self._colours = COLOURS | {a: _SPARE[k % len(_SPARE)] for k, a in enumerate(others)}
        self._shifts = list(dict.fromkeys(table["shift"]))
        self._main = self._table[self._table["shift"] == self._shifts[0]]
        is_swept = self._table["budget"].str.fullmatch(r"\d+( rounds, seed \d+)?")
        self._leading = self._table[~is_swept]

    def quality(self) -> Figure | None:
        rows = self._leading[self._leading["shift"] == self._shifts[0]]
        wanted = "return", "log_score", "energy_score", "coverage90", "reference_distance"
        return self._dots(rows, wanted, "label")

    def calibration(self) -> Figure | None:
        rows = self._leading.query("shift == @self._shifts[0] and agent != 'oracle'")
        curves = rows[rows["metric"].str.fullmatch(r"coverage\d0")]
        if curves.empty:
            return None
        figure, (left, right) = _panels(2, 3.2)
        self._lines(left, curves.assign(x=curves["metric"].str[8:].astype(float) / 100))
        left.axline((0, 0), slope=1, color="#999999", linestyle=":")
        left.set(xlabel="the belief's densest share", ylabel="how often it holds the truth")
        ranks = rows[rows["metric"].str.startswith("rank_share/") & (rows["agent"] != "point")]
        self._lines(right, ranks.assign(x=ranks["metric"].str[11:].astype(float) / 10 - 0.05))
        right.axhline(0.1, color="#999999", linestyle=":")
        right.set(xlabel="the truth's rank among the samples", ylabel="share", ylim=(0, None))
        return _with_legend(figure, left)

    def cost(self) -> Figure | None:
        wide = self._main.pivot_table(["mean", "low", "high"], ["agent", "budget"], "metric")
        metrics = [metric for metric in ("log_score", "return") if metric in wide["mean"]]
        figure, axes = _panels(len(metrics), 3.4)
        for axis, metric in zip(axes, metrics, strict=True):
            points = wide.xs(metric, axis=1, level=1).assign(x=wide["mean", "ms_per_step_mean"])
            points = points.dropna().sort_values("x").reset_index().query("agent != 'oracle'")
            points = points[(points["budget"] == "default") | points["budget"].str.isdigit()]
            if metric == "log_score":
                points = points.query("agent != 'point'")
            front = points[points["mean"] >= points["mean"].cummax()]
            axis.step(front["x"], front["mean"], where="post", color="#cccccc", lw=5, zorder=0)
            self._lines(axis, points.assign(label=points["agent"]), is_banded=False)
            axis.set(xscale="log", xlabel="mean ms a decision", ylabel=_TITLES[metric])
            axis.xaxis.set_major_formatter("{x:g}")
            axis.xaxis.set_minor_formatter(_Sparse(minor_thresholds=(1.5, 0.5)))
        return _with_legend(figure, axes[-1])

    def training(self) -> Figure | None:
        """Each run's held-out curve, and the benchmark's score of networks of several lengths."""
        runs = {key: run for key, run in self._training.items() if not key.startswith("hybrid")}
        kinds = [
            (ylabel, curves)
            for agent, ylabel in (("amortized", "held-out log-density"), ("ppo", "held-out return"))
            if (
                curves := [
                    (agent, run["curve"])
                    for key, run in runs.items()
                    if key.startswith(agent) and "curve" in run
                ]
            )
        ]
        scores = self._main.query("agent == 'amortized' and metric == 'log_score'")
        steps = scores["budget"].map(lambda budget: runs[f"amortized {budget}"]["simulated_steps"])
        is_plain = scores["budget"].map(
            lambda budget: not runs[f"amortized {budget}"].get("shifts")
        )
        scores = scores.assign(x=steps, label="amortized")[is_plain.astype(bool)]
        if not kinds and len(scores) < 2:
            return None
        figure, axes = _panels(len(kinds) + (len(scores) > 1), 3.0)
        for axis, (ylabel, curves) in zip(axes, kinds, strict=False):
            for agent, curve in curves:
                axis.plot(*np.transpose(curve), color=self._colours[agent], lw=1)
            axis.set(xscale="log", xlabel="simulated steps", ylabel=f"{curves[0][0]}: {ylabel}")
        if len(scores) > 1:
            self._lines(axes[-1], scores, is_banded=False, style="none")
            for score in self._main.query("label == 'bayes' and metric == 'log_score'")["mean"]:
                axes[-1].axhline(score, color=self._colours["bayes"], linestyle=":")
            axes[-1].set(xscale="log", xlabel="simulated steps", ylabel="log score; bayes dotted")
        return figure

    def shifts(self) -> Figure | None:
        names = [
            name
            for name in dict.fromkeys(s.partition(":")[0] for s in self._shifts)
            if name != "none"
        ]
        rows = self._leading
        metrics = [m for m in ("return", "log_score") if m in set(rows["metric"])]
        if not names:
            return None
        figure = Figure((_WIDTH, 0.6 + 2.3 * len(metrics)), layout="constrained")
        grid = figure.subplots(len(metrics), len(names), sharex=True, sharey="row", squeeze=False)
        parts = rows["shift"].str.partition(":")
        rows = rows.assign(
            name=parts[0], x=parts[2].replace("", "1").astype(float) * (parts[0] != "none")
        )
        for axes, metric in zip(grid, metrics, strict=True):
            shown = rows[rows["metric"] == metric]
            if metric == "log_score":
                shown = shown[~shown["agent"].isin(["oracle", "point"])]
            for axis, name in zip(axes, names, strict=True):
                self._lines(axis, shown[shown["name"].isin(["none", name])])
                axis.spines[["top", "right"]].set_visible(False)
            axes[0].set_ylabel(_TITLES[metric])
        for top, bottom, name in zip(grid[0], grid[-1], names, strict=True):
            top.set_title(name, fontsize=11, parse_math=False)
            bottom.set_xlabel("severity")
        return _with_legend(figure, grid[0, 0])

    def noticing(self) -> Figure | None:
        return self._dots(self._leading.query("agent != 'point'"), ["surprise_auroc"], "shift")

    def _lines(self, axis: Axes, rows: Any, is_banded: bool = True, style: str = "") -> None:
        for label, line in rows.groupby("label", sort=False):
            line, first = line.sort_values("x"), line.iloc[0]
            dashes = style or ("-" if label == first["agent"] else "--")
            colour, span = self._colours[first["agent"]], (line["x"], line["low"], line["high"])
            axis.plot(
                line["x"], line["mean"], marker="o", ms=4, ls=dashes, color=colour, label=label
            )
            if is_banded and len(line) > 1:
                axis.fill_between(*span, color=colour, alpha=0.12, lw=0)
            else:
                axis.vlines(*span, color=colour, lw=1)

    def _dots(self, rows: Any, wanted: Sequence[str], by: str) -> Figure | None:
        """A band for each value of `by`, with a dot and an interval for each agent in it."""
        rows = rows[rows["metric"].isin(wanted)]
        if not (metrics := [metric for metric in wanted if metric in set(rows["metric"])]):
            return None
        bands = list(dict.fromkeys(rows[by]))
        lanes = [] if by == "label" else list(dict.fromkeys(rows["label"]))
        figure, axes = _panels(len(metrics), 1 + len(bands) * (0.26 + 0.08 * len(lanes)))
        for axis, metric in zip(axes, metrics, strict=True):
            for row in rows[rows["metric"] == metric].to_dict("records"):
                lane = (lanes.index(row["label"]) + 1) / (len(lanes) + 1) - 0.5 if lanes else 0
                height, colour = bands.index(row[by]) + lane, self._colours[row["agent"]]
                face = colour if row["budget"] == "default" else "white"
                axis.plot([row["low"], row["high"]], [height] * 2, color=colour)
                axis.plot(
                    row["mean"], height, "o", ms=5, color=colour, mfc=face, label=row["label"]
                )
            for index in range(0, len(bands), 2):
                axis.axhspan(index - 0.5, index + 0.5, color="#f1f3f5", zorder=0)
            if metric in _IDEALS:
                axis.axvline(_IDEALS[metric], color="#999999", linestyle=":", zorder=1)
            axis.set(xlabel=_TITLES[metric], ylim=(len(bands) - 0.5, -0.5), yticks=[])
            axis.spines["left"].set_visible(False)
        axes[0].set_yticks(range(len(bands)), bands)
        axes[0].tick_params(left=False)
        return _with_legend(figure, axes[0]) if lanes else figure


class _Sparse(LogFormatter):
    """Plain numbers, on as many minor ticks as fit."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def _panels(count: int, height: float) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.subplots(1, count, squeeze=False)[0]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, list(axes)


def _with_legend(figure: Figure, axis: Axes) -> Figure:
    handles, labels = axis.get_legend_handles_labels()
    if named := dict(zip(labels, handles, strict=True)):
        where = "outside upper center"
        figure.legend(named.values(), named, loc=where, ncols=min(len(named), 8), frameon=False)
    return figure
