"""Shared inference against answers worked out in other ways."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st
from jax.scipy.stats import norm
from scipy import stats
from scipy.special import logsumexp

from beliefgym.world_models import Continuous, Evidence, FiniteModel, WorldModel, make_key
from beliefgym.world_models.inference import (
    ChainUpdater,
    Controller,
    Enumerator,
    FromPrior,
    FromTransition,
    MixtureFilter,
    ParticleFilter,
    Particles,
    Proposal,
    Sampler,
)
from beliefgym.world_models.inference.particles import floor_impossible, most_probable, pick
from beliefgym.world_models.noise import to_normal, uniforms
from beliefgym.world_models.trees import bind


def filtered(updater, readings, seed=0):
    """The particles and the report after each reading."""
    start, update = bind(type(updater).start, updater), bind(type(updater).update, updater)
    steps, belief = [], None
    for key, reading in zip(jax.random.split(make_key(seed), len(readings)), readings, strict=True):
        evidence = Evidence(0, reading)
        belief, report = start(key, evidence) if belief is None else update(key, belief, evidence)
        steps.append(jax.device_get((updater.particles(belief), report)))
    return steps


def moments(particles):
    weights = np.exp(particles.log_weights)
    mean = weights @ particles.states
    return mean, np.sqrt(weights @ (particles.states - mean) ** 2)


class Drift(WorldModel):
    """x' = 0.9 x + N(0, 0.5²), read with Gaussian noise."""

    noise: float

    def sample_prior(self, key, given):
        return 2 * jax.random.normal(key)

    def prior_log_density(self, state, given):
        return norm.logpdf(state, 0, 2)

    def sample_transition(self, key, state, given):
        return 0.9 * state + 0.5 * jax.random.normal(key)

    def transition_log_density(self, state, parent, given):
        return norm.logpdf(state, 0.9 * parent, 0.5)

    def log_likelihood(self, state, evidence):
        return norm.logpdf(evidence.reading, state, self.noise)

    def typical_log_likelihood(self, evidence):
        return norm.logpdf(self.noise, 0, self.noise)

    @property
    def queries(self):
        return {"x": Continuous(lambda state: state[None], (0.25,), 20.0)}


class Nudging:
    def perturb(self, model, key, states, parents, evidence):
        return states + 2 * model.noise * jax.random.normal(key, states.shape)


class MovingPrior(Nudging, FromPrior):
    pass


class MovingTransition(Nudging, FromTransition):
    pass


class AtTheReading(Proposal):
    """A custom proposal that ignores the transition."""

    def draw(self, model, key, parents, evidence, count):
        return evidence.reading + 1.5 * model.noise * jax.random.normal(key, (count,))

    def log_ratios(self, model, states, parents, evidence):
        return (
            model.transition_log_density(states, parents, None)
            + model.log_likelihood(states, evidence)
            - norm.logpdf(states, evidence.reading, 1.5 * model.noise)
        )


def kalman(readings, noise):
    mean, variance = 0.0, 4.0
    for reading in readings:
        log_evidence = stats.norm.logpdf(reading, mean, np.sqrt(variance + noise**2))
        gain = variance / (variance + noise**2)
        mean, variance = mean + gain * (reading - mean), (1 - gain) * variance
        yield mean, np.sqrt(variance), log_evidence
        mean, variance = 0.9 * mean, 0.81 * variance + 0.25


READINGS = [1.0, 1.4, 0.6, 0.9, -0.2, -0.6, 0.1, 0.9, 1.6, 1.1]
ANNEALED = Sampler(MovingPrior(), 4000, moves=4, max_stages=10)
TRACKING = Sampler(MovingTransition(), 4000, moves=4, max_stages=10)
FILTERS = {
    "bootstrap": ParticleFilter(
        Drift(0.5), Sampler(FromPrior(), 8000), Sampler(FromTransition(), 8000)
    ),
    "resample-move": ParticleFilter(Drift(0.3), ANNEALED, Sampler(MovingTransition(), 4000, 2)),
    "custom proposal": ParticleFilter(Drift(0.1), ANNEALED, Sampler(AtTheReading(), 4000)),
    "annealed": ParticleFilter(Drift(0.01), ANNEALED, TRACKING),
    "mixture": MixtureFilter(Drift(0.3), ANNEALED, TRACKING, ANNEALED, Controller(30.0), 1e-9),
}


@pytest.mark.parametrize("name", FILTERS)
def test_smc_matches_the_kalman_filter(name):
    steps, exact = (
        filtered(FILTERS[name], READINGS),
        list(kalman(READINGS, FILTERS[name].model.noise)),
    )
    for (particles, _), (mean, spread, _) in zip(steps, exact, strict=True):
        assert moments(particles) == pytest.approx((mean, spread), abs=0.1 * spread)
    evidence = sum(report.log_evidence for _, report in steps)
    assert evidence == pytest.approx(sum(step[2] for step in exact), abs=0.3)


def test_particles_are_resampled_only_when_their_weights_degenerate():
    def weights_are_even(noise):
        updater = FILTERS["bootstrap"].replace(model=Drift(noise))
        return np.ptp(filtered(updater, READINGS[:2])[1][0].log_weights) < 1e-4

    assert weights_are_even(noise=0.05)
    assert not weights_are_even(noise=5.0)


RNG = np.random.default_rng(0)
FIRST, MOVES, SAYS = (
    RNG.dirichlet(np.ones(3)),
    RNG.dirichlet(np.ones(3), 3),
    RNG.dirichlet(np.ones(4), 3),
)
NEVER_SAID = 4


class Chain(FiniteModel):
    def all_states(self, given):
        return jnp.arange(3)

    def sample_prior(self, key, given):
        return jax.random.choice(key, 3, p=FIRST)

    def prior_log_density(self, state, given):
        return jnp.log(FIRST)[state]

    def sample_transition(self, key, state, given):
        return jax.random.choice(key, 3, p=jnp.asarray(MOVES)[state])

    def transition_log_density(self, state, parent, given):
        return jnp.log(MOVES)[parent, state]

    def log_likelihood(self, state, evidence):
        return jnp.log(np.pad(SAYS, [(0, 0), (0, 1)]))[state, evidence.reading]


def sum_over_paths(readings):
    joint = np.zeros(3)
    for path in itertools.product(range(3), repeat=len(readings)):
        joint[path[-1]] += (
            FIRST[path[0]] * MOVES[path[:-1], path[1:]].prod() * SAYS[path, readings].prod()
        )
    return joint / joint.sum(), np.log(joint.sum())


CHAIN_UPDATERS = {
    "enumeration": (Enumerator(Chain()), 1e-5),
    "smc": (
        ParticleFilter(Chain(), Sampler(FromPrior(), 20_000), Sampler(FromTransition(), 20_000)),
        0.03,
    ),
}


@pytest.mark.parametrize("name", CHAIN_UPDATERS)
def test_a_hidden_markov_model_matches_the_sum_over_all_paths(name):
    updater, tolerance = CHAIN_UPDATERS[name]
    readings = [0, 3, 1, 1, 2, 0]
    steps = filtered(updater, readings)
    posterior, log_evidence = sum_over_paths(readings)
    states, log_weights = steps[-1][0]
    assert np.bincount(states, np.exp(log_weights)) == pytest.approx(posterior, abs=tolerance)
    assert sum(report.log_evidence for _, report in steps) == pytest.approx(
        log_evidence, abs=2 * tolerance
    )


@pytest.mark.parametrize("name", CHAIN_UPDATERS)
def test_an_impossible_reading_is_flagged_and_leaves_the_prediction(name):
    updater, tolerance = CHAIN_UPDATERS[name]
    steps = filtered(updater, [0, NEVER_SAID, 1])
    assert [bool(report.unexplained) for _, report in steps] == [False, True, False]
    states, log_weights = steps[1][0]
    predicted = sum_over_paths([0])[0] @ MOVES
    assert np.bincount(states, np.exp(log_weights)) == pytest.approx(predicted, abs=tolerance)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize("name", sorted({*FILTERS, "chains"} - {"custom proposal"}))
def test_no_reading_makes_a_belief_nan(name, bad):
    updater = FILTERS.get(name) or ChainUpdater(Drift(0.3), MovingPrior(), 200, 40, max_readings=4)
    steps = filtered(updater, [bad, 1.0, bad, 1.0])
    assert [bool(report.unexplained) for _, report in steps] == [True, False, True, False]
    for particles, report in steps:
        assert np.isfinite(particles.states).all()
        assert np.exp(particles.log_weights).sum() == pytest.approx(1, abs=1e-3)
        assert not np.isnan(report.log_evidence)
    assert moments(steps[-1][0])[0] == pytest.approx(1.0, abs=0.3)


@pytest.mark.slow
def test_mcmc_on_still_images_matches_a_grid():
    model = toys.SpotModel(noise=0.7)
    images = [model.sample_reading(make_key(seed), jnp.array([0.3, 0.8]), None) for seed in (1, 2)]
    axis = (np.arange(100) + 0.5) / 100
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    log_posterior = np.zeros(len(grid))
    steps = filtered(ChainUpdater(model, toys.Wander(), 1000, 4000, max_readings=2), images)
    for image, (particles, _) in zip(images, steps, strict=True):
        log_posterior += np.asarray(model.log_likelihoods(grid, Evidence(None, image)))
        exact = moments(Particles(grid, log_posterior - logsumexp(log_posterior)))
        np.testing.assert_allclose(moments(particles), exact, atol=0.12 * exact[1].max())


class Mirrored(Drift):
    """Only |x| is read, so x and -x are exact look-alikes, until a reading below zero tells."""

    def sample_prior(self, key, given):
        return 8 * jax.random.normal(key)

    def prior_log_density(self, state, given):
        return norm.logpdf(state, 0, 8)

    def sample_transition(self, key, state, given):
        return state + 0.1 * jax.random.normal(key)

    def transition_log_density(self, state, parent, given):
        return norm.logpdf(state, parent, 0.1)

    def log_likelihood(self, state, evidence):
        seen = jnp.where(evidence.reading < 0, state, jnp.abs(state))
        return norm.logpdf(evidence.reading, seen, self.noise)


@pytest.fixture(scope="module")
def mirrored():
    search = Sampler(MovingPrior(), 2000, moves=3, max_stages=8)
    track = Sampler(MovingTransition(), 100, moves=1, max_stages=3)
    return MixtureFilter(Mirrored(0.1), search, track, search, Controller(15.0), 1e-9, slots=4)


def share_positive(particles):
    return np.exp(particles.log_weights) @ (particles.states > 0)


@pytest.mark.slow
def test_look_alikes_stay_even_until_a_reading_tells_them_apart(mirrored):
    readings = [*(6 + 0.1 * np.random.default_rng(0).normal(size=200)), -6.0, 6.0]
    shares = [share_positive(particles) for particles, _ in filtered(mirrored, readings)]
    assert 0.25 < min(shares[:200]) <= max(shares[:200]) < 0.75
    assert shares[200:] == pytest.approx([0, 0], abs=1e-6)


def test_a_jump_is_found_and_only_then_is_a_search_paid_for(mirrored):
    steps = filtered(mirrored, [-6.0] * 10 + [-14.0] * 5)
    assert moments(steps[10][0])[0] == pytest.approx(-14, abs=0.2)
    costs = [report.evaluations for _, report in steps]
    assert max(costs[1:10]) < 500 < 2000 < costs[10]


def test_alarms_thin_out_while_nothing_helps_and_return_afterwards():
    controller, alarms = Controller(tolerance=10.0, max_pause=8), []
    watch, step = controller.start(), jax.jit(controller.watch)
    for shortfall in [1.0] * 5 + [50.0] * 40 + [0.0] * 15 + [50.0]:
        watch, is_alarm = step(watch, shortfall)
        alarms.append(bool(is_alarm))
    assert np.flatnonzero(alarms).tolist() == [5, 7, 11, 19, 28, 37, 60]


@given(
    st.lists(st.sampled_from([0.0, 1e-9, 0.3, 1.0, 7.0]), min_size=8, max_size=8),
    st.integers(0, 99),
)
def test_systematic_resampling_gives_each_particle_its_share(weights, seed):
    weights = np.array([*weights[:3], 1.0, *weights[3:]])
    weights /= weights.sum()
    counts = np.bincount(pick(make_key(seed), floor_impossible(jnp.log(weights)), 50), minlength=9)
    assert (np.abs(counts - 50 * weights) < 1.001).all()
    assert not counts[weights == 0].any()


def test_the_most_probable_state_is_in_the_heaviest_cluster_not_the_heaviest_particle():
    states = jnp.concatenate(
        [jnp.linspace(-0.2, 0.2, 60), jnp.linspace(9.8, 10.2, 30), jnp.array([30.0])]
    )
    weights = jnp.array([0.01] * 90 + [0.1])
    best = most_probable(
        make_key(0), Particles(states, jnp.log(weights)), Drift(1.0).queries.values()
    )
    assert abs(best) < 0.1


def test_bulk_noise_is_uniform_independent_and_different_for_each_stream():
    first, second = (np.asarray(uniforms(make_key(0, stream), 3, (20_000,))) for stream in (0, 1))
    rows = np.concatenate([first, second])
    assert stats.kstest(rows.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(to_normal(rows).ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(rows) - np.eye(6)).max() < 0.03
