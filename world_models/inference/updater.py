"""What every way of keeping a belief provides."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence, State
from ..queries import Query
from ..trees import Struct
from .particles import Particles, equally_weighted, most_probable, resample

Belief = Any
"""A pytree carried from step to step: particles, a table, or a network's memory."""


class Report(NamedTuple):
    """What one update found, apart from the belief itself."""

    log_evidence: Float[Array, ""]
    """log p(reading | earlier readings), or zero from an updater that does not estimate it."""
    unexplained: Bool[Array, ""]
    """No state considered could have given the reading, so the belief ignores it."""
    evaluations: Int[Array, ""]
    """How many states the likelihood was computed for."""


def make_report(
    log_evidence: ArrayLike = 0.0, unexplained: ArrayLike = False, evaluations: ArrayLike = 0
) -> Report:
    """A report with the same types from every updater and every branch."""
    return Report(
        jnp.where(unexplained, -jnp.inf, jnp.asarray(log_evidence, float)),
        jnp.asarray(unexplained, bool),
        jnp.asarray(evaluations, jnp.int32),
    )


class Updater(Struct):
    """Starts a belief, updates it, and gives samples from it."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Belief, Report]:
        """The belief after an episode's first reading."""
        if (blank := self.blank()) is None:
            raise NotImplementedError
        return self.update(key, blank, evidence)

    def blank(self) -> Belief | None:
        """If `start` is only `update` from some belief, that belief. It saves a compilation."""
        return None

    def update(
        self, key: PRNGKeyArray, belief: Belief, evidence: Evidence
    ) -> tuple[Belief, Report]:
        """The belief after one transition and one more reading."""
        raise NotImplementedError

    def particles(self, belief: Belief) -> Particles:
        """The whole belief as weighted states, for updaters that keep it so."""
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray, belief: Belief, count: int) -> State:
        """A batch of `count` equally weighted states."""
        return resample(key, self.particles(belief), count).states

    def hypotheses(self, key: PRNGKeyArray, belief: Belief, count: int) -> Particles:
        """What a planner sees: `count` samples, or the table where the belief is exact."""
        return equally_weighted(self.sample(key, belief, count))

    def best_guess(self, key: PRNGKeyArray, belief: Belief, queries: Iterable[Query]) -> State:
        """The state with the most probability near it, as the queries measure nearness."""
        return most_probable(key, self.particles(belief), queries)
