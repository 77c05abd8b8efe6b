"""Small scenes of boxes, for the tests of the block physics."""

import jax
import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import Forces, floor, join, make_boxes

SLOTS = 11
"""Every scene is padded to this many boxes, so that the engine is compiled once."""
seeds = st.integers(0, 2**32 - 1)


def scene(*parts):
    boxes = join(*parts)
    nobody = make_boxes(1.0, np.zeros((SLOTS - len(boxes.masses), 3)), masses=0.0)
    return jax.device_get(join(boxes, nobody))


def batch(*scenes):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *scenes)


def after(boxes, seconds=2.0, **forces):
    return blocks.simulate(boxes, seconds, Forces(**forces))


def cube(x=0.0, z=0.1, **rest):
    return make_boxes(0.1, [x, 0, z], **rest)


def quaternion(rotation):
    return rotation.as_quat(scalar_first=True)


def halfspaces(boxes):
    """Rows (normal, offset), each at most zero inside."""
    axes = Rotation.from_quat(boxes.quaternions, scalar_first=True).as_matrix().transpose(0, 2, 1)
    normals = np.concatenate([axes, -axes], 1)
    offsets = -np.einsum("bfk,bk->bf", normals, boxes.positions) - np.tile(boxes.half_sizes, 2)
    return np.concatenate([normals, offsets[..., None]], -1)


def staircase(overhang, masses=1.0):
    """Five planks, each out from the one below by `overhang` times the harmonic series' limit."""
    steps = np.r_[0, np.cumsum(overhang * 0.3 / np.arange(4, 0, -1))]
    places = np.stack([steps, 0 * steps, 0.05 + 0.1 * np.arange(5)], 1)
    turn = Rotation.from_euler("z", 0.7)
    return scene(
        make_boxes([0.3, 0.1, 0.05], turn.apply(places), quaternion(turn), masses), floor()
    )
