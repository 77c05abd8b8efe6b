"""Scripted clips with sentences that are true of them, for trying out the tracker."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ...world_models.fetch.detections import Candidates, Clip, Detections, Detector, candidates_of
from ...world_models.fetch.grammar import PAST
from ...world_models.fetch.model import LINKS, VERBS, Order
from ...world_models.fetch.words import AGENTS, COLOURS, KINDS
from ...world_models.noise import make_key
from .actors import scripted

_HASTES = {None: 1.0, "quickly": 1.8, "slowly": 0.5}


class Script(NamedTuple):
    agent: str
    verb: str
    thing: str
    link: str | None = None
    place: str = "chair"
    reading: int = 0
    """With "near": 0 if the thing is near the place, and 1 if the agent is."""
    adverb: str | None = None
    colours: tuple[str, str, str] = ("red", "green", "blue")
    """Of the thing, the agent and the place."""
    third_leaves: bool = False

    @classmethod
    def at_random(cls, rng: np.random.Generator) -> "Script":
        agent, verb = str(rng.choice(AGENTS)), str(rng.choice(VERBS))
        things = {"approach": KINDS, "leave": KINDS, "chase": (*AGENTS, "ball")}.get(
            verb, KINDS[3:6]
        )
        thing = str(rng.choice([kind for kind in things if kind != agent]))
        link = rng.choice([None, "to", "from"]) if verb == "carry" else None  # type: ignore[arg-type]
        colours = tuple(map(str, rng.choice(COLOURS, 3)))
        return cls(agent, verb, thing, link, str(rng.choice(KINDS[6:])), colours=colours)  # type: ignore[arg-type]

    def sentence(self, is_full: bool = False) -> str:
        """In full, it has the colours and the path too."""
        thing, agent, _ = (f"{colour} " * is_full for colour in self.colours)
        path = f" {self.link} the {self.place}" if self.link and is_full else ""
        return f"the {agent}{self.agent} {PAST[self.verb]} the {thing}{self.thing}{path}"


class Staged(NamedTuple):
    clip: Clip
    detections: Detections
    candidates: Candidates


def stage(
    script: Script, seed: int, bystanders: int = 3, detector: Detector | None = None
) -> Staged:
    """Bystanders stand still at the sides. Two are of the agent's and the thing's kinds."""
    rng = np.random.default_rng(seed)
    thing, agent, place = (KINDS.index(kind) for kind in (script.thing, script.agent, script.place))
    order = Order(
        *np.array(
            [thing, agent, VERBS.index(script.verb), LINKS.index(script.link or "near"), place]
        )
    )
    kinds = np.array([thing, agent, place, agent, thing, rng.integers(len(KINDS))])  # type: ignore[arg-type]
    colours = np.array([*map(COLOURS.index, script.colours), *rng.integers(len(COLOURS), size=3)])  # type: ignore[arg-type]
    is_there = np.array([True, True, script.link is not None, *(np.arange(3) < bystanders)])
    how = script.reading, _HASTES[script.adverb], script.third_leaves
    return _staged(make_key(seed), detector or Detector(), order, how, (kinds, colours, is_there))


@jax.jit
def _staged(
    key: PRNGKeyArray, detector: Detector, order: Order, how: tuple, cast: tuple[Array, ...]
) -> Staged:
    act_key, side_key, gap_key, detect_key = jax.random.split(key, 4)
    places = scripted(act_key, order, *how)
    gaps = jax.random.uniform(gap_key, (3,), minval=1.3, maxval=3.0)
    spots = jnp.where(
        jax.random.bernoulli(side_key, shape=(3,)),
        places[..., 0].max() + gaps,
        places[..., 0].min() - gaps,
    )
    idle = jnp.broadcast_to(jnp.stack([spots, 0 * spots], -1), places.shape)
    clip = Clip(jnp.concatenate([places, idle], 1), *cast)
    detections = detector.detect(detect_key, clip)
    return Staged(clip, detections, candidates_of(detections))
