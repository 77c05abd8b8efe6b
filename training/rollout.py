"""A whole episode as one pure function, to compile and to batch."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..agents import Mind, Policy
from ..agents.updaters import Amortized
from ..envs import Episode, Task, advance, begin
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models.model import State
from ..world_models.trees import concatenate, repeat, select
from ..world_models.xla import unbatched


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
    """Run an agent for at most `steps` steps.

    Under `jax.vmap` on a CPU, inference and heavy worlds go one episode at a time, so that their
    early exits save time and an episode costs nothing once it has ended. A network stays batched.
    """
    is_costly = task.is_heavy or not policy.suits_batches
    is_alone = is_costly and not isinstance(policy.updater, Amortized)
    play = partial(_play, steps, is_alone)
    return (unbatched(play) if is_alone else play)(task, policy, world_key, agent_key)


def _play(
    steps: int,
    stops_at_end: bool,
    task: Task,
    policy: Policy,
    world_key: PRNGKeyArray,
    agent_key: PRNGKeyArray,
) -> Trajectory:
    def shown(hidden: State) -> State:
        return hidden if policy.sees_hidden else None

    def advanced(episode: Episode, mind: Mind, last: Trajectory) -> tuple[Any, ...]:
        mind, action = policy.decide(mind, last.observations)
        episode, (observation, reward, terminated, truncated) = advance(task, episode, action)
        hidden = task.hidden(episode.state)
        mind = policy.observe(mind, action, observation, shown(hidden))
        entry = Trajectory(action, observation, hidden, reward, jnp.array(True))
        return episode, mind, entry, terminated | truncated

    def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], Trajectory]:
        episode, mind, last, has_ended = carry
        go_on = partial(advanced, episode, mind, last)
        episode, mind, entry, ends = (
            jax.lax.cond(has_ended, lambda: carry, go_on) if stops_at_end else go_on()
        )
        entry = select(has_ended, last._replace(rewards=nothing, is_real=jnp.array(False)), entry)
        return (episode, mind, entry, has_ended | ends), entry

    episode, observation = begin(task, world_key)
    hidden, nothing = task.hidden(episode.state), jnp.zeros((), jnp.float32)
    mind = policy.start(agent_key, observation, shown(hidden))
    action = jnp.asarray(zero_action(task.action_space))
    first = Trajectory(action, observation, hidden, nothing, jnp.array(True))
    _, later = jax.lax.scan(step, (episode, mind, first, jnp.array(False)), length=steps)
    return concatenate(repeat(first, 1), later)
