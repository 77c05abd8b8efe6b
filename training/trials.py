"""The three measurements of an agent: its return, its belief and its time.

All three step one episode at a time through the functions that `Agent.act` compiles. So each
agent is compiled once, and an updater's early exits save real time, as they would not in a batch.
"""

import time
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..agents import Agent, Mind, Policy
from ..agents.actor import make_actor
from ..agents.agent import AGENT_STREAM
from ..envs import Task, advance, begin
from ..envs.single import WorldEnv
from ..envs.task import Observation
from ..world_models import make_key
from ..world_models.inference import Scores, score_belief
from ..world_models.model import State
from ..world_models.trees import bind

SCORE_SAMPLES = 1024
SCORED_STEPS = 48
"""In a longer episode, beliefs are scored on about this many evenly spaced steps."""

_FEWEST_TIMED = 4
_REPLAY_STREAM, _SCORE_STREAM = 4, 5


class Moment(NamedTuple):
    """One step of a recorded episode."""

    action: Array | None
    """The action that led here."""
    observation: Observation
    hidden: State


def _score(
    policy: Policy, key: PRNGKeyArray, step: int, mind: Mind, truth: State
) -> dict[str, Scores]:
    assert policy.updater is not None
    queries = policy.task.model.queries
    sample_key, *keys = jax.random.split(jax.random.fold_in(key, step), 1 + len(queries))
    samples = policy.updater.sample(sample_key, mind.belief, SCORE_SAMPLES)
    return {
        name: score_belief(key, query, samples, truth)
        for key, (name, query) in zip(keys, queries.items(), strict=True)
    }


class Contestant:
    """A policy with its compiled functions. Its methods may be called from several threads."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._actor = make_actor(policy)
        self._score = bind(_score, policy)

    def play(self, task: Task, seed: int, steps: int | None = None) -> tuple[float, list[Moment]]:
        """The return and the record of the episode that `env.reset(seed=seed)` begins."""
        step = bind(advance, task)
        episode, observation = bind(begin, task)(make_key(seed))
        record = [Moment(None, observation, task.hidden(episode.state))]
        mind, action = self._actor.first_act(make_key(seed, AGENT_STREAM), *self._seen(record[0]))
        total = 0.0
        while True:
            episode, (observation, *outcome) = step(episode, action)
            reward, terminated, truncated = map(np.asarray, outcome)
            total += float(reward)
            record.append(Moment(action, observation, task.hidden(episode.state)))
            if terminated or truncated or len(record) > (steps or task.horizon):
                return total, jax.device_get(record)
            mind, action = self._actor.next_act(mind, action, *self._seen(record[-1]))

    def replay(self, record: list[Moment], seed: int) -> dict[str, Scores]:
        """The belief's mean scores on each query, over an episode that another agent played."""
        # The phase goes round with the seed, so every step is as likely to be scored as any other.
        stride = max(1, round(len(record) / SCORED_STEPS))
        score_key, scores = make_key(seed, _SCORE_STREAM), []
        mind = self._actor.start(make_key(seed, _REPLAY_STREAM), *self._seen(record[0]))
        for step, moment in enumerate(record):
            if step:
                mind = self._actor.observe(mind, moment.action, *self._seen(moment))
            if step % stride == seed % stride:
                scores.append(self._score(score_key, step, mind, moment.hidden))
        return jax.tree.map(lambda *by_step: np.mean(by_step), *jax.device_get(scores))

    def time_steps(
        self, env: WorldEnv, seed: int, steps: int, seconds: float
    ) -> Float[np.ndarray, " steps"]:
        """Milliseconds for each of `steps` calls of `Agent.act`, episodes' first included.

        A slow agent is stopped once it has had `seconds`, and at least a few calls.
        """
        agent = Agent(self.policy, seed, env if self.policy.sees_hidden else None)
        observation, _ = env.reset(seed=seed)
        for _ in range(2):
            agent.act(observation)
        agent.reset()
        times, deadline = [], time.perf_counter() + seconds
        while len(times) < steps and (len(times) < _FEWEST_TIMED or time.perf_counter() < deadline):
            started = time.perf_counter()
            action = agent.act(observation)
            times.append(1e3 * (time.perf_counter() - started))
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                observation, _ = env.reset()
                agent.reset()
        return np.array(times)

    def _seen(self, moment: Moment) -> tuple[Observation, State]:
        return moment.observation, moment.hidden if self.policy.sees_hidden else None
