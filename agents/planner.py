"""What a planner must provide."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ..envs.spaces import sample_action
from ..envs.task import Observation, Task
from ..world_models import Struct, static
from ..world_models.inference import Particles


class Planner(Struct):
    """Chooses an action from weighted states. It cannot tell which updater gave them."""

    samples: int = static()
    """How many states it asks for, from a belief that is not an exact table."""

    is_costly: ClassVar[bool] = False
    """Whether it takes seconds to compile. It is then compiled apart, once for all the agents,
    and is always given exactly `samples` equally weighted states."""

    def start(self) -> Any:
        """What it carries between steps, such as a plan to refine. By default, nothing."""
        return ()

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: Observation
    ) -> tuple[Any, Array]:
        """What to carry on, and the action."""
        raise NotImplementedError


class RandomPlanner(Planner):
    task: Task

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Any, observation: Observation
    ) -> tuple[Any, Array]:
        if (is_legal := self.task.legal_actions(observation)) is not None:
            return carried, jax.random.categorical(key, jnp.where(is_legal, 0.0, -1e9))
        return carried, sample_action(key, self.task.action_space)
