"""Whether the ways round XLA's defaults still earn their place. Each is timed beside plain JAX.

python benchmarks/xla_tricks.py
"""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from timing import seconds_each

from beliefgym.envs import make_task
from beliefgym.envs.stepping import LightStepper, Stepper
from beliefgym.world_models.noise import make_key, uniforms
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.wheels import Wheels

STEPS = 200


def motion_steps(draw: Callable[..., jax.Array], particles: int) -> Callable[[], object]:
    def step(poses: Pose, key: jax.Array) -> tuple[Pose, None]:
        return poses.compose(Wheels().motion(draw(key, 5, (particles,)), Pose(0.5, 0.0, 0.1))), None

    run = jax.jit(partial(jax.lax.scan, step, Pose(*jax.numpy.zeros((3, particles)))))
    keys = jax.random.split(jax.random.key(0), STEPS)
    return lambda: jax.block_until_ready(run(keys))


def env_steps(stepper: Stepper) -> Callable[[], None]:
    def run() -> None:
        carried, _ = stepper.begin(make_key(0))
        for _ in range(STEPS):
            carried, timestep = stepper.advance(carried, np.zeros(3, np.float32))
            jax.tree.map(np.asarray, timestep)

    return run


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
    task = make_task("localize")
    report(
        "one env step",
        {"in one kernel": env_steps(LightStepper(task)), "plain": env_steps(Stepper(task))},
    )
