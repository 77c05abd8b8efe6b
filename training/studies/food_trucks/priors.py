"""The paper's observer with fitted priors, scored on scenarios that the fit never saw.

The paper takes all minds to be equally likely. A variant tilts that prior by two of the features
below, and so has three parameters with the rationality. The prior does not change the likelihood,
so every variant reweighs one posterior.
"""

from functools import partial
from itertools import combinations, compress, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from .data import Experiment
from .settings import FIRST_BELIEFS, TASTES

RATIONALITIES = np.arange(0.5, 10.1, 0.5).tolist()

_LIKING = TASTES - 3.0
_FEATURES = {
    "appetite": _LIKING.sum(1)[:, None],
    "moderation": -(_LIKING**2).sum(1)[:, None],
    "choosiness": _LIKING.var(1)[:, None],
    "doubt": np.log(FIRST_BELIEFS).sum(1),
    "expecting a truck": -FIRST_BELIEFS[:, 2],
    "wishful thinking": _LIKING[:, 1:] @ FIRST_BELIEFS[:, :2].T,
}
"""Over tastes and first beliefs. `doubt` makes the prior on beliefs a symmetric Dirichlet."""
_STRENGTHS = np.arange(-1.5, 1.6, 0.25)
"""Nats for each standard deviation of a feature."""


class Variant(NamedTuple):
    rationality: float
    tilts: dict[str, float]

    def __str__(self) -> str:
        tilts = (f"{name} {strength:+g}" for name, strength in self.tilts.items() if strength)
        return ", ".join([f"beta {self.rationality:g}", *tilts])


class Candidates(NamedTuple):
    variants: list[Variant]
    ratings: Float[np.ndarray, "variants scenarios 6"]

    def untilted(self) -> "Candidates":
        return self._only([not any(variant.tilts.values()) for variant in self.variants])

    def tilted_by(self, *features: str) -> "Candidates":
        return self._only([tuple(variant.tilts) == features for variant in self.variants])

    def cross_validated(self, experiment: Experiment) -> tuple[np.ndarray, dict[str, Variant]]:
        """Each scenario's ratings by a variant chosen on the other groups; and those variants.

        Within the other groups, the pair of features is the one that cross-validates best, and
        its values are those that fit best.
        """
        names, groups = np.unique([s.group for s in experiment.scenarios], return_inverse=True)
        members = (experiment.is_kept & (groups == group) for group in range(len(names)))
        sums = np.stack([_sums(self.ratings[:, used], experiment.people[used]) for used in members])
        pairs = np.unique([str(list(v.tilts)) for v in self.variants], return_inverse=True)[1]
        families = [np.flatnonzero(pairs == pair) for pair in range(pairs.max() + 1)]

        def fitted(family: np.ndarray, used: set[int]) -> int:
            return family[_fit_of(sums[np.c_[list(used)], family].sum(0)).argmax()]

        def held_out_fit(family: np.ndarray, used: set[int]) -> float:
            return float(_fit_of(np.sum([sums[g, fitted(family, used - {g})] for g in used], 0)))

        held_out, chosen = np.empty_like(experiment.people), {}
        for group, name in enumerate(names.tolist()):
            others = set(range(len(names))) - {group}
            best = fitted(max(families, key=partial(held_out_fit, used=others)), others)
            held_out[groups == group] = self.ratings[best, groups == group]
            chosen[name] = self.variants[best]
        return held_out, chosen

    def _only(self, is_kept: list[bool]) -> "Candidates":
        return Candidates(list(compress(self.variants, is_kept)), self.ratings[is_kept])


def make_candidates(
    tables: Float[np.ndarray, "rationalities scenarios tastes beliefs"],
) -> Candidates:
    shape = tables.shape[2:]
    features = {name: np.broadcast_to(f / f.std(), shape).ravel() for name, f in _FEATURES.items()}
    tilts = [
        dict(zip(pair, strengths, strict=True))
        for pair in combinations(features, 2)
        for strengths in product(_STRENGTHS.tolist(), repeat=2)
    ]
    priors = np.array(
        [np.exp(sum(s * features[name] for name, s in t.items())) for t in tilts], np.float32
    )
    outcomes = [
        np.broadcast_to(part, shape).ravel()
        for part in (*(TASTES.T[..., None] + 1), *FIRST_BELIEFS.T, 1)
    ]
    outcomes, ratings = np.array(outcomes, np.float32), []
    for table in tables.reshape(*tables.shape[:2], 1, -1):
        # Minds this unlikely change no sum, and slow the product many times over.
        weighted = np.where(table > 1e-20, table, 0) * outcomes
        sums = (priors @ weighted.reshape(-1, priors.shape[1]).T).reshape(
            len(tilts), -1, len(outcomes)
        )
        ratings.append(sums[..., :-1] / sums[..., -1:])
    return Candidates(
        [Variant(r, t) for r in RATIONALITIES for t in tilts], np.concatenate(ratings)
    )


def correlations(
    ratings: Float[np.ndarray, "*batch scenarios 6"], people: Float[np.ndarray, "scenarios 6"]
) -> Float[np.ndarray, "*batch 2"]:
    """Pearson's r for desires and for beliefs, each over its three ratings of all scenarios."""
    return _correlations_from(_sums(ratings, people))


def _sums(ratings: np.ndarray, people: np.ndarray) -> Float[np.ndarray, "*batch 2 6"]:
    """All that a correlation needs of some scenarios, in a form that adds up over groups."""
    ours, theirs = (
        part.reshape(*part.shape[:-1], 2, 3).astype(float) for part in (ratings, people)
    )
    terms = np.ones_like(theirs), ours, theirs, ours**2, theirs**2, ours * theirs
    return np.stack(np.broadcast_arrays(*(term.sum((-3, -1)) for term in terms)), -1)


def _correlations_from(sums: Float[np.ndarray, "*batch 6"]) -> Float[np.ndarray, "*batch"]:
    x, y, xx, yy, xy = np.moveaxis(sums[..., 1:] / sums[..., :1], -1, 0)
    return (xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2))


def _fit_of(sums: Float[np.ndarray, "*batch 2 6"]) -> Float[np.ndarray, "*batch"]:
    """The paper's own measure: the sum of the two correlations."""
    return _correlations_from(sums).sum(-1)
