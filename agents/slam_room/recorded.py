"""The filter of `bayes`, run over a real robot's log, and then the whole path smoothed."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from scipy.spatial import KDTree

from beliefgym.errors import InputError

from ...envs.planar.scans import ScanLog
from ...world_models import make_key
from ...world_models.inference import Controller
from ...world_models.planar.geometry import METRES_A_RADIAN, Pose
from ...world_models.planar.lidar import Lidar
from ...world_models.planar.recorded import REAL_WHEELS
from ...world_models.planar.sensor import Quality, QualityGaussian, SensorHealth, quality_of
from ...world_models.slam.calibration import Calibration, calibrate
from ...world_models.slam.filter import Findings, SlamBelief, SlamFilter
from ...world_models.slam.health import believed
from ...world_models.slam.matching import Link, Matcher
from ...world_models.slam.registration import GROUP
from ...world_models.slam.smoothing import Edges, smooth, spreads
from ...world_models.slam.surfaces import Surfaces, fit_surfaces
from ...world_models.trees import bind, take
from ..planar.replay import Located, follow_in_chunks, in_chunks

KEYFRAMES = 256
MAX_RANGE = 30.0
"""Metres. Farther returns are too sparse to show a surface."""

_BEAM_SPACING = np.radians(1.0)
"""Finer lasers are thinned to about this, so that one set of settings suits them all."""
_FEWEST_BEAMS, _NARROWEST_SWEEP = 30, 30
_LASER_HEALTH = SensorHealth(
    healthy=QualityGaussian(quality_of(noise=0.02, outlier_share=0.08), Quality(0.3, 0.5)),
    renewed=QualityGaussian(quality_of(noise=0.04, outlier_share=0.3), Quality(0.5, 1.2)),
    drift=Quality(0.03, 0.15),
    renewal_rate=1e-3,
)
_NEIGHBOURS, _PARTNERS = 32, 8
"""Of so many scans taken nearby, each is matched again with so many that overlap it most."""
_ROUNDS = 2
_CALIBRATING_SCANS = 129
_FIXED_WITHIN = 0.03
"""Metres."""


class Survey(NamedTuple):
    """One entry a scan."""

    located: Located
    """In the frame of the log's odometry at the first scan, whose pose is taken as certain."""
    is_matched: Bool[np.ndarray, " scans"]
    """Whether any other scan bears the pose out. If not, it rests on odometry alone."""


class _Followed(NamedTuple):
    pose: Pose
    quality: Quality
    findings: Findings


def make_filter(angles: Float[np.ndarray, " beams"]) -> SlamFilter:
    lidar = Lidar(jnp.asarray(angles, jnp.float32), MAX_RANGE)
    matcher = Matcher(lidar, roughness=0.01, angular_noise=0.003, independent_beams=30.0)
    controller = Controller(tolerance=15.0, max_pause=0)
    return SlamFilter(
        matcher, REAL_WHEELS, _LASER_HEALTH, controller, link_share=0.5, slots=KEYFRAMES
    )


def map_log(
    log: ScanLog,
    seed: int = 0,
    on_scans: Callable[[str, int, int], None] = lambda doing, done, total: None,
) -> Survey:
    """The laser's pose at each scan. Scans between the log's keyframes follow by odometry."""
    chosen, latest = log.keyframes()
    _require_mappable(log, chosen)
    stride = round(_BEAM_SPACING / abs(log.angles[1] - log.angles[0]))
    beams = slice(None, None, min(max(stride, 1), len(log.angles) // _FEWEST_BEAMS))
    slam = make_filter(log.angles[beams])
    ranges = np.nan_to_num(log.ranges[chosen, beams], nan=MAX_RANGE).clip(max=MAX_RANGE)
    ranges, motions, key = ranges.astype(np.float32), log[chosen].motions(), make_key(seed)

    def follow(slam: SlamFilter, motions: Pose, count: int) -> _Followed:
        scans = take((Pose(*np.array(motions, np.float32)), ranges), slice(count))
        return follow_in_chunks(slam, _start, _follow, key, scans, on_scans)

    calibration = _calibrated(slam, follow(slam, motions, _CALIBRATING_SCANS), motions)
    slam, motions = slam.replace(wheels=calibration.wheels), calibration.corrected(motions)
    followed = follow(slam, motions, len(chosen))
    poses, edges = _smoothed(slam, followed, motions, ranges, on_scans)

    start = take(log.odometry, 0)
    poses = start.compose(poses)
    spread = spreads(poses, edges, np.random.default_rng(seed))
    matches = np.concatenate([edges.earlier[len(chosen) - 1 :], edges.later[len(chosen) - 1 :]])
    since = take(log.odometry, chosen[latest]).motion_to(log.odometry)
    doubt = np.array(slam.wheels.scales(since)) * np.any(since, axis=0)
    located = Located(
        take(poses, latest).compose(calibration.corrected(since)),
        Pose(*np.hypot(take(spread, latest), doubt)),
        np.exp(followed.quality.log_noise)[latest],
        np.asarray(followed.quality.outlier_share)[latest],
    )
    return Survey(located, np.isin(latest, matches))


def _require_mappable(log: ScanLog, chosen: Int[np.ndarray, " keyframes"]) -> None:
    if len(log.angles) < _FEWEST_BEAMS:
        raise InputError(
            f"Mapping needs a laser of {_FEWEST_BEAMS} beams or more, not {len(log.angles)}."
        )
    if (sweep := np.degrees(abs(log.angles[-1] - log.angles[0]))) < _NARROWEST_SWEEP:
        raise InputError(
            f"Mapping needs a sweep of {_NARROWEST_SWEEP} degrees or more, not {sweep:.3g}."
        )
    if (carried := log.is_carried()).any():
        raise InputError(
            f"By scan {carried.argmax() + 1} the view has changed, while the odometry has stood "
            "still. Mapping needs odometry throughout: use the part of the log that has it."
        )
    if not (log.ranges[chosen] < MAX_RANGE).any():
        raise InputError(
            f"No scan that is used for the map has a range under {MAX_RANGE:g} m. Ranges must be "
            "in metres, and a robot that never moves must see something in its first scan."
        )


def _start(
    slam: SlamFilter, key: PRNGKeyArray, scan: tuple[Pose, Array]
) -> tuple[SlamBelief, _Followed]:
    belief = slam.start(key, Pose(0.0, 0.0, 0.0), scan[1])
    return belief, _Followed(belief.keyframes.pose, believed(belief.qualities), Findings.none())


def _follow(
    slam: SlamFilter, key: PRNGKeyArray, belief: SlamBelief, scan: tuple[Pose, Array]
) -> tuple[SlamBelief, _Followed]:
    belief, findings = slam.update(key, belief, *scan)
    return belief, _Followed(belief.keyframes.pose, believed(belief.qualities), findings)


def _calibrated(slam: SlamFilter, followed: _Followed, motions: Pose) -> Calibration:
    """From those steps at both ends of which the scans alone fixed the position, with no loop."""
    information = followed.findings.links.information[:, :2, :2, :GROUP].sum(-1)
    is_fixed = np.linalg.eigvalsh(information)[:, 0] > _FIXED_WITHIN**-2
    is_plain = (followed.findings.numbers[:, GROUP:] < 0).all(1)
    steps = 1 + np.flatnonzero(is_fixed[:-1] & is_fixed[1:] & is_plain[1:])
    measured = take(followed.pose, steps - 1).motion_to(take(followed.pose, steps))
    return calibrate(slam.wheels, take(motions, steps), measured)


def _smoothed(
    slam: SlamFilter,
    followed: _Followed,
    motions: Pose,
    ranges: Float[np.ndarray, "scans beams"],
    on_scans: Callable[[str, int, int], None],
) -> tuple[Pose, Edges]:
    """The filter's links settle the path. Then scans that prove to be neighbours are linked."""
    count, motions = len(ranges), take(motions, slice(1, None))
    scales = np.stack(slam.wheels.scales(motions), 1, dtype=float)
    steps = Edges(np.arange(count - 1), np.arange(1, count), motions, np.eye(3) / scales[:, None])
    edges = filtered = _joined(
        steps, np.asarray(followed.findings.numbers), followed.findings.links
    )
    poses = smooth(Pose(*np.array(followed.pose, float)), edges)

    noises = np.exp(followed.quality.log_noise)
    scans = in_chunks(bind(_fit_all, slam), (ranges, noises))
    rematch = bind(_rematch_all, (slam, scans))
    for done in range(_ROUNDS):
        on_scans("smoothing", done, _ROUNDS)
        nearby = _neighbours(poses)
        views = take(poses, nearby).motion_to(Pose(*(part[:, None] for part in poses)))
        own = np.arange(count, dtype=np.int32), noises
        edges = _joined(filtered, *in_chunks(rematch, (own, nearby, Pose(*np.float32(views)))))  # type: ignore[arg-type]
        poses = smooth(poses, edges)
    return poses, edges


def _neighbours(poses: Pose) -> Int[np.ndarray, "scans neighbours"]:
    """The scans before and after each, then the nearest. A scan's own number stands for none."""
    heading = METRES_A_RADIAN * np.exp(1j * poses.theta)
    points, own = np.stack([*poses[:2], heading.real, heading.imag], 1), np.arange(len(poses.x))
    nearest = np.asarray(KDTree(points).query(points, _NEIGHBOURS - 2)[1])
    is_other = (nearest < len(own)) & (abs(nearest - own[:, None]) > 1)
    beside = (own[:, None] + [-1, 1]).clip(0, own[-1])
    return np.hstack([beside, np.where(is_other, nearest, own[:, None])]).astype(np.int32)


def _fit_all(slam: SlamFilter, chunk: tuple[Array, Array]) -> Surfaces:
    return jax.lax.map(lambda scan: fit_surfaces(slam.matcher.lidar, *scan), chunk)


def _rematch_all(
    known: tuple[SlamFilter, Surfaces], chunk: tuple[tuple[Array, Array], Array, Pose]
) -> tuple[Int[Array, "scans partners"], Link]:
    slam, scans = known

    def rematch(scan: tuple[tuple[Array, Array], Array, Pose]) -> tuple[Array, Link]:
        (own, noise), nearby, views = scan
        returns = slam.matcher.returns(take(scans, own), noise, scans.ranges.shape[1])
        overlap = slam.matcher.overlap(
            returns, take(scans, nearby), views, jnp.full(len(nearby), 0.2)
        )
        appeal = jnp.where(nearby == own, -1.0, overlap + (jnp.arange(len(nearby)) < 2))
        _, best = jax.lax.top_k(appeal, _PARTNERS)
        links = slam.matcher.link(returns, take(scans, nearby[best]), take(views, best), blur=0.05)
        return jnp.where(links.is_sound & (nearby[best] != own), nearby[best], -1), links

    return jax.lax.map(rematch, chunk)


def _joined(edges: Edges, numbers: Int[np.ndarray, "scans links"], links: Link) -> Edges:
    """These edges, followed by one for each link that has the number of a scan."""
    later, which = np.nonzero(numbers >= 0)
    strengths, axes = np.linalg.eigh(links.information[later, :, :, which].astype(float))
    view = Pose(*(part[later, which].astype(float) for part in links.view))
    matches = Edges(numbers[later, which], later, view, axes * np.sqrt(strengths.clip(0))[:, None])
    return jax.tree.map(lambda *parts: np.concatenate(parts), edges, matches)
