"""When to order, and what."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ...envs.food_truck_observer.task import RIGHT_REWARD, WAIT, WRONG_REWARD
from ...world_models.inference import Particles
from ..planner import Planner
from .updater import favourite_chances

_BREAK_EVEN = WRONG_REWARD / (WRONG_REWARD - RIGHT_REWARD)


class OrderPlanner(Planner):
    """Orders once it is sure enough that watching on would not repay the wait, or at the last."""

    sure: float = 0.75

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        chances = favourite_chances(hypotheses)
        enough = jnp.where(observation["is_over"], _BREAK_EVEN, self.sure)
        return carried, jnp.where(chances.max() > enough, 1 + chances.argmax(), WAIT)
