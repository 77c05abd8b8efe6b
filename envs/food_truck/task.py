"""The `food-truck` task: eat as well as possible for as little walking as possible."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.campus.layout import ACTION_NAMES, EAT, Campus, Cell
from ...world_models.campus.trucks import Given, TruckModel, Trucks
from ..campus.grounds import Grounds, observed, require_plannable
from ..campus.options import CampusOptions
from ..task import Outcome, Task

FOG_CLEAR_WITHIN = 3
"""Steps, as the crow flies, within which fog hides nothing."""


class FoodTruckState(NamedTuple):
    campus: Campus
    cell: Cell
    trucks: Trucks
    rumours: Trucks
    taste: Float[Array, " kinds"]
    """What each kind pays, from 0 to 1."""
    is_in_view: Bool[Array, " spots"]


class FoodTruckTask(Task):
    """See docs/food-truck.md."""

    model: TruckModel
    grounds: Grounds
    clearness: float = 1.0
    """The chance of making out a distant spot that no building hides."""

    @property
    def best_meal(self) -> float:
        """In steps. Rewards are scaled so that it pays 1."""
        return self.grounds.level_worth * (self.model.kinds - 1)

    @property
    def observation_space(self) -> spaces.Dict:
        return spaces.Dict(
            self.grounds.campus_spaces()
            | {
                "taste": spaces.Box(0, 1, (self.model.kinds,), np.float32),
                "rumours": self.grounds.contents_space(),
                "in_view": self.grounds.contents_space(extra=1),
            }
        )

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(len(ACTION_NAMES))

    def reset(self, key: PRNGKeyArray) -> tuple[FoodTruckState, dict[str, Array]]:
        campus_key, rumour_key, taste_key, look_key = jax.random.split(key, 4)
        campus, cell, trucks = self.grounds.sample(campus_key)
        taste = jax.random.permutation(taste_key, jnp.linspace(0, 1, self.model.kinds))
        rumours, is_in_view = (
            self.model.sample_rumours(rumour_key, trucks),
            self._look(look_key, campus, cell),
        )
        state = FoodTruckState(campus, cell, trucks, rumours, taste, is_in_view)
        return state, self._observation(state)

    def step(self, key: PRNGKeyArray, state: FoodTruckState, action: Int[Array, ""]) -> Outcome:
        change_key, look_key = jax.random.split(key)
        meal = jnp.append(state.taste, 0.0)[state.trucks] @ state.campus.is_at_spot(state.cell)
        cell = state.campus.next_cells(state.cell)[action]
        state = state._replace(
            cell=cell,
            trucks=self.model.sample_transition(change_key, state.trucks, None),
            is_in_view=self._look(look_key, state.campus, cell),
        )
        eats = action == EAT
        return Outcome(state, self._observation(state), eats * meal - 1 / self.best_meal, eats)

    def hidden(self, state: FoodTruckState) -> Trucks:
        return state.trucks

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        is_in_view = observation["in_view"] <= self.model.kinds
        return Evidence(
            Given(observation["rumours"], is_in_view), observation["in_view"] * is_in_view
        )

    def shifted(self, shift: str) -> Self:
        match shift:
            case "move":
                return self.replace(model=self.model.replace(change_rate=0.04))
            case "wrong-prior":
                # With this accuracy the true content is the one thing that a rumour never names.
                return self.replace(model=self.model.replace(accuracy=-0.999 / self.model.kinds))
            case "fog":
                return self.replace(clearness=0.15)
        raise NotImplementedError(shift)

    @property
    def settings(self) -> dict[str, Any]:
        return {"spots": self.model.spots, "kinds": self.model.kinds}

    def _look(self, key: PRNGKeyArray, campus: Campus, cell: Cell) -> Bool[Array, " spots"]:
        is_near = ((campus.spots - cell) ** 2).sum(1) <= FOG_CLEAR_WITHIN**2
        return jax.random.bernoulli(
            key, campus.sight_at(cell) * jnp.where(is_near, 1, self.clearness)
        )

    def _observation(self, state: FoodTruckState) -> dict[str, Array]:
        return observed(state.campus, state.cell) | {
            "taste": state.taste,
            "rumours": state.rumours,
            "in_view": jnp.where(state.is_in_view, state.trucks, self.model.kinds + 1),
        }


def make_task(options: CampusOptions) -> FoodTruckTask:
    grounds = Grounds.of(options)
    require_plannable(grounds.shape, grounds.spots, views=grounds.kinds + 2)
    model = TruckModel(grounds.kinds, grounds.spots)
    return FoodTruckTask(model, int(options.horizon or grounds.longest_walk), grounds)
