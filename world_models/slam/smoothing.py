"""The posterior over a whole recorded path, given links between its poses: a sparse pose graph."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from ..planar.geometry import Pose
from ..trees import take

_CONVERGED = 1e-3
"""Metres or radians."""
_MOST_STEPS = 30
_SPREAD_SAMPLES = 128


class Edges(NamedTuple):
    """Each says where pose `later` lies in the frame of pose `earlier`."""

    earlier: Int[np.ndarray, " edges"]
    later: Int[np.ndarray, " edges"]
    view: Pose
    root: Float[np.ndarray, "edges 3 3"]
    """The information is this times its transpose."""


def smooth(poses: Pose, edges: Edges) -> Pose:
    """The most probable path near `poses`, whose first stays put.

    Each edge's error is taken to be Student's t, so that a wrong one is outvoted.
    """
    for step in range(_MOST_STEPS):
        # The first step trusts all alike: before it, an edge that closes a loop looks wrong.
        slopes, misses = _linearised(poses, edges, is_robust=step > 0)
        change = -_factorised(slopes).solve(slopes.T @ misses).reshape(-1, 3)
        poses = poses.compose(Pose(*np.vstack([np.zeros(3), change]).T))
        if step > 0 and np.abs(change).max(initial=0.0) < _CONVERGED:
            break
    return poses


def spreads(poses: Pose, edges: Edges, rng: np.random.Generator) -> Pose:
    """Each pose's standard deviations along the map's axes, given the first pose.

    They are estimated from samples, which cost a solve each where exact ones cost one a pose.
    """
    slopes, _ = _linearised(poses, edges, is_robust=True)
    factors, squares = _factorised(slopes), np.zeros((3, len(poses.x)))
    for _ in range(_SPREAD_SAMPLES // 16):
        errors = factors.solve(slopes.T @ rng.standard_normal((slopes.shape[0], 16)))  # type: ignore[index]
        forward, left, turn = errors.reshape(-1, 3, 16).swapaxes(0, 1)
        along_axes = Pose(0.0, 0.0, poses.theta[1:, None]).transform(forward, left)
        squares[:, 1:] += np.square([*along_axes, turn]).sum(-1)
    return Pose(*np.sqrt(squares / _SPREAD_SAMPLES))


def _linearised(
    poses: Pose, edges: Edges, is_robust: bool
) -> tuple[sparse.csc_array, Float[np.ndarray, " 3*edges"]]:
    """Whitened misses, and their slopes in the errors of all poses but the first."""
    view = take(poses, edges.earlier).motion_to(take(poses, edges.later))
    whiten = edges.root.swapaxes(1, 2)
    misses = np.einsum("eij,je->ei", whiten, edges.view.motion_to(view))
    if is_robust:
        weights = np.sqrt(7 / (4 + (misses**2).sum(1))).clip(max=1.0)
        whiten, misses = whiten * weights[:, None, None], misses * weights[:, None]

    cos, sin, zero = np.cos(view.theta), np.sin(view.theta), np.zeros(len(misses))
    carry = [
        [cos, sin, sin * view.x - cos * view.y],
        [-sin, cos, cos * view.x + sin * view.y],
        [zero, zero, zero + 1],
    ]
    blocks = np.stack([-whiten @ np.transpose(carry, (2, 0, 1)), whiten], 1).reshape(-1, 3, 3)
    columns = np.stack([edges.earlier, edges.later], 1).ravel()
    layout = blocks, columns, 2 * np.arange(len(misses) + 1)
    slopes = sparse.bsr_array(layout, shape=(misses.size, 3 * len(poses.x)))
    return sparse.csc_array(slopes)[:, 3:], misses.ravel()


def _factorised(slopes: sparse.csc_array) -> SuperLU:
    curvature = sparse.csc_array(slopes.T @ slopes)
    return splu(curvature, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
