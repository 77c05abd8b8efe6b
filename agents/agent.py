"""An agent as an object, for a Gymnasium loop."""

import os
import secrets
from functools import cached_property, partial
from typing import Any, overload

import gymnasium
import jax
from gymnasium.vector import VectorEnv
from jaxtyping import PRNGKeyArray

from beliefgym.errors import InputError, require_integer, require_seed

from ..envs.single import WorldEnv
from ..envs.spaces import checked, to_numpy
from ..envs.task import Observation
from ..envs.vector import VectorWorldEnv
from ..world_models.inference import Updater
from ..world_models.inference.updater import Belief
from ..world_models.model import State
from ..world_models.noise import make_key
from .actor import Actor, Minded, make_actor
from .kit import make_policy
from .policy import AGENT_STREAM, Policy
from .team import Team


@partial(jax.jit, static_argnames="count")
def _sample(updater: Updater, key: PRNGKeyArray, call: int, belief: Belief, count: int) -> State:
    # Splitting and folding count alike, so small numbers would repeat the agent's own keys.
    return updater.sample(jax.random.fold_in(key, 2**16 + call), belief, count)


class Agent(Minded):
    """Call `reset` before each episode, then `act` on each observation."""

    def __init__(self, policy: Policy, seed: int | None, env: WorldEnv | None = None) -> None:
        """Only an oracle is given `env`, from which it reads the hidden state."""
        self.policy = policy
        self._env = env
        self._observation_space = policy.task.observation_space
        self._action_space = policy.task.action_space
        self._action: Any = None
        self.reset(secrets.randbits(63) if seed is None else seed)

    @cached_property
    def _actor(self) -> Actor:
        return make_actor(self.policy)

    def reset(self, seed: int | None = None) -> None:
        """Forget the belief. Without a seed, the agent's random numbers go on where they were."""
        if seed is not None:
            require_seed(seed)
            self._key = make_key(seed, AGENT_STREAM)
        elif self._mind is not None:
            self._key = self._mind.key
        self._mind, self._samplings = None, 0

    def act(self, observation: Observation, last_action: Any = None) -> Any:
        """Update the belief, then plan.

        Give `last_action` if the world was stepped with something other than what `act` returned.
        """
        observation = checked(self._observation_space, observation, "observation")
        hidden = None if self._env is None else self._env.hidden_state
        if self._mind is None:
            self._mind, self._action = self._actor.first_act(self._key, observation, hidden)
        else:
            if last_action is not None:
                self._action = checked(self._action_space, last_action, "last action")
            self._mind, self._action = self._actor.next_act(
                self._mind, self._action, observation, hidden
            )
        return to_numpy(self._action_space, self._action)

    def sample(self, count: int) -> State:
        """Equally weighted hidden states from the belief, whatever its kind, in NumPy."""
        if self._mind is None or self.policy.updater is None:
            raise InputError("The agent has no belief: it is `random`, or has not acted yet.")
        require_integer("count", count, 1, 10**7)
        self._samplings += 1
        key, call = self._mind.key, self._samplings
        return jax.device_get(_sample(self.policy.updater, key, call, self.belief, count))


_Weights = str | os.PathLike[str] | None


@overload
def make_agent(
    name: str,
    env: gymnasium.Env,
    seed: int | None = None,
    budget: int | None = None,
    weights: _Weights = None,
    network: str | None = None,
) -> Agent: ...
@overload
def make_agent(
    name: str,
    env: VectorEnv,
    seed: int | None = None,
    budget: int | None = None,
    weights: _Weights = None,
    network: str | None = None,
) -> Team: ...
def make_agent(
    name: str,
    env: gymnasium.Env | VectorEnv,
    seed: int | None = None,
    budget: int | None = None,
    weights: _Weights = None,
    network: str | None = None,
) -> Agent | Team:
    """An agent for an environment, or one for each slot of a vector. It is not told of any shift.

    `budget` sets the effort of `bayes`, `hybrid` and `point`. `weights` is a file or a training
    run for `amortized`, `hybrid` and `ppo`, and `network` is what that run was given, if anything.
    """
    ours = getattr(env, "unwrapped", None)
    if not isinstance(ours, WorldEnv | VectorWorldEnv):
        raise InputError(
            "make_agent needs what gymnasium.make gives for a beliefgym world, or make_vec in its "
            f"default mode, and not {env!r}."
        )
    policy = make_policy(name, ours.world.name, ours.nominal_task, budget, weights, network)
    if isinstance(ours, VectorWorldEnv):
        return Team(policy, seed, ours)
    return Agent(policy, seed, ours if policy.sees_hidden else None)
