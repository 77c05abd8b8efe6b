"""Shortest routes from every place on a plan to each of a few sites."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra

from ...envs.planar.driving import MAX_DISTANCE
from ...world_models import Struct
from ...world_models.localize import LocalizeModel
from ...world_models.planar.body import ROBOT_RADIUS
from ...world_models.planar.geometry import Pose
from ...world_models.planar.grids import Grid, gather

_COMFORTABLE_CLEARANCE = 0.6
_LOOK_AHEAD_HOPS = 3
_STEPS_A_RADIAN = 0.9
"""What facing away from the route costs. Some turning can be done on the move."""
_HOPS = [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)]


class Routes(Struct):
    place: Grid
    centres: Float[Array, "2 places"]
    fields: Float[Array, "3 sites*places"]
    """The route's cost in metres, and the unit vector along it."""

    @classmethod
    def build(cls, model: LocalizeModel, sites: Float[np.ndarray, "sites 2"]) -> Self:
        centres, graph = np.asarray(model.table.centres), _place_graph(model)
        fields = []
        for site in sites:
            end = np.argmin(((centres - site[:, None]) ** 2).sum(0))
            cost, onward = dijkstra(graph, directed=False, indices=end, return_predecessors=True)
            onward[end] = end
            ahead = onward
            for _ in range(_LOOK_AHEAD_HOPS - 1):
                ahead = onward[ahead]
            along = centres[:, ahead] - centres
            fields.append([cost, *(along / np.maximum(np.hypot(*along), 1e-6))])
        return cls(
            model.table.place, model.table.centres, jnp.asarray(np.hstack(fields), "float32")
        )

    def steps(self, pose: Pose, site: Int[Array, "*batch"]) -> Float[Array, "*batch"]:
        """About how many steps lie between each pose and each site."""
        place = self.place.at(pose.x, pose.y)
        entry = site * self.centres.shape[1] + place
        cost, along_x, along_y = (
            gather(self.fields.ravel(), part * self.fields.shape[1] + entry) for part in range(3)
        )
        centre_x, centre_y = (gather(centres, place) for centres in self.centres)
        metres = cost - (pose.x - centre_x) * along_x - (pose.y - centre_y) * along_y
        facing = jnp.cos(pose.theta) * along_x + jnp.sin(pose.theta) * along_y
        turning = _STEPS_A_RADIAN * jnp.arccos(facing.clip(-1, 1)) * jnp.minimum(metres, 1.0)
        return metres / MAX_DISTANCE + turning


def _place_graph(model: LocalizeModel) -> csr_array:
    """Edges between nearby places. A metre beside a wall costs up to three."""
    centres, spacing = np.asarray(model.table.centres), model.table.place.spacing
    column, row = (centres / spacing).astype(int)
    count = len(row)
    index = np.full((row.max() + 5, column.max() + 5), -1)
    index[row, column] = np.arange(count)

    clearances = np.pad(np.asarray(model.clearance.values), (0, 1))
    fine_column, fine_row = np.rint(centres / model.clearance.spacing).astype(int)
    shortfall = _COMFORTABLE_CLEARANCE - clearances[fine_row, fine_column]
    toll = 1 + 2 * (shortfall.clip(0) / (_COMFORTABLE_CLEARANCE - ROBOT_RADIUS)) ** 2

    edges = []
    for up, across in _HOPS:
        neighbour = index[row + up, column + across]
        here, there = np.flatnonzero(neighbour >= 0), neighbour[neighbour >= 0]
        edges.append((np.hypot(up, across) * spacing * (toll[here] + toll[there]) / 2, here, there))
    lengths, here, there = map(np.concatenate, zip(*edges, strict=True))
    return csr_array(coo_array((lengths, (here, there)), (count, count)))
