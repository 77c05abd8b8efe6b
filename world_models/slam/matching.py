"""How well a new scan agrees with earlier ones, and the pose at which it agrees best.

Each new return is looked up in an earlier scan by its bearing from there. It lies on the surface
that was seen in that direction, or in front of it, where the earlier beam found nothing, or out of
that scan's sight. The first counts for the pose, the second against it, and the third not at all.
"""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..planar.geometry import Pose
from ..planar.grids import gather
from ..planar.lidar import Lidar
from ..trees import Struct
from ..xla import computed_once
from .surfaces import Surfaces, beam_towards, bearing
from .twists import Matrix, Twist, apply, inverse, nudged, squared_length

_ON_SURFACE_ODDS = 20.0
"""How much likelier a return is to lie right on a known surface than by chance."""
_CONFLICT_ODDS = 0.15
"""The same for one in space that was seen to be empty. People walk about, and doors open."""
_ALIGNED = 0.7
"""The least cosine between the normals of two sightings of one surface."""
_BLUR_SHARES = (1.0, 0.6, 0.35, 0.2, 0.1, 0.0)
"""What is left of the first blur at each step of a climb."""
_FACING = 0.45
"""The least cosine at which a surface is believed to face along a corridor, and not just noisy."""


class Returns(NamedTuple):
    """The straight returns of a new scan, in its own frame, padded."""

    x: Float[Array, " returns"]
    y: Float[Array, " returns"]
    normal_x: Float[Array, " returns"]
    normal_y: Float[Array, " returns"]
    variance: Float[Array, " returns"]
    is_real: Bool[Array, " returns"]


class Fit(NamedTuple):
    """Each count is a share of the new scan's straight returns."""

    log_odds: Float[Array, "*batch"]
    """For the scans showing one place, against their being unrelated."""
    agreeing: Float[Array, "*batch"]
    conflicting: Float[Array, "*batch"]


class Link(NamedTuple):
    """What two scans say of the pose of one in the frame of the other."""

    view: Pose
    information: Matrix
    """About the error of `view`. Along a bare corridor it is nearly zero."""
    fit: Fit

    @classmethod
    def none(cls, count: int) -> Self:
        zeros = jnp.zeros((3, count))
        return cls(Pose(*zeros), jnp.zeros((3, 3, count)), Fit(*zeros))

    @property
    def is_sound(self) -> Bool[Array, "*batch"]:
        return self.fit.agreeing > jnp.maximum(self.fit.conflicting, 0.1)


class _Sighting(NamedTuple):
    offset: Float[Array, "*batch returns"]
    """Metres in front of the earlier surface."""
    normal_x: Float[Array, "*batch returns"]
    normal_y: Float[Array, "*batch returns"]
    """That surface's normal, in the new scan's frame."""
    variance: Float[Array, "*batch returns"]
    is_seen: Bool[Array, "*batch returns"]
    is_alike: Bool[Array, "*batch returns"]


class Matcher(Struct):
    lidar: Lidar
    roughness: float = 0.0
    """Metres by which a real surface departs from a straight line."""
    angular_noise: float = 0.0
    """Radians."""
    independent_beams: float = 1e3
    """Errors that neighbouring beams share make a scan count as at most this many."""

    def returns(self, surfaces: Surfaces, noise: Array, most: int) -> Returns:
        """Up to `most` of a scan's straight returns, evenly spread."""
        is_real, beams = surfaces.is_straight, slice(None)
        if most < len(is_real):
            count = is_real.sum()
            ranks = jnp.arange(most) * jnp.maximum(count, most) // most
            beams = (jnp.cumsum(is_real)[:-1, None] <= ranks).sum(0)
            is_real = ranks < count
        ranges, angles = surfaces.ranges[beams], self.lidar.angles[beams]
        variance = noise**2 + self.roughness**2 + (self.angular_noise * ranges) ** 2
        x, y = ranges * jnp.cos(angles), ranges * jnp.sin(angles)
        return Returns(x, y, surfaces.normal_x[beams], surfaces.normal_y[beams], variance, is_real)

    def overlap(
        self, returns: Returns, scans: Surfaces, views: Pose, slack: Float[Array, " scans"]
    ) -> Float[Array, " scans"]:
        """The share of the returns within `slack` metres of a like surface, in each scan."""
        seen = self._look_up(returns, scans, jnp.arange(len(slack)), views)
        return _share(seen.is_alike & (abs(seen.offset) < slack[:, None]), returns)

    def shortfall(
        self, returns: Returns, scans: Surfaces, views: Pose, hoped: Float[Array, ""]
    ) -> Float[Array, " scans"]:
        """By how many nats each match falls short of one in which `hoped` of the returns agree."""
        fit = self._fit(returns, self._look_up(returns, scans, jnp.arange(len(views.x)), views))
        beams = self._share_a_beam(returns) * returns.is_real.sum()
        return hoped * beams * (math.log(_ON_SURFACE_ODDS) - 1) - fit.log_odds

    @jax.jit
    def climb(
        self,
        returns: Returns,
        scans: Surfaces,
        views: Pose,
        say: Float[Array, " scans"],
        starts: Float[Array, "3 starts"],
        prior: Float[Array, "3 3"],
        blur: Float[Array, "2"],
    ) -> tuple[Twist, Float[Array, " starts"]]:
        """From each start, the nearest mode of one error that all the views share, and its score.

        `say` weighs the scans. `prior` is the error's information. Surfaces are at first blurred as
        by `blur` metres and radians of error, so that they attract from that far.
        """
        index = jnp.arange(len(say))

        def sight(twists: Twist) -> _Sighting:
            moved = computed_once(lambda: nudged(views, twists[:, :, None]))
            return self._look_up(returns, scans, index, moved)

        def step(twists: Twist, share: Array) -> tuple[Twist, None]:
            seen = sight(twists)
            weights = self._weights(returns, seen, share * blur) * say[:, None]
            curvature, slope = _normal_equations(returns, seen, weights)
            pull = _student_weight(prior[..., None], twists) * prior[..., None]
            return twists - apply(inverse(curvature + pull), slope + apply(pull, twists)), None

        twists, _ = jax.lax.scan(step, starts, jnp.array(_BLUR_SHARES))
        log_prior = -3.5 * jnp.log1p(squared_length(prior[..., None], twists) / 4)
        seen = sight(twists)
        on_surface, otherwise = self._odds(seen, seen.variance)
        is_heard = say[:, None] > 0
        odds = on_surface.max(1, where=is_heard, initial=0) + otherwise.min(
            1, where=is_heard, initial=1
        )
        return twists, self._share_a_beam(returns) * jnp.log(odds).sum(-1) + log_prior

    @jax.jit
    def link(self, returns: Returns, scans: Surfaces, views: Pose, blur: float = 0.03) -> Link:
        """Refine each of several views on its own, from within about `blur` metres of its mode."""
        index = jnp.arange(len(views.x))
        damping = np.diag([1.0, 1.0, 10.0]).astype(np.float32)[..., None] / (2 * blur) ** 2

        def equations(views: Pose, share: Array | float) -> tuple[Matrix, Twist, _Sighting]:
            seen = self._look_up(returns, scans, index, views)
            weights = self._weights(returns, seen, share * jnp.array([blur, blur / 5]))
            return *_normal_equations(returns, _straightened(returns, seen, weights), weights), seen

        def step(views: Pose, share: Array) -> tuple[Pose, None]:
            curvature, slope, _ = equations(views, share)
            return nudged(views, -apply(inverse(curvature + damping), slope)), None

        views, _ = jax.lax.scan(step, views, jnp.array([1.0, 0.5, 0.0, 0.0]))
        information, _, seen = equations(views, 0.0)
        return Link(views, information, self._fit(returns, seen))

    def _look_up(
        self, returns: Returns, scans: Surfaces, index: Int[Array, " scans"], views: Pose
    ) -> _Sighting:
        view_x, view_y, cos, sin = (
            part[..., None] for part in (*views[:2], jnp.cos(views.theta), jnp.sin(views.theta))
        )
        x = view_x + cos * returns.x - sin * returns.y
        y = view_y + sin * returns.x + cos * returns.y
        beam, is_covered = beam_towards(self.lidar, x, y)
        entry = computed_once(lambda: index[:, None] * len(self.lidar.angles) + beam)
        normal_x, normal_y, depth, variance = (gather(part.ravel(), entry) for part in scans[1:])
        offset = normal_x * x + normal_y * y + depth
        normal_x, normal_y = cos * normal_x + sin * normal_y, cos * normal_y - sin * normal_x
        is_seen = is_covered & returns.is_real & (depth > 0)
        is_aligned = normal_x * returns.normal_x + normal_y * returns.normal_y > _ALIGNED
        is_alike = is_seen & is_aligned & (variance > 0)
        return _Sighting(offset, normal_x, normal_y, variance + returns.variance, is_seen, is_alike)

    def _odds(self, seen: _Sighting, variance: Array) -> tuple[Array, Array]:
        """Against chance: of a return's being on the surface, and of its being something else."""
        on_surface = seen.is_alike * _ON_SURFACE_ODDS * jnp.exp(-0.5 * seen.offset**2 / variance)
        is_conflict = seen.is_seen & (seen.offset > 0) & (seen.offset**2 > 9 * variance + 0.01)
        return on_surface, jnp.where(is_conflict, _CONFLICT_ODDS, 1.0)

    def _weights(self, returns: Returns, seen: _Sighting, blur: Float[Array, "2"]) -> Array:
        variance = seen.variance + blur[0] ** 2 + blur[1] ** 2 * (returns.x**2 + returns.y**2)
        on_surface, otherwise = self._odds(seen, variance)
        return self._share_a_beam(returns) * on_surface / (on_surface + otherwise) / variance

    def _fit(self, returns: Returns, seen: _Sighting) -> Fit:
        on_surface, otherwise = self._odds(seen, seen.variance)
        return Fit(
            self._share_a_beam(returns) * jnp.log(on_surface + otherwise).sum(-1),
            _share(on_surface > 1, returns),
            _share(otherwise < 1, returns),
        )

    def _share_a_beam(self, returns: Returns) -> Float[Array, ""]:
        return jnp.minimum(self.independent_beams / jnp.maximum(returns.is_real.sum(), 1), 1.0)


def _share(holds: Bool[Array, "*batch returns"], returns: Returns) -> Float[Array, "*batch"]:
    return holds.sum(-1, dtype=float) / jnp.maximum(returns.is_real.sum(), 1)


def _student_weight(information: Matrix, twists: Twist) -> Float[Array, "*batch"]:
    """The pull of a Student's t of four degrees of freedom, as a share of a Gaussian's."""
    return 7 / (4 + squared_length(information, twists))


def _straightened(
    returns: Returns, seen: _Sighting, weights: Float[Array, "scans returns"]
) -> _Sighting:
    """Normals without their part in the least constrained direction, unless it is plainly real.

    Noise tilts the fitted pieces of a bare wall, which would pass for evidence of place along it.
    """
    x, y = seen.normal_x, seen.normal_y
    across = 0.5 * bearing((weights * (x * x - y * y)).sum(-1), (weights * 2 * x * y).sum(-1))
    along_x, along_y = -jnp.sin(across)[:, None], jnp.cos(across)[:, None]
    tilt = x * along_x + y * along_y
    own_tilt = returns.normal_x * along_x + returns.normal_y * along_y
    tilt = jnp.where(jnp.minimum(abs(tilt), abs(own_tilt)) > _FACING, 0.0, tilt)
    return seen._replace(normal_x=x - tilt * along_x, normal_y=y - tilt * along_y)


def _normal_equations(
    returns: Returns, seen: _Sighting, weights: Float[Array, "batch ... returns"]
) -> tuple[Matrix, Twist]:
    """Curvature and slope of half the weighted squared offsets, along the first axis."""
    turning = seen.normal_y * returns.x - seen.normal_x * returns.y
    parts = seen.normal_x, seen.normal_y, turning, seen.offset
    rows = computed_once(
        lambda: jnp.stack([(jnp.sqrt(weights) * part).reshape(len(part), -1) for part in parts], 1)
    )
    sums = jnp.einsum("bir,bjr->ijb", rows, rows, precision="highest")
    return sums[:3, :3], sums[:3, 3]
