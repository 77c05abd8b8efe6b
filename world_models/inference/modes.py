"""A belief kept as separate modes, each with its own particles and its own weight."""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import State
from ..queries import Query, features, squared_gap
from ..trees import concatenate, select, take
from .particles import IMPOSSIBLE, Particles, floor_impossible, normalise, pick

_GOLDEN = (5**0.5 - 1) / 2


class Modes(NamedTuple):
    """A fixed number of slots, of which the empty have the log-weight `IMPOSSIBLE`."""

    states: State
    """Equally weighted particles, with leading axes (slots, particles)."""
    log_weights: Float[Array, " slots"]
    centres: Float[Array, "slots features"]
    """Each mode's mean in the queries' features."""
    grace: Int[Array, " slots"]
    """Steps for which a mode is kept however little it weighs."""

    @property
    def is_live(self) -> Bool[Array, " slots"]:
        return self.log_weights > IMPOSSIBLE / 2

    @property
    def size(self) -> int:
        """Particles in each mode."""
        return jax.tree.leaves(self.states)[0].shape[1]

    def flattened(self) -> Particles:
        states = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), self.states)
        return Particles(states, jnp.repeat(self.log_weights - np.log(self.size).item(), self.size))

    def sample(self, key: PRNGKeyArray, count: int) -> State:
        slot_key, offset_key = jax.random.split(key)
        slots = pick(slot_key, self.log_weights, count)
        within = (_scattered(count, jax.random.uniform(offset_key)) * self.size).astype(jnp.int32)
        return take(self.states, (slots, within))

    def with_mode(self, slot: Int[Array, ""], states: State, queries: Collection[Query]) -> "Modes":
        """These modes with one slot's particles replaced."""
        return self._replace(
            states=jax.tree.map(lambda old, new: old.at[slot].set(new), self.states, states),
            centres=self.centres.at[slot].set(features(queries, states).mean(1)),
        )

    def normalised(self) -> "Modes":
        return self._replace(log_weights=floor_impossible(normalise(self.log_weights)[0]))


def split_into_modes(
    key: PRNGKeyArray,
    particles: Particles,
    queries: Collection[Query],
    slots: int,
    size: int,
    radius: float,
) -> Modes:
    """Group particles within `radius` resolutions of a seed. The last slot takes the rest."""
    points, weights = features(queries, particles.states), particles.weights

    def gather_mode(is_left: Array, slot: Array) -> tuple[Array, tuple[Array, ...]]:
        seed_key, pick_key = jax.random.split(jax.random.fold_in(key, slot))
        # A seed drawn by weight tends to fall in the heaviest mode that is left.
        seed = jax.random.choice(seed_key, len(weights), p=weights * is_left)
        is_near = squared_gap(points, points[:, seed]) < radius**2
        is_member = is_left & (is_near | (slot == slots - 1))
        log_weights, log_mass = normalise(jnp.where(is_member, particles.log_weights, IMPOSSIBLE))
        picked = pick(pick_key, log_weights, size)
        return is_left & ~is_member, (picked, log_mass, points[:, picked].mean(1))

    _, (picked, log_masses, centres) = jax.lax.scan(gather_mode, weights > 0, jnp.arange(slots))
    states = take(particles.states, picked)
    return Modes(states, floor_impossible(log_masses), centres, jnp.zeros(slots, jnp.int32))


def heaviest_of(first: Modes, second: Modes) -> Modes:
    """As many of the heaviest modes of both as `first` has slots."""
    both = concatenate(first, second)
    return take(both, jnp.argsort(-both.log_weights)[: len(first.log_weights)])


def merge_coinciding(modes: Modes, queries: Collection[Query], radius: float) -> Modes:
    """Join modes whose centres have come within `radius` resolutions of each other."""

    def gaps(modes: Modes) -> Float[Array, "slots slots"]:
        squared = squared_gap(modes.centres.T[:, :, None], modes.centres.T[:, None])
        return jnp.where(jnp.triu(modes.is_live[:, None] & modes.is_live, 1), squared, jnp.inf)

    def merge_closest(modes: Modes) -> Modes:
        kept, emptied = jnp.divmod(jnp.argmin(gaps(modes)), len(modes.log_weights))
        log_total = jnp.logaddexp(modes.log_weights[kept], modes.log_weights[emptied])
        stays = _scattered(modes.size, 0.5) < jnp.exp(modes.log_weights[kept] - log_total)
        states = select(stays, take(modes.states, kept), take(modes.states, emptied))
        return modes.with_mode(kept, states, queries)._replace(
            log_weights=modes.log_weights.at[kept].set(log_total).at[emptied].set(IMPOSSIBLE),
            grace=modes.grace.at[kept].max(modes.grace[emptied]),
        )

    return jax.lax.while_loop(lambda modes: gaps(modes).min() < radius**2, merge_closest, modes)


def _scattered(count: int, offset: Float[Array, ""] | float) -> Float[Array, " count"]:
    """Numbers from 0 to 1 of which every run is evenly spread, to part related particles."""
    return (jnp.asarray(np.arange(count) * _GOLDEN % 1, float) + offset) % 1
