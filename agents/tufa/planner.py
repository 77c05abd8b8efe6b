"""Ask about the object whose answer spares the most mistakes, while that is worth its price."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ...envs.tufa.task import MISTAKE_COST, PICK, TufaTask
from ...world_models.inference import Particles
from ...world_models.tufa.model import UNASKED
from ..planner import Planner

_MOST_QUESTIONS = 4
"""For one word, so that there is time for them all."""


class Pupil(Planner):
    task: TufaTask

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        members, is_asked = (
            hypotheses.states.members.astype(float),
            observation["answers"] != UNASKED,
        )
        chances, both = hypotheses.weights @ members, (members.T * hypotheses.weights) @ members
        # Rows are the object asked about. Each answer leaves the less likely case of each other.
        if_yes = jnp.minimum(both, chances[:, None] - both)
        if_no = jnp.minimum(chances - both, 1 - chances[:, None] - chances + both)
        spared = ~is_asked * (jnp.minimum(chances, 1 - chances).sum() - (if_yes + if_no).sum(1))
        asks = (MISTAKE_COST * spared.max() > self.task.ask_cost) & (
            is_asked.sum() < _MOST_QUESTIONS
        )
        return carried, jnp.append(jnp.where(asks, 1 + spared.argmax(), PICK), chances > 0.5)
