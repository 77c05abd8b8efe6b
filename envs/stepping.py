"""Stepping one episode from Python, where the cost is in the calls and not in the arithmetic."""

from functools import cache
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from beliefgym.errors import InputError

from ..world_models.noise import KeyWords, as_key
from ..world_models.trees import Struct, bind, static, typed_like
from .episode import Episode, Timestep, advance, begin
from .task import Task


class _Place(NamedTuple):
    start: int
    end: int
    shape: tuple[int, ...]
    is_float: bool
    kind: Any
    """The array's type, or a random key's generator; unless the words are of that type already."""


class _Layout(NamedTuple):
    """Where a tree's arrays lie in one of integers. A float is kept as its bits."""

    structure: Any
    places: tuple[_Place, ...]
    float_type: np.dtype

    def read(self, words: Int[Array | np.ndarray, " words"]) -> Any:
        floats, leaves = words.view(self.float_type), []
        for start, end, shape, is_float, kind in self.places:
            leaf = (floats if is_float else words)[start:end]
            leaf = leaf if len(shape) == 1 else leaf.reshape(shape)
            leaves.append(leaf if kind is None else _restored(leaf, kind))
        return self.structure.unflatten(leaves)


def _restored(leaf: Any, kind: Any) -> Any:
    if isinstance(kind, np.dtype):
        return leaf.astype(kind)
    return jax.random.wrap_key_data(leaf.astype(np.uint32), impl=kind)


_shared_layout = cache(_Layout)
"""Every call compares layouts, which is quick if equal ones are the same object."""


def _laid_out(tree: Any, start: int) -> tuple[_Layout, list[Int[Array, " words"]]]:
    (leaves, structure), places, parts = jax.tree.flatten(tree), [], []
    for leaf in leaves:
        kind = leaf.dtype
        if jnp.issubdtype(kind, jnp.complexfloating):
            raise InputError("A task's state cannot hold complex numbers. Keep their two parts.")
        if jnp.issubdtype(kind, jax.dtypes.prng_key):
            leaf, kind = jax.random.key_data(leaf), jax.random.key_impl(leaf)
        is_float = jnp.issubdtype(leaf.dtype, jnp.floating)
        widened = leaf.astype(float if is_float else int)
        kind = None if widened.dtype == leaf.dtype else kind
        places.append(_Place(start, start := start + leaf.size, leaf.shape, is_float, kind))
        parts.append(widened.view(int).ravel())
    return _shared_layout(structure, tuple(places), jnp.result_type(float)), parts


class Packed(Struct):
    """An episode and its last timestep as one array, since each array of a call takes time.

    Its parts are read as NumPy arrays.
    """

    words: Int[Array, " words"]
    of_timestep: _Layout = static()
    of_episode: _Layout = static()

    @classmethod
    def of(cls, episode: Episode, timestep: Timestep) -> Self:
        of_timestep, first = _laid_out(timestep, 0)
        episode = episode._replace(key=jax.random.key_data(episode.key))
        of_episode, second = _laid_out(episode, of_timestep.places[-1].end)
        return cls(jnp.concatenate(first + second), of_timestep, of_episode)

    @property
    def timestep(self) -> Timestep:
        return self.of_timestep.read(np.asarray(self.words))

    @property
    def state(self) -> Any:
        return self.of_episode.read(np.asarray(self.words)).state

    @property
    def key_words(self) -> KeyWords:
        return self.of_episode.read(np.asarray(self.words)).key

    @property
    def episode(self) -> Episode:
        return _keyed(self.of_episode.read(np.asarray(self.words)))

    @jax.jit
    def with_state(self, state: Any) -> "Packed":
        episode = _keyed(self.of_episode.read(self.words))
        episode = episode._replace(state=typed_like(state, episode.state))
        return Packed.of(episode, self.of_timestep.read(self.words))


class Stepper:
    """A task's `begin` and `advance`, compiled to give and take a `Packed`."""

    def __init__(self, task: Task) -> None:
        self.begin, self.advance = bind(_begin, task), bind(_advance, task, task.is_light)


def _keyed(episode: Episode) -> Episode:
    return episode._replace(key=as_key(episode.key))


def _begin(task: Task, key: KeyWords) -> Packed:
    episode, observation = begin(task, as_key(key))
    no = jnp.array(False)
    return Packed.of(episode, Timestep(observation, jnp.zeros((), jnp.float32), no, no))


def _advance(task: Task, packed: Packed, action: Array) -> Packed:
    return Packed.of(*advance(task, _keyed(packed.of_episode.read(packed.words)), action))
