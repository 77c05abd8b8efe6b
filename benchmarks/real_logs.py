"""Accuracy and speed of `infer localize` on real logs.

The map is made from the even scans at their reference poses, and the filter runs on the odd ones.
Its settings were chosen with the two halves the other way round.

python benchmarks/real_logs.py DATA    (the folder that holds slam-intel-lab and slam-freiburg-101)
"""

import dataclasses
import sys
import time
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from beliefgym.agents.localize.recorded import LEAD_IN, localize_log, make_filter
from beliefgym.envs.planar.carmen import read_carmen
from beliefgym.envs.planar.scans import ScanLog
from beliefgym.world_models.inference import Controller, MixtureFilter, Sampler
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.mapping import plan_from_scans
from beliefgym.world_models.planar.plan import FloorPlan
from beliefgym.world_models.planar.robot import FromOdometry

LOST = 0.5
"""Metres."""


class Case(NamedTuple):
    plan: FloorPlan
    log: ScanLog
    reference: np.ndarray

    def run(
        self, mixture: MixtureFilter, seed: int, lead_in: float = 0.0
    ) -> tuple[np.ndarray, float]:
        """Each scan's position error, and the seconds taken."""
        started = time.perf_counter()
        pose = localize_log(mixture, self.plan, self.log, seed, lead_in).pose
        seconds = time.perf_counter() - started
        return np.hypot(pose.x - self.reference[:, 0], pose.y - self.reference[:, 1]), seconds


def split(log: ScanLog, reference: np.ndarray) -> Case:
    plan = plan_from_scans(Pose(*reference[::2].T), log[::2].endpoints(len(log.angles)))
    return Case(plan, log[1::2], reference[1::2])


def intel(data: Path) -> tuple[ScanLog, np.ndarray]:
    """The log, and its reference poses."""
    log = read_carmen(data / "slam-intel-lab" / "intel-keyframes-odometry.clf.gz")
    reference = pd.read_csv(data / "slam-intel-lab" / "intel-reference-poses.csv")
    return log, reference[["x", "y", "theta"]].to_numpy()


def freiburg(data: Path, seed: int = 0) -> tuple[ScanLog, np.ndarray]:
    """The log has corrected poses only, so its odometry is those with the Intel robot's errors."""
    log = read_carmen(data / "slam-freiburg-101" / "freiburg-101-corrected.log.gz")
    # The reader moved the poses by the header's laser offset, which the correction had not used.
    reference = np.transpose(log.odometry.compose(Pose(0.04, 0.0, 0.0)))
    errors = np.random.default_rng(seed).normal(
        (0.014, -0.023, -0.032), (0.039, 0.047, 0.052), (len(log), 3)
    )
    return with_errors(log, errors), reference


def with_errors(log: ScanLog, errors: np.ndarray) -> ScanLog:
    """A log whose odometry is out by a row of `errors` at each step."""
    motions = [Pose(*motion) for motion in np.transpose(log.motions()) + errors]
    odometry = Pose(*np.transpose(list(accumulate(motions, Pose.compose))))
    return dataclasses.replace(log, odometry=odometry)


def report(name: str, case: Case) -> None:
    for start in (Pose(*case.reference[0]), None):
        mixture = make_filter(case.plan, start)
        lead_in = 0.0 if start else LEAD_IN
        _, first = case.run(mixture, 0, lead_in)
        errors, seconds = map(
            np.array, zip(*(case.run(mixture, seed, lead_in) for seed in range(5)), strict=True)
        )
        print(
            f"{name}, start {'given' if start else 'unknown'}: RMSE by seed",
            *(f"{value:.3f}" for value in np.sqrt((errors**2).mean(1))),
            f"m; worst scan {errors.max():.2f} m; lost on {(errors > LOST).sum()} scans;",
            f"{len(case.log) / seconds.mean():.0f} scans a second,",
            f"after {first - seconds.mean():.0f} s to compile",
            flush=True,
        )


def report_recovery(case: Case) -> None:
    """From 20 wrong starts, beside a plain filter of 2,000 particles that starts right."""
    starts = case.reference[np.hypot(*(case.reference[:, :2] - case.reference[0, :2]).T) > 3]
    starts = np.random.default_rng(0).permutation(starts)[:20]
    usual = make_filter(case.plan, Pose(*case.reference[0]))
    plain = usual.replace(track=Sampler(FromOdometry(), 2000), controller=Controller(1e6), slots=1)
    case.run(plain, 0)
    scans, seconds, plain_seconds = [], [], []
    for seed, start in enumerate(starts):
        errors, taken = case.run(make_filter(case.plan, Pose(*start)), seed)
        scans.append(np.flatnonzero(errors > LOST).max() + 1)
        seconds.append(taken)
        plain_seconds.append(case.run(plain, seed)[1])
    print(
        f"wrong start: found for good within 30 scans in {np.sum(np.array(scans) <= 30)} of 20",
        f"(median {np.median(scans):.0f}, most {max(scans)});",
        f"{1e3 * np.mean(seconds) / len(case.log):.2f} ms a scan, against",
        f"{1e3 * np.mean(plain_seconds) / len(case.log):.2f} for the plain filter",
    )


def report_saving(case: Case) -> None:
    """The controller beside the same filter made to search at every scan."""
    usual = make_filter(case.plan, Pose(*case.reference[0]))
    case = Case(case.plan, case.log[:100], case.reference[:100])
    for name, mixture in [
        ("controlled", usual),
        ("always searching", usual.replace(controller=Controller(0.0, max_pause=0))),
    ]:
        errors, seconds = case.run(mixture, 0)
        print(
            f"{name}: RMSE {np.sqrt(np.mean(errors**2)):.3f} m,",
            f"{1e3 * seconds / len(errors):.2f} ms a scan",
        )


if __name__ == "__main__":
    lab = split(*intel(Path(sys.argv[1])))
    report("Intel", lab)
    report_recovery(lab)
    report_saving(lab)
    report("Freiburg 101", split(*freiburg(Path(sys.argv[1]))))
