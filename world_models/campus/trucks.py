"""The generative model of `food-truck`: what is parked where, and what the student hears and sees.

A spot's *content* is the number of a kind of truck, or the number of kinds if it is empty.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence, FiniteModel
from ..queries import Categorical, Query
from ..trees import static

Trucks = Int[Array, "*batch spots"]

RUMOUR_ACCURACY = 0.3
"""The chance that a rumour comes from someone who looked. Otherwise it is a guess."""


def rumour_chances(
    kinds: int, accuracy: float = RUMOUR_ACCURACY
) -> Float[Array, "contents contents"]:
    """Of each rumour given the content. It is also that of each content given the rumour."""
    return accuracy * jnp.eye(kinds + 1) + (1 - accuracy) / (kinds + 1)


def all_choices(options: int, slots: int) -> Int[np.ndarray, "combinations slots"]:
    """Every way to fill the slots, with the last changing fastest."""
    return np.indices((options,) * slots, np.int8).reshape(slots, options**slots).T


def item(index: int, count: int) -> Categorical:
    """The query of one of a state's whole numbers."""
    return Categorical(lambda values: values[None, ..., index], count)


class Given(NamedTuple):
    rumours: Int[Array, " spots"]
    is_in_view: Bool[Array, " spots"]


class TruckModel(FiniteModel):
    """The state is each spot's content, and so is the reading, with zero for a spot not in view."""

    kinds: int = static()
    spots: int = static()
    accuracy: float = RUMOUR_ACCURACY
    change_rate: float = 1e-4
    """The chance a step that a spot's content is drawn afresh."""

    def all_states(self, given: Given) -> Trucks:
        return jnp.asarray(all_choices(self.kinds + 1, self.spots), jnp.int32)

    def sample_prior(self, key: PRNGKeyArray, given: Given) -> Trucks:
        return self.sample_rumours(key, given.rumours)

    def sample_rumours(self, key: PRNGKeyArray, trucks: Trucks) -> Trucks:
        chances = rumour_chances(self.kinds, self.accuracy)[trucks]
        return jax.random.categorical(key, jnp.log(chances)).astype(jnp.int32)

    def prior_log_density(self, state: Trucks, given: Given) -> Float[Array, ""]:
        return jnp.log(rumour_chances(self.kinds, self.accuracy)[given.rumours, state]).sum()

    def sample_transition(self, key: PRNGKeyArray, state: Trucks, given: Given | None) -> Trucks:
        return jax.random.categorical(key, jnp.log(self._changes()[state])).astype(jnp.int32)

    def transition_log_density(self, state: Trucks, parent: Trucks, given: Given) -> Array:
        return jnp.log(self._changes()[parent, state]).sum()

    def predict(self, log_probs: Float[Array, " states"], given: Given) -> Float[Array, " states"]:
        table = jnp.exp(log_probs).reshape((self.kinds + 1,) * self.spots)
        for spot in range(self.spots):
            table += self.change_rate * (table.mean(spot, keepdims=True) - table)
        return jnp.log(table.ravel())

    def sample_reading(self, key: PRNGKeyArray, state: Trucks, given: Given) -> Trucks:
        return state * given.is_in_view

    def log_likelihood(self, state: Trucks, evidence: Evidence) -> Float[Array, ""]:
        return jnp.log((state * evidence.given.is_in_view == evidence.reading).all().astype(float))

    @property
    def queries(self) -> Mapping[str, Query]:
        return {f"spot-{spot + 1}": item(spot, self.kinds + 1) for spot in range(self.spots)}

    def _changes(self) -> Float[Array, "contents contents"]:
        return rumour_chances(self.kinds, 1 - self.change_rate)
