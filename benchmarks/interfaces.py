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


def report(what: str, steps: int, make: Callable[[], Callable[[], object]]) -> None:
    started = time.perf_counter()
    run = make()
    run()
    first = time.perf_counter() - started
    warm = seconds_each({what: run}, rounds=3)[what]
    print(
        f"  {what:32} {steps / warm:12,.0f} steps a second, after {first - warm:5.1f} s", flush=True
    )


def single(
    world: beliefgym.World, agent_name: str | None, budget: int | None = None
) -> Callable[[], None]:
    env = gym.make(world.gym_id)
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
        for count in (1024, 10_240):
            report(f"vector, {count} envs", STEPS * count, partial(vector, world, count))
        for count in (1024, 10_240):
            report(
                f"pure JAX, random, {count} envs",
                STEPS * count,
                partial(pure, world, "random", count),
            )
        report("pure JAX, amortized, 256 envs", STEPS * 256, partial(pure, world, "amortized", 256))
        for name in ("amortized", "hybrid", "bayes"):
            report(f"Gymnasium and {name}", STEPS, partial(single, world, name))
        report("Gymnasium and bayes at 40,000", STEPS, partial(single, world, "bayes", 40_000))
