"""A world and an agent, stepped together for the sake of a viewer."""

from collections.abc import Set
from typing import Any

import jax

from ..agents import Agent
from ..envs.single import WorldEnv
from .viewer import Scene, Viewer


class Session:
    """The agent keeps its belief whether it or a person chooses the actions."""

    def __init__(self, env: WorldEnv, agent: Agent, viewer: Viewer) -> None:
        self.env, self.agent, self.viewer = env, agent, viewer
        self._notes: Any = None
        self._chosen: Any = None

    def reset(self, seed: int) -> Scene:
        observation, _ = self.env.reset(seed=seed)
        self.agent.reset(seed)
        return self._scene(observation, None, step=0, total_reward=0.0, has_ended=False)

    def step(self, scene: Scene, action: Any = None, pressed: Set[int] = frozenset()) -> Scene:
        """Take a person's action, or else the agent's."""
        if (meddled := self.viewer.meddle(scene.state, pressed)) is not None:
            self.env.set_state(meddled)
        action = self._chosen if action is None else action
        observation, reward, terminated, truncated, _ = self.env.step(action)
        total = scene.total_reward + reward
        return self._scene(observation, action, scene.step + 1, total, terminated or truncated)

    def _scene(
        self, observation: Any, action: Any, step: int, total_reward: float, has_ended: bool
    ) -> Scene:
        self._chosen = self.agent.act(observation, action)
        samples = None if self.agent.belief is None else self.agent.sample(self.viewer.samples)
        shown = self.env.episode.state, self.agent.belief, self.agent.plan
        state, belief, plan = jax.device_get(shown)
        scene = Scene(state, observation, samples, belief, step, total_reward, has_ended, plan)
        self._notes = self.viewer.take_notes(scene, self._notes if step else None, action)
        return scene._replace(notes=self._notes)
