"""What a world's task must provide: reward, ending, spaces and shifts over its model."""

import dataclasses
import os
from functools import cache
from typing import Any, NamedTuple, Self

from gymnasium import Space
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from beliefgym.errors import InputError, require_choice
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

    @property
    def is_light(self) -> bool:
        """Whether a step is a little arithmetic on a few floats and small integers, with no
        sorting, scattering or linear algebra. A single Gymnasium env then takes a faster path."""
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


@cache
def _first_process() -> int:
    return os.getpid()


def _refuse_forked_jax() -> None:
    """A fork leaves JAX's threads behind, and the child would wait for them for ever."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked after JAX had started, and JAX would hang in it. Use "
            "gymnasium.make_vec in its default mode, which is also far faster; or give "
            "AsyncVectorEnv context='spawn', or SubprocVecEnv start_method='spawn'."
        )


def make_task(world: str, shift: str = "none", **options: Any) -> Task:
    """A registered world as pure functions. Options are those of `gymnasium.make`."""
    _refuse_forked_jax()
    entry = find_world(world)
    parse_shift(entry, shift)
    options_class = entry.load("options")
    for name in options:
        known = [field.name for field in dataclasses.fields(options_class)]
        require_choice(f"option of {world}", name, known)
    return apply_shift(entry, entry.load("task")(options_class(**options)), shift)
