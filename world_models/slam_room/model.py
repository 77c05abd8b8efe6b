"""The generative model of `slam-room`: a building, a goal somewhere in it, and a robot."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..model import Evidence, WorldModel
from ..noise import to_normal, uniforms
from ..planar.body import BUMPER_ERROR, ROBOT_RADIUS, drive_within
from ..planar.geometry import Pose
from ..planar.grids import Grid
from ..planar.lidar import Lidar
from ..planar.raycast import ranges_in_grid
from ..planar.robot import Robot, at_rest, log_chance, next_robot, pose_query
from ..planar.sensor import Quality, QualityGaussian, SensorHealth, quality_of
from ..planar.wheels import Wheels
from ..queries import Continuous, Query
from ..trees import static
from .building import CELL, PITCH, Building, Walls, widened

SIGHT = 3.0
"""Metres within which the goal is seen, if it is in the lidar's sweep and no wall hides it."""
SIGHTING_NOISE = 0.1
GOAL_AWAY = 4.0
"""The goal lies at least this many metres from home."""

LIDAR_HEALTH = SensorHealth(
    healthy=QualityGaussian(quality_of(noise=0.04, outlier_share=0.03), Quality(0.2, 0.4)),
    renewed=QualityGaussian(quality_of(noise=0.06, outlier_share=0.1), Quality(0.5, 1.2)),
    drift=Quality(0.01, 0.03),
)
_BEHIND_REACH = 4.0


class Site(NamedTuple):
    """The hidden state. Positions are in the site's frame, in which `home` is given."""

    robot: Robot
    walls: Walls
    frame: Pose
    """Where the grid of `walls` lies."""
    goal: Float[Array, "2"]

    @property
    def local_pose(self) -> Pose:
        """The robot's, in the frame of the grid."""
        return self.frame.motion_to(self.robot.pose)


class Given(NamedTuple):
    odometry: Pose
    home: Pose
    """Where the robot starts."""
    is_carrying: Bool[Array, ""]
    """The goal has been picked up."""


class Reading(NamedTuple):
    ranges: Float[Array, " beams"]
    bumper: Bool[Array, ""]
    sees_goal: Bool[Array, ""]
    sighting: Float[Array, "2"]
    """Metres ahead and to the left, if it does."""


class SlamRoomModel(WorldModel):
    """See docs/slam-room.md for the model in words."""

    lidar: Lidar
    wheels: Wheels
    health: SensorHealth
    rooms: int = static()
    """Along each side."""

    @property
    def cells(self) -> int:
        """Along each side."""
        return PITCH * self.rooms

    @property
    def side(self) -> float:
        """Metres."""
        return CELL * self.cells

    def sample_home(self, key: PRNGKeyArray) -> Pose:
        """Near the middle of a room, facing any way."""
        uniform = jax.random.uniform(key, (5,))
        x, y = (
            (jnp.floor(uniform[:2] * self.rooms) + 0.5) * PITCH * CELL + 0.5 * uniform[2:4] - 0.25
        )
        return Pose(x, y, (2 * uniform[4] - 1) * jnp.pi)

    def sample_building(self, key: PRNGKeyArray, home: Pose) -> Building:
        room = jnp.stack([home.y, home.x]) // (PITCH * CELL)
        return Building.sample(jax.random.fold_in(key, 0), self.rooms, room.astype(int))

    def sample_prior(self, key: PRNGKeyArray, given: Given, walls: Walls | None = None) -> Site:
        """`walls` stands in for those of `sample_building` with the same key."""
        walls = self.sample_building(key, given.home).walls() if walls is None else walls
        uniform = uniforms(jax.random.fold_in(key, 1), 7)
        # The offset keeps the walls off the lines of any grid that an agent draws.
        frame = Pose(CELL * (uniform[0] - 0.5), CELL * (uniform[1] - 0.5), jnp.zeros(()))
        so_far = jnp.cumsum((~widened(walls, 1) & is_away(self.cells, given.home)).ravel())
        row, column = jnp.divmod((so_far <= uniform[2] * so_far[-1]).sum(), self.cells)
        goal = frame.transform((column + uniform[3]) * CELL, (row + uniform[4]) * CELL)
        robot = at_rest(given.home, self.health.healthy.at(to_normal(uniform[5:])))
        return Site(robot, walls, frame, jnp.stack(goal))

    def sample_transition(self, key: PRNGKeyArray, state: Site, given: Given) -> Site:
        drive = partial(drive_within, partial(_has_room, state))
        robot = next_robot(key, state.robot, given.odometry, self.wheels, self.health, drive)
        return state._replace(robot=robot)

    def sample_reading(self, key: PRNGKeyArray, state: Site, given: Given) -> Reading:
        uniform = uniforms(key, 3 + len(self.lidar.angles))
        true_ranges, sees_goal, offset = self._view(state, given)
        return Reading(
            self.lidar.readings(uniform[3:], true_ranges, state.robot.quality),
            state.robot.bumped ^ (uniform[0] < BUMPER_ERROR),
            sees_goal,
            jnp.where(sees_goal, offset + SIGHTING_NOISE * to_normal(uniform[1:3]), 0.0),
        )

    def log_likelihood(self, state: Site, evidence: Evidence) -> Float[Array, ""]:
        given, reading = evidence
        true_ranges, sees_goal, offset = self._view(state, given)
        sighted = jax.scipy.stats.norm.logpdf(reading.sighting, offset, SIGHTING_NOISE).sum()
        return (
            self.lidar.log_likelihood(reading.ranges, true_ranges, state.robot.quality)
            + log_chance(reading.bumper != state.robot.bumped, BUMPER_ERROR)
            + jnp.where(reading.sees_goal == sees_goal, sees_goal * sighted, -jnp.inf)
        )

    @property
    def queries(self) -> Mapping[str, Query]:
        area = self.side**2
        return {
            "pose": pose_query(area, lambda site: site.robot.pose),
            "goal": Continuous(lambda site: jnp.moveaxis(site.goal, -1, 0), (0.5, 0.5), area),
            "wall-behind": Continuous(_wall_behind, (CELL,), _BEHIND_REACH),
        }

    def _view(
        self, state: Site, given: Given
    ) -> tuple[Float[Array, " beams"], Bool[Array, ""], Float[Array, "2"]]:
        """The true ranges, whether the goal is in sight, and where it is from the robot."""
        ahead, left, _ = state.robot.pose.motion_to(Pose(state.goal[0], state.goal[1], 0.0))
        distance, bearing = jnp.hypot(ahead, left), jnp.arctan2(left, ahead)
        angles, reach = (
            jnp.append(self.lidar.angles, bearing),
            max(self.lidar.max_range, SIGHT) + 0.5,
        )
        ranges = ranges_in_grid(Grid(state.walls, CELL), state.local_pose, angles, reach)
        is_swept = abs(bearing) <= self.lidar.angles[-1]
        sees_goal = (distance < jnp.minimum(ranges[-1], SIGHT)) & is_swept & ~given.is_carrying
        return ranges[:-1], sees_goal, jnp.stack([ahead, left])


def wheels_motion(evidence: Evidence) -> Pose:
    """The step's motion if neither the wheels nor the bumper erred."""
    forward, left, turn = evidence.given.odometry
    return Pose(forward * ~evidence.reading.bumper, left * ~evidence.reading.bumper, turn)


def cell_centres(cells: int) -> tuple[Float[np.ndarray, " columns"], Float[np.ndarray, "rows 1"]]:
    centres = ((np.arange(cells) + 0.5) * CELL).astype(np.float32)
    return centres, centres[:, None]


def is_away(cells: int, home: Pose) -> Bool[Array, "rows columns"]:
    """Which cells are far enough from home to hold the goal."""
    x, y = cell_centres(cells)
    return (x - home.x) ** 2 + (y - home.y) ** 2 > GOAL_AWAY**2


def _has_room(site: Site, x: Float[Array, ""], y: Float[Array, ""]) -> Bool[Array, ""]:
    """Whether the robot's disc is clear of the nine cells round a point."""
    x, y, _ = site.frame.motion_to(Pose(x, y, 0.0))
    steps = np.arange(-1, 2, dtype=np.float32) + 0.5
    centres_x, centres_y = ((jnp.floor(at / CELL) + steps) * CELL for at in (x, y))
    gap_x, gap_y = (jnp.maximum(abs(gap) - CELL / 2, 0) for gap in (centres_x - x, centres_y - y))
    is_touched = gap_x**2 + gap_y[:, None] ** 2 < ROBOT_RADIUS**2
    return ~(is_touched & Grid(site.walls, CELL).at(centres_x, centres_y[:, None])).any()


def _wall_behind(sites: Site) -> Float[Array, "1 *batch"]:
    """Metres to the wall straight behind the robot, which only a map can tell."""

    @partial(jnp.vectorize, signature="(r,c),(),(),()->()")
    def measure(walls: Walls, *pose: Array) -> Array:
        behind = jnp.array([math.pi])
        return ranges_in_grid(Grid(walls, CELL), Pose(*pose), behind, _BEHIND_REACH)[0]

    return jnp.minimum(measure(sites.walls, *sites.local_pose), _BEHIND_REACH)[None]
