"""`report.html`: one file that opens offline."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from beliefgym.registry import AGENTS

from ...agents.weights import write_whole
from .findings import SAME_QUALITY, hybrid_verdict, payback, unseen_shifts
from .plots import Plots
from .results import ABOUT_FILE, TABLE_FILE, Results
from .summary import HEADLINES, summarise

RESULT_FILES = (TABLE_FILE, "report.html", ABOUT_FILE)


def write_results(results: Results, out: Path) -> None:
    """The table comes last, since a folder that holds it counts as finished."""
    template = Path(__file__).with_name("report.html.jinja").read_text("utf-8")
    page = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template)
    agents = dict.fromkeys(results.table["agent"])
    html = page.render(
        worlds=[
            _world(str(name), table, results.worlds[str(name)])
            for name, table in results.table.groupby("world", sort=False)
        ],
        headings=[heading for heading, _ in HEADLINES.values()],
        agents={name: AGENTS.get(name, "one world's own agent, or yours") for name in agents},
        same_quality=SAME_QUALITY,
    )
    write_whole(out / RESULT_FILES[1], html.encode())
    results.save(out)


def _world(name: str, table: pd.DataFrame, about: dict[str, Any]) -> dict[str, Any]:
    plots, sections = Plots(table, about["training"]), summarise(table)
    pictures = ["quality", "calibration", "cost", "training", "shifts", "noticing"]
    usual = set(table.query("budget == 'default'")["agent"])
    costs = hybrid_verdict(table, about["shifts"]), payback(table, about["training"])
    return about | {
        "name": name,
        "sections": sections,
        "leading": {agent: cells for agent, cells in sections[0].rows.items() if agent in usual},
        "pictures": {picture: _as_data_url(getattr(plots, picture)()) for picture in pictures},
        "costs": list(filter(None, costs)),
        "unseen": unseen_shifts(about),
    }


def _as_data_url(figure: Figure | None) -> str | None:
    if figure is None:
        return None
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
