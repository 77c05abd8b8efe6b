"""Random keys, and random numbers in bulk."""

import math
from functools import cache
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from .xla import computed_once

KeyWords = UInt32[np.ndarray | Array, "*batch 2"]


def make_key(seed: int | Int[np.ndarray, "*batch"], stream: int = 0) -> PRNGKeyArray:
    """A key for each seed. Streams keep apart the users of one seed, such as world and agent."""
    return as_key(key_words(seed, stream))


def key_words(seed: int | Int[np.ndarray, "*batch"], stream: int = 0) -> KeyWords:
    """What `make_key` wraps. Outside compiled code, the wrapping takes as long as a small step."""
    seeds = np.asarray(seed, np.uint64)
    salt = np.uint64(stream * 0x9E3779B97F4A7C15 % 2**64)
    return (seeds ^ salt).reshape(*seeds.shape, 1).view(np.uint32)


def as_key(words: KeyWords) -> PRNGKeyArray:
    return jax.random.wrap_key_data(jnp.asarray(words), impl="threefry2x32")


def uniforms(
    key: PRNGKeyArray, rows: int, shape: tuple[int, ...] = ()
) -> Float[Array, "rows *batch"]:
    """Uniform numbers strictly between 0 and 1: all that a batch of particles needs for a step.

    With JAX's default generator, random numbers are most of a particle filter's cost on a CPU.
    Philox is several times faster.
    """
    return computed_once(lambda: jax.random.uniform(_philox(key), (rows, *shape), minval=2.0**-24))


def quick_normals(key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
    """Standard normal numbers for noise, at half the cost: each is one of 65,536 quantiles.

    So none is over 4.4, and a single word of random bits makes two.
    """
    words = computed_once(lambda: jax.random.bits(_philox(key), (-(-count // 2),), jnp.uint32))
    halves = jax.lax.bitcast_convert_type(words, jnp.uint16).ravel()[:count]
    return computed_once(lambda: jnp.asarray(_quantiles()).at[halves].get(mode="promise_in_bounds"))


@cache
def _quantiles() -> Float[np.ndarray, " 65536"]:
    shares = (np.arange(2**16) + 0.5) / 2**16
    return np.array([*map(NormalDist().inv_cdf, shares.tolist())], np.float32)


def split(key: PRNGKeyArray, count: int = 2) -> PRNGKeyArray:
    """`jax.random.split` for steps that run in large batches, where its cost shows."""
    words = computed_once(lambda: jax.random.key_data(jax.random.split(_philox(key), count)))
    return as_key(words)


def _philox(key: PRNGKeyArray) -> PRNGKeyArray:
    return jax.random.wrap_key_data(jax.random.key_data(key)[-2:], impl="philox4x32")


def to_normal(uniform: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Standard normal numbers from uniform ones."""
    return math.sqrt(2) * jax.lax.erf_inv(jnp.clip(2 * uniform - 1, -1 + 2.0**-23, 1 - 2.0**-23))


def opposed_normals(key: PRNGKeyArray, count: int, dims: int) -> Float[Array, "count dims"]:
    """Standard normal vectors in opposite pairs, so that an even number has a mean of zero."""
    half = to_normal(uniforms(key, -(-count // 2), (dims,)))
    return jnp.concatenate([half, -half])[:count]
