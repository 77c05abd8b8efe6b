"""The ray caster, against independent code."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from block_scenes import halfspaces, seeds
from hypothesis import given

from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import make_boxes

draw = jax.jit(blocks.render)


@given(seeds)
def test_depths_and_faces_agree_with_rays_cut_against_half_spaces(seed):
    rng = np.random.default_rng(seed)
    boxes = make_boxes(
        rng.uniform(0.1, 0.8, (8, 3)), rng.normal(0, 1.5, (8, 3)), rng.normal(size=(8, 4))
    )
    boxes = boxes.without(np.arange(8) == 3)
    camera = blocks.orbit_camera(
        (0.0, 0.0, 0.0), rng.uniform(0.5, 5), *rng.uniform(-1.5, 1.5, 2), 1.2, 40, 24
    )
    picture = draw(camera, boxes, rng.uniform(size=(8, 3)))

    rows, columns = np.indices((24, 40))
    rays = np.stack([columns - 19.5, rows - 11.5, 0 * rows + 12 / np.tan(0.6)], -1) @ np.asarray(
        camera.axes
    )
    planes = halfspaces(boxes)
    rates = np.einsum("rck,bfk->rcbf", rays / (12 / np.tan(0.6)), planes[..., :3])
    times = -(planes[..., :3] @ np.asarray(camera.position) + planes[..., 3]) / rates
    enter, leave = (
        np.where(rates < 0, times, -np.inf).max(-1),
        np.where(rates > 0, times, np.inf).min(-1),
    )
    depths = np.where((enter > 0) & (enter < leave) & np.asarray(boxes.is_present), enter, np.inf)
    nearest = np.where(np.isfinite(depths.min(-1)), depths.argmin(-1), -1)
    assert np.mean(np.isclose(picture.depths, depths.min(-1), rtol=1e-4)) > 0.995
    assert np.mean(picture.faces // 3 == nearest) > 0.995


def test_a_face_is_lit_by_the_cosine_law_and_points_project_where_they_are_drawn():
    camera = blocks.orbit_camera((0.0, 0.0, 0.0), 5.0, 0.0, 0.0, 0.5, 33, 33)
    light = blocks.Light((0.0, -0.6, -0.8), 0.2, 0.5)
    picture = blocks.render(
        camera, make_boxes(0.05, [0.6, 0, 0.3]), jnp.array([1.0, 0.5, 0.0]), light
    )
    column, row, depth = camera.project(jnp.array([0.6, -0.05, 0.3]))
    at = round(float(row)), round(float(column))
    assert at[0] < 16 < at[1]
    np.testing.assert_allclose(picture.colours[at], 255 * 0.6 * np.array([1, 0.5, 0]), atol=1)
    assert picture.depths[at] == pytest.approx(float(depth), rel=1e-4)
