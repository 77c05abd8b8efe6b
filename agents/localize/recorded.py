"""The filter of `bayes`, run over a real robot's log."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...envs.planar.scans import ScanLog
from ...world_models import Evidence, make_key
from ...world_models.inference import Controller, MixtureFilter, Sampler
from ...world_models.inference.mixture import MixtureBelief
from ...world_models.planar.geometry import Pose, wrap_angle
from ...world_models.planar.plan import FloorPlan
from ...world_models.planar.recorded import Near, Odometry, RecordedModel
from ...world_models.planar.robot import Anywhere, FromOdometry
from ...world_models.trees import bind, repeat, take

PARTICLES = 400
BEAMS = 60
START_SPREAD = Pose(0.25, 0.25, 0.15)
"""How far out a given start may be: metres, metres and radians."""

_SEARCHERS_A_SQUARE_METRE = 20
_SEARCHERS_RANGE = (8000, 200_000)
_RESTART_RATE = 1e-35
"""Far rarer than in truth: where a map is wrong, a few scans in a row may fit elsewhere better."""
_SCANS_A_CALL = 64
_KEYFRAME_STRIDE, _LEAD_IN = 0.4, 30.0
"""Metres of movement, in which turning counts too."""
_METRES_A_RADIAN = 1.5


class Estimate(NamedTuple):
    """One scan's result, or many along a leading axis."""

    pose: Pose
    """The mean of the likeliest mode."""
    spread: Pose
    """The whole belief's root-mean-square distance from that pose, along the map's axes."""
    noise: Float[Array, ""]
    outlier_share: Float[Array, ""]


def make_filter(plan: FloorPlan, start: Pose | None, particles: int = PARTICLES) -> MixtureFilter:
    """`start` is in the map's own frame."""
    model = RecordedModel.of(plan)
    searchers = int(np.clip(_SEARCHERS_A_SQUARE_METRE * plan.free_area, *_SEARCHERS_RANGE))
    search = Sampler(Anywhere(), searchers, moves=2, max_stages=10)
    first = search.replace(moves=5)
    if start is not None:
        centre = Pose(*map(float, plan.origin.motion_to(start)))
        first = Sampler(Near(centre, START_SPREAD), 4 * particles, moves=3, max_stages=10)
    track = Sampler(FromOdometry(), particles, moves=1, max_stages=6)
    return MixtureFilter(
        model, first, track, search, Controller(tolerance=60.0, max_pause=64), _RESTART_RATE
    )


def localize_log(
    mixture: MixtureFilter,
    plan: FloorPlan,
    log: ScanLog,
    seed: int = 0,
    on_scans: Callable[[int, int], None] = lambda done, total: None,
) -> Estimate:
    """The laser's pose in the map's frame at each scan.

    Only keyframes are filtered, and the scans between them follow by odometry. Scans from nearly
    one spot share their errors, so counting each would let them drag the pose along a corridor.
    """
    forward, left, turn = log.motions()
    moved = np.cumsum(np.hypot(forward, left) + _METRES_A_RADIAN * np.abs(turn))
    _, keyframes, latest = np.unique(
        moved // _KEYFRAME_STRIDE, return_index=True, return_inverse=True
    )
    lead_in = keyframes[:0]
    if not isinstance(mixture.first.proposal, Near):
        # One scan may fit several places. So that the first rows are right too, the filter begins
        # a little way into the log and works back to its start, before it follows the whole of it.
        lead_in = keyframes[moved[keyframes] < _LEAD_IN][:0:-1]
    filtered = log[np.concatenate([lead_in, keyframes])]
    found = _filter_all(mixture, filtered, float(plan.origin.theta), seed, on_scans)
    found = take(found, len(lead_in) + latest)
    since = take(log.odometry, keyframes[latest]).motion_to(log.odometry)
    pose = plan.origin.compose(Pose(*np.array(found.pose, float))).compose(since)
    return found._replace(pose=pose)


def _filter_all(
    mixture: MixtureFilter,
    log: ScanLog,
    yaw: float,
    seed: int,
    on_scans: Callable[[int, int], None],
) -> Estimate:
    motions = Pose(*np.array(log.motions(), np.float32))
    evidence = Evidence(Odometry(motions), log.endpoints(BEAMS))
    key, follow = make_key(seed), bind(_follow, mixture)
    belief, first = bind(_start, mixture)(key, yaw, take(evidence, 0))
    parts = [repeat(first, 1)]
    for begin in range(1, len(log), _SCANS_A_CALL):
        # Every call has the same shape, so one compilation serves a log of any length.
        numbers = np.arange(begin, begin + _SCANS_A_CALL, dtype=np.int32)
        chunk = take(evidence, numbers.clip(max=len(log) - 1))
        belief, estimates = follow(
            key, yaw, belief, chunk, np.where(numbers < len(log), numbers, 0)
        )
        parts.append(jax.device_get(estimates))
        on_scans(min(begin + _SCANS_A_CALL, len(log)), len(log))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(log)], *parts)


def _start(
    mixture: MixtureFilter, key: PRNGKeyArray, yaw: float, evidence: Evidence
) -> tuple[MixtureBelief, Estimate]:
    belief, _ = mixture.start(jax.random.fold_in(key, 0), evidence)
    return belief, _estimate(belief, yaw)


def _follow(
    mixture: MixtureFilter,
    key: PRNGKeyArray,
    yaw: float,
    belief: MixtureBelief,
    evidence: Evidence,
    scans: Int[Array, " scans"],
) -> tuple[MixtureBelief, Estimate]:
    """Filter a chunk of scans, in which the number zero marks padding."""

    def step(belief: MixtureBelief, scan: tuple[Evidence, Array]) -> tuple[MixtureBelief, Estimate]:
        belief = jax.lax.cond(
            scan[1] > 0,
            lambda: mixture.update(jax.random.fold_in(key, scan[1]), belief, scan[0])[0],
            lambda: belief,
        )
        return belief, _estimate(belief, yaw)

    return jax.lax.scan(step, belief, (evidence, scans))


def _estimate(belief: MixtureBelief, yaw: float) -> Estimate:
    """The pose is in the plan frame, which is turned by `yaw` in the map's."""
    modes = belief.modes
    leading = take(modes.states, belief.leader)
    x, y, theta = leading.pose
    mean = Pose(x.mean(), y.mean(), jnp.arctan2(jnp.sin(theta).mean(), jnp.cos(theta).mean()))
    x, y, theta = (part[:, ::4] for part in modes.states.pose)
    offsets = *Pose(0.0, 0.0, yaw).transform(x - mean.x, y - mean.y), wrap_angle(theta - mean.theta)
    spread = Pose(*(jnp.sqrt(jnp.exp(modes.log_weights) @ (part**2).mean(1)) for part in offsets))
    noise, outlier_share = leading.quality.noise.mean(), leading.quality.outlier_share.mean()
    return Estimate(mean, spread, noise, outlier_share)
