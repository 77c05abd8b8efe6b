"""A rigid body with four lagging rotors, and the onboard loop that holds its turning rates."""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..blocks.boxes import GRAVITY
from ..trees import Struct, static
from .triples import Attitude, Triple, parts
from .vehicle import Rotors, Vehicle

FULL_RATES = Triple(6.0, 6.0, 3.0)
"""What an action of one asks for, in rad/s."""
WEIGHT = Triple(0.0, 0.0, -GRAVITY)
_RATE_GAINS = Triple(18.0, 18.0, 6.0)
"""1/s. With the lag below, the loop has a damping ratio of 0.7."""
_QUICKENED_LAG = 0.03
"""The loop's derivative term makes slow motors act as if this were their lag, in seconds."""
_MOST_FOR_YAW = 0.15
"""Of a rotor's thrust. Yaw is weak, and would otherwise take what roll and pitch need."""


class Body(NamedTuple):
    position: Triple
    attitude: Attitude
    velocity: Triple
    rates: Triple
    """About the body's own axes, in rad/s."""
    speeds: Rotors
    """As shares of the greatest."""


class Conditions(NamedTuple):
    """What stays the same during one action."""

    wind: Triple
    mass: Any
    """This and the next two are multiples of the vehicle's own. A payload hangs at the centre."""
    drag: Any
    health: Rotors


def thrust_shares(body: Body, conditions: Conditions) -> Rotors:
    return [health * speed**2 for health, speed in zip(conditions.health, body.speeds, strict=True)]


class Flight(Struct):
    vehicle: Vehicle
    period: float
    """Seconds from one action to the next."""
    substeps: int = static()
    commands_motors: bool = static()
    """Whether an action is the four rotors' thrusts, or else their mean and three rates."""

    @property
    def quickening(self) -> Array:
        return jnp.maximum(self.vehicle.motor_lag / _QUICKENED_LAG, 1.0)

    @property
    def rate_gains(self) -> Triple:
        """The angular acceleration that the loop asks for, for each rad/s of error."""
        return _RATE_GAINS * self.quickening

    def drag(self, body: Body, conditions: Conditions) -> Triple:
        """In the world's frame, in m/s²."""
        drag = self.vehicle.drag_from(
            body.velocity - conditions.wind, body.attitude.up, body.speeds
        )
        return drag * (conditions.drag / conditions.mass)

    def specific_force(self, body: Body, conditions: Conditions) -> Triple:
        """All the acceleration but gravity's, in the world's frame, in m/s²."""
        lift = self.vehicle.lift(thrust_shares(body, conditions)) / conditions.mass
        return body.attitude.up * lift + self.drag(body, conditions)

    def rate_loop(self, collective: Array, rates: Triple, body: Body, turning: Triple) -> Rotors:
        """Shares of full thrust. Where a rotor would pass its limit, the collective gives way."""
        wanted = (rates - body.rates) * self.rate_gains - turning * (self.quickening - 1)
        differences = self.vehicle.differences(wanted, _MOST_FOR_YAW)
        collective = jnp.minimum(collective, 1 - reduce(jnp.maximum, differences))
        return [jnp.maximum(collective + difference, 0.0) for difference in differences]

    def fly(self, body: Body, conditions: Conditions, action: Float[Array, "*batch 4"]) -> Body:
        """The body one period later. Each part of the action runs from -1 to 1."""
        step = self.period / self.substeps
        # The lag is solved exactly, so it is stable however short it is.
        catching_up = -jnp.expm1(-step / self.vehicle.motor_lag)
        asked = parts(action)
        shares, rates = [(part + 1) / 2 for part in asked], Triple(*asked[1:]) * FULL_RATES

        def substep(_: Array, body: Body) -> Body:
            turning = self.vehicle.turning(thrust_shares(body, conditions))
            commands = shares
            if not self.commands_motors:
                commands = self.rate_loop(shares[0], rates, body, turning)
            halfway = body.rates + (turning + self._precession(body.rates)) * (step / 2)
            acceleration = self.specific_force(body, conditions) + WEIGHT
            velocity = body.velocity + acceleration * step
            return Body(
                body.position + (body.velocity + velocity) * (step / 2),
                body.attitude.turned(halfway * step),
                velocity,
                body.rates + (turning + self._precession(halfway)) * step,
                [
                    speed + (jnp.sqrt(command) - speed) * catching_up
                    for speed, command in zip(body.speeds, commands, strict=True)
                ],
            )

        return jax.lax.fori_loop(0, self.substeps, substep, body)

    def _precession(self, rates: Triple) -> Triple:
        """Euler's equations with no torque."""
        (x, y, z), (roll, pitch, yaw) = rates, self.vehicle.inertia
        ratios = Triple((pitch - yaw) / roll, (yaw - roll) / pitch, (roll - pitch) / yaw)
        return Triple(y * z, z * x, x * y) * ratios
