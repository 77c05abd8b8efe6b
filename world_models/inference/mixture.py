"""A particle filter that keeps look-alike explanations alive, and notices when it is lost.

One cloud of particles cannot hold two equally good explanations for long: resampling soon starves
one of them. Here each mode is filtered on its own and weighed by its evidence (Vermaak, Doucet and
Pérez 2003), so work is spent only on as many modes as there are.

The filtered model has one more event than `WorldModel` states: with a tiny probability a step, the
state is drawn afresh from the prior. No affordable set of particles would sample that event, so it
is searched for only when the controller raises an alarm. What the search finds joins the mixture at
its posterior odds, and the next readings settle the matter.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..model import Evidence, State, WorldModel
from ..queries import Query, squared_gap
from ..trees import static, take
from .controller import Controller, Watch
from .modes import Modes, heaviest_of, merge_coinciding, split_into_modes
from .particles import (
    IMPOSSIBLE,
    Particles,
    equally_weighted,
    floor_impossible,
    most_probable,
    normalise,
    resample,
)
from .smc import Sampler
from .updater import Report, Updater, make_report

_DROPPED_BELOW = -12.0
"""The log-odds against the heaviest mode under which a mode without grace is dropped."""
_TIED_ABOVE = -4.0
"""Log-odds that sampling error alone could have brought about."""
_USUAL_SHORTFALL, _GREATEST_SHORTFALL = 4.0, 20.0
"""The range of surprise, in nats, over which the allowance for sampling error grows."""
_DECISIVE = 100.0
_GRACE_STEPS = 6
"""How long a light mode is kept after it is found, or after it last gained `_CLEAR_GAIN` nats."""
_CLEAR_GAIN = 2.0
_LEADER_MARGIN = 1.0
"""The nats by which a mode must outweigh the leader to replace it, so that ties do not flicker."""


class MixtureBelief(NamedTuple):
    modes: Modes
    leader: Int[Array, ""]
    watch: Watch


class MixtureFilter(Updater):
    """Its savings are real only outside `vmap`, under which every branch and loop runs in full."""

    model: WorldModel
    first: Sampler
    """Explains an episode's first reading."""
    track: Sampler
    """Follows one mode."""
    search: Sampler
    """Explains one reading from the prior."""
    controller: Controller
    restart_rate: float
    """The probability a step that the state is drawn afresh."""
    sampling_error: float = 10.0
    """About how many nats one particle's estimate of a reading's evidence is out."""
    pooled: tuple[str, ...] = static(default=())
    """Fields of the state, such as a sensor's noise, that are alike in all modes.
    Half of each mode's values are redrawn from the whole belief before every step. Otherwise
    resampling leaves each mode with one guess of its own, and the luckiest guess wins."""
    slots: int = static(default=12)
    apart: float = static(default=20.0)
    """How many of the queries' resolutions apart states must be to belong to different modes."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[MixtureBelief, Report]:
        modes, report = self._explain(self.first, key, evidence)
        return MixtureBelief(modes, modes.log_weights.argmax(), self.controller.start()), report

    def update(
        self, key: PRNGKeyArray, belief: MixtureBelief, evidence: Evidence
    ) -> tuple[MixtureBelief, Report]:
        track_key, search_key = jax.random.split(key)
        modes, report = self._track(track_key, belief.modes, evidence)
        leader_was_at = modes.centres[belief.leader]
        shortfall = self.model.typical_log_likelihood(evidence) - report.log_evidence
        watch, is_alarm = self.controller.watch(belief.watch, shortfall)
        modes, report = jax.lax.cond(
            is_alarm,
            lambda: self._search(search_key, modes, report, evidence),
            lambda: (modes, report),
        )
        modes = merge_coinciding(modes, self.model.queries.values(), self.apart / 5)
        # Searching and merging move modes between slots, so the leader is found again by its place.
        is_contender = modes.log_weights > modes.log_weights.max() - _LEADER_MARGIN
        gaps = jnp.where(is_contender, squared_gap(modes.centres.T, leader_was_at), jnp.inf)
        leader = jnp.where(gaps.min() < self.apart**2, gaps.argmin(), modes.log_weights.argmax())
        return MixtureBelief(modes, leader, watch), report

    def particles(self, belief: MixtureBelief) -> Particles:
        return belief.modes.flattened()

    def sample(self, key: PRNGKeyArray, belief: MixtureBelief, count: int) -> State:
        return belief.modes.sample(key, count)

    def best_guess(
        self, key: PRNGKeyArray, belief: MixtureBelief, queries: Iterable[Query]
    ) -> State:
        leading = equally_weighted(take(belief.modes.states, belief.leader))
        return most_probable(key, leading, queries)

    def _explain(
        self, sampler: Sampler, key: PRNGKeyArray, evidence: Evidence
    ) -> tuple[Modes, Report]:
        run_key, split_key = jax.random.split(key)
        particles, report = sampler.run(self.model, run_key, None, evidence)
        queries = self.model.queries.values()
        modes = split_into_modes(
            split_key, particles, queries, self.slots, self.track.count, self.apart
        )
        return modes, report

    def _track(self, key: PRNGKeyArray, modes: Modes, evidence: Evidence) -> tuple[Modes, Report]:
        """Filter every live mode, and weigh each by how well it foresaw the reading."""
        live_first = jnp.argsort(~modes.is_live)
        key, pool_key = jax.random.split(key)
        pool = modes.sample(pool_key, modes.size // 2)

        def with_pool(states: State) -> State:
            def deal(own: Array, pooled: Array) -> Array:
                return own.at[1::2].set(pooled)

            for name in self.pooled:
                dealt = jax.tree.map(deal, getattr(states, name), getattr(pool, name))
                states = states._replace(**{name: dealt})
            return states

        def track_one(turn: Array, carry: tuple[Modes, Array, Array]) -> tuple[Modes, Array, Array]:
            modes, log_evidences, evaluations = carry
            slot = live_first[turn]
            run_key, resample_key = jax.random.split(jax.random.fold_in(key, turn))
            previous = equally_weighted(with_pool(take(modes.states, slot)))
            particles, report = self.track.run(self.model, run_key, previous, evidence)
            states = resample(resample_key, particles, modes.size).states
            return (
                modes.with_mode(slot, states, self.model.queries.values()),
                log_evidences.at[slot].set(floor_impossible(report.log_evidence)),
                evaluations + report.evaluations,
            )

        carry = modes, jnp.full(self.slots, IMPOSSIBLE, float), jnp.zeros((), jnp.int32)
        modes, log_evidences, evaluations = jax.lax.fori_loop(
            0, modes.is_live.sum(), track_one, carry
        )
        unexplained = log_evidences.max() <= IMPOSSIBLE
        log_evidence = logsumexp(modes.log_weights + log_evidences)
        shortfall = self.model.typical_log_likelihood(evidence) - log_evidences.max()
        modes = self._reweigh(modes, jnp.where(unexplained, 0.0, log_evidences), shortfall)
        return modes, make_report(log_evidence, unexplained, evaluations)

    def _reweigh(
        self, modes: Modes, log_evidences: Float[Array, " slots"], shortfall: Float[Array, ""]
    ) -> Modes:
        """Bayes' rule over the modes, discounting differences that are within sampling error.

        Two exact look-alikes would otherwise drift apart until one was ruled out. The error is
        greatest when even the best mode was surprised, since a sampler may then find the rare
        explanation in one mode and miss it in another. Near ties also creep back to even, since
        the search's own error is in them. Both corrections vanish as the particles grow in number.
        """
        error = self.sampling_error / math.sqrt(modes.size)
        allowance = error * (1 + jnp.clip(shortfall - _USUAL_SHORTFALL, 0.0, _GREATEST_SHORTFALL))
        gains = jnp.minimum(log_evidences - log_evidences.max() + allowance, 0.0)
        log_weights, mean_gain = normalise(modes.log_weights + gains)
        log_odds = log_weights - log_weights.max()
        log_odds = jnp.where(log_odds > _TIED_ABOVE, jnp.minimum(log_odds + error / 2, 0), log_odds)

        grace = jnp.where(gains > mean_gain + _CLEAR_GAIN, _GRACE_STEPS, modes.grace - 1)
        is_kept = modes.is_live & ((log_odds > _DROPPED_BELOW) | (grace > 0))
        log_odds = floor_impossible(jnp.where(is_kept, log_odds, IMPOSSIBLE))
        return modes._replace(log_weights=log_odds, grace=grace).normalised()

    def _search(
        self, key: PRNGKeyArray, modes: Modes, tracked: Report, evidence: Evidence
    ) -> tuple[Modes, Report]:
        """Add the modes that would explain the reading if the state had just been drawn afresh."""
        found, searched = self._explain(self.search, key, evidence)
        # Where tracking explained nothing, a finite lead keeps the found modes' weights distinct.
        log_ratio = jnp.nan_to_num(searched.log_evidence - tracked.log_evidence, nan=-jnp.inf)
        log_odds = jnp.minimum(jnp.log(self.restart_rate) + log_ratio, _DECISIVE)
        found = found._replace(
            log_weights=floor_impossible(found.log_weights + log_odds),
            grace=jnp.full_like(found.grace, _GRACE_STEPS),
        )
        return heaviest_of(modes, found).normalised(), make_report(
            jnp.logaddexp(tracked.log_evidence, jnp.log(self.restart_rate) + searched.log_evidence),
            tracked.unexplained & searched.unexplained,
            tracked.evaluations + searched.evaluations,
        )
