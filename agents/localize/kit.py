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
_SEARCH_FACTOR = 4
"""How many times as many particles a search of the default plan gets."""
_DEFAULT_AREA = 110.0


class LocalizeKit(AgentKit):
    task: LocalizeTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(rounds=2200)

    def planner(self) -> DeliveryPlanner:
        return make_planner(self.task)

    def bayes(self, budget: int | None) -> MixtureFilter:
        particles = budget or BAYES_PARTICLES
        factor = round(_SEARCH_FACTOR * max(1.0, self.task.model.floor.area / _DEFAULT_AREA))
        return self._filter(particles, Sampler(Anywhere(), factor * particles, 3, max_stages=12))

    def network(self, rngs: nnx.Rngs) -> BeliefNetwork:
        return make_network(self.task, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> MixtureFilter:
        particles = budget or HYBRID_PARTICLES
        proposal = FromNetwork(network, Anywhere())
        return self._filter(
            particles, Sampler(proposal, _SEARCH_FACTOR * particles, 2, max_stages=6)
        )

    def _filter(self, particles: int, search: Sampler) -> MixtureFilter:
        model = self.task.model
        track = Sampler(FromOdometry(), particles, moves=1, max_stages=4)
        controller = Controller(tolerance=30.0)
        return MixtureFilter(model, search, track, search, controller, model.restart_rate)
