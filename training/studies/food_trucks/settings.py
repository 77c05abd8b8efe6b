"""The product's planner and observer, set as the paper's models were."""

from functools import cache
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ....world_models.campus.layout import Campus
from ....world_models.campus.minds import Mind, Minds
from ....world_models.campus.observer import NO_MOVE, MindModel, evidence_of, given_at_start
from ....world_models.campus.planning import NEVER, Plan, Prospect, Rules, entry_of, make_plan
from ....world_models.campus.trucks import Trucks, all_choices
from ....world_models.inference import Enumerator
from ....world_models.trees import take
from .data import Experiment, Scenario

LEVELS, _STEPS = 7, 6
GRID = np.array([p for p in product(range(_STEPS + 1), repeat=3) if sum(p) == _STEPS]) / _STEPS
"""The beliefs about the far spot that are planned for."""
FIRST_BELIEFS = 0.925 * GRID + 0.025
"""Those that a student may start with. Their values are interpolated from the grid's."""
TASTES = all_choices(LEVELS, 3)
FAR = 1
_VIEWS = 3 + len(GRID)


class RatedMinds(Minds):
    """Each of three kinds has a level of its own, and only the far spot is in doubt."""

    def all_tastes(self) -> Int[np.ndarray, "tastes 3"]:
        return TASTES

    @property
    def hunch_shape(self) -> tuple[int, int]:
        return 1, len(GRID)

    def hunch_chances(self, trucks: Trucks) -> Float[Array, "1 hunches"]:
        return jnp.full(self.hunch_shape, 1 / len(GRID))

    def plan(self, campus: Campus, rules: Rules) -> Plan:
        meals = 20.0 * TASTES.T - 20
        near = Prospect(jnp.asarray(meals[:1]), jnp.zeros((0, 1)))
        far = Prospect(
            jnp.asarray(np.vstack([meals[1:], np.full(len(TASTES), NEVER)])), jnp.asarray(GRID)
        )
        plan = make_plan(campus, [near, far], rules)
        known, on_grid = jnp.split(
            plan.arrival.reshape(*campus.walls.shape, _VIEWS, -1), [3], axis=2
        )
        corners, weights = triangles()
        between = sum(w[:, None] * on_grid[:, :, c] for c, w in zip(corners, weights, strict=True))
        return plan._replace(
            arrival=jnp.concatenate([known, between], 2).reshape(plan.arrival.shape)
        )

    def entry(self, mind: Mind, trucks: Trucks, has_seen: Bool[Array, "*batch 2"]) -> Array:
        view = jnp.where(has_seen[..., FAR], trucks[FAR] - 1, 3 + mind.hunches[..., 0])
        return entry_of([view, *jnp.unstack(mind.taste, axis=-1)], [_VIEWS, *[LEVELS] * 3])


class Published(NamedTuple):
    rationality: float
    rules: Rules
    is_informed: bool = False

    @property
    def model(self) -> MindModel:
        return MindModel(RatedMinds(), self.rules, self.rationality, hazy=(FAR,))


_RULES = Rules(step_cost=1.0, stay_cost=0.0, discount=0.99, packed_lunch=NEVER)
MODELS = {
    "BToM": Published(2.5, _RULES),
    "TrueBelief": Published(9.0, _RULES, is_informed=True),
    "NoCost": Published(2.5, _RULES._replace(step_cost=0.0, discount=1.0)),
}

solve = jax.jit(MindModel.on)


def posteriors(
    experiment: Experiment, setting: Published, rationalities: list[float]
) -> Float[np.ndarray, "rationalities scenarios tastes beliefs"]:
    models = {name: solve(setting.model, campus) for name, campus in experiment.layouts.items()}
    return np.array(
        [
            [
                posterior(
                    models[s.layout].replace(rationality=r),
                    experiment.layouts[s.layout],
                    s,
                    setting.is_informed,
                )
                for s in experiment.scenarios
            ]
            for r in rationalities
        ]
    )


def posterior(
    model: MindModel, campus: Campus, scenario: Scenario, is_informed: bool = False
) -> Float[Array, "tastes beliefs"]:
    """After the whole of one walk, by a model that has its plan."""
    return _posterior(
        model, campus, scenario.trucks, scenario.start, is_informed, *padded(scenario.moves)
    )


def padded(moves: Int[np.ndarray, " moves"]) -> tuple[Int[np.ndarray, " padded"], int]:
    """A walk's readings at a length that all the walks share, and how many are real."""
    return np.pad(moves, (1, -(1 + len(moves)) % 64), constant_values=NO_MOVE), 1 + len(moves)


@jax.jit
def _posterior(
    model: MindModel,
    campus: Campus,
    trucks: Trucks,
    cell: Array,
    is_informed: bool,
    moves: Array,
    steps: int,
) -> Float[Array, "tastes beliefs"]:
    evidence = evidence_of(given_at_start(campus, cell, trucks, is_informed), moves)
    updater, key = Enumerator(model), jax.random.key(0)
    belief = jax.lax.fori_loop(
        1,
        steps,
        lambda step, belief: updater.update(key, belief, take(evidence, step))[0],
        updater.start(key, take(evidence, 0))[0],
    )
    return belief.weights.reshape(len(TASTES), len(GRID), 2).sum(2)


def ratings_of(tables: Float[np.ndarray, "*batch tastes beliefs"]) -> Float[np.ndarray, "*batch 6"]:
    """The mean level of each kind, from 1 to 7, and the mean first belief."""
    return np.concatenate([tables.sum(-1) @ (TASTES + 1.0), tables.sum(-2) @ FIRST_BELIEFS], -1)


@cache
def triangles() -> tuple[Int[np.ndarray, "3 beliefs"], Float[np.ndarray, "3 beliefs"]]:
    """For each first belief, the corners and weights of its triangle in Freudenthal's division."""

    def tails(beliefs: np.ndarray) -> np.ndarray:
        return _STEPS * np.stack([beliefs[:, 1] + beliefs[:, 2], beliefs[:, 2]], 1)

    base, rest = np.divmod(tails(FIRST_BELIEFS), 1.0)
    corners = np.stack([base, base + np.eye(2)[rest.argmax(1)], base + 1])
    gaps = abs(corners[:, :, None] - tails(GRID)).sum(-1)
    weights = [1 - rest.max(1), rest.max(1) - rest.min(1), rest.min(1)]
    return gaps.argmin(-1), np.array(weights, np.float32)
