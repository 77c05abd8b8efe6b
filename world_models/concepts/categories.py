"""One example is enough, once its kind of category is known (Salakhutdinov and others 2012).

Categories fall into super-categories by a Chinese restaurant process. In each feature, those of one
super-category have means that scatter round its own, and share one variance: its metric. The
variances lie on a grid, so that every marginal likelihood is a sum.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp, softmax

_WITHIN = np.geomspace(1e-3, 2, 14)[:, None, None]
_BETWEEN = np.geomspace(1e-2, 1, 6)[None, :, None]
"""Variances of examples about their category, and of categories about their super-category, for
features whose whole variance is one."""


class _Sums(NamedTuple):
    """Over some categories, for each pair of variances and each feature."""

    precision: np.ndarray
    pull: np.ndarray
    log_fit: np.ndarray

    @property
    def log_joint(self) -> Float[np.ndarray, "*groups within between features"]:
        """With the super-category's mean, which is standard normal, summed out."""
        return self.log_fit + 0.5 * (self.pull**2 / (1 + self.precision) - np.log1p(self.precision))

    @property
    def log_evidence(self) -> Float[np.ndarray, "*groups"]:
        return (logsumexp(self.log_joint, (-3, -2)) - np.log(_WITHIN.size * _BETWEEN.size)).sum(-1)


def _sums_of(examples: Float[np.ndarray, "examples features"]) -> np.ndarray:
    count, mean = len(examples), examples.mean(0)
    precision = 1 / (_BETWEEN + _WITHIN / count) + 0 * mean
    scatter = (count - 1) * np.log(2 * np.pi * _WITHIN) + count * examples.var(0) / _WITHIN
    log_fit = np.log(precision / (2 * np.pi * count)) - precision * mean**2 - scatter
    return np.stack([precision, precision * mean, log_fit / 2])


class Categories:
    """Groups the known categories by Gibbs sampling, and keeps the last grouping."""

    def __init__(
        self,
        examples: Float[np.ndarray, "examples features"],
        labels: Int[np.ndarray, " examples"],
        concentration: float = 1.0,
        seed: int = 0,
    ) -> None:
        self._centre, self._scale = examples.mean(0), examples.std(0) + 1e-12
        self._concentration, rng = concentration, np.random.default_rng(seed)
        names, scaled = np.unique(labels), (examples - self._centre) / self._scale
        self._own = np.stack([_sums_of(scaled[labels == name]) for name in names])
        self.groups = np.arange(len(names))
        """The super-category of each category, in the order of their sorted labels."""
        for category in np.tile(np.arange(len(names)), 6):
            self.groups[category] = -1
            self.groups = np.unique(np.append(self.groups, -1), return_inverse=True)[1][:-1] - 1
            chances = self._joining(self._own[category])[0]
            self.groups[category] = rng.choice(len(chances), p=chances)
        self.groups = np.unique(self.groups, return_inverse=True)[1]

    def belonging(self, example: Float[np.ndarray, " features"]) -> Float[np.ndarray, " groups+1"]:
        """The chance that a new category is of each super-category, or last of a new one."""
        return self._joining(_sums_of((example[None] - self._centre) / self._scale))[0]

    def log_density(
        self, example: Float[np.ndarray, " features"], others: Float[np.ndarray, "others features"]
    ) -> Float[np.ndarray, " others"]:
        """Of the others, if they are of the new category of which this is the one example."""
        own, others = ((each - self._centre) / self._scale for each in (example, others))
        chances, groups, joined = self._joining(_sums_of(own[None]))
        # Given the variances, the group foretells the mean, and the example refines it.
        middle, doubt = groups.pull / (1 + groups.precision), 1 / (1 + groups.precision) + _BETWEEN
        gain = doubt / (doubt + _WITHIN)
        means, variances = middle + gain * (own - middle), _WITHIN * (1 + gain)
        weights = softmax(joined.log_joint, (1, 2)) / np.sqrt(2 * np.pi * variances)
        fits = (
            weights * np.exp(-0.5 * (others[:, None, None, None] - means) ** 2 / variances)
        ).sum((2, 3))
        return logsumexp(np.log(fits + 1e-300).sum(-1), 1, chances) - np.log(self._scale).sum()

    def _joining(self, own: np.ndarray) -> tuple[np.ndarray, _Sums, _Sums]:
        members = self.groups == np.arange(self.groups.max() + 2)[:, None]
        sums = np.tensordot(members, self._own, 1)
        groups, joined = (_Sums(*each.swapaxes(0, 1)) for each in (sums, sums + own))
        seats = np.append(members.sum(1)[:-1], self._concentration)
        return softmax(np.log(seats) + joined.log_evidence - groups.log_evidence), groups, joined
