"""Online SLAM: a posterior over path and map, and over the lidar's health, scan by scan.

A step moves the Gaussian of `Keyframes` by the odometry, then matches the scan twice: against the
keyframes that the robot is tracking, and against the best of those that it has lost track of,
which closes a loop. Each match finds the mode of the pose, and enters as the Gaussian there.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..inference.controller import Controller, Watch
from ..planar.geometry import Pose
from ..planar.sensor import Quality, SensorHealth
from ..planar.wheels import Wheels
from ..trees import Struct, static, take
from .health import believed, first_qualities, next_qualities
from .keyframes import Keyframes
from .matching import Link, Matcher, Returns
from .registration import GROUP, SLIP, Group, is_true_loop, spread_over
from .surfaces import Surfaces, fit_surfaces
from .twists import Matrix, Twist, carried, inverse, nudged, size_of, squared_length, twist_between

_SEARCHED_RETURNS, _SURVEYED_RETURNS = 64, 24

# Shares of a scan's returns that lie on one keyframe's surfaces:
_USUAL_SHARE = 0.7
_FAMILIAR_SHARE = 0.65
"""A scan with less becomes a keyframe itself."""
_LOOP_SHARE = 0.3
"""A keyframe that may have this much is tried as a loop."""
_LOST_SHARE = 0.3

# Factors on the variance of the wheels' error:
_MEAN_WILDNESS = 2.0
"""That of their Student's t."""
_USUAL_WILDNESS = 1.1
"""Steps that look wilder than this, one after another, mean a slippery floor."""
_MOST_SLIPPERY = 25.0


class SlamBelief(NamedTuple):
    keyframes: Keyframes
    qualities: Quality
    """Equally weighted samples of the lidar's health."""
    anchor: Int[Array, ""]
    """The slot of the keyframe that has most in common with the last scan."""
    slipperiness: Float[Array, ""]
    """How many times their nominal variance the wheels' errors have lately had; at least one."""
    watch: Watch
    scans: Int[Array, ""]


class Findings(NamedTuple):
    """What one scan showed, apart from the belief. Tracked links come first, then a loop's."""

    numbers: Int[Array, " links"]
    """The scans that it was matched with; -1 for none."""
    links: Link
    log_evidence: Float[Array, ""]
    """Of those ranges that the map foretold."""
    climbs: Int[Array, ""]
    """How many starts were climbed from."""

    @classmethod
    def none(cls) -> Self:
        numbers = jnp.full(2 * GROUP, -1, jnp.int32)
        return cls(numbers, Link.none(2 * GROUP), jnp.zeros(()), jnp.zeros((), jnp.int32))


class _Scan(NamedTuple):
    returns: Returns
    searched: Returns
    """Fewer of them."""
    overlap: Float[Array, " slots"]
    """The share that may lie on each keyframe's surfaces."""
    appeal: Float[Array, " slots"]


class _Match(NamedTuple):
    group: Group
    links: Link
    climbs: Int[Array, ""]


class SlamFilter(Struct):
    matcher: Matcher
    wheels: Wheels
    health: SensorHealth
    controller: Controller
    link_share: float
    """The share of its information that a link is credited with: links of one scan share noise."""
    slots: int = static()
    """One more than the most keyframes that are kept. Time and memory a scan go with its square."""
    starts: int = static(default=4)
    """Climbs on an ordinary step."""
    wide_starts: int = static(default=64)
    """Climbs to close a loop, or when the controller raises an alarm."""
    spacing: float = 1.0
    """Metres between keyframes, in which turning counts too."""

    def start(self, key: PRNGKeyArray, pose: Pose, ranges: Float[Array, " beams"]) -> SlamBelief:
        qualities, one = first_qualities(key, self.health), jnp.ones((), jnp.int32)
        surfaces = fit_surfaces(self.matcher.lidar, ranges, believed(qualities).noise)
        keyframes = Keyframes.first(self.slots, pose, surfaces)
        return SlamBelief(keyframes, qualities, one, jnp.ones(()), self.controller.start(), one)

    def update(
        self,
        key: PRNGKeyArray,
        belief: SlamBelief,
        odometry: Pose,
        ranges: Float[Array, " beams"],
        guess: Pose | None = None,
        may_be_stopped: Bool[Array, ""] | bool = False,
    ) -> tuple[SlamBelief, Findings]:
        """`guess` is a proposal for the motion, which is climbed from first.

        A robot that `may_be_stopped` has either made the counted motion or only turned.
        """
        lidar, noise = self.matcher.lidar, believed(belief.qualities).noise
        surfaces = fit_surfaces(lidar, ranges, noise)
        motion, spread = self._expected_motion(odometry, belief.slipperiness, may_be_stopped)
        first = jnp.zeros(3) if guess is None else twist_between(motion, guess)
        scan = self._survey(belief.keyframes, motion, surfaces, noise)

        belief, tracked = self._track(belief, scan, motion, spread, first)
        keyframes, looped = self._close_loop(belief, scan, tracked.group)
        anchor_scan, anchor_view = take((tracked.group.scans, tracked.links.view), 0)
        qualities, log_evidence = next_qualities(
            key, self.health, lidar, belief.qualities, anchor_scan, anchor_view, ranges
        )

        links = jax.tree.map(lambda a, b: jnp.concatenate([a, b], -1), tracked.links, looped.links)
        numbers = keyframes.numbers[jnp.concatenate([tracked.group.slots, looped.group.slots])]
        numbers = jnp.where(links.information[2, 2] > 0, numbers, -1)
        findings = Findings(numbers, links, log_evidence, tracked.climbs + looped.climbs)

        nearest = size_of(jnp.stack(keyframes.views)).min(where=keyframes.are_tied(), initial=1e9)
        is_new = (nearest > self.spacing) | (tracked.links.fit.agreeing.max() < _FAMILIAR_SHARE)
        keyframes, anchor = jax.lax.cond(
            is_new,
            lambda: keyframes.added(surfaces, belief.scans),
            lambda: (keyframes, tracked.group.slots[0]),
        )
        changes = {"keyframes": keyframes, "qualities": qualities, "anchor": anchor}
        return belief._replace(**changes, scans=belief.scans + 1), findings

    def _expected_motion(
        self, odometry: Pose, slipperiness: Array, may_be_stopped: Array | bool
    ) -> tuple[Pose, Matrix]:
        """The centre of the motion's distribution, and the square of its scale."""
        forward, left = (may_be_stopped * part / 2 for part in odometry[:2])
        either_way = carried(jnp.stack([forward, left, 0.0]), Pose(0.0, 0.0, odometry.theta))
        spread = slipperiness * jnp.diag(jnp.stack(self.wheels.scales(odometry)) ** 2)
        motion = Pose(odometry.x - forward, odometry.y - left, odometry.theta)
        return motion, spread + either_way[:, None] * either_way

    def _survey(
        self, keyframes: Keyframes, motion: Pose, surfaces: Surfaces, noise: Array
    ) -> _Scan:
        returns, searched, surveyed = (
            self.matcher.returns(surfaces, noise, most)
            for most in (len(surfaces.ranges), _SEARCHED_RETURNS, _SURVEYED_RETURNS)
        )
        views, slack = keyframes.views.compose(motion), 0.4 + 2 * keyframes.looseness()
        overlap = self.matcher.overlap(surveyed, keyframes.scans, views, slack)
        return _Scan(returns, searched, overlap, overlap - 0.03 * size_of(jnp.stack(views)))

    def _track(
        self, belief: SlamBelief, scan: _Scan, motion: Pose, spread: Matrix, first: Twist
    ) -> tuple[SlamBelief, _Match]:
        """Find the odometry's error. If the scan fits badly there, search far more widely."""
        keyframes, matcher = belief.keyframes, self.matcher
        group = Group.choose(keyframes, scan.appeal, keyframes.are_tied(belief.anchor))
        group = group._replace(views=group.views.compose(motion))
        prior = spread + keyframes.marginals[..., group.slots[0]]
        starts = spread_over(prior, self.starts, first)
        twist = group.climb(matcher, scan.searched, starts, prior, 3 * prior).best

        hoped = jnp.maximum(scan.overlap[group.slots[0]], _USUAL_SHARE)
        anchor = take((group.scans, nudged(group.views, twist[:, None])), slice(1))
        shortfall = matcher.shortfall(scan.searched, *anchor, hoped)[0]
        watch, is_alarm = self.controller.watch(belief.watch, shortfall)

        def search() -> Twist:
            starts = spread_over(prior + SLIP, self.wide_starts, twist)
            return group.climb(matcher, scan.searched, starts, prior, jnp.asarray(SLIP / 4)).best

        twist = jax.lax.cond(is_alarm, search, lambda: twist)
        links = group.links(matcher, scan.returns, twist)

        # The wheels' errors have heavy tails. A step that turned out far off was a wild one, and
        # so, most likely, was one after which nothing fits. Saying so leaves room to recover.
        wildness = (4 + squared_length(inverse(prior), twist)) / 7
        is_lost = links.fit.agreeing.max() < _LOST_SHARE
        spread = jnp.maximum(wildness, _MEAN_WILDNESS) * spread + is_lost * SLIP / 4
        slipperiness = belief.slipperiness * (jnp.minimum(wildness, 4.0) / _USUAL_WILDNESS) ** 0.2
        belief = belief._replace(
            keyframes=keyframes.moved(motion, spread).linked(group.slots, links, self.link_share),
            slipperiness=slipperiness.clip(1.0, _MOST_SLIPPERY),
            watch=watch,
        )
        return belief, _Match(group, links, self.starts + is_alarm * self.wide_starts)

    def _close_loop(
        self, belief: SlamBelief, scan: _Scan, tracked: Group
    ) -> tuple[Keyframes, _Match]:
        keyframes = belief.keyframes
        is_untracked = keyframes.is_used.at[tracked.slots].min(~tracked.is_real)
        is_candidate = (
            is_untracked & ~keyframes.are_tied(belief.anchor) & (scan.overlap > _LOOP_SHARE)
        )
        group = Group.choose(
            keyframes, jnp.where(is_untracked, scan.appeal, -jnp.inf), is_candidate
        )
        prior, looseness = keyframes.marginals[..., group.slots[0]], keyframes.looseness()

        def match() -> Link:
            wide = 2 * prior + SLIP / 16
            starts = spread_over(wide, self.wide_starts, jnp.zeros(3))
            modes = group.climb(self.matcher, scan.searched, starts, prior, wide / 4)
            links = group.links(self.matcher, scan.returns, modes.best)
            is_true = is_true_loop(modes, links, prior, looseness[group.slots[0]])
            return links._replace(information=is_true * links.information)

        links = jax.lax.cond(is_candidate.any(), match, lambda: Link.none(GROUP))
        keyframes = jax.lax.cond(
            links.information.any(),
            lambda: keyframes.linked(group.slots, links, self.link_share),
            lambda: keyframes,
        )
        return keyframes, _Match(group, links, is_candidate.any() * self.wide_starts)
