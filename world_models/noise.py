"""Random keys, and random numbers in bulk."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray


def make_key(seed: int | Int[np.ndarray, "*batch"], stream: int = 0) -> PRNGKeyArray:
    """A key for each seed. Streams keep apart the users of one seed, such as world and agent."""
    seeds = np.asarray(seed, np.uint64)
    salt = np.uint64(stream * 0x9E3779B97F4A7C15 % 2**64)
    words = (seeds ^ salt).reshape(*seeds.shape, 1).view(np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def uniforms(
    key: PRNGKeyArray, rows: int, shape: tuple[int, ...] = ()
) -> Float[Array, "rows *batch"]:
    """Uniform numbers strictly between 0 and 1: all that a batch of particles needs for a step.

    With JAX's default generator, random numbers are most of a particle filter's cost on a CPU.
    Philox is several times faster, provided that XLA computes it once and not again inside every
    expression that uses it, which a branch that is always taken ensures. `benchmarks/noise.py`
    shows whether that still holds.
    """
    if not shape:
        return jax.random.uniform(key, (rows,), minval=2.0**-24)
    # Folding turns the all-zero key of seed 0 into an ordinary one.
    words = jax.random.key_data(jax.random.fold_in(key, rows))[-2:]
    fast_key = jax.random.wrap_key_data(words, impl="philox4x32")
    return jax.lax.cond(
        words.any(),
        lambda: jax.random.uniform(fast_key, (rows, *shape), minval=2.0**-24),
        lambda: jnp.full((rows, *shape), 0.5, float),
    )


def to_normal(uniform: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Standard normal numbers from uniform ones."""
    return math.sqrt(2) * jax.lax.erf_inv(jnp.clip(2 * uniform - 1, -1 + 2.0**-23, 1 - 2.0**-23))
