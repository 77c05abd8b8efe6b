"""Each command on a tiny budget, and what it wrote."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from test_planar import cut_against_walls, outline

from beliefgym.cli.main import main
from beliefgym.envs.planar.rosmap import read_map, write_map
from beliefgym.world_models.planar.geometry import Pose, wrap_angle
from beliefgym.world_models.planar.plan import FloorPlan
from beliefgym.world_models.trees import take


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["bench", "--help"]])
def test_help_and_list_import_no_jax(arguments):
    script = f"""
import sys
from beliefgym.cli.main import main
try:
    main({arguments})
finally:
    assert "jax" not in sys.modules
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "world" in result.stdout.lower() or "localize" in result.stdout


@pytest.mark.parametrize("first", ["beliefgym", "plug"])
def test_an_installed_package_adds_its_world_and_a_broken_one_does_no_harm(first, tmp_path):
    (tmp_path / "plug.py").write_text(
        "from beliefgym import World\nMINE = World('mine', 'plug/Mine-v0', '', '', '', '')"
    )
    (record := tmp_path / "plug-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: plug\nVersion: 1")
    (record / "entry_points.txt").write_text("[beliefgym.worlds]\na = plug:MINE\nb = gone:WORLD")
    script = f"import {first}, beliefgym; print(beliefgym.find_world('mine').gym_id)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "plug/Mine-v0"
    assert "gone:WORLD did not load" in result.stderr


def test_bench_writes_a_table_and_a_report_and_never_overwrites(tmp_path, capsys):
    command = [
        "bench",
        "tiger",
        "--agents",
        "bayes,random",
        "oracle",
        "--episodes",
        "6",
        "--out",
        "a[b]",
    ]
    main([*command, "--horizon", "5"])
    assert "a[b]/results.csv" in capsys.readouterr().out.replace("\\", "/")
    table = pd.read_csv("a[b]/results.csv")
    assert list(table) == [
        "world",
        "shift",
        "agent",
        "budget",
        "metric",
        "mean",
        "low",
        "high",
        "n",
    ]
    assert not table.duplicated(["world", "shift", "agent", "budget", "metric"]).any()
    assert ((table["low"] <= table["mean"]) & (table["mean"] <= table["high"])).all()
    metrics = table.groupby("agent")["metric"].agg(set)
    assert {"return", "ms_per_step"} <= metrics["random"]
    assert metrics["bayes"] - metrics["random"] >= {"energy_score", "log_score", "coverage90"}
    report = (tmp_path / "a[b]" / "report.html").read_text("utf-8")
    assert "&lt;without&gt;" in report
    assert "horizon" in report
    assert not re.search(r"https?:|<script|<link", report)

    with pytest.raises(SystemExit):
        main(command)
    assert "already holds results.csv" in capsys.readouterr().err


@pytest.mark.slow
def test_train_takes_a_worlds_options(tmp_path):
    main(["train", "tiger", "--rounds", "1", "--horizon", "4"])
    run = tmp_path / "runs" / "train-tiger"
    assert json.loads((run / "run.json").read_bytes())["options"] == {"horizon": 4}
    assert (run / "weights.safetensors").exists()


@pytest.mark.thorough
def test_a_network_trained_for_a_map_runs_on_that_map():
    options = ["--map", "generated:1"]
    main(["train", "localize", "--rounds", "2", "--out", "run", *options])
    main(
        [
            "bench",
            "localize",
            *options,
            "--weights",
            "run",
            "--agents",
            "amortized",
            "--shifts",
            "none",
            "--episodes",
            "2",
            "--out",
            "out",
        ]
    )
    assert "log_score" in set(pd.read_csv("out/results.csv")["metric"])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("bnech", "Did you mean 'bench'"),
        ("bench localise", "Did you mean 'localize'"),
        ("bench localize --agents bays", "Did you mean 'bayes'"),
        ("bench localize --shifts fog", "Unknown shift 'fog'"),
        ("bench localize --episodes 0", "episodes must be"),
        ("bench localize --seed -1", "seed must be"),
        ("bench localize --shifts slip:2", "severity of the shift slip"),
        ("bench slam-room --shifts corridors:0.5", "all or nothing"),
        ("bench localize --agents nowhere:Agent", "Cannot import the agent nowhere:Agent"),
        ("bench tiger --agents ppo", "No weights ship for ppo"),
        ("bench tiger --quick --full", "both full and quick"),
        ("report gone", "gone lacks results.csv"),
        ("simulate tiger --out a.csv", ".npz"),
        ("train localize --agent bayes", "agent to train"),
        ("play localize --agent bayes --record a.avi", "'.avi'"),
        ("play tiger", "has no viewer"),
        ("infer slam gone.log", "gone.log"),
        ("infer slam gone.log --resolution 0", "resolution must be"),
        ("infer localize gone.log --map gone.yaml", "gone.yaml"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(command, cause, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit_:
        main(command.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert exit_.value.code == 2
    assert not list(tmp_path.iterdir())


@pytest.fixture
def recorded_truth(tmp_path):
    """A log and a far-off, turned map of an odd room, made without the product's ray caster."""
    rng = np.random.default_rng(0)
    walls = np.concatenate(
        [outline((0, 0), (9, 0), (9, 4), (6, 4), (6, 7), (0, 6)), outline((1, 4), (2, 4), (1.5, 5))]
    )
    plan = FloorPlan.from_walls(walls, inside=(3, 2))
    frame = Pose(500_000.0, -4_000_000.0, 2.0)
    write_map(
        FloorPlan(plan.cells, plan.resolution, frame.compose(plan.origin)), tmp_path / "map.yaml"
    )

    around = np.linspace(0, 9, 70)
    truth = Pose(4 + 1.5 * np.cos(around), 2.5 + 1.2 * np.sin(around), around + np.pi / 2)
    ranges = cut_against_walls(walls, truth, np.radians(np.arange(-90, 91))).T + rng.normal(
        0, 0.02, (70, 181)
    )
    ranges[rng.random(ranges.shape) < 0.05] = 81.91
    odometry, lines = Pose(7.0, -3.0, 1.0), []
    for index, pose in enumerate(zip(*truth, strict=True)):
        if index:
            step = Pose(*np.array(truth)[:, index - 1]).motion_to(Pose(*pose))
            odometry = odometry.compose(Pose(*(step + rng.normal(0.01, 0.03, 3))))
        numbers = " ".join(f"{value:.3f}" for value in [*ranges[index], *odometry, *odometry])
        lines.append(f"FLASER 181 {numbers} {1e9 + index - 2 * (index == 30):.6f} host 0\n")
    (tmp_path / "robot.log").write_text("".join(lines))
    return frame.compose(truth)


@pytest.mark.slow
@pytest.mark.parametrize("is_told", [True, False])
def test_infer_localize_follows_a_log_in_the_maps_frame(recorded_truth, is_told):
    start = ["--start", *(f"{part[0]:.2f}" for part in recorded_truth)] if is_told else []
    main(["infer", "localize", "robot.log", "--map", "map.yaml", *start, "--out", "out"])
    poses = pd.read_csv("out/poses.csv")
    assert list(poses)[:7] == ["timestamp", "x", "y", "theta", "sd_x", "sd_y", "sd_theta"]
    assert poses["timestamp"][29:32].tolist() == [1e9 + 29, 1e9 + 28, 1e9 + 31]
    assert np.hypot(poses["x"] - recorded_truth.x, poses["y"] - recorded_truth.y).max() < 0.08
    assert np.abs(wrap_angle(poses["theta"].to_numpy() - recorded_truth.theta)).max() < 0.03
    assert poses["sd_x"].between(0.001, 0.1).all()
    assert Image.open("out/poses.png").width > 500


@pytest.mark.slow
def test_a_robot_that_stands_still_keeps_its_pose_however_many_scans_it_takes(recorded_truth):
    lines = Path("robot.log").read_text().splitlines(keepends=True)
    Path("robot.log").write_text("".join(line * 20 for line in lines))
    main(["infer", "localize", "robot.log", "--map", "map.yaml", "--out", "out"])
    poses = pd.read_csv("out/poses.csv")[["x", "y"]].to_numpy().reshape(70, 20, 2)
    assert np.ptp(poses, axis=1).max() == 0
    assert np.hypot(*(poses[:, 0] - np.transpose(recorded_truth[:2])).T).max() < 0.12


def test_a_start_outside_the_map_is_refused(recorded_truth, capsys):
    with pytest.raises(SystemExit):
        main(["infer", "localize", "robot.log", "--map", "map.yaml", "--start", "0", "-1", "0"])
    assert "lies outside" in capsys.readouterr().err


@pytest.mark.slow
def test_infer_slam_finds_the_path_and_writes_a_map_that_localizes_the_same_log(recorded_truth):
    main(["infer", "slam", "robot.log", "--out", "out"])
    poses = pd.read_csv("out/poses.csv")
    assert list(poses)[:7] == ["timestamp", "x", "y", "theta", "sd_x", "sd_y", "sd_theta"]
    assert poses.loc[0, ["x", "y", "theta"]].tolist() == [7, -3, 1]
    since_start = take(recorded_truth, 0).motion_to(recorded_truth)
    truth = Pose(7.0, -3.0, 1.0).compose(since_start)
    assert np.median(np.hypot(poses["x"] - truth.x, poses["y"] - truth.y)) < 0.02
    plan = read_map(Path("out/map.yaml"))
    assert plan.free_area == pytest.approx(50.5, rel=0.06)
    assert set(np.unique(plan.cells)) == {-1, 0, 1}
    assert Image.open("out/map.png").width > 500

    main(["infer", "localize", "robot.log", "--map", "out/map.yaml", "--out", "again"])
    again = pd.read_csv("again/poses.csv")
    assert np.hypot(again["x"] - truth.x, again["y"] - truth.y).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("scans", [1, 2])
def test_infer_slam_maps_what_a_robot_that_never_moves_can_see(recorded_truth, scans):
    Path("robot.log").write_text(Path("robot.log").read_text().splitlines(keepends=True)[0] * scans)
    main(["infer", "slam", "robot.log", "--out", "out"])
    assert pd.read_csv("out/poses.csv")["x"].tolist() == [7] * scans
    assert read_map(Path("out/map.yaml")).free_area > 10


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("frozen", "odometry has stood still"),
        ("far", "range under 30 m"),
        ("radians", "sweep of 30"),
    ],
)
def test_infer_slam_names_what_is_wrong_with_a_log(recorded_truth, fault, cause, capsys):
    lines = [line.split() for line in Path("robot.log").read_text().splitlines()]
    for words in lines[20:] if fault == "frozen" else ():
        words[183:189] = lines[20][183:189]
    for words in lines if fault == "far" else ():
        words[2:183] = [str(30 + float(word)) for word in words[2:183]]
    Path("robot.log").write_text("\n".join(map(" ".join, lines)))
    with pytest.raises(SystemExit):
        main(["infer", "slam", "robot.log", *["--field-of-view", "3.14"] * (fault == "radians")])
    assert cause in capsys.readouterr().err
