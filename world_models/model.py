"""What a generative model must provide.

A model is a hidden Markov model with inputs. Its methods are written for one state and batched
from outside. Each takes `given`: what the agent knows at that step and the model conditions on
without explaining it, such as an action, odometry or a viewpoint.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
from jax.nn import logsumexp
from jaxtyping import Array, Float, PRNGKeyArray

from .queries import Query
from .trees import Struct

State = Any
"""A pytree of arrays. A batch of states has one more leading axis on every leaf."""


class Evidence(NamedTuple):
    """One step's input to inference."""

    given: Any
    """Conditioned on, not explained."""
    reading: Any
    """Explained by the model's likelihood."""


class WorldModel(Struct):
    """Prior, transition and observation of one world."""

    def sample_prior(self, key: PRNGKeyArray, given: Any) -> State:
        raise NotImplementedError

    def sample_transition(self, key: PRNGKeyArray, state: State, given: Any) -> State:
        """The next state. By default nothing moves."""
        return state

    def sample_reading(self, key: PRNGKeyArray, state: State, given: Any) -> Any:
        raise NotImplementedError

    def log_likelihood(self, state: State, evidence: Evidence) -> Float[Array, ""]:
        """log p(reading | state, given)."""
        raise NotImplementedError

    @property
    def queries(self) -> Mapping[str, Query]:
        """The few low-dimensional functions of the state on which beliefs are scored."""
        raise NotImplementedError

    def prior_log_density(self, state: State, given: Any) -> Float[Array, ""]:
        """log p(state | given). Needed for enumeration, MCMC and custom proposals only."""
        raise NotImplementedError

    def transition_log_density(self, state: State, parent: State, given: Any) -> Float[Array, ""]:
        """log p(state | parent, given). Needed for enumeration and MCMC moves only."""
        raise NotImplementedError

    def typical_log_likelihood(self, evidence: Evidence) -> Float[Array, ""]:
        """About what `log_likelihood` comes to when all is well. Needed by `MixtureFilter`."""
        raise NotImplementedError

    def as_first(self, evidence: Evidence) -> Evidence:
        """Evidence as it would stand at an episode's start: with no word of a last step."""
        return evidence

    def log_likelihoods(self, states: State, evidence: Evidence) -> Float[Array, " states"]:
        """`log_likelihood` of a batch. Override it where a batched kernel is faster."""
        return jax.vmap(self.log_likelihood, (0, None))(states, evidence)


class FiniteModel(WorldModel):
    """A model with few enough states to list."""

    def all_states(self, given: Any) -> State:
        """Every state, as a batch whose order is the same at every step."""
        raise NotImplementedError

    def predict(self, log_probs: Float[Array, " states"], given: Any) -> Float[Array, " states"]:
        """Push a table through the transition. Override it where the transition is sparse."""
        states = self.all_states(given)
        from_each_parent = jax.vmap(self.transition_log_density, (None, 0, None))
        log_transition = jax.vmap(from_each_parent, (0, None, None))(states, states, given)
        return logsumexp(log_transition + log_probs, axis=1)
