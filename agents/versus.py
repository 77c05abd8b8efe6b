"""A world for two players as a world for one, with an agent as the other."""

from typing import Any

import gymnasium

from beliefgym.errors import InputError

from .agent import Agent


class Against(gymnasium.Wrapper):
    """The opponent takes every step at which the observation's `player` is 1.

    It sees all that you do. What it earns, you lose.
    """

    def __init__(self, env: gymnasium.Env, opponent: Agent) -> None:
        if getattr(getattr(env.unwrapped, "task", None), "players", 1) != 2:
            raise InputError("Against needs a world that was made with players=2.")
        super().__init__(env)
        self.opponent = opponent

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.opponent.reset(seed)
        self.opponent.act(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total, sign = 0.0, 1.0
        while True:
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += sign * float(reward)
            if terminated or truncated:
                return observation, total, terminated, truncated, info
            action, sign = self.opponent.act(observation, action), -1.0
            if observation["player"] == 0:
                return observation, total, False, False, info
