"""What a quadrotor is made of, and how its four rotors push it."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from ..blocks.boxes import GRAVITY
from ..blocks.vectors import dot, total
from ..trees import Struct
from .triples import Triple

Rotors = Sequence[Any]
"""A number for each rotor: front left, front right, back right and back left."""

_SIGNS = (1, -1, -1, 1), (-1, -1, 1, 1), (1, -1, 1, -1)
"""Which way each rotor's thrust turns the body about its x, y and z."""


class Vehicle(Struct):
    """A quadrotor in the shape of an X. The defaults are a Crazyflie 2's."""

    mass: float = 0.030
    """kg."""
    roll_inertia: float = 14.3e-6
    """kg m², as are the next two."""
    pitch_inertia: float = 14.3e-6
    yaw_inertia: float = 28.9e-6
    arm: float = 0.043
    """Metres from the centre to a motor."""
    max_thrust: float = 0.144
    """Newtons from one rotor."""
    torque_ratio: float = 0.007
    """A rotor's torque about its axis over its thrust, in metres."""
    motor_lag: float = 0.072
    """The time constant of a rotor's speed, in seconds."""
    drag: float = 0.40
    """Deceleration over airspeed in the rotors' plane, at their hovering speed, in 1/s."""
    axial_drag: float = 0.30
    """The same along their axis."""

    @property
    def radius(self) -> float:
        """Of the ball that must not touch anything, in metres."""
        return 1.6 * self.arm

    @property
    def hover_share(self) -> float:
        """Of full thrust."""
        return self.mass * GRAVITY / (4 * self.max_thrust)

    @property
    def inertia(self) -> Triple:
        return Triple(self.roll_inertia, self.pitch_inertia, self.yaw_inertia)

    @property
    def _authority(self) -> Triple:
        """The angular acceleration from one rotor at full thrust, in rad/s²."""
        lever = self.arm / math.sqrt(2)
        levers = Triple(lever, lever, self.torque_ratio) * self.max_thrust
        return levers * Triple(*(1 / moment for moment in self.inertia))

    def turning(self, shares: Rotors) -> Triple:
        """The angular acceleration from these shares of full thrust, in rad/s²."""
        return Triple(*(dot(signs, shares) for signs in _SIGNS)) * self._authority

    def differences(self, turning: Triple, most_for_yaw: float) -> Rotors:
        """Shares of full thrust that sum to zero and give this angular acceleration."""
        x, y, z = turning * Triple(*(0.25 / each for each in self._authority))
        wanted = x, y, jnp.clip(z, -most_for_yaw, most_for_yaw)
        return [dot(signs, wanted) for signs in zip(*_SIGNS, strict=True)]

    def lift(self, shares: Rotors) -> Array:
        """The acceleration along the body's up from these shares of full thrust, in m/s²."""
        return total(shares) * (self.max_thrust / self.mass)

    def drag_from(self, airspeed: Triple, up: Triple, speeds: Rotors) -> Triple:
        """Rotor drag as an acceleration, in whatever frame the velocity and `up` are given.

        It grows with the rotors' speeds, which are shares of their greatest.
        """
        spin = jnp.abs(total(speeds)) * (0.25 * self.hover_share**-0.5)
        along_axis = up * (airspeed.dot(up) * (self.drag - self.axial_drag))
        return (along_axis - airspeed * self.drag) * spin


VEHICLES = {
    "crazyflie": Vehicle(),
    "hummingbird": Vehicle(0.5, 3.65e-3, 3.68e-3, 7.03e-3, 0.17, 12.5, 0.024, 0.005, 0.45, 0.87),
}
