"""Scores of a belief against the truth, from samples alone, so that all agents are judged alike."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import State
from ..queries import Query

FLOOR_SHARE = 1e-3
"""The share of every belief that the log score spreads evenly, so that one miss stays finite."""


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
    count = drawn.shape[1]

    to_truth = query.distance(drawn, true[:, None]).mean()
    between = query.distance(drawn[:, :, None], drawn[:, None, :]).sum() / (count * (count - 1))

    # The kernel blurs the belief. Blurring the truth alike keeps the score proper.
    density = query.kernel(query.blur(blur_key, true)[:, None], drawn).mean()
    log_score = jnp.log((1 - FLOOR_SHARE) * density + FLOOR_SHARE / query.volume)

    # If the belief is right, the truth is one more sample, so its rank by density is uniform.
    pooled = jnp.concatenate([true[:, None], drawn], axis=1)
    nearness = query.kernel(pooled[:, :, None], pooled[:, None, :])
    densities = nearness.sum(1)
    is_tied = jnp.isclose(densities, densities[0], rtol=1e-6, atol=0.0)
    sparser = jnp.sum((densities < densities[0]) & ~is_tied)
    rank = (sparser + jax.random.uniform(tie_key) * is_tied.sum()) / (count + 1)

    return Scores(to_truth - between / 2, log_score, (rank > 0.1).astype(float))
