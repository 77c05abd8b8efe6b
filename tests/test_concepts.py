"""The small models of learning from few examples, their studies, and the `tufa` world."""

from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.cli.main import main
from beliefgym.demos.concepts import generated_categories
from beliefgym.envs.single import WorldEnv
from beliefgym.training.studies.concepts.features import read_things
from beliefgym.world_models import Evidence, concepts
from beliefgym.world_models.concepts.structures import squared_distances
from beliefgym.world_models.tufa.branches import branches_of
from beliefgym.world_models.tufa.model import OBJECTS, Told, TufaModel

tables = st.integers(0, 999).map(lambda seed: np.random.default_rng(seed).normal(size=(5, 4)))
_branches = jax.jit(branches_of)


def sets_of(tree):
    return [
        set(tree.order[start : start + size])
        for start, size in zip(tree.starts, tree.sizes, strict=True)
    ]


@given(tables)
def test_distances_pass_over_blank_cells(table):
    np.testing.assert_allclose(
        squared_distances(table), cdist(table, table, "sqeuclidean") / 4, atol=1e-9
    )
    table[0, 0] = np.nan
    assert squared_distances(table)[0, 1] == pytest.approx(
        np.mean((table[0, 1:] - table[1, 1:]) ** 2)
    )


@given(tables)
def test_the_compiled_tree_has_the_branches_of_scipys(table):
    ours = [set(np.flatnonzero(members)) for members in _branches(squared_distances(table))]
    assert ours == sets_of(concepts.grow_tree(table))[:-1]


@given(tables, st.lists(st.integers(0, 4), min_size=1, max_size=3))
def test_generalisation_is_bayes_rule_over_the_branches(table, examples):
    tree = concepts.grow_tree(table)
    priors, kinds = tree.lengths * np.repeat([0.1, 1], [5, 4]), sets_of(tree)
    priors[-1] = priors.mean()
    weights = priors * [(set(examples) <= kind) / len(kind) ** len(examples) for kind in kinds]
    wanted = [weights @ [thing in kind for kind in kinds] / weights.sum() for thing in range(5)]
    np.testing.assert_allclose(concepts.generalise([tree], examples), wanted, atol=1e-6)


@given(st.floats(0.1, 70), st.floats(0.8, 3))
def test_predicted_totals_match_the_closed_forms(so_far, power):
    def predicted(prior):
        return pytest.approx(concepts.predicted_total(so_far, prior), rel=2e-3)

    assert 2 ** (1 / power) * so_far == predicted(lambda total: -power * np.log(total))
    assert so_far + 20 * np.log(2) == predicted(stats.gamma(2, scale=20).logpdf)
    # A Gaussian times the total leaves a Gaussian, cut off at what has been seen.
    wanted = stats.truncnorm((so_far - 75) / 16, np.inf, 75, 16).median()
    assert wanted == predicted(lambda total: stats.norm(75, 16).logpdf(total) + np.log(total))
    assert predicted([0.01, 80, 90, 100, 400]) == 90


def test_the_evidence_for_a_cluster_is_a_ratio_of_densities_and_grows_with_it():
    rng = np.random.default_rng(0)
    assert np.mean(
        [np.exp(concepts.cluster_evidence(rng.random((1, 2)), steps=24)) for _ in range(60)]
    ) == pytest.approx(1, abs=0.05)
    scattered = rng.random((30, 2))
    assert concepts.cluster_evidence(scattered) < 0
    assert concepts.cluster_evidence(np.vstack([scattered, rng.normal(0.3, 0.03, (10, 2))])) > 5


def test_bags_agree_with_draws_from_the_prior():
    rng, counts = np.random.default_rng(0), np.array([(3, 0), (0, 2), (2, 1)])
    alphas, betas = rng.exponential(size=200_000), rng.random(200_000)
    a, b = alphas * betas, alphas * (1 - betas)
    weights = np.prod([stats.betabinom.pmf(x, x + y, a, b) for x, y in counts], 0)
    bags = concepts.Bags(counts)
    assert bags.alpha == pytest.approx(np.average(alphas, weights=weights), rel=0.02)
    wanted = np.average((a + 1) / (alphas + 1), weights=weights * betas)
    assert bags.next_colour(np.array([1, 0]))[0] == pytest.approx(wanted, abs=0.01)


def test_four_pairs_teach_a_shape_bias():
    named = np.array([[(word, 2 * word + n, 2 * word + n) for n in range(2)] for word in range(4)])
    before, after = (
        concepts.shape_bias(seen, np.full(3, 8), np.where(np.eye(3), 8, 9))
        for seen in (named[:0], named)
    )
    assert before == pytest.approx([1 / 3] * 3)
    assert after[0] > 0.7


def test_super_categories_are_found_and_a_new_kind_is_noticed():
    examples, labels, groups = generated_categories(np.random.default_rng(0))
    is_known = (labels % 10 < 6) & (groups < 4)
    model = concepts.Categories(examples[is_known], labels[is_known])
    assert np.ptp(model.groups.reshape(4, 6), 1).tolist() == [0] * 4
    assert len(set(model.groups)) == 4
    old, new = (
        np.mean([model.belonging(e)[-1] for e in examples[~is_known & (groups == g)][::4]])
        for g in (0, 4)
    )
    assert new > max(0.3, 5 * old)


def test_the_one_shot_density_integrates_to_one():
    examples, labels, _ = generated_categories(np.random.default_rng(0), features=1)
    line = np.linspace(-12, 12, 2001)
    density = np.exp(
        concepts.Categories(examples[:60], labels[:60]).log_density(examples[99], line[:, None])
    )
    assert np.trapezoid(density, line) == pytest.approx(1, abs=0.01)


@given(tables, st.floats(0.1, 3))
def test_a_property_on_a_tree_equals_the_sum_over_all_histories(table, rate):
    tree, has = concepts.grow_tree(table), np.array(list(product([False, True], repeat=9)))
    flips = (1 - np.exp(-2 * rate * tree.lengths)) / 2
    chances = np.where(has != has[:, tree.parents], flips, 1 - flips).prod(1)
    wanted = chances[has[:, :4].all(1)].sum() / chances[has[:, :2].all(1)].sum()
    assert concepts.over_tree(tree, [0, 1], [2, 3], rate) == pytest.approx(wanted)


def test_a_plane_a_chain_and_a_web_match_their_closed_forms():
    wanted = 0.5 + np.arcsin(np.exp(-0.5)) / np.pi
    assert concepts.over_plane(np.array([[0, 0], [0.3, 0.4]]), [0], [1]) == pytest.approx(
        wanted, abs=0.01
    )
    bites = np.array([2.0, 7.0, 1.0, 9.0])
    assert [concepts.along_chain(bites, [a], [b]) for a, b in ((0, 1), (1, 0))] == [1, 2 / 3]
    up, down = (
        concepts.through_web(np.eye(2, k=-1, dtype=bool), [a], [b]) for a, b in ((0, 1), (1, 0))
    )
    assert (up, down) == pytest.approx((0.55, 0.055 / 0.145), abs=0.015)


def test_many_premises_give_a_sound_answer_or_none():
    eats = np.zeros((10, 10), bool)
    eats[9, 0] = True
    chances = [concepts.through_web(eats, range(8), [thing]) for thing in (8, 9)]
    assert chances == pytest.approx([0.1, 0.55], abs=0.015)
    with pytest.raises(InputError, match="too seldom"):
        concepts.over_plane(100.0 * np.arange(42).reshape(21, 2), range(20), [20])


CLEAN = "name,size,furry\nNA,1.5,1\n=dog,2,\nCat,1.4,1\nfish,9,0\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPets\r\n\r\nSize;NAME;Furry;\r\n1,5;NA;yes;\r\n2;=dog;?;\r\n"
        ";;;\r\n1,4; Cat;1;\r\n9;fish;no;",
        CLEAN.replace("name", "").replace(",", "\t"),
    ],
)
def test_a_table_of_features_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    names, features, _ = read_things(tmp_path / "a.csv")
    assert names == ["NA", "=dog", "Cat", "fish"]
    np.testing.assert_array_equal(features, [[1.5, 1], [2, np.nan], [1.4, 1], [9, 0]])


def test_infer_concept(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN)
    main(["infer", "concept", str(path), "--examples", "cat", "--out", str(tmp_path / "out")])
    chances = pd.read_csv(tmp_path / "out/concept.csv", keep_default_na=False, index_col="name")[
        "p"
    ]
    assert 1 == chances["Cat"] > chances["NA"] > chances["'=dog"] > chances["fish"]
    with pytest.raises(InputError, match="Did you mean 'fish'"):
        read_things(path).find("fsh")


@pytest.mark.slow
def test_the_replications_follow_people(data, tmp_path):
    for study, folder in (
        ("induction", "induction-osherson"),
        ("word-learning", "word-learning-xu-replication"),
    ):
        main(["replicate", study, "--data", str(data / folder), "--out", str(tmp_path / study)])
    ours = pd.read_csv(tmp_path / "induction/predictions.csv", index_col=["set", "row"])["strength"]
    for name, least in {"specific": 0.93, "general": 0.89}.items():
        assert (
            ours[name].corr(
                pd.read_csv(data / f"induction-osherson/{name}_arguments.csv")["strength"]
            )
            > least
        )
    cells = pd.read_csv(tmp_path / "word-learning/predictions.csv")
    assert np.sqrt(np.mean((cells["model"] - cells["people"]) ** 2)) < 0.05


@pytest.mark.xdist_group("tufa")
def test_the_teachers_examples_have_the_models_density():
    model, keys = TufaModel(slip=0.2), jax.random.split(jax.random.key(0), 4000)

    @jax.jit
    def gains(key):
        """Against examples drawn from anywhere: under the model, the inverse averages one."""
        word, told = model.sample_word(key, model.sample_objects(keys[0]), 0)
        fit = model.log_likelihood(word, Evidence(None, Told(*told)))
        return -fit - told.examples.sum() * np.log(OBJECTS), told.examples.sum()

    log_ratios, counts = jax.device_get(jax.vmap(gains)(keys))
    assert np.exp(log_ratios[counts == 1]).mean() == pytest.approx(1, abs=0.12)


@pytest.mark.slow
@pytest.mark.xdist_group("tufa")
def test_bayes_learns_which_aspect_matters_and_beats_a_best_guess():
    env, returns = WorldEnv("tufa", "material"), {"point": 0.0, "bayes": 0.0}
    for name, seed in product(returns, range(15)):
        agent, (observation, _), endings = make_agent(name, env, seed), env.reset(seed=seed), ()
        while not any(endings):
            observation, reward, *endings, _ = env.step(agent.act(observation))
            returns[name] += reward / 15
        assert name == "point" or np.mean(agent.sample(100).aspect == 2) > 0.9
    assert returns["bayes"] > returns["point"] + 0.5


def test_an_index_and_a_constant_column_change_nothing(tmp_path):
    rows = [(f"#{n}", n // 3 + n / 100) for n in range(10)]
    clean, cluttered = "name,x\n", ",name,x,flies,,\n"
    clean += "".join(f"{name},{x}\n" for name, x in rows)
    cluttered += "".join(f"{n * 7 % 10},{name},{x},yes,,\n" for n, (name, x) in enumerate(rows))
    for name, text in {"a": clean, "b": cluttered}.items():
        (path := tmp_path / f"{name}.csv").write_text(text)
        main(
            ["infer", "concept", str(path), "--examples", "#0", "#1", "--out", str(tmp_path / name)]
        )
    first, second = (pd.read_csv(tmp_path / name / "concept.csv")["p"] for name in "ab")
    assert first[2] > 0.5 > first[5]
    np.testing.assert_allclose(first, second, atol=0.02)
