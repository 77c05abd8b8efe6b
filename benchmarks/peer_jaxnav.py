# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "jaxmarl==0.2.0"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Steps of 1,024 envs beside JaxNav's, with one robot each and the same beams and range.

JaxNav runs in its fastest form: inside one scan, and without the autoreset that draws a new map on
every step. We run the same way, and also through Gymnasium's vector API with autoreset.

uv run --script benchmarks/peer_jaxnav.py
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
from jaxmarl.environments.jaxnav import JaxNav
from timing import seconds_each

from beliefgym.envs import advance, begin, make_task

ENVS, STEPS, MAX_RANGE = 1024, 20, 4.0


def scanned(step: Callable[..., Any], states: Any) -> Callable[[], object]:
    """`step(key, state)` gives the next state and the observation, which is kept."""

    def step_all(states: Any, key: jax.Array) -> Any:
        return jax.vmap(step)(jax.random.split(key, ENVS), states)

    run = jax.jit(partial(jax.lax.scan, step_all))
    return lambda: jax.block_until_ready(run(states, jax.random.split(jax.random.key(1), STEPS)))


def compare(beams: int) -> None:
    keys = jax.random.split(jax.random.key(0), ENVS)
    task = make_task("localize", beams=beams, max_range=MAX_RANGE)
    nav = JaxNav(num_agents=1, lidar_num_beams=beams, lidar_max_range=MAX_RANGE)
    envs = gym.make_vec("beliefgym/Localize-v0", ENVS, beams=beams, max_range=MAX_RANGE)
    envs.reset(seed=0)
    actions = envs.action_space.sample()

    def step_ours(key: jax.Array, episode: Any) -> Any:
        return advance(task, episode, jax.random.uniform(key, (3,)))

    def step_theirs(key: jax.Array, state: Any) -> Any:
        action = {"agent_0": jax.random.uniform(key, (2,)) * jnp.array([1.0, 0.6])}
        observation, state, reward, done, _ = nav.step_env(key, state, action)
        return state, (observation, reward, done)

    seconds = seconds_each(
        {
            "JaxNav, scan": scanned(step_theirs, jax.vmap(nav.reset)(keys)[1]),
            "beliefgym, scan": scanned(step_ours, jax.jit(jax.vmap(partial(begin, task)))(keys)[0]),
            "beliefgym, make_vec": lambda: [envs.step(actions) for _ in range(STEPS)],
        }
    )
    for name, taken in seconds.items():
        ratio = seconds["JaxNav, scan"] / taken
        print(
            f"{beams:3} beams  {name:20} {ENVS * STEPS / taken:11,.0f} steps/s  ratio {ratio:.1f}"
        )


if __name__ == "__main__":
    for beams in (16, 200):
        compare(beams)
