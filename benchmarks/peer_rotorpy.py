# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "rotorpy==3.0.0"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""`bayes` flies RotorPy's Crazyflie round x = sin t, y = sin(2t) / 2, beside RotorPy's SE3 control.

Both are given RotorPy's vehicle parameters and, 100 times a second, the position, velocity,
attitude and rates, and the point now due with its derivatives. Neither is told the wind, and
`bayes` keeps its usual prior over it. The gusts are Dryden's, and their measured size is printed.

uv run --script benchmarks/peer_rotorpy.py
"""

import math
from collections.abc import Callable

import gymnasium as gym
import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

import beliefgym
from beliefgym.agents import make_agent
from beliefgym.envs import make_task
from beliefgym.world_models.drone.vehicle import Vehicle
from beliefgym.world_models.drone.wind import Climate, gust_velocity

RATE, SECONDS, GUSTY_FLIGHTS = 100, 20, 5
FULL_SPEED = quad_params["rotor_speed_max"]
HOVER_SPEED = math.sqrt(quad_params["mass"] * 9.81 / 4 / quad_params["k_eta"])
Pilot = Callable[[dict[str, np.ndarray], np.ndarray], np.ndarray]
"""From RotorPy's state, less the wind, and the path's derivatives to rotor speeds."""


def se3() -> Pilot:
    control = SE3Control(quad_params)

    def pilot(state: dict[str, np.ndarray], goal: np.ndarray) -> np.ndarray:
        flat = dict(zip(["x", "x_dot", "x_ddot", "x_dddot", "x_ddddot"], goal, strict=True))
        return control.update(0, state, {**flat, "yaw": 0, "yaw_dot": 0})["cmd_motor_speeds"]

    return pilot


def bayes() -> Pilot:
    mass, k_eta = quad_params["mass"], quad_params["k_eta"]
    vehicle = Vehicle(
        mass,
        *(quad_params[name] for name in ("Ixx", "Iyy", "Izz")),
        arm=float(np.linalg.norm(quad_params["rotor_pos"]["r1"])),
        max_thrust=k_eta * FULL_SPEED**2,
        torque_ratio=quad_params["k_m"] / k_eta,
        motor_lag=quad_params["tau_m"],
        drag=4 * HOVER_SPEED * quad_params["k_d"] / mass,
        axial_drag=4 * HOVER_SPEED * quad_params["k_z"] / mass,
    )
    options = {"sensors": "motion-capture", "actions": "motors", "obstacles": 0, "rate": RATE}
    world = beliefgym.find_world("drone").gym_id
    agent = make_agent("bayes", gym.make(world, task="figure-eight", vehicle=vehicle, **options), 0)

    def pilot(state: dict[str, np.ndarray], goal: np.ndarray) -> np.ndarray:
        axes = Rotation.from_quat(state["q"]).as_matrix().T[[0, 2]]
        motion = {"fix": state["x"], "velocity": state["v"], "axes": axes, "rates": state["w"]}
        return FULL_SPEED * np.sqrt((agent.act({**motion, "has_fix": 1, "goal": goal}) + 1) / 2)

    return pilot


def gusts(seed: int) -> np.ndarray:
    climate, rng = Climate(gust=1.5, gust_time=2.0), np.random.default_rng(seed)
    states = [climate.gust_spreads * rng.normal(size=5)]
    for normals in rng.normal(size=(RATE * SECONDS - 1, 5)):
        states.append(climate.faded(states[-1], 1 / RATE) + climate.stirred(normals, 1 / RATE))
    return np.asarray(gust_velocity(np.array(states)).array, float)


def squared_errors(pilot: Pilot, winds: np.ndarray, goals: np.ndarray) -> np.ndarray:
    state = {
        "x": goals[0, 0],
        "v": goals[0, 1],
        "q": np.array([0.0, 0.0, 0.0, 1.0]),
        "w": np.zeros(3),
        "wind": winds[0],
        "rotor_speeds": np.full(4, HOVER_SPEED),
    }
    vehicle, errors = Multirotor(quad_params, state), []
    for wind, goal in zip(winds, goals, strict=True):
        errors.append(np.sum((state["x"] - goal[0]) ** 2))
        speeds = pilot({name: state[name] for name in "xvqw"}, goal)
        state = vehicle.step({**state, "wind": wind}, {"cmd_motor_speeds": speeds}, 1 / RATE)
    return np.array(errors)


if __name__ == "__main__":
    path = make_task("drone", task="figure-eight").goal
    goals = np.array([path.shown((), step / RATE) for step in range(RATE * SECONDS)], float)
    east = np.tile([1.0, 0.0, 0.0], (len(goals), 1))
    gusty = [3 * east + gusts(seed) for seed in range(GUSTY_FLIGHTS)]
    print("The gusts' standard deviations, in m/s:", np.concatenate(gusty).std(0).round(2))
    weathers = {
        "calm": [0 * east],
        "3 m/s": [3 * east],
        "6 m/s": [6 * east],
        "6 m/s from the north-east": [-6 * east @ Rotation.from_euler("z", -0.8).as_matrix()],
        "3 m/s and gusts": gusty,
    }
    for name, flights in weathers.items():
        theirs, ours = (
            100 * np.sqrt(np.mean([squared_errors(pilot(), winds, goals) for winds in flights]))
            for pilot in (se3, bayes)
        )
        print(
            f"{name:26} RMS error: SE3 {theirs:5.1f} cm, bayes {ours:4.1f} cm; {ours / theirs:.2f}"
        )
