"""Every world and agent through each interface, at the usual size and at about ten times it.

Each case runs in a fresh process twice: with an empty compilation cache, and then with a warm one.

python benchmarks/interfaces.py [WORLD...] [--only Gymnasium vector pure command]
"""

import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from typing import Annotated, Any, NamedTuple

import gymnasium as gym
import jax
import numpy as np
import tyro

import beliefgym
from beliefgym.agents import make_agent, make_policy
from beliefgym.cli.main import main as command_line
from beliefgym.envs import make_task
from beliefgym.training.outputs import describe_hardware
from beliefgym.training.rollout import play_episode
from beliefgym.world_models import make_key

STEPS = 100
LARGE = {
    "localize": {"budget": 40_000},
    "slam-room": {"rooms": 13},
    "food-truck": {"size": 40, "spots": 4},
    "food-truck-observer": {"size": 40, "spots": 4},
    "tower": {"budget": 1600},
    "jenga": {"layers": 24, "budget": 20_000},
    "drone": {"budget": 820},
    "tabletop": {"budget": 3840},
    "tufa": {"budget": 80},
}
"""For `bayes`: at least ten times the usual particles or area."""

Run = Callable[[], object]


class Case(NamedTuple):
    name: str
    make: Callable[[], Run]
    steps: int
    """In one run, or 0 if it is to run only once."""


def single(world: str, name: str | None, budget: int | None = None, **options: int) -> Run:
    env = gym.make(beliefgym.find_world(world).gym_id, **options)
    agent = name and make_agent(name, env, budget=budget)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def run() -> None:
        has_ended = True
        for seed, action in enumerate(actions):
            if has_ended:
                observation, _ = env.reset(seed=seed)
                if agent:
                    agent.reset(seed)
            observation, _, terminated, truncated, _ = env.step(
                agent.act(observation) if agent else action
            )
            has_ended = terminated or truncated

    return run


def vector(world: str, name: str | None, count: int) -> Run:
    envs = gym.make_vec(beliefgym.find_world(world).gym_id, count)
    team = name and make_agent(name, envs, seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(STEPS)]

    def run() -> None:
        observations, _ = envs.reset(seed=0)
        for batch in actions:
            observations = envs.step(team.act(observations) if team else batch)[0]

    return run


def pure(world: str, name: str, count: int) -> Run:
    task = make_task(world)
    policy = make_policy(name, world, task)
    play = jax.vmap(partial(play_episode, steps=STEPS), (None, None, 0, 0))
    # Unless the observations are used, XLA skips the sensors that a random agent ignores.
    observe = jax.jit(lambda *all_: jax.tree.map(np.sum, play(*all_).observations))
    seeds = np.arange(count)
    return lambda: jax.block_until_ready(observe(task, policy, make_key(seeds), make_key(seeds, 1)))


def command(*words: str) -> Run:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
            command_line([word.format(folder) for word in words])

    return run


def cases(world: beliefgym.World) -> Iterator[Case]:
    name, agents = world.name, [agent for agent in world.agents if agent != "ppo"]
    for agent in (None, *agents):
        yield Case(f"Gymnasium, {agent or 'no agent'}", partial(single, name, agent), STEPS)
    if large := LARGE.get(name):
        yield Case(f"Gymnasium, bayes, {large}", partial(single, name, "bayes", **large), STEPS)
    for interface, make, nobody in (("vector", vector, None), ("pure JAX", pure, "random")):
        for agent, count in ((nobody, 100), (nobody, 1024), ("amortized", 32), ("bayes", 4)):
            what = f"{interface}, {agent or 'no agent'}, {count} envs"
            yield Case(what, partial(make, name, agent, count), STEPS * count)
    for words in (
        ("bench", name, "--quick", "--out", "{}"),
        ("play", name, "--agent", "bayes", "--steps", "1", "--record", "{}/first.png"),
    ):
        yield Case(f"command, {' '.join(words[:-2])}", partial(command, *words), 0)


def measure(case: Case) -> tuple[float, float, float]:
    """The first run's seconds, set-up included; the steps a second after that; and gigabytes."""
    started = time.perf_counter()
    run = case.make()
    run()
    first, runs = time.perf_counter(), 0
    while case.steps and time.perf_counter() < first + 1:
        run()
        runs += 1
    rate = runs * case.steps / (time.perf_counter() - first)
    return first - started, rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_a_fresh_process(case: Case) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, case).result()


def main(
    worlds: Annotated[tuple[str, ...], tyro.conf.Positional] = (), only: tuple[str, ...] = ("",)
) -> None:
    os.environ |= {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0", "SDL_VIDEODRIVER": "dummy"}
    print(describe_hardware(), f"\n{'':58}{'steps/s':>12}{'cold s':>8}{'warm s':>8}{'GB':>6}")
    for world in map(beliefgym.find_world, worlds) if worlds else beliefgym.worlds():
        print(world.name)
        for case in (case for case in cases(world) if case.name.startswith(only)):
            with tempfile.TemporaryDirectory() as os.environ["JAX_COMPILATION_CACHE_DIR"]:
                (cold, _, memory), (warm, rate, _) = (in_a_fresh_process(case) for _ in range(2))
            print(f"  {case.name:56}{rate:12,.0f}{cold:8.1f}{warm:8.1f}{memory:6.2f}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
