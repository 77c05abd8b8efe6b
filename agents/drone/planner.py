"""Model-predictive path integral control (Williams and others 2017) over samples of a belief.

A plan is a run of accelerations that are added to a guide's feedback. Each plan that is tried is
flown from every sample, as a point mass whose thrust lags and saturates. The feedback sees only
what the drone would believe, so an error in the belief is never steered away, and a wide belief
makes a near miss costly.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import static
from ...world_models.drone.flight import WEIGHT
from ...world_models.drone.model import DroneModel
from ...world_models.drone.state import Drone, moved, offset_between
from ...world_models.drone.triples import Triple
from ...world_models.inference import Particles
from ...world_models.noise import opposed_normals
from ...world_models.trees import take
from ..planner import Planner
from .autopilot import TILT_GAIN, greatest_lift, steer, within_reach
from .guides import Guide

STEPS, STRIDE = 16, 0.08
"""How many steps are imagined, and the seconds in each."""
_TIMES = STRIDE * np.arange(STEPS, dtype=np.float32)
_KNOTS = np.array([0.0, 0.3, 0.7, 1.2])
_SMOOTHING = np.stack([np.interp(_TIMES, _KNOTS, row) for row in np.eye(4)], 1).astype(np.float32)
_NEAREST = 6
"""How many obstacles are minded."""
_SHOWN = 12


class Plan(NamedTuple):
    nudges: Float[Array, "steps 3"]
    """Added to the guide's acceleration, in m/s²."""
    imagined: Float[Array, "steps shown 3"]
    """For viewers: where the best few plans would take the drone."""


class _Flying(NamedTuple):
    """As the drone would believe. Each leaf has the axes (samples, plans)."""

    position: Triple
    velocity: Triple
    thrust: Triple
    has_passed: Array
    cost: Array


class PathIntegralPlanner(Planner):
    model: DroneModel
    guide: Guide
    plans: int = static()
    caution: float = 2.0
    """The samples' errors in position are magnified by this, so that a few speak for the tails."""
    margin: float = 0.02
    """Metres, for what the point mass leaves out."""
    softness: float = 0.012
    crash_cost: float = 100.0
    effort_cost: float = 0.01
    temperature: float = 0.1

    is_costly = True

    def start(self) -> Plan:
        return Plan(jnp.zeros((STEPS, 3)), jnp.zeros((STEPS, min(_SHOWN, self.plans), 3)))

    def plan(
        self, key: PRNGKeyArray, carried: Plan, hypotheses: Particles, observation: Any
    ) -> tuple[Plan, Array]:
        samples, goal, flight = hypotheses.states, observation["goal"], self.model.flight
        mean = mean_of(samples)
        tried = self._vary(key, carried.nudges)
        costs, paths = self._imagine(tried, samples, mean, goal)
        costs += self.effort_cost * STRIDE * (tried**2).sum((0, 1))
        nudges = tried @ jax.nn.softmax(-jnp.nan_to_num(costs, nan=1e9) / self.temperature)

        body = mean.body
        guided = self.guide.acceleration(goal, 0.0, False, body.position, body.velocity)
        yaw_rate = self.guide.yaw_rate(goal, body.position, body.velocity, body.attitude)
        action = steer(flight, mean, guided + Triple.of(nudges[0]), yaw_rate)
        later = jax.vmap(jnp.interp, (None, None, 1), 1)(_TIMES + flight.period, _TIMES, nudges)
        _, best = jax.lax.top_k(-costs, carried.imagined.shape[1])
        return Plan(later, paths[:, best]), action

    def _vary(self, key: PRNGKeyArray, nudges: Array) -> Float[Array, "steps 3 plans"]:
        """The last plan, no plan, and smooth changes to the last, from slight to bold."""
        normals = opposed_normals(key, self.plans - 2, 3 * len(_KNOTS)).T.reshape(
            len(_KNOTS), 3, -1
        )
        sizes = np.resize(np.geomspace(0.2, 1.6, self.plans // 2 - 1, dtype="f4"), self.plans - 2)
        changes = jnp.tensordot(_SMOOTHING, normals, 1) * np.outer(self.guide.boldness, sizes)
        last = nudges[..., None]
        return jnp.concatenate([last, jnp.zeros_like(last), last + changes], -1).astype(last.dtype)

    def _imagine(
        self, tried: Float[Array, "steps 3 plans"], samples: Drone, mean: Drone, goal: Array
    ) -> tuple[Float[Array, " plans"], Float[Array, "steps plans 3"]]:
        flight, believed = self.model.flight, mean.body
        drones = take(samples, np.s_[:, None])  # type: ignore[arg-type]
        body, conditions = drones.body, drones.conditions
        drag = flight.drag(believed, mean.conditions)
        force = flight.specific_force(believed, mean.conditions)
        drag_rate = flight.vehicle.drag * conditions.drag / conditions.mass
        greatest = greatest_lift(flight, conditions)
        errors = (
            body.position - believed.position,
            body.velocity - believed.velocity,
            flight.specific_force(body, conditions) - force,
        )
        obstacles = self.model.obstacles.nearest(
            believed.position + believed.velocity * 0.4, _NEAREST
        )
        # Each sample is checked at its own moment of the step, so that no corner slips between.
        earlier = STRIDE * (np.arange(len(greatest), dtype="f4")[:, None] * 0.618 % 1)
        settling = -np.expm1(-STRIDE * TILT_GAIN)

        def step(now: _Flying, planned: tuple[Array, Array]) -> tuple[_Flying, Array]:
            seconds, nudge = planned
            wanted = self.guide.acceleration(goal, seconds, now.has_passed, *now[:2])
            unpowered = WEIGHT + drag - (now.velocity - believed.velocity) * drag_rate
            asked = within_reach(wanted + Triple(*nudge) - unpowered, greatest)
            thrust = now.thrust + (asked - now.thrust) * settling
            velocity = now.velocity + ((now.thrust + thrust) * 0.5 + unpowered) * STRIDE
            position = now.position + (now.velocity + velocity) * (STRIDE / 2)

            seconds += STRIDE
            # Later readings will mend some of the error, so it is let grow for only so long.
            growing = jnp.minimum(seconds, 0.5)
            error = errors[0] + (errors[1] + errors[2] * (growing / 2)) * growing
            has_passed, cost = self.guide.judge(goal, seconds, now.has_passed, position)
            checked = position - velocity * earlier + error * self.caution
            room = obstacles.clearance(checked) - flight.vehicle.radius
            danger = jnp.exp(jnp.minimum((self.margin - room) / self.softness, 0.0))
            cost = now.cost + STRIDE * (cost + self.crash_cost * danger)
            return _Flying(position, velocity, thrust, has_passed, cost), Triple(
                *(part[0] for part in position)
            ).array

        first = _Flying(believed.position, believed.velocity, force - drag, False, 0.0)  # type: ignore[arg-type]
        first = jax.tree.map(lambda leaf: jnp.full((len(greatest), self.plans), leaf), first)
        last, paths = jax.lax.scan(step, first, (jnp.asarray(_TIMES), tried))
        return last.cost.mean(0), paths


def mean_of(samples: Drone) -> Drone:
    anchor = take(samples, 0)
    return moved(anchor, offset_between(samples, anchor).mean(0))
