"""The agents of `tower`. A budget is the sweeps for each new view, shared among the chains."""

from pathlib import Path

from flax import nnx

from ...envs.tower.task import TowerTask
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..ppo import PpoPlan
from ..weights import FILE_NAME
from .network import TowerNetwork
from .planner import Judge, Sightseer
from .updater import InverseGraphics


class TowerKit(AgentKit):
    task: TowerTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=1200, episodes=128, steps=1, firsts=1, batch=4, passes=1, held_out_episodes=64
    )
    ppo = PpoPlan(rounds=300, envs=64, steps=4)
    budgets = 7, 14, 56, 480
    reference_budget = 1600

    def planner(self) -> Judge:
        return Judge(16, self.task)

    def training_planner(self) -> Sightseer:
        return Sightseer(1)

    def bayes(self, budget: int | None) -> InverseGraphics:
        sweeps = budget or 160
        chains = min(8, -(-sweeps // 20))
        mixing = sweeps // chains // 4
        return InverseGraphics(self.task.model, None, sweeps // chains - mixing, mixing, chains)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> InverseGraphics:
        network = self.require_own(network, TowerNetwork)
        sweeps = budget or 28
        chains = min(8, -(-sweeps // 7))
        searching = sweeps // chains // 3
        return InverseGraphics(
            self.task.model, network, searching, sweeps // chains - searching, chains
        )

    def network(self, rngs: nnx.Rngs) -> BeliefNetwork:
        return TowerNetwork(rngs)
