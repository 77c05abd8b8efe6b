"""Any registered world as a `gymnasium.vector.VectorEnv`, stepped by one compiled function."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from beliefgym.errors import InputError, require_choice, require_integer, require_seed

from ..world_models.noise import make_key
from ..world_models.trees import bind, take
from .adapter import RENDER_METADATA, Adapter
from .episode import Episode, Timestep, advance, begin
from .spaces import checked, to_numpy
from .task import Observation, Task

MAX_ENVS = 2**20
_RESET_BATCHES = 32
_CACHED_RESETS = 32
"""More at once would outgrow a core's cache."""


def _restart_slots(
    task: Task, running: Any, keys: PRNGKeyArray, slots: Int[Array, " envs"], count: Int[Array, ""]
) -> tuple[Episode, Observation]:
    """Begin the first `count` of `slots` anew, a few at a time: a reset may cost many steps."""
    batch = -(-len(slots) // _RESET_BATCHES)
    if jax.default_backend() == "cpu":
        batch = 1 if task.is_heavy else min(batch, _CACHED_RESETS)

    def restart(turn: Array, running: Any) -> Any:
        chosen = slots[jnp.minimum(turn * batch + jnp.arange(batch), count - 1)]
        fresh = jax.vmap(begin, (None, 0))(task, keys[chosen])
        return jax.tree.map(lambda old, new: old.at[chosen].set(new), running, fresh)

    return jax.lax.fori_loop(0, -(-count // batch), restart, running)


def _advance_all(task: Task, episodes: Episode, actions: Array) -> tuple[Episode, Timestep]:
    return jax.vmap(advance, (None, 0, 0))(task, episodes, actions)


class VectorWorldEnv(Adapter, VectorEnv):
    """Made by `gymnasium.make_vec`. Slot i with seed s plays as a single env with seed s + i."""

    metadata = {  # noqa: RUF012
        **RENDER_METADATA,
        "render_modes": ["rgb_array"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        world: str,
        num_envs: int = 1,
        shift: str = "none",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        require_integer("num_envs", num_envs, 1, MAX_ENVS)
        if render_mode is not None:
            require_choice("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(autoreset_mode, AutoresetMode):
            require_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        super().__init__(world, shift, render_mode, options)
        if max_episode_steps not in (None, -1):
            require_integer("max_episode_steps", max_episode_steps, 1, 2**31 - 1)
        self._step_limit = max(max_episode_steps or 0, 0)
        self.num_envs = num_envs
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = self._own_spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._has_ended = np.zeros(num_envs, bool)
        self._observations: Observation = None

    @cached_property
    def _restart_slots(self) -> Callable[..., Any]:
        return bind(_restart_slots, self.task)

    @cached_property
    def _advance(self) -> Callable[..., Any]:
        return bind(_advance_all, self.task)

    @property
    def episode(self) -> Episode:
        return self.running

    @property
    def hidden_state(self) -> Any:
        """The true states, with the slots on the first axis."""
        return jax.vmap(self.task.hidden)(self.episode.state)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Start all slots afresh, or those set in `options["reset_mask"]`."""
        options = dict(options or {})
        mask = options.pop("reset_mask", None)
        self._refuse_reset_options(options)
        if mask is None or np.array_equal(mask, np.ones(self.num_envs, bool)):
            keys = self._keys(seed)
            if self._running is None:
                shapes = jax.eval_shape(jax.vmap(begin, (None, 0)), self.task, keys)
                self._running, self._observations = jax.tree.map(jnp.zeros_like, shapes)
            self._restart(np.ones(self.num_envs, bool), keys)
        elif np.shape(mask) == (self.num_envs,) and np.asarray(mask).dtype == bool:
            self._restart(np.asarray(mask), self._keys(seed))
        else:
            raise InputError(f"reset_mask must hold {self.num_envs} booleans.")
        return to_numpy(self.observation_space, self._observations), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        before, had_ended = self.episode, self._has_ended
        if self.autoreset_mode is AutoresetMode.DISABLED and had_ended.any():
            slots = np.flatnonzero(had_ended).tolist()
            raise ResetNeeded(
                f"The episodes in slots {slots} have ended. Reset them by reset_mask."
            )
        actions = checked(self.action_space, actions, "batch of actions")
        self._running, (self._observations, *outcome) = self._advance(before, actions)
        rewards, terminated, truncated = (np.array(part) for part in outcome)
        if self._step_limit:
            truncated |= np.asarray(self.episode.steps) >= self._step_limit

        if had_ended.any():
            self._restart(had_ended, before.key)
            rewards[had_ended], terminated[had_ended], truncated[had_ended] = 0.0, False, False
        ended = self._has_ended = terminated | truncated
        info: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            info = self._final_info(ended)
            self._restart(ended, self.episode.key)
        observations = to_numpy(self.observation_space, self._observations)
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        if self.render_mode is None:
            return None
        states = jax.device_get(self.episode.state)
        return tuple(self._frame(take(states, slot)) for slot in range(self.num_envs))

    def _keys(self, seed: Any) -> PRNGKeyArray:
        if seed is None:
            if self._running is not None:
                return self._running.key
            return make_key(self.np_random.integers(2**63, size=self.num_envs))
        given: list[Any] = list(seed) if isinstance(seed, Sequence | np.ndarray) else [seed]
        if np.ndim(seed) == 1 and len(given) == self.num_envs and None in given:
            is_seeded, own = np.array([each is not None for each in given]), self._keys(None)
            return jnp.where(is_seeded, self._keys([each or 0 for each in given]), own)
        for each in given:
            require_seed(each)
        if np.ndim(seed) == 1 and len(given) != self.num_envs:
            raise InputError(f"Give one seed, or one for each of the {self.num_envs} slots.")
        super().reset(seed=int(given[0]))
        offsets = np.arange(self.num_envs, dtype=np.uint64) * np.uint64(np.ndim(seed) == 0)
        return make_key(np.array(given, np.uint64) + offsets)

    def _restart(self, mask: Bool[np.ndarray, " envs"], keys: PRNGKeyArray) -> None:
        running = self.episode, self._observations
        slots = np.argsort(~mask, kind="stable").astype(np.int32)
        self._running, self._observations = self._restart_slots(
            running, keys, slots, np.int32(mask.sum())
        )
        self._has_ended = self._has_ended & ~mask

    def _final_info(self, ended: Bool[np.ndarray, " envs"]) -> dict[str, Any]:
        observations = to_numpy(self.observation_space, self._observations)
        final = np.full(self.num_envs, None, object)
        for slot, observation in enumerate(iterate(self.observation_space, observations)):
            final[slot] = observation if ended[slot] else None
        return {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended}
