"""What the drone senses. docs/drone.md gives the reasons for these noises."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ..blocks.raycast import Camera
from ..smooth import Sensor
from .state import Drone
from .triples import FORWARD, LEFT, UP, Attitude, Triple, stacked

if TYPE_CHECKING:
    from .model import DroneModel

PIXELS, FIELD_OF_VIEW, REACH = 8, math.radians(45), 3.0
FOCAL_LENGTH = PIXELS / 2 / math.tan(FIELD_OF_VIEW / 2)


class Given(NamedTuple):
    action: Float[Array, "4"]
    has_fix: Bool[Array, ""]


class Inertial(Sensor):
    """The accelerometer and the gyro, in the body's frame, and then the position fix."""

    accelerometer: float = 0.1
    """m/s²."""
    gyro: float = 0.02
    """rad/s."""
    fix: float = 0.3
    """Metres."""

    def expected(self, model: "DroneModel", state: Drone) -> Float[Array, "9"]:
        body = state.body
        force = body.attitude.to_body(model.flight.specific_force(body, state.conditions))
        inertial = stacked(*force, *body.rates) + state.biases
        return jnp.concatenate([inertial, state.position])

    def noise(self, expected: Array) -> Float[Array, "9"]:
        return jnp.repeat(jnp.array([self.accelerometer, self.gyro, self.fix]), 3)

    def is_on(self, given: Given) -> Bool[Array, "9"]:
        return given.has_fix | (np.arange(9) < 6)


def cameras(position: Array, attitude: Array) -> tuple[Camera, Camera]:
    """The depth camera, which looks forward, and the range finder: one pixel that looks down."""
    forward, left, up = (Attitude.of(attitude).to_world(axis).array for axis in (FORWARD, LEFT, UP))
    return (
        Camera(position, jnp.stack([-left, -up, forward]), FOCAL_LENGTH, PIXELS, PIXELS),
        Camera(position, jnp.stack([-left, -forward, -up]), 1.0, 1, 1),
    )


class Rays(Sensor):
    """The camera's depths, row by row, and then the range. With nothing in reach, the reach."""

    base: float = 0.03
    """Metres."""
    share: float = 0.05
    """Of the distance."""
    stray_share: float = 0.05

    leading = 6

    def expected(self, model: "DroneModel", state: Drone) -> Float[Array, "65"]:
        both = cameras(state.position, state.attitude)
        depths = [model.obstacles.seen_by(camera)[0].ravel() for camera in both]
        return jnp.minimum(jnp.concatenate(depths), REACH)

    def noise(self, expected: Array) -> Array:
        return self.base + self.share * expected

    @property
    def strays(self) -> tuple[float, float]:
        return self.stray_share, REACH


class MotionCapture(Sensor):
    """Position, velocity, the body's forward and up, and its rates."""

    position: float = 0.001
    velocity: float = 0.01
    axis: float = 0.003
    rate: float = 0.02

    def expected(self, model: Any, state: Drone) -> Float[Array, "15"]:
        attitude = Attitude.of(state.attitude)
        moving = *Triple.of(state.position), *Triple.of(state.velocity)
        return stacked(*moving, *attitude.to_world(FORWARD), *attitude.up, *Triple.of(state.rates))

    def noise(self, expected: Array) -> Float[Array, "15"]:
        spreads = [self.position, self.velocity, self.axis, self.axis, self.rate]
        return jnp.repeat(jnp.array(spreads), 3)

    def is_on(self, given: Given) -> Bool[Array, "15"]:
        return given.has_fix | (np.arange(15) >= 3)
