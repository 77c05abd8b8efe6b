"""`beliefgym replicate word-learning`: how far a word goes, from one example or three.

The data are Lewis and Frank's (2018) replications of Xu and Tenenbaum (2007).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from scipy.optimize import least_squares

from beliefgym.errors import InputError, require_choice

from ....world_models.concepts import size_principle
from ...outputs import OnProgress, ignore_progress
from ..study import Study, study_file
from ..tables import read_table

LEVELS = "subordinate", "basic", "superordinate"
CONDITIONS = {"one": (1, 0), **{f"three_{name}": (3, level) for level, name in enumerate(LEVELS)}}
"""How many examples there are, and the narrowest level that holds them all."""
_DIRECT = 1, 2


def predictions(growth: float, bias: float, care: float) -> Float[np.ndarray, "conditions levels"]:
    """Each level is `growth` times as large as the last, and the basic one `bias` times as likely.

    A person picks a thing that they believe to belong with probability `care`.
    """
    (examples, narrowest), levels = np.transpose([list(CONDITIONS.values())]), np.arange(3)
    weights = [1, bias, 1] * size_principle(
        examples * (levels >= narrowest), growth**levels, examples
    )
    return care * np.cumsum(weights[:, ::-1], 1)[:, ::-1] / weights.sum(1, keepdims=True)


@dataclass(frozen=True)
class ReplicateWordLearning(Study):
    """Predict how people generalise a new word, with three numbers fitted on other experiments."""

    data: Path
    """A folder with generalization.csv."""

    files = ("predictions.csv", "word-learning.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        path = study_file(self.data, "generalization.csv")
        table: Any = read_table(path, ["experiment", *LEVELS], ["order", "condition"])
        table["condition"] = table["condition"].str.lower()
        for condition in table["condition"].unique():
            require_choice(f"condition in {path}", condition, CONDITIONS)
        # Where three examples came first, people carry them over to the trial with one.
        is_direct, is_usable = table["experiment"].isin(_DIRECT), table["order"] == "1-3"
        people, others = (
            table[rows].groupby("condition")[list(LEVELS)].mean().reindex(list(CONDITIONS))
            for rows in (is_direct, is_usable & ~is_direct)
        )
        if people.isna().any(axis=None) or others.isna().any(axis=None):
            raise InputError(
                f"{path} must have every condition, in experiments 1 and 2 and in another of "
                "order 1-3."
            )
        fit = least_squares(
            lambda x: (predictions(*x) - others.to_numpy()).ravel(),
            [2, 2, 0.9],
            bounds=([1, 0, 0], [100, 100, 1]),
        )
        cells = people.rename_axis(columns="level").stack().rename("people").reset_index()
        cells["model"] = predictions(*fit.x).ravel()
        cells.to_csv(out / self.files[0], index=False, float_format="%.4f")

        figure = Figure((10, 3), dpi=110, layout="constrained")
        for axis, (name, own) in zip(
            figure.subplots(1, 4, sharey=True), cells.groupby("condition", sort=False), strict=True
        ):
            axis.bar(["narrow", "basic", "wide"], own["people"], color="0.75", label="people")
            axis.plot(own["model"].to_numpy(), "o", color="#0072b2", label="model")
            axis.set(title=name.replace("_", " "), ylim=(0, 1))
        figure.axes[0].set(ylabel="share picked")
        figure.axes[0].legend(frameon=False)
        figure.savefig(out / self.files[1])
        error = np.sqrt(np.mean((cells["model"] - cells["people"]) ** 2))
        fitted = "growth {:.2f}, basic-level bias {:.2f}, care {:.2f}".format(*fit.x)
        return [
            cells.to_string(index=False, float_format="{:.2f}".format),
            f"RMS error {error:.3f}, with {fitted}.",
        ]
