"""A benchmark's results on disk, and several runs' results as one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from beliefgym.errors import InputError

from ...agents.weights import write_whole
from ...envs.documents import read_bytes
from ..studies.tables import MAX_TABLE_BYTES, as_text, read_table
from .statistics import Estimate

FORMAT = 1
TABLE_FILE, ABOUT_FILE = "results.csv", "results.json"
NAMES = ["world", "shift", "agent", "budget", "metric"]
COLUMNS = [*NAMES, *Estimate._fields]
_TIMED = "ms_per_step", "compile_s", "break_even"


class Results(NamedTuple):
    table: pd.DataFrame
    """One row for each world, shift, agent, budget and metric."""
    worlds: dict[str, dict[str, Any]]
    """For each: its summary, shifts and film, its networks' training, and the runs that made it."""

    def save(self, folder: Path) -> None:
        about = json.dumps({"format": FORMAT, "worlds": self.worlds}, indent=1)
        write_whole(folder / ABOUT_FILE, about.encode())
        table = self.table.assign(**{name: self.table[name].map(as_text) for name in NAMES})
        write_whole(folder / TABLE_FILE, table.to_csv(index=False, float_format="%.6g").encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not all((folder / name).is_file() for name in (TABLE_FILE, ABOUT_FILE)):
            raise InputError(f"{folder} lacks {TABLE_FILE} or {ABOUT_FILE}, which bench writes.")
        table: Any = read_table(folder / TABLE_FILE, ["n"], [*NAMES, *Estimate._fields[:3]])[
            COLUMNS
        ]
        content = read_bytes(folder / ABOUT_FILE, MAX_TABLE_BYTES)
        try:
            about = json.loads(content)
            is_newer, worlds = about["format"] > FORMAT, about["worlds"]
            if not is_newer:
                for name in NAMES:
                    table[name] = table[name].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)
                table = table.replace("", "nan").astype(dict.fromkeys(Estimate._fields[:3], float))
                for world in set(table["world"]):
                    _ = [worlds[world][part] for part in ("id", "shifts", "training", "runs")]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The results in {folder} are damaged ({error!r}).") from None
        if is_newer:
            raise InputError(f"The results in {folder} need a newer beliefgym.")
        return cls(pd.DataFrame(table), worlds)


def merge(folders: Sequence[Path]) -> Results:
    """Runs of a world join where they agree. One that differs stands apart, under its own name."""
    tables: dict[str, pd.DataFrame] = {}
    worlds: dict[str, dict[str, Any]] = {}
    for folder in dict.fromkeys(folders):
        results = Results.load(folder)
        for name, table in results.table.groupby("world", sort=False):
            name, about = str(name), results.worlds[str(name)]
            if name in tables and _agree(tables[name], worlds[name], table, about):
                table = pd.concat([tables[name], table]).drop_duplicates(NAMES)
                both = {"training": about["training"] | worlds[name]["training"]}
                about = worlds[name] | both | {"runs": worlds[name]["runs"] + about["runs"]}
            elif name in tables:
                name = f"{name} ({folder})"
            tables[name], worlds[name] = table.assign(world=name), about
    return Results(pd.concat(tables.values(), ignore_index=True), worlds)


def _agree(
    table: pd.DataFrame, about: dict[str, Any], other: pd.DataFrame, other_about: dict[str, Any]
) -> bool:
    """Whether they met the same episodes on like machines, and give no figure differently."""

    def episodes(about: dict[str, Any]) -> tuple[Any, ...]:
        run = about["runs"][0]
        return about["id"], run["episode seeds"], run["settings"]["options"], run["hardware"]

    both = table.merge(other, on=NAMES)
    both = both[~both["metric"].str.startswith(_TIMED)]
    is_same = np.allclose(both["mean_x"], both["mean_y"], rtol=1e-4, equal_nan=True)
    return episodes(about) == episodes(other_about) and is_same
