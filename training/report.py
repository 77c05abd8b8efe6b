"""`results.csv`, and `report.html`: one file that opens offline."""

import base64
import dataclasses
import io
import platform
from importlib.metadata import version
from itertools import cycle
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from beliefgym import __version__, find_world
from beliefgym.registry import AGENTS

from .bench import BenchPlan, Results
from .outputs import describe_hardware
from .summary import HEADLINES, labelled, summarise

RESULT_FILES = ("results.csv", "report.html")

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#333333", "#999999", "#e69f00", "#56b4e9"]
_PANELS = {
    "return": "return",
    "log_score": "log score (nats)",
    "coverage90": "truth in the 90% region",
    "ms_per_step": "median ms a step",
}


def write_results(results: Results, plan: BenchPlan, out: Path) -> None:
    results.table.to_csv(out / RESULT_FILES[0], index=False, float_format="%.6g")
    template = Path(__file__).with_name("report.html.jinja").read_text("utf-8")
    sections = summarise(results.table)
    shown = [
        {
            "world": find_world(name),
            "sections": [section for section in sections if section.world == name],
            "figure": _as_data_url(draw_results(results.table.query("world == @name"))),
            "training": results.training.get(name),
        }
        for name in dict.fromkeys(results.table["world"])
    ]
    page = jinja2.Environment(autoescape=True).from_string(template)
    html = page.render(
        worlds=shown,
        headings=[heading for heading, _ in HEADLINES.values()],
        agents={
            name: AGENTS.get(name, "an agent of one world's own; see that world's page")
            for name in dict.fromkeys(results.table["agent"])
        },
        plan=plan,
        settings={name: value for name, value in dataclasses.asdict(plan).items() if value},
        hardware=describe_hardware(),
        versions={"beliefgym": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in ("jax", "flax", "gymnasium")},
    )
    (out / RESULT_FILES[1]).write_text(html, "utf-8")


def draw_results(table: pd.DataFrame) -> Figure:
    """One world's headline metrics with their intervals: a band of agents for each shift."""
    table = labelled(table)
    shifts, labels = list(dict.fromkeys(table["shift"])), list(dict.fromkeys(table["label"]))
    colours = dict(zip(dict.fromkeys([*AGENTS, *table["agent"]]), cycle(_COLOURS)))
    panels = [metric for metric in _PANELS if metric in set(table["metric"])]
    figure = Figure((11, 1.1 + len(shifts) * (0.3 + 0.13 * len(labels))), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axis, metric in zip(axes, panels, strict=True):
        for row in table.query("metric == @metric").to_dict("records"):
            within = (labels.index(row["label"]) + 1) / (len(labels) + 1) - 0.5
            height, colour = shifts.index(row["shift"]) + within, colours[row["agent"]]
            is_named = axis is axes[0] and row["shift"] == shifts[0]
            face = colour if row["budget"] == "default" else "white"
            axis.plot([row["low"], row["high"]], [height] * 2, color=colour)
            axis.plot(
                row["mean"],
                height,
                "o",
                ms=5,
                color=colour,
                mfc=face,
                label=row["label"] if is_named else None,
            )
        for index in range(0, len(shifts), 2):
            axis.axhspan(index - 0.5, index + 0.5, color="#f1f3f5", zorder=0)
        if metric == "coverage90":
            axis.axvline(0.9, color="#999999", linestyle=":", zorder=1)
        axis.set(xlabel=_PANELS[metric], xscale="log" if metric == "ms_per_step" else "linear")
        axis.spines[["top", "right", "left"]].set_visible(False)
        axis.tick_params(left=False)
    axes[0].set_yticks(range(len(shifts)), shifts)
    axes[0].set_ylim(len(shifts) - 0.5, -0.5)
    figure.legend(loc="outside upper center", ncols=min(len(labels), 8), frameon=False)
    return figure


def _as_data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
