"""`beliefgym replicate induction`: arguments about mammals (Osherson and others 1990)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from beliefgym.errors import InputError

from ....world_models.concepts import grow_tree, lay_out, over_plane, over_tree
from ...outputs import OnProgress, ignore_progress
from ..study import Study, study_file
from ..tables import read_table
from .features import read_things

_SETTINGS = np.geomspace(1 / 16, 8, 8)
"""Of the tree's rate of change, or of one over the plane's reach."""
_MOST_ARGUMENTS, _MOST_ANIMALS = 500, 200


@dataclass(frozen=True)
class ReplicateInduction(Study):
    """Predict how convincing people find arguments about mammals, from their features."""

    data: Path
    """A folder with mammal_features.csv, specific_arguments.csv and general_arguments.csv."""

    files = ("predictions.csv", "models.csv", "scores.csv", "induction.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        things, parts = read_things(study_file(self.data, "mammal_features.csv")), []
        for name, count in (("specific", 2), ("general", 3)):
            columns = [f"premise{number + 1}" for number in range(count)]
            table: Any = read_table(
                study_file(self.data, f"{name}_arguments.csv"),
                ["strength"],
                [*columns, "conclusion"],
            )
            premises = [[things.find(each) for each in row] for row in table[columns].to_numpy()]
            ends = [
                [things.find(each)] if count == 2 or each in things.names else None
                for each in table["conclusion"]
            ]
            parts.append(
                pd.DataFrame(
                    {
                        "set": name,
                        "row": table.index,
                        "people": table["strength"],
                        "premises": premises,
                        "ends": ends,
                    }
                )
            )
        rows: Any = pd.concat(parts, ignore_index=True)
        if (
            min(map(len, parts)) < 5
            or len(rows) > _MOST_ARGUMENTS
            or len(things.names) > _MOST_ANIMALS
        ):
            raise InputError(
                f"Each set must have 5 arguments or more, and there may be {_MOST_ARGUMENTS} in "
                f"all, about {_MOST_ANIMALS} animals."
            )
        # As in the papers, "all mammals" are those that the arguments name.
        named = sorted({animal for premises in rows["premises"] for animal in premises})
        arguments = [
            (premises, ends or named)
            for premises, ends in zip(rows["premises"], rows["ends"], strict=True)
        ]

        tree, plane = grow_tree(things.features), lay_out(things.features)
        models = {
            "tree": lambda setting, *argument: over_tree(tree, *argument, setting),  # type: ignore[call-arg]
            "plane": lambda setting, *argument: over_plane(plane, *argument, 1 / setting),  # type: ignore[call-arg]
        }
        for done, (name, model) in enumerate(models.items()):
            on_progress(f"the {name}", done, len(models))
            strengths = np.array(
                [[model(setting, *each) for each in arguments] for setting in _SETTINGS]
            )
            rows[name] = _held_out(strengths, rows["people"].to_numpy(), rows["set"].to_numpy())
        unit = np.nan_to_num(things.features)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-300
        rows["nearest premise"] = [
            (unit[ends] @ unit[premises].T).max(1).mean() for premises, ends in arguments
        ]

        rows = rows.drop(columns=["premises", "ends"])
        rows[["set", "row", "tree"]].rename(columns={"tree": "strength"}).to_csv(
            out / self.files[0], index=False, float_format="%.6g"
        )
        rows.to_csv(out / self.files[1], index=False, float_format="%.6g")
        scores = pd.DataFrame(
            {
                name: own.iloc[:, 3:].corrwith(own["people"])
                for name, own in rows.groupby("set", sort=False)
            }
        )
        scores.rename_axis("model").to_csv(out / self.files[2], float_format="%.4f")
        _draw(out / self.files[3], rows, scores)
        return ["Correlations with people:", scores.to_string(float_format="{:.3f}".format)]


def _held_out(strengths: np.ndarray, people: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Each set of arguments is predicted with the setting that best fits the other."""
    predicted = np.zeros(len(people))
    for is_own in (sets == name for name in set(sets)):
        fits = pd.DataFrame(strengths.T[~is_own]).corrwith(pd.Series(people[~is_own]))
        predicted[is_own] = strengths[np.nan_to_num(fits, nan=-1).argmax(), is_own]
    return predicted


def _draw(path: Path, rows: pd.DataFrame, scores: pd.DataFrame) -> None:
    figure = Figure((10, 6), dpi=110, layout="constrained")
    for axes, (name, own) in zip(
        figure.subplots(2, len(scores)), rows.groupby("set", sort=False), strict=True
    ):
        for axis, model in zip(axes, scores.index, strict=True):
            axis.plot(own[model], own["people"], "o", color="#0072b2", ms=4)
            axis.set(
                title=f"{name}: r = {scores.loc[model, name]:.2f}", xlabel=model, ylabel="people"
            )  # type: ignore[index]
    figure.savefig(path)
