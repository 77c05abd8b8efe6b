# /// script
# requires-python = ">=3.12"
# dependencies = ["beliefgym", "crazyflow==0.4.0"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Gymnasium steps of the drone beside Crazyflow's, with NumPy actions in and observations out.

Both track a figure-eight with a Crazyflie: 50 steps a second over 500 of physics, from first
principles, with rotor lag, drag and an onboard controller, observing the whole motion. Ours also
draws wind and sensor noise. The rows marked `camera` add 24 obstacles and the onboard sensors,
which Crazyflow has nothing to match. Actions are a hover, with a little noise.

uv run --script benchmarks/peer_crazyflow.py
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import jax
import numpy as np
from crazyflow.envs import FigureEightEnv
from timing import seconds_each

import beliefgym

STEPS = 200
OURS = {"task": "figure-eight", "rate": 50, "physics_rate": 500, "horizon": 500}
ALIKE = {**OURS, "sensors": "motion-capture", "obstacles": 0}


def stepping(env: Any, hover: list[float], noise: list[float]) -> Callable[[], object]:
    env.reset(seed=0)
    shape = STEPS, *env.action_space.shape
    actions = (hover + np.random.default_rng(0).normal(size=shape) * noise).astype(np.float32)

    def run() -> None:
        for action in actions:
            outcome = env.step(action)
            if isinstance(env, FigureEightEnv):
                jax.device_get(outcome)
            elif isinstance(env, gym.Env) and (outcome[2] or outcome[3]):
                env.reset()

    return run


def ours(count: int, options: dict[str, Any]) -> Callable[[], object]:
    world = beliefgym.find_world("drone").gym_id
    env = gym.make(world, **options) if count == 1 else gym.make_vec(world, count, **options)
    return stepping(env, [0.02, 0, 0, 0], [0.02] * 4)


if __name__ == "__main__":
    for count in (1, 1024):
        theirs = FigureEightEnv(num_envs=count, freq=50, dynamics="first_principles", n_samples=5)
        seconds = seconds_each(
            {
                "Crazyflow": stepping(theirs, [0, 0, 0, 0.32], [0.02, 0.02, 0.02, 0.003]),
                "beliefgym": ours(count, ALIKE),
                "beliefgym, camera": ours(count, OURS),
            },
            rounds=5,
        )
        for name, taken in seconds.items():
            ratio = seconds["Crazyflow"] / taken
            rate = count * STEPS / taken
            print(f"{count:5} envs  {name:18} {rate:11,.0f} steps/s  ratio {ratio:.1f}")
