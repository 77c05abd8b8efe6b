"""Which way is up, given the directions in which a frame's planes face.

Each direction is level, upright or neither, and upright ones tend to be square to each other. It
counts once however many pixels show it, so a large wall is no more like a floor than a small one.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..blocks.vectors import frame_around
from ..inference import FromPrior, Proposal
from ..model import Evidence, WorldModel
from ..trees import Struct, take

Up = Float[Array, "*batch 3"]
"""A unit vector in the camera's axes."""

_PITCHES = np.radians([10, 38, 64])
_USUAL_UPS = np.stack([0 * _PITCHES, -np.cos(_PITCHES), -np.sin(_PITCHES)], 1).astype(np.float32)
_USUAL_SPREADS, _USUAL_SHARES = np.array([0.3, 0.5, 0.21]), np.array([0.33, 0.43, 0.24])
"""A camera looks ahead or down, seldom straight down, and is mostly not rolled far."""
_LEVEL, _CEILING, _UPRIGHT, _SLANTED = 0.35, 0.05, 0.48, 0.12
_USUAL_REACH = 1.5
"""Metres, past which a plane is less and less likely to be what the camera is over."""
_OUT_OF_LEVEL, _OUT_OF_PLUMB = math.radians(0.6), math.radians(4.5)
_SQUARE_SHARE = 0.6
_PRIOR_SHARE = 0.25
_SMALL = 0.1
"""The share of the view under which a plane is more often the side of some object."""


class Directions(NamedTuple):
    """Parallel planes are one direction. Largest first, and padded."""

    normals: Float[Array, "directions 3"]
    doubts: Float[Array, " directions"]
    """Radians."""
    shares: Float[Array, " directions"]
    """Of the readings, on its largest plane. Zero for padding."""
    distances: Float[Array, " directions"]
    """To its nearest plane, in metres."""
    is_opposed: Float[Array, " directions"]
    """Whether a plane faces the other way too, as a ceiling does a floor."""


def _density_around(point: Up, centre: ArrayLike, spread: ArrayLike) -> Float[Array, "*batch"]:
    """Von Mises and Fisher's, by the steradian."""
    variance = jnp.square(spread)
    peak = 1 / (2 * math.pi * variance * -jnp.expm1(-2 / variance))
    return peak * jnp.exp(-0.5 * jnp.square(point - centre).sum(-1) / variance)


def _sample_around(key: PRNGKeyArray, centre: Up, spread: ArrayLike) -> Up:
    share, turn = jax.random.uniform(key, (2,), minval=1e-7)
    variance = jnp.square(spread)
    return _at(centre, 1 + variance * jnp.log(share + (1 - share) * jnp.exp(-2 / variance)), turn)


def _at(pole: Up, cosine: Array, turn: Array) -> Up:
    sine, angle = jnp.sqrt(jnp.maximum(1 - cosine**2, 0)), 2 * math.pi * turn
    return jnp.stack([sine * jnp.cos(angle), sine * jnp.sin(angle), cosine]) @ frame_around(pole)


class UprightModel(WorldModel):
    def sample_prior(self, key: PRNGKeyArray, given: None) -> Up:
        kind_key, turn_key = jax.random.split(key)
        kind = jax.random.choice(kind_key, len(_PITCHES), p=_USUAL_SHARES)
        return _sample_around(turn_key, *take(jax.device_put((_USUAL_UPS, _USUAL_SPREADS)), kind))

    def prior_log_density(self, state: Up, given: None) -> Float[Array, ""]:
        return jnp.log(_density_around(state, _USUAL_UPS, _USUAL_SPREADS) @ _USUAL_SHARES)

    def log_likelihood(self, state: Up, evidence: Evidence) -> Float[Array, ""]:
        normals, doubts, shares, distances, is_opposed = evidence.reading
        off_level, off_plumb = jnp.hypot(doubts, _OUT_OF_LEVEL), jnp.hypot(doubts, _OUT_OF_PLUMB)
        # A plane that fills the view, with nothing on it, is more often a wall.
        underfoot = _LEVEL * jnp.where(shares > 0.85, 0.5, 1.0)
        # Of two large surfaces at an angle, one is usually level.
        underfoot *= jnp.where((shares > 0.15) & (jnp.sum(shares > 0.15) > 1), 3.0, 1.0)
        underfoot *= jnp.minimum(1.0, _USUAL_REACH / distances) ** 2.5
        level = underfoot * _density_around(normals, state, off_level)
        level += jnp.where(is_opposed, _LEVEL, _CEILING) * _density_around(
            normals, -state, off_level
        )

        # Round the horizon, a wall faces any way, or is square to one of the larger walls.
        is_wall = (shares > 0) * jnp.exp(-0.125 * (normals @ state / off_plumb) ** 2)
        larger = jnp.tril(jnp.ones((len(normals),) * 2), -1) * is_wall
        larger = _SQUARE_SHARE * larger / jnp.maximum(larger.sum(1, keepdims=True), 1)
        square = norm.pdf(normals @ normals.T, 0, jnp.hypot(off_plumb[:, None], off_plumb)) / 2
        around = (larger * square).sum(1) + (1 - larger.sum(1)) / (2 * math.pi)
        upright = _UPRIGHT * around * norm.pdf(normals @ state, 0, off_plumb)
        slanted = _SLANTED / (4 * math.pi) * (1 + _SMALL / jnp.maximum(shares, 1e-3))
        return jnp.log(level + upright + slanted).sum(where=shares > 0)


class _Guesses(Struct):
    """Near each normal, its opposite, and where two walls meet; or on a wall's own circle."""

    centres: Float[Array, "guesses 3"]
    spreads: Float[Array, " guesses"]
    shares: Float[Array, " guesses"]
    is_ring: Float[Array, " guesses"]

    @classmethod
    def of(cls, directions: Directions) -> "_Guesses":
        normals, doubts = directions[:2]
        meeting = jnp.cross(normals[0], normals[1:]) + 1e-6
        meeting /= jnp.linalg.norm(meeting, axis=1, keepdims=True)
        meeting *= jnp.where(meeting @ _USUAL_UPS[1] < 0, -1, 1)[:, None]
        level, plumb = 1.3 * jnp.hypot(doubts, _OUT_OF_LEVEL), jnp.hypot(doubts, _OUT_OF_PLUMB)
        used = (directions.shares > 0) + 1e-6
        shares = jnp.concatenate([used, 0.3 * used, 0.5 * used[1:], used])
        return cls(
            jnp.concatenate([normals, -normals, meeting, normals]),
            jnp.concatenate([level, level, 1.5 * plumb[1:], plumb]),
            shares / shares.sum(),
            jnp.arange(len(shares)) >= len(shares) - len(normals),
        )

    def sample(self, key: PRNGKeyArray) -> Up:
        which_key, near_key, turn_key = jax.random.split(key, 3)
        which = jax.random.choice(which_key, len(self.shares), p=self.shares)
        centre, spread = self.centres[which], self.spreads[which]
        cosine = jnp.clip(spread * jax.random.normal(near_key), -1, 1)
        on_ring = _at(centre, cosine, jax.random.uniform(turn_key))
        return jnp.where(self.is_ring[which], on_ring, _sample_around(near_key, centre, spread))

    def density(self, up: Up) -> Float[Array, ""]:
        on_ring = norm.pdf(self.centres @ up, 0, self.spreads) / (2 * math.pi)
        near = _density_around(up, self.centres, self.spreads)
        return self.shares @ jnp.where(self.is_ring, on_ring, near)


class FromDirections(Proposal):
    """Some of the draws come from the prior, and the rest from what the frame shows."""

    def draw(
        self, model: UprightModel, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> Up:
        source_key, prior_key, guess_key = jax.random.split(key, 3)
        return jnp.where(
            jax.random.bernoulli(source_key, _PRIOR_SHARE, (count, 1)),
            FromPrior().draw(model, prior_key, None, evidence, count),
            jax.vmap(_Guesses.of(evidence.reading).sample)(jax.random.split(guess_key, count)),
        )

    def log_ratios(
        self, model: UprightModel, states: Up, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        log_prior = FromPrior().log_densities(model, states, None, evidence)
        guessed = jax.vmap(_Guesses.of(evidence.reading).density)(states)
        proposed = _PRIOR_SHARE * jnp.exp(log_prior) + (1 - _PRIOR_SHARE) * guessed
        return model.log_likelihoods(states, evidence) + log_prior - jnp.log(proposed)
