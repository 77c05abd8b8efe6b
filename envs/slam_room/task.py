"""The `slam-room` task: find a goal in an unknown building, bring it back, and park."""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.noise import split, uniforms
from ...world_models.planar.geometry import Pose, squared_distance
from ...world_models.planar.lidar import Lidar
from ...world_models.planar.wheels import Wheels
from ...world_models.slam_room.building import Walls, corridor_walls
from ...world_models.slam_room.model import (
    LIDAR_HEALTH,
    SIGHT,
    Given,
    Reading,
    Site,
    SlamRoomModel,
    cell_centres,
)
from ..planar.driving import (
    BUMP_REWARD,
    STEP_REWARD,
    TRIGGER_ABOVE,
    box,
    counted_motion,
    driving_space,
    is_at,
    lidar_settings,
    sensed,
    sensor_spaces,
    shifted_robot,
)
from ..task import Outcome, Task
from .options import SlamRoomOptions

GOAL_REWARD = HOME_REWARD = 1.0
WALLS_MOVE_AT = 40
"""The step at which they do under `moved-walls`: by then some of them are on the robot's map."""

_STEPS_A_ROOM = 30
_SPARED = 0.8
"""Metres round the robot and the goal in which no wall is put up."""


class SlamRoomState(NamedTuple):
    site: Site
    home: Pose
    is_carrying: Bool[Array, ""]
    steps: Int[Array, ""]
    later_walls: Walls
    """What they become under `moved-walls`."""
    ranges: Float[Array, " beams"]
    """The last scan, for drawing."""


class SlamRoomTask(Task):
    """See docs/slam-room.md."""

    model: SlamRoomModel
    field_of_view: float = static()
    has_corridors: bool = False
    do_walls_move: bool = False

    is_heavy = True

    @property
    def observation_space(self) -> spaces.Dict:
        side, seen = self.model.side, SIGHT + 1
        return spaces.Dict(
            sensor_spaces(self.model.lidar)
            | {
                "home": box([0, 0, -np.pi], [side, side, np.pi]),
                "sighting": box([-seen, -seen, 0], [seen, seen, 1]),
                "carrying": box([0], [1]),
            }
        )

    @property
    def action_space(self) -> spaces.Box:
        """Forward speed and leftward turn, as shares of the greatest; and parking."""
        return driving_space()

    def reset(self, key: PRNGKeyArray) -> tuple[SlamRoomState, dict[str, Array]]:
        home_key, site_key, later_key, sense_key = jax.random.split(key, 4)
        model = self.model
        given = Given(Pose(0.0, 0.0, 0.0), model.sample_home(home_key), jnp.array(False))
        building = model.sample_building(site_key, given.home)
        walls = jnp.where(self.has_corridors, corridor_walls(model.rooms), building.walls())
        later_walls = jax.lax.cond(
            self.do_walls_move, lambda: building.rearranged(later_key).walls(), lambda: walls
        )
        site = model.sample_prior(site_key, given, walls)
        reading = model.sample_reading(sense_key, site, given)
        state = SlamRoomState(
            site, given.home, given.is_carrying, jnp.array(0), later_walls, reading.ranges
        )
        return state, _observation(given, reading)

    def step(self, key: PRNGKeyArray, state: SlamRoomState, action: Array) -> Outcome:
        own_key, move_key, sense_key = split(key, 3)
        parks = state.is_carrying & (action[2] > TRIGGER_ABOVE)
        is_home = parks & is_at(state.site.robot.pose, jnp.stack(state.home[:2]))

        odometry = counted_motion(uniforms(own_key, 2), jnp.where(parks, 0.0, action))
        given = Given(odometry, state.home, state.is_carrying)
        site = self.model.sample_transition(move_key, state.site, given)
        walls = jax.lax.cond(
            self.do_walls_move, lambda: _walls_now(state, site), lambda: site.walls
        )
        site = site._replace(walls=walls)
        picks_up = ~state.is_carrying & is_at(site.robot.pose, site.goal)
        given = given._replace(is_carrying=state.is_carrying | picks_up)
        reading = self.model.sample_reading(sense_key, site, given)

        state = state._replace(
            site=site, is_carrying=given.is_carrying, steps=state.steps + 1, ranges=reading.ranges
        )
        reward = GOAL_REWARD * picks_up + HOME_REWARD * is_home + BUMP_REWARD * site.robot.bumped
        return Outcome(state, _observation(given, reading), reward + STEP_REWARD, parks)

    def hidden(self, state: SlamRoomState) -> Site:
        return state.site

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        odometry, home, sighting = (observation[name] for name in ("odometry", "home", "sighting"))
        return Evidence(
            Given(Pose(*odometry), Pose(*home), observation["carrying"][0] > 0.5),
            Reading(
                observation["ranges"],
                observation["bumper"][0] > 0.5,
                sighting[2] > 0.5,
                sighting[:2],
            ),
        )

    def shifted(self, shift: str) -> Self:
        model = self.model
        match shift:
            case "moved-walls":
                return self.replace(do_walls_move=True)
            case "corridors":
                return self.replace(has_corridors=True)
        return self.replace(model=shifted_robot(model, shift))

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "rooms": self.model.rooms,
            **lidar_settings(self.model.lidar, self.field_of_view),
        }


def _walls_now(state: SlamRoomState, site: Site) -> Walls:
    cells = Pose(*site.frame.transform(*cell_centres(len(site.walls))), 0.0)
    gaps = (squared_distance(cells, place) for place in (jnp.stack(site.robot.pose[:2]), site.goal))
    moved = state.later_walls & (site.walls | (jnp.minimum(*gaps) > _SPARED**2))
    return jnp.where(state.steps + 1 == WALLS_MOVE_AT, moved, site.walls)


def _observation(given: Given, reading: Reading) -> dict[str, Array]:
    return {
        **sensed(given.odometry, reading.ranges, reading.bumper),
        "home": jnp.stack(given.home),
        "sighting": jnp.append(reading.sighting, reading.sees_goal),
        "carrying": given.is_carrying[None],
    }


def make_task(options: SlamRoomOptions) -> SlamRoomTask:
    rooms, field_of_view = int(options.rooms), float(options.field_of_view)
    lidar = Lidar.sweeping(
        math.radians(field_of_view), int(options.beams), float(options.max_range)
    )
    horizon = int(options.horizon or _STEPS_A_ROOM * rooms**2)
    return SlamRoomTask(SlamRoomModel(lidar, Wheels(), LIDAR_HEALTH, rooms), horizon, field_of_view)
