"""The agents of `food-truck`. A budget is a number of particles; without one, `bayes` is exact."""

from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from ...envs.food_truck.task import FoodTruckTask
from ...world_models import Evidence
from ...world_models.campus.trucks import TruckModel
from ...world_models.inference import Enumerator, Updater
from ...world_models.inference.smc import bootstrap_filter
from ..choices import ChoicesHead
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork, RecurrentNetwork
from ..reweighing import Reweighing
from ..weights import FILE_NAME
from .planner import LunchPlanner

_WIDTH = 64


class SightEncoder(nnx.Module):
    def __init__(self, model: TruckModel, rngs: nnx.Rngs) -> None:
        self.contents = model.kinds + 1
        self.layer = nnx.Linear(2 * model.spots * self.contents, _WIDTH, rngs=rngs)

    def __call__(self, evidence: Evidence) -> Float[Array, " width"]:
        (rumours, is_in_view), seen = evidence
        codes = jax.nn.one_hot(jnp.stack([rumours, jnp.where(is_in_view, seen, -1)]), self.contents)
        return self.layer(2 * codes.ravel())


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
        model = self.task.model
        head = ChoicesHead([model.kinds + 1] * model.spots, _WIDTH, rngs)
        return RecurrentNetwork(SightEncoder(model, rngs), head, _WIDTH, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> Reweighing:
        model, steps = self.task.model, self.task.grounds.longest_walk
        return Reweighing(model, network, model.change_rate, budget or 256, steps)
