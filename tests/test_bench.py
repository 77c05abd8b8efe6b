"""The benchmark on small worlds whose answers are known."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import diagnosis
import gymnasium as gym
import jax
import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import beliefgym
from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.cli.main import main
from beliefgym.envs import make_task
from beliefgym.envs.planar.rosmap import write_map
from beliefgym.envs.shifts import is_gradual
from beliefgym.training.bench import BenchPlan, Results, jobs, run_bench
from beliefgym.training.bench.findings import hybrid_verdict
from beliefgym.training.bench.metrics import separation
from beliefgym.training.bench.results import COLUMNS, NAMES, merge
from beliefgym.training.train import train
from beliefgym.world_models.planar.plan import FloorPlan

pytestmark = pytest.mark.xdist_group("tiger")

SMALL = BenchPlan(["toys:TIGER"], ["bayes", "random"], episodes=12)


def figures(plan, *how, **named):
    return run_bench(plan, *how, **named).table.set_index(NAMES).sort_index()


def untimed(table):
    return table[~table.index.get_level_values("metric").str.match("ms_|compile|break")]


@pytest.mark.slow
def test_the_benchmark_ranks_the_agents_of_a_solved_world(tmp_path):
    train("tiger", tmp_path, rounds=12)
    shifts = ["none", "deaf:0.5", "deaf"]
    table = figures(BenchPlan(["tiger"], shifts=shifts, episodes=250, weights=[tmp_path]))
    table = table["mean"]["tiger"].xs("default", level="budget")
    usual = table["none"].unstack()
    bayes = usual.loc["bayes"]
    assert usual.loc["oracle", "return"] == 1
    assert usual.loc["random", "return"] == pytest.approx(-4.55, abs=0.6)
    assert usual.loc["point", "return"] == pytest.approx(0.8 - 0.2 * 10, abs=0.5)
    assert bayes["return"] > 0
    assert usual.loc["amortized", "log_score"] == pytest.approx(bayes["log_score"], abs=0.05)

    levels = np.arange(1, 10)
    np.testing.assert_allclose(bayes[[f"coverage{k}0" for k in levels]], levels / 10, atol=0.06)
    np.testing.assert_allclose(bayes.filter(like="rank_share"), 0.1, atol=0.04)
    assert abs(bayes["reference_distance"]) < 0.003 < usual.loc["point", "reference_distance"]

    scores = [table[shift, "bayes", "log_score"] for shift in shifts]
    assert scores[0] > scores[1] > scores[2]
    assert (
        0.5
        < table["deaf:0.5", "bayes", "surprise_auroc"]
        < table["deaf", "bayes", "surprise_auroc"]
    )


@pytest.mark.slow
def test_a_seed_fixes_every_figure_but_the_times_whoever_else_runs():
    def of_point(agents, seed):
        table = figures(BenchPlan(["spot"], agents, budgets=[32], episodes=20, seed=seed))
        return untimed(table).query("agent == 'point' and metric != 'return_over_bayes'")

    alone = of_point(["point"], 0)
    assert {"log_score/half", "return"} < set(alone.index.unique("metric"))
    assert alone.equals(of_point(["random", "bayes", "point"], 0))
    assert not alone.equals(of_point(["point"], 1))


def test_separation_is_the_mann_whitney_statistic():
    usual, shifted = np.random.default_rng(0).integers([[5], [8]], size=(2, 30))
    assert separation(usual, shifted) == pytest.approx(mannwhitneyu(shifted, usual)[0] / 900)


@pytest.mark.parametrize("world", beliefgym.worlds(), ids=lambda world: world.name)
def test_a_mild_shift_lies_between_none_and_the_whole(world):
    usual = make_task(world.name)
    for shift in world.shifts:
        if is_gradual(usual, whole := usual.shifted(shift)):
            half = make_task(world.name, f"{shift}:0.5")
            for low, middle, high in zip(*map(jax.tree.leaves, (usual, half, whole)), strict=True):
                wanted = (np.asarray(low, float) + high) / 2
                np.testing.assert_allclose(middle, wanted, 1e-6, 0.5 * (type(low) is int))


def test_a_stopped_run_goes_on_to_the_same_figures(tmp_path, monkeypatch):
    def stop(doing, done, total):
        if "episodes" in doing and done == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_bench(SMALL, tmp_path, on_progress=stop)
    with (tmp_path / "jobs.jsonl").open("a") as file:
        file.write('["cut off by a kill", {"re')
    with pytest.raises(InputError, match="seed is 1 here and 0 there"):
        run_bench(BenchPlan(**vars(SMALL) | {"seed": 1}), tmp_path)

    played, play = [], jobs.play
    monkeypatch.setattr(jobs, "play", lambda *job: played.append(job) or play(*job))
    resumed = figures(SMALL, tmp_path)
    assert len(played) == 2 * 12 - 10
    assert untimed(resumed).equals(untimed(figures(SMALL)))


@pytest.mark.slow
def test_worker_processes_give_the_same_figures_and_are_gone_afterwards():
    plan = BenchPlan(["tiger"], ["bayes", "random"], episodes=12)
    assert untimed(figures(plan, workers=1)).equals(untimed(figures(SMALL)))
    assert not multiprocessing.active_children()


def test_an_agent_in_numpy_is_judged_like_ours_and_its_mistakes_are_named():
    plan = BenchPlan(["tiger"], ["bayes", "mine:Counter"], episodes=40)
    table = figures(plan)["mean"]["tiger"].xs("default", level="budget").unstack("agent")
    gaps = (table["mine:Counter"] - table["bayes"]).abs().unstack()
    assert gaps["return"].max() < 1e-6
    assert gaps["log_score"].max() < 0.05
    for agent, cause in [("mine:Clumsy", "mine:Clumsy.*has 7"), ("mine:Shapeless", "shapes")]:
        with pytest.raises(InputError, match=cause):
            run_bench(BenchPlan(["tiger"], [agent], episodes=2))


def test_runs_merge_where_they_agree_and_stand_apart_where_they_do_not(tmp_path):
    changes = {"a": {}, "b": {"agents": ["random", "oracle"]}, "=<c>": {"seed": 1}}
    for name, change in changes.items():
        run_bench(BenchPlan(**vars(SMALL) | change), tmp_path / name).save(tmp_path / name)
    folders = [tmp_path / name for name in changes]
    agents = merge(folders).table.groupby("world")["agent"].agg(set).to_dict()
    assert agents == {
        "tiger": {"bayes", "random", "oracle"},
        f"tiger ({folders[2]})": {"bayes", "random"},
    }
    main(["report", *map(str, folders), "--out", str(tmp_path / "all")])
    assert "=&lt;c&gt;" in (report := (tmp_path / "all" / "report.html").read_text("utf-8"))
    assert "<c>" not in report
    assert not pd.read_csv(tmp_path / "all" / "results.csv").duplicated(NAMES).any()

    results = Results.load(folders[0])
    results._replace(table=results.table.replace({"bayes": "=SUM(A1)"})).save(tmp_path)
    assert "'=SUM(A1)" in set(pd.read_csv(tmp_path / "results.csv")["agent"])
    assert "=SUM(A1)" in set(Results.load(tmp_path).table["agent"])
    (tmp_path / "results.json").write_text(json.dumps({"format": 99, "worlds": {}}))
    with pytest.raises(InputError, match="newer"):
        Results.load(tmp_path)


@pytest.mark.parametrize(("quick_score", "holds"), [(0.85, True), (0.95, False)])
def test_hybrid_is_held_against_the_cheapest_bayes_that_is_as_good(quick_score, holds):
    agents = {
        ("bayes", "default"): (1.0, 10, 1.0),
        ("bayes", "50"): (quick_score, 2, 1.0),
        ("hybrid", "default"): (1.0, 1, 0.95),
    }
    rows = [
        ("w", "none", *who, metric, value, value, value, 1)
        for who, values in agents.items()
        for metric, value in zip(
            ["log_score", "ms_per_step_mean", "scaled_return"], values, strict=True
        )
    ]
    verdict = hybrid_verdict(table := pd.DataFrame(rows, columns=COLUMNS), [])
    assert hybrid_verdict(table, ["not run"]).endswith("every shift.") == holds
    assert ("10.0 times" if holds else "2.0 times") in verdict
    assert verdict.endswith("holds." if holds else "does not hold.")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_figures(tmp_path):
    def dask(*arguments):
        command = [sys.executable, "-m", "distributed.cli." + arguments[0], *arguments[1:]]
        known = ["--scheduler-file", tmp_path / "s.json", "--host", "127.0.0.1", "--no-dashboard"]
        variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.Popen(
            [*command, *known, "--dashboard-address", "127.0.0.1:0"], env=variables
        )

    plan = BenchPlan(**vars(SMALL) | {"episodes": 150})
    processes = [dask("dask_scheduler", "--port", "0")]
    processes += [dask("dask_worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]

    def kill_one(doing, done, total):
        if "episodes" in doing and done == 40:
            processes[1].kill()

    try:
        from distributed import Client

        with Client(scheduler_file=tmp_path / "s.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            remote = figures(plan, scheduler=client.scheduler.address, on_progress=kill_one)
            time.sleep(0.5)
            assert len(client.nthreads()) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert untimed(remote).equals(untimed(figures(plan)))


def test_the_guides_world_has_the_posterior_that_counting_gives():
    env = gym.make("mine/Diagnosis-v0")
    strengths, rng = np.asarray(env.unwrapped.task.model.strengths), np.random.default_rng(0)
    results, agent = [(10, 0), (0, 1), (3, 0), (6, 1)], make_agent("bayes", env, 0)
    patients = rng.random((400_000, 5)) < 0.2
    for test, result in results:
        agent.act(np.array([test, result]))
        is_caused = (patients & (rng.random(patients.shape) < strengths[test])).any(1)
        patients = patients[(is_caused | (rng.random(len(patients)) < 0.05)) == result]
    np.testing.assert_allclose(agent.sample(5000).mean(0), patients.mean(0), atol=0.02)


@pytest.mark.slow
def test_a_full_benchmark_of_the_guides_world_trains_sweeps_and_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(diagnosis.Kit, "training", replace(diagnosis.Kit.training, rounds=40))
    main(["train", "diagnosis:WORLD", "--out", str(tmp_path / "net")])
    how = ["--weights", str(tmp_path / "net"), "--episodes", "40", "--out", str(tmp_path / "out")]
    who = ["--agents", "bayes,point,amortized,hybrid", "--shifts", "none,epidemic"]
    main(["bench", "diagnosis:WORLD", "--full", "--workers", "0", *how, *who])
    table = pd.read_csv(tmp_path / "out" / "results.csv")
    assert {"epidemic:0.25", "epidemic:0.75"} < set(table["shift"])
    usual = table.query("shift == 'none'").pivot_table("mean", ["agent", "budget"], "metric")
    assert ("amortized", "randomised") in usual.index
    usual = usual.xs("default", level="budget")
    assert usual.loc["bayes", "return"] > usual.loc["point", "return"] + 0.5
    for agent in ("amortized", "hybrid"):
        assert usual.loc[agent, "log_score"] > usual.loc["bayes", "log_score"] - 0.3
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "never met epidemic" in report
    assert report.count("data:image/svg") == 6


def test_a_plan_that_leaves_nothing_to_run_is_refused():
    with pytest.raises(InputError, match="No world has both"):
        run_bench(BenchPlan(["food-truck", "jenga"], agents=["no-probe"], shifts=["fog"]))


@pytest.mark.slow
def test_a_run_does_not_go_on_after_its_maps_image_has_changed(tmp_path):
    plan, prints = BenchPlan(["localize"], options={"map": str(tmp_path / "a.yaml")}), []
    for rows in (60, 70):
        write_map(
            FloorPlan(np.pad(np.zeros((rows, 60), np.int8), 2, constant_values=1), 0.05),
            tmp_path / "a.yaml",
        )
        prints.append(plan.fingerprint())
    assert prints[0] != prints[1]
