"""The tables of docs/results.md and the README's two pictures, from a benchmark's results.

python benchmarks/results_page.py RESULTS
"""

import base64
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont, ImageOps, ImageSequence

from beliefgym.training.bench import Results, findings
from beliefgym.training.bench.plots import COLOURS
from beliefgym.training.bench.summary import HEADLINES, Cell, summarise

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- benchmarks/results_page.py writes all that follows. -->"
RIVALS = "bayes", "hybrid", "amortized"
_TILE, _COLUMNS, _FRAMES = 220, 5, 60
_LEAST = -25
"""A scaled return below this percentage is drawn here, as an arrow."""


def markdown(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings := list(headings), ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell_text(metric: str, cell: Cell) -> str:
    has_interval = cell.value and metric in ("return", "log_score")
    return f"{cell.value} ({cell.interval})" if has_interval else cell.value


def about_world(name: str, table: pd.DataFrame, about: dict) -> Iterator[str]:
    usual = table[table["budget"].isin(["default", "randomised"])]
    unshifted, *shifted = (section for section in summarise(usual) if ":" not in section.shift)
    episodes = table.query("metric == 'return'")["n"].max()
    yield f"## [{name}]({name}.md)"
    yield markdown(
        [f"{episodes} episodes", *(heading for heading, _ in HEADLINES.values())],
        ([agent, *map(cell_text, HEADLINES, cells)] for agent, cells in unshifted.rows.items()),
    )
    agents = [a for a in shifted[0].rows if a not in ("oracle", "random")] if shifted else []
    surprise = findings.means(table, "surprise_auroc").map("{:.2f}".format)
    yield markdown(
        ["scaled return under", *agents, "bayes notices", "amortized notices"],
        (
            [
                section.shift,
                *(section.rows[agent][1].value for agent in agents),
                *(surprise.get((section.shift, agent, "default"), "") for agent in RIVALS[::2]),
            ]
            for section in shifted
        ),
    )
    yield from sweeps(table)
    verdict = findings.hybrid_verdict(table, about["shifts"])
    yield f"{verdict} {findings.payback(table, about['training'])}"


def sweeps(table: pd.DataFrame) -> Iterator[str]:
    scores, times = (findings.means(table, m)["none"] for m in ("log_score", "ms_per_step_mean"))
    budgets = sorted({int(budget) for _, budget in scores.index if budget.isdigit()})
    if budgets:
        places = [[(agent, str(budget)) for budget in budgets] for agent in RIVALS[:2]]
        yield markdown(
            ["log score, at a budget of", *map(str, budgets)],
            (
                [row[0][0], *(f"{scores[at]:.2f} in {times[at]:.3g} ms" for at in row)]
                for row in places
            ),
        )
    runs = scores["amortized"].filter(like="rounds")
    if len(runs):
        by_rounds = runs.groupby(lambda label: int(label.split()[0]))
        yield markdown(
            ["the network, after rounds", *(str(rounds) for rounds, _ in by_rounds)],
            [
                [
                    "log score, by seed",
                    *(", ".join(map("{:.2f}".format, own)) for _, own in by_rounds),
                ]
            ],
        )
    scaled = findings.means(table, "scaled_return").xs("default", level="budget")
    milder = sorted({shift for shift, _ in scaled.index if shift.endswith(":0.5")})
    if milder:
        yield markdown(
            ["scaled return, at half severity", *RIVALS],
            ([shift[:-4], *(f"{scaled[shift, a]:.0%}" for a in RIVALS)] for shift in milder),
        )


def headline(table: pd.DataFrame) -> Figure:
    table = table[(table["budget"] == "default") & ~table["shift"].str.contains(":")]
    worlds = list(dict.fromkeys(table["world"]))
    figure = Figure((11, 1.3 + 0.36 * len(worlds)), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for lane, agent in enumerate(RIVALS):
        own = table[table["agent"] == agent]
        own = own.assign(height=own["world"].map(worlds.index) + 0.24 * (lane - 1))
        scaled, style = own[own["metric"] == "scaled_return"], {"color": COLOURS[agent]}
        usual, shifted = scaled.query("shift == 'none'"), scaled.query("shift != 'none'")
        times = own.query("shift == 'none' and metric == 'ms_per_step_mean'")
        axes[0].hlines(usual["height"], 100 * usual["low"], 100 * usual["high"], lw=1, **style)
        axes[0].plot(100 * usual["mean"], usual["height"], "o", label=agent, **style)
        for marker, rows in shifted.groupby(np.where(100 * shifted["mean"] < _LEAST, "<", "o")):
            at = (100 * rows["mean"]).clip(lower=_LEAST)
            axes[1].plot(at, rows["height"], marker, alpha=0.6, **style)
        axes[2].plot(times["mean"], times["height"], "o", **style)
    titles = "In the world as modelled", "Under each shift", "Time for a decision"
    labels = *["return, from random's at 0 to oracle's at 100"] * 2, "ms"
    for axis, title, label in zip(axes, titles, labels, strict=True):
        for index in range(0, len(worlds), 2):
            axis.axhspan(index - 0.5, index + 0.5, color="#f1f3f5", zorder=0)
        axis.set(title=title, xlabel=label, ylim=(len(worlds) - 0.5, -0.5))
        axis.spines[["top", "right", "left"]].set_visible(False)
        axis.tick_params(left=False)
    axes[0].set(xlim=(-30, 125), yticks=range(len(worlds)), yticklabels=worlds)
    axes[1].set(xlim=(-30, 125))
    axes[2].set(xscale="log")
    axes[2].xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside upper center", ncols=len(RIVALS), frameon=False)
    return figure


def gallery(worlds: dict[str, dict]) -> list[Image.Image]:
    """Every world's film, side by side and slowed to one length."""
    size = _TILE * _COLUMNS, (_TILE + 24) * -(-len(worlds) // _COLUMNS)
    sheets = [Image.new("RGB", size, "white") for _ in range(_FRAMES)]
    for index, (name, about) in enumerate(worlds.items()):
        film = Image.open(io.BytesIO(base64.b64decode(about["film"])))
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(film)]
        left, top = _TILE * (index % _COLUMNS), (_TILE + 24) * (index // _COLUMNS)
        for sheet, at in zip(sheets, np.arange(_FRAMES) * len(frames) // _FRAMES, strict=True):
            tile = ImageOps.fit(frames[at], (_TILE - 8, _TILE - 8))
            if film.width > 2 * film.height:
                tile = ImageOps.pad(frames[at], tile.size, color="white")
            sheet.paste(tile, (left + 4, top + 24))
            ImageDraw.Draw(sheet).text(
                (left + 4, top + 2), name, "black", ImageFont.load_default(16)
            )
    return sheets


if __name__ == "__main__":
    results, page = Results.load(Path(sys.argv[1])), DOCS / "results.md"
    parts = [page.read_text("utf-8").partition(MARK)[0] + MARK]
    for name, table in results.table.groupby("world", sort=False):
        parts += about_world(name, table, results.worlds[name])
    page.write_text("\n\n".join(parts) + "\n", "utf-8")
    headline(results.table).savefig(DOCS / "images" / "headline.png", dpi=110)
    first, *rest = gallery(results.worlds)
    first.save(DOCS / "images" / "worlds.webp", save_all=True, append_images=rest, duration=150)
