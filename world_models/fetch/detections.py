"""A detector's output, and the candidates that trackers choose among."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..trees import Struct, Tree, static
from .words import COLOURS, KINDS

CANDIDATES = 24
_LAGS = np.array([-3, -2, -1, 1, 2, 3])
_FASTEST = 0.35
_SAME_PLACE = 0.2


class Clip(NamedTuple):
    """What really happened."""

    places: Float[Array, "frames things 2"]
    kinds: Int[Array, " things"]
    colours: Int[Array, " things"]
    is_there: Bool[Array, " things"]


class Detections(NamedTuple):
    places: Float[Array, "frames slots 2"]
    confidences: Float[Array, "frames slots"]
    """Zero in a slot that is empty."""
    kinds: Int[Array, "frames slots"]
    """Indices of `KINDS`, or -1 for any other."""
    colours: Int[Array, "frames slots"]


class Detector(Struct):
    miss_share: float = 0.2
    false_share: float = 0.5
    """The chance that each of `false_slots` holds a false detection."""
    noise: float = 0.03
    confusion: float = 0.12
    """The chance that a kind or a colour is drawn at random."""
    false_slots: int = static(default=6)

    def detect(self, key: PRNGKeyArray, clip: Clip) -> Detections:
        """In each frame, the surest come first."""
        luck_key, noise_key = jax.random.split(key)
        frames, things = clip.places.shape[:2]
        true = jax.tree.map(lambda part: jnp.pad(part, (0, self.false_slots)), clip[1:])
        is_true = np.arange(things + self.false_slots) < things
        found, sure, x, y, *luck = jax.random.uniform(luck_key, (8, frames, len(is_true)))
        left, right = clip.places[..., 0].min() - 0.5, clip.places[..., 0].max() + 0.5
        places = jnp.pad(clip.places, ((0, 0), (0, self.false_slots), (0, 0)))
        places += self.noise * jax.random.normal(noise_key, places.shape)
        places = jnp.where(
            is_true[:, None], places, jnp.stack([left + (right - left) * x, 0.6 * y - 0.1], -1)
        )

        def label(right: Array, luck: list[Array], count: int) -> Array:
            slip, other = luck
            return jnp.where(
                is_true & (slip > self.confusion), right, (other * count).astype(jnp.int32)
            )

        is_found = jnp.where(is_true, true[2] & (found > self.miss_share), found < self.false_share)
        confidences = is_found * (0.6 * sure + jnp.where(is_true, 0.4, 0.25))
        kinds, colours = (
            label(true[0], luck[:2], len(KINDS)),
            label(true[1], luck[2:], len(COLOURS)),
        )
        shown = Detections(
            places * is_found[..., None], confidences, kinds * is_found, colours * is_found
        )
        return _chosen(shown, jnp.argsort(-confidences))


class Candidates(NamedTuple):
    places: Float[Array, "frames candidates 2"]
    velocities: Float[Array, "frames candidates 2"]
    scores: Float[Array, "frames candidates"]
    """Zero for one that is surely a thing, and less for the others."""
    labels: Float[Array, "frames candidates labels"]
    """The shares of the votes for each kind, and for each colour."""
    tracks: Int[Array, "frames candidates"] | None = None
    """If the tracking has been done already, the track that each belongs to."""


def _chosen(tree: Tree, order: Int[Array, "frames kept"]) -> Tree:
    return jax.tree.map(lambda leaf: leaf[np.arange(len(order))[:, None], order], tree)


def _shifted(array: Array, lag: int) -> Array:
    """Each frame gets the one that is `lag` later, or zeros."""
    padded = jnp.pad(array, [(3, 3)] + [(0, 0)] * (array.ndim - 1))
    return padded[3 + lag : 3 + lag + len(array)]


@jax.jit
def candidates_of(detections: Detections) -> Candidates:
    """Each detection with the steady motion that best fits three frames either side, as optical
    flow would give it; and copies carried into the nearby frames that missed it."""
    own = _with_motion(detections)
    pool = [own]
    for lag in (1, -1, 2, -2):
        places, velocities, _, labels = (_shifted(part, lag) for part in own[:4])
        scores = _shifted(own.scores + 99, lag) - 99 - 0.01 * abs(lag)
        pool.append(Candidates(places - lag * velocities, velocities, scores, labels))
    every = jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), *pool)
    (x, y), kinds = jnp.unstack(every.places, axis=-1), every.labels[..., : len(KINDS)].argmax(-1)
    ranks = every.scores - 1e-4 * np.arange(x.shape[1])
    is_same = (x[:, None] - x[..., None]) ** 2 + (y[:, None] - y[..., None]) ** 2 < _SAME_PLACE**2
    is_beaten = (
        is_same & (kinds[:, None] == kinds[..., None]) & (ranks[:, None] > ranks[..., None])
    ).any(-1)
    scores = jnp.where(is_beaten, -99.0, every.scores)
    return _chosen(
        every._replace(scores=scores), jax.lax.top_k(scores, min(CANDIDATES, x.shape[1]))[1]
    )


def _with_motion(detections: Detections) -> Candidates:
    places, confidences, kinds, colours = detections
    votes = jnp.concatenate(
        [jax.nn.one_hot(kinds, len(KINDS)), jax.nn.one_hot(colours, len(COLOURS))], -1
    )
    # Axes: frames, detections, lags, and the detections at that lag.
    later = jax.tree.map(
        lambda part: jnp.stack([_shifted(part, lag) for lag in _LAGS], 1), detections
    )
    dx, dy = (later.places[:, None, ..., k] - places[..., k, None, None] for k in range(2))
    likeness = (later.confidences > 0)[:, None] * jnp.where(
        later.kinds[:, None] == kinds[..., None, None], 1, 0.3
    )

    def matches(vx: Array, vy: Array) -> Array:
        """With more axes after those, one for each of the velocities' own."""
        more = (..., *[None] * (vx.ndim - 2))
        lags, vx, vy = _LAGS[:, None][more].astype("f4"), vx[:, :, None, None], vy[:, :, None, None]
        misses = ((dx[more] - lags * vx) ** 2 + (dy[more] - lags * vy) ** 2) / (
            0.07 + 0.02 * abs(lags)
        ) ** 2
        return likeness[more] / (1 + misses / 4) ** 3

    # The tries are no motion, and those to the nearest like detections at each lag.
    tries = [jnp.zeros((*kinds.shape, 1, 2))]
    for lag, most in enumerate((1, 2, 1, 1, 2, 1)):
        steps = jnp.stack([dx[:, :, lag], dy[:, :, lag]], -1) / _LAGS[lag]
        nearness = likeness[:, :, lag] / (0.2 + jnp.abs(steps).sum(-1))
        nearest = jax.lax.top_k(nearness, most)[1]
        tries.append(jnp.take_along_axis(steps, nearest[..., None], 2).clip(-_FASTEST, _FASTEST))
    tries = jnp.concatenate(tries, 2)
    best = matches(tries[..., 0], tries[..., 1]).max(3).sum(2).argmax(-1)
    fits = matches(
        *jnp.unstack(jnp.take_along_axis(tries, best[..., None, None], 2)[:, :, 0], axis=-1)
    )
    weights = fits * (fits == fits.max(-1, keepdims=True)) * (fits > 0.05)

    # A line through itself and its best match in each of those frames.
    count, lags = 1 + weights.sum((2, 3)), _LAGS[:, None].astype("f4")
    mean_lag = (weights * lags).sum((2, 3)) / count
    spread = (weights * lags**2).sum((2, 3)) - count * mean_lag**2 + 0.1
    means = jnp.stack([(weights * each).sum((2, 3)) for each in (dx, dy)], -1) / count[..., None]
    moments = jnp.stack([(weights * lags * each).sum((2, 3)) for each in (dx, dy)], -1)
    velocities = (moments - (count * mean_lag)[..., None] * means) / spread[..., None]
    later_votes = jnp.stack([_shifted(votes, lag) for lag in _LAGS], 1)
    labels = (votes + jnp.einsum("fdle,flek->fdk", weights, later_votes)) / count[..., None]
    scores = jnp.where(confidences > 0, 1.5 * jnp.minimum(count + confidences - 2.5, 0), -99.0)
    return Candidates(places + means - mean_lag[..., None] * velocities, velocities, scores, labels)
