"""Stable-Baselines3's PPO on each world, as Gymnasium makes it and with no wrapper of ours.

pip install stable-baselines3 && python -m beliefgym.demos.stable_baselines [--steps N] [WORLD...]
"""

from typing import Annotated

import gymnasium as gym
import tyro
from stable_baselines3 import PPO  # type: ignore[import-not-found]
from stable_baselines3.common.evaluation import evaluate_policy  # type: ignore[import-not-found]

import beliefgym


def main(worlds: Annotated[tuple[str, ...], tyro.conf.Positional] = (), steps: int = 2048) -> None:
    for world in map(beliefgym.find_world, worlds) if worlds else beliefgym.worlds():
        env = gym.make(world.gym_id)
        policy = (
            "MultiInputPolicy"
            if isinstance(env.observation_space, gym.spaces.Dict)
            else "MlpPolicy"
        )
        learner = PPO(policy, env, n_steps=min(steps, 2048), seed=0).learn(steps)
        mean, _ = evaluate_policy(learner, learner.get_env(), 2, deterministic=False)
        print(
            f"{world.name:20} return {mean:7.2f} after {learner.num_timesteps:,} steps", flush=True
        )


if __name__ == "__main__":
    tyro.cli(main)
