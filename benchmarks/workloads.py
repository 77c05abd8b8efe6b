"""What `interfaces.py` times. Each yields the steps that it has just taken, until it is stopped.

Each imports what it needs as it starts, since that is part of the time that a user waits.
"""

import itertools
import json
import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

EPISODE_STEPS = 20
"""The length of an episode that is compiled whole."""


def single(world: str, agent: str | None, making: dict[str, Any], **options: Any) -> Iterator[int]:
    import gymnasium as gym

    import beliefgym

    env, actor = gym.make(beliefgym.find_world(world).gym_id, **options), None
    if agent:
        from beliefgym.agents import make_agent

        actor = make_agent(agent, env, **making)
    draws = _random_actions(env)
    for seed in itertools.count():
        (observation, _), endings = env.reset(seed=seed), []
        if actor:
            actor.reset(seed)
        while not any(endings):
            observation, _, *endings, _ = env.step(actor.act(observation) if actor else next(draws))
            yield 1


def vector(world: str, agent: str | None, making: dict[str, Any], count: int) -> Iterator[int]:
    import gymnasium as gym

    import beliefgym

    envs, team = gym.make_vec(beliefgym.find_world(world).gym_id, count), None
    if agent:
        from beliefgym.agents import make_agent

        team = make_agent(agent, envs, seed=0, **making)
    draws, (observations, _) = _random_actions(envs), envs.reset(seed=0)
    while True:
        observations = envs.step(team.act(observations) if team else next(draws))[0]
        yield count


def _random_actions(env: Any) -> Iterator[Any]:
    """Drawn beforehand, since Gymnasium's sampling can take longer than a step."""
    env.action_space.seed(0)
    return itertools.cycle([env.action_space.sample() for _ in range(50)])


def pure(world: str, agent: str | None, making: dict[str, Any], count: int) -> Iterator[int]:
    import jax
    import numpy as np

    from beliefgym.agents import make_policy
    from beliefgym.envs import make_task
    from beliefgym.training.rollout import play_episode
    from beliefgym.world_models import make_key

    task = make_task(world)
    policy = make_policy(agent or "random", world, task, **making)
    steps = min(EPISODE_STEPS, int(task.horizon))

    def play(*arguments: Any) -> Any:
        episode = play_episode(*arguments, steps)
        # Unless the observations are used, XLA skips the sensors that a random agent ignores.
        return episode.is_real.sum() - 1, jax.tree.map(np.sum, episode.observations)

    play_all = jax.jit(jax.vmap(play, (None, None, 0, 0)))
    for first in itertools.count(0, count):
        seeds = first + np.arange(count)
        taken, _ = jax.device_get(play_all(task, policy, make_key(seeds), make_key(seeds, 1)))
        yield int(taken.sum())


def command(*words: str) -> Iterator[int]:
    from beliefgym.cli.main import main

    with redirect_stdout(StringIO()):
        main(words)
    yield 0


def first_frame(world: str) -> Iterator[int]:
    """Until `play` shows the world. Before that there is no title in the picture's corner."""
    from beliefgym.cli.console import start_jax
    from beliefgym.cli.main import main

    start_jax()
    from beliefgym.envs.canvas import pygame
    from beliefgym.envs.window import Window

    show, is_shown = Window.show, threading.Event()

    def show_and_look(window: Window, picture: pygame.Surface) -> None:
        show(window, picture)
        if len(set(pygame.image.tobytes(picture.subsurface(0, 0, 200, 40), "RGB"))) > 3:
            is_shown.set()

    Window.show = show_and_look
    threading.Thread(target=main, args=[["play", world]], daemon=True).start()
    if not is_shown.wait(300):
        raise TimeoutError(world)
    yield 0


def measure(kind: str, arguments: list[Any], options: dict[str, Any], seconds: float) -> list[Any]:
    """The time at which all was compiled; the steps a second after that; and the peak gigabytes."""
    work = globals()[kind](*arguments, **options)
    # An agent's first step and its later ones are different programs.
    list(itertools.islice(work, 1 if kind == "pure" else 2))
    ready, steps = time.time(), 0
    for taken in work if seconds else ():
        steps += taken
        if time.time() > ready + seconds:
            break
    rate = steps / (time.time() - ready) if steps else None
    return [ready, rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6]


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))), flush=True)
    os._exit(0)  # without waiting for a window's agent to compile
