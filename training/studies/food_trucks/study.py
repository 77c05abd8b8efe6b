"""`beliefgym replicate food-trucks`: our figures beside the paper's."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from beliefgym.errors import require_integer, require_seed

from ...outputs import OnProgress, ignore_progress
from ..study import Study
from ..tables import as_text
from .data import RATINGS, Experiment, read_experiment
from .network import network_ratings
from .priors import RATIONALITIES, correlations, make_candidates
from .settings import MODELS, posteriors, ratings_of

AUTHORS = {"BToM": (0.908, 0.783), "TrueBelief": (0.719, -0.022), "NoCost": (0.751, 0.103)}
"""The correlations with people of the authors' stored predictions, for desires and beliefs."""


class _Prediction(NamedTuple):
    ratings: Float[np.ndarray, "scenarios 6"]
    rationality: float | None = None


@dataclass(frozen=True)
class ReplicateFoodTrucks(Study):
    """What people infer about a student's desires and beliefs (Baker and others 2017)."""

    data: Path
    """The folder that holds scenarios.json and human_means.csv."""
    network_rounds: int = 600
    """Batches of simulated walks on which a network is trained. 0 leaves it out."""
    seed: int = 0

    files = (
        "predictions.csv",
        "other_predictions.csv",
        "correlations.csv",
        "folds.csv",
        "scatter.png",
    )

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_integer("network_rounds", self.network_rounds, 0, 10**6)
        require_seed(self.seed)
        experiment = read_experiment(self.data)
        on_progress("the paper's models", 0, 1)
        published = {name: _published(experiment, name) for name in MODELS}

        on_progress("fitting priors", 0, 1)
        candidates = make_candidates(posteriors(experiment, MODELS["BToM"], RATIONALITIES))
        families = {
            "BToM, cross-validated": candidates.untilted(),
            "Fitted priors, cross-validated": candidates.tilted_by("appetite", "doubt"),
            "Searched priors, cross-validated": candidates,
        }
        fits = {name: family.cross_validated(experiment) for name, family in families.items()}
        others = {name: _Prediction(held_out) for name, (held_out, _) in fits.items()}
        if self.network_rounds:
            learnt = network_ratings(experiment, self.network_rounds, self.seed, on_progress)
            others["Network"] = _Prediction(learnt, MODELS["BToM"].rationality)

        _table(experiment, published).to_csv(out / self.files[0], index=False, float_format="%.6f")
        _table(experiment, others).to_csv(out / self.files[1], index=False, float_format="%.6f")
        scores = _scores(experiment, published | others)
        scores.to_csv(out / self.files[2], float_format="%.4f")
        folds = pd.DataFrame(
            {name: pd.Series(chosen).map(str) for name, (_, chosen) in fits.items()}
        )
        folds.rename(index=as_text).rename_axis("held_out").to_csv(out / self.files[3])
        _draw(out / self.files[4], experiment, published | others, scores)
        title = f"Correlations with people, over {experiment.is_kept.sum()} scenarios:"
        return [title, scores.rename_axis(None).to_string(float_format="{:.3f}".format, na_rep="")]


def _published(experiment: Experiment, name: str) -> _Prediction:
    setting = MODELS[name]
    ratings = ratings_of(posteriors(experiment, setting, [setting.rationality])[0])
    if setting.is_informed:
        ratings[:, 3:] = np.eye(3)[[scenario.trucks[1] - 1 for scenario in experiment.scenarios]]
    return _Prediction(ratings, setting.rationality)


def _table(experiment: Experiment, predictions: dict[str, _Prediction]) -> pd.DataFrame:
    rows = [
        (
            name,
            rationality,
            scenario.number,
            as_text(scenario.group),
            int(scenario.is_excluded),
            *row,
        )
        for name, (ratings, rationality) in predictions.items()
        for scenario, row in zip(experiment.scenarios, ratings, strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "beta", "scenario", "group", "excluded", *RATINGS])


def _scores(experiment: Experiment, predictions: dict[str, _Prediction]) -> pd.DataFrame:
    kept = experiment.is_kept
    rows = {
        name: [
            *correlations(ratings[kept], experiment.people[kept]),
            *AUTHORS.get(name, [np.nan] * 2),
        ]
        for name, (ratings, _) in predictions.items()
    }
    columns = ["desire", "belief", "authors_desire", "authors_belief"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("model")


def _draw(
    path: Path, experiment: Experiment, predictions: dict[str, _Prediction], scores: pd.DataFrame
) -> None:
    figure = Figure((2.7 * len(predictions), 5.8), dpi=120, layout="constrained")
    panels, kept = (
        figure.subplots(2, len(predictions), sharex="row", sharey="row"),
        experiment.is_kept,
    )
    for column, (name, (ratings, _)) in zip(panels.T, predictions.items(), strict=True):
        column[0].set_title(name.replace(", ", ",\n"), fontsize=11)
        for half, (panel, kind, limits) in enumerate(
            zip(column, ("desire", "belief"), ((0.8, 7.2), (-0.04, 1.04)), strict=True)
        ):
            panel.axline((0, 0), slope=1, color="#c5cad1", linewidth=1)
            for index, colour in enumerate(("#e25c14", "#0072b2", "#009e73"), 3 * half):
                points = ratings[kept, index], experiment.people[kept, index]
                panel.plot(
                    *points, ".", color=colour, alpha=0.6, label=RATINGS[index].split("_")[1]
                )
            panel.text(0.04, 0.92, f"r = {scores.at[name, kind]:.3f}", transform=panel.transAxes)
            panel.set(xlim=limits, ylim=limits, xlabel=f"model's {kind}")
            panel.spines[["top", "right"]].set_visible(False)
    for panel, kind in zip(panels[:, 0], ("desire", "belief"), strict=True):
        panel.set_ylabel(f"people's {kind}")
        panel.legend(loc="lower right", frameon=False, handletextpad=0)
    figure.savefig(path)
