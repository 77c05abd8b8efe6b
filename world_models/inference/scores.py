"""Scores of a belief against the truth, from samples alone, so that all agents are judged alike."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import State
from ..queries import Query, squared_gap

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
    is_tied = jnp.isclose(densities, densities[0], rtol=1e-5, atol=0.0)
    sparser = jnp.sum((densities < densities[0]) & ~is_tied)
    rank = (sparser + jax.random.uniform(tie_key) * is_tied.sum()) / (count + 1)

    return Scores(to_truth - between / 2, log_score, (rank > 0.1).astype(float))
