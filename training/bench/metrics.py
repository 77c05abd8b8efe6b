"""From the jobs' results to the table's rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .plan import BAYES, Contest, Entry
from .statistics import Estimate, estimate
from .trials import BINS

Figures = list[dict[str, Any]]
"""One agent's, for each episode in turn."""


class Measured(NamedTuple):
    episodes: dict[tuple[str, int], dict[str, dict[str, Any]]]
    """By shift and seed, and then by entry."""
    times: dict[tuple[str, str], list[float]]
    """By shift and entry."""
    compile_seconds: dict[str, float]


def rows_of(contest: Contest, measured: Measured, training: dict[str, Any]) -> Iterator[tuple]:
    def figures(shift: str, entry: Entry) -> Figures:
        played = (measured.episodes.get((shift, seed), {}) for seed in contest.seeds)
        return [episode[entry.key] for episode in played if entry.key in episode]

    for shift in contest.shifts:
        for entry in contest.under(shift):
            own, times = figures(shift, entry), measured.times[shift, entry.key]
            others = (figures(shift, Entry(name)) for name in ("random", "oracle", "bayes"))
            metrics = _returns(own, *others) | _beliefs(own)
            if shift != "none":
                metrics |= _noticing(figures("none", entry), own)
            metrics |= {
                "ms_per_step": estimate(times, statistic=np.median),
                "ms_per_step_mean": estimate(times),
                "ms_per_step_p99": estimate(times, statistic=partial(np.percentile, q=99)),
                "compile_s": estimate([measured.compile_seconds[entry.key]]),
            }
            # The benchmark's own training runs share the machine, so their times say little.
            is_timed = entry.key in training and not contest.trains(entry)
            if is_timed and (slower := measured.times.get((shift, BAYES.key))):
                metrics |= _break_even(training[entry.key]["seconds"], times, slower)
            for name, value in metrics.items():
                yield shift, entry.agent, entry.label, name, *value


def _column(figures: Figures, name: str) -> np.ndarray:
    return np.array([episode[name] for episode in figures if name in episode])


def _returns(*agents: Figures) -> dict[str, Estimate]:
    def scaled(own: np.ndarray, floor: np.ndarray, ceiling: np.ndarray, axis: int) -> np.ndarray:
        return (own - floor).mean(axis) / (ceiling - floor).mean(axis)

    own, floor, ceiling, bayes = (_column(figures, "return") for figures in agents)
    metrics = {"return": estimate(own)}
    if len(floor) and len(ceiling):
        metrics["scaled_return"] = estimate(own, floor, ceiling, statistic=scaled)
    if len(bayes):
        metrics["return_over_bayes"] = estimate(own - bayes)
    return metrics


def _beliefs(figures: Figures) -> dict[str, Estimate]:
    """Each score averaged over the queries and, if there are several, for each query too."""
    if not len(episodes := _column(figures, "scores")):
        return {}
    queries, metrics, steps = list(episodes[0]), {}, _column(figures, "steps")

    def over_steps(means: np.ndarray) -> Estimate:
        """An episode's length depends on the truth, so equal weights would favour wrong beliefs."""
        return estimate(means, steps, statistic=lambda x, w, axis: np.average(x, axis, w))

    for name in episodes[0][queries[0]]:
        values = np.array([[episode[query][name] for query in queries] for episode in episodes])
        metrics[name] = over_steps(values.mean(1))
        for index, query in enumerate(queries if len(queries) > 1 else []):
            metrics[f"{name}/{query}"] = over_steps(values[:, index])
    densest_first = np.cumsum(_column(figures, "density_rank")[:, ::-1], axis=1)
    for index in range(BINS - 2):
        metrics[f"coverage{100 * (index + 1) // BINS}"] = over_steps(densest_first[:, index])
    for index, shares in enumerate(_column(figures, "rank").T):
        metrics[f"rank_share/{index + 1}"] = over_steps(shares)
    if len(distances := _column(figures, "reference_distance")):
        metrics["reference_distance"] = estimate(distances)
    return metrics


def separation(usual: np.ndarray, shifted: np.ndarray, axis: int = -1) -> np.ndarray:
    """The chance that a shifted episode surprises more than a usual one: the area under the ROC."""
    count = usual.shape[axis]
    ranks = rankdata(np.concatenate([usual, shifted], axis), axis=axis)
    return (ranks[..., count:].mean(axis) - (count + 1) / 2) / count


def _noticing(usual: Figures, shifted: Figures) -> dict[str, Estimate]:
    pair = _column(usual, "surprise"), _column(shifted, "surprise")
    is_paired = 0 < len(pair[0]) == len(pair[1])
    return {"surprise_auroc": estimate(*pair, statistic=separation)} if is_paired else {}


def _break_even(seconds: float, own: list[float], bayes: list[float]) -> dict[str, Estimate]:
    """Infinite for an agent that is no quicker than `bayes`."""
    ours, theirs = estimate(own), estimate(bayes)
    savings = theirs.mean - ours.mean, theirs.high - ours.low, theirs.low - ours.high
    decisions = (1e3 * seconds / saved if saved > 0 else np.inf for saved in savings)
    return {"break_even_decisions": Estimate(*decisions, ours.n)}  # type: ignore[call-arg]
