"""A whole episode as one pure function, to compile and to batch."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..agents import Policy
from ..envs import Task, advance, begin
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models.model import State
from ..world_models.trees import concatenate, repeat, select


class Trajectory(NamedTuple):
    """An episode, padded to a fixed length. Entry 0 is the reset."""

    actions: Float[Array, "steps ..."]
    """The action that led to each entry; zero for the first."""
    observations: Observation
    hidden: State
    rewards: Float[Array, " steps"]
    is_real: Bool[Array, " steps"]
    """False for the padding after the episode's end."""


def play_episode(
    task: Task, policy: Policy, world_key: PRNGKeyArray, agent_key: PRNGKeyArray, steps: int
) -> Trajectory:
    """Run an agent for at most `steps` steps."""

    def shown(hidden: State) -> State:
        return hidden if policy.sees_hidden else None

    def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], Trajectory]:
        episode, mind, last, has_ended = carry
        mind, action = policy.decide(mind, last.observations)
        episode, (observation, reward, terminated, truncated) = advance(task, episode, action)
        hidden = task.hidden(episode.state)
        mind = policy.observe(mind, action, observation, shown(hidden))
        padding = last._replace(rewards=nothing, is_real=~has_ended)
        entry = select(
            has_ended, padding, Trajectory(action, observation, hidden, reward, ~has_ended)
        )
        return (episode, mind, entry, has_ended | terminated | truncated), entry

    episode, observation = begin(task, world_key)
    hidden, nothing = task.hidden(episode.state), jnp.zeros((), jnp.float32)
    mind = policy.start(agent_key, observation, shown(hidden))
    action = jnp.asarray(zero_action(task.action_space))
    first = Trajectory(action, observation, hidden, nothing, jnp.array(True))
    _, later = jax.lax.scan(step, (episode, mind, first, jnp.array(False)), length=steps)
    return concatenate(repeat(first, 1), later)
