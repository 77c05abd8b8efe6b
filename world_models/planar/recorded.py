"""The localization model for real scans: the same robot, with a likelihood that forgives the map.

A real map has gaps and ghosts, which make a cast ray land metres off. So each return is scored by
how near its end point lies to anything occupied (the likelihood field of Thrun, Burgard and Fox,
Probabilistic Robotics, 2005).
"""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..model import Evidence
from ..noise import to_normal, uniforms
from .geometry import Pose, wrap_angle
from .grids import Grid, Region
from .lidar import mean_log_density
from .plan import FREE, OCCUPIED, FloorPlan, cells_from
from .robot import Anywhere, Robot, RobotModel
from .sensor import Quality, QualityGaussian, SensorHealth, quality_of
from .wheels import Wheels

REAL_WHEELS = Wheels(position_noise=(0.02, 0.06, 0.05), heading_noise=(0.02, 0.06, 0.06))
REAL_HEALTH = SensorHealth(
    healthy=QualityGaussian(quality_of(noise=0.05, outlier_share=0.08), Quality(0.3, 0.5)),
    renewed=QualityGaussian(quality_of(noise=0.1, outlier_share=0.3), Quality(0.5, 1.2)),
    drift=Quality(0.05, 0.15),
    renewal_rate=0.01,
)

_STRAY_DENSITY = 0.3
"""Per metre of distance from the nearest wall, for a return that the map does not explain."""
_SHARED_ERROR_LENGTH = 0.4
"""Metres of surface whose returns count as one. In a nook, a whole scan may rest on one gap in
the map, and would otherwise make a chance likeness elsewhere look decisive."""
_EDGE_GAP = 0.1
"""A return at the edge of the known floor counts as this many metres from a wall."""
_RIM = 2.0
"""Metres of empty space put round the map."""


class Odometry(NamedTuple):
    odometry: Pose


class RecordedModel(RobotModel):
    """Its reading is `Float[Array, "2 beams"]`: end points in the laser's frame, NaN if absent."""

    squared_distance: Grid
    """To the nearest occupied cell, in square metres."""
    independent_beams: float = 30.0
    """Errors in the map are shared by neighbouring beams, so a scan counts as at most this many."""

    @classmethod
    def of(cls, plan: FloorPlan) -> Self:
        # A point beyond the map takes the value at the grid's edge, which must not be a wall's.
        is_occupied = np.pad(plan.cells == OCCUPIED, _rim_cells(plan.resolution))
        distance = cells_from(is_occupied) * plan.resolution
        # Where mapping stopped, something may have been in the way: a return there is no surprise.
        is_free = np.pad(plan.cells == FREE, _rim_cells(plan.resolution))
        is_edge = ~is_free & (cells_from(is_free) <= 1)
        distance = np.minimum(distance, np.hypot(cells_from(is_edge) * plan.resolution, _EDGE_GAP))
        return cls(
            Region.of(plan.cells == FREE, plan.resolution),
            REAL_WHEELS,
            REAL_HEALTH,
            # Where in its cell a wall lies is unknown. That also stops the noise shrinking to zero.
            Grid(jnp.asarray(distance**2 + plan.resolution**2 / 3, jnp.float32), plan.resolution),
        )

    def log_likelihood(self, state: Robot, evidence: Evidence) -> Float[Array, "*batch"]:
        points = evidence.reading.reshape(2, -1, *[1] * jnp.ndim(state.pose.x))
        is_return = jnp.isfinite(points[0])
        x, y = state.pose.transform(*jnp.where(is_return, points, 0))
        rim = _rim_cells(self.squared_distance.spacing) * self.squared_distance.spacing
        squared = self.squared_distance.at(x + rim, y + rim)
        precision, outliers = 1 / state.quality.noise, state.quality.outlier_share
        good = jnp.exp(-0.5 * precision**2 * squared) * (precision * math.sqrt(2 / math.pi))
        densities = jnp.where(is_return, (1 - outliers) * good + outliers * _STRAY_DENSITY, 1.0)
        return self._share_a_beam(evidence) * jnp.log(densities).sum(0)

    def typical_log_likelihood(self, evidence: Evidence) -> Float[Array, ""]:
        beams = self._share_a_beam(evidence) * jnp.isfinite(evidence.reading[0]).sum()
        # A distance has no sign, which doubles a good return's density.
        a_beam = mean_log_density(self.health.healthy.centre, _STRAY_DENSITY / 2) + math.log(2)
        return beams * a_beam

    def _share_a_beam(self, evidence: Evidence) -> Float[Array, ""]:
        gaps = jnp.hypot(*jnp.diff(evidence.reading))
        stretches = 1 + jnp.nansum(jnp.minimum(gaps / _SHARED_ERROR_LENGTH, 1.0))
        independent = jnp.minimum(self.independent_beams, stretches)
        return jnp.minimum(independent / jnp.isfinite(evidence.reading[0]).sum(), 1.0)


def _rim_cells(resolution: float) -> int:
    return math.ceil(_RIM / resolution)


class AnywhereRoughly(Anywhere):
    """Weighs its draws by every other return, which between them count as much as all do."""

    def log_ratios(
        self, model: RobotModel, states: Robot, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        return model.log_likelihoods(states, evidence._replace(reading=evidence.reading[:, ::2]))


class Near(Anywhere):
    """A Gaussian round a given pose, in place of the prior, for a robot that is told its start."""

    centre: Pose
    spread: Pose

    def draw(
        self, model: RobotModel, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> Robot:
        normal = to_normal(uniforms(key, 3, (count,)))
        pose = Pose(*(c + s * z for c, s, z in zip(self.centre, self.spread, normal, strict=True)))
        return super().draw(model, key, parents, evidence, count)._replace(pose=pose)

    def log_densities(
        self, model: RobotModel, states: Robot, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        x, y, turn = (at - centre for at, centre in zip(states.pose, self.centre, strict=True))
        offsets = zip((x, y, wrap_angle(turn)), self.spread, strict=True)
        squared = sum((offset / spread) ** 2 for offset, spread in offsets)
        return model.health.healthy.log_density(states.quality) - 0.5 * squared
