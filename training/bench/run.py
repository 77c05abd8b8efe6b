"""The benchmark: every chosen agent on every chosen world and shift, over the same episodes."""

import os
import platform
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from beliefgym import __version__
from beliefgym.registry import find_world

from ..outputs import OnProgress, ignore_progress
from ..workers import open_executor
from . import jobs
from .ledger import Ledger, Runner
from .metrics import Measured, rows_of
from .plan import BenchPlan, Contest, contests
from .results import COLUMNS, Results


def run_bench(
    plan: BenchPlan,
    out: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    on_progress: OnProgress = ignore_progress,
    workers: int = 0,
) -> Results:
    """With `out`, each job's result is kept there, and a run that was stopped goes on.

    `workers` are spawned processes, so a script that asks for any needs its `__main__` guard.
    """
    folder = None if out is None else Path(out)
    chosen = contests(plan, folder)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    ledger, rows, worlds = Ledger(folder, plan.fingerprint()), [], {}
    versions = {"beliefgym": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in ("jax", "flax", "gymnasium")}
    try:
        with open_executor(scheduler, workers) as executor:
            for contest in chosen:
                name = find_world(contest.world).name
                about, measured = _measure(name, contest, Runner(executor, ledger, on_progress))
                rows += [(name, *row) for row in rows_of(contest, measured, about["training"])]
                seeds = f"{contest.seeds[0]} to {contest.seeds[-1]}"
                run = {"settings": plan.settings, "episode seeds": seeds, "versions": versions}
                run["hardware"] = about.pop("hardware")
                worlds[name] = about | {"runs": [run]}
    finally:
        jobs.forget()
    return Results(pd.DataFrame(rows, columns=COLUMNS), worlds)


def _measure(name: str, contest: Contest, runner: Runner) -> tuple[dict[str, Any], Measured]:
    known = contest, uuid.uuid4().hex
    longest_first = sorted(contest.schooling, key=lambda each: -(each.rounds or 0))
    schooling = {Path(each.folder).name: (jobs.school, *known, each) for each in longest_first}
    try:
        # Several devices are all taken by one run.
        runner.run(f"{name}, training", schooling, alone=jax.device_count() > 1)
    finally:
        jobs.abandon(known[1])
    about = runner.run(f"{name}, building", {"": (jobs.describe, *known)})[""]
    warming = {entry.key: (jobs.warm_up, *known, entry) for entry in contest.entries}
    # In one process, XLA uses every core for each, and two at once take twice the memory.
    compile_seconds = runner.run(f"{name}, compiling", warming, alone=runner.is_in_process)
    places = [(shift, seed) for shift in contest.shifts for seed in contest.seeds]
    episodes = runner.run(f"{name}, episodes", {at: (jobs.play, *known, *at) for at in places})
    timing = {
        (shift, entry.key): (jobs.time_agent, *known, shift, entry)
        for shift in contest.shifts
        for entry in contest.under(shift)
    }
    times = runner.run(f"{name}, timing", timing, alone=True)
    film = runner.run(f"{name}, filming", {"": (jobs.film, *known)})[""]
    return about | {"film": film}, Measured(episodes, times, compile_seconds)
