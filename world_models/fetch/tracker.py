"""The sentence tracker of Siddharth, Barbu and Siskind (2014).

One Viterbi search runs over the product of every participant's tracker and every event's states, so
that knowing what to look for helps to find it. Its steps factor, one tracker or event at a time.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from beliefgym.errors import InputError

from ..trees import take
from .detections import Candidates
from .meanings import Query
from .words import States, features_of

CHOICES = 6
"""How many candidates a participant has in a frame: those that best suit its noun and colour."""
MOST_VALUES = 200_000_000
BEFORE, START, COURSE, END, AFTER = range(5)
NEVER = -1e6
STAYING = np.array([0, NEVER, 0, NEVER, 0], np.float32)
ENTERING = np.array([NEVER, -8, 0, 0, 0], np.float32)
"""From the state before. An event must earn those 8 nats to count as having happened."""
_LASTING = np.array([12, 1, 12], np.float32)
"""An event's start and end are single frames. They count for twelve if they fit badly, and for one
if they fit well, so that they cannot make up for a course that never took place."""
_FIRST_FRAMES, _RELATION_WEIGHT = 4, 2.0
_LABEL_WEIGHT, _USUAL_VOTES, _COLOUR_GAIN = 1.5, 0.6, 4.0
_FLICKER = 25
_PRESENCE, _AROUND = 1.0, 8
"""What a phrase with no event earns for each frame that shows a thing; and the frames either side
of an event in which its tracks must still be sound."""
_UNSEEN, _VANISHING, _WANDER, _LEAP = -0.1, -15.0, 0.35, 0.8


class Lattice(NamedTuple):
    """A participant's last choice in each frame is to be out of sight."""

    choices: Candidates
    """With the participants on a first axis."""
    links: Float[Array, "participants frames earlier choices"]
    standing: Float[Array, "frames joint"]
    """For each joint choice, all that does not depend on the events."""
    holding: Float[Array, "relations first_frames joint"]
    """The relations' part of that."""
    acting: Float[Array, "events frames joint states"]


class Parse(NamedTuple):
    score: Float[Array, ""]
    """The log-ratio against nothing in particular. Above zero, the sentence is probably true.
    If some event or relation does not hold, it is that one's, whatever the others earn."""
    places: Float[Array, "participants frames 2"]
    velocities: Float[Array, "participants frames 2"]
    labels: Float[Array, "participants frames labels"]
    is_seen: Bool[Array, "participants frames"]
    states: Int[Array, "events frames"]


def require_solvable(query: Query, frames: int) -> None:
    if (size := frames * (CHOICES + 1) ** len(query.labels) * 5 ** len(query.actors)) > MOST_VALUES:  # type: ignore[arg-type]
        raise InputError(
            f"The sentence is too large to solve on {frames:,} frames: it needs {size:,} values, "
            f"and the limit is {MOST_VALUES:,}. Shorten the clip or the sentence."
        )


def lattice_of(query: Query, candidates: Candidates, count: int = CHOICES) -> Lattice:
    participants, frames = len(query.labels), len(candidates.scores)  # type: ignore[arg-type]
    count = min(count, candidates.scores.shape[1])
    votes = jnp.einsum("pwl,fcl->pwfc", query.labels, candidates.labels)
    is_said = jnp.min(query.labels, -1) < 1
    # Kinds and colours have a whole vote each, and a word gives a little to any other label.
    suits = (
        is_said[..., None, None] * _LABEL_WEIGHT * jnp.log(jnp.clip(votes / _USUAL_VOTES, 0.03, 1))
    )
    scores, order = jax.lax.top_k(candidates.scores + suits.sum(1), count)
    scores += _PRESENCE * (len(query.events.means) == 0)
    order = jnp.pad(order, ((0, 0), (0, 0), (0, 1)))
    choices = take(candidates, (np.arange(frames)[:, None], order))
    choices = choices._replace(
        scores=jnp.pad(scores, ((0, 0), (0, 0), (0, 1)), constant_values=_UNSEEN)
    )
    joint = jnp.asarray(np.indices([count + 1] * participants).reshape(participants, -1))
    is_seen = joint < count

    def between(states: States, who: Any, last: int | None = None) -> Array:
        first, second = (take(choices[:2], (each, slice(last))) for each in who)
        features = features_of(take(first, np.s_[:, :, None]), take(second, np.s_[:, None]))
        ratios = states.log_ratios(features[..., None, :])[:, joint[who[0]], joint[who[1]]]
        is_needed = (states.spreads < np.inf).any(-1) & ~(is_seen[who[0]] & is_seen[who[1]])[
            :, None
        ]
        return jnp.where(is_needed, -10.0, ratios)

    picked = [order[who][:, joint[who]] for who in range(participants)]
    standing = sum(choices.scores[who][:, joint[who]] for who in range(participants))
    for one, other in zip(*np.triu_indices(participants, 1), strict=True):
        standing += NEVER * ((picked[one] == picked[other]) & is_seen[one] & is_seen[other])
    held = jax.vmap(lambda states, who: between(take(states, None), who, _FIRST_FRAMES))
    holding = _RELATION_WEIGHT * held(query.relations, query.related)[..., 0]
    standing = jnp.asarray(standing).at[:_FIRST_FRAMES].add(holding.sum(0))
    acting = jax.vmap(between)(query.events, query.actors)
    # A stray detection must not pass for a start or an end, so its doubt lasts as they do.
    doubts = jnp.minimum(choices.scores[np.arange(participants)[:, None], :, joint], 0)
    acting += doubts[query.actors].sum(1).mT[..., None] * (_LASTING > 1)
    acting *= jnp.where(acting > 0, 1, _LASTING)
    return Lattice(
        choices, _links(choices), standing, holding, jnp.pad(acting, [(0, 0)] * 3 + [(1, 1)])
    )


def _links(choices: Candidates) -> Float[Array, "participants frames earlier choices"]:
    """Into each frame. Those into the first are not used."""
    earlier = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, 1)[:, :, :, None], choices)
    now = take(choices, np.s_[:, :, None])
    misses = now.places - earlier.places - (now.velocities + earlier.velocities) / 2
    gaps = jnp.hypot(misses[..., 0], misses[..., 1])
    # A miss may be a poor velocity, but a long one is a jump to another thing.
    links = 0.5 - 6 * jnp.log1p((gaps / _WANDER) ** 2) - 40 * jnp.maximum(gaps - _LEAP, 0)
    links = jnp.clip(links, 4 * _VANISHING, 0)
    if now.tracks is not None:
        links = jnp.where(now.tracks == earlier.tracks, 0.0, NEVER)
    return links.at[..., -1].set(_VANISHING).at[..., -1, :].set(_VANISHING).at[..., -1, -1].set(0)


def _forward(lattice: Lattice) -> Float[Array, "frames joint states"]:
    """The best score of a path to each joint choice, and joint state of the events."""
    (participants, _, choices, _), events = lattice.links.shape, len(lattice.acting)
    states = np.indices([5] * events).reshape(events, 5**events)

    def with_frame(values: Array, standing: Array, acting: Array) -> Array:
        return (
            values
            + standing[:, None]
            + sum(own[:, state] for own, state in zip(acting, states, strict=True))
        )

    def step(values: Array, frame: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        for event, state in enumerate(states):
            before = jnp.roll(values, 5 ** (events - 1 - event), 1)
            values = jnp.maximum(values + STAYING[state], before + ENTERING[state])
        for who, links in enumerate(frame[0]):
            laid = values.reshape(choices**who, choices, 1, -1)
            values = (laid + links[..., None]).max(1).reshape(values.shape)
        values = with_frame(values, *frame[1:])
        return values, values

    frames = lattice.links.swapaxes(0, 1), lattice.standing, lattice.acting.swapaxes(0, 1)
    opening = np.array([0, ENTERING[START], NEVER, NEVER, NEVER], np.float32)[states].sum(0)
    first = with_frame(jnp.zeros((choices**participants, 1)) + opening, *take(frames[1:], 0))
    return jnp.concatenate(
        [first[None], jax.lax.scan(step, first, take(frames, slice(1, None)))[1]]
    )


def _closing(events: int) -> Float[np.ndarray, " states"]:
    is_over = (np.indices([5] * events).reshape(events, 5**events) >= END).all(0)
    return np.where(is_over, 0, NEVER).astype(np.float32)


def endings(query: Query, candidates: Candidates, who: int, choices: int) -> tuple[Array, Array]:
    """Each place in which a participant may be at the last frame, and the best score if it is."""
    lattice, participants = lattice_of(query, candidates, choices), len(query.labels)  # type: ignore[arg-type]
    best = (_forward(lattice)[-1] + _closing(len(lattice.acting))).max(1)
    count = lattice.links.shape[-1]
    own = jnp.asarray(np.indices([count] * participants).reshape(participants, -1))[who]
    scores = jnp.where(own == np.arange(count - 1)[:, None], best, NEVER).max(1)
    return lattice.choices.places[who, -1, :-1], scores


@jax.jit
def score(query: Query, candidates: Candidates) -> Float[Array, ""]:
    return parse(query, candidates).score


@jax.jit
def parse(query: Query, candidates: Candidates) -> Parse:
    """The score, with the tracks and the events' states that give it."""
    lattice = lattice_of(query, candidates)
    values, (participants, frames, count, _) = _forward(lattice), lattice.links.shape
    events = len(lattice.acting)
    joint = jnp.asarray(np.indices([count] * participants).reshape(participants, -1))
    states = jnp.asarray(np.indices([5] * events).reshape(events, 5**events))
    moves = jnp.asarray(
        np.where(np.eye(5), STAYING, np.where(np.eye(5, k=1), ENTERING, NEVER)), "f4"
    )

    def back(ahead: tuple[Array, Array], frame: tuple[Array, Array]) -> tuple[tuple, tuple]:
        """`ahead` is what each joint choice and joint state pays to reach the best of the next."""
        totals = frame[0] + ahead[0][:, None] + ahead[1]
        choice, state = jnp.divmod(totals.argmax(), totals.shape[1])
        picks, now = joint[:, choice], states[:, state]
        linking = frame[1][np.arange(participants)[:, None], joint, picks[:, None]].sum(0)
        return (linking.astype("f4"), moves[states, now[:, None]].sum(0)), (choice, now)

    last = jnp.zeros(joint.shape[1], "f4"), jnp.asarray(_closing(events))
    _, (taken, path) = jax.lax.scan(
        back, last, (values, lattice.links.swapaxes(0, 1)), reverse=True
    )
    picks, now = joint[:, taken], np.arange(frames)
    chosen = take(lattice.choices, (np.arange(participants)[:, None], now, picks))
    of_events = (
        lattice.acting[np.arange(events)[:, None], now, taken, path.T].sum(1) + ENTERING[START]
    )
    of_relations = lattice.holding[:, now[:_FIRST_FRAMES], taken[:_FIRST_FRAMES]].sum(1)
    worst = jnp.append(of_events, of_relations).min()

    # Only the frames that the sentence is about count, so that a longer clip is no less true.
    is_related, is_seen = jnp.any(query.relations.spreads < np.inf), picks < count - 1
    counts = ((path >= START) & (path <= END)).any(1) | (is_related & (now < _FIRST_FRAMES))
    counts = jax.lax.reduce_window(counts, False, jax.lax.max, (2 * _AROUND + 1,), (1,), "same")
    is_bare = ~counts.any() & is_seen.all(0)
    links = lattice.links[np.arange(participants)[:, None], now, jnp.roll(picks, 1, 1), picks]
    # Coming into sight and leaving for good are no faults, unless the track is a mere flicker.
    earlier, seen = jnp.cumsum(is_seen, 1) - is_seen, is_seen.sum(1, keepdims=True)
    links *= ((earlier > 0) & (earlier < seen)) | (seen < _FLICKER)
    total = (counts | is_bare) @ lattice.standing[now, taken]
    total += (counts[1:] & counts[:-1]) @ links.sum(0)[1:] + of_events.sum()
    total += _COLOUR_GAIN * jnp.sum(jnp.min(query.labels, -1)[:, 1] < 1) * (total > 0)
    total = jnp.where(worst < 0, jnp.minimum(worst, total), total)
    return Parse(total, *chosen[:2], chosen.labels, is_seen, path.T)
