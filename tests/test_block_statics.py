"""Whether boxes stand, against closed forms and MuJoCo."""

import gzip
import json

import numpy as np
import pytest
from block_scenes import batch, cube, quaternion, scene, staircase
from scipy.spatial.transform import Rotation

from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import Outcome, floor, make_boxes
from beliefgym.world_models.blocks.batches import part
from beliefgym.world_models.trees import take


@pytest.mark.slow
def test_statics_and_dynamics_find_the_limit_of_a_staircase():
    weighted = staircase(0.9, [1, 1, 1, 1, 3])
    scenes = batch(staircase(0.97), staircase(1.03), weighted, scene(cube(z=0.11), floor()))
    assert blocks.stand(scenes).tolist() == [True, False, False, False]
    outcome = Outcome(scenes, blocks.simulate(scenes))
    assert outcome.fell.tolist() == [False, True, True, False]
    assert blocks.fall_direction(outcome) == pytest.approx(0.7, abs=0.1)


@pytest.mark.slow
def test_statics_does_not_overlook_a_pebble_and_proves_nothing_of_a_tilted_block():
    boulder = make_boxes(0.5, [0, 0, 0.5])
    pebbles = [make_boxes(0.02, [x, 0, 1.02]) for x in (0.495, 0.505)]
    tilted = cube(z=0.1 * 2**0.5, quaternions=quaternion(Rotation.from_euler("y", np.pi / 4)))
    scenes = batch(*(scene(boulder, pebble, floor()) for pebble in pebbles), scene(tilted, floor()))
    assert blocks.stand(scenes).tolist() == [True, False, False]


def test_many_static_tests_at_once_do_not_wait_on_each_other():
    many = take(batch(staircase(0.97), staircase(1.03)), np.arange(6000) % 2)
    assert blocks.stand(many).tolist() == [True, False] * 3000


def test_overlapping_blocks_are_slid_apart_and_the_floor_stays():
    parted = part(batch(scene(cube(0.0), cube(0.15), cube(0.31), floor())))
    np.testing.assert_allclose(np.diff(parted.positions[0, :3, 0]), 0.2, atol=1e-3)
    np.testing.assert_allclose(parted.positions[0, :4, 2], [0.1, 0.1, 0.1, -0.5], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["towers", "jenga"])
def test_verdicts_agree_with_mujoco(data, name):
    from beliefgym.envs.blocks.scenes import as_boxes, read_scenes

    path = data / "towers-mujoco" / f"{name}.jsonl.gz"
    with gzip.open(path, "rt") as file:
        labels = [json.loads(line) for line in file]
    fell, marginal, balanced = (
        np.array([label[key] for label in labels])
        for key in ("fell", "marginal", "static_equilibrium")
    )
    scenes = as_boxes(read_scenes(path))
    assert np.mean(blocks.stand(scenes) == balanced) > 0.99
    assert np.mean(Outcome(scenes, blocks.simulate(scenes)).fell == fell, where=~marginal) > 0.98
