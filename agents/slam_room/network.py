"""The `slam-room` network: a learnt scan matcher, a spatial memory, and a decoder of that memory.

A flat recurrent state cannot hold a building. So, as in Active Neural SLAM (Chaplot and others
2020), each scan is written into a grid at the pose that the network itself believes in. Only that
writing is fixed. How to correct the pose, how sure to be, and what the grid implies are learnt.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.noise import uniforms
from ...world_models.planar.geometry import Pose, wrap_angle
from ...world_models.planar.grids import Grid, cell_of
from ...world_models.planar.lidar import Lidar
from ...world_models.planar.sensor import Quality, QualityGaussian
from ...world_models.planar.wheels import student_log_density, student_sample
from ...world_models.slam.twists import apply, inverse
from ...world_models.slam_room.building import CELL, PITCH
from ...world_models.slam_room.chart import Chart, Outlook
from ...world_models.slam_room.model import (
    Site,
    SlamRoomModel,
    cell_centres,
    is_away,
    wheels_motion,
)
from ...world_models.trees import select, take
from ..network import BeliefNetwork, patches

_AROUND = np.mgrid[-1:2, -1:2].reshape(2, 9, 1).astype(np.float32)
_BESIDE = np.array([-4, -2, -1, 1, 2, 4])
_UNITS = np.array([0.05, 0.05, 0.025], np.float32)
"""Metres, metres and radians: about one step's error."""
_WIDTH, _STATE, _CHANNELS, _PATCH = 64, 32, 32, 4
_DECODED_EVERY = 24
"""Steps between the maps that are scored in training: decoding costs more than all the rest."""


class Memory(NamedTuple):
    pose: Pose
    home: Pose
    chart: Chart
    state: Float[Array, " state"]
    is_blank: Bool[Array, ""]


class ScanMatcher(nnx.Module):
    """Each return looks at the chart round it, and says where it belongs and how sure that is.
    Weighted least squares turns those votes into a correction of the pose."""

    def __init__(self, lidar: Lidar, rngs: nnx.Rngs) -> None:
        self.angles, self.max_range = tuple(np.asarray(lidar.angles).tolist()), lidar.max_range
        self.first = nnx.Linear(4 * 9 + 3 * len(_BESIDE) + 7, _WIDTH, rngs=rngs)
        self.second = nnx.Linear(_WIDTH, _WIDTH, rngs=rngs)
        self.to_votes = nnx.Linear(_WIDTH, 6, kernel_init=nnx.initializers.normal(0.01), rngs=rngs)
        self.to_trust = nnx.Linear(3, 3, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, chart: Chart, ahead: Pose, evidence: Evidence) -> tuple[Pose, Array]:
        """The corrected pose, and a summary of how the scan fitted."""
        ranges = evidence.reading.ranges
        headings = ahead.theta + np.array(self.angles, np.float32)
        along, is_return = (
            jnp.stack([jnp.cos(headings), jnp.sin(headings)]),
            ranges < self.max_range,
        )
        arms = ranges * along
        ends, middle = jnp.stack(ahead[:2])[:, None] + arms, CELL * len(chart.hits) / 2
        # The site's outer walls are in a known place, which can check the drift.
        past_rim = jnp.sign(ends - middle) * jnp.clip(abs(ends - middle) - middle + 1.5, 0.0, 2.0)
        around, pull = _around(chart, ends)
        features = [
            *around,
            pull / _UNITS[0],
            past_rim,
            *_beside(arms, is_return),
            along,
            2 * ranges[None] / self.max_range - 1,
        ]
        hidden = jax.nn.silu(self.first(jnp.concatenate(features).T.astype(jnp.float32)))
        hidden = is_return[:, None] * (hidden + jax.nn.silu(self.second(hidden)))

        # Votes on x, on y and on the heading, each with its weight, in `_UNITS`.
        votes, weights = jnp.split(self.to_votes(hidden).T, 2)
        votes = (2 * votes).at[:2].add(pull / _UNITS[0])
        weights = is_return * jnp.exp(5 * jnp.tanh(weights / 2) - 2)
        one, zero, (arm_x, arm_y) = jnp.ones_like(ranges), jnp.zeros_like(ranges), arms / 2
        slopes = jnp.array([[one, zero, zero], [zero, one, zero], [-arm_y, arm_x, one]])
        motion = wheels_motion(evidence)
        effort = jnp.stack([abs(motion.x), abs(motion.theta), evidence.reading.bumper])
        curvature = (slopes[:, None] * slopes * weights).sum((2, 3))
        covariance = inverse(curvature + jnp.diag(jnp.exp(self.to_trust(effort))))
        change = apply(covariance, (slopes * weights * votes).sum((1, 2)))

        x, y, theta = jnp.stack(ahead) + _UNITS * change
        summary = [
            hidden.mean(0),
            1 + 0.5 * jnp.log(jnp.diag(covariance)),
            jnp.tanh(change) ** 2,
            effort,
        ]
        return Pose(x, y, wrap_angle(theta)), jnp.concatenate(summary)


def _around(
    chart: Chart, points: Float[Array, "2 beams"]
) -> tuple[list[Float[Array, "n beams"]], Float[Array, "2 beams"]]:
    """What the nine cells round each point hold, and the mean way to the walls in them."""
    corners = jnp.floor(points / CELL)[:, None] + _AROUND
    cells = cell_of(chart.hits.shape, corners)
    hits, passes = chart.hits.ravel()[cells], chart.passes.ravel()[cells]
    gaps = (corners + 0.5) * CELL + chart.offsets.reshape(2, -1)[:, cells] - points[:, None]
    is_wall = hits / (hits + 0.25 * passes + 0.1)
    nearness = is_wall * jnp.exp(-(gaps**2).sum(0) / CELL**2)
    pull = (nearness * gaps).sum(1) / (nearness.sum(0) + 0.05)
    return [is_wall, jnp.tanh(passes / 2), *(is_wall * 2 * jnp.tanh(gaps / 0.15))], pull


def _beside(
    points: Float[Array, "2 beams"], is_return: Bool[Array, " beams"]
) -> list[Float[Array, "n beams"]]:
    """Where neighbouring returns lie from each."""
    others = (np.arange(len(is_return)) + _BESIDE[:, None]).clip(0, len(is_return) - 1)
    gaps = is_return[others] * 2 * jnp.tanh((points[:, others] - points[:, None]) / 0.2)
    return [is_return[others], *gaps]


class ChartDecoder(nnx.Module):
    """Convolutions over patches of the chart, with a code for each place within a room."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        planes, side = 7, PITCH // _PATCH
        self.from_patch = nnx.Linear(planes * _PATCH**2, _CHANNELS, rngs=rngs)
        self.places = nnx.Param(0.3 * rngs.normal((side, side, _CHANNELS)))
        self.mixers = nnx.List(nnx.Linear(9 * _CHANNELS, _CHANNELS, rngs=rngs) for _ in range(3))
        self.to_patch = nnx.Linear(_CHANNELS, 2 * _PATCH**2, rngs=rngs)
        self.from_cell = nnx.Param(jnp.zeros((2, planes)))

    def __call__(self, chart: Chart, home: Pose) -> Outlook:
        cells = len(chart.hits)
        side, rooms = cells // _PATCH, cells // PITCH
        is_inside = np.pad(np.ones((cells - 4, cells - 4), bool), 2)
        counts = jnp.tanh(jnp.stack([chart.hits, chart.passes, chart.looks]) / 2)
        masks = jnp.stack([is_away(cells, home), is_inside])
        planes = jnp.concatenate([2 * counts, chart.offsets / CELL * 4, masks]).astype(jnp.float32)

        blocks = planes.reshape(-1, side, _PATCH, side, _PATCH).transpose(1, 3, 0, 2, 4)
        hidden = self.from_patch(blocks.reshape(side, side, -1))
        hidden += jnp.tile(self.places[...], (rooms, rooms, 1))
        for mixer, gap in zip(self.mixers, (1, 2, 1), strict=True):
            padded = jnp.pad(jax.nn.silu(hidden), ((gap, gap), (gap, gap), (0, 0)))
            hidden += mixer(patches(padded, 3, gap))
        tiles = self.to_patch(jax.nn.silu(hidden)).reshape(side, side, 2, _PATCH, _PATCH)
        logits = tiles.transpose(2, 0, 3, 1, 4).reshape(2, cells, cells)
        return Outlook(*(logits + 4 * (self.from_cell[...][..., None, None] * planes).sum(1)))


class MappingNetwork(BeliefNetwork):
    def __init__(self, model: SlamRoomModel, rngs: nnx.Rngs) -> None:
        self.cells = model.cells
        self.matcher, self.decoder = ScanMatcher(model.lidar, rngs), ChartDecoder(rngs)
        self.gru = nnx.GRUCell(_WIDTH + 9, _STATE, rngs=rngs)
        self.to_spreads = nnx.Linear(_STATE, 8, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def blank_memory(self) -> Memory:
        nowhere, state = Pose(*jnp.zeros(3, jnp.float32)), jnp.zeros(_STATE, jnp.float32)
        return Memory(nowhere, nowhere, Chart.blank(self.cells), state, jnp.array(True))

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        # A correction learns from the error that it leaves, not from what later steps make of it.
        before, chart = jax.lax.stop_gradient((memory.pose, memory.chart))
        home = evidence.given.home
        ahead = select(memory.is_blank, home, before.compose(wheels_motion(evidence)))
        pose, summary = self.matcher(chart, ahead, evidence)
        pose = select(memory.is_blank, home, pose)
        lidar = Lidar(jnp.array(self.matcher.angles), self.matcher.max_range)
        chart = chart.with_reading(lidar, jax.lax.stop_gradient(pose), evidence.reading)
        state, _ = self.gru(memory.state, summary.astype(jnp.float32))
        return Memory(pose, home, chart, state, jnp.array(False))

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> Site:
        pose_key, quality_key, site_key = jax.random.split(key, 3)
        scales, quality = self._spreads(memory.state)
        poses = student_sample(uniforms(pose_key, 5, (count,)), memory.pose, scales)
        qualities = quality.at(jax.random.normal(quality_key, (2, count)))
        outlook = self.decoder(memory.chart, memory.home)
        return memory.chart.sample_sites(site_key, outlook, poses, memory.pose, qualities)

    def log_densities(self, evidence: Evidence, states: Site) -> Float[Array, " steps"]:
        """The walls count for one row's worth of cells, or they would drown all else.

        Each step's own motion is scored too: in the pose, one step's error is lost in the drift.
        """
        memories = self.memories(evidence)
        of_robot = jax.vmap(self._robot_log_density)(memories.pose, memories.state, states)
        of_robot = of_robot.at[1:].add(self._step_log_densities(memories, states.robot.pose))
        decoded = np.arange(len(of_robot))[
            min(_DECODED_EVERY // 4, len(of_robot) - 1) :: _DECODED_EVERY
        ]
        of_map = jax.vmap(self._map_log_density)(*take((memories, states), decoded))
        return of_robot.at[decoded].add(of_map * len(of_robot) / len(decoded))

    def _spreads(self, state: Float[Array, " state"]) -> tuple[Pose, QualityGaussian]:
        outputs = 2 * self.to_spreads(state)
        centre = Quality(outputs[3] - 3.2, outputs[4] - 3.5)
        spread = Quality(*(0.03 + jax.nn.softplus(outputs[5:7] - 1)))
        return Pose(*_UNITS * (0.03 + jnp.exp(outputs[:3]))), QualityGaussian(centre, spread)

    def _robot_log_density(self, pose: Pose, state: Array, site: Site) -> Float[Array, ""]:
        scales, quality = self._spreads(state)
        x, y, theta = site.robot.pose
        true = Pose(x, y, pose.theta + wrap_angle(theta - pose.theta))
        return student_log_density(true, pose, scales) + quality.log_density(site.robot.quality)

    def _step_log_densities(self, memories: Memory, true: Pose) -> Float[Array, " steps-1"]:
        def steps_of(poses: Pose) -> Float[Array, "2 steps-1"]:
            earlier = jax.lax.stop_gradient(take(poses, slice(-1)))
            return jnp.stack(earlier.motion_to(take(poses, slice(1, None)))[:2])

        scales = 0.005 + 0.02 * jnp.exp(2 * self.to_spreads(memories.state[1:])[:, 7])
        return jax.scipy.stats.t.logpdf(steps_of(true), 4.0, steps_of(memories.pose), scales).sum(0)

    def _map_log_density(self, memory: Memory, site: Site) -> Float[Array, ""]:
        """Of the truth as it lies round the robot, wherever the robot itself turns out to be."""
        believed = jax.lax.stop_gradient(memory.pose)
        wall_logits, goal_logits = self.decoder(memory.chart, memory.home)
        from_robot = believed.motion_to(Pose(*cell_centres(self.cells), 0.0))
        is_wall = Grid(site.walls, CELL).at(*site.local_pose.compose(from_robot)[:2])
        of_walls = jax.nn.log_sigmoid(jnp.where(is_wall, wall_logits, -wall_logits)).sum()

        goal = believed.compose(site.robot.pose.motion_to(Pose(site.goal[0], site.goal[1], 0.0)))
        log_chances = Grid(jax.nn.log_softmax(goal_logits, (0, 1)), CELL)
        of_goal = log_chances.at(goal.x, goal.y) - 2 * math.log(CELL)
        return of_walls / self.cells + jnp.where(memory.chart.sightings > 0, 0.0, of_goal)
