"""Ask if the answer would repay its price, and then go where the thing most probably is."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ...envs.fetch.task import ARMS_LENGTH, FETCH_REWARD, FetchTask
from ...world_models.fetch.model import HALF_WIDTH, UNTOLD
from ...world_models.inference import Particles
from ..planner import Planner


class ErrandPlanner(Planner):
    task: FetchTask

    is_costly = True

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        (readings, places), weights = hypotheses.states, hypotheses.weights
        is_near = jnp.abs(places[:, None] - places) < 0.8 * ARMS_LENGTH
        chances = is_near @ (weights[:, None] * (readings[:, None] == np.arange(2)))
        now, best = chances.sum(1).max(), chances.sum(1).argmax()
        worth = 2 * FETCH_REWARD * (chances.max(0).sum() - now)
        may_ask = (observation["answer"] == UNTOLD) & (self.task.horizon > 1)
        place = (is_near[best] * weights) @ places / now
        asking = jnp.where(may_ask & (worth > self.task.ask_cost), 1.0, -1.0)
        return carried, jnp.stack([asking, place / HALF_WIDTH]).clip(-1, 1)
