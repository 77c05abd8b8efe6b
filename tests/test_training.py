import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.agents.weights import FILE_NAME, read_record
from beliefgym.training.bench import BenchPlan, run_bench
from beliefgym.training.train import train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiger")
    train("tiger", out, rounds=12)
    return out


def test_the_network_learns_the_exact_posterior(run):
    agent = make_agent("amortized", gym.make("toys/Tiger-v0"), seed=0, weights=run)
    believed = []
    for growl in (1, 1, 0):
        agent.act(growl)
        believed.append(agent.sample(4000).mean())
    assert believed == pytest.approx([0.8, 0.937, 0.74], abs=0.06)
    assert pd.read_csv(run / "curve.csv")["held_out_log_density"].iloc[-1] > np.log(0.5) + 0.15


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(run, tmp_path):
    def interrupt(doing, done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("tiger", tmp_path, rounds=12, on_progress=interrupt)
    rounds_run = []
    train(
        "tiger", tmp_path, rounds=12, on_progress=lambda doing, done, total: rounds_run.append(done)
    )
    assert rounds_run == [0, *range(7, 13)]
    whole, resumed = load_file(run / FILE_NAME), load_file(tmp_path / FILE_NAME)
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)


def test_a_folder_that_holds_another_run_is_left_alone(run):
    before = (run / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="seed is 1 here and 0 there"):
        train("tiger", run, rounds=12, seed=1)
    assert (run / FILE_NAME).read_bytes() == before


def test_weights_for_another_world_are_refused_by_name(run):
    with pytest.raises(InputError, match="for toys/Tiger-v0, not for beliefgym/Localize-v0"):
        make_agent("hybrid", gym.make("beliefgym/Localize-v0"), weights=run)


def test_damaged_foreign_and_newer_weights_are_refused(run, tmp_path):
    arrays, record = load_file(run / FILE_NAME), read_record(run / FILE_NAME)
    own = {"beliefgym": json.dumps(record)}
    (tmp_path / "cut off").write_bytes((run / FILE_NAME).read_bytes()[:-9])
    save_file(arrays, tmp_path / "not weights that")
    save_file(arrays, tmp_path / "newer", {"beliefgym": json.dumps(record | {"format": 99})})
    save_file({name: array[:1] for name, array in arrays.items()}, tmp_path / "another shape", own)
    save_file(
        {name: array * np.nan for name, array in arrays.items()}, tmp_path / "not finite", own
    )
    for path in [*tmp_path.iterdir(), tmp_path / "no weights file"]:
        with pytest.raises(InputError) as refusal:
            make_agent("amortized", gym.make("toys/Tiger-v0"), weights=path)
        assert path.name in str(refusal.value).replace(str(path), "")


def figures(plan):
    table = run_bench(plan).table
    return table.set_index(["world", "shift", "agent", "budget", "metric"]).sort_index()


@pytest.mark.slow
def test_the_benchmark_ranks_the_agents_of_a_solved_world(run):
    table = figures(BenchPlan(["tiger"], episodes=400, weights=run))["mean"]["tiger"]
    usual = table["none"].xs("default", level="budget").unstack()
    assert usual.loc["oracle", "return"] == 1
    assert usual.loc["random", "return"] == pytest.approx(-4.55, abs=0.6)
    assert usual.loc["point", "return"] == pytest.approx(0.8 - 0.2 * 10, abs=0.5)
    assert usual.loc["bayes", "return"] > 0
    assert usual.loc["bayes", "coverage90"] == pytest.approx(0.9, abs=0.04)
    assert usual.loc["amortized", "log_score"] == pytest.approx(
        usual.loc["bayes", "log_score"], abs=0.05
    )
    assert table["deaf", "bayes", "default", "log_score"] < usual.loc["bayes", "log_score"] - 0.3


@pytest.mark.slow
def test_a_seed_fixes_every_figure_but_the_times_whoever_else_runs():
    def untimed(agents, seed):
        table = figures(BenchPlan(["spot"], agents, budgets=[32], episodes=20, seed=seed))
        return table.query(
            "agent == 'point' and metric in ['return', 'log_score', 'log_score/half']"
        )

    alone = untimed(["point"], 0)
    assert len(alone) == 6
    assert alone.equals(untimed(["random", "bayes", "point"], 0))
    assert not alone.equals(untimed(["point"], 1))
