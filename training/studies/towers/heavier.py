"""`beliefgym replicate heavier`: which colour is heavier, now that the tower fell or stood?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beliefgym.errors import InputError, require_integer, require_seed

from ....envs.blocks.scenes import MAX_BLOCKS
from ....world_models.blocks import (
    NO_DOUBT,
    Boxes,
    Doubt,
    chance_heavier,
    floor,
    imagine,
    join,
    make_boxes,
)
from ...outputs import OnProgress, ignore_progress
from ..study import Study, study_file
from ..tables import as_text, read_table
from .scatter import correlation, draw_scatter

MASS, FRICTION = 4.08, 0.8
PAPER_DOUBT = Doubt(position=0.04, force=0.2 / MASS)
"""The paper's noise, so nothing is fitted here."""
_PLACE, _SIZE = ["x", "y", "z"], ["size_x", "size_y", "size_z"]
_PEOPLE, _PAPER = "human_p_type1_heavier", "model_p_type1_heavier"


@dataclass(frozen=True)
class ReplicateHeavier(Study):
    """Which colour is heavier, given that a tower fell or stood (Hamrick and others 2016)."""

    data: Path
    """The folder that holds blocks.csv and which_is_heavier.csv."""
    samples: int = 96
    """Simulations of each tower under each guess."""
    seed: int = 0

    files = ("predictions.csv", "correlations.csv", "scatter.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_integer("samples", self.samples, 1, 10_000)
        require_seed(self.seed)
        blocks = read_table(
            study_file(self.data, "blocks.csv"), [*_PLACE, *_SIZE, "type"], ["set", "tower"]
        )
        trials = read_table(
            study_file(self.data, "which_is_heavier.csv"),
            ["true_ratio", "fell", _PEOPLE],
            ["tower"],
            [_PAPER],
        )
        if min(np.min(trials["true_ratio"].to_numpy()), np.min(blocks[_SIZE].to_numpy())) <= 0:
            raise InputError(
                f"In {self.data}, a ratio of masses or a block's size is not positive."
            )

        noisy, plain = [], []
        for done, (name, ratio, fell) in enumerate(
            trials[["tower", "true_ratio", "fell"]].to_numpy()
        ):
            on_progress("simulating", done, len(trials))
            scene, is_type1 = self._tower(blocks, name)
            ratio = max(ratio, 1 / ratio)
            asked = scene, is_type1, bool(fell), ratio
            noisy.append(chance_heavier(*asked, PAPER_DOUBT, self.samples, self.seed))
            plain.append(_by_plain_physics(*asked))

        truth = (trials["true_ratio"] > 1).to_numpy(float)
        models = {"Noisy physics": np.array(noisy), "With no noise": np.array(plain)}
        if _PAPER in trials:
            models["The paper's model"] = trials[_PAPER].to_numpy()
        models["The true answer"] = truth
        people = trials[_PEOPLE].to_numpy()

        def rightness(chances: np.ndarray) -> np.ndarray:
            return np.where(truth, chances, 1 - chances)

        scores = pd.DataFrame(
            [
                (correlation(p, people), correlation(rightness(p), rightness(people)))
                for p in models.values()
            ],
            list(models),
            ["choice", "accuracy"],
        )
        table = trials[["true_ratio"]].assign(
            fell=trials["fell"].astype(int), p_type1_heavier=noisy
        )
        table.insert(0, "tower", trials["tower"].map(as_text))
        table.to_csv(out / self.files[0], index=False, float_format="%.4g")
        scores.rename_axis("model").to_csv(out / self.files[1], float_format="%.4f")
        draw_scatter(out / self.files[2], people, models, "type 1 is heavier")
        title = f"Correlations with people's choices and their accuracy, over {len(people)} trials:"
        return [title, scores.to_string(float_format="{:.3f}".format, na_rep="")]

    def _tower(self, blocks: pd.DataFrame, name: str) -> tuple[Boxes, np.ndarray]:
        rows = blocks[(blocks["set"] == "which_is_heavier") & (blocks["tower"] == name)]
        if not 1 <= len(rows) <= MAX_BLOCKS:
            raise InputError(
                f"In {self.data}, blocks.csv has {len(rows)} blocks for the tower {name!r}."
            )
        halves, places = np.asarray(rows[_SIZE]) / 2, np.asarray(rows[_PLACE])
        scene = join(make_boxes(halves, places, masses=MASS, friction=FRICTION), floor(FRICTION))
        return scene, np.append(rows["type"] == 1, False)


def _by_plain_physics(scene: Boxes, is_type1: np.ndarray, fell: bool, ratio: float) -> float:
    """Certain if just one guess gives what was seen, and even otherwise."""
    guesses = (scene.masses * np.where(is_type1, factor, 1.0) for factor in (ratio, 1 / ratio))
    heavy, light = (imagine(scene.replace(masses=m), NO_DOUBT, 1).fell[0] == fell for m in guesses)
    return (1 + int(heavy) - int(light)) / 2
