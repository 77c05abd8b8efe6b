"""The upper level of the lidar model: how good the sensor is, which is hidden and can change."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..trees import Struct, select


class Quality(NamedTuple):
    """A lidar's state of health, on scales where it is Gaussian."""

    log_noise: Float[Array, "*batch"] | float
    """log of a good reading's standard deviation in metres."""
    outlier_logit: Float[Array, "*batch"] | float
    """The log-odds that a reading has nothing to do with the map."""

    @property
    def noise(self) -> Float[Array, "*batch"]:
        return jnp.exp(self.log_noise)

    @property
    def outlier_share(self) -> Float[Array, "*batch"]:
        return jax.nn.sigmoid(self.outlier_logit)


def quality_of(noise: float, outlier_share: float) -> Quality:
    return Quality(math.log(noise), math.log(outlier_share / (1 - outlier_share)))


class QualityGaussian(NamedTuple):
    centre: Quality
    spread: Quality

    def at(self, normal: Float[Array, "2 *batch"]) -> Quality:
        """The quality that standard normal noise stands for."""
        return Quality(*(c + s * z for c, s, z in zip(*self, normal, strict=True)))

    def log_density(self, quality: Quality) -> Float[Array, "*batch"]:
        first, second = ((q - c) / s for q, c, s in zip(quality, *self, strict=True))
        area = 2 * jnp.pi * self.spread.log_noise * self.spread.outlier_logit
        return -jnp.log(area) - 0.5 * (first**2 + second**2)


class SensorHealth(Struct):
    """A sensor is healthy at first, drifts slowly, and is on rare steps renewed:
    drawn again from a wide distribution, which is how it breaks and how it mends."""

    healthy: QualityGaussian
    renewed: QualityGaussian
    drift: Quality = Quality(0.02, 0.04)
    """The standard deviation of an ordinary step's change."""
    renewal_rate: float = 2e-4
    """A step."""

    def after(self, parent: Quality, is_renewed: Bool[Array, "*batch"]) -> QualityGaussian:
        """The distribution of the next step's quality."""
        return select(is_renewed, self.renewed, QualityGaussian(parent, self.drift))
