"""Any registered world as a `gymnasium.Env`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from beliefgym.errors import require_seed

from ..world_models.noise import make_key
from ..world_models.trees import bind
from .adapter import RENDER_METADATA, Adapter
from .episode import advance, begin
from .spaces import checked, to_numpy


class WorldEnv(Adapter, gymnasium.Env):
    """Made by `gymnasium.make`. Observations are NumPy arrays; `info` is empty."""

    metadata = RENDER_METADATA

    def __init__(
        self, world: str, shift: str = "none", render_mode: str | None = None, **options: Any
    ) -> None:
        super().__init__(world, shift, render_mode, options)
        self.observation_space = self.task.observation_space
        self.action_space = self.task.action_space
        self._has_ended = False

    @cached_property
    def _begin(self) -> Callable[..., Any]:
        return bind(begin, self.task)

    @cached_property
    def _advance(self) -> Callable[..., Any]:
        return bind(advance, self.task)

    @cached_property
    def _window(self) -> Any:
        from .window import Window  # pygame is imported only by those who draw

        return Window(self.world.name, self.painter.size, self.metadata["render_fps"])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._refuse_reset_options(options)
        if seed is not None:
            require_seed(seed)
            super().reset(seed=int(seed))
            key = make_key(seed)
        elif self._episode is None:
            key = make_key(int(self.np_random.integers(2**63)))
        else:
            key = self._episode.key
        self._episode, observation = self._begin(key)
        self._has_ended = False
        self._show()
        return to_numpy(self.observation_space, observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._has_ended:
            gymnasium.logger.warn("step() was called after the episode ended. Call reset() first.")
        action = checked(self.action_space, action, "action")
        self._episode, timestep = self._advance(self.episode, action)
        reward, terminated, truncated = (np.asarray(part).item() for part in timestep[1:])
        self._has_ended = terminated or truncated
        self._show()
        observation = to_numpy(self.observation_space, timestep.observation)
        return observation, reward, terminated, truncated, {}

    def render(self) -> np.ndarray | None:
        return self._frame(self.episode.state) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if window := self.__dict__.pop("_window", None):
            window.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            self._window.events()
            self._window.show(self.painter.picture(self.episode.state))
