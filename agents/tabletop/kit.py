"""The agents of `tabletop`. A budget is a number of particles."""

from pathlib import Path

from flax import nnx

from ...envs.tabletop.task import TabletopTask
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..ppo import PpoPlan
from ..weights import FILE_NAME
from .network import TabletopNetwork
from .planner import ViewPlanner
from .updater import MugFinder


class TabletopKit(AgentKit):
    task: TabletopTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=400,
        held_out_episodes=32,
        episodes=64,
        steps=3,
        firsts=0,
        batch=8,
        passes=1,
        planner_samples=16,
    )
    ppo = PpoPlan(rounds=300, envs=64, steps=12)
    budgets = 32, 128, 1024
    reference_budget = 3072

    def planner(self) -> ViewPlanner:
        return ViewPlanner(96, self.task)

    def training_planner(self) -> ViewPlanner:
        return self.planner().replace(may_grasp=False)

    def bayes(self, budget: int | None) -> MugFinder:
        return MugFinder(self.task.model, None, budget or 384)

    def network(self, rngs: nnx.Rngs) -> TabletopNetwork:
        return TabletopNetwork(rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> MugFinder:
        return MugFinder(self.task.model, self.require_own(network, TabletopNetwork), budget or 96)
