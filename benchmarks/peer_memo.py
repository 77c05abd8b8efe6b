# /// script
# requires-python = ">=3.12"
# dependencies = ["beliefgym", "memo-lang==1.3.3"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""One posterior of the food-truck study, planning included, beside the same model in memo.

memo is written in two ways. *Usual* has the student reason about its next cell and next belief as
choices, as memo's own demos of planning do. *Tuned* looks both up in tables with JAX functions, and
leaves memo only the maximum and the softmax. In both the student plans with the belief from after
each look. Both weigh minds outside memo, where its `observes` would square their number.

uv run --script benchmarks/peer_memo.py DATA/foodtruck-baker2017
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from memo import memo
from timing import seconds_each

from beliefgym.training.studies.food_trucks import settings
from beliefgym.training.studies.food_trucks.data import read_experiment
from beliefgym.world_models.campus.layout import EAT, OFFSETS, STAY

EXPERIMENT = read_experiment(Path(sys.argv[1]))
SCENARIO = EXPERIMENT.scenarios[0]
CAMPUS = EXPERIMENT.layouts[SCENARIO.layout]
SWEEPS, DISCOUNT, RATIONALITY = 50, 0.99, 2.5

WIDTH = CAMPUS.walls.shape[1]
Cells, Beliefs, Tastes = (jnp.arange(n) for n in (CAMPUS.walls.size, len(settings.GRID), 343))
Actions, Views = jnp.arange(6), jnp.arange(len(settings.GRID) + 1)

NEXT = jax.vmap(CAMPUS.next_cells)(jnp.stack(jnp.divmod(Cells, WIDTH)[::-1], 1)) @ np.array(
    [1, WIDTH]
)
SIGHT, GRID = CAMPUS.sight[1].ravel(), jnp.asarray(settings.GRID)
SURE = GRID.argmax(0)
NEAR, FAR = CAMPUS.spots @ np.array([1, WIDTH])
MEALS = jnp.asarray(20.0 * settings.TASTES - 20)


@jax.jit
def ends(s, b, a):
    return (a == EAT) & ((s == NEAR) | ((s == FAR) & (GRID[b, 2] < 1)))


@jax.jit
def reward(s, b, a, g):
    meal = jnp.where(s == NEAR, MEALS[g, 0], GRID[b, 0] * MEALS[g, 1] + GRID[b, 1] * MEALS[g, 2])
    return ends(s, b, a) * meal - (a != STAY)


@jax.jit
def leads_to(s, a, s_):
    return NEXT[s, a] == s_


@jax.jit
def learns(s, b, b_):
    return (1 - SIGHT[s]) * (b == b_) + SIGHT[s] * (GRID[b] * (b_ == SURE)).sum()


@jax.jit
def at(table, s, b, g):
    return table[s, b, g]


@jax.jit
def value_of(q, s, b, a, g):
    return q[s, b, a, g]


@jax.jit
def after_move(table, s, b, a, g):
    return table[NEXT[s, a], b, g]


@jax.jit
def after_look(table, s, b, g):
    seen = sum(GRID[b, content] * table[s, SURE[content], g] for content in range(3))
    return (1 - SIGHT[s]) * table[s, b, g] + SIGHT[s] * seen


@memo
def usual_arrival[s: Cells, b: Beliefs, g: Tastes](values: ...):
    student: knows(s, b, g)
    student: given(b_ in Beliefs, wpp=learns(s, b, b_))
    return E[at(values, s, student.b_, g)]


@memo
def usual_q[s: Cells, b: Beliefs, a: Actions, g: Tastes](arrival: ...):
    student: knows(s, a)
    student: given(s_ in Cells, wpp=leads_to(s, a, s_))
    return reward(s, b, a, g) + (1 - ends(s, b, a)) * {DISCOUNT} * E[at(arrival, student.s_, b, g)]


@memo
def tuned_arrival[s: Cells, b: Beliefs, g: Tastes](values: ...):
    return after_look(values, s, b, g)


@memo
def tuned_q[s: Cells, b: Beliefs, a: Actions, g: Tastes](arrival: ...):
    return reward(s, b, a, g) + (1 - ends(s, b, a)) * {DISCOUNT} * after_move(arrival, s, b, a, g)


@memo
def best_value[s: Cells, b: Beliefs, g: Tastes](q: ...):
    student: knows(s, b, g)
    student: chooses(a in Actions, to_maximize=value_of(q, s, b, a, g))
    return E[value_of(q, s, b, student.a, g)]


@memo
def chance_of[v: Views, g: Tastes](advantages: ..., looks_so: ...):
    student: knows(v, g)
    student: chooses(a in Actions, wpp=exp({RATIONALITY} * at(advantages, v, a, g)))
    return E[at(looks_so, v, student.a, 0)]


def in_memo(arrival_of, q_of):
    q = jnp.zeros((len(Cells), len(Beliefs), 6, len(Tastes)))
    for _ in range(SWEEPS + 1):
        q = q_of(arrival_of(best_value(q)))

    corners, weights = settings.triangles()
    truth, cell = SURE[SCENARIO.trucks[1] - 1], SCENARIO.start @ [1, WIDTH]
    unseen, seen = np.ones((2, len(Beliefs), len(Tastes))) * [[[1]], [[0]]]
    for move in SCENARIO.moves.tolist():
        unseen, seen = (1 - SIGHT[cell]) * unseen, seen + SIGHT[cell] * unseen
        views = jnp.vstack(
            [(weights[..., None, None] * q[cell][corners]).sum(0), q[cell, truth][None]]
        )
        looks = jnp.where((NEXT[cell] != cell) | ends(cell, truth, Actions), Actions, STAY)
        looks_so = jnp.broadcast_to((looks == move)[:, None], (len(Views), 6, 1))
        chances = chance_of(views - views.max(1, keepdims=True), looks_so)
        unseen, seen = unseen * chances[:-1], seen * chances[-1]
        cell += OFFSETS[move] @ [1, WIDTH]
    return np.asarray((unseen + seen).T / (unseen + seen).sum())


def ours():
    model = settings.solve(settings.MODELS["BToM"].model, CAMPUS)
    return np.asarray(settings.posterior(model, CAMPUS, SCENARIO))


contenders = {
    "ours": ours,
    "usual": lambda: in_memo(usual_arrival, usual_q),
    "tuned": lambda: in_memo(tuned_arrival, tuned_q),
}
answers = {}
seconds = seconds_each(
    {
        name: lambda name=name, run=run: answers.update({name: run()})
        for name, run in contenders.items()
    },
    rounds=2,
)
print(f"ours: {1e3 * seconds['ours']:.1f} ms")
for name in ("usual", "tuned"):
    gap = np.abs(answers[name] - answers["ours"]).sum() / 2
    print(
        f"memo, {name}: {1e3 * seconds[name]:.0f} ms,",
        f"{seconds[name] / seconds['ours']:.0f} times ours;",
        f"total variation between the posteriors {gap:.1e}",
    )
