"""What a robot has drawn of its building so far, and whole sites sampled from that."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..inference.particles import pick
from ..noise import to_normal, uniforms
from ..planar.geometry import Pose
from ..planar.grids import cell_of
from ..planar.lidar import Lidar
from ..planar.mapping import count_passes
from ..planar.robot import at_rest
from ..planar.sensor import Quality
from ..trees import leading_size
from .building import CELL, widened
from .model import SIGHT, SIGHTING_NOISE, Reading, Site, cell_centres, is_away

Cells = Float[Array, "rows columns"]

_PRIOR_LOGIT, _HIT_LOGIT, _PASS_LOGIT = -1.7, 5.0, -2.5
_KEPT = 0.8
"""The share of a cell's counts that outlasts each new look at it, so that walls may move."""
_INTO_WALL = 0.04
"""Metres by which a return is carried on, so that it falls in the wall and not before it."""
_SAME_SURFACE = 0.4
_MISSED_LOG_CHANCE = -3.0
"""That the goal lies unseen in a cell that a beam crossed: part of the cell may be hidden."""


class Outlook(NamedTuple):
    """A distribution over walls and an unsighted goal, on a chart's grid."""

    wall_logits: Cells
    goal_logits: Cells

    def hunch(self, last: Int[Array, ""]) -> Int[Array, ""]:
        """The cell with most of the goal's probability near it.

        The last answer stands until that cell has been seen, so that near ties do not flicker.
        """
        chances = jax.nn.softmax(self.goal_logits, axis=(0, 1))
        best, chances = jnp.argmax(gathered(chances) * chances), chances.ravel()
        return jnp.where(chances[last] > 0.2 * chances[best], last, best)


class Chart(NamedTuple):
    hits: Cells
    """How many scans had a beam end in each cell, earlier ones counting less."""
    passes: Cells
    """How many had beams only cross it."""
    offsets: Float[Array, "2 rows columns"]
    """The mean place of those ends within the cell, in metres from its centre."""
    looks: Cells
    """How many scans crossed it near enough to show the goal."""
    goal: Float[Array, "2"]
    sightings: Float[Array, ""]
    """How many sightings `goal` is the mean of, earlier ones counting less."""

    @classmethod
    def blank(cls, cells: int) -> Self:
        zeros = jnp.zeros((2, cells, cells), jnp.float32)
        return cls(zeros[0], zeros[0], zeros, zeros[0], zeros[:, 0, 0], zeros[0, 0, 0])

    def without_walls(self) -> Self:
        blank = self.blank(len(self.hits))
        return self._replace(hits=blank.hits, passes=blank.passes, offsets=blank.offsets)

    def with_reading(self, lidar: Lidar, pose: Pose, reading: Reading) -> Self:
        chart, is_crossed = self.with_scan(lidar, pose, reading.ranges)
        x, y = cell_centres(len(self.hits))
        is_near = (x - pose.x) ** 2 + (y - pose.y) ** 2 < (SIGHT - CELL) ** 2
        sightings = jnp.where(reading.sees_goal, _KEPT * self.sightings + 1, self.sightings)
        sighted = jnp.stack(pose.transform(*reading.sighting))
        goal = self.goal + reading.sees_goal * (sighted - self.goal) / jnp.maximum(sightings, 1)
        looks = self.looks + (is_crossed & is_near)
        return chart._replace(looks=looks, goal=goal, sightings=sightings)

    def with_scan(
        self, lidar: Lidar, pose: Pose, ranges: Float[Array, " beams"]
    ) -> tuple[Self, Cells]:
        """Also gives the cells that it crossed."""
        is_trusted = is_borne_out(ranges)
        is_hit = is_trusted & (ranges > 0) & (ranges < lidar.max_range)
        start = jnp.stack(pose[:2])[:, None]
        along = jnp.stack([jnp.cos(pose.theta + lidar.angles), jnp.sin(pose.theta + lidar.angles)])
        shape, ends = self.hits.shape, start + ranges * along

        cell = cell_of(shape, (ends + _INTO_WALL * along) / CELL)
        centres = (jnp.stack(jnp.divmod(cell, shape[1])[::-1]) + 0.5) * CELL
        tally = is_hit * jnp.concatenate([jnp.ones_like(ranges)[None], ends - centres])
        tally = (
            jnp.zeros((3, self.hits.size), tally.dtype).at[:, cell].add(tally).reshape(3, *shape)
        )
        lengths = is_trusted * ranges / CELL
        is_crossed = count_passes(jnp.zeros(shape, jnp.int32), start / CELL, along, lengths) > 0

        is_ended = tally[0] > 0
        kept = jnp.where(is_ended | is_crossed, _KEPT, 1.0)
        hits, passes = kept * self.hits + is_ended, kept * self.passes + (is_crossed & ~is_ended)
        news = tally[1:] / jnp.maximum(tally[0], 1) - self.offsets
        offsets = self.offsets + is_ended * news / jnp.maximum(hits, 1)
        return self._replace(hits=hits, passes=passes, offsets=offsets), is_crossed

    def outlook(self, home: Pose) -> Outlook:
        """By Bayes' rule, with cells that are walls independently of each other."""
        wall_logits = _PRIOR_LOGIT + _HIT_LOGIT * self.hits + _PASS_LOGIT * self.passes
        log_clear = jax.nn.log_sigmoid(-widened(wall_logits, 1))
        is_inside = jnp.pad(jnp.ones_like(log_clear[3:-3, 3:-3], bool), 3)
        is_allowed = is_inside & is_away(len(self.hits), home)
        unseen = _MISSED_LOG_CHANCE * jnp.minimum(self.looks, 5.0)
        return Outlook(wall_logits, 3 * log_clear + unseen + jnp.where(is_allowed, 0.0, -30.0))

    def sample_sites(
        self, key: PRNGKeyArray, outlook: Outlook, poses: Pose, on_chart: Pose, qualities: Quality
    ) -> Site:
        """Each site's copy of the chart is laid so that the robot is at `on_chart` in it."""
        wall_key, cell_key, within_key = jax.random.split(key, 3)
        count, cells = leading_size(poses), len(self.hits)
        # Each sample's cells are independent, yet together they give every cell its exact share.
        turns = jnp.arange(count, dtype=jnp.float32)[:, None, None] / count
        uniform = turns + uniforms(wall_key, cells, (cells,))
        walls = uniform - jnp.floor(uniform) < jax.nn.sigmoid(outlook.wall_logits)

        cell = pick(cell_key, jax.nn.log_softmax(outlook.goal_logits.ravel()), count)
        within = uniforms(within_key, 2, (count,))
        unsighted = (jnp.stack(jnp.divmod(cell, cells)[::-1]) + within) * CELL
        spread = SIGHTING_NOISE * jnp.sqrt(1 / jnp.maximum(self.sightings, 1) + 0.25)
        sighted = self.goal[:, None] + spread * to_normal(within)
        goals = jnp.where(self.sightings > 0, sighted, unsighted)

        frames = poses.compose(on_chart.motion_to(Pose(0.0, 0.0, 0.0)))
        return Site(
            at_rest(poses, qualities), walls, frames, jnp.stack(frames.transform(*goals), 1)
        )

    def likeliest_site(
        self, outlook: Outlook, pose: Pose, quality: Quality, hunch: Int[Array, ""]
    ) -> Site:
        """`hunch` is the cell to put the goal in, if it has not been sighted."""
        unsighted = (jnp.stack(jnp.divmod(hunch, len(self.hits))[::-1]) + 0.5) * CELL
        goal = jnp.where(self.sightings > 0, self.goal, unsighted)
        return Site(at_rest(pose, quality), outlook.wall_logits > 0, Pose(*jnp.zeros(3)), goal)


def is_borne_out(ranges: Float[Array, " beams"]) -> Bool[Array, " beams"]:
    """Which readings are like a neighbour's, as an outlier seldom is."""
    is_alike = abs(jnp.diff(ranges)) < _SAME_SURFACE
    return jnp.pad(is_alike, (0, 1)) | jnp.pad(is_alike, (1, 0))


def gathered(values: Cells) -> Cells:
    """For each cell, the sum of the values that one look from there would take in, roughly."""
    x, y = cell_centres(len(values))
    nearness = jnp.exp(-math.pi * ((x - y) / SIGHT) ** 2)
    return nearness @ values @ nearness
