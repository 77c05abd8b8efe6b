"""The flying field: upright boxes on level ground, inside a zone that must not be left."""

from functools import reduce
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..blocks.boxes import FLOOR_REACH, Solids
from ..blocks.raycast import Camera, depths_of, face_bits, nearest_hits, outlines
from ..trees import Struct, take
from .triples import Triple, parts, stacked

HALF_WIDTH, CEILING = 6.0, 3.0
"""Of the zone, in metres."""
PAD = np.array([0.0, 0.0, 1.2], np.float32)
"""Where a flight begins, already hovering."""
_UNROLLED = 8
"""So few obstacles are quicker written out one by one. More would be slow to compile."""
_CLEAR_OF_PAD, _NARROWEST_GAP = 1.6, 0.7


class Obstacles(Struct):
    """In metres. Each stands on the ground."""

    middles: Float[Array, "obstacles 2"]
    headings: Float[Array, "obstacles 2"]
    """The cosine and sine of each one's yaw."""
    sizes: Float[Array, "obstacles 3"]
    """Half the length, half the width, and the whole height."""

    def distances(self, position: Triple) -> Array:
        """To each, or zero from inside. The position's components broadcast against them."""
        (x, y), (cosine, sine) = parts(self.middles), parts(self.headings)
        east, north = position.x - x, position.y - y
        along, across = east * cosine + north * sine, north * cosine - east * sine
        beyond = Triple(jnp.abs(along), jnp.abs(across), position.z) - Triple.of(self.sizes)
        return Triple(*(jnp.maximum(part, 0.0) for part in beyond)).length

    def clearance(self, position: Triple) -> Array:
        """To the nearest obstacle, the ground or the edge of the zone."""
        sides = HALF_WIDTH - jnp.maximum(jnp.abs(position.x), jnp.abs(position.y))
        if len(self.sizes) > _UNROLLED:
            each = [self.distances(Triple(*(part[..., None] for part in position))).min(-1)]
        else:
            each = [take(self, index).distances(position) for index in range(len(self.sizes))]
        return reduce(jnp.minimum, [position.z, CEILING - position.z, sides, *each])

    def nearest(self, position: Triple, count: int) -> Self:
        return take(self, jnp.argsort(self.distances(position))[:count])

    @property
    def solids(self) -> Solids:
        """For the ray caster, with the ground last."""
        half_height, (cosine, sine) = self.sizes[:, 2] / 2, parts(self.headings)

        def and_ground(components: Any, *ground: float) -> Array:
            return jnp.column_stack([stacked(*components).T, jnp.array(ground)])

        axes = [
            and_ground((cosine, sine, 0.0), 1, 0, 0),
            and_ground((-sine, cosine, 0.0), 0, 1, 0),
            and_ground((0 * sine, 0.0, 1.0), 0, 0, 1),
        ]
        return Solids(
            and_ground((*parts(self.middles), half_height), 0, 0, -1),
            jnp.stack(axes),
            and_ground((*parts(self.sizes)[:2], half_height), FLOOR_REACH, FLOOR_REACH, 1),
        )

    def seen_by(self, camera: Camera) -> tuple[Float[Array, "rows columns"], Array]:
        """Depths, and for each pixel the face that it shows: see `Picture`."""
        count = len(self.sizes) + 1
        hits = nearest_hits(camera, outlines(camera, self.solids, np.ones(count, bool)))
        return depths_of(hits, face_bits(count)), (hits & face_bits(count)) - 1


def scatter_obstacles(seed: int, count: int) -> Obstacles:
    """Pillars too tall to fly over, and one in four a low wall, with a way between any two."""
    rng, rows = np.random.default_rng(seed), np.zeros((0, 7))
    misses = 0
    while len(rows) < count:
        if len(rows) % 4 == 3:
            size = rng.uniform([0.5, 0.1, 0.9], [0.7, 0.15, 1.5])
        else:
            size = rng.uniform([0.2, 0.2, CEILING], [0.45, 0.35, CEILING + 0.4])
        middle, yaw = rng.uniform(-1, 1, 2) * (HALF_WIDTH - 0.8), rng.uniform(0, np.pi)
        reach = np.hypot(*size[:2])
        gaps = np.hypot(*(rows[:, :2] - middle).T) - np.hypot(*rows[:, 4:6].T) - reach
        if np.hypot(*middle) - reach > _CLEAR_OF_PAD and (gaps > _NARROWEST_GAP).all():
            rows = np.vstack([rows, [*middle, np.cos(yaw), np.sin(yaw), *size]])
        elif (misses := misses + 1) % 5000 == 0:  # the field has jammed
            rows = rows[:0]
    return Obstacles(*map(jnp.asarray, np.split(rows.astype(np.float32), [2, 4], axis=1)))
