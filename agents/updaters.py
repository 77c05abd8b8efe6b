"""The updaters of `oracle`, `point` and `amortized`, and the proposal of `hybrid`."""

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from ..world_models import Evidence, WorldModel
from ..world_models.inference import FromPrior, Particles, Proposal, Report, Updater
from ..world_models.inference.particles import equally_weighted
from ..world_models.inference.updater import Belief, make_report
from ..world_models.model import State
from ..world_models.trees import leading_size, repeat
from .network import BeliefNetwork, Memory, mixed_draws, mixed_log_density


class Oracle(Updater):
    """Is handed the hidden state in place of a reading."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[State, Report]:
        return evidence.reading, make_report()

    def update(self, key: PRNGKeyArray, belief: State, evidence: Evidence) -> tuple[State, Report]:
        return self.start(key, evidence)

    def sample(self, key: PRNGKeyArray, belief: State, count: int) -> State:
        return repeat(belief, count)

    def hypotheses(self, key: PRNGKeyArray, belief: State, count: int) -> Particles:
        return equally_weighted(repeat(belief, 1))


class Narrowable(Updater):
    """Keeps another updater's whole belief, and gives out all of it or only its likeliest state.

    The choice is a value rather than a type so that `bayes` and `point` share their compiled code.
    """

    updater: Updater
    model: WorldModel
    is_point: bool

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Belief, Report]:
        return self.updater.start(key, evidence)

    def blank(self) -> Belief | None:
        return self.updater.blank()

    def update(
        self, key: PRNGKeyArray, belief: Belief, evidence: Evidence
    ) -> tuple[Belief, Report]:
        return self.updater.update(key, belief, evidence)

    def sample(self, key: PRNGKeyArray, belief: Belief, count: int) -> State:
        return self._narrowed(key, belief, self.updater.sample(key, belief, count))

    def hypotheses(self, key: PRNGKeyArray, belief: Belief, count: int) -> Particles:
        states, log_weights = self.updater.hypotheses(key, belief, count)
        return Particles(self._narrowed(key, belief, states), log_weights)

    def _narrowed(self, key: PRNGKeyArray, belief: Belief, states: State) -> State:
        def best_guess() -> State:
            best = self.updater.best_guess(key, belief, self.model.queries.values())
            return repeat(best, leading_size(states))

        return jax.lax.cond(self.is_point, best_guess, lambda: states)


class Amortized(Updater):
    """The belief is a network's memory."""

    network: BeliefNetwork

    def blank(self) -> Memory:
        return self.network.blank_memory()

    def update(
        self, key: PRNGKeyArray, belief: Memory, evidence: Evidence
    ) -> tuple[Memory, Report]:
        return self.network.advance(belief, evidence), make_report()

    def sample(self, key: PRNGKeyArray, belief: Memory, count: int) -> State:
        return self.network.sample(key, belief, count)


class FromNetwork(Proposal):
    """Draws what the network makes of this one reading, for a sampler that starts afresh.

    The sampler's target is the model's posterior, whatever the network says.
    """

    network: BeliefNetwork
    prior: FromPrior
    """Also supplies the moves."""

    def _memory(self, model: WorldModel, evidence: Evidence) -> Memory:
        return self.network.advance(self.network.blank_memory(), model.as_first(evidence))

    def draw(
        self, model: WorldModel, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> State:
        source_key, prior_key, network_key = jax.random.split(key, 3)
        return mixed_draws(
            source_key,
            self.prior.draw(model, prior_key, None, evidence, count),
            self.network.sample(network_key, self._memory(model, evidence), count),
        )

    def log_densities(
        self, model: WorldModel, states: State, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        by_network = jax.vmap(self.network.log_density, (None, 0))(
            self._memory(model, evidence), states
        )
        log_prior = self.prior.log_densities(model, states, None, evidence)
        return mixed_log_density(log_prior, by_network)

    def log_ratios(
        self, model: WorldModel, states: State, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        return (
            self.prior.log_densities(model, states, None, evidence)
            + model.log_likelihoods(states, evidence)
            - self.log_densities(model, states, None, evidence)
        )

    def perturb(
        self, model: WorldModel, key: PRNGKeyArray, states: State, parents: None, evidence: Evidence
    ) -> State:
        return self.prior.perturb(model, key, states, None, evidence)
