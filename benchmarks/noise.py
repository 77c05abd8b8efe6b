"""Whether `uniforms` still earns its place: a filter's motion step with it, and with plain JAX.

python benchmarks/noise.py
"""

from collections.abc import Callable
from functools import partial

import jax
from timing import seconds_each

from beliefgym.world_models.noise import uniforms
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.wheels import Wheels

STEPS = 200


def motion_steps(draw: Callable[..., jax.Array], particles: int) -> Callable[[], object]:
    def step(poses: Pose, key: jax.Array) -> tuple[Pose, None]:
        return poses.compose(Wheels().motion(draw(key, 5, (particles,)), Pose(0.5, 0.0, 0.1))), None

    run = jax.jit(partial(jax.lax.scan, step, Pose(*jax.numpy.zeros((3, particles)))))
    keys = jax.random.split(jax.random.key(0), STEPS)
    return lambda: jax.block_until_ready(run(keys))


if __name__ == "__main__":
    draws = {
        "uniforms": uniforms,
        "plain": lambda key, rows, shape: jax.random.uniform(key, (rows, *shape)),
    }
    for particles in (400, 4000):
        seconds = seconds_each(
            {name: motion_steps(draw, particles) for name, draw in draws.items()}
        )
        print(
            particles, "particles:", *(f"{n} {1e6 * s / STEPS:.0f} µs " for n, s in seconds.items())
        )
