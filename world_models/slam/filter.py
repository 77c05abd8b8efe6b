"""Online SLAM: a posterior over path and map, and over the lidar's health, scan by scan.

A step moves the Gaussian of `Keyframes` by the odometry, then matches the scan twice: against the
keyframes that the robot is tracking, and against the best of those that it has lost track of,
which closes a loop. Each match finds the mode of the pose, and enters as the Gaussian there.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from scipy.stats import norm, qmc

from ..inference.controller import Controller, Watch
from ..planar.geometry import Pose
from ..planar.sensor import Quality, SensorHealth
from ..planar.wheels import Wheels
from ..trees import Struct, select, static, take
from .health import Reading, believed, first_qualities, next_qualities
from .keyframes import Keyframes
from .matching import Fit, Link, Matcher, Returns
from .surfaces import Surfaces, expected_ranges, fit_surfaces
from .twists import (
    Matrix,
    Twist,
    apply,
    carried,
    cholesky,
    inverse,
    nudged,
    size_of,
    squared_length,
    twist_between,
)

GROUP = 3
"""How many keyframes a scan is matched against at once."""

_SEARCHED_RETURNS, _SURVEYED_RETURNS, _CHECKED_BEAMS = 64, 24, 64
_USUAL_OVERLAP = 0.7
_LOST_BELOW = 0.3
_FAMILIAR = 0.65
"""A scan with a smaller share of its returns on any one keyframe becomes a keyframe itself."""
_TIED = 0.12
"""The looseness in metres under which two keyframes are matched as one rigid map."""
_USUAL_WILDNESS = 1.1
_MEAN_WILDNESS = 2.0
"""The variance of the wheels' Student's t, over the square of its scale."""
_LOOP_OVERLAP, _LOOP_AGREEING, _LOOP_CONFLICT = 0.3, 0.35, 0.2
_LOOP_MARGIN = 4.0
"""The nats by which a loop's best match must beat any other, or it is left for a later scan."""
_LOOP_GATE = 40.0
_FAR, _FAR_AGREEING = 0.6, 0.5
_SLIP = np.diag([0.25, 0.25, 0.2]).astype(np.float32) ** 2
"""How widely the pose is searched for when odometry's own guess does not fit."""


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
    """What one scan showed, apart from the belief."""

    numbers: Int[Array, " links"]
    """The scans that it was matched with; -1 for none."""
    links: Link
    log_evidence: Float[Array, ""]
    """Of those ranges that the map foretold."""
    climbs: Int[Array, ""]
    """How many starts were climbed from."""

    @classmethod
    def none(cls) -> Self:
        zeros, links = jnp.zeros((3, 2 * GROUP), jnp.float32), jnp.full(2 * GROUP, -1, jnp.int32)
        link = Link(Pose(*zeros), zeros * zeros[:, None], Fit(*zeros))
        return cls(links, link, zeros[0, 0], jnp.zeros((), jnp.int32))


class _Group(NamedTuple):
    slots: Int[Array, " group"]
    """The anchor comes first."""
    is_real: Bool[Array, " group"]
    scans: Surfaces
    views: Pose


class SlamFilter(Struct):
    matcher: Matcher
    wheels: Wheels
    health: SensorHealth
    controller: Controller
    slots: int = static()
    """The most keyframes that are kept. Time and memory a scan go with its square."""
    starts: int = static(default=4)
    """Climbs on an ordinary step."""
    wide_starts: int = static(default=64)
    """Climbs to close a loop, or when the controller raises an alarm."""
    spacing: float = 1.0
    """Metres between keyframes, in which turning counts too."""
    link_share: float = 1.0
    """The share of its information that a link is credited with: links of one scan share noise."""

    def start(self, key: PRNGKeyArray, pose: Pose, ranges: Float[Array, " beams"]) -> SlamBelief:
        qualities = first_qualities(key, self.health)
        scan = self.surfaces(ranges, believed(qualities).noise)
        zero = jnp.zeros((), jnp.int32)
        keyframes = Keyframes.empty(self.slots, pose, scan).added(scan, zero)
        return SlamBelief(
            keyframes, qualities, zero + 1, zero + 1.0, self.controller.start(), zero + 1
        )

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
        quality = believed(belief.qualities)
        scan = self.surfaces(ranges, quality.noise)
        everything, some, few = (
            self.matcher.returns(scan, quality.noise, most)
            for most in (len(ranges), _SEARCHED_RETURNS, _SURVEYED_RETURNS)
        )
        noise = belief.slipperiness * jnp.diag(jnp.stack(self.wheels.scales(odometry)) ** 2)
        forward, left = (may_be_stopped * part / 2 for part in odometry[:2])
        odometry = Pose(odometry.x - forward, odometry.y - left, odometry.theta)
        either_way = carried(jnp.stack([forward, left, 0.0]), Pose(0.0, 0.0, odometry.theta))
        noise += either_way[:, None] * either_way
        keyframes = belief.keyframes
        ahead = keyframes._replace(views=keyframes.views.compose(odometry))
        looseness = keyframes.looseness()
        is_tied = keyframes.is_used & (keyframes.looseness(belief.anchor) < _TIED)
        overlap = self.matcher.overlap(few, keyframes.scans, ahead.views, 0.4 + 2 * looseness)
        appeal = overlap - 0.03 * _remoteness(ahead.views)

        group = _group(ahead, jnp.argmax(jnp.where(is_tied, appeal, -jnp.inf)), appeal)
        prior = noise + keyframes.marginals[..., group.slots[0]]
        first = jnp.zeros(3) if guess is None else twist_between(odometry, guess)
        hoped = jnp.maximum(overlap[group.slots[0]], _USUAL_OVERLAP)
        twist, watch, climbs = self._track(belief.watch, some, group, prior, first, hoped)
        tracked = self._links(everything, group, twist)
        # Wheels' errors have heavy tails: a step that turned out far off was one of the wild ones.
        wildness = (4 + squared_length(inverse(prior), twist)) / 7
        slipperiness = belief.slipperiness * (jnp.minimum(wildness, 4.0) / _USUAL_WILDNESS) ** 0.2
        # So was a step after which nothing fits, in all likelihood. That leaves room to recover.
        is_lost = tracked.fit.agreeing.max() < _LOST_BELOW
        noise = jnp.maximum(wildness, _MEAN_WILDNESS) * noise + is_lost * _SLIP / 4
        keyframes = keyframes.moved(odometry, noise)
        keyframes = keyframes.linked(group.slots, tracked)

        appeal = appeal.at[group.slots].set(jnp.where(group.is_real, -jnp.inf, appeal[group.slots]))
        is_candidate = (
            keyframes.is_used & ~is_tied & (overlap > _LOOP_OVERLAP) & (appeal > -jnp.inf)
        )
        keyframes, loop_slots, closed, loop_climbs = self._close_loop(
            keyframes, everything, some, appeal, is_candidate
        )

        anchor_view = take(tracked.view, 0)
        reading = self._reading(take(group.scans, 0), anchor_view, ranges)
        qualities, log_evidence = next_qualities(
            key, self.health, self.matcher.lidar, belief.qualities, reading
        )
        links = jax.tree.map(lambda a, b: jnp.concatenate([a, b], -1), tracked, closed)
        is_linked = links.information[2, 2] > 0
        numbers = keyframes.numbers[jnp.concatenate([group.slots, loop_slots])]
        findings = Findings(
            jnp.where(is_linked, numbers, -1), links, log_evidence, climbs + loop_climbs
        )

        is_known = keyframes.is_used & (keyframes.looseness() < _TIED)
        nearest = jnp.where(is_known, _remoteness(keyframes.views), jnp.inf).min()
        is_new = (nearest > self.spacing) | (tracked.fit.agreeing.max() < _FAMILIAR)
        keyframes = jax.lax.cond(
            is_new, lambda: keyframes.added(scan, belief.scans), lambda: keyframes
        )
        anchor = jnp.where(is_new, jnp.argmax(keyframes.numbers), group.slots[0])
        return SlamBelief(
            keyframes, qualities, anchor, slipperiness.clip(1.0, 25.0), watch, belief.scans + 1
        ), findings

    def surfaces(self, ranges: Float[Array, " beams"], noise: Float[Array, ""]) -> Surfaces:
        return fit_surfaces(self.matcher.lidar, ranges, noise)

    def _reading(self, scan: Surfaces, view: Pose, ranges: Float[Array, " beams"]) -> Reading:
        lidar, beams = self.matcher.lidar, slice(None, None, -(-len(ranges) // _CHECKED_BEAMS))
        return Reading(ranges[beams], expected_ranges(lidar, scan, view, lidar.angles[beams]))

    def _track(
        self,
        watch: Watch,
        returns: Returns,
        group: _Group,
        prior: Matrix,
        first: Twist,
        hoped: Float[Array, ""],
    ) -> tuple[Twist, Watch, Int[Array, ""]]:
        """The odometry's error. If the scan fits badly there, it is searched for far more widely.

        `hoped` is the share of the returns that should lie on the anchor's surfaces.
        """
        starts = _spread_over(prior, self.starts).at[:, 0].set(first)
        twists, scores = self._climb(returns, group, starts, prior, 3 * prior, steps=5)
        twist = twists[:, jnp.argmax(scores)]

        scan, view = take((group.scans, nudged(group.views, twist[:, None])), slice(1))
        shortfall = self.matcher.shortfall(returns, scan, view, hoped)[0]
        watch, is_alarm = self.controller.watch(watch, shortfall)

        def search() -> Twist:
            starts = _spread_over(prior + _SLIP, self.wide_starts).at[:, 0].set(twist)
            twists, scores = self._climb(returns, group, starts, prior, _SLIP / 4, steps=7)
            return twists[:, jnp.argmax(scores)]

        twist = jax.lax.cond(is_alarm, search, lambda: twist)
        return twist, watch, self.starts + is_alarm * self.wide_starts

    def _close_loop(
        self,
        keyframes: Keyframes,
        everything: Returns,
        some: Returns,
        appeal: Float[Array, " slots"],
        is_candidate: Bool[Array, " slots"],
    ) -> tuple[Keyframes, Int[Array, " group"], Link, Int[Array, ""]]:
        group = _group(keyframes, jnp.argmax(jnp.where(is_candidate, appeal, -jnp.inf)), appeal)
        prior = keyframes.marginals[..., group.slots[0]]

        def match() -> Link:
            wide = 2 * prior + _SLIP / 16
            starts = _spread_over(wide, self.wide_starts)
            twists, scores = self._climb(some, group, starts, prior, wide / 4, steps=7)
            twist = twists[:, jnp.argmax(scores)]
            links = self._links(everything, group, twist)

            apart = twists - twist[:, None]
            sharpness = links.information.mean(-1, keepdims=True)
            is_other = (squared_length(sharpness, apart) > 50) & (size_of(apart) > 0.2)
            is_clear = scores.max() > jnp.where(is_other, scores, 0.0).max() + _LOOP_MARGIN
            fit = take(links.fit, jnp.argmax(links.fit.log_odds))
            # Any wall fits any other, so the less is known beforehand, the more a match must show.
            is_far = keyframes.looseness()[group.slots[0]] > _FAR
            is_fixed = jnp.trace(inverse(sharpness[..., 0])[:2, :2]) < _TIED**2
            is_sound = (
                is_clear
                & (fit.agreeing > _LOOP_AGREEING)
                & (~is_far | (is_fixed & (fit.agreeing > _FAR_AGREEING)))
                & (fit.conflicting < _LOOP_CONFLICT * fit.agreeing)
                & (squared_length(inverse(prior + _SLIP / 64), twist) < _LOOP_GATE)
            )
            return links._replace(information=is_sound * links.information)

        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(match))
        links = jax.lax.cond(is_candidate.any(), match, lambda: nothing)
        keyframes = jax.lax.cond(
            links.information.any(), lambda: keyframes.linked(group.slots, links), lambda: keyframes
        )
        return keyframes, group.slots, links, is_candidate.any() * self.wide_starts

    def _climb(
        self, returns: Returns, group: _Group, starts: Twist, prior: Matrix, gap: Matrix, steps: int
    ) -> tuple[Twist, Float[Array, " starts"]]:
        """`gap` is the covariance of how far a start may be from the mode that it is to find."""
        blur = jnp.sqrt(jnp.stack([(gap[0, 0] + gap[1, 1]) / 2, gap[2, 2]]))
        say = group.is_real / group.is_real.sum()
        return self.matcher.climb(
            returns, group.scans, group.views, say, starts, inverse(prior), blur, steps
        )

    def _links(self, returns: Returns, group: _Group, twist: Twist) -> Link:
        links = self.matcher.link(returns, group.scans, nudged(group.views, twist[:, None]))
        is_sound = group.is_real & links.is_sound
        return links._replace(
            information=select(is_sound[None, None], self.link_share * links.information, 0.0)
        )


def _group(keyframes: Keyframes, anchor: Int[Array, ""], appeal: Float[Array, " slots"]) -> _Group:
    """The anchor, and the most appealing of the keyframes that are tied to it."""
    is_tied = keyframes.is_used & (keyframes.looseness(anchor) < _TIED)
    appeal, slots = jax.lax.top_k(jnp.where(is_tied, appeal, -jnp.inf).at[anchor].set(9.0), GROUP)
    return _Group(slots, jnp.isfinite(appeal), *take((keyframes.scans, keyframes.views), slots))


def _remoteness(views: Pose) -> Float[Array, " slots"]:
    return size_of(jnp.stack(views))


def _spread_over(covariance: Matrix, count: int) -> Float[Array, "3 count"]:
    """Evenly spread points of a Gaussian, the first at its centre."""
    even = qmc.Halton(3, scramble=False).random(count)
    even[0] = 0.5
    normal = 1.3 * norm.ppf(even[:, ::-1]).T.astype(np.float32)
    return apply(cholesky(covariance)[..., None], normal)
