"""The student's planner as an agent's: it plans in belief space, anew when the belief moves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...envs.campus.grounds import campus_in
from ...envs.food_truck.task import FoodTruckTask
from ...world_models.campus.layout import EAT, Campus
from ...world_models.campus.planning import Plan, Prospect, Rules, entry_of, make_plan
from ...world_models.inference import Particles
from ...world_models.xla import unbatched
from ..planner import Planner

_CERTAIN = 0.95


class Carried(NamedTuple):
    plan: Plan
    chances: Float[Array, "spots contents"]
    """The belief that it was made for; all zero before the first plan."""


def _kept_or_remade(
    is_fresh: Bool[Array, ""],
    carried: Carried,
    campus: Campus,
    meals: Float[Array, "contents 1"],
    chances: Float[Array, "spots contents"],
) -> Carried:
    def remake() -> Carried:
        prospects = [Prospect(meals, belief[None]) for belief in chances]
        return Carried(make_plan(campus, prospects, Rules()), chances)

    return jax.lax.cond(is_fresh, lambda: carried, remake)


class LunchPlanner(Planner):
    task: FoodTruckTask
    stale: float = 0.1
    """By how much the chance of a spot's content may move before the plan is made anew."""

    def start(self) -> Carried:
        spots, contents = self.task.model.spots, self.task.model.kinds + 1
        entries = (contents + 1) ** spots
        plan = Plan(jnp.zeros((*self.task.grounds.shape, entries)), jnp.zeros((spots, entries)))
        return Carried(plan, jnp.zeros((spots, contents)))

    def plan(
        self,
        key: PRNGKeyArray,
        carried: Carried,
        hypotheses: Particles,
        observation: dict[str, Array],
    ) -> tuple[Carried, Array]:
        campus, (spots, contents) = campus_in(observation), carried.chances.shape
        chances = jnp.tensordot(hypotheses.weights, jax.nn.one_hot(hypotheses.states, contents), 1)
        is_certain = chances.max(1) > _CERTAIN

        drift = abs(chances - carried.chances).max(1) * ~is_certain
        is_fresh = carried.chances.any() & (drift < self.stale).all()
        meals = self.task.best_meal * jnp.append(observation["taste"], 0.0)[:, None]
        carried = unbatched(_kept_or_remade)(is_fresh, carried, campus, meals, chances)
        views = jnp.where(is_certain, chances.argmax(1), contents)
        cell, entry = observation["position"], entry_of(list(views), [contents + 1] * spots)
        values = carried.plan.action_values(campus, Rules(), cell, entry)
        # A belief that stays unsure of a truck in plain view would wait for ever to see it.
        meal = jnp.append(observation["taste"], 0.0) @ chances.T @ campus.is_at_spot(cell)
        is_as_good = self.task.best_meal * meal >= values.max()
        return carried, jnp.where(is_as_good & (meal > 0), EAT, values.argmax())
