"""`beliefgym replicate mental-jenga`: which bricks would fall without the black one?"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from beliefgym.errors import InputError, require_integer, require_seed

from ...outputs import OnProgress, ignore_progress
from ..study import Study, study_file
from ..tables import read_table
from .piles import Chances, Noise, Piles, fall_chances, read_piles
from .scatter import Judgments, correlation, draw_scatter

NOISES = [Noise(*levels) for levels in product((0.06, 0.15), (3.0, 4.5), (45.0, 70.0))]
CONFUSIONS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
"""The chance that a brick which tumbles, and stays on the table, is taken to have fallen off."""
FOLDS = 5
_KEYS = ["experiment", "trial", "brick"]
_PILES_AT_ONCE = 25


@dataclass(frozen=True)
class ReplicateMentalJenga(Study):
    """Which bricks would fall if one were not there (Zhou and others 2023)."""

    data: Path
    """The folder that holds towers.json and brick_judgments.csv."""
    samples: int = 160
    """Simulations of each pile. An eighth as many are run at each level of noise, to fit it."""
    seed: int = 0

    files = ("predictions.csv", "correlations.csv", "folds.csv", "scatter.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_integer("samples", self.samples, 1, 10_000)
        require_seed(self.seed)
        judged = read_table(
            study_file(self.data, "brick_judgments.csv"),
            [*_KEYS, "human_p_fall"],
            optional=["model_p_fall"],
        )
        piles, rng = read_piles(self.data), np.random.default_rng(self.seed)
        pile, slot = _places(piles, judged, self.data)
        people, every = judged["human_p_fall"].to_numpy(), np.arange(len(piles.trials))

        def chances(doing: str, chosen: np.ndarray, noise: Noise, samples: int) -> Chances:
            """Of the judged bricks. Zero for those in other piles."""
            found = np.zeros((2, *piles.bricks.shape))
            for start in range(0, len(chosen), _PILES_AT_ONCE):
                on_progress(doing, start, len(chosen))
                some = chosen[start : start + _PILES_AT_ONCE]
                found[:, some] = fall_chances(piles, some, noise, samples, rng)
            return Chances(*found[:, pile, slot])

        plain = chances("no noise", every, Noise(0.0, 0.0, 0.0), 1)
        rough = {
            noise: chances(
                f"fitting, {index} of {len(NOISES)}", every, noise, -(-self.samples // 8)
            )
            for index, noise in enumerate(NOISES, 1)
        }
        predicted, strict, fits = np.zeros(len(people)), np.zeros(len(people)), []
        folds = _folds(piles)
        for fold in np.unique(folds):
            is_held_out = folds[pile] == fold
            noise, confusion = _best_fit(rough, people, ~is_held_out)
            fine = chances(f"fold {fold + 1} of {FOLDS}", every[folds == fold], noise, self.samples)
            predicted[is_held_out] = _reported(fine, confusion)[is_held_out]
            strict[is_held_out] = fine.off_table[is_held_out]
            fits.append({"fold": fold, **noise._asdict(), "confusion": confusion})

        models = {
            "Noisy physics": predicted,
            "With no confusion": strict,
            "With no noise": plain.off_table,
        }
        if "model_p_fall" in judged:
            models["The paper's model"] = judged["model_p_fall"].to_numpy()
        parts = {"all": np.full(len(people), True)}
        parts |= {
            f"experiment {n:g}": judged["experiment"].to_numpy() == n
            for n in np.unique(judged["experiment"])
        }
        scores = pd.DataFrame(
            {
                part: {name: correlation(p[rows], people[rows]) for name, p in models.items()}
                for part, rows in parts.items()
            }
        )
        table = judged[_KEYS].astype(int).assign(p_fall=predicted)
        table.to_csv(out / self.files[0], index=False, float_format="%.4f")
        scores.rename_axis("model").to_csv(out / self.files[1], float_format="%.4f")
        pd.DataFrame(fits).to_csv(out / self.files[2], index=False, float_format="%g")
        draw_scatter(out / self.files[3], people, models, "the brick falls")
        title = f"Correlations with people over {len(people):,} bricks, fitted on other piles:"
        return [title, scores.to_string(float_format="{:.3f}".format)]


def _folds(piles: Piles) -> Int[np.ndarray, " piles"]:
    """One pile may be shown with several black bricks. Those trials are held out together."""
    places = np.where(piles.bricks[..., None] >= 0, piles.scenes.positions, 0.0).round(2)
    shapes = np.sort(places, axis=1).reshape(len(places), -1)
    return np.unique(shapes, axis=0, return_inverse=True)[1] % FOLDS


def _places(piles: Piles, judged: pd.DataFrame, folder: Path) -> Int[np.ndarray, "2 judgments"]:
    """The pile and the slot of each judged brick."""
    places = {
        (*trial, brick): (pile, slot)
        for pile, trial in enumerate(piles.trials)
        for slot, brick in enumerate(piles.bricks[pile].tolist())
    }
    try:
        return np.array([places[tuple(key)] for key in judged[_KEYS].to_numpy().tolist()]).T
    except KeyError as error:
        raise InputError(
            f"In {folder}, towers.json has no experiment, trial and brick {error}."
        ) from None


def _reported(chances: Chances, confusion: float) -> Judgments:
    return (1 - confusion) * chances.off_table + confusion * chances.tumbled


def _best_fit(
    rough: dict[Noise, Chances], people: Judgments, rows: np.ndarray
) -> tuple[Noise, float]:
    def fit(levels: tuple[Noise, float]) -> float:
        predicted = _reported(rough[levels[0]], levels[1])
        return float(np.nan_to_num(correlation(predicted[rows], people[rows])))

    return max(product(rough, CONFUSIONS), key=fit)
