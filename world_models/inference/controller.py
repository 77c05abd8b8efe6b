"""A filter that thinks harder only when the model explains its readings badly.

The model it filters has one more event than `WorldModel` states: with a tiny probability a step,
the state is drawn afresh from the prior. No affordable set of particles would ever sample that
event, so it is looked for only when the fit is poor. What the search finds becomes a *rival*
belief, filtered beside the incumbent at its posterior odds until the readings settle between them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence
from ..trees import Struct, select, take
from .particles import Particles, floor_impossible, mix, resample
from .smc import ParticleFilter, Sampler
from .updater import Report, Updater, make_report

_ADMITTED_LOG_ODDS = 0.0
"""A rival that reaches these odds is mixed into the belief."""


class Controller(Struct):
    """When to search, and how long to hear a rival out."""

    log_restart: float
    """log of the probability a step that the state is drawn afresh."""
    tolerance: float
    """By how many nats a reading's evidence may fall short of the typical before a search."""
    hearing: int = 6
    """How many steps a rival is followed after it last gained on the incumbent."""
    max_pause: int = 32
    """While the fit stays poor, the pause between searches doubles up to this many steps."""


class ControlledBelief(NamedTuple):
    incumbent: Particles
    rival: Particles
    rival_log_odds: Float[Array, ""]
    hearing_left: Int[Array, ""]
    """Steps for which the rival is still followed; zero when there is none."""
    pause: Int[Array, ""]
    """Steps that must lie between the last search and the next."""
    since_search: Int[Array, ""]


class ControlledFilter(Updater):
    """A particle filter that notices when it is lost, and finds itself again.

    The saving is real only outside `vmap`, under which every branch runs.
    """

    filter: ParticleFilter
    search: Sampler
    """Explains one reading from scratch."""
    controller: Controller

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[ControlledBelief, Report]:
        particles, report = self.filter.start(key, evidence)
        zero = jnp.zeros((), jnp.int32)
        return ControlledBelief(particles, particles, jnp.zeros(()), zero, zero, zero), report

    def update(
        self, key: PRNGKeyArray, belief: ControlledBelief, evidence: Evidence
    ) -> tuple[ControlledBelief, Report]:
        track_key, search_key, admit_key = jax.random.split(key, 3)
        belief, report = self._track(track_key, belief, evidence)

        typical = self.filter.model.typical_log_likelihood(evidence)
        fits_badly = report.log_evidence < typical - self.controller.tolerance
        belief = belief._replace(
            pause=jnp.where(fits_badly, belief.pause, jnp.maximum(belief.pause - 1, 0)),
            since_search=belief.since_search + 1,
        )
        belief, report = jax.lax.cond(
            fits_badly & (belief.since_search > belief.pause),
            lambda: self._search(search_key, belief, report, evidence),
            lambda: (belief, report),
        )
        has_won = (belief.hearing_left > 0) & (belief.rival_log_odds > _ADMITTED_LOG_ODDS)
        return jax.lax.cond(has_won, lambda: self._admit(admit_key, belief), lambda: belief), report

    def particles(self, belief: ControlledBelief) -> Particles:
        return belief.incumbent

    def _track(
        self, key: PRNGKeyArray, belief: ControlledBelief, evidence: Evidence
    ) -> tuple[ControlledBelief, Report]:
        """Filter the incumbent, and the rival if there is one."""
        has_rival: Bool[Array, ""] = belief.hearing_left > 0

        # A loop of one or two turns compiles the filter once, where a branch would do so twice.
        def advance(
            turn: Array, carry: tuple[Particles, Report]
        ) -> tuple[Particles, Report]:
            turn_key = jax.random.fold_in(key, turn)
            result = self.filter.update(turn_key, take(carry[0], turn), evidence)
            return jax.tree.map(lambda both, one: both.at[turn].set(one), carry, result)

        pair = jax.tree.map(
            lambda *leaves: jnp.stack(leaves),
            (belief.incumbent, make_report()),
            (belief.rival, make_report()),
        )
        particles, reports = jax.lax.fori_loop(0, 1 + has_rival, advance, pair)

        log_evidence = floor_impossible(reports.log_evidence)
        gain = log_evidence[1] - log_evidence[0]
        hearing_left = jnp.where(gain > 2.0, self.controller.hearing, belief.hearing_left - 1)
        belief = belief._replace(
            incumbent=take(particles, 0),
            rival=take(particles, 1),
            rival_log_odds=jnp.where(has_rival, belief.rival_log_odds + gain, 0.0),
            hearing_left=jnp.where(has_rival, hearing_left, 0).astype(jnp.int32),
        )
        return belief, take(reports, 0)._replace(evaluations=reports.evaluations.sum(dtype="int32"))

    def _search(
        self, key: PRNGKeyArray, belief: ControlledBelief, report: Report, evidence: Evidence
    ) -> tuple[ControlledBelief, Report]:
        """Suppose that the state was just drawn afresh. That becomes the rival if it is likelier."""
        run_key, resize_key = jax.random.split(key)
        found, search_report = self.search.run(self.filter.model, run_key, None, evidence)
        log_odds = (
            self.controller.log_restart
            + search_report.log_evidence
            - floor_impossible(report.log_evidence)
        )
        challenged = belief._replace(
            rival=resample(resize_key, found, self.filter.track.count),
            rival_log_odds=log_odds,
            hearing_left=jnp.asarray(self.controller.hearing, jnp.int32),
        )
        to_beat = jnp.where(belief.hearing_left > 0, belief.rival_log_odds, -jnp.inf)
        belief = select(log_odds > to_beat, challenged, belief)._replace(
            pause=jnp.minimum(2 * belief.pause + 1, self.controller.max_pause).astype(jnp.int32),
            since_search=jnp.zeros_like(belief.since_search),
        )
        return belief, report._replace(
            unexplained=report.unexplained & search_report.unexplained,
            evaluations=report.evaluations + search_report.evaluations,
        )

    def _admit(self, key: PRNGKeyArray, belief: ControlledBelief) -> ControlledBelief:
        both = mix(belief.incumbent, belief.rival, belief.rival_log_odds)
        zero = jnp.zeros_like(belief.pause)
        incumbent = resample(key, both, self.filter.track.count)
        return belief._replace(incumbent=incumbent, hearing_left=zero, pause=zero)
