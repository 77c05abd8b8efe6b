"""The few sentences that answer the benchmark's questions for one world."""

from typing import Any

import numpy as np
import pandas as pd

SAME_QUALITY = 0.1
"""A log score within this many nats of the default `bayes`'s counts as reaching it."""
GOAL_SPEED_UP, GOAL_RETURN = 5, 0.9


def means(table: pd.DataFrame, metric: str) -> pd.Series:
    """By shift, agent and budget."""
    return table[table["metric"] == metric].set_index(["shift", "agent", "budget"])["mean"]  # type: ignore[return-value]


def cheapest(table: pd.DataFrame, agent: str) -> tuple[str, float] | None:
    """The budget and the mean milliseconds at which an agent first reaches `bayes`'s belief."""
    scores, times = means(table, "log_score"), means(table, "ms_per_step_mean")
    if (wanted := scores.get(("none", "bayes", "default"))) is None:
        return None
    good = [
        (key[2], float(times[key]))  # type: ignore[index,arg-type]
        for key, score in scores.items()
        if key[:2] == ("none", agent) and score >= wanted - SAME_QUALITY  # type: ignore[index]
    ]
    return min(good, key=lambda found: found[1], default=None)


def hybrid_verdict(table: pd.DataFrame) -> str | None:
    scaled, agents = means(table, "scaled_return"), set(table["agent"])
    if "hybrid" not in agents or (bayes := cheapest(table, "bayes")) is None:
        return None
    if (hybrid := cheapest(table, "hybrid")) is None:
        is_quick, speed = False, "At no budget that was tried does hybrid reach bayes's log score."
    else:
        ratio = bayes[1] / hybrid[1]
        is_quick = ratio >= GOAL_SPEED_UP
        speed = (
            f"hybrid reaches bayes's log score in {hybrid[1]:.3g} ms (budget {hybrid[0]}), and "
            f"bayes in {bayes[1]:.3g} ms (budget {bayes[0]}): {ratio:.1f} times the speed."
        )
    kept = {
        shift: share / own
        for (shift, agent, budget), share in scaled.items()  # type: ignore[misc]
        if (agent, budget) == ("hybrid", "default")
        and (own := scaled.get((shift, "bayes", "default")) or 0) > 0
    }
    if not kept:
        return speed
    worst = min(kept, key=lambda shift: kept[shift])
    holds = "holds" if is_quick and kept[worst] >= GOAL_RETURN else "does not hold"
    return (
        f"{speed} It keeps at least {kept[worst]:.0%} of bayes's scaled return ({worst}). So the "
        f"goal of a fifth of the time and {GOAL_RETURN:.0%} of the return {holds}."
    )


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
    rounded = float(f"{decisions:.2g}")
    return f"{words} In time alone, that pays for itself after {rounded:,.0f} decisions."


def unseen_shifts(about: dict[str, Any]) -> list[str]:
    return [
        f"{key} was trained with {', '.join(seen)} at random, and never met "
        f"{', '.join(s for s in about['shifts'] if s not in seen) or 'any other'}."
        for key, record in about["training"].items()
        if (seen := record.get("shifts"))
    ]
