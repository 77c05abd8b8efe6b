"""Queries: low-dimensional questions about the hidden state, each with its own geometry."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

Answer = Float[Array, "dims *batch"]
"""A query's value. Components come first, so that arithmetic runs along the batch."""


@dataclass(frozen=True)
class Continuous:
    """A question whose answer is a short real vector."""

    read: Callable[[Any], Answer]
    """From states of any batch shape to answers."""
    resolution: tuple[float, ...]
    """For each component, the difference too small to matter: the width of the scoring kernel.
    Distances are in the unit of the first component, and the others are scaled to match."""
    volume: float
    """The size of the space of answers, in the product of the components' units."""
    angles: tuple[int, ...] = ()
    """Which components are angles in radians."""

    def embed(self, answer: Answer) -> Float[Array, "features *batch"]:
        """Coordinates in which Euclidean distance counts resolutions."""
        features = []
        for index, resolution in enumerate(self.resolution):
            # An angle's chord, not its arc: with a Euclidean distance the energy score is proper.
            waves = (jnp.cos, jnp.sin) if index in self.angles else (jnp.positive,)
            features += [wave(answer[index]) / resolution for wave in waves]
        return jnp.stack(features)

    def distance(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        return self.resolution[0] * jnp.sqrt(squared_gap(self.embed(a), self.embed(b)))

    def kernel(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        """The density at `a` of `blur(b)`."""
        normaliser = math.prod(math.sqrt(2 * math.pi) * width for width in self.resolution)
        return jnp.exp(-0.5 * squared_gap(self.embed(a), self.embed(b))) / normaliser

    def blur(self, key: PRNGKeyArray, answer: Float[Array, " dims"]) -> Float[Array, " dims"]:
        return answer + np.array(self.resolution) * jax.random.normal(key, answer.shape)


@dataclass(frozen=True)
class Categorical:
    """A question with a few possible answers."""

    read: Callable[[Any], Answer]
    """From states of any batch shape to answers with one component: the category's index."""
    volume: int
    """How many categories there are."""

    def embed(self, answer: Answer) -> Float[Array, "features *batch"]:
        """Coordinates in which two categories are too many resolutions apart ever to be near."""
        return 1e3 * answer.astype(float)

    def distance(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        return 1.0 - self.kernel(a, b)

    def kernel(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        return (a[0] == b[0]).astype(float)

    def blur(self, key: PRNGKeyArray, answer: Float[Array, " dims"]) -> Float[Array, " dims"]:
        return answer


Query = Continuous | Categorical


def features(queries: Iterable[Query], states: Any) -> Float[Array, "features *batch"]:
    """States as points whose distances, in resolutions, say how far the queries tell them apart."""
    return jnp.concatenate([query.embed(query.read(states)) for query in queries])


def squared_gap(
    a: Float[Array, "features *batch"], b: Float[Array, "features *batch"]
) -> Float[Array, "*batch"]:
    # A sum over so few terms fuses with what follows, where a reduction would not.
    return sum(((one - other) ** 2 for one, other in zip(a, b, strict=True)), jnp.zeros(()))
