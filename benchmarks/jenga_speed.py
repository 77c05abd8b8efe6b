"""Jenga's speed: steps of real games, single and batched; the agent's turn; the window's frames.

python benchmarks/jenga_speed.py
"""

import resource
import time
from collections.abc import Callable
from itertools import pairwise

import gymnasium as gym
import numpy as np

from beliefgym.agents import make_agent
from beliefgym.demos.jenga import JengaViewer
from beliefgym.demos.session import Session
from beliefgym.envs.canvas import pygame
from beliefgym.envs.jenga.task import FIRST_PLACE, FIRST_PROBE

WORLD, GAMES = "beliefgym/Jenga-v0", 8


def timed(call: Callable[..., object], *arguments: object) -> tuple[object, float]:
    started = time.perf_counter()
    return call(*arguments), time.perf_counter() - started


def games(sight: str) -> None:
    env = gym.make(WORLD, sight=sight)
    agent, records, stepping, turns = make_agent("bayes", env), [], [], []
    for seed in range(GAMES):
        observation, _ = env.reset(seed=seed)
        agent.reset(seed)
        actions, thinking, has_ended = [], [], False
        while not has_ended:
            action, thought = timed(agent.act, observation)
            (observation, _, terminated, truncated, _), spent = timed(env.step, action)
            has_ended = terminated or truncated
            actions.append(action)
            thinking.append(thought)
            stepping += [spent] * (seed > 0)
        ends = [0] + [
            at + 1 for at, action in enumerate(actions) if FIRST_PLACE <= action < FIRST_PROBE
        ]
        turns += [sum(thinking[start:end]) for start, end in pairwise(ends)]
        records.append(actions)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{sight}: bayes's median move takes {np.median(turns):.3f} s; {gigabytes:.2f} GB so far")
    print(f"  Gymnasium: {1 / np.mean(stepping):,.0f} steps a second")

    # The same games again, many at once, for as long as the median one. A game that has ended
    # begins again with another tower, and soon topples that.
    steps = int(np.median([len(actions) for actions in records]))
    records = [np.resize(actions, steps) for actions in records]
    envs, copies = gym.make_vec(WORLD, 4 * GAMES, sight=sight), np.tile(records, (4, 1)).T
    for actions in (copies[:2], copies):
        envs.reset(seed=list(range(GAMES)) * 4)
        _, spent = timed(lambda actions=actions: [envs.step(batch) for batch in actions])
    print(f"  vector, {envs.num_envs} envs: {copies.size / spent:,.0f} steps a second", flush=True)


def frames() -> None:
    env = gym.make(WORLD).unwrapped
    viewer = JengaViewer(env.painter, env.nominal_task)
    scene = Session(env, viewer, "bayes").reset(0)
    drag = pygame.Event(pygame.MOUSEMOTION, pos=(480, 400), rel=(4, 0), buttons=(1, 0, 0))
    _, spent = timed(
        lambda: [(viewer.handle(drag, scene), viewer.draw(scene, True)) for _ in range(100)]
    )
    print(f"orbiting at 960 x 720, with hints: {100 / spent:.0f} frames a second")


if __name__ == "__main__":
    games("image")
    games("poses")
    frames()
