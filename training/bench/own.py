"""A user's own agent, written in whatever they like, as a contestant."""

import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from beliefgym.errors import InputError
from beliefgym.registry import load_users

from ...envs.single import WorldEnv
from .trials import SCORE_SAMPLES, Moment, Replay, Scorer, is_scored, time_steps


def load_agent(target: str) -> Callable[[WorldEnv], Any]:
    maker = load_users("agent", target)
    if not callable(maker):
        raise InputError(f"The agent {target} must be a class, or a function of the environment.")
    return maker


class OwnContestant:
    """One instance plays every episode, one at a time, so it need not be safe among threads."""

    def __init__(self, target: str, make_env: Callable[[str], WorldEnv]) -> None:
        self._target, self._make_env, self._lock = target, make_env, threading.Lock()
        # The agent gets an environment of its own, which knows of no shift and no episode.
        unshifted = make_env("none")
        self._agent, self._scorer = load_agent(target)(unshifted), Scorer(unshifted.task)
        if not callable(getattr(self._agent, "act", None)):
            raise InputError(f"The agent {target} has no method act(observation).")
        self.has_belief = hasattr(self._agent, "sample")
        if self.has_belief and not _takes(self._agent.act, "last_action"):
            raise InputError(f"{target} has sample(), so its act() must also take last_action.")

    def reset(self, seed: int) -> None:
        if (reset := getattr(self._agent, "reset", None)) is not None:
            reset(**({"seed": seed} if _takes(reset, "seed") else {}))

    def act(self, observation: Any) -> Any:
        return self._agent.act(observation)

    def episode_return(self, shift: str, seed: int, steps: int | None = None) -> float:
        env, total = self._make_env(shift), 0.0
        with self._lock:
            observation, _ = env.reset(seed=seed)
            self.reset(seed)
            for _ in range(steps or env.task.horizon):
                try:
                    observation, reward, terminated, _, _ = env.step(self.act(observation))
                except InputError as error:
                    raise InputError(f"From the agent {self._target}: {error}") from None
                total += reward
                if terminated:
                    break
        return total

    def replay(self, record: list[Moment], seed: int) -> Replay:
        def scored() -> Iterator[Any]:
            self.reset(seed)
            for step, moment in enumerate(record):
                observation, action = jax.tree.map(np.array, (moment.observation, moment.action))
                self._agent.act(observation, last_action=action)
                if is_scored(step, len(record), seed):
                    yield self._scorer(seed, step, self._samples(moment.hidden), moment)

        with self._lock:
            return Replay.of(list(scored()), [], len(record))

    def times(self, shift: str, seed: int, steps: int, seconds: float) -> np.ndarray:
        with self._lock:
            return time_steps(self, self._make_env(shift), seed, steps, seconds)

    def _samples(self, truth: Any) -> Any:
        samples = self._agent.sample(SCORE_SAMPLES)
        wanted = jax.tree.map(lambda leaf: (SCORE_SAMPLES, *np.shape(leaf)), truth)
        if (shapes := jax.tree.map(np.shape, samples)) != wanted:
            raise InputError(
                f"{self._target}'s samples must have the shapes {wanted}, not {shapes}."
            )
        return jax.tree.map(lambda leaf, true: np.asarray(leaf, true.dtype), samples, truth)


def _takes(method: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(method).parameters
