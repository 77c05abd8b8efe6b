"""Driving to a goal under a belief about the pose.

Each candidate action is scored in every sampled pose, by the discounted value of reaching the goal
from where it ends, less its risk of a bump (QMDP; Littman, Cassandra and Kaelbling 1995). Value is
convex in distance, so a robot torn between two rooms commits to one rather than stand between them,
and what it then sees settles the matter.
"""

from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from ...envs.localize.task import (
    BUMP_REWARD,
    GOAL_REWARD,
    MAX_DISTANCE,
    LocalizeTask,
    commanded_motion,
)
from ...world_models.inference import Particles
from ...world_models.localize import ROBOT_RADIUS, LocalizeModel, path_points
from ...world_models.planar.geometry import Pose
from ...world_models.planar.grids import gather
from ..planner import Planner

_SPEEDS, _TURNS = (-0.4, 0.0, 0.4, 0.7, 1.0), (-1.0, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1.0)
ACTIONS = np.array([*product(_SPEEDS, _TURNS), (0.4, 0.0), (1.0, 0.0)], np.float32).T

_STEPS_A_GOAL = 28.0
"""About how long a goal takes: it sets the discount, and what a bump is worth in steps."""
_STEPS_A_RADIAN = 0.9
"""What facing away from the route costs. Some turning can be done on the move."""
_COMFORTABLE_CLEARANCE = 0.6
_LOOK_AHEAD_HOPS = 3


class QmdpPlanner(Planner):
    model: LocalizeModel
    sites: Float[Array, "sites 2"]
    routes: Float[Array, "sites 3 places"]
    """For each goal and place: the route's cost in metres, and the unit vector along it."""

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        goal = jnp.argmin(((self.sites - observation["goal"]) ** 2).sum(1))
        start = Pose(*(part[:, None] for part in hypotheses.states.pose))
        motions = commanded_motion(jnp.asarray(ACTIONS))
        end = start.compose(motions)

        # The heavy-tailed chance that slipping closes the gap to the nearest wall on the way.
        gaps = [self.model.clearance.at(x, y) - ROBOT_RADIUS for x, y in path_points(start, end)[1::2]]
        risk = jax.nn.sigmoid(-1.3 * jnp.minimum(*gaps) / self.model.wheels.scales(motions).x)
        risk *= ACTIONS[0] != 0

        steps_now = self._steps_to(goal, start)
        steps_saved = (steps_now - self._steps_to(goal, end)).clip(-3.0, 3.0)
        bump_steps = -BUMP_REWARD / GOAL_REWARD * _STEPS_A_GOAL
        urgency = jax.nn.softmax(hypotheses.log_weights - steps_now[:, 0] / _STEPS_A_GOAL)
        worth = urgency @ ((1 - risk) * steps_saved) - bump_steps * (hypotheses.weights @ risk)
        return carried, jnp.asarray(ACTIONS)[:, jnp.argmax(worth)]

    def _steps_to(self, goal: Array, pose: Pose) -> Float[Array, "*batch"]:
        place = self.model.table.place.at(pose.x, pose.y)
        count = self.routes.shape[-1]
        cost, along_x, along_y = (
            gather(self.routes.ravel(), (3 * goal + part) * count + place) for part in range(3)
        )
        centre_x, centre_y = (gather(centres, place) for centres in self.model.table.centres)
        metres = cost - (pose.x - centre_x) * along_x - (pose.y - centre_y) * along_y
        facing = jnp.cos(pose.theta) * along_x + jnp.sin(pose.theta) * along_y
        turning = _STEPS_A_RADIAN * jnp.arccos(facing.clip(-1, 1)) * jnp.minimum(metres, 1.0)
        return metres / MAX_DISTANCE + turning


def make_planner(task: LocalizeTask, samples: int = 32) -> QmdpPlanner:
    return QmdpPlanner(samples, task.model, task.sites, _routes(task.model, np.asarray(task.sites)))


def _routes(model: LocalizeModel, sites: Float[np.ndarray, "sites 2"]) -> Float[Array, "sites 3 places"]:
    """Shortest routes between places, with a metre near a wall costing up to three."""
    centres = np.asarray(model.table.centres)
    column, row = (centres / model.table.place.spacing).astype(int)
    count = len(row)
    index = np.full((row.max() + 5, column.max() + 5), -1)
    index[row, column] = np.arange(count)

    fine_column, fine_row = np.rint(centres / model.clearance.spacing).astype(int)
    clearance = np.asarray(model.clearance.values)[fine_row, fine_column]
    tightness = (_COMFORTABLE_CLEARANCE - clearance) / (_COMFORTABLE_CLEARANCE - ROBOT_RADIUS)
    toll = 1 + 2 * tightness.clip(0) ** 2

    edges = []
    for up, across in [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)]:
        neighbour = index[row + up, column + across]
        here, there = np.flatnonzero(neighbour >= 0), neighbour[neighbour >= 0]
        length = np.hypot(up, across) * model.table.place.spacing
        edges.append((length * (toll[here] + toll[there]) / 2, here, there))
    lengths, here, there = map(np.concatenate, zip(*edges, strict=True))
    graph = coo_array((lengths, (here, there)), (count, count)).tocsr()

    routes = []
    for site in sites:
        goal = np.argmin(((centres - site[:, None]) ** 2).sum(0))
        cost, onward = dijkstra(graph, directed=False, indices=goal, return_predecessors=True)
        onward[goal] = goal
        ahead = np.arange(count)
        for _ in range(_LOOK_AHEAD_HOPS):
            ahead = onward[ahead]
        along = centres[:, ahead] - centres
        routes.append([cost, *(along / np.maximum(np.hypot(*along), 1e-6))])
    return jnp.asarray(np.array(routes, np.float32))
