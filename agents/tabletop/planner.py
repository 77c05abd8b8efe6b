"""Grasp when that is safe enough, and until then take the view that would tell the most."""

import math
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import entr, xlogy
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...envs.tabletop.task import GRASP_REWARD, TabletopTask, as_action, holds
from ...world_models.inference import Particles
from ...world_models.planar.geometry import Pose, mean_pose, squared_distance
from ...world_models.tabletop.model import ELEVATION, PIXELS, REACH, SIDEWAYS, Viewpoint, camera_at
from ...world_models.tabletop.survey import CENTRES, Survey, cell_of
from ...world_models.trees import take
from ..planner import Planner

VIEWPOINTS = np.array(
    list(product(np.arange(-6, 6) * math.pi / 6, (-0.85 * SIDEWAYS, 0, 0.85 * SIDEWAYS))),
    np.float32,
)
_STEPS = np.linspace(0.075, 0.66, 28, dtype=np.float32)
"""Metres along the table at which a line of sight is checked."""
_HANDLE_REACH, _HANDLE_HEIGHT, _BODY_HEIGHT = 0.06, 0.06, 0.08
_BEHIND = math.cos(math.radians(50))
_UNKNOWN, _UNKNOWN_RISK, _TALLEST = -1.0, 0.08, 0.34
"""The height of a cell that has not been seen, and the chance that a step over it is blocked."""
_SAME_PLACE = 0.02
_VIEWS_TO_SETTLE = 1.5


class Search(NamedTuple):
    survey: Survey
    visits: Float[Array, " viewpoints"]
    steps: Int[Array, ""]


class ViewPlanner(Planner):
    task: TabletopTask
    is_curious: bool = True
    """If not, it takes views at random."""
    may_grasp: bool = True

    is_costly = True

    def start(self) -> Search:
        return Search(Survey.blank(), jnp.zeros(len(VIEWPOINTS)), jnp.zeros((), jnp.int32))

    def plan(
        self,
        key: PRNGKeyArray,
        carried: Search,
        hypotheses: Particles,
        observation: dict[str, Array],
    ) -> tuple[Search, Array]:
        evidence, poses = self.task.evidence(observation, jnp.zeros(6)), hypotheses.states
        survey = carried.survey.after(evidence)
        visits = carried.visits + (jnp.abs(VIEWPOINTS - evidence.given).max(1) < 0.01)
        agree = holds(take(poses, (slice(None), None)), poses)
        chances = agree @ hypotheses.weights

        tallest = jax.lax.reduce_window(survey.tallest, 0.0, jax.lax.max, (2, 2), (1, 1), "same")
        is_unknown = (survey.clear[..., -1] == 0) & (np.hypot(CENTRES[:, None], CENTRES) < REACH)
        gains = jax.vmap(_information, (0, None, None, None))(
            jnp.asarray(VIEWPOINTS),
            jnp.where(is_unknown & (tallest == 0), _UNKNOWN, tallest),
            hypotheses,
            agree,
        )
        gains = self.is_curious * (gains + 0.01) * 0.3**visits
        best = jnp.argmax(gains + 1e-4 * jax.random.uniform(key, gains.shape) * (visits == 0))

        risk = 2 * GRASP_REWARD * (1 - chances.max())
        is_last = carried.steps + 1 >= self.task.horizon
        bearable = jnp.where(is_last, GRASP_REWARD, _VIEWS_TO_SETTLE * self.task.view_cost)
        grasp = mean_pose(poses, agree[chances.argmax()] * hypotheses.weights / chances.max())
        action = as_action(
            self.may_grasp & (risk <= bearable + 1e-4), jnp.asarray(VIEWPOINTS)[best], grasp
        )
        return Search(survey, visits, carried.steps + 1), action


def _information(
    viewpoint: Viewpoint, tallest: Array, hypotheses: Particles, agree: Bool[Array, "poses poses"]
) -> Float[Array, ""]:
    """Between the pose and what would be seen: nothing, the mug's place, or its handle as well."""
    camera, (x, y, yaw) = camera_at(viewpoint), hypotheses.states
    ahead_x, ahead_y = -jnp.sin(viewpoint[0]), jnp.cos(viewpoint[0])

    def chance_to_see(x: Array, y: Array, z: float) -> Float[Array, " poses"]:
        column, row, _ = camera.project([x, y, z])
        is_framed = (
            jnp.maximum(jnp.abs(column - PIXELS / 2), jnp.abs(row - PIXELS / 2)) < PIXELS / 2
        )
        line = cell_of(x[:, None] - _STEPS * ahead_x), cell_of(y[:, None] - _STEPS * ahead_y)
        heights, over = z + _STEPS * math.tan(ELEVATION), tallest[line]
        risks = _UNKNOWN_RISK * np.clip((_TALLEST - heights) / 0.24, 0, 1)
        return is_framed * jnp.prod(jnp.where(over == _UNKNOWN, 1 - risks, over < heights), 1)

    cos, sin = jnp.cos(yaw), jnp.sin(yaw)
    body = chance_to_see(x, y, _BODY_HEIGHT)
    handle = chance_to_see(x + _HANDLE_REACH * cos, y + _HANDLE_REACH * sin, _HANDLE_HEIGHT)
    handle = jnp.minimum(handle, body) * (cos * ahead_x + sin * ahead_y < _BEHIND)
    is_near = squared_distance(Pose(x[:, None], y[:, None], 0), (x, y)) < _SAME_PLACE**2
    chances = jnp.stack([1 - body, body - handle, handle])
    outcomes = hypotheses.weights * chances
    alike = jnp.stack([outcomes[0].sum() + 0 * x, is_near @ outcomes[1], agree @ outcomes[2]])
    information = -xlogy(outcomes, alike).sum() - hypotheses.weights @ entr(chances).sum(0)
    # Of two views that tell as much, the one that shows the handle also makes the pose sure.
    return information + outcomes[2].sum()
