"""The agents of `drone`. A budget is the number of sigma points."""

from pathlib import Path

from flax import nnx

from beliefgym.errors import InputError, require_integer

from ...envs.drone.goals import Course
from ...envs.drone.task import DroneTask
from ...world_models.drone.sensors import Rays
from ...world_models.inference import Controller, GaussianFilter
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..weights import FILE_NAME
from .guides import AlongPath, ToWaypoints
from .hybrid import PromptedFilter
from .network import DroneNetwork
from .planner import PathIntegralPlanner


class DroneKit(AgentKit):
    task: DroneTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=700, episodes=96, steps=150, firsts=0, batch=16, passes=2, planner_samples=2
    )
    budgets = 16, 128, 256
    reference_budget = 640

    def planner(self) -> PathIntegralPlanner:
        guide = ToWaypoints() if isinstance(self.task.goal, Course) else AlongPath()
        return PathIntegralPlanner(16, self.task.model, guide, 128)

    def training_planner(self) -> PathIntegralPlanner:
        """With few plans and samples it needs a wider berth, or episodes would end early."""
        return self.planner().replace(plans=32, caution=1.0, margin=0.1, softness=0.04)

    def bayes(self, budget: int | None) -> GaussianFilter:
        require_integer("budget", budget or 1, 1, 4096)
        return GaussianFilter(self.task.model, Controller(4.0, max_pause=0), budget or 64)

    def network(self, rngs: nnx.Rngs) -> DroneNetwork:
        if not isinstance(self.task.model.sensors[-1], Rays):
            raise InputError("The drone's network reads the onboard sensors, not motion capture.")
        return DroneNetwork(self.task.model, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> PromptedFilter:
        network = self.require_own(network, DroneNetwork)
        return PromptedFilter(self.bayes(budget), network)
