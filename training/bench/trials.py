"""The three measurements of an agent: its return, its belief and its time.

All three step one episode at a time through the functions that `Agent.act` compiles. So each
agent is compiled once, and an updater's early exits save real time, as they would not in a batch.
"""

import math
import time
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp
from jaxtyping import Array, Float, PRNGKeyArray

from ...agents import Agent, Mind, Policy
from ...agents.actor import make_actor
from ...agents.policy import AGENT_STREAM
from ...envs import Task
from ...envs.single import WorldEnv
from ...envs.spaces import zero_action
from ...envs.stepping import Stepper
from ...envs.task import Observation
from ...world_models import make_key
from ...world_models.inference import Scores, score_belief
from ...world_models.inference.scores import energy_distance
from ...world_models.model import State
from ...world_models.noise import key_words
from ...world_models.queries import Answer
from ...world_models.trees import bind, take

SCORE_SAMPLES = 1024
SCORED_STEPS = 48
"""In a longer episode, beliefs are scored on about this many evenly spaced steps."""
BINS = 10

_FEWEST_TIMED, _COMPARED_SAMPLES, _WEIGHED_SAMPLES = 4, 128, 8
_REPLAY_STREAM, _SCORE_STREAM, _SAMPLE_STREAM = 4, 5, 6


class Moment(NamedTuple):
    """One step of a recorded episode."""

    action: Array | None
    """The action that led here."""
    observation: Observation
    hidden: State


class Followed(NamedTuple):
    minds: dict[int, Mind]
    """At the steps that are scored."""
    log_evidences: list[Array]
    """At every step."""


class Judgement(NamedTuple):
    """Of a belief at one step, by query."""

    scores: dict[str, Scores]
    answers: dict[str, Answer]
    """A few of its samples', to compare with another belief's."""
    misfit: Float[Array, ""]
    """Minus the log of the reading's mean likelihood under a few samples, or NaN."""


class Replay(NamedTuple):
    """Of a belief over one episode. Each array's first axis is the scored steps."""

    judged: Judgement
    surprises: Float[np.ndarray, " steps"]
    """Minus the log-evidence at every step; or where the updater gives none, the misfits."""
    steps: int

    @classmethod
    def of(cls, judgements: list[Judgement], log_evidences: list[Any], steps: int) -> Self:
        judged = jax.tree.map(lambda *by_step: np.stack(by_step), *jax.device_get(judgements))
        surprises = -np.array(jax.device_get(log_evidences))
        return cls(judged, surprises if surprises.any() else judged.misfit, steps)

    def figures(self) -> dict[str, Any]:
        """As JSON: each query's mean scores, the ranks' histograms, and the episode's surprise."""
        scores = self.judged.scores
        means = {
            query: {name: float(getattr(each, name).mean()) for name in Scores._fields[:3]}
            for query, each in scores.items()
        }
        figures: dict[str, Any] = {"scores": means, "steps": self.steps}
        for name in Scores._fields[3:]:
            ranks = np.concatenate([getattr(each, name) for each in scores.values()])
            figures[name] = (np.histogram(ranks, BINS, (0, 1))[0] / len(ranks)).tolist()
        if not np.isnan(self.surprises).all():
            ordered = np.sort(np.nan_to_num(self.surprises, nan=1e9).clip(-1e9, 1e9))
            figures["surprise"] = float(ordered[-math.ceil(len(ordered) / 10) :].mean())
        return figures


def is_scored(step: int, steps: int, seed: int) -> bool:
    """The phase goes round with the seed, so every step is as likely to be scored as any other."""
    stride = max(1, round(steps / SCORED_STEPS))
    return step % stride == seed % stride


def _judge(task: Task, key: PRNGKeyArray, step: int, samples: State, moment: Moment) -> Judgement:
    queries = task.model.queries
    order_key, *keys = jax.random.split(jax.random.fold_in(key, step), 1 + len(queries))
    scores = {
        name: score_belief(key, query, samples, moment.hidden)
        for key, (name, query) in zip(keys, queries.items(), strict=True)
    }
    few = jax.random.permutation(order_key, SCORE_SAMPLES)[:_COMPARED_SAMPLES]
    answers = {name: query.read(samples)[:, few] for name, query in queries.items()}
    evidence = task.evidence(moment.observation, moment.action)  # type: ignore[arg-type]
    try:
        fits = task.model.log_likelihoods(take(samples, few[:_WEIGHED_SAMPLES]), evidence)
        misfit = math.log(_WEIGHED_SAMPLES) - logsumexp(fits)
    except NotImplementedError:
        misfit = np.nan
    return Judgement(scores, answers, misfit)  # type: ignore[arg-type]


def _distance(task: Task, ours: dict[str, Answer], theirs: dict[str, Answer]) -> Array:
    each = [energy_distance(q, ours[name], theirs[name]) for name, q in task.model.queries.items()]
    return jnp.stack(each).mean()


class Scorer:
    """One compilation serves every agent of a world."""

    def __init__(self, task: Task) -> None:
        self._judge, self._distance = bind(_judge, task), bind(_distance, task)
        self._no_action = zero_action(task.action_space)

    def __call__(self, seed: int, step: int, samples: State, moment: Moment) -> Judgement:
        moment = moment if step else moment._replace(action=self._no_action)
        return self._judge(make_key(seed, _SCORE_STREAM), step, samples, moment)

    def distance(self, ours: Replay, theirs: Replay) -> float:
        """The energy distance between two beliefs, averaged over the steps and the queries."""
        pair = ours.judged.answers, theirs.judged.answers
        steps = range(len(ours.judged.misfit))
        return float(np.mean([self._distance(*take(pair, step)) for step in steps]))


def _samples(policy: Policy, key: PRNGKeyArray, step: int, mind: Mind) -> State:
    assert policy.updater is not None
    return policy.updater.sample(jax.random.fold_in(key, step), mind.belief, SCORE_SAMPLES)


class Contestant:
    """A policy with its compiled functions. Its methods may be called from several threads."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.has_belief = policy, policy.updater is not None
        self._actor = make_actor(policy)
        self._samples, self._scorer = bind(_samples, policy), Scorer(policy.task)

    def play(self, task: Task, seed: int, steps: int | None = None) -> tuple[float, list[Moment]]:
        """The return and the record of the episode that `env.reset(seed=seed)` begins."""
        stepper = Stepper(task)
        packed = stepper.begin(key_words(seed))
        record = [Moment(None, packed.timestep.observation, task.hidden(packed.state))]
        mind, action = self._actor.first_act(make_key(seed, AGENT_STREAM), *self._seen(record[0]))
        total = 0.0
        while True:
            packed = stepper.advance(packed, action)
            observation, reward, terminated, truncated = packed.timestep
            total += float(reward)
            record.append(Moment(action, observation, task.hidden(packed.state)))
            if terminated or truncated or len(record) > (steps or task.horizon):
                return total, jax.device_get(record)
            mind, action = self._actor.next_act(mind, action, *self._seen(record[-1]))

    def follow(self, record: list[Moment], seed: int, stream: int = 0) -> Followed:
        """Its belief over an episode that another agent played. Streams are independent."""
        key = make_key(seed, _REPLAY_STREAM + 16 * stream)
        mind, followed = self._actor.start(key, *self._seen(record[0])), Followed({}, [])
        for step, moment in enumerate(record):
            if step:
                mind = self._actor.observe(mind, moment.action, *self._seen(moment))
            followed.log_evidences.append(mind.report.log_evidence)
            if is_scored(step, len(record), seed):
                followed.minds[step] = mind
        return followed

    def replay(
        self, record: list[Moment], seed: int, stream: int = 0, followed: Followed | None = None
    ) -> Replay:
        """The scores of that belief. `followed` may come from an agent with the same updater."""
        minds, log_evidences = followed or self.follow(record, seed, stream)
        key = make_key(seed, _SAMPLE_STREAM + 16 * stream)
        judgements = [
            jax.device_get(self._scorer(seed, step, self._samples(key, step, mind), record[step]))
            for step, mind in minds.items()
        ]
        return Replay.of(judgements, log_evidences, len(record))

    def agent(self, env: WorldEnv, seed: int) -> Agent:
        return Agent(self.policy, seed, env if self.policy.sees_hidden else None)

    def _seen(self, moment: Moment) -> tuple[Observation, State]:
        return moment.observation, moment.hidden if self.policy.sees_hidden else None


def time_steps(
    agent: Any, env: WorldEnv, seed: int, steps: int, seconds: float
) -> Float[np.ndarray, " steps"]:
    """Milliseconds for each of `steps` calls of `agent.act`, episodes' first included.

    A slow agent is stopped once it has had `seconds`, and at least a few calls.
    """
    observation, _ = env.reset(seed=seed)
    agent.reset(seed)
    for _ in range(2):
        agent.act(observation)
    agent.reset(seed)
    times, deadline = [], math.inf
    while len(times) < steps and (len(times) < _FEWEST_TIMED or time.perf_counter() < deadline):
        started = time.perf_counter()
        action = agent.act(observation)
        times.append(1e3 * (time.perf_counter() - started))
        observation, _, terminated, truncated, _ = env.step(action)
        # Counted from here, since the world's first step may have had to compile.
        deadline = min(deadline, time.perf_counter() + seconds)
        if terminated or truncated:
            observation, _ = env.reset()
            agent.reset(seed + len(times))
    return np.array(times)
