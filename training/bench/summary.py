"""The benchmark's results as the few columns of text that the terminal and the report lead with."""

from typing import NamedTuple

import pandas as pd

HEADLINES = {
    "return": ("return", "{:.2f}"),
    "scaled_return": ("scaled", "{:.0%}"),
    "log_score": ("log score", "{:.2f}"),
    "energy_score": ("energy", "{:.3f}"),
    "coverage90": ("cover", "{:.0%}"),
    "ms_per_step": ("ms", "{:.2f}"),
}


class Cell(NamedTuple):
    value: str = ""
    interval: str = ""


class Section(NamedTuple):
    world: str
    shift: str
    rows: dict[str, list[Cell]]
    """For each agent, a cell under each of `HEADLINES`."""


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column `label`: the agent, and its budget where that is not the default."""
    budget = table["budget"].astype(str)
    return table.assign(
        label=table["agent"].where(budget == "default", table["agent"] + " " + budget)
    )


def summarise(table: pd.DataFrame) -> list[Section]:
    sections: dict[tuple[str, str], Section] = {}
    for row in labelled(table).to_dict("records"):
        place = row["world"], row["shift"]
        rows = sections.setdefault(place, Section(*place, {})).rows
        cells = rows.setdefault(row["label"], [Cell()] * len(HEADLINES))
        if row["metric"] in HEADLINES:
            value, low, high = (
                HEADLINES[row["metric"]][1].format(row[k]) for k in ("mean", "low", "high")
            )
            cells[list(HEADLINES).index(row["metric"])] = Cell(value, f"{low} to {high}")
    return list(sections.values())
