"""The beliefs of `bayes` and `hybrid`: the SLAM filter, and a chart drawn from its keyframes."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.inference import Report, Updater
from ...world_models.inference.updater import make_report
from ...world_models.noise import to_normal, uniforms
from ...world_models.planar.geometry import Pose
from ...world_models.queries import Query
from ...world_models.slam.filter import SlamBelief, SlamFilter
from ...world_models.slam.health import SAMPLES, believed
from ...world_models.slam.keyframes import ORIGIN, Keyframes
from ...world_models.slam.twists import nudged, size_of
from ...world_models.slam_room.building import CELL
from ...world_models.slam_room.chart import Chart, Outlook
from ...world_models.slam_room.model import Site, SlamRoomModel, wheels_motion
from ...world_models.trees import select, take
from .network import MappingNetwork

_GOAL_DOUBT = 2.0
"""The nats by which the model's own idea of where the goal is counts less than the network's."""
_CHART_ERROR = 0.5 * CELL
"""Metres by which a wall on the chart may be out: it fills a whole cell, and is seldom redrawn."""
_REDRAWN_PAST = 0.2
"""Metres by which a keyframe may move, as when a loop is closed, before the chart is redrawn."""


class MapBelief(NamedTuple):
    slam: SlamBelief
    chart: Chart
    drawn_at: Pose
    """Where each keyframe stood when it was drawn."""
    home: Pose
    hunch: Int[Array, ""]
    """The cell in which the goal most probably is."""


class MapUpdater(Updater):
    model: SlamRoomModel
    slam: SlamFilter

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[MapBelief, Report]:
        given, reading = evidence
        slam = self.slam.start(key, given.home, reading.ranges)
        chart = Chart.blank(self.model.cells).with_reading(self.model.lidar, given.home, reading)
        hunch = chart.outlook(given.home).hunch(jnp.array(0))
        return MapBelief(slam, chart, slam.keyframes.poses, given.home, hunch), make_report()

    def update(
        self, key: PRNGKeyArray, belief: MapBelief, evidence: Evidence
    ) -> tuple[MapBelief, Report]:
        given, reading = evidence
        guess = self._guess(belief, evidence)
        slam, findings = self.slam.update(
            key, belief.slam, given.odometry, reading.ranges, guess, may_be_stopped=reading.bumper
        )
        keyframes, poses = slam.keyframes, slam.keyframes.poses
        drawn_at = select(keyframes.numbers == belief.slam.scans, poses, belief.drawn_at)
        moved = size_of(jnp.stack(drawn_at.motion_to(poses))) * keyframes.is_used
        chart, drawn_at = jax.lax.cond(
            moved.max() > _REDRAWN_PAST,
            lambda: (self._redrawn(belief.chart, keyframes), poses),
            lambda: (belief.chart, drawn_at),
        )
        chart = chart.with_reading(self.model.lidar, keyframes.pose, reading)
        report = make_report(findings.log_evidence, evaluations=findings.climbs)
        hunch = chart.outlook(belief.home).hunch(belief.hunch)
        return MapBelief(slam, chart, drawn_at, belief.home, hunch), report

    def sample(self, key: PRNGKeyArray, belief: MapBelief, count: int) -> Site:
        """The robot's place in the site and its place among the nearby walls are drawn jointly."""
        pose_key, site_key = jax.random.split(key)
        slam = belief.slam
        slots = jnp.stack([ORIGIN, slam.anchor])
        normal = to_normal(uniforms(pose_key, 8, (count,)))
        errors = slam.keyframes.errors(slots, normal[:6])
        errors = errors.at[:2, 1].add(_CHART_ERROR * normal[6:])
        poses, on_chart = (nudged(slam.keyframes.pose, errors[:, which]) for which in range(2))
        qualities = take(slam.qualities, np.arange(count) % SAMPLES)
        return belief.chart.sample_sites(site_key, self.outlook(belief), poses, on_chart, qualities)

    def best_guess(self, key: PRNGKeyArray, belief: MapBelief, queries: Iterable[Query]) -> Site:
        pose, quality = belief.slam.keyframes.pose, believed(belief.slam.qualities)
        return belief.chart.likeliest_site(self.outlook(belief), pose, quality, belief.hunch)

    def outlook(self, belief: MapBelief) -> Outlook:
        return belief.chart.outlook(belief.home)

    def _guess(self, belief: MapBelief, evidence: Evidence) -> Pose | None:
        return None

    def _redrawn(self, chart: Chart, keyframes: Keyframes) -> Chart:
        newest_first, poses = jnp.argsort(-keyframes.numbers), keyframes.poses
        count, lidar = keyframes.is_used.sum(), self.model.lidar

        def draw(turn: Array, chart: Chart) -> Chart:
            slot = newest_first[count - 1 - turn]
            ranges = keyframes.scans.ranges[slot]
            ranges = jnp.where(ranges > 0, ranges, lidar.max_range)
            return chart.with_scan(lidar, take(poses, slot), ranges)[0]

        return jax.lax.fori_loop(0, count, draw, chart.without_walls())


class GuidedMapUpdater(MapUpdater):
    """The network proposes each step's pose, and fills in the parts of the chart not yet seen."""

    network: MappingNetwork

    def outlook(self, belief: MapBelief) -> Outlook:
        own, learnt = super().outlook(belief), self.network.decoder(belief.chart, belief.home)
        # What was seen stays as the model has it, so the network cannot overrule the scans.
        is_seen = belief.chart.hits + belief.chart.passes > 0
        wall_logits = jnp.where(is_seen, own.wall_logits, learnt.wall_logits)
        own_goal, learnt_goal = (jax.nn.log_softmax(o.goal_logits, (0, 1)) for o in (own, learnt))
        goal_logits = jnp.logaddexp(own_goal - _GOAL_DOUBT, jnp.minimum(learnt_goal, own_goal + 2))
        return Outlook(wall_logits, goal_logits)

    def _guess(self, belief: MapBelief, evidence: Evidence) -> Pose:
        before = belief.slam.keyframes.pose
        ahead = before.compose(wheels_motion(evidence))
        return before.motion_to(self.network.matcher(belief.chart, ahead, evidence)[0])
