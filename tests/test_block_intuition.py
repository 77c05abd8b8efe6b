"""Judgements made with noisy physics."""

import numpy as np
import pytest
from block_scenes import SLOTS, after, batch, cube, scene, staircase

from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import floor, make_boxes
from beliefgym.world_models.trees import take


def test_a_precarious_tower_is_judged_likely_to_fall_although_it_stands():
    precarious = staircase(0.99)
    assert not blocks.imagine(precarious, blocks.NO_DOUBT, 1).fell.any()
    assert blocks.imagine(precarious).fell.mean() > 0.6
    assert blocks.imagine(staircase(0.0)).fell.mean() < 0.1


def test_a_counterweight_that_held_must_be_the_heavier():
    plank = make_boxes([0.4, 0.1, 0.05], [0.18, 0, 0.25], masses=4.0)
    seesaw = scene(cube(), plank, cube(-0.1, 0.4), floor())
    is_weight, doubt = np.arange(SLOTS) == 2, blocks.Doubt(0.01)
    assert blocks.chance_heavier(seesaw, is_weight, fell=True, doubt=doubt) < 0.1
    assert blocks.chance_heavier(seesaw, is_weight, fell=False, doubt=doubt) > 0.55


def test_a_bump_knocks_off_the_block_at_the_far_edge():
    pillars = make_boxes([0.1, 0.1, 0.3], [[0.6, 0, 0.3], [-0.6, 0, 0.3]])
    for direction, wanted in ((0.0, [1, 0]), (np.pi, [0, 1])):
        forces = blocks.bump(1.5, direction)
        outcome = blocks.imagine(scene(pillars, blocks.table(0.75, 0.75)), forces=forces)
        np.testing.assert_allclose(outcome.is_below().mean(0)[:2], wanted, atol=0.1)


@pytest.mark.slow
def test_floating_and_passing_through_surprise_and_a_real_collapse_does_not():
    def clip(boxes):
        return batch(boxes, *(after(boxes, frame / 30) for frame in range(1, 40)))

    collapse, drop = clip(staircase(1.3)), clip(scene(cube(z=1.5), cube(), floor()))
    assert max(blocks.surprise(real, 1 / 30).max() for real in (collapse, drop)) < 5
    floating = take(drop, np.zeros(10, int))
    ghostly = clip(scene(cube(z=1.5), cube(5.0), floor()))
    ghostly.positions[:, 1, 0] = 0.0
    nats = blocks.surprise(floating, 1 / 30).max(0)
    assert nats[0] > 5 > nats[1]
    assert blocks.surprise(ghostly, 1 / 30).max() > 5
