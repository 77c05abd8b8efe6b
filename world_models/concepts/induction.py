"""How a new property spreads over four structures (Kemp and Tenenbaum 2009).

Each function gives the chance that all the `conclusion` have it, given that the `premises` do.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.distance import cdist
from scipy.stats import binom

from beliefgym.errors import InputError

from .structures import Tree

Things = Sequence[int]
_DRAWS, _FEWEST_DRAWS = 100_000, 100


def _given(all_have: Callable[[list[int]], float], premises: Things, conclusion: Things) -> float:
    return float(all_have(sorted({*premises, *conclusion})) / all_have(sorted(set(premises))))


def over_tree(tree: Tree, premises: Things, conclusion: Things, rate: float = 1.0) -> float:
    """It is gained and lost along the branches, `rate` times from the root to a thing. Exact."""
    flips, count = -np.expm1(-2 * rate * tree.lengths) / 2, len(tree.order)

    def log_all_have(things: Things) -> float:
        below = np.zeros((len(flips), 2))
        below[list(things), 0] = -np.inf
        with np.errstate(divide="ignore"):
            stays, changes = np.log1p(-flips), np.log(flips)
        for node in range(2 * count - 2):
            own = below[node]
            below[tree.parents[node]] += np.logaddexp(stays[node] + own, changes[node] + own[::-1])
        return np.logaddexp(*below[-1])

    return float(np.exp(log_all_have([*premises, *conclusion]) - log_all_have(premises)))


def over_plane(
    places: Float[np.ndarray, "things 2"], premises: Things, conclusion: Things, reach: float = 1.0
) -> float:
    """It holds where a smooth random surface is above zero. By simulation, with fixed draws."""
    named = sorted({*premises, *conclusion})
    covariance = np.exp(-cdist(places[named], places[named]) / reach) + 1e-9 * np.eye(len(named))
    draws = np.random.default_rng(0).standard_normal((len(named), _DRAWS // 5))
    has = np.linalg.cholesky(covariance) @ np.hstack([draws, -draws]) > 0

    def count(things: Things) -> float:
        return has[np.searchsorted(named, things)].all(0).sum()

    if count(premises) < _FEWEST_DRAWS:
        raise InputError(
            "So many premises, so far apart, too seldom hold together to be simulated."
        )
    return _given(count, premises, conclusion)


def along_chain(
    strengths: Float[np.ndarray, " things"], premises: Things, conclusion: Things
) -> float:
    """It needs some least strength, which is as likely to lie in any gap of their ranks."""
    ranks = np.searchsorted(np.sort(strengths), strengths, "right")
    return _given(lambda things: ranks[things].min(), premises, conclusion)


def through_web(
    eats: Bool[np.ndarray, "eaters eaten"],
    premises: Things,
    conclusion: Things,
    passing: float = 0.5,
    background: float = 0.1,
) -> float:
    """Each catches it from outside, or from what it eats. By simulation, with fixed draws."""
    rng, links = np.random.default_rng(0), np.argwhere(eats)
    has = np.array([rng.random(_DRAWS) < background for _ in eats])
    passes = [rng.random(_DRAWS) < passing for _ in links]
    # Several premises would seldom all hold by chance. So any number of them is drawn as often as
    # any other to catch it from outside, and the draws are weighed by how likely that number is.
    given = sorted(set(premises))
    has[given] = rng.random((len(given), _DRAWS)) < rng.random(_DRAWS)
    weights = binom.pmf(has[given].sum(0), len(given), background)
    before = -1
    while before < (before := np.count_nonzero(has)):
        for (eater, eaten), is_open in zip(links, passes, strict=True):
            has[eater] |= has[eaten] & is_open
    return _given(lambda things: weights[has[things].all(0)].sum(), premises, conclusion)
