"""The `tufa` task: for each new word, ask about some objects, and pick out all that it names."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.trees import select
from ...world_models.tufa.model import (
    ASPECTS,
    FARTHEST,
    MOST_EXAMPLES,
    OBJECTS,
    TRAITS,
    UNASKED,
    YES,
    Given,
    Objects,
    Told,
    TufaModel,
    Word,
)
from ..task import Outcome, Task
from .options import TufaOptions

PICK = 0
"""The first part of an action. Any other is one more than the object to ask about."""
MISTAKE_COST = 0.25


class TufaState(NamedTuple):
    objects: Objects
    word: Word
    told: Told
    taught: Int[Array, ""]
    """How many words are over."""
    last_word: Bool[Array, " objects"]
    """Just after a picking, what was right, and next what was picked."""
    last_picks: Bool[Array, " objects"]

    @property
    def observation(self) -> dict[str, Array]:
        return {
            "features": self.objects.features,
            "last_word": self.last_word,
        } | self.told._asdict()


class TufaTask(Task):
    """See docs/tufa.md."""

    model: TufaModel
    words: int
    ask_cost: float

    @property
    def observation_space(self) -> spaces.Dict:
        most = {"last_word": 1, "examples": MOST_EXAMPLES, "answers": YES}
        by_object = {name: spaces.Box(0, high, (OBJECTS,), np.int8) for name, high in most.items()}
        features = spaces.Box(-FARTHEST, FARTHEST, (OBJECTS, len(ASPECTS), TRAITS))
        return spaces.Dict({**by_object, "features": features})

    @property
    def action_space(self) -> spaces.MultiDiscrete:
        return spaces.MultiDiscrete([1 + OBJECTS] + [2] * OBJECTS)

    def reset(self, key: PRNGKeyArray) -> tuple[TufaState, dict[str, Array]]:
        objects_key, aspect_key, word_key = jax.random.split(key, 3)
        objects, none = self.model.sample_objects(objects_key), jnp.zeros(OBJECTS, bool)
        word, told = self.model.sample_word(word_key, objects, self.model.sample_aspect(aspect_key))
        state = TufaState(objects, word, told, jnp.zeros((), jnp.int32), none, none)
        return state, state.observation

    def step(
        self, key: PRNGKeyArray, state: TufaState, action: Int[Array, " 1+objects"]
    ) -> Outcome:
        picks, picked, asked = action[0] == PICK, action[1:] > 0, action[0] - 1
        answers = state.told.answers
        is_news = (np.arange(OBJECTS) == asked) & (answers == UNASKED)
        answers = jnp.where(is_news, self.model.sample_answer(key, state.word, asked), answers)
        fresh = self.model.sample_word(key, state.objects, state.word.aspect)
        word, told = select(picks, fresh, (state.word, state.told._replace(answers=answers)))
        shown = picks & state.word.members, picks & picked
        after = TufaState(state.objects, word, told, state.taught + picks, *shown)
        earned = 1 - MISTAKE_COST * jnp.sum(picked != state.word.members)
        reward = jnp.where(picks, earned, -self.ask_cost)
        return Outcome(after, after.observation, reward, after.taught >= self.words)

    def hidden(self, state: TufaState) -> Word:
        return state.word

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        given = Given(observation["features"], observation["last_word"])
        return Evidence(given, Told(observation["examples"].astype(int), observation["answers"]))

    def shifted(self, shift: str) -> Self:
        changes = {
            "lazy-teacher": {"laziness": 1.0},
            "noisy-labels": {"slip": 0.2},
            "material": {"aspect_shares": (0.0, 0.0, 1.0)},
        }
        return self.replace(model=self.model.replace(**changes[shift]))


def make_task(options: TufaOptions) -> TufaTask:
    horizon = int(options.horizon or 5 * options.words)
    return TufaTask(TufaModel(), horizon, int(options.words), float(options.ask_cost))
