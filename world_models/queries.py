"""Queries: low-dimensional questions about the hidden state, each with its own geometry."""

import math
from collections.abc import Callable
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

    def _squared_resolutions_apart(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        total = jnp.zeros(())
        for index, resolution in enumerate(self.resolution):
            if index in self.angles:
                # The chord, not the arc: with a Euclidean distance the energy score is proper.
                squared = (jnp.cos(a[index]) - jnp.cos(b[index])) ** 2
                squared += (jnp.sin(a[index]) - jnp.sin(b[index])) ** 2
            else:
                squared = (a[index] - b[index]) ** 2
            total += squared / resolution**2
        return total

    def distance(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        return self.resolution[0] * jnp.sqrt(self._squared_resolutions_apart(a, b))

    def kernel(self, a: Answer, b: Answer, width: float = 1.0) -> Float[Array, "*batch"]:
        """The density at `a` of `blur(b)`, for a kernel `width` resolutions wide."""
        normaliser = math.prod(math.sqrt(2 * math.pi) * width * r for r in self.resolution)
        return jnp.exp(-0.5 * self._squared_resolutions_apart(a, b) / width**2) / normaliser

    def blur(self, key: PRNGKeyArray, answer: Float[Array, " dims"]) -> Float[Array, " dims"]:
        return answer + np.array(self.resolution) * jax.random.normal(key, answer.shape)


@dataclass(frozen=True)
class Categorical:
    """A question with a few possible answers."""

    read: Callable[[Any], Answer]
    """From states of any batch shape to answers with one component: the category's index."""
    volume: int
    """How many categories there are."""

    def distance(self, a: Answer, b: Answer) -> Float[Array, "*batch"]:
        return 1.0 - self.kernel(a, b)

    def kernel(self, a: Answer, b: Answer, width: float = 1.0) -> Float[Array, "*batch"]:
        return (a[0] == b[0]).astype(float)

    def blur(self, key: PRNGKeyArray, answer: Float[Array, " dims"]) -> Float[Array, " dims"]:
        return answer


Query = Continuous | Categorical
