"""Whole episodes as single compiled functions: playing them, and scoring beliefs on them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..agents import Mind, Policy
from ..envs import Task, advance, begin
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models.inference import Scores, score_belief
from ..world_models.model import State
from ..world_models.trees import concatenate, select, take

SCORE_SAMPLES = 128
SCORED_STEPS = 50
"""In a longer episode, beliefs are scored on about this many evenly spaced steps."""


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
    task: Task,
    policy: Policy,
    world_key: PRNGKeyArray,
    agent_key: PRNGKeyArray,
    steps: int,
    batched: bool = False,
) -> Trajectory:
    """Run an agent for at most `steps` steps.

    Say `batched` under `vmap`, where the branch that skips an ended episode's remaining steps would
    save nothing and would copy the whole policy for each episode.
    """

    def shown(hidden: State) -> State:
        return hidden if policy.sees_hidden else None

    def step(carry: tuple[Any, ...]) -> tuple[tuple[Any, ...], Trajectory]:
        episode, mind, last, _ = carry
        mind, action = policy.decide(mind, last.observations)
        episode, (observation, reward, terminated, truncated) = advance(task, episode, action)
        hidden = task.hidden(episode.state)
        mind = policy.observe(mind, action, observation, shown(hidden))
        entry = Trajectory(action, observation, hidden, reward, jnp.array(True))
        return (episode, mind, entry, terminated | truncated), entry

    def pad(carry: tuple[Any, ...]) -> tuple[tuple[Any, ...], Trajectory]:
        return carry, carry[2]._replace(rewards=nothing, is_real=jnp.array(False))

    def step_or_pad(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], Trajectory]:
        has_ended = carry[3]
        if batched:
            return select(has_ended, pad(carry), step(carry))
        return jax.lax.cond(has_ended, pad, step, carry)

    episode, observation = begin(task, world_key)
    hidden, nothing = task.hidden(episode.state), jnp.zeros((), jnp.float32)
    mind = policy.start(agent_key, observation, shown(hidden))
    action = jnp.asarray(zero_action(task.action_space))
    first = Trajectory(action, observation, hidden, nothing, jnp.array(True))
    _, later = jax.lax.scan(step_or_pad, (episode, mind, first, jnp.array(False)), length=steps)
    return concatenate(jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], first), later)


def replay_episode(policy: Policy, key: PRNGKeyArray, recorded: Trajectory) -> dict[str, Scores]:
    """An updater's mean scores on each query, over an episode that someone else played."""
    updater, queries = policy.updater, policy.task.model.queries
    assert updater is not None
    agent_key, score_key, phase_key = jax.random.split(key, 3)
    length = len(recorded.is_real)
    # A random phase gives every step, the first included, the same chance of being scored.
    stride = max(1, length // SCORED_STEPS)
    phase = jax.random.randint(phase_key, (), 0, stride)
    is_scored = recorded.is_real & (jnp.arange(length) % stride == phase % recorded.is_real.sum())

    def score(mind: Mind, index: Array) -> dict[str, Scores]:
        sample_key, *keys = jax.random.split(jax.random.fold_in(score_key, index), 1 + len(queries))
        samples = updater.sample(sample_key, mind.belief, SCORE_SAMPLES)
        truth = take(recorded.hidden, index)
        return {
            name: score_belief(key, query, samples, truth)
            for key, (name, query) in zip(keys, queries.items(), strict=True)
        }

    def seen_at(index: Any) -> tuple[Observation, State]:
        entry = take(recorded, index)
        return entry.observations, entry.hidden if policy.sees_hidden else None

    unscored = {name: Scores(*jnp.zeros(len(Scores._fields))) for name in queries}

    def step(mind: Mind, index: Array) -> tuple[Mind, dict[str, Scores]]:
        scores = jax.lax.cond(is_scored[index], lambda: score(mind, index), lambda: unscored)
        return jax.lax.cond(
            index + 1 < recorded.is_real.sum(),
            lambda: policy.observe(mind, recorded.actions[index + 1], *seen_at(index + 1)),
            lambda: mind,
        ), scores

    _, scores = jax.lax.scan(step, policy.start(agent_key, *seen_at(0)), jnp.arange(length))
    return jax.tree.map(lambda by_step: by_step.sum() / is_scored.sum(), scores)
