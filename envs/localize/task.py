"""The `localize` task: leave a parcel at each of five goals without hitting a wall."""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.localize import (
    HINT_NOISE,
    Given,
    LocalizeModel,
    Reading,
    make_model,
)
from ...world_models.noise import split, uniforms
from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FloorPlan
from ...world_models.planar.raycast import ranges_to_discs
from ...world_models.planar.robot import Robot
from ...world_models.trees import select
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
from ..planar.plans import load_plan
from ..task import Outcome, Task
from .options import LocalizeOptions
from .sites import SITES, goal_sites, survey

PARCELS = 5
PARCEL_REWARD = 1.0

_HINT_MARGIN = 6 * HINT_NOISE
"""More than 32-bit Gaussian noise can carry a hint beyond the plan."""
_CLUTTER_DISCS = 24


class LocalizeState(NamedTuple):
    robot: Robot
    goals: Float[Array, "parcels 2"]
    """Drawn at the start, so that all agents with one seed get the same. The last comes first."""
    parcels: Int[Array, ""]
    """How many are still on board."""
    clutter: Float[Array, "3 discs"]
    """x, y and radius of things that block beams but not the robot."""
    ranges: Float[Array, " beams"]
    """The last scan, for drawing."""

    @property
    def goal(self) -> Float[Array, "2"]:
        return self.goals[self.parcels - 1]


class LocalizeTask(Task):
    """See docs/localize.md."""

    model: LocalizeModel
    plan: FloorPlan = static()
    field_of_view: float = static()
    sites: Float[Array, "sites 2"]
    """Where goals can be."""
    look_alikes: Float[Array, "sites 2"]
    """For each site, the distant spot that looks most like it. Set by the `wrong-room` shift."""
    told_share: float = 0.1
    """The share of episodes that begin with a hint."""
    is_misled: bool = False
    clutter_radius: float = 0.0

    @property
    def is_light(self) -> bool:
        return True

    @property
    def observation_space(self) -> spaces.Dict:
        return spaces.Dict(
            sensor_spaces(self.model.lidar),
            parcels=box([0], [PARCELS]),
            goal=box([0, 0], self.plan.size),
            hint=box([-_HINT_MARGIN] * 2 + [0], [*np.add(self.plan.size, _HINT_MARGIN), 1]),
        )

    @property
    def action_space(self) -> spaces.Box:
        """Forward speed and leftward turn, as shares of the greatest; and leaving a parcel."""
        return driving_space()

    def reset(self, key: PRNGKeyArray) -> tuple[LocalizeState, dict[str, Array]]:
        robot_key, goal_key, told_key, lie_key, clutter_key, sense_key = jax.random.split(key, 6)
        robot = self.model.sample_prior(robot_key, None)
        first, *onward = jax.random.uniform(goal_key, (PARCELS,))
        hops = jnp.stack([first * SITES, *(1 + hop * (SITES - 1) for hop in onward)]).astype(int)
        goals = self.sites[jnp.cumsum(hops) % SITES]
        told = jax.random.bernoulli(told_key, self.told_share)

        site = jax.random.randint(lie_key, (), 0, SITES)
        at_site = Pose(self.sites[site, 0], self.sites[site, 1], robot.pose.theta)
        robot = robot._replace(pose=select(self.is_misled, at_site, robot.pose))

        spots = self.model.floor.pose(jax.random.uniform(clutter_key, (4, _CLUTTER_DISCS)))
        clutter = jnp.stack([spots.x, spots.y, jnp.full(_CLUTTER_DISCS, self.clutter_radius)])
        given = Given(Pose(0.0, 0.0, 0.0), told)
        reading = self._sense(sense_key, robot, given, clutter)
        lie = jnp.where(self.is_misled, self.look_alikes[site], reading.hint)
        state = LocalizeState(robot, goals, jnp.array(PARCELS), clutter, reading.ranges)
        return state, self._observation(state, given, reading._replace(hint=lie))

    def step(self, key: PRNGKeyArray, state: LocalizeState, action: Array) -> Outcome:
        own_key, move_key, sense_key = split(key, 3)
        uniform = uniforms(own_key, 3)
        leaves = (action[2] > TRIGGER_ABOVE) & (state.parcels > 0)
        delivers = leaves & is_at(state.robot.pose, state.goal)

        given = Given(counted_motion(uniform[:2], action), jnp.array(False))
        robot = select(
            uniform[2] < self.model.restart_rate,
            self.model.sample_prior(move_key, given),
            self.model.sample_transition(move_key, state.robot, given),
        )
        reading = self._sense(sense_key, robot, given, state.clutter)
        state = state._replace(robot=robot, parcels=state.parcels - leaves, ranges=reading.ranges)
        return Outcome(
            state,
            self._observation(state, given, reading),
            PARCEL_REWARD * delivers + BUMP_REWARD * robot.bumped + STEP_REWARD,
            state.parcels == 0,
        )

    def hidden(self, state: LocalizeState) -> Robot:
        return state.robot

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        hint = observation["hint"]
        return Evidence(
            Given(Pose(*observation["odometry"]), hint[2] > 0.5),
            Reading(observation["ranges"], observation["bumper"][0] > 0.5, hint[:2]),
        )

    def shifted(self, shift: str) -> Self:
        model = self.model
        match shift:
            case "kidnap":
                return self.replace(model=model.replace(restart_rate=0.01))
            case "clutter":
                return self.replace(clutter_radius=0.25)
            case "wrong-room":
                decoys = survey(model, self.sites).look_alikes
                return self.replace(told_share=1.0, is_misled=True, look_alikes=decoys)
        return self.replace(model=shifted_robot(model, shift))

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "map": self.plan.digest,
            **lidar_settings(self.model.lidar, self.field_of_view),
        }

    def _sense(
        self, key: PRNGKeyArray, robot: Robot, given: Given, clutter: Float[Array, "3 discs"]
    ) -> Reading:
        # The branch depends on the task alone, so it stays a real one when episodes are batched.
        angles = self.model.lidar.angles
        unmapped = jax.lax.cond(
            self.clutter_radius > 0,
            lambda: ranges_to_discs(robot.pose, angles, clutter).astype(float),
            lambda: jnp.full(len(angles), jnp.inf, float),
        )
        return self.model.sample_reading(key, robot, given, unmapped)

    def _observation(
        self, state: LocalizeState, given: Given, reading: Reading
    ) -> dict[str, Array]:
        return {
            **sensed(given.odometry, reading.ranges, reading.bumper),
            "parcels": state.parcels[None],
            "goal": state.goal,
            "hint": jnp.append(reading.hint, given.told),
        }


def make_task(options: LocalizeOptions) -> LocalizeTask:
    plan = load_plan(options.map)
    field_of_view, max_range = float(options.field_of_view), float(options.max_range)
    model = make_model(plan, int(options.beams), math.radians(field_of_view), max_range)
    sites = jnp.asarray(goal_sites(model))
    return LocalizeTask(model, int(options.horizon), plan, field_of_view, sites, sites)
