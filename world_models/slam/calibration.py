"""A real robot's wheels, measured against a stretch of path that scans have pinned down."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ..planar.geometry import Pose, wrap_angle
from ..planar.wheels import Wheels

_FEWEST_STEPS = 20
_BIAS_SPREAD = 0.1
"""The prior's standard deviation of each bias."""
_MEDIAN_ERROR = 0.74
"""The median size of Student's t with four degrees of freedom."""
_SCALE_LIMITS = (0.6, 4.0)


class Calibration(NamedTuple):
    wheels: Wheels
    """Their noise once the bias is taken out."""
    bias: Float[np.ndarray, "3 2"]
    """The error of each part of a motion, for each metre driven and for each radian turned."""

    def corrected(self, counted: Pose) -> Pose:
        return Pose(*(np.array(counted) + self.bias @ np.array([counted.x, counted.theta])))


def calibrate(wheels: Wheels, counted: Pose, measured: Pose) -> Calibration:
    """Fit the bias that worn wheels or an off-centre laser give, and scale the noise to suit."""
    bias = np.zeros((3, 2))
    if len(counted.x) < _FEWEST_STEPS:
        return Calibration(wheels, bias)
    causes, errors = np.array([counted.x, counted.theta]), np.subtract(measured, counted)
    errors[2] = wrap_angle(errors[2])
    scales = np.array(wheels.scales(counted), float)
    for _ in range(5):
        weights = 5 / (4 * scales**2 + (errors - bias @ causes) ** 2)
        curvature = (weights[:, None] * causes) @ causes.T + np.eye(2) / _BIAS_SPREAD**2
        bias = np.linalg.solve(curvature, ((weights * errors) @ causes.T)[..., None])[..., 0]

    sizes = np.median(abs(errors - bias @ causes) / scales, axis=1) / _MEDIAN_ERROR
    position, heading = np.clip([sizes[:2].max(), sizes[2]], *_SCALE_LIMITS).tolist()
    scaled = wheels.replace(
        position_noise=tuple(position * part for part in wheels.position_noise),
        heading_noise=tuple(heading * part for part in wheels.heading_noise),
    )
    return Calibration(scaled, bias)
