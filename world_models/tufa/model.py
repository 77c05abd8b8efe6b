"""The generative model of `tufa`.

Each of an object's three aspects has its own tree of kinds, down which its features drift. In one
episode all words are branches of the same aspect's tree, and a teacher draws examples from them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ..concepts import size_principle
from ..model import Evidence, WorldModel
from ..queries import Categorical, Continuous, Query

OBJECTS, TRAITS, MOST_EXAMPLES = 30, 5, 3
ASPECTS = "body", "limbs", "material"
UNASKED, NO, YES = range(3)
FARTHEST = 6.0
_KINDS = 2, 6, 12
"""At each level of a tree: wide, basic and narrow."""
_DRIFTS, _OWN_DRIFT = (0.9, 0.7, 0.4), 0.12
_LEVEL_SHARES = np.array([0.2, 0.5, 0.3])


class Objects(NamedTuple):
    features: Float[Array, "objects aspects traits"]
    kinds: Int[Array, "aspects objects"]
    """The narrowest."""


class Word(NamedTuple):
    aspect: Int[Array, "*batch"]
    members: Bool[Array, "*batch objects"]


class Given(NamedTuple):
    features: Float[Array, "objects aspects traits"]
    last_word: Int[Array, " objects"]
    """What the word before named, at a new word's first step. Otherwise all zero."""


class Told(NamedTuple):
    """Of the present word."""

    examples: Int[Array, " objects"]
    """How often the teacher has pointed at each."""
    answers: Int[Array, " objects"]


class TufaModel(WorldModel):
    aspect_shares: Float[ArrayLike, " aspects"] = (0.48, 0.48, 0.04)  # type: ignore[assignment]
    slip: float = 0.02
    """The chance that an example is any object at all, or that an answer is wrong."""
    laziness: float = 0.0
    """The chance that all of a word's examples come from one narrow kind."""

    def sample_objects(self, key: PRNGKeyArray) -> Objects:
        kind_key, own_key, *keys = jax.random.split(key, 2 + len(_KINDS))
        kinds = jax.random.randint(kind_key, (len(ASPECTS), OBJECTS), 0, _KINDS[-1], jnp.int32)
        features = _OWN_DRIFT * jax.random.normal(own_key, (*kinds.shape, TRAITS))
        for key, count, drift in zip(keys, _KINDS, _DRIFTS, strict=True):
            steps = drift * jax.random.normal(key, (len(ASPECTS), count, TRAITS))
            features += jnp.take_along_axis(steps, (kinds * count // _KINDS[-1])[..., None], 1)
        return Objects(features.swapaxes(0, 1).clip(-FARTHEST, FARTHEST), kinds)

    def sample_aspect(self, key: PRNGKeyArray) -> Int[Array, ""]:
        return jax.random.choice(key, len(ASPECTS), p=jnp.array(self.aspect_shares)).astype(
            jnp.int32
        )

    def sample_word(self, key: PRNGKeyArray, objects: Objects, aspect: Array) -> tuple[Word, Told]:
        """The kind, at some level, of an object that the teacher's eye falls on."""
        first_key, level_key, count_key, lazy_key, pick_key = jax.random.split(key, 5)
        kinds, first = objects.kinds[aspect], jax.random.randint(first_key, (), 0, OBJECTS)
        level = (
            kinds * jax.random.choice(level_key, np.array(_KINDS), p=_LEVEL_SHARES) // _KINDS[-1]
        )
        members = level == level[first]
        pool = jnp.where(
            jax.random.bernoulli(lazy_key, self.laziness), kinds == kinds[first], members
        )
        chances = (1 - self.slip) * pool / pool.sum() + self.slip / OBJECTS
        picks = jax.random.choice(pick_key, OBJECTS, (MOST_EXAMPLES,), p=chances)
        is_shown = np.arange(MOST_EXAMPLES) <= jax.random.randint(count_key, (), 0, MOST_EXAMPLES)
        examples = ((picks[:, None] == np.arange(OBJECTS)) & is_shown[:, None]).sum(0, jnp.int32)
        return Word(aspect, members), Told(examples, 0 * examples)

    def sample_answer(self, key: PRNGKeyArray, word: Word, asked: Array) -> Int[Array, ""]:
        return NO + (word.members[asked] ^ jax.random.bernoulli(key, self.slip))

    def log_likelihood(self, state: Word, evidence: Evidence) -> Float[Array, "*batch"]:
        """Of all that has been told of the present word, the examples in their order."""
        (examples, answers), members = evidence.reading, state.members
        hits, sizes = (members * examples).sum(-1), jnp.maximum(members.sum(-1), 1)
        agreeing = jnp.where(members == (answers == YES), 1 - self.slip, self.slip)
        of_answers = (jnp.log(agreeing) * (answers != UNASKED)).sum(-1)
        told = size_principle(hits, sizes, examples.sum(), self.slip, OBJECTS)
        return jnp.log(told + 1e-30) + of_answers

    @property
    def queries(self) -> Mapping[str, Query]:
        return {
            "members": Categorical(
                lambda word: (word.members[..., :8] @ 2 ** np.arange(8))[None], 256
            ),
            "size": Continuous(lambda word: word.members.sum(-1, float)[None], (1.0,), OBJECTS),
            "aspect": Categorical(lambda word: word.aspect[None], len(ASPECTS)),
        }
