"""The agents of `jenga`. A budget is the number of draws for a layer each time it is touched."""

from pathlib import Path

from flax import nnx

from ...envs.jenga.task import JengaTask
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..policy import Policy
from ..ppo import PpoPlan
from ..updaters import Narrowable
from ..weights import FILE_NAME
from .network import JengaNetwork
from .planner import Player
from .rule_of_thumb import RuleOfThumb
from .updater import JengaFilter


class JengaKit(AgentKit):
    task: JengaTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=60,
        episodes=32,
        steps=181,
        firsts=0,
        batch=2,
        passes=6,
        planner_samples=32,
        held_out_episodes=16,
    )
    ppo = PpoPlan(rounds=300, envs=16, held_out_episodes=8)
    budgets = 32, 128, 512
    reference_budget = 20_000

    def planner(self) -> Player:
        return Player(128, self.task)

    def bayes(self, budget: int | None) -> JengaFilter:
        return JengaFilter(self.task.model, None, budget or 2048)

    def network(self, rngs: nnx.Rngs) -> JengaNetwork:
        return JengaNetwork(self.task.model.first_layout, self.task.model.sight, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> JengaFilter:
        network = self.require_own(network, JengaNetwork)
        return JengaFilter(self.task.model, network, budget or 256)

    def own_agent(self, name: str) -> Policy:
        if name == "rule-of-thumb":
            return Policy(self.task, None, RuleOfThumb(0, self.task))
        assert name == "no-probe"
        belief = Narrowable(self.bayes(None), self.task.model, is_point=False)
        return Policy(self.task, belief, self.planner().replace(may_probe=False))
