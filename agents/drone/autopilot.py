"""From the acceleration that is wanted to an action, for a drone that is taken to be known."""

from functools import reduce

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ...world_models.blocks.boxes import GRAVITY
from ...world_models.blocks.vectors import total
from ...world_models.drone.flight import FULL_RATES, WEIGHT, Conditions, Flight, thrust_shares
from ...world_models.drone.state import Drone
from ...world_models.drone.triples import UP, Triple, stacked

TILT_GAIN = 8.0
"""Rad/s for each radian of error."""
_RESERVE = 0.12
"""The share of the weakest rotor's thrust that is kept for turning, unless height needs it."""
_STEEPEST, _LEAST_LIFT = 1.2, 4.0
"""The tangent of the greatest tilt, and the m/s² of thrust that keep the rotors in command."""


def greatest_lift(flight: Flight, conditions: Conditions) -> Array:
    """In m/s², with the body held steady, which the weakest rotor decides."""
    weakest = reduce(jnp.minimum, conditions.health)
    return flight.vehicle.lift([weakest] * 4) / conditions.mass


def within_reach(thrust: Triple, greatest: Array) -> Triple:
    """A thrust that the rotors can give. Holding height comes first."""
    up = jnp.clip(thrust.z, _LEAST_LIFT, 0.97 * greatest)
    spare = jnp.maximum(((1 - _RESERVE) * greatest) ** 2 - up**2, 0.06 * greatest**2)
    most_sideways = jnp.minimum(_STEEPEST * up, jnp.sqrt(spare))
    return thrust.replace(z=0.0).capped(most_sideways).replace(z=up)


def steer(
    flight: Flight, drone: Drone, acceleration: Triple, yaw_rate: ArrayLike
) -> Float[Array, "4"]:
    """It leans into the wind, and trims each rotor for its health."""
    body, conditions, vehicle = drone.body, drone.conditions, flight.vehicle
    thrust = acceleration - WEIGHT - flight.drag(body, conditions)
    greatest = greatest_lift(flight, conditions)
    thrust = body.attitude.to_body(within_reach(thrust, greatest))
    # Yawing takes much thrust, which a labouring drone cannot spare.
    yaw_rate *= jnp.clip(1.5 * (greatest / GRAVITY - 1.1), 0.1, 1.0)
    rates = UP.cross(thrust.unit) * TILT_GAIN + body.attitude.to_body(UP) * yaw_rate

    share = jnp.maximum(thrust.z, _LEAST_LIFT) * conditions.mass / vehicle.lift([1.0] * 4)
    trimmed = [share / health for health in conditions.health]
    # The onboard loop knows nothing of the rotors' health, so the trim is asked for as a rate.
    rates += vehicle.turning(trimmed) * Triple(*(1 / gain for gain in flight.rate_gains))
    collective = total(trimmed) / 4
    if flight.commands_motors:
        turning = vehicle.turning(thrust_shares(body, conditions))
        action = 2 * stacked(*flight.rate_loop(collective, rates, body, turning)) - 1
    else:
        action = jnp.append(2 * collective - 1, rates.array / FULL_RATES.array)
    return jnp.clip(jnp.nan_to_num(action), -1.0, 1.0)
