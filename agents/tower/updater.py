"""The belief of `bayes` and `hybrid`: chains that start from nothing, or from the network."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.inference import Particles, Report, Updater
from ...world_models.inference.particles import equally_weighted, normalise, pick
from ...world_models.inference.updater import make_report
from ...world_models.tower.model import PIXELS, SIDES, TowerModel, as_image
from ...world_models.tower.stacking import SLOTS, Blocks, no_blocks
from ...world_models.trees import repeat, select, take
from .chains import Pace, Views, log_posterior, sweep
from .network import Fused, TowerNetwork

_EARLY_TRUST = 0.33
"""The likelihood's power while burning in."""
_RESAMPLING_TRUST = 0.04
"""Chains are resampled gently, since one that is behind may only need refining."""
_REVEALING, _FOOT_ROW = 0.8, 54
"""With no guess to start from, the picture is uncovered from this row upwards over this share of
the burn-in. A block is then explained after what it rests on, and so at the right distance."""
_GUESS_SCATTER = 0.3
_KEPT_SWEEPS = 4


class Scenes(NamedTuple):
    towers: Blocks
    """Axes (sweeps, chains, slots): the chains after each of their last few sweeps."""
    views: Views
    memory: Fused | None


class InverseGraphics(Updater):
    """After each new view, `searching` sweeps burn in and `mixing` sweeps sample the posterior."""

    model: TowerModel
    network: TowerNetwork | None
    searching: int
    mixing: int
    chains: int = static()

    def blank(self) -> Scenes:
        views = Views(jnp.zeros((SIDES, 3, PIXELS, PIXELS)), jnp.zeros((), jnp.int32))
        towers = repeat(repeat(no_blocks(), self.chains), _KEPT_SWEEPS)
        return Scenes(towers, views, None if self.network is None else self.network.blank_memory())

    def update(
        self, key: PRNGKeyArray, belief: Scenes, evidence: Evidence
    ) -> tuple[Scenes, Report]:
        is_new = evidence.given >= belief.views.seen
        belief = jax.lax.cond(
            is_new, lambda: self._with_view(key, belief, evidence), lambda: belief
        )
        visits = is_new * self.chains * SLOTS * (self.searching + self.mixing)
        return belief, make_report(evaluations=visits)

    def particles(self, belief: Scenes) -> Particles:
        return equally_weighted(jax.tree.map(lambda leaf: leaf.reshape(-1, SLOTS), belief.towers))

    def _with_view(self, key: PRNGKeyArray, belief: Scenes, evidence: Evidence) -> Scenes:
        guess_key, sweeps_key = jax.random.split(key)
        images, seen = belief.views
        is_blind = (seen == 0) & (self.network is None)
        all_views = Views(images.at[seen].set(as_image(evidence.reading)), seen + 1)
        towers, memory = take(belief.towers, 0), belief.memory
        if self.network is not None and memory is not None:
            memory = self.network.advance(memory, evidence)
            guesses = self.network.sample(guess_key, memory, self.chains, _GUESS_SCATTER)
            towers = select((seen > 0) & (np.arange(self.chains) % 2 == 1), towers, guesses)

        def one_sweep(turn: Array, kept: Blocks) -> Blocks:
            pick_key, *keys = jax.random.split(
                jax.random.fold_in(sweeps_key, turn), 1 + self.chains
            )
            is_burning_in, left = turn < self.searching, self.searching + self.mixing - turn
            trust = jnp.where(is_burning_in, _EARLY_TRUST, 1.0)
            leaps = is_burning_in | (left % 3 == 0)
            share = jnp.where(is_blind, (turn + 1) / (_REVEALING * self.searching), 1.0)
            views = _foot_of(all_views, jnp.where(is_burning_in, share, 1.0))
            towers = jax.vmap(sweep, (None, 0, 0, None, None))(
                self.model, jnp.stack(keys), take(kept, 0), views, Pace(trust, leaps, is_burning_in)
            )

            def resampled() -> Blocks:
                power = jnp.where(is_burning_in, _RESAMPLING_TRUST, 4 * _RESAMPLING_TRUST)
                scores = jax.vmap(log_posterior, (None, 0, None, None))(
                    self.model, towers, views, trust
                )
                return take(
                    towers, pick(pick_key, normalise(scores * power / trust)[0], self.chains)
                )

            is_choosing = (turn <= self.searching) & (self.chains > 1)
            towers = repeat(jax.lax.cond(is_choosing, resampled, lambda: towers), _KEPT_SWEEPS)
            older = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, 0), kept)
            return select(
                (np.arange(_KEPT_SWEEPS) == 0) | (turn <= self.searching + 1), towers, older
            )

        kept = jax.lax.fori_loop(
            0, self.searching + self.mixing, one_sweep, repeat(towers, _KEPT_SWEEPS)
        )
        return Scenes(kept, all_views, memory)


def _foot_of(views: Views, share: Array) -> Views:
    """Only the lowest `share` of the rows in which a tower may be seen. The rest fit no scene."""
    is_hidden = np.arange(PIXELS)[:, None] < _FOOT_ROW * (1 - share)
    return views._replace(images=jnp.where(is_hidden, 10.0, views.images))
