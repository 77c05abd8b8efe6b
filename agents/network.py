"""The recurrent network that learns to invert a model. Worlds supply its features and its head."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from ..world_models import Evidence
from ..world_models.model import State

Memory = Float[Array, "2 width"]
"""The recurrent state, and the last reading's encoding."""


class Head(nnx.Module):
    """A distribution over one hidden state, given a summary of the readings so far."""

    def log_density(self, summary: Float[Array, " width"], state: State) -> Float[Array, ""]:
        """Normalised over the same measure as the model's prior, so that `hybrid` can weigh it."""
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray, summary: Float[Array, " width"], count: int) -> State:
        raise NotImplementedError


class BeliefNetwork(nnx.Module):
    """An encoder of each step's evidence, a GRU over steps, and a head."""

    def __init__(
        self,
        encoder: Callable[[Evidence], Float[Array, " width"]],
        head: Head,
        width: int,
        rngs: nnx.Rngs,
    ) -> None:
        self.encoder, self.head, self.width = encoder, head, width
        # The GRU is written out so that `unroll` can project all steps' inputs in one product.
        self.from_input = nnx.Linear(width, 3 * width, rngs=rngs)
        self.from_state = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)
        self.readout = nnx.Linear(2 * width, width, rngs=rngs)

    def blank_memory(self) -> Memory:
        return jnp.zeros((2, self.width), jnp.float32)

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        encoded = self.encoder(evidence).astype(memory.dtype)
        return jnp.stack([self._gru(memory[0], self.from_input(encoded)), encoded])

    def unroll(self, evidence: Evidence) -> Float[Array, "steps 2 width"]:
        """The memory after each step of an episode."""
        encoded = jax.vmap(self.encoder)(evidence).astype(jnp.float32)

        def step(state: Array, drive: Array) -> tuple[Array, Array]:
            state = self._gru(state, drive)
            return state, state

        _, states = jax.lax.scan(step, self.blank_memory()[0], self.from_input(encoded))
        return jnp.stack([states, encoded], axis=1)

    def log_density(self, memory: Memory, state: State) -> Float[Array, ""]:
        return self.head.log_density(self._summary(memory), state)

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> State:
        return self.head.sample(key, self._summary(memory), count)

    def _gru(self, state: Float[Array, " width"], drive: Float[Array, " 3*width"]) -> Array:
        reset, keep, content = jnp.split(drive, 3)
        own_reset, own_keep, own_content = jnp.split(self.from_state(state), 3)
        fresh = jnp.tanh(content + jax.nn.sigmoid(reset + own_reset) * own_content)
        return fresh + jax.nn.sigmoid(keep + own_keep) * (state - fresh)

    def _summary(self, memory: Memory) -> Float[Array, " width"]:
        return memory[0] + jax.nn.silu(self.readout(memory.ravel()))
