# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["genjax==0.10.3"]
# ///
"""GenJAX's half of `peer_genjax.py`. It needs an older JAX, so it runs in a process of its own.

It reads a problem from the file named, then answers each line of input with one timed run.
"""

import sys
import time
from typing import Any

import genjax
import jax
import jax.numpy as jnp
import numpy as np
from genjax import ChoiceMapBuilder as C

problem = dict(np.load(sys.argv[1]))
PARTICLES, ANGLES = int(problem["particles"]), problem["angles"]
(WALL_X, WALL_Y), (RUN_X, RUN_Y) = (
    problem["walls"][:, 0].T,
    np.diff(problem["walls"], axis=1)[:, 0].T,
)


def true_ranges(pose: jax.Array) -> jax.Array:
    cos, sin = (wave(pose[2] + ANGLES)[:, None] for wave in (jnp.cos, jnp.sin))
    to_x, to_y, determinant = WALL_X - pose[0], WALL_Y - pose[1], cos * RUN_Y - sin * RUN_X
    distance, along = (
        (to_x * RUN_Y - to_y * RUN_X) / determinant,
        (to_x * sin - to_y * cos) / determinant,
    )
    is_hit = (distance > 0) & (along >= 0) & (along <= 1)
    return jnp.where(is_hit, distance, problem["max_range"]).min(1)


@genjax.gen
def step(pose: jax.Array, odometry: jax.Array) -> jax.Array:
    forward, left, turn = (
        genjax.mv_normal_diag(odometry, jnp.asarray(problem["motion_noise"])) @ "motion"
    )
    cos, sin = jnp.cos(pose[2]), jnp.sin(pose[2])
    pose += jnp.array([cos * forward - sin * left, sin * forward + cos * left, turn])
    genjax.mv_normal_diag(true_ranges(pose), jnp.full(len(ANGLES), problem["noise"])) @ "ranges"
    return pose


def update(carry: Any, inputs: Any) -> Any:
    (poses, log_weights), (key, odometry, ranges) = carry, inputs
    move_key, resample_key = jax.random.split(key)

    def move(key: jax.Array, pose: jax.Array) -> Any:
        trace, log_weight = step.importance(key, C["ranges"].set(ranges), (pose, odometry))
        return trace.get_retval(), log_weight

    poses, gains = jax.vmap(move)(jax.random.split(move_key, PARTICLES), poses)
    log_weights = jax.nn.log_softmax(log_weights + gains)
    weights = jnp.exp(log_weights)

    # Systematic and adaptive, as ours is: far cheaper than a categorical draw for each particle.
    def resample() -> Any:
        points = (jnp.arange(PARTICLES) + jax.random.uniform(resample_key)) / PARTICLES
        return poses[jnp.searchsorted(jnp.cumsum(weights), points)], jnp.zeros(PARTICLES)

    is_degenerate = 1 / (weights**2).sum() < PARTICLES / 2
    return jax.lax.cond(is_degenerate, resample, lambda: (poses, log_weights)), weights @ poses


@jax.jit
def run(start: jax.Array, odometry: jax.Array, ranges: jax.Array) -> jax.Array:
    carry = jnp.tile(start, (PARTICLES, 1)), jnp.zeros(PARTICLES)
    return jax.lax.scan(
        update, carry, (jax.random.split(jax.random.key(0), len(ranges)), odometry, ranges)
    )[1]


for _ in sys.stdin:
    started = time.perf_counter()
    means = np.asarray(run(problem["start"], problem["odometry"], problem["ranges"]))
    error = np.median(np.hypot(*(means[:, :2] - problem["truth"][:, :2]).T))
    print(time.perf_counter() - started, error, flush=True)
