"""The minds that an observer considers: what a student may want, and may believe at the start."""

import math
from itertools import permutations
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..trees import Struct, static
from .layout import Campus
from .planning import Plan, Prospect, Rules, entry_of, make_plan
from .trucks import Trucks, rumour_chances


class Mind(NamedTuple):
    taste: Int[Array, "*batch kinds"]
    """A level for each kind of truck. Higher is better liked."""
    hunches: Int[Array, "*batch doubts"]
    """For each spot that is in doubt, which belief the student began with."""
    glimpses: Bool[Array, "*batch hazy"]
    """Whether each spot that may be seen by chance has been."""

    @property
    def favourite(self) -> Int[Array, "*batch"]:
        return self.taste.argmax(-1)


class Minds(Struct):
    """All tastes are equally likely, and hunches are independent of the taste and of each other."""

    def all_tastes(self) -> Int[np.ndarray, "tastes kinds"]:
        raise NotImplementedError

    @property
    def taste_count(self) -> int:
        return len(self.all_tastes())

    def sample_taste(self, key: PRNGKeyArray) -> Int[Array, " kinds"]:
        return jax.random.choice(key, self.all_tastes())

    @property
    def hunch_shape(self) -> tuple[int, int]:
        """How many spots are in doubt, and how many hunches there are about each."""
        raise NotImplementedError

    def hunch_chances(self, trucks: Trucks) -> Float[Array, "doubts hunches"]:
        raise NotImplementedError

    def only(self, mind: Mind) -> Self:
        """With a plan that need serve only this mind, where that is cheaper."""
        return self

    def plan(self, campus: Campus, rules: Rules) -> Plan:
        """One plan that serves all these minds."""
        raise NotImplementedError

    def entry(self, mind: Mind, trucks: Trucks, has_seen: Bool[Array, "*batch spots"]) -> Array:
        """Where in that plan a mind's values lie."""
        raise NotImplementedError


class RankedMinds(Minds):
    """The student ranks the kinds, and has heard one rumour about each spot.

    The plan is made in terms of ranks rather than kinds, so that all tastes share it. The kind that
    is liked least is no better than a packed lunch, and so no better than an empty spot.
    """

    kinds: int = static()
    spots: int = static()
    level_worth: float
    """How many steps a truck of one level higher is worth."""
    rumoured: Int[Array, " spots"] | None = None
    """The level that is rumoured at each spot, if only one student is planned for."""

    def all_tastes(self) -> Int[np.ndarray, "tastes kinds"]:
        return np.array(list(permutations(range(self.kinds))), np.int8)

    @property
    def taste_count(self) -> int:
        return math.factorial(self.kinds)

    @property
    def hunch_shape(self) -> tuple[int, int]:
        return self.spots, self.kinds + 1

    def hunch_chances(self, trucks: Trucks) -> Float[Array, "spots contents"]:
        return self.beliefs[trucks]

    @property
    def beliefs(self) -> Float[Array, "contents contents"]:
        return rumour_chances(self.kinds)

    def only(self, mind: Mind) -> Self:
        levels = [self._level(mind, hunch) for hunch in mind.hunches]
        return self.replace(rumoured=jnp.stack(levels))

    def plan(self, campus: Campus, rules: Rules) -> Plan:
        by_level = self.beliefs[:-1, :-1].at[:, 0].add(self.beliefs[:-1, -1])
        meals = self.level_worth * jnp.arange(self.kinds)[:, None]
        held = [by_level] * self.spots if self.rumoured is None else by_level[self.rumoured, None]
        return make_plan(campus, [Prospect(meals, beliefs) for beliefs in held], rules)

    def entry(self, mind: Mind, trucks: Trucks, has_seen: Bool[Array, "*batch spots"]) -> Array:
        views, beliefs = [], self.kinds if self.rumoured is None else 1
        for spot in range(self.spots):
            is_seen = has_seen[..., spot]
            level = self._level(mind, jnp.where(is_seen, trucks[spot], mind.hunches[..., spot]))
            views.append(jnp.where(is_seen, level, self.kinds + jnp.minimum(level, beliefs - 1)))
        return entry_of(views, [self.kinds + beliefs] * self.spots)

    def _level(self, mind: Mind, content: Int[Array, "*batch"]) -> Any:
        return sum((content == kind) * mind.taste[..., kind] for kind in range(self.kinds))
