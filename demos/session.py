"""A world and an agent, stepped together for the sake of a viewer."""

from collections.abc import Set
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax

from ..envs.single import WorldEnv
from .viewer import Scene, Viewer

if TYPE_CHECKING:
    from ..agents import Agent


class Session:
    """The agent keeps its belief whether it or a person chooses the actions."""

    def __init__(self, env: WorldEnv, viewer: Viewer, agent: str, **making: Any) -> None:
        """`making` goes to `make_agent`."""
        self.env, self.viewer = env, viewer
        self._agent_name, self._making = agent, making
        self._notes: Any = None
        self._chosen: Any = None

    @cached_property
    def agent(self) -> "Agent":
        from ..agents import make_agent  # which imports Flax, so the world is shown first

        return make_agent(self._agent_name, self.env, **self._making)

    def begin(self, seed: int) -> Scene:
        """An episode's first scene, as yet without the agent."""
        observation, _ = self.env.reset(seed=seed)
        return Scene(jax.device_get(self.env.episode.state), observation, None, None, 0, 0.0, False)

    def join(self, first: Scene, seed: int) -> Scene:
        """That scene with the agent's belief."""
        self.agent.reset(seed)
        return self._scene(first.observation, None, step=0, total_reward=0.0, has_ended=False)

    def reset(self, seed: int) -> Scene:
        return self.join(self.begin(seed), seed)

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
