"""The network of `fetch`: the order picks out detections, and convolutions cross the scene."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.fetch.imagining import FRAMES
from ...world_models.fetch.model import HALF_WIDTH, LINKS, UNTOLD, VERBS, Wish
from ...world_models.fetch.words import KINDS
from ..network import BeliefNetwork

_CELLS, _PARTS, _SPELLS, _WIDTH = 64, 3, 8, 64
_PITCH = 2 * (HALF_WIDTH + 0.1) / _CELLS
_CENTRES = (np.arange(_CELLS, dtype=np.float32) - (_CELLS - 1) / 2) * np.float32(_PITCH)
_DILATIONS = 1, 3, 9, 3, 1

Table = Float[Array, "readings places"]
"""Log-probabilities. It is the memory: the clip and the order never change."""


class FetchNetwork(BeliefNetwork):
    def __init__(self, rngs: nnx.Rngs) -> None:
        # Which labels a noun goes by is learnt like the rest, from a faint start.
        self.suits = nnx.Param(0.3 * rngs.normal((len(KINDS), len(KINDS))))
        self.deeds = nnx.Linear(
            len(VERBS) + len(LINKS), 2 * _WIDTH * (1 + len(_DILATIONS)), rngs=rngs
        )
        self.first = nnx.Linear(3 * 2 * _SPELLS, _WIDTH, rngs=rngs)
        self.layers = nnx.List([nnx.Linear(3 * _WIDTH, _WIDTH, rngs=rngs) for _ in _DILATIONS])
        self.to_logits = nnx.Linear(_WIDTH, 2 * _PARTS, rngs=rngs)

    def blank_memory(self) -> Table:
        return jnp.zeros((2, _CELLS * _PARTS), jnp.float32)

    def advance(self, memory: Table, evidence: Evidence) -> Table:
        answer = evidence.given.answer
        is_possible = (answer == UNTOLD) | (answer == np.arange(2)[:, None])
        return jax.nn.log_softmax(jnp.where(is_possible, self._logits(evidence), -1e4), None)

    def log_density(self, memory: Table, state: Wish) -> Float[Array, ""]:
        place = (_PARTS * (state.place / _PITCH + _CELLS / 2)).astype(int)
        return memory[state.reading, place] - math.log(_PITCH / _PARTS)

    def sample(self, key: PRNGKeyArray, memory: Table, count: int) -> Wish:
        pick_key, jitter_key = jax.random.split(key)
        picked = jax.random.choice(pick_key, memory.size, (count,), p=jnp.exp(memory).ravel())
        readings, places = jnp.divmod(picked.astype(jnp.int32), memory.shape[1])
        return Wish(readings, _place_of(places + jax.random.uniform(jitter_key, (count,))))

    def likeliest_places(self, evidence: Evidence) -> Float[Array, "2"]:
        """For each reading."""
        return _place_of(self._logits(evidence).argmax(1) + 0.5)

    def _logits(self, evidence: Evidence) -> Float[Array, "readings places"]:
        (order, _), (places, confidences, kinds, _) = evidence
        nouns = jax.nn.softmax(4 * self.suits[...])[
            jnp.stack([order.thing, order.agent, order.place])
        ]
        roles = (jax.nn.one_hot(kinds, len(KINDS)) @ nouns.T) * confidences[..., None]
        marks = jnp.concatenate([roles, 3 * roles * places[..., 1:]], -1).reshape(_SPELLS, -1, 6)
        nearness = jnp.maximum(1 - jnp.abs(places[..., :1] - _CENTRES) / _PITCH, 0)
        picture = jnp.einsum("sdc,sdm->csm", nearness.reshape(_SPELLS, -1, _CELLS), marks)
        deed = jnp.append(
            jax.nn.one_hot(order.verb, len(VERBS)), jax.nn.one_hot(order.link, len(LINKS))
        )
        gains, biases = self.deeds(deed).reshape(2, -1, _WIDTH)
        hidden = self.first(picture.reshape(_CELLS, -1) * (4 * _SPELLS / FRAMES))
        hidden = jax.nn.silu(hidden * (1 + gains[0]) + biases[0])
        for layer, gap, gain, bias in zip(
            self.layers, _DILATIONS, gains[1:], biases[1:], strict=True
        ):
            padded = jnp.pad(hidden, ((gap, gap), (0, 0)))
            beside = jnp.concatenate([padded[: -2 * gap], hidden, padded[2 * gap :]], 1)
            hidden += jax.nn.silu(layer(beside) * (1 + gain) + bias)
        logits = self.to_logits(hidden).reshape(_CELLS, 2, _PARTS).swapaxes(0, 1)
        return logits.reshape(2, -1).astype(jnp.float32)


def _place_of(parts: Array) -> Array:
    return _PITCH * (parts / _PARTS - _CELLS / 2)
