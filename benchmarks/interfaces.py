"""Every world through each interface, small and large, with start-up and compilation stated apart.

python benchmarks/interfaces.py [WORLD...]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import gymnasium as gym
import jax
import numpy as np
from timing import seconds_each

import beliefgym
from beliefgym.agents import make_agent, make_policy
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
}
"""For `bayes`: at least ten times the usual particles or area."""
_SLOWEST_VECTOR = 100_000
"""Steps a second with 100 envs, under which the largest batch is left out to save waiting."""


def report(what: str, steps: int, make: Callable[[], Callable[[], object]]) -> float:
    started = time.perf_counter()
    run = make()
    run()
    first = time.perf_counter() - started
    warm = seconds_each({what: run}, rounds=3)[what] if first < 5 else _seconds_once(run)
    print(
        f"  {what:44} {steps / warm:12,.0f} steps a second, after {first - warm:5.1f} s", flush=True
    )
    return steps / warm


def _seconds_once(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def single(
    world: beliefgym.World, agent_name: str | None, budget: int | None = None, **options: int
) -> Callable[[], None]:
    env = gym.make(world.gym_id, **options)
    agent = agent_name and make_agent(agent_name, env, budget=budget)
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


def vector(world: beliefgym.World, count: int) -> Callable[[], object]:
    envs = gym.make_vec(world.gym_id, count)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(STEPS)]
    return lambda: sum(envs.step(batch)[1].sum() for batch in actions)


def pure(world: beliefgym.World, agent_name: str, count: int) -> Callable[[], object]:
    task = make_task(world.name)
    policy = make_policy(agent_name, world.name, task)
    play = jax.vmap(partial(play_episode, steps=STEPS), (None, None, 0, 0))
    # Unless the observations are kept, XLA skips the sensors that a random agent ignores.
    observe = jax.jit(lambda *arguments: play(*arguments).observations)
    seeds = np.arange(count)
    return lambda: jax.block_until_ready(observe(task, policy, make_key(seeds), make_key(seeds, 1)))


def command_line(world: beliefgym.World) -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        for cache in ("cold", "warm"):
            command = ["bench", world.name, "--quick", "--out", f"{folder}/{cache}"]
            started = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "beliefgym", *command],
                env=environment,
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            seconds, gigabytes = time.perf_counter() - started, usage.ru_maxrss / 1e6
            print(f"  bench --quick, {cache} cache {seconds:18.0f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    print(describe_hardware())
    for world in map(beliefgym.find_world, sys.argv[1:]) if sys.argv[1:] else beliefgym.worlds():
        print(world.name)
        if jax.default_backend() == "cpu":
            command_line(world)
        report("Gymnasium", STEPS, partial(single, world, None))
        is_quick = (
            report("vector, 100 envs", STEPS * 100, partial(vector, world, 100)) > _SLOWEST_VECTOR
        )
        counts = (1024, 10_240) if is_quick else (1024,)
        for count in counts:
            report(f"vector, {count} envs", STEPS * count, partial(vector, world, count))
        for count in counts:
            report(
                f"pure JAX, random, {count} envs",
                STEPS * count,
                partial(pure, world, "random", count),
            )
        report("pure JAX, amortized, 64 envs", STEPS * 64, partial(pure, world, "amortized", 64))
        for name in ("amortized", "hybrid", "bayes"):
            report(f"Gymnasium and {name}", STEPS, partial(single, world, name))
        if large := LARGE.get(world.name):
            report(f"Gymnasium and bayes, {large}", STEPS, partial(single, world, "bayes", **large))
