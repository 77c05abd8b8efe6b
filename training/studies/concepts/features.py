"""A table of things and their features, and `beliefgym infer concept`."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram
from tyro.conf import Positional, arg

from beliefgym.errors import InputError, require_seed

from ....world_models.concepts import generalise, grow_tree, grow_trees
from ...outputs import OnProgress, ignore_progress
from ..study import Study
from ..tables import as_text, read_cells

MAX_BYTES, MAX_THINGS, MAX_FEATURES = 50_000_000, 5000, 5000
_DRAWN = 80
_BLANKS = "", "na", "n/a", "nan", "null", "?", "-"
_SUMMARIES = "total", "grand total", "sum", "mean", "average"
"""A last row of such a name is no thing."""
_YES_NO = {"yes": "1", "true": "1", "no": "0", "false": "0"}


class Things(NamedTuple):
    names: list[str]
    features: np.ndarray
    source: Path

    def find(self, name: str) -> int:
        """Whatever its letter case, unless that would make it two."""
        folded, wanted = [each.casefold() for each in self.names], name.strip().casefold()
        if name in self.names:
            return self.names.index(name)
        if folded.count(wanted) == 1:
            return folded.index(wanted)
        nearest = [
            repr(self.names[folded.index(n)]) for n in get_close_matches(wanted, folded, 3, 0.4)
        ]
        raise InputError(
            f"{self.source} has no {name!r}."
            + f" Did you mean {' or '.join(nearest)}?" * bool(nearest)
        )


def read_things(path: Path) -> Things:
    """Names are in the column called `name`, or else in the first."""
    cells: Any = read_cells(path, MAX_BYTES)
    if (titles := cells.iloc[0].str.lower()).eq("name").any():
        cells = cells.loc[:, ~titles.isin(("", "id", "index"))]
    header, rows = [name.lower() for name in cells.iloc[0]], cells[1:]
    if not (2 <= len(rows) <= MAX_THINGS and 2 <= len(header) <= MAX_FEATURES + 1):
        raise InputError(
            f"{path} has {len(rows):,} things and {len(header) - 1:,} features. The limits are "
            f"2 to {MAX_THINGS:,} things, and 1 to {MAX_FEATURES:,} features."
        )
    named = header.index("name") if "name" in header else 0
    names, titles = rows.iloc[:, named].tolist(), np.delete(header, named)
    if "" in names or len(set(names)) < len(names):
        odd = next(name for name in names if not name or names.count(name) > 1)
        raise InputError(f"{path} has {f'{odd!r} twice' if odd else 'a row with no name'}.")
    written = pd.Series(np.delete(rows.to_numpy(), named, 1).ravel()).str.lower()
    values = np.array(pd.to_numeric(written.replace(_YES_NO), errors="coerce"), float)
    for at in np.flatnonzero(~(np.abs(values) < 1e100) & ~written.isin(_BLANKS))[:1]:
        row, column = divmod(at, len(titles))
        raise InputError(
            f"In {path}, {names[row]!r} has {written[at]!r} for {titles[column]}: no number. "
            "Correct it, or remove the column."
        )
    features = values.reshape(len(names), -1)
    while len(names) > 2 and names[-1].casefold().rstrip("s:") in _SUMMARIES:
        names, features = names[:-1], features[:-1]
    if not (np.nan_to_num(pd.DataFrame(features).std()) > 0).any():
        raise InputError(f"No feature in {path} tells one thing from another.")
    return Things(names, features[:, np.isfinite(features).any(0)], path)


@dataclass(frozen=True)
class InferConcept(Study):
    """From a few examples of a concept, find how likely each thing in a table is to belong."""

    features: Positional[Path]
    """A row for each thing: its name, and then numbers. Cells may be blank."""
    examples: Annotated[tuple[str, ...], arg(metavar="NAME ...")]
    """One that is named twice counts twice."""
    scale: Literal["each", "none"] = "each"
    """each stretches every feature to run from 0 to 1; none takes them to share a unit."""
    seed: int = 0

    files = ("concept.csv", "tree.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_seed(self.seed)
        if not self.examples:
            raise InputError("Name at least one example.")
        things = read_things(self.features)
        examples, table = [things.find(name) for name in self.examples], things.features
        if self.scale == "each":
            spans = np.nanmax(table, 0) - np.nanmin(table, 0)
            table = table / np.where(spans > 0, spans, 1)
        for index in (index for index in examples if np.isnan(table[index]).all()):
            raise InputError(f"The example {things.names[index]!r} has no features.")
        on_progress("growing trees", 0, 1)
        chances = generalise(grow_trees(table, seed=self.seed), examples)
        written = pd.DataFrame({"name": map(as_text, things.names), "p": chances})
        written.to_csv(out / self.files[0], index=False, float_format="%.6g")
        likeliest = np.argsort(-chances, kind="stable")[:_DRAWN]
        _draw(out / self.files[1], things.names, table, chances, examples, likeliest)
        return [f"{chances[index]:5.2f}  {things.names[index]}" for index in likeliest[:12]]


def _draw(
    path: Path,
    names: list[str],
    table: np.ndarray,
    chances: np.ndarray,
    examples: list[int],
    shown: np.ndarray,
) -> None:
    figure = Figure((9, 1.2 + 0.17 * len(shown)), dpi=110, layout="constrained")
    branches, bars = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    drawn = dendrogram(grow_tree(table[shown]).merges, no_plot=True)
    for rows, heights in zip(drawn["icoord"], drawn["dcoord"], strict=True):
        branches.plot(np.negative(heights), np.subtract(rows, 5) / 10, color="0.3", lw=0.9)
    order = shown[drawn["leaves"]]
    bars.barh(
        range(len(order)),
        chances[order],
        color=np.where(np.isin(order, examples), "#009e73", "#0072b2"),
    )
    branches.set_axis_off()
    bars.set_yticks(
        range(len(order)), [f"{names[index]:.30}" for index in order], fontsize=8, parse_math=False
    )
    bars.tick_params(labelleft=True)
    bars.set(xlim=(0, 1), ylim=(len(order), -1), xlabel="chance of belonging; examples are green")
    figure.suptitle(
        f"The tree of the {len(shown)} likeliest things" if len(shown) < len(names) else "The tree"
    )
    figure.savefig(path)
