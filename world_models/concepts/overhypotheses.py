"""Learning what bags, or words, are like in general (Kemp, Perfors and Tenenbaum 2007).

Each bag's colours are Dirichlet(alpha * beta). The overall shares beta are uniform, and alpha is
exponential with a mean of 1. A small alpha means that each bag is of one colour.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy.special import gammaincinv, gammaln, logsumexp, softmax
from scipy.stats import qmc

_ALPHAS = np.geomspace(1e-3, 20, 48)
_DRAWS = 1024


def _log_chance(counts: np.ndarray, pseudocounts: np.ndarray) -> np.ndarray:
    """Of one sequence with these counts."""
    total = pseudocounts.sum(-1)
    of_colours = (gammaln(pseudocounts + counts) - gammaln(pseudocounts)).sum(-1)
    return of_colours + gammaln(total) - gammaln(total + counts.sum())


class Bags:
    """The posterior over alpha and beta: on a grid of the one, with weighted draws of the other."""

    def __init__(self, counts: Int[np.ndarray, "bags colours"]) -> None:
        counts = np.asarray(counts)
        # Beta is drawn by how many bags show each colour, which is close for any alpha.
        guess = 1 + (counts > 0).sum(0) / 2
        gammas = gammaincinv(guess, qmc.Sobol(len(guess), rng=0).random(_DRAWS))
        betas = gammas / gammas.sum(1, keepdims=True)
        self._pseudocounts = _ALPHAS[:, None, None] * betas
        log_weights = (np.log(_ALPHAS) - _ALPHAS)[:, None] - np.log(betas) @ (guess - 1)
        for bag, repeats in zip(*np.unique(counts, axis=0, return_counts=True), strict=True):
            log_weights += repeats * _log_chance(bag, self._pseudocounts)
        self._log_weights = log_weights

    @property
    def alpha(self) -> float:
        """The posterior mean."""
        return float(softmax(logsumexp(self._log_weights, 1)) @ _ALPHAS)

    def next_colour(self, drawn: Int[np.ndarray, " colours"]) -> Float[np.ndarray, " colours"]:
        """From a new bag, out of which these counts have been drawn."""
        after = self._pseudocounts + drawn
        weights = softmax(self._log_weights + _log_chance(np.asarray(drawn), self._pseudocounts))
        return np.tensordot(weights, after / after.sum(-1, keepdims=True))


def shape_bias(
    named: Int[np.ndarray, "words objects features"],
    example: Int[np.ndarray, " features"],
    choices: Int[np.ndarray, "choices features"],
) -> Float[np.ndarray, " choices"]:
    """Which choice a new word also names. Each feature is a colour, with its own alpha."""
    named, choices, odds = np.asarray(named), np.asarray(choices), np.ones(len(choices))
    for feature, own in enumerate(example):
        values = np.eye(
            1 + max(named[..., feature].max(initial=0), choices[:, feature].max(), own), dtype=int
        )
        bags = Bags(values[named[..., feature]].sum(1))
        odds *= (bags.next_colour(values[own]) / bags.next_colour(0 * values[own]))[
            choices[:, feature]
        ]
    return odds / odds.sum()
