"""Clips drawn from the words themselves.

Given when each event happens and which way it goes, every feature is about linear in the tracks,
so the words' Gaussians make one Gaussian over them. Each state draws the values that it aims for,
and the tracks are those that best meet them all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float, PRNGKeyArray

from ..xla import unbatched
from .detections import Clip
from .meanings import Query
from .words import KINDS, SCALES, Features, States

FRAMES = 40
_VARIETY = 0.4
"""The share of a state's spread by which one performance differs from another."""
_MOMENT = 200.0
"""The frames for which a start, an end or a relation counts, so that they are met."""
_STILLNESS, _GROUNDING, _PIN = 0.002, 0.01, 0.003


class Imagined(NamedTuple):
    clip: Clip
    strain: Float[Array, ""]
    """How far the tracks fall short of what the words ask: half the sum of the squared misses."""


def _aims(key: PRNGKeyArray, states: States) -> tuple[Features, Features]:
    """Values in the features' own units, and their precisions."""
    is_said = states.spreads < np.inf
    spreads = jnp.where(is_said, states.spreads, 1.0)
    drawn = states.means + _VARIETY * spreads * jax.random.normal(key, spreads.shape).clip(-2, 2)
    precisions = is_said / (spreads * SCALES * jnp.cosh(drawn)) ** 2
    return tuple(Features(*jnp.unstack(a, axis=-1)) for a in (SCALES * jnp.sinh(drawn), precisions))  # type: ignore[return-value]


def _timing(key: PRNGKeyArray, query: Query, pace: Features) -> Float[Array, "events frames 3"]:
    """How much each frame counts towards each state. Events take turns, and a lift is brief."""
    turns, (onset, length) = jnp.asarray(query.turns).clip(0), jax.random.uniform(key, (2,))
    span = (FRAMES - 8) / (turns.max(initial=0) + 1)
    lifting = jnp.abs(pace.climb[:, 1])
    frames = jnp.where(
        lifting > 0.02, 0.35 / jnp.maximum(lifting, 0.02), span * (0.5 + 0.2 * length)
    )
    starts = jnp.round(3 + span * (turns + 0.25 * onset))[:, None]
    ends, now = starts + jnp.round(jnp.minimum(frames, 0.75 * span))[:, None], np.arange(FRAMES)
    return jnp.stack(
        [_MOMENT * (now == starts), (now >= starts) & (now < ends), _MOMENT * (now == ends)], -1
    )


@unbatched
def _solved(matrix: Array, vector: Array) -> Array:
    return cho_solve(cho_factor(matrix), vector)


def _tracks(places: list[tuple], speeds: list[tuple]) -> tuple[Array, Array]:
    """Least squares along one axis. A term is each participant's part in it, values and weights."""
    (parts, values, weights), (movers, paces, urges) = (
        [jnp.concatenate(each) for each in zip(*terms, strict=True)] for terms in (places, speeds)
    )
    count, steps = parts.shape[1], np.diff(np.eye(FRAMES, dtype="f4"), axis=0)
    urged, pushed = (movers.T @ each[:, :-1] for each in (urges, urges * paces))
    resting = jnp.where(urged > 0, 0.0, _STILLNESS**-2)
    matrix = jnp.einsum("kp,kq,kt,tu->ptqu", parts, parts, weights, np.eye(FRAMES, dtype="f4"))
    matrix += jnp.einsum(
        "pq,st,ps,su->ptqu", np.eye(count, dtype="f4"), steps, urged + resting, steps
    )
    vector = parts.T @ (weights * values) + pushed @ steps
    tracks = _solved(matrix.reshape(count * FRAMES, -1), vector.ravel()).reshape(count, FRAMES)
    strain = (weights * (parts @ tracks - values) ** 2).sum() + (
        resting * jnp.diff(tracks) ** 2
    ).sum()
    return tracks, (
        strain + (urges[:, :-1] * (movers @ jnp.diff(tracks) - paces[:, :-1]) ** 2).sum()
    ) / 2


@jax.jit
def imagine(
    key: PRNGKeyArray, query: Query, ends: Float[Array, "2 participants 2"] | None = None
) -> Imagined:
    """With `ends`, the participants are at those places in the first frame and the last."""
    event_key, relation_key, time_key, side_key, place_key, label_key = jax.random.split(key, 6)
    count, now = len(query.labels), np.arange(FRAMES)  # type: ignore[arg-type]
    (aims, urges), (held, needs) = (
        _aims(event_key, query.events),
        _aims(relation_key, query.relations),
    )
    timing = _timing(time_key, query, jax.tree.map(lambda aim, urge: aim * (urge > 0), aims, urges))
    heading, *sides = jax.random.rademacher(side_key, (1 + len(held.gap),), float)
    first, second = jnp.unstack(jax.nn.one_hot(query.actors, count), axis=1)
    apart = jnp.diff(jax.nn.one_hot(query.related, count), axis=1)[:, 0]
    # All go one way, so what the first moves away from is behind it.
    is_going = (aims.nearing[:, 1:2] < -0.03) & (urges.nearing[:, 1:2] > 0)
    side = heading * jnp.where(is_going, -1, 1)

    def acted(parts: Array, name: str, sign: Array | int = 1) -> tuple[Array, Array, Array]:
        aim, weights = getattr(aims, name)[:, None], timing * getattr(urges, name)[:, None]
        if name in Features._fields[3:]:
            weights *= np.array([0, 1, 0])
        return parts, sign * (weights * aim).sum(-1) / (weights.sum(-1) + 1e-9), weights.sum(-1)

    def at_first(parts: Array, values: Array, weights: Array, frame: int = 0) -> tuple[Array, ...]:
        return parts, values[:, None] + 0 * now, weights[:, None] * (now == frame)

    each, ones = jnp.eye(count), jnp.ones(count)
    across = [
        acted(second - first, "gap", side),
        at_first(apart, jnp.array(sides) * held.gap, _MOMENT * needs.gap),
        at_first(apart, held.offset, _MOMENT * needs.offset),
        at_first(each, 1.5 * jax.random.normal(place_key, (count,)), 2 * ones),
    ]
    is_handled = (second * (urges.rise.sum(1, keepdims=True) > 0)).any(0)
    upward = [
        acted(second - first, "rise"),
        at_first(each, 0 * ones, jnp.where(is_handled, 2, _GROUNDING**-2)),
    ]
    for frame, places in zip((0, FRAMES - 1), [] if ends is None else ends, strict=False):
        across.append(at_first(each, places[:, 0], ones / _PIN**2 / 100, frame))
        upward.append(at_first(each, places[:, 1], ones / _PIN**2 / 100, frame))
    walking = [acted(first, "nearing", side), acted(second, "fleeing", side)]
    walking += [acted(first, "first_speed", heading), acted(second, "second_speed", heading)]
    x, strain = _tracks(across, walking)
    y, more_strain = _tracks(upward, [acted(second, "climb")])

    logits = 4 * jnp.log(query.labels)
    kind_key, colour_key = jax.random.split(label_key)
    kinds = jax.random.categorical(kind_key, logits[:, 0, : len(KINDS)])
    colours = jax.random.categorical(colour_key, logits[:, 1, len(KINDS) :])
    return Imagined(Clip(jnp.stack([x.T, y.T], -1), kinds, colours, ones > 0), strain + more_strain)
