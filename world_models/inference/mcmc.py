"""Random-walk Metropolis on many chains at once, and an updater made of it alone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..model import Evidence, State, WorldModel
from ..noise import uniforms
from ..trees import select, static
from .history import History
from .particles import IMPOSSIBLE, Particles, floor_impossible, normalise
from .proposals import FromPrior
from .updater import Report, Updater, make_report


class Chains(NamedTuple):
    """States, with the two factors of a tempered density: base times ratio ** temperature."""

    states: State
    log_base: Float[Array, " chains"]
    log_ratio: Float[Array, " chains"]


def metropolis(
    key: PRNGKeyArray,
    chains: Chains,
    evaluate: Callable[[State], Chains],
    perturb: Callable[[PRNGKeyArray, State], State],
    temperatures: Float[Array, " moves"],
) -> Chains:
    """One move of every chain at each temperature, each leaving its tempered density invariant.

    `perturb` must be symmetric. Both functions take the whole batch, so a model can use its
    batched kernel and draw all its noise at once, which a kernel mapped over chains cannot.
    """

    def move(chains: Chains, step: tuple[PRNGKeyArray, Array]) -> tuple[Chains, None]:
        key, temperature = step
        perturb_key, accept_key = jax.random.split(key)
        proposed = evaluate(perturb(perturb_key, chains.states))
        log_gain = proposed.log_base - chains.log_base
        log_gain += temperature * (proposed.log_ratio - chains.log_ratio)
        accepted = jnp.log(uniforms(accept_key, 1, log_gain.shape)[0]) < log_gain
        return select(accepted, proposed, chains), None

    return jax.lax.scan(move, chains, (jax.random.split(key, len(temperatures)), temperatures))[0]


class ChainBelief(NamedTuple):
    states: State
    is_possible: Bool[Array, " chains"]
    """False for a chain that has not yet found a state that the readings allow."""
    history: History


class ChainUpdater(Updater):
    """The posterior of a state that never changes, such as the scene in a still image.

    After each reading the chains are annealed from the prior into the posterior given all readings
    so far, over the first half of their moves, and spend the second half there.
    """

    model: WorldModel
    proposal: FromPrior
    chains: int = static()
    moves: int = static()
    max_readings: int = static()
    """Readings past this many take the place of the oldest."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[ChainBelief, Report]:
        draw_key, move_key = jax.random.split(key)
        belief = ChainBelief(
            self.proposal.draw(self.model, draw_key, None, evidence, self.chains),
            jnp.ones(self.chains, bool),
            History.blank(evidence, self.max_readings),
        )
        return self.update(move_key, belief, evidence)

    def update(
        self, key: PRNGKeyArray, belief: ChainBelief, evidence: Evidence
    ) -> tuple[ChainBelief, Report]:
        history = belief.history.after(evidence)

        def evaluate(states: State) -> Chains:
            log_prior = self.proposal.log_densities(self.model, states, None, evidence)
            of_reading = partial(self.model.log_likelihoods, states)
            log_likelihood = history.total(of_reading, (self.chains,))
            return Chains(states, floor_impossible(log_prior), floor_impossible(log_likelihood))

        def perturb(key: PRNGKeyArray, states: State) -> State:
            return self.proposal.perturb(self.model, key, states, None, evidence)

        temperatures = jnp.minimum(jnp.geomspace(1e-3, 1e3, self.moves), 1.0)
        chains = metropolis(key, evaluate(belief.states), evaluate, perturb, temperatures)
        is_possible = chains.log_ratio > IMPOSSIBLE
        unexplained = ~is_possible.any()
        readings = jnp.minimum(history.seen, self.max_readings)
        evaluations = self.chains * (self.moves + 1) * readings
        return (
            select(unexplained, belief, ChainBelief(chains.states, is_possible, history)),
            make_report(unexplained=unexplained, evaluations=evaluations),
        )

    def particles(self, belief: ChainBelief) -> Particles:
        return Particles(
            belief.states, normalise(jnp.where(belief.is_possible, 0.0, IMPOSSIBLE))[0]
        )
