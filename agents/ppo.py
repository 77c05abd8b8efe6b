"""`ppo`: a recurrent policy with no model and no belief, for any world's spaces."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from gymnasium import Space, spaces
from jax.nn import log_softmax, one_hot
from jax.scipy.stats import norm
from jaxtyping import Array, Float, PRNGKeyArray

from ..envs.spaces import bounds, cast_to_space, zero_action
from ..envs.task import Observation, Task
from .network import gru_step
from .planner import Planner

WIDTH = 64
_PATCH, _PATCH_FEATURES = 8, 8


@dataclass(frozen=True)
class PpoPlan:
    """Each round steps many environments, and then learns from those steps a few times over."""

    rounds: int = 600
    envs: int = 256
    steps: int = 32
    minibatches: int = 4
    epochs: int = 3
    learning_rate: float = 1e-3
    discount: float = 0.99
    trace_decay: float = 0.95
    clip: float = 0.2
    entropy_bonus: float = 0.005
    held_out_episodes: int = 64


def _parts(space: Space, value: Any) -> list[tuple[Space, Any]]:
    if isinstance(space, spaces.Dict):
        return [(part, value[name]) for name, part in space.items()]
    return [(space, value)]


def _is_image(space: Space) -> bool:
    shape = space.shape or ()
    return space.dtype == np.uint8 and len(shape) == 3 and min(shape[:2]) >= _PATCH


def _options(space: Space) -> list[int]:
    """How many values each of a discrete space's components has."""
    low, high = bounds(space)
    return np.ravel(high - low + 1).tolist()


def _as_numbers(space: Space, value: Any) -> Float[Array, " numbers"]:
    if isinstance(space, spaces.Box):
        return jnp.ravel(value).astype(jnp.float32)
    indices = jnp.ravel(value - bounds(space)[0])
    return jnp.concatenate([one_hot(indices[k], size) for k, size in enumerate(_options(space))])


def numbers_of(task: Task, observation: Observation, action: Any) -> Float[Array, " numbers"]:
    """All but the images of an observation, and the action that led to it, in one row."""
    parts = [*_parts(task.observation_space, observation), (task.action_space, action)]
    return jnp.concatenate([_as_numbers(*part) for part in parts if not _is_image(part[0])])


def _patches(task: Task, observation: Observation) -> list[Float[Array, "patches values"]]:
    def cut(image: Array) -> Array:
        rows, columns = image.shape[0] // _PATCH, image.shape[1] // _PATCH
        image = image[: rows * _PATCH, : columns * _PATCH].reshape(rows, _PATCH, columns, -1)
        return image.swapaxes(1, 2).reshape(rows * columns, -1) / np.float32(127.5) - 1

    return [
        cut(value) for part, value in _parts(task.observation_space, observation) if _is_image(part)
    ]


class Choice(NamedTuple):
    """A distribution over actions. For a Box it is normal, over -1 to 1 and beyond."""

    outputs: Float[Array, " outputs"]
    """Means, or each component's logits in turn."""
    log_spreads: Float[Array, " outputs"]

    def _tables(self, space: Space) -> list[Array]:
        ends = np.cumsum(_options(space))[:-1]
        return [log_softmax(logits) for logits in jnp.split(self.outputs, ends)]

    def draw(self, space: Space, key: PRNGKeyArray) -> Array:
        if isinstance(space, spaces.Box):
            normals = jax.random.normal(key, self.outputs.shape, self.outputs.dtype)
            return self.outputs + jnp.exp(self.log_spreads) * normals
        noisy = self._replace(outputs=self.outputs + jax.random.gumbel(key, self.outputs.shape))
        return jnp.stack([table.argmax() for table in noisy._tables(space)])

    def log_density(self, space: Space, drawn: Array) -> Float[Array, ""]:
        if isinstance(space, spaces.Box):
            return norm.logpdf(drawn, self.outputs, jnp.exp(self.log_spreads)).sum()
        return jnp.stack([table[drawn[k]] for k, table in enumerate(self._tables(space))]).sum()

    def entropy(self, space: Space) -> Float[Array, ""]:
        """Up to a constant."""
        if isinstance(space, spaces.Box):
            return self.log_spreads.sum()
        return -jnp.stack([jnp.exp(table) @ table for table in self._tables(space)]).sum()


def action_from(space: Space, drawn: Array) -> Array:
    low, high = bounds(space)
    drawn = drawn.reshape(low.shape)
    if isinstance(space, spaces.Box):
        return cast_to_space(space, jnp.clip(low + (high - low) * (drawn + 1) / 2, low, high))
    return cast_to_space(space, low + drawn)


class PolicyNetwork(nnx.Module):
    def __init__(self, task: Task, rngs: nnx.Rngs) -> None:
        space, observation = task.action_space, task.observation_space.sample()
        numbers, patches = jax.eval_shape(
            lambda seen: (numbers_of(task, seen, zero_action(space)), _patches(task, seen)),
            observation,
        )
        inputs = numbers.size + _PATCH_FEATURES * sum(each.shape[0] for each in patches)
        outputs = bounds(space)[0].size if isinstance(space, spaces.Box) else sum(_options(space))
        self.centre, self.scale = (
            nnx.Param(f(numbers.size, jnp.float32)) for f in (jnp.zeros, jnp.ones)
        )
        """Set once, from steps of random actions, and not learnt."""
        self.eyes = nnx.List(
            [nnx.Linear(each.shape[1], _PATCH_FEATURES, rngs=rngs) for each in patches]
        )
        self.encoder = nnx.Linear(inputs, WIDTH, rngs=rngs)
        self.from_input = nnx.Linear(WIDTH, 3 * WIDTH, rngs=rngs)
        self.from_state = nnx.Linear(WIDTH, 3 * WIDTH, use_bias=False, rngs=rngs)
        small = nnx.initializers.normal(0.01)
        self.actor = nnx.Linear(2 * WIDTH, outputs, kernel_init=small, rngs=rngs)
        self.critic = nnx.Linear(2 * WIDTH, 1, kernel_init=small, rngs=rngs)
        self.log_spreads = nnx.Param(jnp.full(outputs, -0.7, jnp.float32))

    def encode(self, task: Task, observation: Observation, action: Any) -> Float[Array, " width"]:
        centre, scale = jax.lax.stop_gradient((self.centre[...], self.scale[...]))
        numbers = jnp.clip((numbers_of(task, observation, action) - centre) / scale, -5, 5)
        images = zip(self.eyes, _patches(task, observation), strict=True)
        seen = [jax.nn.relu(eye(patches)).ravel() for eye, patches in images]
        return jax.nn.silu(self.encoder(jnp.concatenate([numbers, *seen]))).astype(jnp.float32)

    def remember(self, memory: Array, from_input: Array) -> Float[Array, "*batch width"]:
        return gru_step(memory, from_input, self.from_state(memory))

    def choose(
        self, task: Task, memory: Array, encoded: Array, observation: Observation
    ) -> tuple[Choice, Float[Array, ""]]:
        """What to do, and the value of being here."""
        summary = jnp.concatenate([memory, encoded])
        outputs = self.actor(summary)
        if (is_legal := task.legal_actions(observation)) is not None:
            outputs = jnp.where(is_legal, outputs, -1e9)
        return Choice(outputs, self.log_spreads[...]), self.critic(summary)[0]

    def step(
        self, task: Task, memory: Array, observation: Observation, action: Any
    ) -> tuple[Float[Array, " width"], Choice, Float[Array, ""]]:
        encoded = self.encode(task, observation, action)
        memory = self.remember(memory, self.from_input(encoded))
        return memory, *self.choose(task, memory, encoded, observation)


class LearntPolicy(Planner):
    """Takes the mean of a continuous action, and draws a discrete one."""

    task: Task
    network: PolicyNetwork

    def start(self) -> tuple[Array, Array]:
        return jnp.zeros(WIDTH, jnp.float32), jnp.asarray(zero_action(self.task.action_space))

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Any, observation: Observation
    ) -> tuple[Any, Array]:
        space = self.task.action_space
        memory, choice, _ = self.network.step(self.task, carried[0], observation, carried[1])
        drawn = choice.outputs if isinstance(space, spaces.Box) else choice.draw(space, key)
        action = action_from(space, drawn)
        return (memory, action), action
