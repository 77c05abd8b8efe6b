"""Scan matching, the keyframe filter and the pose graph, against independent answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from test_planar import cut_against_walls, outline

from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.lidar import Lidar
from beliefgym.world_models.planar.wheels import Wheels
from beliefgym.world_models.slam.calibration import calibrate
from beliefgym.world_models.slam.keyframes import Keyframes
from beliefgym.world_models.slam.matching import Link, Matcher
from beliefgym.world_models.slam.smoothing import Edges, smooth, spreads
from beliefgym.world_models.slam.surfaces import bearing, expected_ranges, fit_surfaces
from beliefgym.world_models.slam.twists import carried, inverse, nudged, twist_between
from beliefgym.world_models.trees import repeat, take

LIDAR = Lidar.sweeping(np.radians(270), 90, 6.0)
ROOM = outline((-3, -2), (3, -2.5), (2.5, 2), (-3, 3))
CORRIDOR = outline((-50, -1), (50, -1), (50, 1), (-50, 1))
NOISE = 0.02

poses = st.builds(Pose, *[st.floats(-3, 3)] * 3)


def ranges_of(walls, pose):
    return cut_against_walls(walls, Pose(*np.c_[pose].T), np.array(LIDAR.angles))[:, 0]


@jax.jit
def surfaces_of(ranges):
    return fit_surfaces(LIDAR, ranges, NOISE)


@jax.jit
def link_of(earlier, later, guess):
    matcher = Matcher(LIDAR)
    returns = matcher.returns(surfaces_of(later), NOISE, 90)
    return matcher.link(returns, repeat(surfaces_of(earlier), 1), repeat(guess, 1))


@given(st.floats(-np.pi, np.pi), st.floats(1e-3, 1e3))
def test_the_quick_bearing_is_the_arctangent(angle, length):
    x, y = np.float32([length * np.cos(angle), length * np.sin(angle)])
    assert bearing(x, y) == pytest.approx(np.arctan2(y, x), abs=1e-4)


@given(poses, poses)
def test_an_error_is_carried_through_a_motion_to_first_order(pose, motion):
    twist = np.array([1e-3, -2e-3, 1.5e-3])
    after = twist_between(pose.compose(motion), nudged(pose, twist).compose(motion))
    np.testing.assert_allclose(after, carried(twist, motion), atol=1e-5)


@given(st.integers(0, 1000))
def test_the_small_inverse_is_the_inverse(seed):
    root = np.random.default_rng(seed).normal(size=(3, 6))
    np.testing.assert_allclose(inverse(root @ root.T) @ root @ root.T, np.eye(3), atol=1e-3)


def test_surfaces_foretell_the_ranges_from_another_pose_despite_outliers():
    ranges, view = ranges_of(ROOM, Pose(0, 0, 0)), Pose(0.4, -0.3, 0.5)
    ranges[5::11] *= 0.4
    expected = np.array(expected_ranges(LIDAR, surfaces_of(ranges), view, LIDAR.angles))
    is_told = np.isfinite(expected)
    assert is_told.mean() > 0.5
    assert np.median(abs(expected - ranges_of(ROOM, view))[is_told]) < 1e-3


def test_a_links_information_matches_the_scatter_of_its_errors():
    rng, view, squared = np.random.default_rng(0), Pose(0.5, 0.2, 0.3), []
    for _ in range(200):
        scans = (rng.normal(ranges_of(ROOM, pose), NOISE) for pose in (Pose(0, 0, 0), view))
        link = jax.device_get(link_of(*scans, Pose(*rng.normal(view, (0.03, 0.03, 0.01)))))
        error = np.array(take(link.view, 0).motion_to(view))
        squared.append(error @ link.information[..., 0] @ error)
    assert 2 < np.mean(squared) < 4.5


def test_a_bare_corridor_says_nothing_of_the_place_along_it():
    rng, view = np.random.default_rng(0), Pose(0.5, 0.1, 0.0)
    for _ in range(20):
        scans = (rng.normal(ranges_of(CORRIDOR, pose), NOISE) for pose in (Pose(0, 0, 0), view))
        link = link_of(*scans, view._replace(x=0.8))
        along, across = np.linalg.eigvalsh(link.information[:2, :2, 0])
        assert along < 1 < 1e4 < across
        assert link.view.x[0] == pytest.approx(0.8, abs=0.01)


@pytest.fixture(scope="module")
def loop():
    """Noisy steps round a circle and one link back, with their posterior by a general solver."""
    rng, count, scales = np.random.default_rng(0), 12, np.array([0.03, 0.02, 0.01])
    step = Pose(2.0, 0.5, 2 * np.pi / count)
    views = Pose(*np.vstack([rng.normal(step, scales / 2, (count - 1, 3)), [[0, 0, 0]]]).T)
    closing = step.motion_to(Pose(0.0, 0.0, 0.0))
    views = Pose(*(np.r_[part[:-1], last] for part, last in zip(views, closing, strict=True)))
    earlier, later = np.r_[: count - 1, 0], np.r_[1:count, count - 1]
    edges = Edges(earlier, later, views, np.tile(np.diag(1 / scales), (count, 1, 1)))
    reckoned = [Pose(0.0, 0.0, 0.0)]
    for index in range(count - 1):
        reckoned.append(reckoned[-1].compose(take(views, index)))

    def misses(flat):
        path = Pose(*np.vstack([np.zeros(3), flat.reshape(-1, 3)]).T)
        view = take(path, earlier).motion_to(take(path, later))
        return (np.transpose(views.motion_to(view)) / scales).ravel()

    fit = least_squares(misses, np.ravel(reckoned[1:]))
    sizes = np.sqrt(np.diag(np.linalg.inv(fit.jac.T @ fit.jac))).reshape(-1, 3)
    return edges, Pose(*np.transpose(reckoned)), fit.x.reshape(-1, 3), sizes


def assert_same_path(path, wanted, within):
    assert np.abs(Pose(*wanted.T).motion_to(path)).max() < within


def test_the_keyframe_filter_closes_a_loop_as_a_general_solver_does(loop):
    edges, _, best, sizes = loop
    noise, scan = np.linalg.inv(edges.root[0] ** 2), surfaces_of(jnp.ones(90))
    keyframes = Keyframes.first(14, Pose(0.0, 0.0, 0.0), scan)
    step = jax.jit(
        lambda frames, motion, number: frames.moved(motion, noise).added(scan, number)[0]
    )
    for index in range(11):
        keyframes = step(keyframes, take(edges.view, index), index + 1)
    link = Link.none(1)._replace(
        view=take(edges.view, slice(11, 12)), information=edges.root[0][..., None] ** 2
    )
    keyframes = jax.device_get(jax.jit(Keyframes.linked)(keyframes, jnp.array([1]), link, 1.0))
    assert_same_path(take(keyframes.poses, slice(2, 13)), best, 2e-3)
    covariance = keyframes.covariance[:, 0, :, 0]
    assert np.trace(covariance[:2, :2]) == pytest.approx(np.sum(sizes[-1, :2] ** 2), rel=0.03)
    assert covariance[2, 2] == pytest.approx(sizes[-1, 2] ** 2, rel=0.03)


def test_the_smoother_agrees_with_a_general_solver(loop):
    edges, reckoned, best, sizes = loop
    path = smooth(reckoned, edges)
    assert_same_path(take(path, slice(1, None)), best, 1e-3)
    found = np.transpose(spreads(path, edges, np.random.default_rng(0)))
    np.testing.assert_allclose(found[1:], sizes, rtol=0.25)


def test_a_full_filter_gives_up_the_keyframe_that_a_newer_one_repeats():
    scan = surfaces_of(jnp.ones(90))
    keyframes = Keyframes.first(9, Pose(0.0, 0.0, 0.0), scan)
    step = jax.jit(
        lambda frames, ahead, n: frames.moved(Pose(ahead, 0.0, 0.0), jnp.eye(3)).added(scan, n)[0]
    )
    for number, ahead in enumerate([3.0, 3.0, 3.0, 3.0, -8.9, 20.0, 3.0, 3.0], 1):
        keyframes = step(keyframes, ahead, number)
    assert sorted(keyframes.numbers.tolist()) == [-1, 0, 2, 3, 4, 5, 6, 7, 8]


def test_calibration_finds_the_bias_and_the_noise_of_worn_wheels():
    rng, wheels = np.random.default_rng(0), Wheels()
    counted = Pose(rng.uniform(0, 1, 2000), np.zeros(2000), rng.uniform(-0.6, 0.6, 2000))
    bias = np.array([[0.04, 0.0], [0.0, -0.1], [0.05, 0.02]])
    errors = 2 * np.array(wheels.scales(counted)) * rng.standard_t(4, (3, 2000))
    found = calibrate(
        wheels, counted, Pose(*(counted + bias @ [counted.x, counted.theta] + errors))
    )
    np.testing.assert_allclose(found.bias, bias, atol=0.015)
    assert found.wheels.heading_noise[0] == pytest.approx(2 * wheels.heading_noise[0], rel=0.1)
