"""Scores of a belief against the truth, from samples alone, so that all agents are judged alike."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import State
from ..queries import Answer, Query, squared_gap

FLOOR_SHARE = 1e-3
"""The share of every belief that the log score spreads evenly, so that one miss stays finite."""
_PAIRED_SAMPLES = 128


class Scores(NamedTuple):
    energy_score: Float[Array, ""]
    """E|X - truth| - E|X - X'| / 2, in the query's unit. Lower is better."""
    log_score: Float[Array, ""]
    """The log-density of the truth at the query's resolution, in nats. Higher is better."""
    coverage90: Float[Array, ""]
    """One if the truth lies in the belief's densest 90%, else zero."""
    density_rank: Float[Array, ""]
    """The share of the belief that is sparser than where the truth lies."""
    rank: Float[Array, ""]
    """The share of it that is below the truth, in a component chosen at random. If the belief is
    right, this and the last are uniform from 0 to 1 (Talts and others 2018)."""


def score_belief(key: PRNGKeyArray, query: Query, samples: State, truth: State) -> Scores:
    """Score equally weighted samples of a belief on one query."""
    blur_key, tie_key = jax.random.split(key)
    drawn, true = query.read(samples), query.read(truth)
    # The scores that compare every pair of samples make do with fewer of them. Chosen at random,
    # those are as good as independent even if the whole set was spread evenly on purpose.
    order = jax.random.permutation(jax.random.fold_in(key, 2), drawn.shape[1])
    few = drawn[:, order[:_PAIRED_SAMPLES]]
    count = few.shape[1]

    to_truth = query.distance(drawn, true[:, None]).mean()
    between = query.distance(few[:, :, None], few[:, None, :]).sum() / (count * (count - 1))

    # The kernel blurs the belief. Blurring the truth alike keeps the score proper.
    density = query.kernel(query.blur(blur_key, true)[:, None], drawn).mean()
    log_score = jnp.log((1 - FLOOR_SHARE) * density + FLOOR_SHARE / query.volume)

    # If the belief is right, the truth is one more sample, so its rank by density is uniform.
    # A kernel with heavy tails still ranks points that are many resolutions from any other.
    pooled = query.embed(jnp.concatenate([true[:, None], few], axis=1))
    nearness = (1 + squared_gap(pooled[:, :, None], pooled[:, None, :]) / 4) ** -2
    densities = nearness.sum(1, where=~jnp.eye(count + 1, dtype=bool))
    density_rank = _rank_of_first(tie_key, densities, 1e-5)
    component_key, component_tie_key = jax.random.split(jax.random.fold_in(key, 3))
    rank = _rank_of_first(component_tie_key, jax.random.choice(component_key, pooled), 0.0)
    is_covered = (density_rank > 0.1).astype(float)
    return Scores(to_truth - between / 2, log_score, is_covered, density_rank, rank)


def _rank_of_first(key: PRNGKeyArray, values: Float[Array, " n"], rounding: float) -> Array:
    """As a share, with ties broken at random."""
    is_tied = jnp.isclose(values, values[0], rtol=rounding, atol=0.0)
    below = jnp.sum((values < values[0]) & ~is_tied)
    return (below + jax.random.uniform(key) * is_tied.sum()) / len(values)


def energy_distance(query: Query, ours: Answer, theirs: Answer) -> Float[Array, ""]:
    """Between two beliefs, from independent samples of each. It averages zero if they agree."""

    def mean_gap(a: Answer, b: Answer) -> Array:
        gaps = query.distance(a[:, :, None], b[:, None, :])
        return gaps.sum() / (gaps.size - (a is b) * len(gaps))

    return mean_gap(ours, theirs) - (mean_gap(ours, ours) + mean_gap(theirs, theirs)) / 2
