"""An agent for each slot of a vector environment, all stepped by one compiled function."""

import secrets
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from beliefgym.errors import require_seed

from ..envs.spaces import checked, to_numpy, zero_action
from ..envs.task import Observation
from ..envs.vector import VectorWorldEnv
from ..world_models.model import State
from ..world_models.noise import make_key
from ..world_models.trees import bind
from .actor import Minded, act
from .policy import AGENT_STREAM, Mind, Policy


def _act_in_slot(
    policy: Policy,
    is_fresh: Bool[Array, ""],
    mind: Mind,
    action: Array,
    observation: Observation,
    hidden: State,
) -> tuple[Mind, Array]:
    opened = jax.lax.cond(
        is_fresh, partial(policy.opening, mind.key, observation, hidden), lambda: mind
    )
    return act(policy, opened, is_fresh, action, observation, hidden)


def _act_in_all(policy: Policy, *slots: Any) -> tuple[Mind, Array]:
    one = partial(_act_in_slot, policy)
    if policy.suits_batches:
        return jax.vmap(one)(*slots)
    return jax.lax.map(lambda slot: one(*slot), slots)


def _blank_minds(policy: Policy, keys: PRNGKeyArray, *seen: Any) -> Mind:
    shapes = jax.eval_shape(jax.vmap(policy.opening), keys, *seen)
    return jax.tree.map(jnp.zeros_like, shapes)._replace(key=keys)


class Team(Minded):
    """Call `act` on each batch of observations. A belief starts afresh when its episode does.

    Beliefs, plans and reports have the slots on their first axis.
    Slot i with seed s draws the random numbers of a single agent with seed s + i.
    """

    def __init__(self, policy: Policy, seed: int | None, envs: VectorWorldEnv) -> None:
        self.policy, self._envs = policy, envs
        self._actions = np.stack([zero_action(policy.task.action_space)] * envs.num_envs)
        self.reset(secrets.randbits(62) if seed is None else seed)

    @cached_property
    def _act(self) -> Any:
        return bind(_act_in_all, self.policy)

    def reset(self, seed: int | None = None) -> None:
        """Forget every belief. Without a seed, the random numbers go on where they were."""
        if seed is not None:
            require_seed(seed)
            slots = np.arange(self._envs.num_envs, dtype=np.uint64)
            self._keys = make_key(np.uint64(seed) + slots, AGENT_STREAM)
        elif self._mind is not None:
            self._keys = self._mind.key
        self._mind = None

    def act(self, observations: Observation, last_actions: Any = None) -> Any:
        """Give `last_actions` if the worlds were stepped with others than `act` returned."""
        envs = self._envs
        observations = checked(envs.observation_space, observations, "batch of observations")
        seen = observations, envs.hidden_state if self.policy.sees_hidden else None
        if last_actions is not None:
            self._actions = checked(envs.action_space, last_actions, "batch of last actions")
        is_fresh = (np.asarray(envs.episode.steps) == 0) | (self._mind is None)
        minds = self._mind or bind(_blank_minds, self.policy)(self._keys, *seen)
        self._mind, self._actions = self._act(is_fresh, minds, self._actions, *seen)
        return to_numpy(envs.action_space, self._actions)
