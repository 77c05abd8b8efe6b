"""Suspicious coincidences: examples that are drawn from a thing say how large it is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import norm

from .structures import Tree

_LONE_SHARE = 0.1
"""How much less likely a word is to name one thing alone than its branch's length would say."""


def size_principle(
    hits: Any, sizes: Any, examples: Any, stray: float = 0.0, things: int = 1
) -> Any:
    """The likelihood of examples drawn evenly from hypotheses that hold `hits` of them.

    With probability `stray`, one is drawn from all the `things` instead. Arrays may be JAX's.
    """
    return ((1 - stray) / sizes + stray / things) ** hits * (stray / things) ** (examples - hits)


def generalise(trees: Sequence[Tree], examples: Sequence[int]) -> Float[np.ndarray, " things"]:
    """The chance that a word names each thing (Xu and Tenenbaum 2007).

    It names a branch of one of the trees, with a prior in proportion to the branch's length.
    """
    count, log_weights = len(trees[0].order), []
    for tree in trees:
        places = tree.starts[list(examples)]
        holds = (tree.starts <= places.min()) & (places.max() < tree.starts + tree.sizes)
        prior = tree.lengths * np.where(tree.sizes == 1, _LONE_SHARE, 1) + 1e-12
        prior[-1] = prior.mean()
        # In logs, since a long list of examples would take the likelihood below any float.
        of_examples = len(examples) * np.log(size_principle(1, tree.sizes, 1))
        log_weights.append(np.where(holds, np.log(prior / prior.sum()) + of_examples, -np.inf))
    chances = np.zeros(count)
    for tree, weights in zip(trees, softmax(log_weights), strict=True):
        opened, closed = (
            np.bincount(at, weights, count + 1) for at in (tree.starts, tree.starts + tree.sizes)
        )
        chances[tree.order] += np.cumsum(opened - closed)[:-1]
    return chances.clip(0, 1)


def cluster_evidence(
    points: Float[np.ndarray, "points 2"], spreads: Sequence[float] = (0.03, 0.06), steps: int = 48
) -> float:
    """The log Bayes factor for a hidden cluster among points in the unit square, against none.

    Under it, an unknown share of them are Gaussian round an unknown centre (Griffiths and Tenenbaum
    2007). The cluster is cut off at the square's edges.
    """
    centres, shares, ratios = (np.arange(steps) + 0.5) / steps, (np.arange(20) + 0.5) / 20, []
    for spread in spreads:
        inside = ndtr((1 - centres) / spread) - ndtr(-centres / spread)
        x, y = norm.pdf(np.transpose(points)[:, None], centres[:, None], spread) / inside[:, None]
        ratios += [np.log(1 - share + share * x[:, None] * y).sum(-1) for share in shares]
    return float(logsumexp(ratios) - np.log(np.size(ratios)))  # type: ignore[operator]


def predicted_total(
    so_far: float, prior: Callable[[np.ndarray], np.ndarray] | Sequence[float]
) -> float:
    """The posterior median of a total that is met at a random point (Griffiths and Tenenbaum 2006).

    The prior is a log-density, which need not be normalised; or totals that have been seen.
    """
    if callable(prior):
        totals = so_far * np.exp(np.linspace(0, 7, 20_001)[1:] ** 2)
        log_weights = prior(totals) + np.log(np.gradient(totals) / totals)
    else:
        totals = np.sort([total for total in prior if total >= so_far] or [so_far])
        log_weights = -np.log(totals)
    return float(totals[np.searchsorted(np.cumsum(softmax(log_weights)), 0.5)])
