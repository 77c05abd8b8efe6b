"""The lower level of the lidar model: readings given the true ranges and the sensor's quality."""

import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ..noise import to_normal
from ..trees import Struct, static
from .sensor import Quality


class Lidar(Struct):
    """A good beam reads its true range plus Gaussian noise, clipped to 0 and `max_range`.

    Half of the outliers read `max_range`, as from glass or black cloth, and the rest read any range
    with equal chance. Densities are per metre between the limits and plain probabilities at them.
    """

    angles: Float[Array, " beams"]
    """Radians from straight ahead."""
    max_range: float = static()
    """Metres. This reading means that nothing came back."""

    @classmethod
    def sweeping(cls, field_of_view: float, beams: int, max_range: float) -> Self:
        """With its beams spread evenly over `field_of_view` radians."""
        centres = (np.arange(beams) + 0.5) / beams - 0.5
        return cls(jnp.asarray(centres * field_of_view, jnp.float32), max_range)

    def readings(
        self, uniform: Float[Array, " beams"], true_ranges: Float[Array, " beams"], quality: Quality
    ) -> Float[Array, " beams"]:
        """A sample of the readings, made from one uniform random number a beam."""
        outliers = quality.outlier_share
        good = true_ranges + quality.noise * to_normal((uniform - outliers) / (1 - outliers))
        readings = jnp.where(uniform < outliers, 2 * self.max_range * uniform / outliers, good)
        return jnp.clip(readings, 0.0, self.max_range)

    def log_likelihood(
        self,
        readings: Float[Array, " beams"],
        true_ranges: Float[Array, "beams *batch"],
        quality: Quality,
    ) -> Float[Array, "*batch"]:
        return self.log_densities(readings, true_ranges, quality).sum(0)

    def log_densities(
        self,
        readings: Float[Array, " beams"],
        true_ranges: Float[Array, "beams *batch"],
        quality: Quality,
    ) -> Float[Array, "beams *batch"]:
        readings = readings.reshape(-1, *[1] * (true_ranges.ndim - 1))
        precision, outliers = 1 / quality.noise, quality.outlier_share
        excess = (true_ranges - readings) * precision
        is_far, is_near = readings >= self.max_range, readings <= 0

        bell = jnp.exp(-0.5 * excess**2) * (precision / math.sqrt(2 * math.pi))
        beyond = 0.5 + 0.5 * jax.lax.erf(jnp.where(is_far, excess, -excess) / math.sqrt(2))
        good = jnp.where(is_far | is_near, beyond, bell)
        stray = jnp.where(is_far, 0.5, jnp.where(is_near, 0.0, 0.5 / self.max_range))
        return jnp.log((1 - outliers) * good + outliers * stray + 1e-9)

    def typical_log_likelihood(
        self, readings: Float[Array, " beams"], quality: Quality
    ) -> Float[Array, ""]:
        """The expected log-likelihood at the true pose, given only which beams came back."""
        came_back: Bool[Array, " beams"] = readings < self.max_range
        return came_back.sum() * mean_log_density(quality, 0.5 / self.max_range)


def mean_log_density(quality: Quality, stray_density: float) -> Float[Array, ""]:
    """About the expected log-density of a reading that is either good or stray."""
    outliers = quality.outlier_share
    good = jnp.log1p(-outliers) - quality.log_noise - 0.5 * math.log(2 * math.pi * math.e)
    return (1 - outliers) * good + outliers * jnp.log(outliers * stray_density)
