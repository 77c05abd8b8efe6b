"""A joint Gaussian over the robot's pose and its poses at earlier scans, which are the map.

It is a Kalman filter over past poses (Eustice, Singh and Leonard 2006), kept from the robot's point
of view: for each keyframe, where the robot is in that keyframe's frame. Errors are twists in the
robot's own frame. So motion changes every error alike, a match measures one of them directly, and
the errors of nearby keyframes stay small enough for 32-bit floats however far the robot has come.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from ..planar.geometry import METRES_A_RADIAN, Pose
from ..trees import repeat, take
from .matching import Link
from .surfaces import Surfaces
from .twists import Matrix, carried, cholesky, nudged, twist_between

ORIGIN = 0
"""The slot of the map's own frame. It has no scan."""
TIED = 0.12
"""The looseness in metres under which two keyframes are matched as one rigid map."""

_LEVER = 3.0
"""Metres: about how far off the walls are on which an error in heading shows."""
_SPARED = 8
"""How many of the newest keyframes are never given up."""


class Keyframes(NamedTuple):
    views: Pose
    """The robot's pose in the frame of each slot."""
    covariance: Float[Array, "3 slots 3 slots"]
    scans: Surfaces
    numbers: Int[Array, " slots"]
    """Which scan each slot holds, counting from zero; -1 for none."""

    @classmethod
    def first(cls, slots: int, start: Pose, scan: Surfaces) -> Self:
        """The map's frame, and in the next slot one scan taken at `start`."""
        return cls(
            Pose(*(jnp.zeros(slots).at[ORIGIN].set(part) for part in start)),
            jnp.zeros((3, slots, 3, slots)),
            repeat(scan, slots),
            jnp.full(slots, -1, jnp.int32).at[ORIGIN + 1].set(0),
        )

    @property
    def pose(self) -> Pose:
        """The robot's, in the map's frame."""
        return take(self.views, ORIGIN)

    @property
    def poses(self) -> Pose:
        """The keyframes', in the map's frame."""
        return self.pose.compose(self.views.motion_to(Pose(0.0, 0.0, 0.0)))

    @property
    def is_used(self) -> Bool[Array, " slots"]:
        return self.numbers >= 0

    @property
    def marginals(self) -> Float[Array, "3 3 slots"]:
        return jnp.diagonal(self.covariance, axis1=1, axis2=3)

    def looseness(self, slot: Int[Array, ""] | None = None) -> Float[Array, " slots"]:
        """By how many metres each keyframe's walls may be out, against the robot or a slot."""
        variances = jnp.stack([self.marginals[part, part] for part in range(3)])
        if slot is not None:
            shared = jnp.stack([self.covariance[part, slot, part] for part in range(3)])
            variances += variances[:, slot, None] - 2 * shared
        return jnp.sqrt(jnp.maximum(variances[0] + variances[1] + _LEVER**2 * variances[2], 0.0))

    def are_tied(self, slot: Int[Array, ""] | None = None) -> Bool[Array, " slots"]:
        return self.is_used & (self.looseness(slot) < TIED)

    def errors(
        self, slots: Int[Array, " chosen"], normal: Float[Array, "3*chosen samples"]
    ) -> Float[Array, "3 chosen samples"]:
        """Joint samples of some slots' errors, made from standard normal numbers."""
        joint = self.covariance[:, slots][..., slots].reshape(len(normal), -1)
        lower = jnp.linalg.cholesky(joint + jnp.diag(1e-3 * abs(jnp.diag(joint)) + 1e-8))
        return (jnp.nan_to_num(lower) @ normal).reshape(3, len(slots), -1)

    def moved(self, motion: Pose, noise: Matrix) -> Self:
        """After a motion whose error has covariance `noise`."""
        rows = carried(self.covariance, motion)
        both = jnp.moveaxis(carried(jnp.moveaxis(rows, 2, 0), motion), 0, 2)
        return self._replace(
            views=self.views.compose(motion), covariance=both + noise[:, None, :, None]
        )

    def linked(self, slots: Int[Array, " links"], links: Link, share: float) -> Self:
        """The Kalman update by a share of the links' information, which may be singular."""
        size, count = self.numbers.size, len(slots)
        roots = cholesky(share * links.information)
        rows = jnp.einsum("abl,alcs->blcs", roots, self.covariance[:, slots], precision="highest")
        among = jnp.einsum("blcm,cdm->bldm", rows[..., slots], roots, precision="highest")
        among = among.reshape(3 * count, -1)
        # A little more noise than was measured outweighs rounding when a long loop is closed.
        lower = jnp.linalg.cholesky(among + jnp.diag(1 + 1e-5 * abs(jnp.diag(among))))
        whiten = solve_triangular(lower, jnp.eye(3 * count, dtype=lower.dtype), lower=True)
        gains = jnp.dot(whiten, rows.reshape(3 * count, -1), precision="highest")

        misses = (roots * twist_between(take(self.views, slots), links.view)[:, None]).sum(0)
        twists = ((whiten * misses.ravel()).sum(1)[:, None] * gains).sum(0).reshape(3, size)
        # Keeping back a sliver of each variance stops rounding from making the matrix indefinite.
        learnt = jnp.dot(gains.T, gains, precision="highest") * (1 - 1e-4 * jnp.eye(3 * size))
        learnt = learnt.reshape(self.covariance.shape)
        return self._replace(views=nudged(self.views, twists), covariance=self.covariance - learnt)

    def added(self, scan: Surfaces, number: Int[Array, ""]) -> tuple[Self, Int[Array, ""]]:
        """With a keyframe where the robot is, and its slot. If none is free, one is given up."""
        is_free = ~self.is_used & (np.arange(self.numbers.size) != ORIGIN)
        slot = jax.lax.cond(is_free.any(), lambda: jnp.argmax(is_free), self._most_redundant)
        keyframes = self._replace(
            views=Pose(*(part.at[slot].set(0.0) for part in self.views)),
            covariance=self.covariance.at[:, slot].set(0.0).at[..., slot].set(0.0),
            scans=jax.tree.map(lambda kept, new: kept.at[slot].set(new), self.scans, scan),
            numbers=self.numbers.at[slot].set(number),
        )
        return keyframes, slot.astype(jnp.int32)

    def _most_redundant(self) -> Int[Array, ""]:
        """The keyframe that has a newer one closest to it."""
        x, y, theta = self.poses
        parts = x, y, METRES_A_RADIAN * jnp.cos(theta), METRES_A_RADIAN * jnp.sin(theta)
        gaps = sum((part[:, None] - part) ** 2 for part in parts)
        is_newer = self.numbers[:, None] > self.numbers
        can_go = self.is_used & (is_newer.sum(0) >= min(_SPARED, self.numbers.size // 2))
        return jnp.argmin(jnp.where(is_newer & can_go, gaps, jnp.inf).min(0))
