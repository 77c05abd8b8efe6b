"""What a world's task must provide: reward, ending, spaces and shifts over its model."""

import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

from gymnasium import Space
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from beliefgym.errors import require_choice
from beliefgym.forks import refuse_forked_jax
from beliefgym.registry import find_world

from ..world_models import Evidence, Struct, WorldModel, static
from ..world_models.model import State
from .shifts import apply_shift, parse_shift

Observation = Any
"""An array, or a flat dictionary of arrays."""


class Outcome(NamedTuple):
    state: Any
    observation: Observation
    reward: Float[Array, ""]
    terminated: Bool[Array, ""]


class Task(Struct):
    """Pure functions for one episode. The true world is sampled from `model`."""

    model: WorldModel
    horizon: int = static()
    """After this many steps an episode is truncated."""

    is_heavy: ClassVar[bool] = False
    """Whether one episode alone fills a core's cache, or has long branches or loops. On a CPU, a
    batch then goes one episode at a time."""

    @property
    def is_light(self) -> bool:
        """Whether a step is a little arithmetic, with no sorting, scattering or linear algebra.
        A single Gymnasium env then makes one kernel of it."""
        return False

    @property
    def observation_space(self) -> Space:
        raise NotImplementedError

    @property
    def action_space(self) -> Space:
        """A Box, Discrete or MultiDiscrete."""
        raise NotImplementedError

    def reset(self, key: PRNGKeyArray) -> tuple[Any, Observation]:
        raise NotImplementedError

    def step(self, key: PRNGKeyArray, state: Any, action: Array) -> Outcome:
        raise NotImplementedError

    def hidden(self, state: Any) -> State:
        """The part of the task's state that is the model's. Only oracle and scorer may call it."""
        return state

    def evidence(self, observation: Observation, action: Array) -> Evidence:
        """An observation as the model takes it. `action` led to it, and is zero at the start."""
        return Evidence(action, observation)

    def legal_actions(self, observation: Observation) -> Bool[Array, " actions"] | None:
        """For a Discrete space in which some actions may not be taken, which may."""
        return None

    def shifted(self, shift: str) -> Self:
        """This task in a true world that departs from the model. Agents keep the unshifted task.

        Change only numbers, not shapes or static fields, so that all shifts share compiled code.
        A milder shift is then the numbers in between.
        """
        raise NotImplementedError

    @property
    def settings(self) -> dict[str, Any]:
        """What a network's weights are specific to, as JSON values."""
        return {}


def make_task(world: str, shift: str = "none", **options: Any) -> Task:
    """A registered world as pure functions. Options are those of `gymnasium.make`."""
    refuse_forked_jax()
    entry = find_world(world)
    parse_shift(entry, shift)
    options_class = entry.load("options")
    for name in options:
        known = [field.name for field in dataclasses.fields(options_class)]
        require_choice(f"option of {world}", name, known)
    return apply_shift(entry, entry.load("task")(options_class(**options)), shift)
