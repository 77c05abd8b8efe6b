"""What the single and the vector Gymnasium adapters have in common."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from jaxtyping import UInt8

from beliefgym.errors import InputError, require_choice
from beliefgym.registry import find_world

from .shifts import apply_shift, parse_shift
from .task import make_task

RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 10}


class CachesLeftOut:
    """Copies and pickles omit compiled functions and drawing surfaces, and remake them later."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.__dict__.items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class Adapter(CachesLeftOut):
    """Holds a world's tasks and its running episode."""

    def __init__(
        self, world: str, shift: str, render_mode: str | None, options: dict[str, Any]
    ) -> None:
        self.world = find_world(world)
        parse_shift(self.world, shift)
        if render_mode is not None:
            require_choice("render_mode", render_mode, RENDER_METADATA["render_modes"])
        self.render_mode = render_mode
        self.nominal_task = make_task(world, **options)
        """The world as agents believe it to be."""
        self.task = apply_shift(self.world, self.nominal_task, shift)
        """The true world."""
        self._running: Any = None

    @property
    def running(self) -> Any:
        """The episode, in whatever form the adapter carries it."""
        if self._running is None:
            raise ResetNeeded("Call reset() before using the environment.")
        return self._running

    @cached_property
    def painter(self) -> Any:
        return self.world.load("painter")(self.task)

    def _own_spaces(self) -> tuple[Space, Space]:
        """A space holds a random generator, and a task's class may give all its envs the same."""
        return deepcopy((self.task.observation_space, self.task.action_space))

    def _frame(self, state: Any) -> UInt8[np.ndarray, "height width 3"]:
        return self.painter.frame(state)

    def _refuse_reset_options(self, options: dict[str, Any] | None) -> None:
        if options:
            names = ", ".join(map(repr, options))
            raise InputError(f"reset() takes no option {names}. Give options to gymnasium.make.")
