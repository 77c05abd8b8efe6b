"""The `fetch` task: go to the thing that was asked for, or first pay to ask what was meant."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.fetch.detections import Clip, Detections, Detector
from ...world_models.fetch.imagining import FRAMES
from ...world_models.fetch.model import (
    HALF_WIDTH,
    LINKS,
    MOST_BYSTANDERS,
    UNTOLD,
    VERBS,
    FetchModel,
    Given,
    Order,
    Wish,
    imagined,
)
from ...world_models.fetch.words import COLOURS, KINDS
from ..task import Outcome, Task
from .actors import scripted
from .options import FetchOptions

ARMS_LENGTH = 0.3
"""How near to the thing the agent must go, in heights of a person."""
FETCH_REWARD = 1.0
"""Bringing the wrong thing, or nothing, costs as much."""
_LIMITS = np.array([HALF_WIDTH + 1, 2], np.float32)


class FetchState(NamedTuple):
    order: Order
    wish: Wish
    clip: Clip
    detections: Detections
    answer: Int[Array, ""]
    has_gone: Bool[Array, ""]
    gone_to: Float[Array, ""]

    @property
    def observation(self) -> dict[str, Array]:
        places, *rest = self.detections
        seen = dict(zip(Detections._fields, (places.clip(-_LIMITS, _LIMITS), *rest), strict=True))
        return seen | {"order": jnp.stack(self.order), "answer": self.answer}


class FetchTask(Task):
    """See docs/fetch.md."""

    model: FetchModel
    ask_cost: float
    scripted_share: float = 0.0

    @property
    def observation_space(self) -> spaces.Dict:
        shape = FRAMES, 6 + MOST_BYSTANDERS + self.model.detector.false_slots
        limits = np.broadcast_to(_LIMITS, (*shape, 2))
        return spaces.Dict(
            places=spaces.Box(-limits, limits),
            confidences=spaces.Box(0, 1, shape),
            kinds=spaces.Box(0, len(KINDS) - 1, shape, np.int8),
            colours=spaces.Box(0, len(COLOURS) - 1, shape, np.int8),
            order=spaces.MultiDiscrete(list(map(len, (KINDS, KINDS, VERBS, LINKS, KINDS)))),
            answer=spaces.Discrete(UNTOLD + 1),
        )

    @property
    def action_space(self) -> spaces.Box:
        """Ask if the first is above zero. Otherwise go to the second, from left to right."""
        return spaces.Box(-1, 1, (2,))

    def reset(self, key: PRNGKeyArray) -> tuple[FetchState, dict[str, Array]]:
        scene_key, style_key, detector_key = jax.random.split(key, 3)
        is_scripted = jax.random.bernoulli(style_key, self.scripted_share)
        order, wish, clip = self.model.sample_scene(
            scene_key, lambda *what: jnp.where(is_scripted, scripted(*what), imagined(*what))
        )
        detections, untold = self.model.detector.detect(detector_key, clip), jnp.int32(UNTOLD)
        state = FetchState(order, wish, clip, detections, untold, jnp.array(False), jnp.zeros(()))
        return state, state.observation

    def step(self, key: PRNGKeyArray, state: FetchState, action: Float[Array, "2"]) -> Outcome:
        asks, place = action[0] > 0, HALF_WIDTH * action[1]
        answer = jnp.where(asks, state.wish.reading, state.answer)
        after = state._replace(answer=answer, has_gone=~asks, gone_to=place)
        outcome = jnp.where(jnp.abs(place - state.wish.place) < ARMS_LENGTH, 1, -1) * FETCH_REWARD
        return Outcome(after, after.observation, jnp.where(asks, -self.ask_cost, outcome), ~asks)

    def hidden(self, state: FetchState) -> Wish:
        return state.wish

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        given = Given(Order(*observation["order"]), observation["answer"])
        return Evidence(given, Detections(*(observation[name] for name in Detections._fields)))

    def shifted(self, shift: str) -> Self:
        if shift == "scripted":
            return self.replace(scripted_share=1.0)
        changes = {
            "new-combinations": {"novel_share": 1.0},
            "worse-detector": {"detector": Detector(0.4, 0.8, 0.045, 0.25)},
            "distractors": {"bystanders": min(self.model.bystanders + 4, MOST_BYSTANDERS)},
        }
        return self.replace(model=self.model.replace(**changes[shift]))


def make_task(options: FetchOptions) -> FetchTask:
    model = FetchModel(Detector(), int(options.bystanders))
    return FetchTask(model, int(options.horizon), float(options.ask_cost))
