"""Between Gymnasium's spaces and arrays: checking, casting and sampling."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array, PRNGKeyArray

from beliefgym.errors import InputError


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each component of an action or array space."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start), np.asarray(space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    raise InputError(f"Spaces must be Box, Discrete or MultiDiscrete, not {space}.")


def device_dtype(space: Space) -> np.dtype:
    return jax.dtypes.canonicalize_dtype(space.dtype)


def checked(space: Space, value: Any, name: str) -> Any:
    """`value` as arrays for the device, if it has the space's shape and lies within its bounds."""
    if type(space) is spaces.Dict:
        if not isinstance(value, dict) or value.keys() != space.keys():
            raise InputError(f"The {name} must be a dict with the keys {', '.join(space)}.")
        return {key: checked(part, value[key], f"{name} {key!r}") for key, part in space.items()}

    wants_integers = np.dtype(space.dtype).kind != "f"
    try:
        array = np.asarray(int(value) if type(value) is bool else value)
    except ValueError:
        raise InputError(f"The {name} must have shape {space.shape}, and is ragged.") from None
    if array.dtype.kind not in ("iu" if wants_integers else "iuf"):
        kind = "integers" if wants_integers else "numbers"
        raise InputError(f"The {name} must be {kind}, not {value!r}.")
    if array.shape != space.shape:
        raise InputError(f"The {name} must have shape {space.shape}, not {array.shape}.")
    low, high = bounds(space)
    compared = array if wants_integers else array.astype(space.dtype, copy=False)
    inside = (compared >= low) & (compared <= high)
    if np.count_nonzero(inside) < inside.size:
        at = np.unravel_index(np.argmin(inside), inside.shape)
        where = f" at {list(map(int, at))}" if at else ""
        raise InputError(
            f"The {name} has {array[at]}{where}, which is not from {low[at]} to {high[at]}."
        )
    return array.astype(device_dtype(space))


def cast_to_space(space: Space, value: Any) -> Any:
    """Give device arrays the space's types, as far as JAX's mode allows."""
    if isinstance(space, spaces.Dict):
        return {key: cast_to_space(part, value[key]) for key, part in space.items()}
    return jnp.asarray(value, device_dtype(space))


def to_numpy(space: Space, value: Any) -> Any:
    """Writable NumPy copies with exactly the space's types."""
    if type(space) is spaces.Dict:
        return {key: to_numpy(part, value[key]) for key, part in space.spaces.items()}
    array = np.array(value, space.dtype)
    return array[()] if type(space) is spaces.Discrete else array


def zero_action(space: Space) -> np.ndarray:
    """What stands for the action before an episode's first observation."""
    return np.zeros(space.shape or (), device_dtype(space))


def sample_action(key: PRNGKeyArray, space: Space) -> Array:
    """A uniformly random action."""
    low, high = bounds(space)
    if isinstance(space, spaces.Box):
        return jax.random.uniform(key, low.shape, device_dtype(space), low, high)
    return jax.random.randint(key, low.shape, low, high + 1, device_dtype(space))
