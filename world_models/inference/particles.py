"""A weighted set of states: the form in which every belief reaches a planner."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import State
from ..queries import Query, features, squared_gap
from ..trees import leading_size, take

IMPOSSIBLE = -1e30
"""Stands for a log-probability of minus infinity, which gives NaN when multiplied by zero."""

_CANDIDATES = 32
_NEAR = 4.0
"""The width, in resolutions, over which `most_probable` gathers probability."""


class Particles(NamedTuple):
    """Samples, or an exact table."""

    states: State
    log_weights: Float[Array, " particles"]
    """Normalised: their exponentials sum to one."""

    @property
    def weights(self) -> Float[Array, " particles"]:
        return jnp.exp(self.log_weights)


def equally_weighted(states: State) -> Particles:
    count = leading_size(states)
    return Particles(states, jnp.full(count, -math.log(count), float))


def floor_impossible(log_values: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Replace minus infinity and NaN by `IMPOSSIBLE`."""
    return jnp.where(log_values > IMPOSSIBLE, log_values, IMPOSSIBLE)


def normalise(log_weights: Float[Array, " n"]) -> tuple[Float[Array, " n"], Float[Array, ""]]:
    """Normalised log-weights, and the log of the sum they had."""
    # Subtracting the peak first keeps the sum at one when the weights are hugely negative.
    peak = log_weights.max()
    log_total = logsumexp(log_weights - peak)
    return log_weights - peak - log_total, peak + log_total


def none_explains(
    log_weights: Float[Array, " n"], log_ratios: Float[Array, " n"]
) -> Bool[Array, ""]:
    """Whether multiplying the weights by the ratios leaves no weight at all."""
    return ~jnp.any(log_weights + log_ratios > IMPOSSIBLE / 2)


def effective_size(log_weights: Float[Array, "*batch n"]) -> Float[Array, "*batch"]:
    """Kish's effective sample size, of weights that need not be normalised."""
    weights = jnp.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights.sum(-1) ** 2 / (weights**2).sum(-1)


def pick(key: PRNGKeyArray, log_weights: Float[Array, " n"], count: int) -> Int[Array, " count"]:
    """Indices by systematic resampling. One of zero weight is never picked."""
    # Importing blackjax is slow, and makes arrays: that starts JAX, and must not join a trace.
    with jax.ensure_compile_time_eval():
        from blackjax.smc.resampling import systematic

    picked = systematic(key, jnp.exp(log_weights), count)
    # Rounding can leave the weights' sum short of one, and the last pick past the true end.
    return jnp.where(log_weights[picked] > IMPOSSIBLE / 2, picked, jnp.argmax(log_weights))


def resample(key: PRNGKeyArray, particles: Particles, count: int) -> Particles:
    return equally_weighted(take(particles.states, pick(key, particles.log_weights, count)))


def most_probable(key: PRNGKeyArray, particles: Particles, queries: Iterable[Query]) -> State:
    """The state with the most probability near it, as the queries measure nearness.

    The heaviest particle would be a poor answer: after resampling all weigh the same.
    """
    picked = pick(key, particles.log_weights, _CANDIDATES).at[0].set(particles.log_weights.argmax())
    points = features(queries, particles.states)
    nearness = jnp.exp(-0.5 * squared_gap(points[:, picked, None], points[:, None]) / _NEAR**2)
    return take(particles.states, picked[jnp.argmax(nearness @ particles.weights)])
