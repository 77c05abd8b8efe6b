"""Accuracy and speed of `infer slam`, on real logs and on simulated ones of other buildings.

Its settings were chosen on the Intel log and in `slam-room`.

python benchmarks/real_maps.py DATA    (the folder that holds the slam-* folders)
"""

import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
from real_logs import freiburg, intel, with_errors

from beliefgym.agents import make_policy
from beliefgym.agents.slam_room.recorded import map_log
from beliefgym.envs import make_task
from beliefgym.envs.planar.scans import ScanLog
from beliefgym.training.bench.trials import Contestant
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.trees import take

LASERS = {
    "361 beams over 180°, 30 m": (361, 180, 30.0, 0.02),
    "360 beams over 360°, 12 m": (360, 359, 12.0, 0.03),
    "682 beams over 240°, 5.6 m": (682, 240, 5.6, 0.02),
}
"""Beams, sweep, reach and noise."""


def aligned_rmse(poses: Pose, reference: np.ndarray) -> float:
    """Metres, after the rigid motion that fits best."""
    ours, theirs = poses.x + 1j * poses.y, reference[:, 0] + 1j * reference[:, 1]
    ours, theirs = ours - ours.mean(), theirs - theirs.mean()
    turn = np.exp(1j * np.angle(np.vdot(ours, theirs)))
    return float(np.sqrt(np.mean(abs(turn * ours - theirs) ** 2)))


def relation_errors(data: Path, log: ScanLog, poses: Pose) -> np.ndarray:
    """Metres, for each of the benchmark's relations that has a scan at both ends."""
    relations = np.loadtxt(data / "slam-intel-lab" / "intel.relations.gz")
    scans = pd.Index(log.timestamps.round(4))
    first, second = (scans.get_indexer(times.round(4)) for times in relations.T[:2])
    is_ours = (first >= 0) & (second >= 0)
    x, y, _ = take(poses, first[is_ours]).motion_to(take(poses, second[is_ours]))
    return np.hypot(x - relations[is_ours, 2], y - relations[is_ours, 3])


def timed(log: ScanLog, seed: int = 0) -> tuple[Pose, float]:
    started = time.perf_counter()
    return map_log(log, seed).located.pose, len(log) / (time.perf_counter() - started)


def report_command(data: Path) -> None:
    log = data / "slam-intel-lab" / "intel-keyframes-odometry.clf.gz"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        for cache in ("cold", "warm"):
            command = ["-m", "beliefgym", "infer", "slam", log, "--out", f"{folder}/{cache}"]
            started = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, *command], env=environment, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            seconds = time.perf_counter() - started
            print(f"the command, {cache} cache: {seconds:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB")


def report_intel(data: Path) -> None:
    log, reference = intel(data)
    timed(log)
    for seed in range(5):
        poses, rate = timed(log, seed)
        errors = relation_errors(data, log, poses)
        print(
            f"Intel, seed {seed}: RMSE {aligned_rmse(poses, reference):.3f} m;",
            f"{len(errors)} relations {errors.mean():.4f} m; {rate:.0f} scans a second",
        )
    to_and_fro = np.tile(np.r_[: len(log), len(log) - 1 : -1 : -1], 5)
    poses, rate = timed(log[to_and_fro])
    rmse = aligned_rmse(poses, reference[to_and_fro])
    print(f"Intel, ten times to and fro: RMSE {rmse:.3f} m; {rate:.0f} scans a second")

    for reach in (8.0, 5.6, 4.0):
        short = dataclasses.replace(log, ranges=np.where(log.ranges < reach, log.ranges, np.nan))
        forwards, backwards = (
            aligned_rmse(timed(short[::way])[0], reference[::way]) for way in (1, -1)
        )
        print(f"Intel, laser cut to {reach} m: RMSE {forwards:.3f} m; reversed {backwards:.3f} m")


def report_freiburg(data: Path) -> None:
    cases = [freiburg(data, seed) for seed in range(5)]
    errors = [aligned_rmse(timed(log)[0], reference) for log, reference in cases]
    raw = np.median([aligned_rmse(log.odometry, reference) for log, reference in cases])
    print("Freiburg 101: RMSE", *(f"{e:.3f}" for e in errors), f"m; odometry alone {raw:.1f} m")


def simulated(map_file: Path, laser: str, seed: int) -> tuple[ScanLog, np.ndarray]:
    """A dense log, with a pause, of a robot that makes the deliveries of `localize`."""
    beams, sweep, reach, noise = LASERS[laser]
    task, rng = make_task("localize", map=map_file, max_range=30.0), np.random.default_rng(seed)
    _, record = Contestant(make_policy("oracle", "localize", task)).play(task, seed)
    path = np.array([moment.hidden.pose for moment in record], float).T
    path[2] = np.unwrap(path[2])
    steps = np.r_[np.zeros(200), 0 : len(record) - 1 : 0.08]
    truth = Pose(*(np.interp(steps, np.arange(len(record)), part) for part in path))

    angles = np.radians(np.linspace(-sweep / 2, sweep / 2, beams))
    ranges = np.array(task.model.table.ranges(Pose(*jnp.array(truth)), jnp.array(angles))).T
    ranges = np.where(ranges < reach, rng.normal(ranges, noise), np.nan).astype(np.float32)
    log = ScanLog(np.arange(len(steps)) / 10, truth, ranges, angles)
    motions = np.transpose(log.motions())
    errors = rng.normal(0.03 * motions, 0.08 * abs(motions).sum(1, keepdims=True))
    return with_errors(log, errors), np.transpose(truth)


def report_simulated(data: Path) -> None:
    for name in ("basement_fixed.map.yaml", "depot.yaml"):
        for seed, laser in enumerate(LASERS):
            log, truth = simulated(data / "slam-ros-maps" / name, laser, seed)
            print(
                f"{name}, {laser}: {len(log)} scans; RMSE {aligned_rmse(timed(log)[0], truth):.3f}",
                f"m; odometry alone {aligned_rmse(log.odometry, truth):.1f} m",
            )


if __name__ == "__main__":
    for report in (report_command, report_intel, report_freiburg, report_simulated):
        report(Path(sys.argv[1]))
