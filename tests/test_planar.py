"""Geometry, ray casting, and whether each sampler agrees with its density."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beliefgym.world_models import make_key
from beliefgym.world_models.localize import make_model
from beliefgym.world_models.noise import uniforms
from beliefgym.world_models.planar.geometry import Pose, wrap_angle
from beliefgym.world_models.planar.grids import Region
from beliefgym.world_models.planar.lidar import Lidar
from beliefgym.world_models.planar.mapping import plan_from_scans
from beliefgym.world_models.planar.plan import FREE, OCCUPIED, UNKNOWN, FloorPlan
from beliefgym.world_models.planar.raycast import FAR, ranges_to_discs
from beliefgym.world_models.planar.sensor import quality_of
from beliefgym.world_models.planar.wheels import Wheels

poses = st.builds(Pose, st.floats(-50, 50), st.floats(-50, 50), st.floats(-10, 10))


def matrix(pose):
    cos, sin = np.cos(pose.theta), np.sin(pose.theta)
    return np.array([[cos, -sin, pose.x], [sin, cos, pose.y], [0, 0, 1]])


@given(poses, poses)
def test_poses_compose_as_matrices_do(first, second):
    np.testing.assert_allclose(
        matrix(first.compose(second)), matrix(first) @ matrix(second), atol=1e-9
    )
    between = np.linalg.inv(matrix(first)) @ matrix(second)
    np.testing.assert_allclose(matrix(first.motion_to(second)), between, atol=1e-9)


@given(st.floats(-1e3, 1e3))
def test_wrapping_keeps_an_angle(angle):
    assert abs(wrap_angle(angle)) <= np.pi + 1e-9
    assert np.exp(1j * wrap_angle(angle)) == pytest.approx(np.exp(1j * angle))


def outline(*corners):
    return np.stack([corners, np.roll(corners, -1, 0)], 1).astype(float)


def cut_against_walls(walls, pose, angles):
    """Each beam against each segment, by Cramer's rule."""
    dx, dy = (wave(pose.theta + angles[:, None])[..., None] for wave in (np.cos, np.sin))
    (ax, ay), (ex, ey) = walls[:, 0].T, (walls[:, 1] - walls[:, 0]).T
    px, py, determinant = ax - pose.x[:, None], ay - pose.y[:, None], dx * ey - dy * ex
    with np.errstate(divide="ignore"):
        distance, along = (px * ey - py * ex) / determinant, (px * dy - py * dx) / determinant
    return np.where((distance > 0) & (along >= 0) & (along <= 1), distance, np.inf).min(-1)


def cast_both_ways(plan, walls):
    model = make_model(plan, 9, 2 * np.pi, 12.0)
    pose = model.floor.pose(uniforms(make_key(0), 4, (3000,)))
    placed = plan.origin.compose(Pose(*np.array(pose, float)))
    exact = cut_against_walls(walls, placed, np.asarray(model.lidar.angles, float))
    return np.abs(model.table.ranges(pose, model.lidar.angles) - exact)


def test_ranges_are_exact_along_straight_walls():
    cells = np.zeros((120, 160), np.int8)
    cells[40:60, 60:100] = OCCUPIED
    walls = np.concatenate(
        [outline((0, 0), (8, 0), (8, 6), (0, 6)), outline((3, 2), (5, 2), (5, 3), (3, 3))]
    )
    errors = cast_both_ways(FloorPlan(cells, 0.05), walls)
    assert np.mean(errors < 1e-3) > 0.95
    assert np.mean(errors < 0.1) > 0.985


def test_ranges_to_slanting_walls_are_within_a_cell_or_two():
    walls = outline((0, 2), (5, -1), (8, 3), (4, 4), (2, 7))
    errors = cast_both_ways(FloorPlan.from_walls(walls, inside=(3, 2)), walls)
    assert np.median(errors) < 0.06
    assert np.mean(errors < 0.25) > 0.93


def test_a_disc_is_seen_from_outside_only():
    discs, angles = jnp.array([[3.0, 1.0], [1.0, 1.0], [0.5, 0.2]]), jnp.array([0.0, np.pi])
    assert ranges_to_discs(Pose(1.0, 1.0, 0.0), angles, discs).tolist() == [1.5, FAR]


def test_wheel_noise_is_a_multivariate_t_in_both_sampler_and_density():
    wheels, odometry = Wheels(), Pose(0.4, 0.1, -0.5)
    scales = np.array(wheels.scales(odometry))
    motions = np.array(wheels.motion(uniforms(make_key(0), 5, (20_000,)), odometry)).T
    squared = (((motions - odometry) / scales) ** 2).sum(1)
    assert stats.kstest(squared / 3, stats.f(3, 4).cdf).pvalue > 0.01
    wanted = stats.multivariate_t(odometry, np.diag(scales**2), df=4).logpdf(motions[:100])
    np.testing.assert_allclose(
        wheels.log_density(Pose(*motions[:100].T), odometry), wanted, atol=1e-3
    )


LIDAR = Lidar(jnp.zeros(1), 4.0)


@jax.jit
def lidar_samples_and_densities(true_range, quality, points):
    samples = LIDAR.readings(
        (jnp.arange(40_000) + 0.5) / 40_000, jnp.full(40_000, true_range), quality
    )
    log_density = jax.vmap(
        lambda point: LIDAR.log_likelihood(point[None], true_range[None], quality)
    )
    return samples, jnp.exp(log_density(points))


@given(st.sampled_from([0.05, 0.3, 2.0, 3.9, 4.2, FAR]), st.floats(0.05, 0.8), st.floats(0.01, 0.9))
def test_the_lidars_sampler_and_density_agree(true_range, noise, outlier_share):
    middles = (np.arange(800) + 0.5) / 200
    points = np.array([0.0, *middles, 4.0])
    samples, densities = lidar_samples_and_densities(
        true_range, quality_of(noise, outlier_share), points
    )
    masses = densities * np.array([1, *[1 / 200] * 800, 1])
    edges = [0.0, *(middles[:-1] + 1 / 400), 3.99999, 4.0]
    np.testing.assert_allclose(
        np.cumsum(masses),
        np.searchsorted(np.sort(samples), np.float32(edges), "right") / 40_000,
        atol=0.002,
    )


def test_a_region_is_sampled_evenly_and_its_density_sums_to_one():
    mask = np.array([[1, 0, 1], [1, 1, 0]], bool)
    region = Region.of(mask, 0.5)
    x, y, theta = region.pose(uniforms(make_key(0), 4, (20_000,)))
    counts = np.histogram2d(y, x, [2, 3], [(0, 1), (0, 1.5)])[0]
    np.testing.assert_allclose(counts / 20_000, mask / 4, atol=0.01)
    assert stats.kstest(theta, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01
    x, y = np.meshgrid(np.arange(-1, 3, 0.1) + 0.05, np.arange(-1, 3, 0.1) + 0.05)
    assert np.exp(region.log_density(Pose(x, y, 0.0))).sum() * 0.01 * 2 * np.pi == pytest.approx(
        1, 1e-4
    )


@pytest.mark.parametrize("resolution", [0.01, 0.025, 0.05, 0.25])
def test_changing_resolution_loses_no_wall(resolution):
    cells = np.zeros((40, 40), np.int8)
    cells[:, 23] = OCCUPIED
    plan = FloorPlan(cells, resolution).near_resolution(0.05)
    assert plan.resolution == pytest.approx(0.05)
    assert (plan.cells[:, int(23.5 * resolution / 0.05)] == OCCUPIED).all()


def test_a_map_from_scans_shows_the_room_that_was_scanned():
    walls, angles = (
        outline((1.02, 2.02), (5.02, 2.02), (5.02, 5.02), (1.02, 5.02)),
        np.radians(np.arange(0.1, 360, 0.5)),
    )
    where = Pose(np.array([2.0, 4.0]), np.array([3.0, 4.0]), np.array([0.3, -2.0]))
    ranges = cut_against_walls(walls, where, angles).T
    plan = plan_from_scans(where, np.stack([ranges * np.cos(angles), ranges * np.sin(angles)], 1))
    assert plan.free_area == pytest.approx(11.5, abs=0.5)
    rows, columns = np.nonzero(plan.cells == OCCUPIED)
    x, y = plan.origin.transform((columns + 0.5) * 0.05, (rows + 0.5) * 0.05)
    assert np.abs(np.array([x - 1.02, x - 5.02, y - 2.02, y - 5.02])).min(0).max() < 0.05
    assert (plan.cells[0, 0], plan.cells[50, 50]) == (UNKNOWN, FREE)
