"""Searching a building, and going home, under a belief about its walls and its goal.

Each hypothesis names a place where the goal may be. A place is worth what a look from there would
bring: the chance of finding the goal, and the entropy of the walls that it would settle. The robot
makes for the place with the best worth for its distance, over a map on which a cell costs more the
likelier it is to be a wall. So it tries unseen short cuts, and prefers ways that it knows.
"""

import math
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jax.scipy.special import entr
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...envs.planar.driving import BUMP_REWARD, MAX_DISTANCE, STEP_REWARD, commanded_motion, is_at
from ...world_models.inference import Particles
from ...world_models.planar.body import ROBOT_RADIUS, path_points
from ...world_models.planar.geometry import Pose, mean_pose, squared_distance, wrap_angle
from ...world_models.planar.grids import Grid, cell_of
from ...world_models.planar.lidar import Lidar
from ...world_models.slam_room.building import CELL, widened
from ...world_models.slam_room.chart import Cells, gathered, is_borne_out
from ...world_models.slam_room.model import SIGHT, cell_centres
from ...world_models.xla import computed_once
from ..planar.moves import MOVES
from ..planner import Planner

_METRES_A_NAT = 3.0
"""How much farther the robot goes for a place that is worth e times as much."""
_LOYALTY = 0.7
"""The nats by which the last plan's end is favoured, so that sampling noise does not turn it."""
_LONG_SHOT = 0.08
"""A place less likely than this share of the best is ignored, however near it is."""
_CURIOSITY = 0.3
"""What settling all the walls is worth, beside finding the goal."""
_WALL_TOLL, _NEAR_WALL_TOLL = 200.0, 1.0
"""What a metre costs beyond itself, right beside a wall and a cell farther off."""
_DOUBTFUL = 0.22
"""The chance of a wall from which its toll sets in. It is in full at twice that, since a belief
may share one sure wall between two cells."""
_UNREACHED = 1e4
_CARROT_CELLS = 4
_METRES_A_RADIAN = 0.35
_BUMP_METRES = MAX_DISTANCE * BUMP_REWARD / STEP_REWARD
_MARGINS, _BUMP_CHANCES = np.array([0.0, 0.08], np.float32), np.array([0.5, 0.03], np.float32)
"""Metres between the robot and a wall's cell, and the chance of a bump with less than that."""
_SCAN_MARGIN = 0.03
_SURE, _IMPATIENCE = 0.95, 0.1
"""The probability of being home at which it parks, and how much each step there lowers it."""
_STEPS = [step for step in product((-1, 0, 1), repeat=2) if any(step)]


class Carried(NamedTuple):
    aim: Float[Array, "2"]
    """Where the last plan ended."""
    lingered: Float[Array, ""]
    """Steps spent about home without being sure enough to park."""


class SearchPlanner(Planner):
    lidar: Lidar

    def start(self) -> Carried:
        return Carried(jnp.full(2, -_UNREACHED, float), jnp.zeros(()))

    def plan(
        self,
        key: PRNGKeyArray,
        carried: Carried,
        hypotheses: Particles,
        observation: dict[str, Array],
    ) -> tuple[Carried, Array]:
        sites, weights = hypotheses.states, hypotheses.weights
        home, is_carrying = observation["home"][:2], observation["carrying"][0] > 0.5
        walls = computed_once(lambda: (weights[:, None, None] * sites.walls).sum(0).clip(0, 1))
        pose = mean_pose(sites.local_pose, weights)
        position = jnp.stack(pose[:2])

        goals = jnp.stack(sites.frame.motion_to(Pose(sites.goal[:, 0], sites.goal[:, 1], 0.0))[:2])
        home_on_map = jnp.stack(sites.frame.motion_to(Pose(home[0], home[1], 0.0))[:2]) @ weights
        targets = jnp.where(is_carrying, home_on_map[:, None], goals)
        ends = _end_costs(walls, cell_of(walls.shape, targets / CELL), weights, carried.aim)
        costs = _costs_to_go(ends, _tolls(walls), cell_of(walls.shape, position / CELL))
        carrot = _downhill(costs, position, _CARROT_CELLS)
        bump_chances = _bump_chances(walls, pose, self.lidar, observation["ranges"])
        move = _best_move(costs, pose, carrot, bump_chances)

        sureness = weights @ is_at(sites.robot.pose, home)
        parks = is_carrying & (sureness > _SURE - _IMPATIENCE * carried.lingered)
        is_about_home = is_carrying & (squared_distance(pose, home_on_map) < CELL**2)
        carried = Carried(_downhill(costs, carrot, costs.size), carried.lingered + is_about_home)
        return carried, jnp.append(move, jnp.where(parks, 1.0, 0.0))


def _end_costs(
    walls: Cells,
    targets: Int[Array, " hypotheses"],
    weights: Float[Array, " hypotheses"],
    aim: Float[Array, "2"],
) -> Cells:
    """In metres, what is forgone by ending a trip at each cell rather than at the best."""
    chances = jnp.zeros(walls.size).at[targets].add(weights).reshape(walls.shape)
    entropy = entr(walls) + entr(1 - walls)
    finding = gathered(chances)
    worth = finding + _CURIOSITY * gathered(entropy / (entropy.sum() + 1))
    is_target = (chances > 0) & (finding > _LONG_SHOT * finding.max(where=chances > 0, initial=0))
    from_aim = squared_distance(Pose(*cell_centres(len(walls)), 0.0), aim)
    log_worth = jnp.log(worth + 1e-9) + _LOYALTY * jnp.exp(-from_aim / SIGHT**2)
    best = log_worth.max(where=is_target, initial=-_UNREACHED)
    return jnp.where(is_target, _METRES_A_NAT * (best - log_worth), _UNREACHED)


def _tolls(walls: Cells) -> Cells:
    """What crossing each cell costs, in metres."""
    is_wall = jnp.clip(widened(walls, 1) / _DOUBTFUL - 1, 0.0, 1.0) ** 2
    return CELL * (1 + _WALL_TOLL * is_wall + _NEAR_WALL_TOLL * widened(walls, 2))


def _costs_to_go(ends: Cells, tolls: Cells, robot: Int[Array, ""]) -> Cells:
    """Value iteration, until no way that it has not yet found could be better for the robot."""
    side = len(ends)
    # Flat rows vectorise. The rim of a building is wall, so no way runs off one edge onto another.
    tolls = jnp.pad(tolls[1:-1, 1:-1], 1, constant_values=_WALL_TOLL).ravel()

    def sweep(costs: Array) -> Array:
        padded = jnp.pad(costs, side + 1, constant_values=_UNREACHED)
        for up, across in _STEPS:
            beside = padded[side + 1 + up * side + across :][: costs.size]
            costs = jnp.minimum(costs, beside + math.hypot(up, across) * tolls)
        return costs

    def is_unsettled(state: tuple[Array, Array]) -> Array:
        costs, sweeps = state
        return (costs[robot] > CELL * (sweeps - _CARROT_CELLS)) & (sweeps < 4 * side)

    costs, _ = jax.lax.while_loop(
        is_unsettled, lambda state: (sweep(state[0]), state[1] + 1), (ends.ravel(), jnp.array(0))
    )
    return costs.reshape(ends.shape)


def _downhill(costs: Cells, start: Float[Array, "2"], most_cells: int) -> Float[Array, "2"]:
    """The middle of the cell that the best way from `start` reaches, or ends in."""

    def step(walk: tuple[Array, Array]) -> tuple[Array, Array]:
        options = walk[0][:, None] + CELL * np.array([(0, 0), *_STEPS], np.float32).T
        best = jnp.argmin(Grid(costs, CELL).at(*options))
        return options[:, best], jnp.where(best == 0, 0, walk[1] - 1)

    walk = (jnp.floor(start / CELL) + 0.5) * CELL, jnp.array(most_cells)
    return jax.lax.while_loop(lambda walk: walk[1] > 0, step, walk)[0]


def _best_move(
    costs: Cells, pose: Pose, carrot: Float[Array, "2"], bump_chances: Float[Array, " moves"]
) -> Float[Array, "2"]:
    def cost_at(at: Pose) -> Array:
        return map_coordinates(costs, [at.y / CELL - 0.5, at.x / CELL - 0.5], 1, "nearest")

    end = pose.compose(commanded_motion(jnp.asarray(MOVES)))
    # Beside a wall the costs are steep, and no gain there is worth a bump.
    lost = jnp.arcsinh(cost_at(end) - cost_at(pose))
    off_course = abs(wrap_angle(jnp.arctan2(carrot[1] - pose.y, carrot[0] - pose.x) - end.theta))
    total = lost + _METRES_A_RADIAN * off_course + _BUMP_METRES * bump_chances
    return jnp.asarray(MOVES)[:, jnp.argmin(total)]


def _bump_chances(
    walls: Cells, pose: Pose, lidar: Lidar, ranges: Float[Array, " beams"]
) -> Float[Array, " moves"]:
    """By the map or the last scan, whichever is worse: a scan is right even if the pose is not."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False, dtype=np.float32)[:, None, None]
    rims = (ROBOT_RADIUS + _MARGINS)[:, None]
    ranges = jnp.where(is_borne_out(ranges), ranges, lidar.max_range)[:, None]
    seen_x, seen_y = (ranges * wave(lidar.angles)[:, None] for wave in (jnp.cos, jnp.sin))

    touched = jnp.zeros(())
    for x, y in path_points(Pose(0.0, 0.0, 0.0), commanded_motion(jnp.asarray(MOVES)))[1::2]:
        rim = pose.transform(x + rims * np.cos(angles), y + rims * np.sin(angles))
        is_near_return = ((seen_x - x) ** 2 + (seen_y - y) ** 2).min(0) < (rims + _SCAN_MARGIN) ** 2
        touched = jnp.maximum(
            touched, jnp.maximum(Grid(walls, CELL).at(*rim).max(0), is_near_return)
        )
    return (MOVES[0] != 0) * (_BUMP_CHANCES @ touched**2)
