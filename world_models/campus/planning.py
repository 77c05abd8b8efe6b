"""The student's planner: exact values over every cell and every state of knowledge.

The student's *view* of a spot is either certain, or one of a few beliefs that last until the spot
is seen. Knowledge only grows, so the values with some spots unseen depend only on those with fewer
unseen. Each set of unseen spots is therefore solved once, by value iteration over the cells alone.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .layout import EAT, STAY, Campus, Cell, best_neighbour

NEVER = -1e6
"""The value of what cannot be done."""

_SWEEPS_A_CHECK = 4


class Rules(NamedTuple):
    step_cost: float = 1.0
    """Of every action but staying."""
    stay_cost: float = 1.0
    """No more than `step_cost`."""
    discount: float = 1.0
    packed_lunch: float = 0.0
    """What eating pays where there is no truck. If `NEVER`, the walk goes on."""


class Prospect(NamedTuple):
    """What one spot may hold. Its views are numbered with the certain ones first."""

    meals: Float[Array, "contents students"]
    """What eating there pays each of the students who are planned for."""
    beliefs: Float[Array, "beliefs contents"]


class Plan(NamedTuple):
    """An *entry* is the flat index of one view of each spot, and then of a student."""

    arrival: Float[Array, "height width entries"]
    """The value of stepping into a cell, before looking round from it."""
    meals: Float[Array, "spots entries"]

    def meal(self, campus: Campus, rules: Rules, cell: Cell, entry: Int[Array, "*batch"]) -> Array:
        is_at_spot = campus.is_at_spot(cell)
        return jnp.where(
            is_at_spot.any(), self.meals[is_at_spot.argmax(), entry], rules.packed_lunch
        )

    def action_values(
        self, campus: Campus, rules: Rules, cell: Cell, entry: Int[Array, "*batch"]
    ) -> Float[Array, "actions *batch"]:
        x, y = campus.next_cells(cell).T
        values = rules.discount * self.arrival[y, x][:, entry] - rules.step_cost
        meal = self.meal(campus, rules, cell, entry)
        eating = jnp.where(meal > NEVER, meal - rules.step_cost, values[EAT])
        return values.at[STAY].add(rules.step_cost - rules.stay_cost).at[EAT].set(eating)


def entry_of(views: Sequence[Int[Array, "*batch"]], counts: Sequence[int]) -> Int[Array, "*batch"]:
    return jnp.ravel_multi_index([view.astype(jnp.int32) for view in views], tuple(counts), "clip")


def make_plan(campus: Campus, prospects: Sequence[Prospect], rules: Rules) -> Plan:
    """Seeing one spot earns a second look at the others, which matters if sight is chancy."""
    spots, students = len(prospects), prospects[0].meals.shape[1]
    options = [(False, True) if len(prospect.beliefs) else (False,) for prospect in prospects]
    solved: dict[tuple[bool, ...], Array] = {}
    for are_unseen in product(*options):
        solved[are_unseen] = _arrival_values(campus, prospects, rules, are_unseen, solved)

    def joined(chosen: tuple[bool, ...]) -> Array:
        if len(chosen) == spots:
            return solved[chosen]
        parts = [joined((*chosen, option)) for option in options[len(chosen)]]
        return jnp.concatenate(parts, axis=2 + len(chosen))

    arrival = joined(())
    meals = []
    for spot, prospect in enumerate(prospects):
        unknown = jnp.full((len(prospect.beliefs), students), NEVER)
        by_view = _along(spot, spots, jnp.concatenate([prospect.meals, unknown]))
        meals.append(jnp.broadcast_to(by_view, arrival.shape[2:]).ravel())
    return Plan(arrival.reshape(*campus.walls.shape, -1), jnp.stack(meals))


def _arrival_values(
    campus: Campus,
    prospects: Sequence[Prospect],
    rules: Rules,
    are_unseen: tuple[bool, ...],
    solved: dict[tuple[bool, ...], Array],
) -> Float[Array, "height width *views students"]:
    """For all views in which just these spots are unseen, from the values with one fewer."""
    spots, shape = len(prospects), campus.walls.shape
    views = [len(p.beliefs if u else p.meals) for p, u in zip(prospects, are_unseen, strict=True)]
    whole = (*shape, *views, prospects[0].meals.shape[1])

    def by_cell(values: Array) -> Array:
        return values.reshape(*shape, *[1] * (spots + 1))

    # On arriving, the student sees something new and has its value, or sees nothing and acts.
    of_news, no_news = by_cell(NEVER * campus.walls), by_cell(~campus.walls).astype(float)
    meal = jnp.asarray(rules.packed_lunch)
    for spot, (prospect, is_here) in enumerate(zip(prospects, campus.spot_masks(), strict=True)):
        if not are_unseen[spot]:
            meal = jnp.where(by_cell(is_here), _along(spot, spots, prospect.meals), meal)
            continue
        known = solved[(*are_unseen[:spot], False, *are_unseen[spot + 1 :])]
        expected = sum(
            _along(spot, spots, chances[:, None]) * jnp.expand_dims(value, 2 + spot)
            for chances, value in zip(
                prospect.beliefs.T, jnp.unstack(known, axis=2 + spot), strict=True
            )
        )
        of_news += no_news * by_cell(campus.sight[spot]) * expected
        no_news *= 1 - by_cell(campus.sight[spot])

    # Waiting in a cell for a sighting has a closed form, which sweeps would only creep up to.
    leaving = 1 - rules.discount * no_news
    for_ever = jnp.where(rules.stay_cost == 0, 0.0, NEVER)
    waiting = jnp.where(leaving > 0, (of_news - no_news * rules.stay_cost) / leaving, for_ever)
    first = jnp.maximum(of_news + no_news * (meal - rules.step_cost), waiting)
    of_news, first = (
        jnp.broadcast_to(part, whole).reshape(*shape, -1) for part in (of_news, first)
    )
    return _iterated(first, of_news, no_news.reshape(*shape, 1), rules).reshape(whole)


@jax.jit
def _iterated(first: Array, of_news: Array, no_news: Array, rules: Rules) -> Array:
    """Value iteration over moves, from below, until nothing changes."""

    def sweep(_: Array, arrival: Array) -> Array:
        moving = rules.discount * best_neighbour(arrival) - rules.step_cost
        return jnp.maximum(arrival, of_news + no_news * moving)

    def sweeps(state: tuple[Array, Array]) -> tuple[Array, Array]:
        arrival = jax.lax.fori_loop(0, _SWEEPS_A_CHECK, sweep, state[0])
        return arrival, (arrival - state[0]).max() > 1e-5

    return jax.lax.while_loop(lambda state: state[1], sweeps, (first, jnp.array(True)))[0]


def _along(spot: int, spots: int, values: Float[Array, "views students"]) -> Array:
    """Laid along one spot's axis of a table of views and students."""
    shape = np.where(np.arange(spots) == spot, len(values), 1)
    return values.reshape(*shape, math.prod(values.shape[1:]))
