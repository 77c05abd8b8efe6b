"""`hybrid` for the drone: the network says what has changed, and the model checks only that."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.drone.state import Drone
from ...world_models.inference import GaussianFilter, Report, Updater
from ...world_models.inference.gaussian import GaussianBelief
from ...world_models.queries import Query
from .network import DroneNetwork, Memory

_SUSPECTS = 2


class Prompted(NamedTuple):
    filtered: GaussianBelief
    memory: Memory


class PromptedFilter(Updater):
    filter: GaussianFilter
    network: DroneNetwork

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Prompted, Report]:
        filtered, report = self.filter.start(key, evidence)
        memory = self.network.advance(self.network.blank_memory(), evidence)
        return Prompted(filtered, memory), report

    def update(
        self, key: PRNGKeyArray, belief: Prompted, evidence: Evidence
    ) -> tuple[Prompted, Report]:
        memory = self.network.advance(belief.memory, evidence)
        _, kinds = jax.lax.top_k(self._suspicions(belief.filtered, memory), _SUSPECTS)
        filtered, report = self.filter.update_suspecting(kinds, belief.filtered, evidence)
        return Prompted(filtered, memory), report

    def sample(self, key: PRNGKeyArray, belief: Prompted, count: int) -> Drone:
        return self.filter.sample(key, belief.filtered, count)

    def best_guess(self, key: PRNGKeyArray, belief: Prompted, queries: Iterable[Query]) -> Drone:
        return self.filter.best_guess(key, belief.filtered, queries)

    def _suspicions(self, filtered: GaussianBelief, memory: Memory) -> Float[Array, " kinds"]:
        """For each kind of change, how far the network is from the filter, in such changes."""
        believed, guessed = filtered.gaussian.centre, self.network.mean(memory)
        weaker = (believed.log_health - believed.log_mass) - (guessed.log_health - guessed.log_mass)
        wind = jnp.linalg.norm(guessed.wind - believed.wind)
        return jnp.hstack(
            [wind / 2, jnp.abs(weaker.mean()) / 0.12, (weaker - weaker.mean()) / 0.11]
        )
