"""Whether the ways round XLA's defaults still earn their place. Each is timed beside plain JAX.

python benchmarks/xla_tricks.py
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from timing import seconds_each

from beliefgym.envs import Episode, advance, begin, make_task
from beliefgym.envs.stepping import Packed, Stepper
from beliefgym.world_models.noise import key_words, make_key, uniforms
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.wheels import Wheels
from beliefgym.world_models.trees import bind
from beliefgym.world_models.xla import quick_jit

STEPS = 200


def motion_steps(draw: Callable[..., jax.Array], particles: int) -> Callable[[], object]:
    def step(poses: Pose, key: jax.Array) -> tuple[Pose, None]:
        return poses.compose(Wheels().motion(draw(key, 5, (particles,)), Pose(0.5, 0.0, 0.1))), None

    run = jax.jit(partial(jax.lax.scan, step, Pose(*jax.numpy.zeros((3, particles)))))
    keys = jax.random.split(jax.random.key(0), STEPS)
    return lambda: jax.block_until_ready(run(keys))


def env_steps(advance_by: Callable[[Any, np.ndarray], Any], first: Any) -> Callable[[], None]:
    def run() -> None:
        carried = first
        for _ in range(STEPS):
            carried = advance_by(carried, np.zeros(3, np.float32))

    return run


def stepping(world: str) -> dict[str, Callable[[], object]]:
    task = make_task(world)
    stepper, plain_advance = Stepper(task), bind(advance, task)

    def packed_step(packed: Packed, action: np.ndarray) -> Packed:
        packed = stepper.advance(packed, action)
        jax.tree.map(np.asarray, packed.timestep)
        return packed

    def plain_step(episode: Episode, action: np.ndarray) -> Episode:
        episode, timestep = plain_advance(episode, action)
        jax.tree.map(np.asarray, timestep)
        return episode

    first = stepper.begin(key_words(0))
    return {"packed": env_steps(packed_step, first), "plain": env_steps(plain_step, first.episode)}


def compiling(world: str) -> None:
    task, key = jax.device_put(make_task(world)), make_key(0)
    for jit in (quick_jit, jax.jit):
        lowered, started = jit(begin).lower(task, key), time.perf_counter()
        compiled = lowered.compile()
        seconds = time.perf_counter() - started
        each = seconds_each({"reset": lambda: jax.block_until_ready(compiled(task, key))}, 200)  # noqa: B023
        print(
            f"{world}'s reset by {jit.__name__}: {seconds:.1f} s, then {1e6 * each['reset']:.0f} µs"
        )


def report(what: str, contenders: dict[str, Callable[[], object]]) -> None:
    times = (
        f"{name} {1e6 * taken / STEPS:.0f} µs" for name, taken in seconds_each(contenders).items()
    )
    print(f"{what}: {', '.join(times)}")


def plain(key: jax.Array, rows: int, shape: tuple[int, ...]) -> jax.Array:
    return jax.random.uniform(key, (rows, *shape))


if __name__ == "__main__":
    for particles in (400, 4000):
        report(
            f"moving {particles} particles",
            {draw.__name__: motion_steps(draw, particles) for draw in (uniforms, plain)},
        )
    for world in ("localize", "slam-room"):
        report(f"one step of {world}", stepping(world))
    compiling("fetch")
