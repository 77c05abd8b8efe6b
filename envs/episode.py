"""Any task with its random key and its clock: the pure functions behind every interface."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..world_models.noise import split
from ..world_models.trees import strongly_typed, typed_like
from ..world_models.xla import unbatched
from .spaces import cast_to_space
from .task import Observation, Task


class Episode(NamedTuple):
    key: PRNGKeyArray
    state: Any
    steps: Int[Array, ""]


class Timestep(NamedTuple):
    observation: Observation
    reward: Float[Array, ""]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]


def begin(task: Task, key: PRNGKeyArray) -> tuple[Episode, Observation]:
    key, reset_key = jax.random.split(key)
    state, observation = _as_suits(task, type(task).reset)(task, reset_key)
    episode = Episode(key, strongly_typed(state), jnp.zeros((), jnp.int32))
    return episode, cast_to_space(task.observation_space, observation)


def advance(task: Task, episode: Episode, action: Array) -> tuple[Episode, Timestep]:
    (key, step_key), step = split(episode.key), _as_suits(task, type(task).step)
    state, observation, reward, terminated = step(task, step_key, episode.state, action)
    steps = episode.steps + 1
    terminated = jnp.asarray(terminated, bool)
    timestep = Timestep(
        cast_to_space(task.observation_space, observation),
        jnp.asarray(reward, jnp.float32),
        terminated,
        (steps >= task.horizon) & ~terminated,
    )
    return Episode(key, typed_like(state, episode.state), steps), timestep


def _as_suits(task: Task, method: Callable[..., Any]) -> Callable[..., Any]:
    return unbatched(method) if task.is_heavy else method
