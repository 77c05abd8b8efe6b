"""The agents of `slam-room`. A budget is the number of starts from which a hard match is tried."""

from pathlib import Path

from flax import nnx

from ...envs.slam_room.task import SlamRoomTask
from ...world_models.inference import Controller
from ...world_models.slam.filter import SlamFilter
from ...world_models.slam.matching import Matcher
from ..kit import AgentKit, TrainingPlan
from ..network import BeliefNetwork
from ..ppo import PpoPlan
from ..weights import FILE_NAME
from .network import MappingNetwork
from .planner import SearchPlanner
from .updater import GuidedMapUpdater, MapUpdater

STARTS = 64
_KEYFRAMES_A_ROOM, _MOST_KEYFRAMES = 6, 256


class SlamRoomKit(AgentKit):
    task: SlamRoomTask
    shipped_weights = Path(__file__).with_name(FILE_NAME)
    training = TrainingPlan(
        rounds=260,
        episodes=16,
        steps=144,
        firsts=0,
        batch=4,
        passes=6,
        learning_rate=1e-2,
        planner_samples=16,
        held_out_episodes=8,
    )
    ppo = PpoPlan(envs=64, held_out_episodes=16)
    budgets = 8, 16, 256
    reference_budget = 512

    def planner(self) -> SearchPlanner:
        return SearchPlanner(samples=64, lidar=self.task.model.lidar)

    def bayes(self, budget: int | None) -> MapUpdater:
        return MapUpdater(self.task.model, self._filter(budget or STARTS, ordinary_share=16))

    def network(self, rngs: nnx.Rngs) -> MappingNetwork:
        return MappingNetwork(self.task.model, rngs)

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> GuidedMapUpdater:
        network = self.require_own(network, MappingNetwork)
        slam = self._filter(budget or STARTS, ordinary_share=64)
        return GuidedMapUpdater(self.task.model, slam, network)

    def _filter(self, starts: int, ordinary_share: int) -> SlamFilter:
        """An ordinary step climbs from one in `ordinary_share` of the starts."""
        model = self.task.model
        return SlamFilter(
            Matcher(model.lidar),
            model.wheels,
            model.health,
            Controller(tolerance=15.0, max_pause=2),
            slots=min(_KEYFRAMES_A_ROOM * model.rooms**2, _MOST_KEYFRAMES),
            starts=max(1, starts // ordinary_share),
            wide_starts=starts,
            link_share=0.2,
        )
