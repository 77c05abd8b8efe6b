"""Models' predictions against people's judgments."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

Judgments = Float[np.ndarray, " judgments"]


def correlation(first: Judgments, second: Judgments) -> float:
    """Pearson's r, or NaN if either never varies."""
    varies = len(first) > 1 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else np.nan


def draw_scatter(path: Path, people: Judgments, models: Mapping[str, Judgments], what: str) -> None:
    figure = Figure((3.4 * len(models), 3.6), dpi=120, layout="constrained")
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for panel, (name, predicted) in zip(panels, models.items(), strict=True):
        panel.axline((0, 0), slope=1, color="#c5cad1", linewidth=1)
        panel.plot(predicted, people, ".", color="#0072b2", alpha=min(0.8, 10 / len(people) ** 0.5))
        panel.set_title(f"{name}\nr = {correlation(predicted, people):.3f}", fontsize=11)
        panel.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xlabel=f"model: {what}")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"people: {what}")
    figure.savefig(path)
