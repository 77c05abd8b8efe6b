"""Ways round what XLA does by default on a CPU. None changes a result by more than rounding.

`benchmarks/xla_tricks.py` times some of them beside plain JAX.
"""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

Tree = TypeVar("Tree")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def quick_jit(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """`jax.jit` for calls from Python only. It compiles sooner, and the result is about as fast.

    LLVM's higher levels spend their time on loops that XLA has already laid out.
    """
    level = {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else None
    return jax.jit(function, compiler_options=level)


def computed_once(compute: Callable[[], Tree]) -> Tree:
    """Stop XLA from repeating a computation inside every expression that uses it.

    Fusion does not cross a branch, and this one is not known to be taken until run time.
    """

    traced_once = jax.jit(compute)

    def never() -> Tree:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(traced_once))

    return jax.lax.cond(jax.lax.optimization_barrier(True), traced_once, never)


def in_one_kernel(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Make a single kernel of a function of many tiny operations.

    XLA otherwise hands them to its threads, which takes ten times as long as the arithmetic. It
    makes one kernel of a small loop, so this is a loop of one turn that is marked as small.
    """
    if jax.default_backend() != "cpu":
        return function

    @jax.jit
    def once(*arguments: Any) -> Tree:
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arguments))
        turns = jax.lax.optimization_barrier(1)
        return jax.lax.fori_loop(0, turns, lambda _, __: function(*arguments), blank)

    def marked(*arguments: Any) -> Any:
        return set_xla_metadata(once(*arguments), xla_cpu_small_call="true", inlineable="false")

    return marked


def unbatched(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Under `jax.vmap`, call a function on one member of the batch at a time.

    Its branches and early exits then save time, and its arrays stay in the cache. LAPACK needs this
    too: jaxlib 0.10 shares a batch out among XLA's threads, and waits for them on one of those same
    threads. With as many such calls at once as there are cores, all wait for ever.
    """
    one_by_one = jax.custom_batching.sequential_vmap(function)

    # Asking for the backend starts JAX, which an import must not.
    @wraps(function)
    def chosen(*arguments: Any) -> Any:
        return (one_by_one if jax.default_backend() == "cpu" else function)(*arguments)

    return chosen
