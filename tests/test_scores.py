import jax
import jax.numpy as jnp
import numpy as np
import pytest

from beliefgym.training.bench.statistics import estimate
from beliefgym.world_models import Categorical, Continuous, make_key
from beliefgym.world_models.inference import score_belief

LINE = Continuous(lambda state: state[None], (0.3,), 20.0)
CIRCLE = Continuous(lambda state: state[None], (0.1,), 2 * np.pi, angles=(0,))
COIN = Categorical(lambda state: state[None], 2)


def mean_scores(query, believed, true):
    def one(key):
        sample_key, truth_key, score_key = jax.random.split(key, 3)
        return score_belief(score_key, query, believed(sample_key, (128,)), true(truth_key, ()))

    scores = jax.jit(lambda keys: jax.lax.map(one, keys))(jax.random.split(make_key(0), 4000))
    return jax.tree.map(lambda values: float(values.mean()), scores)


def gaussian(mean, spread):
    return lambda key, shape: mean + spread * jax.random.normal(key, shape)


def coin(heads):
    return lambda key, shape: jax.random.bernoulli(key, heads, shape)


def test_a_right_gaussian_belief_gets_the_closed_form_scores():
    scores = mean_scores(LINE, gaussian(0, 1), gaussian(0, 1))
    assert scores.energy_score == pytest.approx(1 / np.sqrt(np.pi), abs=0.02)
    assert scores.log_score == pytest.approx(-0.5 * np.log(2 * np.pi * np.e * 1.09), abs=0.05)
    assert scores.coverage90 == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(
    ("mean", "spread", "coverage"), [(0, 0.5, 0.59), (0, 2, 1.0), (1, 1, 0.74)]
)
def test_a_wrong_belief_scores_worse_and_misses_its_coverage(mean, spread, coverage):
    right, wrong = (
        mean_scores(LINE, b, gaussian(0, 1)) for b in (gaussian(0, 1), gaussian(mean, spread))
    )
    assert wrong.energy_score > right.energy_score
    assert wrong.log_score < right.log_score
    assert wrong.coverage90 == pytest.approx(coverage, abs=0.03)


def test_a_wide_belief_far_from_the_truth_does_not_cover_it():
    assert mean_scores(LINE, gaussian(0, 300), gaussian(3000, 1)).coverage90 == 0


def test_a_right_belief_about_a_coin_is_covered_nine_times_in_ten():
    scores = mean_scores(COIN, coin(0.8), coin(0.8))
    assert scores.energy_score == pytest.approx(0.8 * 0.2, abs=0.01)
    assert scores.log_score == pytest.approx(0.8 * np.log(0.8) + 0.2 * np.log(0.2), abs=0.03)
    assert scores.coverage90 == pytest.approx(0.9, abs=0.015)


def test_angles_a_turn_apart_are_the_same():
    near, turned = (
        mean_scores(CIRCLE, gaussian(m, 0.2), gaussian(3, 0.2)) for m in (3, 3 - 2 * jnp.pi)
    )
    assert turned == pytest.approx(near, abs=2e-3)


def test_the_bootstrap_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(1).normal(3, 2, 400)
    half_width = 1.96 * values.std() / 20
    wanted = values.mean(), values.mean() - half_width, values.mean() + half_width, 400
    assert estimate(values) == pytest.approx(wanted, abs=0.02)
