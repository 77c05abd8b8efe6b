"""Which boxes touch and where, against independent geometry."""

import jax
import numpy as np
import pytest
from block_scenes import halfspaces, quaternion, seeds
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from beliefgym.world_models.blocks import make_boxes
from beliefgym.world_models.blocks.contacts import find_patches, separation
from beliefgym.world_models.blocks.pairs import find_pairs


def random_pair(rng):
    halves, turns = rng.uniform(0.1, 0.5, (2, 3)), rng.normal(size=(2, 4))
    return make_boxes(halves, rng.normal(0, 0.3, (2, 3)), turns)


def deepest_point(planes):
    """The centre and radius of the largest ball inside them all. Negative if there is none."""
    walls = np.c_[planes[:, :-1], np.ones(len(planes))]
    found = linprog(-np.eye(planes.shape[1])[-1], walls, -planes[:, -1], bounds=(None, None)).x
    return found[:-1], found[-1]


def sides(boxes):
    return [jax.tree.map(lambda leaf, k=k: leaf[..., k : k + 1], boxes.solids) for k in (0, 1)]


separate = jax.jit(lambda boxes: separation(*sides(boxes)))
patch = jax.jit(lambda boxes: find_patches(*sides(boxes)))


@given(seeds)
def test_separation_agrees_with_a_linear_program(seed):
    boxes = random_pair(np.random.default_rng(seed))
    gap, direction = (np.squeeze(part) for part in separate(boxes))
    room = deepest_point(halfspaces(boxes).reshape(-1, 4))[1]
    assert (gap < 0) == (room > 0) or abs(gap) < 1e-3
    parted = boxes.replace(positions=boxes.positions.at[0].add((2e-3 - gap) * direction))
    assert deepest_point(halfspaces(parted).reshape(-1, 4))[1] < 0


@given(seeds, st.booleans())
def test_a_patch_is_the_whole_of_the_shared_face_whichever_way_up_the_boxes_are(seed, is_aligned):
    rng = np.random.default_rng(seed)
    halves, yaws = rng.uniform(0.15, 0.3, (2, 3)), rng.uniform(0, 7, (2, 1))
    offset = rng.uniform(-0.12, 0.12, 2)
    if is_aligned:
        halves[1], yaws[1], offset = halves[0], yaws[0], 0 * offset
    relabelled = Rotation.create_group("O")[rng.integers(24, size=2)]
    boxes = make_boxes(
        np.abs(relabelled.inv().apply(halves)),
        [[*offset, halves[0, 2]], [0, 0, -halves[1, 2]]],
        quaternion(Rotation.from_euler("z", yaws) * relabelled),
    )
    frame, origin, points, gaps, weights = (part[..., 0] for part in jax.device_get(patch(boxes)))
    corners = (origin + points.T @ frame)[weights > 0]

    walls = halfspaces(boxes).reshape(-1, 4)
    walls = walls[np.abs(walls[:, 2]) < 0.5][:, [0, 1, 3]]
    shared = HalfspaceIntersection(walls, deepest_point(walls)[0]).intersections
    assert ConvexHull(corners[:, :2]).volume == pytest.approx(ConvexHull(shared).volume, rel=2e-3)
    np.testing.assert_allclose([*corners[:, 2], *gaps[weights > 0]], 0, atol=1e-5)
    np.testing.assert_allclose(frame[2], [0, 0, 1], atol=1e-5)


@given(seeds)
def test_every_pair_that_overlaps_gets_one_slot(seed):
    rng = np.random.default_rng(seed)
    boxes = make_boxes(0.2, rng.uniform(0, 1.5, (40, 3)))
    pairs = nearby(boxes)
    touch = (np.abs(boxes.positions - boxes.positions[:, None]) < 0.4).all(-1)
    assert not pairs.overflowed
    found = np.stack([pairs.first, pairs.second], 1)[pairs.is_used]
    np.testing.assert_array_equal(found, np.argwhere(np.triu(touch, 1)))


nearby = jax.jit(lambda boxes: find_pairs(boxes, boxes.solids, 0.0, 0.0, 200))
