"""What a benchmark is asked to run, and who then meets what in each world."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from beliefgym import __version__
from beliefgym.errors import InputError, require_choice, require_integer
from beliefgym.registry import World, find_world, worlds

from ...agents.kit import BUDGETED_AGENTS, MAX_BUDGET, NETWORK_AGENTS, TRAINED_AGENTS, make_policy
from ...agents.weights import read_record, trained_agent, weights_file
from ...envs import make_task
from ...envs.shifts import is_gradual, parse_shift
from .own import load_agent

MAX_EPISODES = 10_000
SEVERITIES = 0.25, 0.5, 0.75
RANDOMISED = "randomised"
SWEEPS = "budgets", "severities", "ppo", RANDOMISED, "training"
_SEED_STRIDE = 100_000
_TRAINING_SWEEP = [(share, seed) for share in (1 / 16, 1 / 4, 1) for seed in range(3)] + [(4, 0)]


@dataclass(frozen=True)
class BenchPlan:
    """What to run. An empty list of worlds, agents or shifts means all of them."""

    worlds: Sequence[str] = ()
    agents: Sequence[str] = ()
    """Names, or `module:Class` for your own."""
    shifts: Sequence[str] = ()
    budgets: Sequence[int] = ()
    """Run beside the default, for the agents that have a budget."""
    quick: bool = False
    """Fewer episodes; and unless they are named, only the first world, `none` and one shift."""
    full: bool = False
    """Every sweep, with twice the episodes."""
    sweeps: Sequence[str] = ()
    """Some of `SWEEPS`."""
    episodes: int | None = None
    seed: int = 0
    weights: Sequence[Path] = ()
    """Training runs. One network takes the shipped one's place, and several run beside it."""
    network: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def has(self, sweep: str) -> bool:
        return self.full or sweep in self.sweeps

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(json.dumps(vars(self), default=str))

    def fingerprint(self) -> dict[str, Any]:
        """All that the figures depend on."""
        files = [weights_file(Path(path)) for path in self.weights]
        files += [Path(v) for v in self.options.values() if isinstance(v, str | Path)]
        for target in (*self.worlds, *self.agents, self.network or ""):
            module = ":" in target and sys.modules.get(target.partition(":")[0])
            files.append(Path(getattr(module, "__file__", None) or ""))
        hashes = {
            f"the content of {file.absolute()}": hashlib.sha256(file.read_bytes()).hexdigest()[:16]
            for file in files
            if os.path.isfile(file)  # noqa: PTH113, as a campus's own text is too long for a path
        }
        # An option's file may name others, as a map names its image.
        for world in self.worlds if self.options else ():
            hashes[f"the settings of {world}"] = str(make_task(world, **self.options).settings)
        return self.settings | hashes | {"version": __version__}


class Entry(NamedTuple):
    agent: str
    label: str = "default"
    """What the table's `budget` says."""
    budget: int | None = None
    weights: str | None = None
    network: str | None = None
    meets_shifts: bool = True

    @property
    def key(self) -> str:
        return f"{self.agent} {self.label}"


BAYES = Entry("bayes")
"""Plays the episodes that all updaters replay. An oracle's actions would give the truth away."""


class Schooling(NamedTuple):
    """A training run that the benchmark makes for itself."""

    folder: str
    agent: str
    seed: int
    rounds: int | None = None
    shifts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contest:
    """One world's part of a plan. It holds only names, so that it can be sent to a worker."""

    world: str
    options: Mapping[str, Any]
    entries: tuple[Entry, ...]
    shifts: tuple[str, ...]
    seeds: range
    referenced: int
    """How many unshifted episodes are also replayed by a long run of inference."""
    timed: tuple[int, float]
    """The most steps, and the most seconds, for which an agent is timed under each shift."""
    schooling: tuple[Schooling, ...]

    def under(self, shift: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.meets_shifts or shift == "none"]

    def trains(self, entry: Entry) -> bool:
        return any(entry.weights == run.folder for run in self.schooling)


def contests(plan: BenchPlan, out: Path | None) -> list[Contest]:
    """Refuses a plan that cannot be run, before any of it is."""
    require_integer("seed", plan.seed, 0, 2**31 - 1)
    if plan.episodes is not None:
        require_integer("episodes", plan.episodes, 2, MAX_EPISODES)
    for budget in plan.budgets:
        require_integer("budget", budget, 1, MAX_BUDGET)
    for sweep in plan.sweeps:
        require_choice("sweep", sweep, SWEEPS)
    if plan.full and plan.quick:
        raise InputError("A benchmark cannot be both full and quick.")
    if out is None and any(map(plan.has, SWEEPS[2:])):
        raise InputError("A benchmark that trains needs a folder to train in.")
    usual = [world.name for world in worlds()][: 1 if plan.quick else None]
    chosen = {name: find_world(name) for name in plan.worlds or usual}
    if (plan.weights or plan.network) and len(chosen) > 1:
        raise InputError("Weights belong to one world. Name it.")
    if plan.network and not plan.weights:
        raise InputError("--network needs --weights: the run that trained that network.")
    for shift in plan.shifts:
        known = dict.fromkeys(name for world in chosen.values() for name in world.shift_names)
        require_choice("shift", shift.partition(":")[0], known)
    for agent in plan.agents:
        if ":" in agent:
            load_agent(agent)
        else:
            require_choice(
                "agent", agent, dict.fromkeys(a for w in chosen.values() for a in w.agents)
            )
    for option, users in (("weights", TRAINED_AGENTS), ("budgets", BUDGETED_AGENTS)):
        if getattr(plan, option) and plan.agents and not set(users) & set(plan.agents):
            raise InputError(f"--{option} is for {', '.join(users)}, and none of them is to run.")
    found = [_contest(name, world, plan, out) for name, world in chosen.items()]
    if not (runnable := [contest for contest in found if contest.shifts and contest.entries]):
        raise InputError("No world has both one of those agents and one of those shifts.")
    return runnable


def _contest(name: str, world: World, plan: BenchPlan, out: Path | None) -> Contest:
    task, usual = make_task(name, **plan.options), world.shift_names[: 2 if plan.quick else None]
    shifts = [
        s for s in dict.fromkeys(plan.shifts or usual) if s.partition(":")[0] in world.shift_names
    ]
    for shift in shifts:
        make_task(name, shift, **plan.options)
    if plan.has("severities"):
        whole = [s for s in shifts if s != "none" and parse_shift(world, s)[1] == 1]
        gradual = [s for s in whole if is_gradual(task, make_task(name, s, **plan.options))]
        shifts += [f"{s.partition(':')[0]}:{severity}" for s in gradual for severity in SEVERITIES]

    agents = [
        a for a in dict.fromkeys(plan.agents or world.agents) if a in world.agents or ":" in a
    ]
    entries, schooling = _entries(world, plan, agents), []
    for path in plan.weights:
        if str(Path(path).absolute()) not in [entry.weights for entry in entries]:
            raise InputError(f"None of the agents that are to run uses the weights in {path}.")
    for entry in entries:
        if ":" not in entry.agent and (plan.options or plan.budgets or plan.weights):
            make_policy(entry.agent, world.name, task, entry.budget, entry.weights, entry.network)
    if out is not None:
        for entry, run in _schooled(world, plan, agents, out.absolute() / "networks" / world.name):
            if entry.key not in [other.key for other in entries]:
                entries, schooling = [*entries, entry], [*schooling, run]
    if shifts and "none" not in shifts and not all(entry.meets_shifts for entry in entries):
        shifts.insert(0, "none")
    count = plan.episodes or (
        world.quick_episodes if plan.quick else world.episodes * (1 + plan.full)
    )
    return Contest(
        name,
        dict(plan.options),
        tuple(entries),
        tuple(dict.fromkeys(shifts)),
        range(plan.seed * _SEED_STRIDE, plan.seed * _SEED_STRIDE + count),
        referenced=0 if plan.quick else 8 if plan.full else 2,
        timed=(200, 1.5) if plan.quick else (600, 20.0 if plan.full else 2.0),
        schooling=tuple(schooling),
    )


def _entries(world: World, plan: BenchPlan, agents: list[str]) -> list[Entry]:
    """Agents that need weights and have none are left out, unless they were asked for."""
    kit, runs = world.load("kit"), {"amortized": [], "ppo": []}
    for path in dict.fromkeys(Path(path).absolute() for path in plan.weights):
        runs[trained_agent(read_record(weights_file(path)))].append(path)

    entries = []
    for agent in agents:
        paths = runs["ppo" if agent == "ppo" else "amortized"] if agent in TRAINED_AGENTS else []
        network = plan.network if agent in NETWORK_AGENTS else None
        is_ready = agent not in TRAINED_AGENTS or (agent != "ppo" and kit.shipped_weights)
        usual = []
        if len(paths) == 1:
            usual, paths = [Entry(agent, weights=str(paths[0]), network=network)], []
        elif is_ready or (plan.agents and not paths and not plan.has(agent)):
            usual = [Entry(agent)]
        entries += usual
        if agent != "hybrid" or not usual:
            labels = [f"run {p.name}" if p.name.isdigit() else p.name for p in paths]
            labels = labels if len(set(labels)) == len(labels) else list(map(str, paths))
            entries += [
                Entry(agent, label, weights=str(path), network=network)
                for label, path in zip(labels, paths, strict=True)
            ]
        if usual and agent in BUDGETED_AGENTS:
            swept = kit.budgets if plan.has("budgets") and agent != "point" else ()
            entries += [
                usual[0]._replace(
                    label=str(budget), budget=budget, meets_shifts=budget in plan.budgets
                )
                for budget in dict.fromkeys([*plan.budgets, *swept])
            ]
    return entries


def _schooled(
    world: World, plan: BenchPlan, agents: list[str], folder: Path
) -> list[tuple[Entry, Schooling]]:
    kit, runs = world.load("kit"), []

    def add(label: str, agent: str, seed: int, meets_shifts: bool = True, **how: Any) -> None:
        path = str(folder / f"{agent}-{label}".replace(", seed ", "-"))
        entry = Entry(agent, label, weights=path, meets_shifts=meets_shifts)
        runs.append((entry, Schooling(path, agent, plan.seed + seed, **how)))

    if plan.has("ppo") and "ppo" in agents:
        add("default", "ppo", 0)
    if plan.has(RANDOMISED) and "amortized" in agents and len(world.shifts) > 1:
        add(RANDOMISED, "amortized", 0, shifts=tuple(world.shifts)[1:])
    if plan.has("training") and "amortized" in agents and kit.sweeps_training:
        for share, seed in _TRAINING_SWEEP:
            rounds = max(1, round(share * kit.training.rounds))
            add(f"{rounds} rounds, seed {seed}", "amortized", seed, False, rounds=rounds)
    return runs
