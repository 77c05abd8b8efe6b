"""The `drone` task: reach the goal without touching anything, whatever befalls the drone."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence, Struct
from ...world_models.drone.field import scatter_obstacles
from ...world_models.drone.flight import Flight
from ...world_models.drone.model import DroneModel
from ...world_models.drone.sensors import PIXELS, REACH, Given, Inertial, MotionCapture, Rays
from ...world_models.drone.state import Drone
from ...world_models.drone.triples import Triple
from ...world_models.drone.wind import Climate
from ...world_models.noise import split, uniforms
from ..task import Outcome, Task
from .goals import PATHS, Course, Goal, Path
from .options import DroneOptions
from .vehicles import find_vehicle

CRASH_COST = 5.0
_EPISODE_SECONDS = 12
_MISHAP_SECONDS = 0.5, 6.0

_LAYOUTS: dict[type, dict[str, tuple[tuple[int, ...], float]]] = {
    Inertial: {"imu": ((6,), 200.0), "fix": ((3,), 100.0)},
    Rays: {"depth": ((PIXELS, PIXELS), 2 * REACH), "range": ((1,), 2 * REACH)},
    MotionCapture: {
        "fix": ((3,), 100.0),
        "velocity": ((3,), 100.0),
        "axes": ((2, 3), 2.0),
        "rates": ((3,), 200.0),
    },
}
"""How each sensor's numbers are named in an observation: their shape, and where they saturate."""


class Fixes(Struct):
    """When position fixes come. Outages begin and end at random."""

    interval: float = 0.5
    """Seconds."""
    outage: float = 3.0
    """An outage's mean length, in seconds."""
    uptime: float = 2 / 3
    """The share of the time that is not an outage."""


class Mishaps(Struct):
    """What is sure to happen once, early in the flight. The model knows nothing of these."""

    payload: float = 0.0
    """As a share of the vehicle's mass."""
    thrust_lost: float = 0.0
    """By one motor, as a share."""


class Fate(NamedTuple):
    step: Int[Array, ""]
    drops: Bool[Array, ""]
    """Whether the payload is carried until then, or else from then on."""
    motor: Int[Array, ""]


class FlightState(NamedTuple):
    drone: Drone
    progress: Any
    """The goal's own record."""
    fate: Fate
    steps: Int[Array, ""]
    has_signal: Bool[Array, ""]


class DroneTask(Task):
    """See docs/drone.md."""

    model: DroneModel
    goal: Goal
    fixes: Fixes
    mishaps: Mishaps

    @property
    def is_light(self) -> bool:
        return not isinstance(self.model.sensors[-1], Rays)

    @property
    def observation_space(self) -> spaces.Dict:
        sensed = {
            name: spaces.Box(-limit, limit, shape)
            for sensor in self.model.sensors
            for name, (shape, limit) in _LAYOUTS[type(sensor)].items()
        }
        return spaces.Dict({**sensed, "has_fix": spaces.Discrete(2), "goal": self.goal.space})

    @property
    def action_space(self) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (4,))

    def reset(self, key: PRNGKeyArray) -> tuple[FlightState, dict[str, Array]]:
        drone_key, goal_key, fate_key, reading_key = split(key, 4)
        when, which_way, which_motor, signal = uniforms(fate_key, 4)
        earliest, latest = _MISHAP_SECONDS
        step = (earliest + when * (latest - earliest)) / self.model.flight.period
        fate = Fate(step.astype(jnp.int32), which_way < 0.5, (4 * which_motor).astype(jnp.int32))
        drone = self.model.sample_prior(drone_key, None)
        drone = drone._replace(log_mass=drone.log_mass + fate.drops * self._log_payload)
        progress = self.goal.start(goal_key, Triple.of(drone.position))
        steps = jnp.zeros((), jnp.int32)
        state = FlightState(drone, progress, fate, steps, signal < self.fixes.uptime)
        return state, self._observe(reading_key, state)

    def step(self, key: PRNGKeyArray, state: FlightState, action: Float[Array, "4"]) -> Outcome:
        move_key, signal_key, reading_key = split(key, 3)
        model, period, steps = self.model, self.model.flight.period, state.steps + 1
        drone = model.sample_transition(move_key, self._fated(state), Given(action, jnp.array(0)))

        # The signal is drawn afresh now and then, at the rate that gives outages their length.
        redraw, signal = uniforms(signal_key, 2)
        is_redrawn = redraw * self.fixes.outage * self.fixes.uptime < period
        has_signal = jnp.where(is_redrawn, signal < self.fixes.uptime, state.has_signal)

        position = Triple.of(drone.position)
        progress, reward, is_done = self.goal.advance(
            state.progress, position, steps * period, period
        )
        has_crashed = model.obstacles.clearance(position) < model.flight.vehicle.radius
        after = FlightState(drone, progress, state.fate, steps, has_signal)
        reward -= CRASH_COST * has_crashed
        return Outcome(after, self._observe(reading_key, after), reward, is_done | has_crashed)

    def hidden(self, state: FlightState) -> Drone:
        return state.drone

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        reading = tuple(
            jnp.concatenate([observation[name].ravel() for name in _LAYOUTS[type(sensor)]])
            for sensor in self.model.sensors
        )
        return Evidence(Given(action, observation["has_fix"] > 0), reading)

    def shifted(self, shift: str) -> Self:
        climate = self.model.climate
        gusty = climate.replace(gust=3 * climate.gust, gust_time=climate.gust_time / 2)
        changes = {
            "gusts": {"model": self.model.replace(climate=gusty)},
            "payload": {"mishaps": Mishaps(payload=0.25)},
            "weak-motor": {"mishaps": Mishaps(thrust_lost=0.3)},
            "no-fix": {"fixes": self.fixes.replace(uptime=0.0)},
        }
        return self.replace(**changes[shift])

    @property
    def settings(self) -> dict[str, Any]:
        flight = self.model.flight
        return {
            "vehicle": dataclasses.asdict(flight.vehicle),
            "rate": round(1 / flight.period),
            "actions": "motors" if flight.commands_motors else "rates",
            "sensors": [type(sensor).__name__ for sensor in self.model.sensors],
        }

    @property
    def _log_payload(self) -> Array:
        return jnp.log1p(self.mishaps.payload)

    def _fated(self, state: FlightState) -> Drone:
        drone, fate = state.drone, state.fate
        is_now = state.steps == fate.step
        weakening = (np.arange(4) == fate.motor) * jnp.log1p(-self.mishaps.thrust_lost)
        return drone._replace(
            log_mass=drone.log_mass + is_now * (1 - 2 * fate.drops) * self._log_payload,
            log_health=drone.log_health + is_now * weakening,
        )

    def _observe(self, key: PRNGKeyArray, state: FlightState) -> dict[str, Array]:
        period = self.model.flight.period
        between = jnp.maximum(jnp.round(self.fixes.interval / period).astype(jnp.int32), 1)
        has_fix = state.has_signal & (state.steps % between == 0)
        readings = self.model.sample_reading(key, state.drone, Given(jnp.zeros(4), has_fix))
        goal = self.goal.shown(state.progress, state.steps * period)
        observation = {"has_fix": has_fix, "goal": goal}
        for sensor, numbers in zip(self.model.sensors, readings, strict=True):
            for name, (shape, limit) in _LAYOUTS[type(sensor)].items():
                part, numbers = jnp.split(numbers, [math.prod(shape)])
                observation[name] = jnp.clip(part, -limit, limit).reshape(shape)
        return observation


def make_task(options: DroneOptions) -> DroneTask:
    rate = int(options.rate)
    substeps = -(-int(options.physics_rate or 250) // rate)
    flight = Flight(find_vehicle(options.vehicle), 1 / rate, substeps, options.actions == "motors")
    wind = float(options.wind)
    climate = Climate(wind, float(options.gust), float(options.gust_time), 0.25 * wind)
    obstacles = scatter_obstacles(options.layout, options.obstacles)
    if options.sensors == "onboard":
        sensors, fixes = (Inertial(), Rays()), Fixes()
    else:
        sensors, fixes = (MotionCapture(),), Fixes(interval=0.0, uptime=1.0)
    if options.task == "course":
        goal = Course.among(obstacles)
    else:
        goal = Path(*jax.device_put(list(np.array(PATHS[options.task], np.float32))))
    model = DroneModel(flight, climate, obstacles, sensors)
    return DroneTask(model, int(options.horizon or _EPISODE_SECONDS * rate), goal, fixes, Mishaps())
