"""The few sentences that answer the benchmark's questions for one world."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

SAME_QUALITY = 0.1
"""A log score within this many nats of the default `bayes`'s counts as reaching it."""
GOAL_SPEED_UP, GOAL_RETURN = 5, 0.9


def means(table: pd.DataFrame, metric: str) -> pd.Series:
    """By shift, agent and budget."""
    return table[table["metric"] == metric].set_index(["shift", "agent", "budget"])["mean"]  # type: ignore[return-value]


def reaching(table: pd.DataFrame, agent: str) -> dict[str, float]:
    """Mean milliseconds by budget, quickest first, where an agent reaches `bayes`'s belief."""
    scores, times = means(table, "log_score"), means(table, "ms_per_step_mean")
    wanted = scores.get(("none", "bayes", "default"), np.inf) - SAME_QUALITY  # type: ignore[operator]
    good: Any = times[scores.index[scores >= wanted]].sort_values()  # type: ignore[call-overload]
    return {key[2]: time for key, time in good.items() if key[:2] == ("none", agent)}


def kept_return(table: pd.DataFrame, budget: str) -> dict[str, float]:
    """By shift, `hybrid`'s scaled return over that of `bayes`, which may have none to keep."""
    scaled = means(table, "scaled_return")
    return {
        shift: share / own if own > 0 else float(share >= own)
        for (shift, *who), share in scaled.items()  # type: ignore[misc]
        if who == ["hybrid", budget]
        and ":" not in shift
        and (own := scaled.get((shift, "bayes", "default"))) is not None
    }


def goal_holds(table: pd.DataFrame, shifts: Iterable[str]) -> bool | None:
    """Whether one budget of `hybrid` meets both halves of the goal. `None` if more must be run."""
    slowest = min(reaching(table, "bayes").values()) / GOAL_SPEED_UP
    quick = [budget for budget, time in reaching(table, "hybrid").items() if time <= slowest]
    kept = [kept_return(table, budget) for budget in quick]
    unbeaten = [each for each in kept if min(each.values(), default=1) >= GOAL_RETURN]
    return any({"none", *shifts} <= set(each) for each in unbeaten) or (None if unbeaten else False)


def hybrid_verdict(table: pd.DataFrame, shifts: Iterable[str]) -> str | None:
    bayes, hybrid = (next(iter(reaching(table, a).items()), None) for a in ("bayes", "hybrid"))
    if bayes is None or "hybrid" not in set(table["agent"]):
        return None
    words = ["At no budget that was tried does hybrid reach bayes's log score."]
    if hybrid is not None:
        words = [
            f"hybrid reaches bayes's log score in {_rounded(hybrid[1], 3)} ms "
            f"(budget {hybrid[0]}), and bayes in {_rounded(bayes[1], 3)} ms (budget {bayes[0]}): "
            f"{bayes[1] / hybrid[1]:.1f} times the speed."
        ]
    if kept := kept_return(table, "default"):
        worst = min(kept, key=lambda shift: kept[shift])
        words.append(
            f"At worst ({worst}), its default keeps {kept[worst]:.0%} of bayes's scaled return."
        )
    verdicts = {True: "holds", False: "does not hold", None: "needs a run under every shift"}
    goal = f"The goal of a fifth of the time and {GOAL_RETURN:.0%} of the return"
    return " ".join([*words, f"{goal} {verdicts[goal_holds(table, shifts)]}."])


def payback(table: pd.DataFrame, training: dict[str, Any]) -> str | None:
    record, key = training.get("amortized default"), ("none", "amortized", "default")
    if record is None:
        return None
    words = (
        f"The network learnt from {record['simulated_steps']:,} simulated steps in "
        f"{record['seconds'] / 60:.1f} minutes on {record['hardware']}, and "
        f"{'had' if record['levelled_off'] else 'had NOT'} levelled off."
    )
    if (decisions := means(table, "break_even_decisions").get(key)) is None:
        return words
    if np.isinf(decisions):
        return f"{words} Inference is already cheaper, so training never pays for itself."
    return f"{words} In time alone, that pays for itself after {_rounded(decisions, 2)} decisions."


def _rounded(number: Any, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12g}"


def unseen_shifts(about: dict[str, Any]) -> list[str]:
    return [
        f"{key} was trained with {', '.join(seen)} at random, and never met "
        f"{', '.join(s for s in about['shifts'] if s not in seen) or 'any other'}."
        for key, record in about["training"].items()
        if (seen := record.get("shifts"))
    ]
