"""A world and an agent, stepped together for the sake of a viewer."""

from typing import Any

import jax

from ..agents import Agent
from ..envs.single import WorldEnv
from .viewer import Scene


class Session:
    """The agent keeps its belief whether it or a person chooses the actions."""

    def __init__(self, env: WorldEnv, agent: Agent, samples: int) -> None:
        self.env, self.agent, self.samples = env, agent, samples
        self._chosen: Any = None

    def reset(self, seed: int) -> Scene:
        observation, _ = self.env.reset(seed=seed)
        self.agent.reset(seed)
        return self._scene(observation, None, step=0, total_reward=0.0, has_ended=False)

    def step(self, scene: Scene, action: Any = None) -> Scene:
        """Take a person's action, or else the agent's."""
        action = self._chosen if action is None else action
        observation, reward, terminated, truncated, _ = self.env.step(action)
        total = scene.total_reward + reward
        return self._scene(observation, action, scene.step + 1, total, terminated or truncated)

    def _scene(
        self, observation: Any, action: Any, step: int, total_reward: float, has_ended: bool
    ) -> Scene:
        self._chosen = self.agent.act(observation, action)
        samples = None if self.agent.belief is None else self.agent.sample(self.samples)
        state, belief = jax.device_get((self.env.episode.state, self.agent.belief))
        return Scene(state, observation, samples, belief, step, total_reward, has_ended)
