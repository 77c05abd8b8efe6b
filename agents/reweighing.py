"""`hybrid` for a hidden state that seldom changes: the model weighs what the network draws."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jaxtyping import Array, PRNGKeyArray

from ..world_models import Evidence, WorldModel, static
from ..world_models.inference import History, Particles, Report, Updater
from ..world_models.inference.particles import IMPOSSIBLE, floor_impossible, normalise
from ..world_models.inference.updater import make_report
from .network import BeliefNetwork, Memory, mixed_draws, mixed_log_density


class Reweighed(NamedTuple):
    particles: Particles
    memory: Memory
    history: History
    log_evidence: Array
    """Of all the readings so far."""


class Reweighing(Updater):
    """Importance sampling, afresh at each step, against the likelihood of every reading so far.

    That is exact for a state that never changes. Otherwise the whole state is taken to be redrawn
    from the prior at `change_rate`, and what came before a change is estimated from the same draws.
    """

    model: WorldModel
    network: BeliefNetwork
    change_rate: float
    count: int = static()
    max_steps: int = static()
    """Readings past this many take the place of the oldest."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Reweighed, Report]:
        history, memory = History.blank(evidence, self.max_steps), self.network.blank_memory()
        blank = Reweighed(None, memory, history, jnp.zeros(()))  # type: ignore[arg-type]
        return self.update(key, blank, evidence)

    def update(
        self, key: PRNGKeyArray, belief: Reweighed, evidence: Evidence
    ) -> tuple[Reweighed, Report]:
        source_key, prior_key, network_key = jax.random.split(key, 3)
        memory = self.network.advance(belief.memory, evidence)
        history = belief.history.after(evidence)

        model, given = self.model, evidence.given
        states = mixed_draws(
            source_key,
            jax.vmap(model.sample_prior, (0, None))(jax.random.split(prior_key, self.count), given),
            self.network.sample(network_key, memory, self.count),
        )
        log_prior = jax.vmap(model.prior_log_density, (0, None))(states, given)
        log_learnt = jax.vmap(self.network.log_density, (None, 0))(memory, states)
        fresh = log_prior - mixed_log_density(log_prior, log_learnt) - math.log(self.count)

        def weigh(log_weights: Array, past: Evidence) -> Array:
            changed = jnp.log(self.change_rate) + logsumexp(log_weights) + fresh
            log_weights = jnp.logaddexp(jnp.log1p(-self.change_rate) + log_weights, changed)
            return log_weights + model.log_likelihoods(states, past)

        log_weights, log_evidence = normalise(floor_impossible(history.fold(weigh, fresh)))
        unexplained, evaluations = log_evidence < IMPOSSIBLE / 2, self.count * history.seen
        report = make_report(log_evidence - belief.log_evidence, unexplained, evaluations)
        return Reweighed(Particles(states, log_weights), memory, history, log_evidence), report

    def particles(self, belief: Reweighed) -> Particles:
        return belief.particles

    def hypotheses(self, key: PRNGKeyArray, belief: Reweighed, count: int) -> Particles:
        return belief.particles
