"""Where on a plan the goals are, and which other spots look like them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ...world_models.localize import LocalizeModel
from ...world_models.planar.geometry import Pose

SITES = 16
_AMPLE_CLEARANCE = 0.8
_VIEW_BEAMS = 32


class Survey(NamedTuple):
    look_alikes: Float[Array, "sites 2"]
    """The distant place that looks most like each site, facing the same way."""
    distinctness: Float[Array, " sites"]
    """From 0, if a distant place has the same view at some quarter turn, to 1 if none has."""


def goal_sites(model: LocalizeModel) -> Float[np.ndarray, "sites 2"]:
    """Spots spread evenly over the roomier half of the floor, the same for the same plan."""
    spacing = model.clearance.spacing
    cells = np.rint(np.asarray(model.floor.corners).T / spacing).astype(int)
    clearance = np.asarray(model.clearance.values)[cells[:, 1], cells[:, 0]]
    roomy = cells[clearance >= min(np.median(clearance), _AMPLE_CLEARANCE)]
    roomy = roomy[:: 1 + len(roomy) // 20_000]

    # Each site is the cell farthest from those before it. Whole numbers make ties reproducible.
    chosen, nearest = [0], np.full(len(roomy), np.iinfo(np.int64).max)
    while len(chosen) < SITES:
        nearest = np.minimum(nearest, ((roomy - roomy[chosen[-1]]) ** 2).sum(1))
        chosen.append(int(nearest.argmax()))
    return ((roomy[chosen] + 0.5) * spacing).astype(np.float32)


@jax.jit
def survey(model: LocalizeModel, sites: Float[Array, "sites 2"]) -> Survey:
    """Compare the all-round view from each site with that from every place over 3 m from it."""
    around = (jnp.arange(_VIEW_BEAMS) + 0.5) * (2 * jnp.pi / _VIEW_BEAMS)

    def view(x: Array, y: Array) -> Array:
        ranges = model.table.ranges(Pose(x, y, jnp.zeros_like(x)), around)
        return jnp.minimum(ranges, model.lidar.max_range)

    x, y = model.table.centres
    views = view(x, y)

    def survey_site(site: Array) -> Survey:
        own = view(site[0], site[1])
        turned = jnp.stack([jnp.roll(own, quarter * _VIEW_BEAMS // 4) for quarter in range(4)])
        # A beam that is a metre or more out counts as one beam's worth of difference.
        beams_unlike = jnp.minimum((views - turned[:, :, None]) ** 2, 1.0).sum(1)
        beams_unlike = jnp.where(jnp.hypot(x - site[0], y - site[1]) > 3.0, beams_unlike, jnp.inf)
        most_alike = model.table.centres[:, jnp.argmin(beams_unlike[0])]
        return Survey(most_alike, jnp.clip(beams_unlike.min() - 1.0, 0.0, 1.0))

    return jax.lax.map(survey_site, sites)
