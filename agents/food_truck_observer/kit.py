"""The agents of `food-truck-observer`. A budget is a number of particles."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from ...envs.food_truck_observer.task import RIGHT_REWARD, WAIT, WRONG_REWARD, ObserverTask
from ...world_models.inference import Particles
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork, RecurrentNetwork
from ..planner import Planner
from ..reweighing import Reweighing
from ..weights import FILE_NAME
from .network import make_network
from .updater import MindReader, favourite_chances, make_reader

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


class ObserverKit(AgentKit):
    task: ObserverTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=600,
        episodes=128,
        steps=32,
        firsts=0,
        passes=2,
        planner_samples=1,
        held_out_episodes=256,
    )
    budgets = 16, 64, 1024
    sweeps_training = True

    def planner(self) -> OrderPlanner:
        return OrderPlanner(samples=256)

    def bayes(self, budget: int | None) -> MindReader:
        return make_reader(self.task.model, budget)

    def network(self, rngs: nnx.Rngs) -> RecurrentNetwork:
        return make_network(self.task.grounds.spots, self.task.grounds.kinds, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> MindReader:
        model, steps = self.task.model, self.task.grounds.longest_walk + 2
        return MindReader(Reweighing(model, network, model.change_rate, budget or 256, steps))
