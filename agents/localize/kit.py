"""The agents of `localize`. A budget is the number of particles kept from step to step."""

from pathlib import Path

from flax import nnx

from ...envs.localize.task import LocalizeTask
from ...world_models.inference import Controller, MixtureFilter, Sampler
from ...world_models.planar.robot import Anywhere, FromOdometry
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..updaters import FromNetwork
from ..weights import FILE_NAME
from .network import make_network
from .planner import DeliveryPlanner, make_planner

BAYES_PARTICLES = 4000
HYBRID_PARTICLES = BAYES_PARTICLES // 10
_SEARCH_FACTOR = 2
"""How many times as many particles a search of the default plan gets."""
_EFFECTIVE_PARTICLES = 250
_DEFAULT_AREA = 110.0


class LocalizeKit(AgentKit):
    task: LocalizeTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(rounds=2200)
    budgets = 50, 150, 400, 1200, 12_000
    reference_budget = 40_000

    def planner(self) -> DeliveryPlanner:
        return make_planner(self.task)

    def bayes(self, budget: int | None) -> MixtureFilter:
        particles = budget or BAYES_PARTICLES
        factor = round(_SEARCH_FACTOR * max(1.0, self.task.model.floor.area / _DEFAULT_AREA))
        search = Sampler(Anywhere(), factor * particles, moves=10, max_stages=12)
        return self._filter(particles, search)

    def network(self, rngs: nnx.Rngs) -> BeliefNetwork:
        return make_network(self.task, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> MixtureFilter:
        particles = budget or HYBRID_PARTICLES
        proposal = FromNetwork(network, Anywhere())
        search = Sampler(proposal, _SEARCH_FACTOR * particles, moves=4, max_stages=10)
        return self._filter(particles, search)

    def _filter(self, particles: int, search: Sampler) -> MixtureFilter:
        model = self.task.model
        # Moves are what keep a small set of particles varied. A large one seldom needs them.
        resample_below = min(0.6, _EFFECTIVE_PARTICLES / particles)
        track = Sampler(FromOdometry(), particles, 3, max_stages=8, resample_below=resample_below)
        controller = Controller(tolerance=30.0)
        return MixtureFilter(
            model, search, track, search, controller, model.restart_rate, pooled=("quality",)
        )
