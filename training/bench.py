"""The benchmark: every chosen agent on every chosen world and shift, over the same episodes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from beliefgym.errors import InputError, require_choice, require_integer
from beliefgym.registry import World, find_world, worlds

from ..agents import make_policy
from ..agents.kit import BUDGETED_AGENTS, NETWORK_AGENTS, find_weights
from ..agents.weights import read_record
from ..envs import advance, begin
from ..envs.single import WorldEnv
from ..envs.spaces import zero_action
from ..world_models import make_key
from ..world_models.inference import Scores
from ..world_models.trees import bind
from ..world_models.xla import usable_cores
from .outputs import OnProgress, ignore_progress
from .statistics import Estimate, estimate
from .trials import Contestant

COLUMNS = ["world", "shift", "agent", "budget", "metric", *Estimate._fields]
MAX_EPISODES = 10_000
_SEED_STRIDE = 100_000

Result = TypeVar("Result")


@dataclass(frozen=True)
class BenchPlan:
    """What to run. An empty list of worlds, agents or shifts means all of them."""

    worlds: Sequence[str] = ()
    agents: Sequence[str] = ()
    shifts: Sequence[str] = ()
    budgets: Sequence[int] = ()
    """Run beside the default, for the agents that have a budget."""
    quick: bool = False
    """Fewer episodes, and unless shifts are named, only `none` and each world's first."""
    episodes: int | None = None
    seed: int = 0
    weights: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def played(self, world: World) -> int:
        return self.episodes or (world.quick_episodes if self.quick else 32)

    @property
    def timed(self) -> tuple[int, float]:
        """The most steps, and the most seconds, for which an agent is timed."""
        return (200, 1.5) if self.quick else (600, 20.0)


class Results(NamedTuple):
    table: pd.DataFrame
    """One row for each world, shift, agent, budget and metric."""
    training: dict[str, dict[str, Any]]
    """For each world whose network ran, the record of its training."""


class _Entry(NamedTuple):
    agent: str
    budget: int | None = None


_REFERENCE = _Entry("bayes")
"""Plays the episodes that all updaters replay. An oracle's actions would give the truth away."""


def run_bench(plan: BenchPlan, on_progress: OnProgress = ignore_progress) -> Results:
    require_integer("seed", plan.seed, 0, 2**31 - 1)
    if plan.episodes is not None:
        require_integer("episodes", plan.episodes, 2, MAX_EPISODES)
    chosen = [find_world(name) for name in dict.fromkeys(plan.worlds)] or list(worlds())
    if plan.weights and len(chosen) > 1:
        raise InputError("Weights belong to one world. Name it.")
    for shift in plan.shifts:
        require_choice("shift", shift, dict.fromkeys(s for w in chosen for s in w.shift_names))
    for agent in plan.agents:
        require_choice("agent", agent, dict.fromkeys(a for w in chosen for a in w.agents))

    for option, users in (("weights", NETWORK_AGENTS), ("budgets", BUDGETED_AGENTS)):
        if getattr(plan, option) and plan.agents and not set(users) & set(plan.agents):
            raise InputError(f"--{option} is for {', '.join(users)}, and none of them is to run.")

    rows, training = [], {}
    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            for world in chosen:
                bench = _WorldBench(world, plan, pool, on_progress)
                rows += [(world.name, *row) for row in bench.rows()]
                if any(entry.agent in NETWORK_AGENTS for entry in bench.entries):
                    training[world.name] = read_record(find_weights(world, plan.weights))[
                        "training"
                    ]
        finally:
            pool.shutdown(cancel_futures=True)
    return Results(pd.DataFrame(rows, columns=COLUMNS), training)


class _WorldBench:
    def __init__(
        self, world: World, plan: BenchPlan, pool: ThreadPoolExecutor, on_progress: OnProgress
    ) -> None:
        self.world, self.plan, self.pool, self.on_progress = world, plan, pool, on_progress
        usual_shifts = world.shift_names[:2] if plan.quick else world.shift_names
        self.shifts = [
            s for s in dict.fromkeys(plan.shifts or usual_shifts) if s in world.shift_names
        ]
        self.entries = [
            _Entry(agent, budget)
            for agent in dict.fromkeys(plan.agents or world.agents)
            for budget in (None, *(dict.fromkeys(plan.budgets) if agent in BUDGETED_AGENTS else ()))
            if agent in world.agents
        ]
        self.seeds = range(plan.seed * _SEED_STRIDE, plan.seed * _SEED_STRIDE + plan.played(world))

        on_progress(f"{world.name}: building", 0, 1)
        self.envs = {shift: WorldEnv(world.name, shift, **plan.options) for shift in self.shifts}
        task = WorldEnv(world.name, **plan.options).task
        self.contestants = {}
        for agent, budget in self.entries:
            weights = plan.weights if agent in NETWORK_AGENTS else None
            policy = make_policy(agent, world.name, task, budget, weights)
            self.contestants[_Entry(agent, budget)] = Contestant(policy)
        self.believers = [e for e in self.entries if self.contestants[e].policy.updater is not None]
        if self.believers and _REFERENCE not in self.contestants:
            self.contestants[_REFERENCE] = Contestant(make_policy("bayes", world.name, task))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        if not self.shifts:
            return
        # One at a time: XLA uses every core for each, and two at once take twice the memory.
        task = self.envs[self.shifts[0]].task
        episode, _ = bind(begin, task)(make_key(0))
        bind(advance, task)(episode, zero_action(task.action_space))
        compile_seconds = []
        for index, entry in enumerate(self.entries):
            self.on_progress(f"{self.world.name}: compiling", index, len(self.entries))
            compile_seconds.append(self._warm_up(entry))
        for shift in self.shifts:
            metrics = self._returns_and_beliefs(shift)
            for index, entry in enumerate(self.entries):
                self.on_progress(f"{self.world.name}, {shift}: timing", index, len(self.entries))
                metrics[entry] |= self._times(entry, shift)
                metrics[entry]["compile_s"] = estimate([compile_seconds[index]])
                for name, value in metrics[entry].items():
                    yield shift, entry.agent, str(entry.budget or "default"), name, *value

    def _run(self, doing: str, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        self.on_progress(f"{self.world.name}, {doing}", 0, len(jobs))
        results = []
        for result in self.pool.map(lambda job: job(), jobs):
            results.append(result)
            self.on_progress(f"{self.world.name}, {doing}", len(results), len(jobs))
        return results

    def _warm_up(self, entry: _Entry) -> float:
        started = time.perf_counter()
        _, record = self.contestants[entry].play(self.envs[self.shifts[0]].task, 0, steps=2)
        seconds = time.perf_counter() - started
        if entry in self.believers:
            self.contestants[entry].replay(record, 0)
        return seconds

    def _returns_and_beliefs(self, shift: str) -> dict[_Entry, dict[str, Estimate]]:
        def episode(seed: int) -> tuple[dict[_Entry, float], dict[_Entry, dict[str, Scores]]]:
            is_replayed = self.believers and seed - self.seeds[0] < len(self.seeds) / 2
            players = self.contestants if is_replayed else self.entries
            played = {e: self.contestants[e].play(self.envs[shift].task, seed) for e in players}
            scored = {
                entry: self.contestants[entry].replay(played[_REFERENCE][1], seed)
                for entry in (self.believers if is_replayed else ())
            }
            return {entry: played[entry][0] for entry in self.entries}, scored

        outcomes = self._run(f"{shift}: episodes", [partial(episode, seed) for seed in self.seeds])
        returns = {entry: [played[entry] for played, _ in outcomes] for entry in self.entries}
        return {
            entry: _return_metrics(entry, returns)
            | _belief_metrics([scored[entry] for _, scored in outcomes if entry in scored])
            for entry in self.entries
        }

    def _times(self, entry: _Entry, shift: str) -> dict[str, Estimate]:
        """Nothing else runs meanwhile."""
        times = self.contestants[entry].time_steps(
            self.envs[shift], self.seeds[0], *self.plan.timed
        )
        return {
            "ms_per_step": estimate(times, statistic=np.median),
            "ms_per_step_mean": estimate(times),
            "ms_per_step_p99": estimate(times, statistic=partial(np.percentile, q=99)),
        }


def _return_metrics(entry: _Entry, returns: Mapping[_Entry, list[float]]) -> dict[str, Estimate]:
    def scaled(own: np.ndarray, floor: np.ndarray, ceiling: np.ndarray, axis: int) -> np.ndarray:
        return (own - floor).mean(axis) / (ceiling - floor).mean(axis)

    metrics = {"return": estimate(returns[entry])}
    floor, ceiling = returns.get(_Entry("random")), returns.get(_Entry("oracle"))
    if floor and ceiling:
        metrics["scaled_return"] = estimate(returns[entry], floor, ceiling, statistic=scaled)
    if _REFERENCE in returns:
        metrics["return_over_bayes"] = estimate(np.subtract(returns[entry], returns[_REFERENCE]))
    return metrics


def _belief_metrics(episodes: list[dict[str, Scores]]) -> dict[str, Estimate]:
    """Each score averaged over the queries and, if there are several, for each query too."""
    if not episodes:
        return {}
    queries = list(episodes[0])
    values = np.array([[episode[query] for query in queries] for episode in episodes])
    metrics = {name: estimate(values[..., k].mean(1)) for k, name in enumerate(Scores._fields)}
    for index, query in enumerate(queries if len(queries) > 1 else []):
        metrics |= {
            f"{n}/{query}": estimate(values[:, index, k]) for k, n in enumerate(Scores._fields)
        }
    return metrics
