# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["genjax==0.10.3"]
# ///
"""GenJAX's half of `peer_genjax.py`. It needs an older JAX, so it runs in a process of its own.

It reads a problem from the file named, then answers each line of input with one timed run.
The `usual` style has a generative function for each beam and a categorical draw for each particle.
The `tuned` one has one choice for the whole scan, and systematic resampling.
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
IS_TUNED = sys.argv[2] == "tuned"
PARTICLES, ANGLES = int(problem["particles"]), problem["angles"]
(WALL_X, WALL_Y), (RUN_X, RUN_Y) = (
    problem["walls"][:, 0].T,
    np.diff(problem["walls"], axis=1)[:, 0].T,
)


def true_range(pose: jax.Array, angle: jax.Array) -> jax.Array:
    cos, sin = jnp.cos(pose[2] + angle), jnp.sin(pose[2] + angle)
    to_x, to_y, determinant = WALL_X - pose[0], WALL_Y - pose[1], cos * RUN_Y - sin * RUN_X
    distance = (to_x * RUN_Y - to_y * RUN_X) / determinant
    along = (to_x * sin - to_y * cos) / determinant
    return jnp.where(
        (distance > 0) & (along >= 0) & (along <= 1), distance, problem["max_range"]
    ).min()


@genjax.gen
def beam(pose: jax.Array, angle: jax.Array) -> jax.Array:
    return genjax.normal(true_range(pose, angle), jnp.asarray(problem["noise"])) @ "range"


@genjax.gen
def step(pose: jax.Array, odometry: jax.Array) -> jax.Array:
    noise = jnp.asarray(problem["motion_noise"])
    forward, left, turn = genjax.mv_normal_diag(odometry, noise) @ "motion"
    cos, sin = jnp.cos(pose[2]), jnp.sin(pose[2])
    pose += jnp.array([cos * forward - sin * left, sin * forward + cos * left, turn])
    if IS_TUNED:
        ranges = jax.vmap(true_range, (None, 0))(pose, ANGLES)
        genjax.mv_normal_diag(ranges, jnp.full(len(ANGLES), problem["noise"])) @ "scan"
    else:
        beam.vmap(in_axes=(None, 0))(pose, jnp.asarray(ANGLES)) @ "scan"
    return pose


def update(carry: Any, inputs: Any) -> Any:
    (poses, log_weights), (key, odometry, ranges) = carry, inputs
    move_key, resample_key = jax.random.split(key)

    seen = C["scan"].set(ranges) if IS_TUNED else C["scan", :, "range"].set(ranges)

    def move(key: jax.Array, pose: jax.Array) -> Any:
        trace, log_weight = step.importance(key, seen, (pose, odometry))
        return trace.get_retval(), log_weight

    poses, gains = jax.vmap(move)(jax.random.split(move_key, PARTICLES), poses)
    log_weights = jax.nn.log_softmax(log_weights + gains)
    weights = jnp.exp(log_weights)

    def resample() -> Any:
        if not IS_TUNED:
            picked = jax.random.categorical(resample_key, log_weights, shape=(PARTICLES,))
            return poses[picked], jnp.zeros(PARTICLES)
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
