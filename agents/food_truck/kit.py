"""The agents of `food-truck`. A budget is a number of particles; without one, `bayes` is exact."""

from pathlib import Path

from flax import nnx

from ...envs.food_truck.task import FoodTruckTask
from ...world_models.inference import Enumerator, Updater
from ...world_models.inference.smc import bootstrap_filter
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork, RecurrentNetwork
from ..reweighing import Reweighing
from ..weights import FILE_NAME
from .network import make_network
from .planner import LunchPlanner


class FoodTruckKit(AgentKit):
    task: FoodTruckTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=200,
        episodes=64,
        steps=24,
        firsts=4,
        batch=16,
        learning_rate=1e-2,
        planner_samples=32,
        held_out_episodes=64,
    )
    budgets = 16, 64, 1024
    sweeps_training = True

    def planner(self) -> LunchPlanner:
        return LunchPlanner(samples=256, task=self.task)

    def training_planner(self) -> LunchPlanner:
        """With its few samples, chance alone would have it plan anew at every step."""
        return self.planner().replace(stale=0.35)

    def bayes(self, budget: int | None) -> Updater:
        return bootstrap_filter(self.task.model, budget) if budget else Enumerator(self.task.model)

    def network(self, rngs: nnx.Rngs) -> RecurrentNetwork:
        return make_network(self.task.model, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> Reweighing:
        model, steps = self.task.model, self.task.grounds.longest_walk
        return Reweighing(model, network, model.change_rate, budget or 256, steps)
