"""Any registered world as a `gymnasium.Env`."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from beliefgym.errors import InputError, require_seed
from beliefgym.forks import refuse_forked_jax

from ..world_models.noise import key_words
from .adapter import RENDER_METADATA, Adapter
from .episode import Episode
from .spaces import checked, to_numpy
from .stepping import Stepper


class WorldEnv(Adapter, gymnasium.Env):
    """Made by `gymnasium.make`. Observations are NumPy arrays; `info` is empty."""

    metadata = RENDER_METADATA

    def __init__(
        self, world: str, shift: str = "none", render_mode: str | None = None, **options: Any
    ) -> None:
        super().__init__(world, shift, render_mode, options)
        self.observation_space, self.action_space = self._own_spaces()
        self._has_ended, self._observation = False, None

    @property
    def episode(self) -> Episode:
        return self.running.episode

    @property
    def hidden_state(self) -> Any:
        """The model's true state, for oracles and for scoring."""
        return self.task.hidden(self.running.state)

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.task)

    @cached_property
    def _window(self) -> Any:
        from .window import Window  # pygame is imported only by those who draw

        return Window(self.world.name, self.painter.size, self.metadata["render_fps"])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        refuse_forked_jax()
        self._refuse_reset_options(options)
        if seed is not None:
            require_seed(seed)
            super().reset(seed=int(seed))
            key = key_words(seed)
        elif self._running is None:
            key = key_words(int(self.np_random.integers(2**63)))
        else:
            key = self._running.key_words
        self._running = self._stepper.begin(key)
        self._has_ended = False
        self._show()
        self._observation = to_numpy(self.observation_space, self._running.timestep.observation)
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._has_ended:
            gymnasium.logger.warn("step() was called after the episode ended. Call reset() first.")
        action = checked(self.action_space, action, "action")
        self._running = self._stepper.advance(self.running, action)
        timestep = self._running.timestep
        reward, terminated = float(timestep.reward), bool(timestep.terminated)
        truncated = bool(timestep.truncated)
        self._has_ended = terminated or truncated
        self._show()
        self._observation = to_numpy(self.observation_space, timestep.observation)
        return self._observation, reward, terminated, truncated, {}

    def set_state(self, state: Any) -> None:
        """Go on from another state of the task, such as `episode.state` with something changed."""
        self._running = self.running.with_state(state)

    def action_masks(self) -> np.ndarray:
        """Which actions are legal now, under the name that masking RL libraries look for."""
        if (
            self._observation is None
            or (is_legal := self.task.legal_actions(self._observation)) is None
        ):
            raise InputError(f"{self.world.name} has no action mask, or has not been reset.")
        return np.array(is_legal)

    def render(self) -> np.ndarray | None:
        return self._frame(self.episode.state) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if window := self.__dict__.pop("_window", None):
            window.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            self._window.events()
            self._window.show(self.painter.picture(self.episode.state))
