"""A network's head for a hidden state that is a few discrete choices."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..world_models.model import State
from .network import Head


class ChoicesHead(Head):
    """Each choice is made given those before it, so any joint distribution can be learnt.

    By default the state is the array of choices. The first `distinct` of them never repeat.
    """

    def __init__(
        self, options: Sequence[int], width: int, rngs: nnx.Rngs, distinct: int = 0
    ) -> None:
        self.options, self.distinct, inner = tuple(options), distinct, width // 2
        shape = len(options), max(options), inner
        self.from_summary = nnx.Linear(width, len(options) * inner, rngs=rngs)
        self.codes = nnx.Param(0.5 * rngs.normal(shape))
        self.hidden = nnx.Linear(inner, inner, rngs=rngs)
        self.to_logits = nnx.Param(jnp.zeros(shape))

    def choices_of(self, state: State) -> Int[Array, " choices"]:
        return state

    def state_of(self, choices: Int[Array, " choices"]) -> State:
        return choices

    def log_density(self, summary: Float[Array, " width"], state: State) -> Float[Array, ""]:
        chosen = jax.nn.one_hot(self.choices_of(state), max(self.options))
        return (jax.nn.log_softmax(self._logits(self._drives(summary), chosen)) * chosen).sum()

    def sample(self, key: PRNGKeyArray, summary: Float[Array, " width"], count: int) -> State:
        drives = self._drives(summary)

        def choose(noise: Float[Array, "choices options"]) -> State:
            chosen = jnp.zeros_like(noise)
            for index in range(len(noise)):
                logits = self._logits(drives, chosen, slice(index, index + 1))[0]
                chosen = chosen.at[index].set(
                    jnp.arange(len(logits)) == jnp.argmax(logits + noise[index])
                )
            return self.state_of(chosen.argmax(1).astype(jnp.int32))

        return jax.vmap(choose)(jax.random.gumbel(key, (count, *self.codes.shape[:2])))

    def _drives(self, summary: Float[Array, " width"]) -> Float[Array, "choices inner"]:
        return self.from_summary(summary).reshape(len(self.options), -1)

    def _logits(
        self, drives: Array, chosen: Float[Array, "choices options"], which: slice = slice(None)
    ) -> Float[Array, "wanted options"]:
        order = np.arange(len(self.options))
        is_earlier = (order < order[:, None])[which]
        earlier = (is_earlier[:, :, None] * chosen).reshape(len(is_earlier), -1)
        hidden = jax.nn.silu(drives[which] + earlier @ self.codes[...].reshape(chosen.size, -1))
        hidden += jax.nn.silu(self.hidden(hidden))
        logits = jnp.einsum("coi,ci->co", self.to_logits[...][which], hidden)

        is_taken = (is_earlier & (order[which, None] < self.distinct)) @ chosen > 0
        is_option = np.arange(chosen.shape[1]) < np.array(self.options)[which, None]
        return jnp.where(is_option & ~is_taken, logits, -1e9)
