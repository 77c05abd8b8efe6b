"""How often an agent flies the whole course, on time and without a crash.

python benchmarks/drone_course.py [--agents bayes point] [--shifts none] [--episodes 200]
"""

import gymnasium as gym
import jax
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
        agent, completed, crashed = make_agent(name, env), 0, 0
        for seed in range(episodes):
            observation, _ = env.reset(seed=seed)
            agent.reset(seed)
            reward, terminated, truncated = 0.0, False, False
            while not (terminated or truncated):
                observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            has_crashed = reward < -CRASH_COST / 2
            crashed += has_crashed
            completed += not has_crashed and int(env.episode.state.progress.passed) == WAYPOINTS
        print(f"{name:10} {shift:11} {completed} of {episodes} completed, {crashed} crashed")


if __name__ == "__main__":
    tyro.cli(main)
