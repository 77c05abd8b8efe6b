"""The latest readings, for updaters that go back over all of them."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from ..model import Evidence
from ..trees import leading_size, repeat, take

Carried = TypeVar("Carried")


class History(NamedTuple):
    """When it is full, a new reading takes the place of the oldest."""

    slots: Evidence
    """With the readings on the first axis."""
    seen: Int[Array, ""]

    @classmethod
    def blank(cls, example: Evidence, size: int) -> Self:
        return cls(repeat(example, size), jnp.zeros((), jnp.int32))

    def after(self, evidence: Evidence) -> "History":
        slot = self.seen % leading_size(self.slots)
        slots = jax.tree.map(lambda past, new: past.at[slot].set(new), self.slots, evidence)
        return History(slots, self.seen + 1)

    def fold(self, take_in: Callable[[Carried, Evidence], Carried], first: Carried) -> Carried:
        """Oldest first. Empty slots cost nothing."""
        size = leading_size(self.slots)

        def step(index: Array, carried: Carried) -> Carried:
            return take_in(carried, take(self.slots, index % size))

        return jax.lax.fori_loop(jnp.maximum(self.seen - size, 0), self.seen, step, first)

    def total(self, term: Callable[[Evidence], Array], shape: tuple[int, ...]) -> Array:
        return self.fold(lambda total, evidence: total + term(evidence), jnp.zeros(shape))
