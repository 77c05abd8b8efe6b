"""Answer by trying the experiment on each tower of the belief, or look again if that would pay."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ...envs.tower.task import LOOK, TowerTask
from ...world_models.inference import Particles
from ...world_models.tower.model import SIDES
from ...world_models.tower.questions import try_out
from ..planner import Planner

_SETTLED_BY_A_LOOK = np.array([0.4, 0.3, 0.4, 0.4, 0.0])
"""For each question, the share of the doubt that one more view removes. A bump is mostly luck."""
_HEDGE = 0.3
"""Imagined towers of each answer that are added to the count, since there are few of them."""


class Judge(Planner):
    task: TowerTask

    is_costly = True

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        question, side = observation["question"], observation["side"]
        keys = jax.random.split(key, self.samples)
        experiment = partial(try_out, self.task.model, question=question)
        answers = jax.vmap(experiment)(keys, hypotheses.states)
        # The rare collapse that runs out of slots counts as neither.
        yes, no = jnp.sum(answers == 1), jnp.sum(answers == 0)
        chance = (yes + _HEDGE) / (yes + no + 2 * _HEDGE)
        # Knowing the answer would raise the expected reward by four times its variance.
        worth = (
            4 * yes * no / jnp.maximum(yes + no, 1) ** 2 * jnp.asarray(_SETTLED_BY_A_LOOK)[question]
        )
        may_look = side + 1 < min(SIDES, self.task.horizon)
        looks = may_look & (worth > self.task.look_cost)
        return carried, jnp.stack([looks, jnp.round(100 * chance)])


class Sightseer(Planner):
    """Looks from every side. A planner can do no more to what the network sees."""

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: Any
    ) -> tuple[Any, Array]:
        return carried, jnp.array([LOOK, 50])
