# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "stable-baselines3>=2.7"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Steps of training a second: our recurrent `ppo` beside Stable-Baselines3's PPO.

Theirs has no memory, which is cheaper, and is sized to have as many parameters as ours. It runs
with its own defaults on 8 environments, and then with our numbers of environments, steps,
minibatches and epochs. Its environments are stepped one by one, as `make_vec_env` does it.

uv run --script benchmarks/peer_sb3.py [WORLD]
"""

import sys
from typing import Any

import gymnasium as gym
import jax
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from timing import seconds_each

import beliefgym
from beliefgym.envs import make_task
from beliefgym.training.ppo import PpoTrainer


def theirs(world: beliefgym.World, parameters: int, envs: int, **settings: Any) -> PPO:
    env = make_vec_env(lambda: gym.make(world.gym_id), envs, seed=0)
    policy = (
        "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"
    )
    for width in range(32, 256, 2):
        learner = PPO(policy, env, policy_kwargs={"net_arch": [width] * 2}, **settings)
        if sum(each.numel() for each in learner.policy.parameters()) >= 0.98 * parameters:
            break
    return learner


if __name__ == "__main__":
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    world = beliefgym.find_world(sys.argv[1] if sys.argv[1:] else "localize")
    plan = world.load("kit").ppo
    trainer = PpoTrainer(make_task(world.name), plan)
    progress, steps = trainer.begin(jax.random.key(0)), trainer.steps_a_round
    size = sum(leaf.size for leaf in jax.tree.leaves(progress.parameters))
    usual = theirs(world, size, 8, n_steps=steps // 8)
    batch = steps // plan.minibatches
    alike = theirs(
        world, size, plan.envs, n_steps=plan.steps, batch_size=batch, n_epochs=plan.epochs
    )
    seconds = seconds_each(
        {
            "beliefgym": lambda: trainer.round(jax.random.key(1), progress),
            "Stable-Baselines3, its defaults": lambda: usual.learn(
                steps, reset_num_timesteps=False
            ),
            "Stable-Baselines3, our settings": lambda: alike.learn(
                steps, reset_num_timesteps=False
            ),
        },
        rounds=3,
    )
    print(f"{world.name}, with {size:,} parameters:")
    for name, taken in seconds.items():
        print(
            f"  {name:32} {steps / taken:9,.0f} steps/s  ratio {taken / seconds['beliefgym']:.1f}"
        )
