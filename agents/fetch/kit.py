"""The agents of `fetch`. A budget is the number of candidates that a participant has in a frame."""

from pathlib import Path

from flax import nnx

from beliefgym.errors import require_integer

from ...envs.fetch.task import FetchTask
from ...world_models.fetch.tracker import CHOICES
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..ppo import PpoPlan
from ..weights import FILE_NAME
from .network import FetchNetwork
from .planner import ErrandPlanner
from .updater import Listener


class FetchKit(AgentKit):
    task: FetchTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    # An answer only rules a reading out, so all that there is to learn is in the first step.
    training = TrainingPlan(
        rounds=1000,
        episodes=128,
        steps=0,
        firsts=0,
        batch=32,
        passes=2,
        planner_samples=16,
        learning_rate=5e-3,
    )
    ppo = PpoPlan(rounds=200, envs=64, steps=4)
    budgets = 2, 3, 4, 10
    reference_budget = 12

    def planner(self) -> ErrandPlanner:
        return ErrandPlanner(128, self.task)

    def bayes(self, budget: int | None) -> Listener:
        require_integer("budget", budget or 1, 1, 16)
        return Listener(self.task.model, None, budget or CHOICES)

    def network(self, rngs: nnx.Rngs) -> FetchNetwork:
        return FetchNetwork(rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> Listener:
        return self.bayes(budget or 3).replace(network=self.require_own(network, FetchNetwork))
