"""Running jobs, with each result stored as it comes."""

import json
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from beliefgym.errors import InputError

from ...agents.weights import differences
from ..outputs import OnProgress

FORMAT = 1
LEDGER_FILE = "jobs.jsonl"

Job = tuple[Any, ...]
"""A function, and then its arguments."""


class Ledger:
    """A line of JSON for the plan, and then one for each job that is done."""

    def __init__(self, folder: Path | None, plan: dict[str, Any]) -> None:
        self._path = folder and folder / LEDGER_FILE
        self._plan = {"format": FORMAT, **plan}
        self.done: dict[str, Any] = {}
        if self._path is None or not self._path.exists():
            return
        # A kill or a full disk can cut the last line short. That job is simply run again.
        *lines, torn = self._path.read_bytes().split(b"\n")
        try:
            mismatch = lines and differences(json.loads(lines[0]), self._plan)
            self.done = dict(json.loads(line) for line in lines[1:])
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{self._path} is damaged, so the run cannot be resumed.") from None
        if mismatch:
            raise InputError(f"{folder} holds another benchmark: {mismatch}. Choose another --out.")
        with self._path.open("r+b") as file:
            file.truncate(self._path.stat().st_size - len(torn))

    def note(self, name: str, result: Any) -> None:
        line = json.dumps([name, result])
        self.done[name] = json.loads(line)[1]
        if self._path is not None:
            with self._path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(("" if file.tell() else json.dumps(self._plan) + "\n") + line + "\n")


class Runner:
    def __init__(self, executor: Executor, ledger: Ledger, on_progress: OnProgress) -> None:
        self._executor, self._ledger, self._on_progress = executor, ledger, on_progress
        self.is_in_process = isinstance(executor, ThreadPoolExecutor)

    def run(self, doing: str, jobs: Mapping[Any, Job], alone: bool = False) -> dict[Any, Any]:
        """Each job's result. `alone` runs one at a time, with every other worker idle."""
        names = {key: f"{doing}: {key}" for key in jobs}
        waiting = [key for key in jobs if names[key] not in self._ledger.done]
        finished = len(jobs) - len(waiting)
        self._on_progress(doing, 0, len(jobs))
        for batch in [[key] for key in waiting] if alone else [waiting]:
            futures = {self._executor.submit(*jobs[key]): key for key in batch}
            for future in as_completed(futures):
                self._ledger.note(names[futures[future]], future.result())
                self._on_progress(doing, finished := finished + 1, len(jobs))
        return {key: self._ledger.done[name] for key, name in names.items()}
