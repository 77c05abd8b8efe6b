"""The generative model of `localize`: a round robot with a cheap lidar on a known floor plan."""

from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from beliefgym.errors import InputError

from .model import Evidence
from .noise import to_normal, uniforms
from .planar.body import BUMPER_ERROR, ROBOT_RADIUS, drive_within
from .planar.geometry import Pose, squared_distance
from .planar.grids import Grid, Region
from .planar.lidar import Lidar
from .planar.plan import FREE, FloorPlan, cells_from, label_regions
from .planar.raycast import RangeTable
from .planar.robot import Robot, RobotModel, log_chance
from .planar.sensor import Quality, QualityGaussian, SensorHealth, quality_of
from .planar.wheels import Wheels

HINT_NOISE = 0.5
"""Metres: being told the starting place names the room, not the spot."""
MAX_SIDE = 250.0
"""Metres. The range table numbers up to 8,191 cells a side, and a cell is at least 3.3 cm."""
MAX_FREE_AREA = 5000.0
"""Square metres. The range table takes about 50 kB for each."""

_CELL = 0.05

LIDAR_HEALTH = SensorHealth(
    healthy=QualityGaussian(quality_of(noise=0.15, outlier_share=0.05), Quality(0.2, 0.4)),
    renewed=QualityGaussian(quality_of(noise=0.2, outlier_share=0.25), Quality(0.7, 1.5)),
)


class Given(NamedTuple):
    odometry: Pose
    """The motion that the wheels counted."""
    told: Bool[Array, ""]
    """Whether this step comes with a hint."""


class Reading(NamedTuple):
    ranges: Float[Array, " beams"]
    bumper: Bool[Array, ""]
    hint: Float[Array, "2"]
    """Roughly where the robot is, if it is told."""


class LocalizeModel(RobotModel):
    """See docs/localize.md for the model in words."""

    clearance: Grid
    """Metres to the nearest wall."""
    table: RangeTable
    lidar: Lidar
    restart_rate: float = 1e-9
    """The chance a step that the robot is carried off, and its state drawn from the prior."""

    def drive(self, pose: Pose, motion: Pose) -> tuple[Pose, Bool[Array, "*batch"]]:
        return drive_within(self.floor.contains, pose, motion)

    def sample_reading(
        self,
        key: PRNGKeyArray,
        state: Robot,
        given: Given,
        unmapped: Float[Array, " beams"] | float = jnp.inf,
    ) -> Reading:
        """`unmapped` is each beam's range to things that the plan does not show."""
        uniform = uniforms(key, 3 + len(self.lidar.angles))
        true_ranges = jnp.minimum(self.table.ranges(state.pose, self.lidar.angles), unmapped)
        hint = jnp.stack(state.pose[:2]) + HINT_NOISE * to_normal(uniform[1:3])
        return Reading(
            self.lidar.readings(uniform[3:], true_ranges, state.quality),
            state.bumped ^ (uniform[0] < BUMPER_ERROR),
            jnp.where(given.told, hint, 0.0),
        )

    def log_likelihood(self, state: Robot, evidence: Evidence) -> Float[Array, "*batch"]:
        given, reading = evidence
        true_ranges = self.table.ranges(state.pose, self.lidar.angles)
        off_hint = squared_distance(state.pose, reading.hint) / HINT_NOISE**2
        return (
            self.lidar.log_likelihood(reading.ranges, true_ranges, state.quality)
            + log_chance(reading.bumper != state.bumped, BUMPER_ERROR)
            + jnp.where(given.told, -0.5 * off_hint - np.log(2 * np.pi * HINT_NOISE**2).item(), 0.0)
        )

    def as_first(self, evidence: Evidence) -> Evidence:
        given, reading = evidence
        return Evidence(
            given._replace(odometry=Pose(*jnp.zeros(3))), reading._replace(bumper=jnp.array(False))
        )

    def typical_log_likelihood(self, evidence: Evidence) -> Float[Array, ""]:
        return self.lidar.typical_log_likelihood(
            evidence.reading.ranges, self.health.healthy.centre
        )


@lru_cache(maxsize=4)
def make_model(
    plan: FloorPlan, beams: int, field_of_view: float, max_range: float
) -> LocalizeModel:
    """The model of a plan, for a lidar that spreads its beams over `field_of_view` radians.

    Unknown cells count as walls, and the robot lives in the largest region that it can cross.
    """
    if plan.free_area > MAX_FREE_AREA or max(plan.size) > MAX_SIDE:
        raise InputError(
            f"The map is {plan.size[0]:.0f} m by {plan.size[1]:.0f} m with "
            f"{plan.free_area:,.0f} m² of free floor. "
            f"The limits are {MAX_SIDE:.0f} m a side and {MAX_FREE_AREA:,.0f} m²."
        )
    plan = plan.near_resolution(_CELL)
    blocked = plan.cells != FREE
    clearance = (cells_from(np.pad(blocked, 1, constant_values=True))[1:-1, 1:-1] - 0.5).clip(0)
    clearance *= plan.resolution
    regions = label_regions(clearance >= ROBOT_RADIUS)
    sizes = np.bincount(regions.ravel(), minlength=2)[1:]
    if sizes.max() * plan.resolution**2 < 4.0:
        raise InputError("The map has no 4 m² of free floor on which a robot 0.4 m wide can move.")
    standable = regions == 1 + sizes.argmax()

    return LocalizeModel(
        floor=Region.of(standable, plan.resolution),
        wheels=Wheels(),
        health=LIDAR_HEALTH,
        clearance=Grid(jnp.asarray(clearance), plan.resolution),
        table=RangeTable.build(blocked, standable, plan.resolution, reach=max_range + 1.0),
        lidar=Lidar.sweeping(field_of_view, beams, max_range),
    )
