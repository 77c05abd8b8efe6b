"""The kinds that a word might name, and how much each looks like a kind."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

_NEAREST = 0.35
"""About the distance between two objects of one narrow kind."""


def distances_of(features: Float[Array, "objects traits"]) -> Float[Array, "objects objects"]:
    return jnp.sqrt(((features[:, None] - features) ** 2).sum(-1))


def branches_of(distances: Float[Array, "objects objects"]) -> Bool[Array, "branches objects"]:
    """Those of the tree of average linkage, without the root: `concepts.grow_tree`, for `jit`."""
    count = len(distances)

    def merge(members: Array, _: None) -> tuple[Array, Array]:
        sizes = members.sum(1)
        links = members @ distances @ members.T / (sizes[:, None] * sizes + 1e-9)
        is_pair = np.tri(count, k=-1, dtype=bool) & (sizes[:, None] * sizes > 0)
        one, other = jnp.divmod(jnp.where(is_pair, links, jnp.inf).argmin(), count)
        joined = members[one] + members[other]
        return members.at[one].set(joined).at[other].set(0), joined

    return (
        jnp.vstack([jnp.eye(count), jax.lax.scan(merge, jnp.eye(count), length=count - 2)[1]]) > 0
    )


def distinctness(distances: Array, members: Bool[Array, "sets objects"]) -> Float[Array, " sets"]:
    """A prior for any set, unnormalised: it stands in for the length of the branch above it.

    It grows with how much farther the nearest outsider is than the members are from each other; and
    with its size, since the teacher's eye falls on an object.
    """
    sizes = members.sum(1)
    reaches = members @ distances / jnp.maximum(sizes, 1)[:, None]
    within = jnp.maximum((reaches * members).sum(1) / jnp.maximum(sizes - 1, 1), _NEAREST)
    outside = jnp.min(reaches, 1, where=~members, initial=10.0)
    gap = jnp.log(outside / within + 1e-9)
    return sizes * (sizes < len(distances)) * jax.nn.sigmoid((gap - 0.4) / 0.1) + 1e-6
