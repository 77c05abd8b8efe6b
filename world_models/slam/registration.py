"""Finding where a scan was taken, against a few keyframes that are tied together."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.special import ndtri

from ..planar.geometry import Pose
from ..trees import take
from .keyframes import TIED, Keyframes
from .matching import Link, Matcher, Returns
from .surfaces import Surfaces
from .twists import Matrix, Twist, apply, cholesky, inverse, nudged, size_of, squared_length

GROUP = 3
"""How many keyframes a scan is matched against at once."""
SLIP = np.diag([0.25, 0.25, 0.2]).astype(np.float32) ** 2
"""The covariance over which the pose is searched for when odometry's own guess does not fit."""

_LOOP_MARGIN = 4.0
"""The nats by which a loop's best match must beat any other, or it is left for a later scan."""
_LOOP_GATE = 40.0
"""The greatest squared Mahalanobis distance by which a loop may move the robot."""
_AGREEING, _CONFLICTING = 0.35, 0.2
"""The share of the returns that must agree with a loop, and the share of those that may not."""
_FAR, _FAR_AGREEING = 0.6, 0.5
"""Past this looseness in metres, so many must agree, and they must fix the position both ways."""


class Modes(NamedTuple):
    twists: Float[Array, "3 starts"]
    scores: Float[Array, " starts"]

    @property
    def best(self) -> Twist:
        return self.twists[:, jnp.argmax(self.scores)]


class Group(NamedTuple):
    slots: Int[Array, " group"]
    """The anchor comes first."""
    is_real: Bool[Array, " group"]
    scans: Surfaces
    views: Pose

    @classmethod
    def choose(
        cls, keyframes: Keyframes, appeal: Float[Array, " slots"], may_anchor: Bool[Array, " slots"]
    ) -> Self:
        """The most appealing anchor, and the most appealing of the keyframes tied to it."""
        anchor = jnp.argmax(jnp.where(may_anchor, appeal, -jnp.inf))
        appeal = jnp.where(keyframes.are_tied(anchor), appeal, -jnp.inf).at[anchor].set(9.0)
        appeal, slots = jax.lax.top_k(appeal, GROUP)
        return cls(slots, jnp.isfinite(appeal), *take((keyframes.scans, keyframes.views), slots))

    def climb(
        self, matcher: Matcher, returns: Returns, starts: Twist, prior: Matrix, gap: Matrix
    ) -> Modes:
        """`gap` is the covariance of how far a start may be from the mode that it is to find."""
        blur = jnp.sqrt(jnp.stack([(gap[0, 0] + gap[1, 1]) / 2, gap[2, 2]]))
        say = self.is_real / self.is_real.sum()
        return Modes(
            *matcher.climb(returns, self.scans, self.views, say, starts, inverse(prior), blur)
        )

    def links(self, matcher: Matcher, returns: Returns, twist: Twist) -> Link:
        """With no information for a keyframe that the scan does not bear out."""
        links = matcher.link(returns, self.scans, nudged(self.views, twist[:, None]))
        return links._replace(information=(self.is_real & links.is_sound) * links.information)


def is_true_loop(modes: Modes, links: Link, prior: Matrix, looseness: Array) -> Bool[Array, ""]:
    """Whether to believe a match with keyframes from long ago. A false one cannot be undone."""
    sharpness, apart = links.information.mean(-1), modes.twists - modes.best[:, None]
    is_rival = (squared_length(sharpness[..., None], apart) > 100) & (size_of(apart) > 0.2)
    fit = take(links.fit, jnp.argmax(links.fit.log_odds))
    # Any wall fits any other, so the less is known beforehand, the more a match must show.
    is_fixed = jnp.trace(inverse(sharpness)[:2, :2]) < TIED**2 / 2
    return (
        (modes.scores.max() > jnp.where(is_rival, modes.scores, 0.0).max() + _LOOP_MARGIN)
        & (fit.agreeing > _AGREEING)
        & ((looseness < _FAR) | (is_fixed & (fit.agreeing > _FAR_AGREEING)))
        & (fit.conflicting < _CONFLICTING * fit.agreeing)
        & (squared_length(inverse(prior + SLIP / 64), modes.best) < _LOOP_GATE)
    )


def spread_over(covariance: Matrix, count: int, first: Twist) -> Float[Array, "3 count"]:
    """`first`, then evenly spread points of a Gaussian a little wider than `covariance`."""
    # Steps by powers of the root of x ** 4 = x + 1 fill a cube evenly at every length.
    even = (0.5 + np.arange(count) * 1.2207440846 ** -np.arange(1.0, 4.0)[:, None]) % 1
    normal = 1.3 * ndtri(even).astype(np.float32)
    return apply(cholesky(covariance)[..., None], normal).at[:, 0].set(first)
