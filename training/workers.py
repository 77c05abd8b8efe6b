"""Where the benchmark's jobs run: in threads, in processes of one core each, or on a cluster.

A new process imports this before it is given its core, so nothing here may make an array, which
would start JAX's threads.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import jax

from beliefgym.errors import InputError, require_integer
from beliefgym.registry import World, register, worlds

from ..world_models.xla import usable_cores

_MOST_UNASKED = 4
"""Each worker takes up to 2 GB."""
_CONNECTING_SECONDS = 20
_HANDED_DOWN = (
    "jax_compilation_cache_dir",
    "jax_persistent_cache_min_compile_time_secs",
    "jax_cpu_enable_async_dispatch",
    "jax_enable_x64",
)


def usual_workers() -> int:
    """None where processes would gain nothing, or could not be kept to a core each."""
    can_pin = hasattr(os, "sched_setaffinity") and jax.default_backend() == "cpu"
    return min(usable_cores(), _MOST_UNASKED) if can_pin and usable_cores() > 1 else 0


def open_executor(scheduler: str | None, workers: int) -> AbstractContextManager[Executor]:
    """On leaving, jobs that have not begun are dropped."""
    require_integer("workers", workers, 0, usable_cores())
    if scheduler is not None:
        return _cluster(scheduler)
    return _processes(workers) if workers else _threads()


@contextmanager
def _threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(usable_cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """XLA shares small steps out among its cores, at such a cost that one alone is as fast."""
    context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    settings = {name: jax.config.values[name] for name in _HANDED_DOWN}
    pool = ProcessPoolExecutor(count, context, _begin, (context.Value("i"), settings, worlds()))
    try:
        yield pool
    except BrokenExecutor:
        raise InputError(
            "A worker died, perhaps for lack of memory. Go on with --workers 0 and the same --out."
        ) from None
    finally:
        # Each stored file is replaced whole, so there is nothing to wait for.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown()


def _begin(begun: Any, settings: dict[str, Any], known: tuple[World, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with begun.get_lock():
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[begun.value]])
        begun.value += 1
    for name, value in settings.items():
        jax.config.update(name, value)
    for world in known:
        if world not in worlds():
            register(world)


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'beliefgym[cluster]'.") from None
    try:
        client = Client(scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}.") from None
    with client:
        yield client.get_executor(pure=False)
