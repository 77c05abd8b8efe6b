"""What the views so far show of the table, as a map from above."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from ..model import Evidence
from .model import PIXELS, camera_at, has_company

CELLS, PITCH = 80, 0.011
CENTRES = (np.arange(CELLS, dtype=np.float32) - (CELLS - 1) / 2) * np.float32(PITCH)
BANDS = np.array([0.01, 0.05, 0.088, 0.11], np.float32)
"""The heights at which each begins: the target's foot, middle and rim, and above it."""
LEVELS = np.array([0.03, 0.08], np.float32)


class Survey(NamedTuple):
    """The first axis runs along x, and the second along y."""

    points: Float[Array, "cells cells bands"]
    clear: Float[Array, "cells cells levels"]
    """How many views saw through."""
    tallest: Float[Array, "cells cells"]

    @classmethod
    def blank(cls) -> Self:
        layers = (len(BANDS),), (len(LEVELS),), ()
        return cls(*(jnp.zeros((CELLS, CELLS, *more), jnp.float32) for more in layers))

    def after(self, evidence: Evidence) -> Self:
        camera, depths = camera_at(evidence.given), evidence.reading
        x, y, z = (part.astype(jnp.float32) for part in camera.points_at(depths))
        is_raised = has_company(depths) & (z > BANDS[0])
        at = cell_of(x), cell_of(y)
        band = jnp.sum(z[..., None] > BANDS[1:], -1)

        column, row, depth = camera.project([CENTRES[:, None, None], CENTRES[:, None], LEVELS])
        seen = jnp.pad(depths, 1)[
            tuple(jnp.clip(p + 1.5, 0, PIXELS + 1).astype(int) for p in (row, column))
        ]
        return type(self)(
            self.points.at[(*at, band)].add(is_raised),
            self.clear + (seen > depth + 0.02),
            self.tallest.at[at].max(z * is_raised),
        )


def cell_of(metres: ArrayLike) -> Int[Array, "*batch"]:
    """What is off the map goes to its edge."""
    return jnp.clip(metres / PITCH + CELLS / 2, 0, CELLS - 1).astype(jnp.int32)  # type: ignore[operator]
