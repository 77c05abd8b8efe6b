"""How a robot's true motion differs from what its wheels count."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..noise import to_normal
from ..trees import Struct
from .geometry import Pose


class Wheels(Struct):
    """Motion given odometry: a three-dimensional Student's t with four degrees of freedom.

    Real wheels are usually nearly right and now and then far out, which a Gaussian would call
    impossible. Each scale is a constant, a part for each metre driven and one for each radian
    turned.
    """

    position_noise: tuple[float, float, float] = (0.01, 0.05, 0.02)
    """Metres."""
    heading_noise: tuple[float, float, float] = (0.01, 0.03, 0.03)
    """Radians."""
    veer: float = 0.0
    """Radians of uncounted turn for each metre driven."""

    def scales(self, odometry: Pose) -> Pose:
        driven, turned = jnp.hypot(odometry.x, odometry.y), jnp.abs(odometry.theta)
        position, heading = (
            constant + a_metre * driven + a_radian * turned
            for constant, a_metre, a_radian in (self.position_noise, self.heading_noise)
        )
        return Pose(position, position, heading)

    def motion(self, uniform: Float[Array, "5 *batch"], odometry: Pose) -> Pose:
        """A sample of the motion, made from uniform random numbers."""
        return student_sample(uniform, self._centre(odometry), self.scales(odometry))

    def log_density(self, motion: Pose, odometry: Pose) -> Float[Array, "*batch"]:
        return student_log_density(motion, self._centre(odometry), self.scales(odometry))

    def _centre(self, odometry: Pose) -> Pose:
        return odometry._replace(theta=odometry.theta + self.veer * odometry.x)


def student_sample(uniform: Float[Array, "5 *batch"], centre: Pose, scales: Pose) -> Pose:
    """From a three-dimensional Student's t with four degrees of freedom."""
    # A chi-squared of four degrees of freedom in closed form: `jax.random.t` has to loop.
    spread = jax.lax.rsqrt(-0.5 * jnp.log(uniform[3] * uniform[4]))
    parts = zip(centre, scales, to_normal(uniform[:3]), strict=True)
    return Pose(*(middle + scale * spread * normal for middle, scale, normal in parts))


def student_log_density(pose: Pose, centre: Pose, scales: Pose) -> Float[Array, "*batch"]:
    parts = zip(pose, centre, scales, strict=True)
    squared = sum(((value - middle) / scale) ** 2 for value, middle, scale in parts)
    log_normaliser = math.lgamma(3.5) - 1.5 * math.log(4 * math.pi)
    return log_normaliser - jnp.log(math.prod(scales)) - 3.5 * jnp.log(1 + squared / 4)
