"""The observer on a 40 by 40 campus with 4 spots and 5 kinds, and SMC beside its exact answer.

python benchmarks/large_campus.py
"""

import resource
import time

import gymnasium as gym
import jax
import numpy as np

from beliefgym.agents import make_agent
from beliefgym.agents.food_truck_observer.updater import PARTICLES
from beliefgym.world_models.campus.trucks import rumour_chances

EPISODES = 3


def posterior_means(agent: object) -> np.ndarray:
    """Each kind's level and chance of being the favourite, and the student's first beliefs."""
    minds, log_weights = jax.device_get(agent.belief.belief)
    weights, beliefs = np.exp(log_weights, dtype=float), np.asarray(rumour_chances(5))
    parts = minds.taste, minds.taste == 4, beliefs[minds.hunches].reshape(len(weights), -1)
    return weights @ np.hstack(parts)


env = gym.make("beliefgym/FoodTruckObserver-v0", size=40, spots=4, kinds=5)
agents = {"exact": make_agent("bayes", env), "SMC": make_agent("bayes", env, budget=PARTICLES)}
seconds, gaps = {name: [] for name in agents}, []
for seed in range(EPISODES):
    observation, _ = env.reset(seed=seed)
    for name, agent in agents.items():
        agent.reset(seed)
        seconds[name].append([])
    is_over = False
    while not is_over:
        for name, agent in agents.items():
            started = time.perf_counter()
            agent.act(observation)
            seconds[name][-1].append(time.perf_counter() - started)
        gaps.append(np.abs(np.subtract(*map(posterior_means, agents.values()))).max())
        observation, _, is_over, _, _ = env.step(0)

for name, (cold, *warm) in seconds.items():
    steps = 1e3 * np.concatenate([episode[1:] for episode in warm])
    print(
        f"{name}: set-up {cold[0] + cold[1]:.1f} s cold, then {warm[0][0]:.1f} s a campus;",
        f"{np.median(steps):.0f} ms a step, 99% under {np.percentile(steps, 99):.0f}",
    )
print(
    f"SMC's means are out by {np.median(gaps):.3f} at a median step, and {max(gaps):.3f} at worst"
)
print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB for the world and both")
