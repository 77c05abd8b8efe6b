"""The agents of `tufa`. A budget is the trees for each aspect; for `hybrid`, 16 draws for each."""

from pathlib import Path

from flax import nnx

from beliefgym.errors import require_integer

from ...envs.tufa.task import TufaTask
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..weights import FILE_NAME
from .network import TufaNetwork
from .planner import Pupil
from .updater import WordLearner


class TufaKit(AgentKit):
    task: TufaTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=600,
        episodes=64,
        steps=14,
        firsts=0,
        batch=16,
        passes=1,
        learning_rate=1e-2,
        planner_samples=32,
        held_out_episodes=64,
    )
    budgets = 1, 2, 32
    reference_budget = 64

    def planner(self) -> Pupil:
        return Pupil(256, self.task)

    def bayes(self, budget: int | None) -> WordLearner:
        require_integer("budget", budget or 1, 1, 128)
        return WordLearner(self.task.model, None, budget or 8)

    def network(self, rngs: nnx.Rngs) -> TufaNetwork:
        return TufaNetwork(rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> WordLearner:
        return WordLearner(self.task.model, network, 16 * self.bayes(budget).count)
