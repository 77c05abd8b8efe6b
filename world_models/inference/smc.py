"""Resample-move sequential Monte Carlo.

A step draws from a proposal and weighs the draws. If that would leave too few effective
particles, the weights are applied in stages, with systematic resampling and Metropolis moves after
each: the SMC sampler of Del Moral, Doucet and Jasra (2006), inside the resample-move filter of
Gilks and Berzuini (2001). An easy reading therefore costs one likelihood a particle, and a
surprising one costs more.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..model import Evidence, State, WorldModel
from ..trees import Struct, static, take
from .mcmc import Chains, metropolis
from .particles import (
    Particles,
    effective_size,
    floor_impossible,
    none_explains,
    normalise,
    pick,
    resample,
)
from .proposals import FromPrior, FromTransition, Proposal
from .updater import Report, Updater, make_report

_STAGE_SHARES = 0.5 ** np.arange(10)
"""The shares of the remaining weight that a stage chooses among."""


class _Annealing(NamedTuple):
    key: PRNGKeyArray
    chains: Chains
    parents: State
    log_weights: Float[Array, " particles"]
    remaining: Float[Array, ""]
    """The power of the importance ratio that the weights still lack."""
    log_evidence: Float[Array, ""]
    stages: Int[Array, ""]


class Sampler(Struct):
    """One step of SMC, and how much it may spend."""

    proposal: Proposal
    count: int = static()
    """How many particles it draws and returns."""
    moves: int = static(default=0)
    """Metropolis moves after each resampling."""
    max_stages: int = static(default=1)
    """More than one is of use only with moves."""
    resample_below: float = static(default=0.5)
    """The effective share of particles under which they are resampled."""

    def run(
        self, model: WorldModel, key: PRNGKeyArray, previous: Particles | None, evidence: Evidence
    ) -> tuple[Particles, Report]:
        """The posterior after `previous` and a reading, or from scratch if `previous` is None."""
        draw_key, anneal_key = jax.random.split(key)
        even = jnp.full(self.count, -math.log(self.count), float)
        parents, log_weights = (None, even) if previous is None else previous

        states = self.proposal.draw(model, draw_key, parents, evidence, self.count)
        chains = self._evaluate(model, states, parents, evidence)
        unexplained = none_explains(log_weights, chains.log_ratio)

        def is_degenerate(run: _Annealing) -> Array:
            size = effective_size(run.log_weights + run.remaining * run.chains.log_ratio)
            return (size < self.resample_below * self.count) & (run.stages < self.max_stages)

        def stage(run: _Annealing) -> _Annealing:
            key, pick_key, move_key = jax.random.split(run.key, 3)
            power = self._next_power(run)
            log_weights, log_gain = normalise(run.log_weights + power * run.chains.log_ratio)
            picked = pick(pick_key, log_weights, self.count)
            chains, parents = take((run.chains, run.parents), picked)
            remaining = run.remaining - power
            if self.moves:
                chains = metropolis(
                    move_key,
                    chains,
                    lambda states: self._evaluate(model, states, parents, evidence),
                    lambda key, states: self.proposal.perturb(
                        model, key, states, parents, evidence
                    ),
                    jnp.full(self.moves, 1.0 - remaining),
                )
            log_evidence = run.log_evidence + log_gain
            return _Annealing(key, chains, parents, even, remaining, log_evidence, run.stages + 1)

        remaining = 1.0 - unexplained.astype(float)
        zero = jnp.zeros((), jnp.int32)
        run = _Annealing(anneal_key, chains, parents, log_weights, remaining, jnp.zeros(()), zero)
        run = jax.lax.while_loop(is_degenerate, stage, run)

        log_weights, log_gain = normalise(run.log_weights + run.remaining * run.chains.log_ratio)
        evaluations = self.count * (1 + self.moves * run.stages)
        return (
            Particles(run.chains.states, floor_impossible(log_weights)),
            make_report(run.log_evidence + log_gain, unexplained, evaluations),
        )

    def _evaluate(
        self, model: WorldModel, states: State, parents: State, evidence: Evidence
    ) -> Chains:
        log_ratio = floor_impossible(self.proposal.log_ratios(model, states, parents, evidence))
        if not self.moves:
            return Chains(states, jnp.zeros_like(log_ratio), log_ratio)
        log_base = self.proposal.log_densities(model, states, parents, evidence)
        return Chains(states, floor_impossible(log_base), log_ratio)

    def _next_power(self, run: _Annealing) -> Float[Array, ""]:
        """The largest step in temperature that keeps a third of the effective particles."""
        if self.max_stages == 1:
            return run.remaining
        powers = run.remaining * _STAGE_SHARES
        sizes = effective_size(run.log_weights + powers[:, None] * run.chains.log_ratio)
        is_gentle = (sizes >= effective_size(run.log_weights) / 3).at[-1].set(True)
        is_last = run.stages == self.max_stages - 1
        return jnp.where(is_last, run.remaining, powers[jnp.argmax(is_gentle)])


class ParticleFilter(Updater):
    """Filtering by SMC. The reports' `log_evidence` sums to an estimate of log p(all readings)."""

    model: WorldModel
    first: Sampler
    """Explains an episode's first reading."""
    track: Sampler
    """Explains each later one, and sets the number of particles that are kept."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Particles, Report]:
        run_key, resize_key = jax.random.split(key)
        particles, report = self.first.run(self.model, run_key, None, evidence)
        return resample(resize_key, particles, self.track.count), report

    def update(
        self, key: PRNGKeyArray, belief: Particles, evidence: Evidence
    ) -> tuple[Particles, Report]:
        return self.track.run(self.model, key, belief, evidence)

    def particles(self, belief: Particles) -> Particles:
        return belief


def bootstrap_filter(
    model: WorldModel, particles: int, resample_below: float = 0.5
) -> ParticleFilter:
    """The filter that needs only the model's samplers and its likelihood."""
    track = Sampler(FromTransition(), particles, resample_below=resample_below)
    return ParticleFilter(model, Sampler(FromPrior(), particles), track)
