"""Where on a plan the goals are, and which other spots look like them."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ...world_models.localize import GOAL_RADIUS, LocalizeModel
from ...world_models.planar.geometry import Pose

SITES = 16


def goal_sites(model: LocalizeModel) -> Float[np.ndarray, "sites 2"]:
    """Spots spread evenly over the roomier half of the floor, the same for the same plan."""
    spacing = model.clearance.spacing
    cells = np.rint(np.asarray(model.floor.corners).T / spacing).astype(int)
    clearance = np.asarray(model.clearance.values)[cells[:, 1], cells[:, 0]]
    roomy = cells[clearance >= min(np.median(clearance), 2 * GOAL_RADIUS)]
    roomy = roomy[:: 1 + len(roomy) // 20_000]

    # Each site is the cell farthest from those before it. Whole numbers make ties reproducible.
    chosen, nearest = [0], np.full(len(roomy), np.iinfo(np.int64).max)
    while len(chosen) < SITES:
        nearest = np.minimum(nearest, ((roomy - roomy[chosen[-1]]) ** 2).sum(1))
        chosen.append(int(nearest.argmax()))
    return ((roomy[chosen] + 0.5) * spacing).astype(np.float32)


@jax.jit
def look_alikes(model: LocalizeModel, sites: Float[Array, "sites 2"]) -> Float[Array, "sites 2"]:
    """For each site, the place at least 3 m away whose view, at any quarter turn, is most alike."""
    around = (jnp.arange(32) + 0.5) * (2 * jnp.pi / 32)

    def view(x: Array, y: Array) -> Array:
        ranges = model.table.ranges(Pose(x, y, jnp.zeros_like(x)), around)
        return jnp.minimum(ranges, model.lidar.max_range)

    x, y = model.table.centres
    views = view(x, y)

    def most_alike(site: Array) -> Array:
        turned = [jnp.roll(view(site[0], site[1]), 8 * quarter) for quarter in range(4)]
        unlike = jnp.stack([jnp.abs(views - own[:, None]).sum(0) for own in turned]).min(0)
        is_distant = jnp.hypot(x - site[0], y - site[1]) > 3.0
        return model.table.centres[:, jnp.argmin(jnp.where(is_distant, unlike, jnp.inf))]

    return jax.lax.map(most_alike, sites)
