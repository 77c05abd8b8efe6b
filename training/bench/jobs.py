"""The benchmark's jobs. Each needs only its arguments and gives JSON, so any worker can run it."""

import base64
import io
import threading
import time
from concurrent.futures import CancelledError
from functools import cached_property, partial
from typing import Any

import jax
from PIL import Image

from beliefgym.registry import find_world

from ...agents import make_policy
from ...agents.kit import TRAINED_AGENTS, find_weights
from ...agents.weights import read_record
from ...envs.single import WorldEnv
from ...envs.spaces import zero_action
from ...envs.stepping import Stepper
from ...world_models.noise import key_words
from ..outputs import describe_hardware
from ..train import train
from .own import OwnContestant
from .plan import BAYES, Contest, Entry, Schooling
from .trials import Contestant, Scorer, time_steps

_FILM_FRAMES, _FILM_SIDE = 60, 360


class _Arena:
    """A contest's worlds and agents, built once in each process."""

    def __init__(self, contest: Contest) -> None:
        self.contest, self.world = contest, find_world(contest.world)
        self.task = self.env("none").task
        self.true_tasks = {shift: self.env(shift).task for shift in contest.shifts}
        self.contestants = {entry: self._contestant(entry) for entry in contest.entries}
        self.has_believers = any(each.has_belief for each in self.contestants.values())

    def env(self, shift: str, **more: Any) -> WorldEnv:
        return WorldEnv(self.world.name, shift, **self.contest.options, **more)

    @cached_property
    def bayes(self) -> Contestant:
        found = self.contestants.get(BAYES)
        return found if isinstance(found, Contestant) else self._contestant(BAYES)

    @cached_property
    def reference(self) -> Contestant:
        return self._contestant(BAYES._replace(budget=self.world.load("kit").reference_budget))

    def _contestant(self, entry: Entry) -> Any:
        if ":" in entry.agent:
            return OwnContestant(entry.agent, self.env)
        how = entry.budget, entry.weights, entry.network
        return Contestant(make_policy(entry.agent, self.world.name, self.task, *how))


_lock, _arenas, _abandoned = threading.Lock(), {}, set()


def _arena(contest: Contest, run: str) -> _Arena:
    """Only the latest is kept: a world's compiled code can take a gigabyte."""
    with _lock:
        if (run, contest.world) not in _arenas:
            if _arenas:
                forget()
                jax.clear_caches()
            _arenas[run, contest.world] = _Arena(contest)
        return _arenas[run, contest.world]


def forget() -> None:
    _arenas.clear()


def abandon(run: str) -> None:
    """Have this process's training stop at its next round, since a thread cannot be killed."""
    _abandoned.add(run)


def school(contest: Contest, run: str, schooling: Schooling) -> dict[str, Any]:
    def go_on(*_: Any) -> None:
        if run in _abandoned:
            raise CancelledError

    folder, agent, seed, rounds, shifts = schooling
    record = train(contest.world, folder, agent, contest.options, seed, rounds, shifts, None, go_on)
    return {"seconds": record["seconds"]}


def describe(contest: Contest, run: str) -> dict[str, Any]:
    """Also compiles the world, so that no agent is charged for that."""
    arena = _arena(contest, run)
    world, task = arena.world, arena.true_tasks[contest.shifts[0]]
    stepper = Stepper(task)
    stepper.advance(stepper.begin(key_words(0)), zero_action(task.action_space))
    training = {
        entry.key: read_record(find_weights(world, entry.agent, entry.weights))["training"]
        for entry in contest.entries
        if entry.agent in TRAINED_AGENTS
    }
    about = {"id": world.gym_id, "summary": world.summary, "shifts": dict(world.shifts)}
    return about | {"training": training, "hardware": describe_hardware()}


def warm_up(contest: Contest, run: str, entry: Entry) -> float:
    """The seconds that an agent's first steps take."""
    arena = _arena(contest, run)
    contestant, started = arena.contestants[entry], time.perf_counter()
    if isinstance(contestant, OwnContestant):
        contestant.episode_return(contest.shifts[0], 0, steps=2)
        return time.perf_counter() - started
    _, record = contestant.play(arena.true_tasks[contest.shifts[0]], 0, steps=2)
    seconds = time.perf_counter() - started
    if contestant.has_belief:
        contestant.replay(record, 0)
    return seconds


def play(contest: Contest, run: str, shift: str, seed: int) -> dict[str, dict[str, Any]]:
    """Every entry's figures for one episode. Beliefs are scored on the first half of the seeds."""
    arena, index = _arena(contest, run), contest.seeds.index(seed)
    task, entries = arena.true_tasks[shift], contest.under(shift)
    is_replayed = arena.has_believers and index < len(contest.seeds) / 2
    earned, record = arena.bayes.play(task, seed) if is_replayed or BAYES in entries else (0, [])
    is_referenced = is_replayed and shift == "none" and index < contest.referenced
    reference = arena.reference.replay(record, seed, stream=1) if is_referenced else None

    # `point` keeps the same belief as `bayes` at its budget, so that is worked out once.
    shared: dict[int | None, Any] = {each.budget: None for each in entries if each.agent == "point"}
    figures = {}
    for entry in entries:
        contestant = arena.contestants[entry]
        if isinstance(contestant, OwnContestant):
            own = {"return": contestant.episode_return(shift, seed)}
        else:
            own = {"return": earned if entry == BAYES else contestant.play(task, seed)[0]}
        if is_replayed and contestant.has_belief:
            if entry.agent in ("bayes", "point") and entry.budget in shared:
                assert isinstance(contestant, Contestant)
                followed = shared[entry.budget] or contestant.follow(record, seed)
                shared[entry.budget] = followed
                replay = contestant.replay(record, seed, followed=followed)
            else:
                replay = contestant.replay(record, seed)
            own |= replay.figures()
            if entry.agent == "oracle":
                own.pop("surprise", None)
            elif reference is not None:
                own["reference_distance"] = Scorer(arena.task).distance(replay, reference)
        figures[entry.key] = own
    return figures


def time_agent(contest: Contest, run: str, shift: str, entry: Entry) -> list[float]:
    arena, seed = _arena(contest, run), contest.seeds[0]
    contestant = arena.contestants[entry]
    if isinstance(contestant, OwnContestant):
        timed = partial(contestant.times, shift)
    else:
        env = arena.env(shift)
        timed = partial(time_steps, contestant.agent(env, seed), env)
    return timed(seed, *contest.timed).round(5).tolist()


def film(contest: Contest, run: str) -> str | None:
    """Of the first entry at work, as a WebP image in base 64."""
    arena = _arena(contest, run)
    players = [each for each in arena.contestants.values() if isinstance(each, Contestant)]
    if arena.world.painter is None or not players:
        return None
    env, seed, states = arena.env("none"), contest.seeds[0], []
    agent = players[0].agent(env, seed)
    while len(states) < 12:
        observation, _ = env.reset(seed=seed + len(states))
        agent.reset()
        states.append(env.episode.state)
        for _ in range(min(env.task.horizon, 4 * _FILM_FRAMES)):
            observation, _, terminated, _, _ = env.step(agent.act(observation))
            states.append(env.episode.state)
            if terminated:
                break
    frames = [
        Image.fromarray(env.painter.frame(s)) for s in states[:: -(-len(states) // _FILM_FRAMES)]
    ]
    for frame in frames:
        frame.thumbnail((_FILM_SIDE, _FILM_SIDE))
    file, pause = io.BytesIO(), min(700, 7000 // len(frames))
    frames[0].save(
        file, "WEBP", save_all=True, append_images=frames[1:], duration=pause, quality=60
    )
    return base64.b64encode(file.getvalue()).decode()
