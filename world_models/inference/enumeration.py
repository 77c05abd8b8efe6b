"""Exact filtering by listing every state: the forward algorithm."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import Evidence, FiniteModel
from .particles import Particles, floor_impossible, none_explains, normalise
from .updater import Report, Updater, make_report


class Enumerator(Updater):
    """The exact posterior of a `FiniteModel`, as a table over all its states."""

    model: FiniteModel

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Particles, Report]:
        states = self.model.all_states(evidence.given)
        log_prior = jax.vmap(self.model.prior_log_density, (0, None))(states, evidence.given)
        return self._condition(log_prior, evidence)

    def update(
        self, key: PRNGKeyArray, belief: Particles, evidence: Evidence
    ) -> tuple[Particles, Report]:
        return self._condition(self.model.predict(belief.log_weights, evidence.given), evidence)

    def particles(self, belief: Particles) -> Particles:
        return belief

    def hypotheses(self, key: PRNGKeyArray, belief: Particles, count: int) -> Particles:
        return belief

    def _condition(
        self, log_prior: Float[Array, " states"], evidence: Evidence
    ) -> tuple[Particles, Report]:
        states = self.model.all_states(evidence.given)
        log_likelihoods = self.model.log_likelihoods(states, evidence)
        unexplained = none_explains(log_prior, log_likelihoods)
        log_joint = log_prior + jnp.where(unexplained, 0.0, log_likelihoods)
        log_weights, log_evidence = normalise(floor_impossible(log_joint))
        return Particles(states, log_weights), make_report(
            log_evidence, unexplained, len(log_prior)
        )
