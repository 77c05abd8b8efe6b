"""The agents of `food-truck-observer`. A budget is a number of particles."""

from pathlib import Path

from flax import nnx

from ...envs.food_truck_observer.task import ObserverTask
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork, RecurrentNetwork
from ..reweighing import Reweighing
from ..weights import FILE_NAME
from .network import make_network
from .planner import OrderPlanner
from .updater import MindReader, make_reader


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
