"""The network of `tufa`. It treats the objects alike, and compares them in learnt metrics."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn import log_sigmoid, log_softmax, logsumexp, silu
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.tufa.model import ASPECTS, NO, OBJECTS, TRAITS, YES, Word
from ..network import BeliefNetwork

_WIDTH, _HABITS, _COMPONENTS = 40, 16, 4
_SUMMARIES = 7


class Memory(NamedTuple):
    habits: Float[Array, "aspects habits"]
    """What the words that are over have shown."""
    log_shares: Float[Array, "aspects components"]
    logits: Float[Array, "aspects components objects"]
    """A mixture of a few sets for each aspect, in each of which objects are independent."""


class TufaNetwork(BeliefNetwork):
    """The same layers serve every aspect, which has its own weights of traits and its own prior."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.scales = nnx.Param(jnp.ones((len(ASPECTS), TRAITS)))
        self.first_habits = nnx.Param(0.1 * rngs.normal((len(ASPECTS), _HABITS)))
        self.lesson = nnx.Sequential(
            nnx.Linear(5, _WIDTH, rngs=rngs), silu, nnx.Linear(_WIDTH, _HABITS, rngs=rngs)
        )
        self.first = nnx.Linear(_SUMMARIES + 3, _WIDTH, rngs=rngs)
        self.from_all = nnx.Linear(2 * _WIDTH, _WIDTH, rngs=rngs)
        self.second = nnx.Linear(2 * _WIDTH, _WIDTH, rngs=rngs)
        self.to_logits = nnx.Linear(_WIDTH, _COMPONENTS, rngs=rngs)
        self.to_shares = nnx.Sequential(
            nnx.Linear(2 * _WIDTH + _HABITS, _WIDTH, rngs=rngs),
            silu,
            nnx.Linear(_WIDTH, _COMPONENTS, rngs=rngs),
        )

    def blank_memory(self) -> Memory:
        shape = len(ASPECTS), _COMPONENTS
        return Memory(
            *(
                jnp.zeros(s, jnp.float32)
                for s in ((len(ASPECTS), _HABITS), shape, (*shape, OBJECTS))
            )
        )

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        (features, last), (examples, answers) = evidence
        scaled = (features * self.scales[...]).swapaxes(0, 1)
        squares = (scaled**2).sum(-1)
        gaps = jnp.sqrt(
            (squares[:, None] + squares[..., None] - 2 * scaled @ scaled.mT).clip(0) + 0.02
        )
        neighbours = jnp.exp(-2 * gaps)

        def mean_gap(marks: Array) -> Float[Array, "aspects objects"]:
            return jnp.log((gaps @ marks + 0.01) / (marks.sum() + 0.01))

        def nearest(marks: Array) -> Float[Array, "aspects objects"]:
            return -jnp.log(neighbours**2 @ marks + 1e-6) / 8

        last, shown, yes, no = (
            m.astype(jnp.float32) for m in (last, examples, answers == YES, answers == NO)
        )
        reach, is_in = mean_gap(last), last > 0
        inside = [
            (reach * last).sum(1) / (last.sum() + 0.01),
            reach.max(1, where=is_in, initial=-2),
        ]
        outside = [
            reach.min(1, where=~is_in, initial=2),
            reach.mean(1),
            jnp.log1p(last.sum()) + 0 * inside[0],
        ]
        habits = memory.habits + is_in.any() * self.lesson(jnp.stack(inside + outside, 1))

        summaries = [
            mean_gap(shown),
            mean_gap(shown + yes),
            mean_gap(no),
            nearest(shown + yes),
            nearest(no),
        ]
        summaries += [jnp.log(neighbours.sum(1)), gaps.mean(1) / 3, shown, yes, no]
        hidden = silu(self.first(jnp.stack(jnp.broadcast_arrays(*summaries), -1)))

        def pooled(hidden: Array) -> Float[Array, "aspects 2*width"]:
            return jnp.concatenate([hidden.mean(1), (shown + yes + no) @ hidden / 2], 1)

        nearby = neighbours @ hidden / neighbours.sum(-1, keepdims=True)
        hidden += silu(
            self.second(jnp.concatenate([hidden, nearby], -1))
            + self.from_all(pooled(hidden))[:, None]
        )
        shares = self.to_shares(
            jnp.concatenate([pooled(hidden), habits + self.first_habits[...]], 1)
        )
        return jax.tree.map(
            jnp.float32, Memory(habits, log_softmax(shares, None), 4 * self.to_logits(hidden).mT)
        )

    def log_density(self, memory: Memory, state: Word) -> Float[Array, ""]:
        fits = log_sigmoid(jnp.where(state.members, 1, -1) * memory.logits[state.aspect]).sum(-1)
        return logsumexp(memory.log_shares[state.aspect] + fits)

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> Word:
        part_key, member_key = jax.random.split(key)
        parts = jax.random.categorical(part_key, memory.log_shares.ravel(), shape=(count,))
        chances = jax.nn.sigmoid(memory.logits).reshape(-1, OBJECTS)[parts]
        return Word(
            (parts // _COMPONENTS).astype(jnp.int32), jax.random.bernoulli(member_key, chances)
        )
