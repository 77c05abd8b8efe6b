"""What a network that learns to invert a model must provide, and the usual recurrent one."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..world_models import Evidence
from ..world_models.model import State
from ..world_models.trees import leading_size, select

Memory = Any
"""A pytree that a network carries from step to step."""
_PRIOR_SHARE = 0.1


def gru_step(
    state: Float[Array, "*batch width"],
    from_input: Float[Array, "*batch 3*width"],
    from_state: Float[Array, "*batch 3*width"],
) -> Float[Array, "*batch width"]:
    reset, keep, content = jnp.split(from_input, 3, -1)
    own_reset, own_keep, own_content = jnp.split(from_state, 3, -1)
    fresh = jnp.tanh(content + jax.nn.sigmoid(reset + own_reset) * own_content)
    return fresh + jax.nn.sigmoid(keep + own_keep) * (state - fresh)


def patches(padded: Float[Array, "side side channels"], size: int, dilation: int = 1) -> Array:
    """A convolution as these and one product is several times faster than XLA's own, on a CPU."""
    side, starts = len(padded) - (size - 1) * dilation, range(0, size * dilation, dilation)
    return jnp.concatenate([padded[r : r + side, c : c + side] for r in starts for c in starts], -1)


def mixed_draws(key: PRNGKeyArray, from_prior: State, from_network: State) -> State:
    """The prior's share keeps importance weights bounded where a network is confidently wrong."""
    is_prior = jax.random.bernoulli(key, _PRIOR_SHARE, (leading_size(from_prior),))
    return select(is_prior, from_prior, from_network)


def mixed_log_density(log_prior: Array, log_learnt: Array) -> Array:
    return jnp.logaddexp(math.log(_PRIOR_SHARE) + log_prior, math.log1p(-_PRIOR_SHARE) + log_learnt)


class BeliefNetwork(nnx.Module):
    def blank_memory(self) -> Memory:
        raise NotImplementedError

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> State:
        raise NotImplementedError

    def memories(self, evidence: Evidence) -> Memory:
        """After each step of one episode."""

        def step(memory: Memory, evidence: Evidence) -> tuple[Memory, Memory]:
            memory = self.advance(memory, evidence)
            return memory, memory

        return jax.lax.scan(step, self.blank_memory(), evidence)[1]

    def log_densities(self, evidence: Evidence, states: State) -> Float[Array, " steps"]:
        """Of each step's true state over one episode: what training raises."""
        return jax.vmap(self.log_density)(self.memories(evidence), states)

    def log_density(self, memory: Memory, state: State) -> Float[Array, ""]:
        """Needed unless `log_densities` is overridden and no sampler weighs the draws."""
        raise NotImplementedError


class Head(nnx.Module):
    """A distribution over one hidden state, given a summary of the readings so far."""

    def log_density(self, summary: Float[Array, " width"], state: State) -> Float[Array, ""]:
        """Normalised over the same measure as the model's prior, so that `hybrid` can weigh it."""
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray, summary: Float[Array, " width"], count: int) -> State:
        raise NotImplementedError


class RecurrentNetwork(BeliefNetwork):
    """An encoder of each step's evidence, a GRU over steps, and a head.

    Its memory is `Float[Array, "2 width"]`: the recurrent state, and the last reading's encoding.
    """

    def __init__(
        self,
        encoder: Callable[[Evidence], Float[Array, " width"]],
        head: Head,
        width: int,
        rngs: nnx.Rngs,
    ) -> None:
        self.encoder, self.head, self.width = encoder, head, width
        # The GRU is written out so that training can project all steps' inputs in one product.
        self.from_input = nnx.Linear(width, 3 * width, rngs=rngs)
        self.from_state = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)
        self.readout = nnx.Linear(2 * width, width, rngs=rngs)

    def blank_memory(self) -> Memory:
        return jnp.zeros((2, self.width), jnp.float32)

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        encoded = self.encoder(evidence).astype(memory.dtype)
        return jnp.stack([self._gru(memory[0], self.from_input(encoded)), encoded])

    def log_densities(self, evidence: Evidence, states: State) -> Float[Array, " steps"]:
        encoded = jax.vmap(self.encoder)(evidence).astype(jnp.float32)

        def step(state: Array, drive: Array) -> tuple[Array, Array]:
            state = self._gru(state, drive)
            return state, state

        _, recurrent = jax.lax.scan(step, self.blank_memory()[0], self.from_input(encoded))
        return jax.vmap(self.log_density)(jnp.stack([recurrent, encoded], axis=1), states)

    def log_density(self, memory: Memory, state: State) -> Float[Array, ""]:
        return self.head.log_density(self._summary(memory), state)

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> State:
        return self.head.sample(key, self._summary(memory), count)

    def _gru(self, state: Float[Array, " width"], drive: Float[Array, " 3*width"]) -> Array:
        return gru_step(state, drive, self.from_state(state))

    def _summary(self, memory: Memory) -> Float[Array, " width"]:
        return memory[0] + jax.nn.silu(self.readout(memory.ravel()))


def category_at(
    logits: Float[Array, " n"], uniform: Float[Array, "*batch"]
) -> Int[Array, "*batch"]:
    """Categorical draws from uniform numbers, which may be stratified."""
    return (uniform[..., None] > jnp.cumsum(jax.nn.softmax(logits))[:-1]).sum(-1)
