"""An occupancy grid from scans whose poses are known."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from beliefgym.errors import InputError

from .geometry import Pose
from .grids import cell_of
from .plan import FREE, MAX_CELLS, OCCUPIED, UNKNOWN, FloorPlan

_OCCUPIED_ABOVE = 0.25
"""The share of the beams entering a cell that must end in it. Grazing beams cross true walls."""
_MARGIN = 1.0
_BEAMS_A_BATCH = 4096


def count_passes(
    counts: Int[Array, "rows columns"],
    starts: Float[Array, "2 #beams"],
    directions: Float[Array, "2 beams"],
    lengths: Float[Array, " beams"],
) -> Int[Array, "rows columns"]:
    """Add about one to each cell that a beam crosses. Lengths are in cells.

    Each beam stops a cell short, so that a wall does not erase itself.
    """

    def advance(step: Array, flat: Array) -> Array:
        cells = cell_of(counts.shape, starts + step * directions)
        return flat.at[cells].add((step + 1 < lengths).astype(flat.dtype), mode="promise_in_bounds")

    steps = lengths.max().astype(jnp.int32)
    return jax.lax.fori_loop(0, steps, advance, counts.ravel()).reshape(counts.shape)


_count_passes = jax.jit(count_passes, donate_argnums=0)


def plan_from_scans(
    poses: Pose, endpoints: Float[np.ndarray, "scans 2 beams"], resolution: float = 0.05
) -> FloorPlan:
    """Count, for each cell, the beams that ended in it and those that passed through.

    `endpoints` are in the laser's frame, with NaN for none. The origin is in the poses' frame.
    """
    ends = np.stack(Pose(*(part[:, None] for part in poses)).transform(*endpoints.swapaxes(0, 1)))
    starts = np.broadcast_to(np.stack(poses[:2])[:, :, None], ends.shape)
    low = np.fmin(np.nanmin(ends, (1, 2)), starts.min((1, 2))) - _MARGIN
    high = np.fmax(np.nanmax(ends, (1, 2)), starts.max((1, 2))) + _MARGIN
    columns, rows = np.ceil((high - low) / resolution).astype(int).tolist()
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The map would be {columns:,} by {rows:,} cells of {resolution:g} m, and the limit "
            f"is {MAX_CELLS:,} in all. Choose a coarser resolution."
        )

    is_return = np.isfinite(ends[0])
    starts, ends = (
        ((points[:, is_return] - low[:, None]) / resolution).astype(np.float32)
        for points in (starts, ends)
    )
    column, row = ends.astype(np.int32)
    hits = np.bincount(row * columns + column, minlength=rows * columns).reshape(rows, columns)

    lengths = np.hypot(*(ends - starts))
    # A batch takes as long as its longest beam, so beams of like length go together.
    beams = np.vstack([starts, (ends - starts) / np.maximum(lengths, 1e-6), lengths])
    beams = np.pad(beams[:, np.argsort(lengths)], [(0, 0), (-len(lengths) % _BEAMS_A_BATCH, 0)])
    passes = jnp.zeros((rows, columns), jnp.int32)
    for batch in np.split(beams, beams.shape[1] // _BEAMS_A_BATCH, axis=1):
        passes = _count_passes(passes, batch[:2], batch[2:4], batch[4])
    passes = np.asarray(passes)

    cells = np.full((rows, columns), UNKNOWN, np.int8)
    cells[passes > 0] = FREE
    cells[hits > np.float32(_OCCUPIED_ABOVE / (1 - _OCCUPIED_ABOVE)) * passes] = OCCUPIED
    return FloorPlan(cells, resolution, Pose(float(low[0]), float(low[1]), 0.0))
