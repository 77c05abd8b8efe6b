"""Running a filter over a laser log of any length with one compilation."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...world_models.planar.geometry import Pose
from ...world_models.trees import bind, leading_size, take

_STEPS_A_CALL = 64


class Located(NamedTuple):
    """Where a laser was, and how well it read: for one scan, or for many along a leading axis."""

    pose: Pose
    spread: Pose
    """The belief's root-mean-square distance from that pose, along the map's axes."""
    noise: Float[Array | np.ndarray, "*scans"]
    outlier_share: Float[Array | np.ndarray, "*scans"]


def follow_in_chunks(
    tracker: Any,
    start: Callable[[Any, PRNGKeyArray, Any], tuple[Any, Any]],
    update: Callable[[Any, PRNGKeyArray, Any, Any], tuple[Any, Any]],
    key: PRNGKeyArray,
    inputs: Any,
    on_steps: Callable[[str, int, int], None],
) -> Any:
    """What `start(tracker, key, input)` and then each `update(tracker, key, belief, input)` give
    beside the belief, stacked in NumPy. `inputs` is a tree with the steps on its first axis."""
    count, follow = leading_size(inputs), bind(_scanned(update), tracker)
    belief, first = bind(start, tracker)(jax.random.fold_in(key, 0), take(inputs, 0))
    parts = [take(jax.device_get(first), np.newaxis)]  # type: ignore[arg-type]
    for numbers in _chunks(1, count):
        chunk = take(inputs, numbers.clip(max=count - 1))
        belief, outputs = follow(key, belief, chunk, np.where(numbers < count, numbers, 0))
        parts.append(jax.device_get(outputs))
        on_steps("filtering", min(int(numbers[-1]) + 1, count), count)
    return _stacked(parts, count)


def in_chunks(function: Callable[[Any], Any], inputs: Any) -> Any:
    """`function(inputs)` in NumPy, for a compiled function that treats each row on its own."""
    count = leading_size(inputs)
    parts = [function(take(inputs, rows.clip(max=count - 1))) for rows in _chunks(0, count)]
    return _stacked(parts, count)


def _chunks(first: int, count: int) -> list[Int[np.ndarray, " steps"]]:
    steps = np.arange(_STEPS_A_CALL, dtype=np.int32)
    return [begin + steps for begin in range(first, count, _STEPS_A_CALL)]


def _stacked(parts: list[Any], count: int) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


@cache
def _scanned(update: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Any, Any]]:
    def follow(
        tracker: Any, key: PRNGKeyArray, belief: Any, inputs: Any, numbers: Int[Array, " steps"]
    ) -> tuple[Any, Any]:
        """The number zero marks padding."""

        def step(belief: Any, numbered: tuple[Array, Any]) -> tuple[Any, Any]:
            number, given = numbered

            @jax.jit
            def advance() -> tuple[Any, Any]:
                return update(tracker, jax.random.fold_in(key, number), belief, given)

            def wait() -> tuple[Any, Any]:
                return belief, jax.tree.map(jnp.zeros_like, jax.eval_shape(advance)[1])

            return jax.lax.cond(number > 0, advance, wait)

        return jax.lax.scan(step, belief, (numbers, inputs))

    return follow
