"""What words mean: small hidden Markov models over the features of one or two tracks.

Lengths are in heights of a person, and time is in frames of a tenth of a second. A thing's place is
the middle of its box's lower edge, with y up.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

KINDS = "person", "dog", "robot", "bag", "box", "ball", "chair", "table"
COLOURS = "red", "green", "blue", "yellow"
LABELS = KINDS + COLOURS
"""What a detector may call a thing."""
AGENTS = KINDS[:3]
SIZES = np.array(
    [
        (0.36, 1),
        (0.55, 0.4),
        (0.4, 0.75),
        (0.26, 0.24),
        (0.3, 0.27),
        (0.18, 0.18),
        (0.34, 0.52),
        (0.7, 0.44),
    ]
)
"""Each kind's width and height."""


class Features(NamedTuple):
    """Of a first thing and a second. Words see each as the asinh of its ratio to a scale."""

    gap: Any
    offset: Any
    """How far to the right of the first the second is."""
    rise: Any
    nearing: Any
    """The first's speed towards the second."""
    fleeing: Any
    """The second's speed away from the first."""
    first_speed: Any
    second_speed: Any
    climb: Any
    """The second's speed upwards."""
    stir: Any
    """Whether anything moves, for words that are learnt."""


SCALES = np.array(Features(0.3, 0.3, 0.15, *[0.03] * 6), np.float32)
USUAL_MEANS = np.array(Features(2.4, 0, 0, 0, 0, 0.8, 0.8, 0, 1), np.float32)
USUAL_SPREADS = np.array(Features(1, 2.6, 1, 1.3, 1.3, 1, 1, 0.6, 1), np.float32)
"""For any two things. Every word is weighed against that."""
_WORST = -5.0
"""The log-ratio of a frame that a state does not fit at all."""
_CREDIT = 0.5
"""The share of a good fit that counts, since neighbouring frames share their velocities."""


class States(NamedTuple):
    """Gaussians over the features. One that a state says nothing of has an infinite spread."""

    means: Float[Array | np.ndarray, "*states features"]
    spreads: Float[Array | np.ndarray, "*states features"]

    def log_ratios(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch"]:
        is_said = self.spreads < np.inf
        spreads = jnp.where(is_said, self.spreads, USUAL_SPREADS)
        usual = 0.5 * ((features - USUAL_MEANS) / USUAL_SPREADS) ** 2 + np.log(USUAL_SPREADS)
        own = 0.5 * ((features - self.means) / spreads) ** 2 + jnp.log(spreads)
        # However odd a feature is, it cannot make up for another that does not fit.
        ratios = jnp.where(is_said, jnp.minimum(usual, 2 + np.log(USUAL_SPREADS)) - own, 0).sum(-1)
        return jnp.maximum(jnp.minimum(ratios, _CREDIT * ratios), _WORST)


class Word(NamedTuple):
    kind: Literal["noun", "colour", "relation", "verb", "path", "adverb"]
    states: States | None = None
    """A verb or a path has three: its start, its course and its end. The others have one."""
    labels: Float[np.ndarray, " labels"] | None = None
    """For a noun or a colour, how well each label suits it, from 0 to 1."""
    can_act: bool = False


Lexicon = Mapping[str, Word]


def features_of(
    first: tuple[Array, Array], second: tuple[Array, Array]
) -> Float[Array, "*batch features"]:
    """From each one's place and velocity, with x and y on the last axis."""
    flat = np.array([1, 0.5], np.float32)
    apart, (one, other) = second[0] - first[0], (flat * each[1] for each in (first, second))
    gap, speed, other_speed = (
        jnp.hypot(*jnp.unstack(v, axis=-1)) for v in (flat * apart, one, other)
    )
    nearing, fleeing = ((flat * apart * v).sum(-1) / (gap + 1e-3) for v in (one, other))
    climb = second[1][..., 1]
    stir = jnp.maximum(jnp.maximum(speed, other_speed), 2 * jnp.abs(climb))
    raw = gap, apart[..., 0], apart[..., 1], nearing, fleeing, speed, other_speed, climb, stir
    return jnp.arcsinh(jnp.stack(jnp.broadcast_arrays(*raw), -1) / SCALES)


def states(*each: dict[str, tuple[float, float]]) -> States:
    """From what each state says: a feature's usual value in its own unit, and a spread in asinh."""
    means, spreads = (
        np.zeros((len(each), len(SCALES)), "f4"),
        np.full((len(each), len(SCALES)), np.inf, "f4"),
    )
    for row, said in enumerate(each):
        for name, (value, spread) in said.items():
            column = Features._fields.index(name)
            means[row, column], spreads[row, column] = math.asinh(value / SCALES[column]), spread
    return States(means, spreads)


SUITS = np.where(np.eye(len(LABELS)), 1, 0.02).astype(np.float32)
"""How well the word for each label suits every label."""


def _naming(label: str) -> Word:
    suits = SUITS[LABELS.index(label)]
    return Word("noun" if label in KINDS else "colour", labels=suits, can_act=label in AGENTS)


_BESIDE, _APART = {"gap": (0.45, 0.4)}, {"gap": (2.4, 0.6)}
_HELD, _DOWN = {"gap": (0.3, 0.4), "rise": (0.35, 0.5)}, {"gap": (0.35, 0.4), "rise": (0.0, 0.45)}
_STILL, _MOVING = (0.01, 0.4), (0.12, 0.6)
_AT = {"gap": (0.45, 0.33)}
_COMING, _GOING = ({"nearing": (way * 0.12, 0.6), "second_speed": _STILL} for way in (1, -1))
_HANDLING = {"gap": (0.33, 0.4), "first_speed": _STILL}
_BEHIND = {"gap": (1.2, 0.45)}

ENGLISH: Lexicon = {label: _naming(label) for label in LABELS} | {
    "approach": Word("verb", states(_APART, _COMING, _BESIDE)),
    "leave": Word("verb", states(_BESIDE, _GOING, _APART)),
    "pick up": Word("verb", states(_DOWN, _HANDLING | {"climb": (0.05, 0.45)}, _HELD)),
    "put down": Word("verb", states(_HELD, _HANDLING | {"climb": (-0.05, 0.45)}, _DOWN)),
    "carry": Word(
        "verb", states(_HELD, _HELD | {"first_speed": _MOVING, "second_speed": _MOVING}, _HELD)
    ),
    "chase": Word(
        "verb", states(_BEHIND, _BEHIND | {"nearing": _MOVING, "fleeing": _MOVING}, _BEHIND)
    ),
    "to": Word("path", states(_APART, _COMING, _AT)),
    "from": Word("path", states(_AT, _GOING, _APART)),
    "near": Word("relation", states({"gap": (0.65, 0.4)})),
    "far from": Word("relation", states({"gap": (4.0, 0.45)})),
    "left of": Word("relation", states({"offset": (1.4, 0.7)})),
    "right of": Word("relation", states({"offset": (-1.4, 0.7)})),
    "quickly": Word("adverb", states({"first_speed": (0.26, 0.25)})),
    "slowly": Word("adverb", states({"first_speed": (0.055, 0.25)})),
}
