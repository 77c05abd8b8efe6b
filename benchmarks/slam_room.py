"""How often agents complete `slam-room`, and what the controller saves `bayes`.

python benchmarks/slam_room.py [EPISODES]
"""

import sys
import time

import gymnasium as gym
import numpy as np

from beliefgym.agents import Agent, make_agent
from beliefgym.world_models.inference import Controller


def report(name: str, env: gym.Env, agent: Agent, episodes: int) -> None:
    completed, errors, seconds = 0, [], []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        agent.reset(seed)
        reward, endings = 0.0, ()
        while not any(endings):
            started = time.perf_counter()
            action = agent.act(observation)
            seconds.append(time.perf_counter() - started)
            belief = agent.belief
            believed = belief.slam.keyframes.views if hasattr(belief, "slam") else belief.pose
            true = env.unwrapped.hidden_state.robot.pose
            gaps = (
                np.ravel(a)[0] - np.asarray(b) for a, b in zip(believed[:2], true, strict=False)
            )
            errors.append(np.hypot(*gaps))
            observation, reward, *endings, _ = env.step(action)
        completed += reward > 0.5
    milliseconds = 1e3 * np.array(seconds[2:])
    print(
        f"{name}: completed {completed} of {episodes}; median error {np.median(errors):.3f} m;",
        f"{milliseconds.mean():.1f} ms a step, and at most {milliseconds.max():.0f}",
        flush=True,
    )


env, episodes = gym.make("beliefgym/SlamRoom-v0"), int(sys.argv[1]) if sys.argv[1:] else 100
for name in ("bayes", "hybrid", "amortized"):
    report(name, env, make_agent(name, env), episodes)

policy = make_agent("bayes", env).policy
mapper = policy.updater.updater
slam = mapper.slam.replace(controller=Controller(0.0, max_pause=0))
restless = policy.replace(updater=policy.updater.replace(updater=mapper.replace(slam=slam)))
report("bayes, searching at every step", env, Agent(restless, 0), episodes)
