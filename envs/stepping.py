"""Stepping one episode from Python, where the cost is in the calls and not in the arithmetic."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray

from ..world_models.trees import bind
from .episode import Episode, Timestep, advance, begin
from .spaces import zero_action
from .task import Observation, Task


class Stepper:
    """Runs any task. What it carries from step to step is an `Episode`."""

    def __init__(self, task: Task) -> None:
        self._begin, self._advance = bind(begin, task), bind(advance, task)

    def begin(self, key: PRNGKeyArray) -> tuple[Any, Observation]:
        return self._begin(key)

    def advance(self, carried: Any, action: np.ndarray) -> tuple[Any, Timestep]:
        return self._advance(carried, action)

    def episode(self, carried: Any) -> Episode:
        return carried

    def carried(self, episode: Episode) -> Any:
        return episode


class LightStepper(Stepper):
    """Runs a light task several times as fast, by passing one array where there were dozens.

    The array holds the episode and then the last timestep, all as floats.
    """

    def __init__(self, task: Task) -> None:
        self._begin, self._advance = (
            bind(_begin_packed, task),
            bind(_advance_packed, task, is_tiny=True),
        )
        self._unpack = bind(_unpack, task)
        episode, self._timestep = _shapes(task)
        leaves, self._structure = jax.tree.flatten(self._timestep)
        first = sum(leaf.size for leaf in jax.tree.leaves(episode))
        ends = first + np.cumsum([leaf.size for leaf in leaves])
        self._places = [
            (slice(end - leaf.size, end), leaf.shape)
            for end, leaf in zip(ends.tolist(), leaves, strict=True)
        ]

    def advance(self, carried: Any, action: np.ndarray) -> tuple[Any, Timestep]:
        packed = self._advance(carried, action)
        numbers = np.asarray(packed)
        return packed, self._structure.unflatten(
            [numbers[at].reshape(shape) for at, shape in self._places]
        )

    def episode(self, carried: Any) -> Episode:
        return self._unpack(carried)

    def carried(self, episode: Episode) -> Any:
        return _pack(episode, jax.tree.map(jnp.zeros_like, self._timestep))


def _with_small_integers(episode: Episode) -> tuple[Array, Any]:
    """The key and the clock in halves, which a float holds exactly, and the state."""
    words = jnp.append(jax.random.key_data(episode.key), episode.steps.astype(jnp.uint32))
    return jnp.stack([words >> 16, words & 0xFFFF]), episode.state


def _shapes(task: Task) -> tuple[Any, Timestep]:
    def one_step() -> tuple[Any, Timestep]:
        episode, _ = begin(task, jax.random.key(0, impl="threefry2x32"))
        episode, timestep = advance(task, episode, jnp.asarray(zero_action(task.action_space)))
        return _with_small_integers(episode), timestep

    return jax.eval_shape(one_step)


def _pack(episode: Episode, timestep: Timestep) -> Float[Array, " numbers"]:
    return ravel_pytree((_with_small_integers(episode), timestep))[0]


def _unpack(task: Task, packed: Float[Array, " numbers"]) -> Episode:
    _, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, _shapes(task)))
    ((high, low), state), _ = unravel(packed)
    words = high << 16 | low
    return Episode(
        jax.random.wrap_key_data(words[:-1], impl="threefry2x32"),
        state,
        words[-1].astype(jnp.int32),
    )


def _begin_packed(task: Task, key: PRNGKeyArray) -> tuple[Array, Observation]:
    episode, observation = begin(task, key)
    return _pack(episode, jax.tree.map(jnp.zeros_like, _shapes(task)[1])), observation


def _advance_packed(task: Task, packed: Array, action: Array) -> Array:
    return _pack(*advance(task, _unpack(task, packed), action))
