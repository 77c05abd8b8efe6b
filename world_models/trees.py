"""Small tools for pytrees that every layer uses."""

import dataclasses
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import compress
from typing import Any, Self, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from .xla import in_one_kernel, quick_jit

Tree = TypeVar("Tree")


def static(**field_options: Any) -> Any:
    """Mark a field of a `Struct` that fixes shapes or code: a new value compiles anew."""
    return dataclasses.field(metadata={"static": True}, **field_options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Struct:
    """A frozen dataclass that is a pytree. Its arrays are arguments of compiled code, not constants
    in it, so one compilation serves every shift and every map of the same size."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]


def take(tree: Tree, index: Int[ArrayLike, "*picked"] | slice | tuple[Any, ...] | None) -> Tree:
    """Index the first axis, or axes, of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def concatenate(first: Tree, second: Tree) -> Tree:
    """Join two trees along the first axis of every leaf."""
    return jax.tree.map(lambda a, b: jnp.concatenate([a, b]), first, second)


def repeat(tree: Tree, count: int) -> Tree:
    """`count` copies of a tree along a new first axis."""
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *jnp.shape(leaf))), tree)


def select(condition: Bool[ArrayLike, "*batch"], if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` over trees, with the condition on the leading axes of every leaf."""

    def select_leaf(a: Array, b: Array) -> Array:
        trailing = range(jnp.ndim(condition), max(jnp.ndim(a), jnp.ndim(b)))
        return jnp.where(jnp.expand_dims(condition, tuple(trailing)), a, b)

    return jax.tree.map(select_leaf, if_true, if_false)


def strongly_typed(tree: Tree) -> Tree:
    """Python numbers in a first state would make the second step compile again."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


def typed_like(tree: Tree, example: Tree) -> Tree:
    return jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), tree, example)


def leading_size(tree: Any) -> int:
    """The length of the first axis that all leaves share."""
    return jax.tree.leaves(tree)[0].shape[0]


def chunked(indices: Int[np.ndarray, " n"], size: int) -> Int[np.ndarray, "chunks size"]:
    """The last chunk is filled up with its last index, so that one shape is compiled."""
    return np.pad(indices, (0, -len(indices) % size), mode="edge").reshape(-1, size)


def map_in_chunks(function: Callable[[Tree], Array], batch: Tree, size: int) -> Array:
    """A function of a whole batch, applied to `size` of it at a time so as to stay in the cache."""
    if (count := leading_size(batch)) <= size:
        return function(batch)
    chunks = take(batch, chunked(np.arange(count), size))
    return jax.lax.collapse(jax.lax.map(function, chunks), 0, 2)[:count]


def bind(function: Callable[..., Any], tree: Any, is_tiny: bool = False) -> Callable[..., Any]:
    """Compile `function(tree, ...)` for calling from a Python loop.

    The tree is flattened and sent to the device once, which is most of a small step's cost. Trees
    of the same structure share one compilation. `is_tiny` asks for `in_one_kernel`.
    """
    leaves, structure = jax.tree.flatten(tree)
    # Each argument of a compiled call costs time, so plain floats travel as one array.
    is_float = tuple(isinstance(leaf, float) for leaf in leaves)
    floats = jnp.asarray(np.array(list(compress(leaves, is_float))))
    others = jax.device_put([leaf for leaf in leaves if not isinstance(leaf, float)])
    return partial(_compile_for(function, structure, is_float, is_tiny), floats, others)


@lru_cache(maxsize=128)
def _compile_for(
    function: Callable[..., Any], structure: Any, is_float: tuple[bool, ...], is_tiny: bool
) -> Callable[..., Any]:
    def on_leaves(floats: Array, others: list[Array], *arguments: Any) -> Any:
        sources = {True: iter(floats), False: iter(others)}
        leaves = [next(sources[kind]) for kind in is_float]
        return function(jax.tree.unflatten(structure, leaves), *arguments)

    on_leaves.__name__ = function.__name__
    return quick_jit(in_one_kernel(on_leaves) if is_tiny else on_leaves)
