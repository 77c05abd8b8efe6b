"""How often an agent flies the whole course, on time and without a crash, and how soon it decides.

python benchmarks/drone_course.py [--agents bayes point] [--shifts none] [--episodes 200]
"""

import time

import gymnasium as gym
import jax
import numpy as np
import tyro

import beliefgym
from beliefgym.agents import make_agent
from beliefgym.envs.drone.goals import WAYPOINTS
from beliefgym.envs.drone.task import CRASH_COST

WORLD = beliefgym.find_world("drone")


def main(
    agents: tuple[str, ...] = ("bayes",),
    shifts: tuple[str, ...] = WORLD.shift_names,
    episodes: int = 200,
) -> None:
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    for name, shift in ((name, shift) for name in agents for shift in shifts):
        env = gym.make(WORLD.gym_id, shift=shift).unwrapped
        agent, completed, crashed, times = make_agent(name, env), 0, 0, []
        for seed in range(episodes):
            observation, _ = env.reset(seed=seed)
            agent.reset(seed)
            reward, terminated, truncated = 0.0, False, False
            while not (terminated or truncated):
                started = time.perf_counter()
                action = agent.act(observation)
                times.append(1e3 * (time.perf_counter() - started))
                observation, reward, terminated, truncated, _ = env.step(action)
            has_crashed = reward < -CRASH_COST / 2
            crashed += has_crashed
            completed += not has_crashed and int(env.episode.state.progress.passed) == WAYPOINTS
        median, slow = np.percentile(times[2:], [50, 99])
        print(
            f"{name:10} {shift:11} {completed} of {episodes} completed, {crashed} crashed; "
            f"a decision takes {median:.1f} ms, and {slow:.1f} at the 99th percentile",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
