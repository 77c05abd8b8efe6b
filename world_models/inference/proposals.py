"""Proposals: where a sampler draws its particles, and how its moves nudge them.

All methods work on whole batches. `parents` holds each particle's previous state, or is `None`
for a proposal that starts afresh.
"""

from typing import Any

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import Evidence, State
from ..trees import Struct

Model = Any
"""A `WorldModel`. Each proposal may ask for its own kind."""


class Proposal(Struct):
    """A distribution q over states, aimed at p(state | parent) p(reading | state)."""

    def draw(
        self, model: Model, key: PRNGKeyArray, parents: State, evidence: Evidence, count: int
    ) -> State:
        raise NotImplementedError

    def log_ratios(
        self, model: Model, states: State, parents: State, evidence: Evidence
    ) -> Float[Array, " states"]:
        """log of target over proposal. The default suits draws from the model itself."""
        return model.log_likelihoods(states, evidence)

    def log_densities(
        self, model: Model, states: State, parents: State, evidence: Evidence
    ) -> Float[Array, " states"]:
        """log q(state). Needed for moves only."""
        raise NotImplementedError

    def perturb(
        self,
        model: Model,
        key: PRNGKeyArray,
        states: State,
        parents: State,
        evidence: Evidence,
    ) -> State:
        """A symmetric random step from each state. Needed for moves only."""
        raise NotImplementedError


class FromPrior(Proposal):
    """Draws from the model's prior."""

    def draw(
        self, model: Model, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> State:
        return jax.vmap(model.sample_prior, (0, None))(jax.random.split(key, count), evidence.given)

    def log_densities(
        self, model: Model, states: State, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        return jax.vmap(model.prior_log_density, (0, None))(states, evidence.given)


class FromTransition(Proposal):
    """Draws from the model's transition, as the bootstrap filter does."""

    def draw(
        self, model: Model, key: PRNGKeyArray, parents: State, evidence: Evidence, count: int
    ) -> State:
        keys = jax.random.split(key, count)
        return jax.vmap(model.sample_transition, (0, 0, None))(keys, parents, evidence.given)

    def log_densities(
        self, model: Model, states: State, parents: State, evidence: Evidence
    ) -> Float[Array, " states"]:
        return jax.vmap(model.transition_log_density, (0, 0, None))(states, parents, evidence.given)
