"""The Gaussian filter on a linear model, where the answers can be written down."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import kstest, multivariate_normal

from beliefgym.world_models import Evidence
from beliefgym.world_models.inference import Controller, GaussianFilter
from beliefgym.world_models.noise import quick_normals
from beliefgym.world_models.smooth import Changes, Sensor, SmoothModel

MOTION = np.array([[1, 0.1, 0], [0, 1, 0.1], [0, 0, 0.9]], np.float32)
SPREADS, JITTER = np.float32([1.0, 0.5, 0.3]), np.float32([0.01, 0.02, 0.05])
JUMP, CHANCE = np.float32([0.0, 0.0, 2.0]), 0.01
READS, NOISES = np.float32([[0, 0, 1], [1, 0, 0], [2, 0, 0]]), np.float32([0.1, 0.3, 0.2])


class Push(Sensor):
    def expected(self, model, state):
        return READS[:1] @ state

    def noise(self, expected):
        return NOISES[:1]


class Place(Sensor):
    leading = 1

    def expected(self, model, state):
        return READS[1:] @ state

    def noise(self, expected):
        return NOISES[1:]

    def is_on(self, given):
        return jnp.array([True, given])


class Cart(SmoothModel):
    sensors = Push(), Place()

    def moved(self, state, offset):
        return state + offset

    def offset(self, state, centre):
        return state - centre

    def prior(self):
        return jnp.zeros(3), jnp.asarray(SPREADS)

    def mean_transition(self, state, given):
        return MOTION @ state

    def jitter(self, normals):
        return JITTER * normals

    def changes(self):
        return Changes(jnp.array([CHANCE]), jnp.zeros((1, 3)), jnp.asarray(JUMP)[None, :, None])


def kalman(mean, covariance, reading, rows):
    reads = READS[rows]
    spread = reads @ covariance @ reads.T + np.diag(NOISES[rows] ** 2)
    gain = covariance @ reads.T @ np.linalg.inv(spread)
    log_evidence = multivariate_normal.logpdf(reading[rows], reads @ mean, spread)
    after = mean + gain @ (reading[rows] - reads @ mean)
    return after, covariance - gain @ reads @ covariance, log_evidence


def predicted(mean, covariance):
    return MOTION @ mean, MOTION @ covariance @ MOTION.T + np.diag(JITTER**2)


start, update = jax.jit(GaussianFilter.start), jax.jit(GaussianFilter.update)
KEY = jax.random.key(0)


def evidence_of(reading, is_on=True):
    return Evidence(is_on, tuple(np.split(np.float32(reading), [1])))


def assert_is(belief, mean, covariance):
    centre, root = belief.gaussian
    np.testing.assert_allclose(centre, mean, atol=2e-4)
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-4)


def test_with_no_alarm_it_is_the_kalman_filter():
    updater, rng = GaussianFilter(Cart(), Controller(1e6), 8), np.random.default_rng(0)
    mean, covariance, belief = np.zeros(3), np.diag(SPREADS**2), None
    for step in range(20):
        reading, is_on = rng.normal(size=3) / 4, step % 3 > 0
        if step:
            mean, covariance = predicted(mean, covariance)
            belief, report = update(updater, KEY, belief, evidence_of(reading, is_on))
        else:
            belief, report = start(updater, KEY, evidence_of(reading, is_on))
        mean, covariance, log_evidence = kalman(mean, covariance, reading, slice(2 + is_on))
        assert_is(belief, mean, covariance)
        assert report.log_evidence == pytest.approx(log_evidence, abs=2e-3)


def test_at_an_alarm_it_has_the_moments_of_the_exact_mixture_and_costs_more():
    updater = GaussianFilter(Cart(), Controller(4.0), 8)
    belief, _ = start(updater, KEY, evidence_of([0, 0, 0]))
    mean, covariance, _ = kalman(np.zeros(3), np.diag(SPREADS**2), np.zeros(3), slice(3))
    reading = np.array([0.55, 0.1, 0.1])
    means, covariances, log_evidences = map(
        np.array,
        zip(
            *(
                kalman(*predicted(mean, covariance + extra), reading, slice(1))
                for extra in (0, np.outer(JUMP, JUMP))
            ),
            strict=True,
        ),
    )
    weights = np.exp(log_evidences) * [1 - CHANCE, CHANCE]
    weights /= weights.sum()
    assert 0.2 < weights[1] < 0.8
    apart = means - weights @ means
    merged = np.tensordot(weights, covariances, 1) + (weights * apart.T) @ apart

    after, report = update(updater, KEY, belief, evidence_of(reading))
    assert_is(after, *kalman(weights @ means, merged, reading, slice(1, 3))[:2])
    assert after.change_chances[0] == pytest.approx(weights[1], abs=1e-3)
    assert report.evaluations > update(updater, KEY, belief, evidence_of([0, 0, 0]))[1].evaluations


def test_an_impossible_reading_is_reported_and_ignored():
    updater = GaussianFilter(Cart(), Controller(4.0), 8)
    belief, _ = start(updater, KEY, evidence_of([0, 0, 0]))
    after, report = update(updater, KEY, belief, evidence_of([1e6, 1e6, 1e6]))
    assert report.unexplained
    np.testing.assert_allclose(after.gaussian.centre, 0, atol=1e-4)


def test_the_sampler_has_the_stated_noises_and_jumps():
    keys = jax.random.split(KEY, 40_000)
    later = np.asarray(
        jax.vmap(Cart().sample_transition, (0, None, None))(keys, jnp.zeros(3), True)
    )
    assert np.mean(np.abs(later[:, 2]) > 0.3) == pytest.approx(CHANCE * 0.868, rel=0.15)
    np.testing.assert_allclose(np.median(np.abs(later), 0) / 0.6745, JITTER, rtol=0.04)
    normals = np.asarray(quick_normals(KEY, 50_001))
    assert kstest(normals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(normals[1:], normals[:-1])[0, 1]) < 0.02
