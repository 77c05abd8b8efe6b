"""What `train` asks of a way of learning, and what such ways share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PRNGKeyArray

from ..world_models.trees import leading_size

Tree = TypeVar("Tree")

COOL_DOWN_SHARE = 0.3
"""The learning rate falls to zero over this last share of a run. Until then nothing depends on the
run's length, which is what lets a finished run be made longer."""


class Trainer:
    """Its progress is a pytree of arrays that holds all that the next round depends on."""

    score_name: ClassVar[str]
    """What the held-out score is, as a column's name. Higher is better."""
    steps_a_round: int
    """Of the world."""

    def begin(self, key: PRNGKeyArray) -> Any:
        raise NotImplementedError

    def round(self, key: PRNGKeyArray, progress: Any) -> tuple[Any, float]:
        """The progress after one more round, and a figure that is not finite if it diverged."""
        raise NotImplementedError

    def parameters(self, progress: Any) -> Any:
        """Those that are scored and saved."""
        raise NotImplementedError

    def scores(self, key: PRNGKeyArray, latest: Any, best: Any) -> tuple[float, float]:
        """Of the latest parameters and the best so far, on the same held-out episodes."""
        raise NotImplementedError

    def network(self, parameters: Any) -> nnx.Module:
        raise NotImplementedError


def schedule(full_rate: float, steps: int, warm_up: int) -> optax.Schedule:
    def learning_rate(step: Any) -> Array:
        rising, falling = (step + 1) / warm_up, (steps - step) / (COOL_DOWN_SHARE * steps)
        return full_rate * jnp.minimum(rising, 1.0) * jnp.minimum(falling, 1.0)

    return learning_rate


def across_devices(batch: Tree) -> Tree:
    """Share a batch out among this machine's devices, if there are several and they divide it."""
    devices = jax.local_devices()
    if len(devices) == 1 or leading_size(batch) % len(devices):
        return batch
    sharding = NamedSharding(Mesh(np.array(devices), "batch"), PartitionSpec("batch"))
    return jax.lax.with_sharding_constraint(batch, sharding)


@contextmanager
def sharding_that_works() -> Iterator[None]:
    """jaxlib 0.10's default partitioner fails on Philox's random numbers. The older does not."""
    option = "jax_use_shardy_partitioner"
    if jax.__version_info__ >= (0, 11) or jax.local_device_count() == 1:
        yield
        return
    before = getattr(jax.config, option)
    jax.config.update(option, False)
    try:
        yield
    finally:
        jax.config.update(option, before)
