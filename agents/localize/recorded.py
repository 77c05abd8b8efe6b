"""The filter of `bayes`, run over a real robot's log."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ...envs.planar.scans import ScanLog
from ...world_models import Evidence, make_key
from ...world_models.inference import Controller, MixtureFilter, Sampler
from ...world_models.inference.mixture import MixtureBelief
from ...world_models.planar.geometry import Pose, mean_pose, wrap_angle
from ...world_models.planar.plan import FloorPlan
from ...world_models.planar.recorded import AnywhereRoughly, Near, Odometry, RecordedModel
from ...world_models.planar.robot import FromOdometry
from ...world_models.trees import take
from ..planar.replay import Located, follow_in_chunks

PARTICLES = 96
BEAMS = 60
START_SPREAD = Pose(0.25, 0.25, 0.15)
"""How far out a given start may be: metres, metres and radians."""
LEAD_IN = 30.0
"""Metres, for a robot that is not told its start."""

_SEARCHERS_A_SQUARE_METRE = 20
_SEARCHERS_RANGE = (8000, 200_000)
_RESTART_RATE = 1e-35
"""Far rarer than in truth: where a map is wrong, a few scans in a row may fit elsewhere better."""


def make_filter(plan: FloorPlan, start: Pose | None, particles: int = PARTICLES) -> MixtureFilter:
    """`start` is in the map's own frame."""
    model = RecordedModel.of(plan)
    searchers = int(np.clip(_SEARCHERS_A_SQUARE_METRE * plan.free_area, *_SEARCHERS_RANGE))
    search = Sampler(AnywhereRoughly(), searchers, moves=2, max_stages=10)
    first = search.replace(moves=5)
    if start is not None:
        centre = Pose(*map(float, plan.origin.motion_to(start)))
        first = Sampler(Near(centre, START_SPREAD), 16 * particles, moves=3, max_stages=10)
    track = Sampler(FromOdometry(), particles, moves=3, max_stages=8, resample_below=0.4)
    return MixtureFilter(
        model, first, track, search, Controller(tolerance=60.0, max_pause=64), _RESTART_RATE
    )


def localize_log(
    mixture: MixtureFilter,
    plan: FloorPlan,
    log: ScanLog,
    seed: int = 0,
    lead_in: float = 0.0,
    on_scans: Callable[[str, int, int], None] = lambda doing, done, total: None,
) -> Located:
    """The laser's pose in the map's frame at each scan. Those between keyframes follow by odometry.

    One scan may fit several places. So that the first rows are right too, the filter can begin
    `lead_in` metres into the log and work back to its start, before it follows the whole of it.
    """
    keyframes, latest = log.keyframes()
    backwards = keyframes[log.movement()[keyframes] < lead_in][:0:-1]
    filtered = log[np.concatenate([backwards, keyframes])]
    motions = Pose(*np.array(filtered.motions(), np.float32))
    evidence = Evidence(Odometry(motions), filtered.endpoints(BEAMS))
    tracker = mixture, float(plan.origin.theta)
    found = follow_in_chunks(tracker, _start, _update, make_key(seed), evidence, on_scans)
    found = take(found, len(backwards) + latest)
    since = take(log.odometry, keyframes[latest]).motion_to(log.odometry)
    pose = plan.origin.compose(Pose(*np.array(found.pose, float))).compose(since)
    return found._replace(pose=pose)


def _start(
    tracker: tuple[MixtureFilter, float], key: PRNGKeyArray, evidence: Evidence
) -> tuple[MixtureBelief, Located]:
    belief, _ = tracker[0].start(key, evidence)
    return belief, _estimate(belief, tracker[1])


def _update(
    tracker: tuple[MixtureFilter, float],
    key: PRNGKeyArray,
    belief: MixtureBelief,
    evidence: Evidence,
) -> tuple[MixtureBelief, Located]:
    belief, _ = tracker[0].update(key, belief, evidence)
    return belief, _estimate(belief, tracker[1])


def _estimate(belief: MixtureBelief, yaw: float) -> Located:
    """The pose is in the plan frame, which is turned by `yaw` in the map's."""
    modes = belief.modes
    leading = take(modes.states, belief.leader)
    mean = mean_pose(leading.pose, jnp.full(modes.size, 1 / modes.size))
    x, y, theta = (part[:, ::4] for part in modes.states.pose)
    offsets = *Pose(0.0, 0.0, yaw).transform(x - mean.x, y - mean.y), wrap_angle(theta - mean.theta)
    spread = Pose(*(jnp.sqrt(jnp.exp(modes.log_weights) @ (part**2).mean(1)) for part in offsets))
    noise, outlier_share = leading.quality.noise.mean(), leading.quality.outlier_share.mean()
    return Located(mean, spread, noise, outlier_share)
