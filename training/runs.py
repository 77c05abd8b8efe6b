"""A training run's folder: what it is a run of, its checkpoints, and its curve."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from beliefgym.errors import InputError

from ..agents.weights import FILE_NAME, differences, write_whole
from .outputs import require_unused
from .trainer import COOL_DOWN_SHARE

RUN_FORMAT = 1
RUN_FILE, CURVE_FILE, EVENTS_FOLDER = "run.json", "curve.csv", "tensorboard"
LATEST, FULL_RATE = "checkpoint.safetensors", "checkpoint-full-rate.safetensors"
"""The second is from just before the cool-down. A run that is made longer goes on from there."""

Curve = list[dict[str, Any]]


class Checkpoint(NamedTuple):
    round: int
    progress: Any
    best: Any
    """The parameters with the best held-out score so far."""
    curve: Curve


def last_at_full_rate(rounds: int) -> int:
    return int((1 - COOL_DOWN_SHARE) * rounds)


class RunFolder:
    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        """Start a run in an empty folder, or check that the one there is this, or its beginning."""
        run = json.loads(json.dumps({"format": RUN_FORMAT, **run}, default=repr))
        self.path, self._rounds, run_file = path, run.pop("rounds"), path / RUN_FILE
        if not run_file.exists():
            require_unused(path, [FILE_NAME, CURVE_FILE, EVENTS_FOLDER, LATEST, FULL_RATE])
            write_whole(run_file, json.dumps(run, indent=2).encode())
        try:
            mismatch = differences(json.loads(run_file.read_bytes()), run)
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{run_file} is damaged, so the run cannot be resumed.") from None
        if mismatch:
            raise InputError(f"{path} holds another run: {mismatch}. Choose another --out.")

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        leaves = jax.tree.leaves((checkpoint.progress, checkpoint.best))
        arrays = {str(k): np.array(_as_numbers(leaf), order="C") for k, leaf in enumerate(leaves)}
        notes = {"round": checkpoint.round, "rounds": self._rounds, "curve": checkpoint.curve}
        write_whole(self.path / name, save(arrays, {"beliefgym": json.dumps(notes)}))

    def restore(self, blank: Checkpoint) -> Checkpoint:
        """The furthest that this run is known to have got, or else `blank`."""
        found = [self._read(self.path / name, blank) for name in (LATEST, FULL_RATE)]
        return max([blank, *filter(None, found)], key=lambda checkpoint: checkpoint.round)

    def _read(self, path: Path, blank: Checkpoint) -> Checkpoint | None:
        if not path.exists():
            return None
        leaves, structure = jax.tree.flatten((blank.progress, blank.best))
        try:
            with safe_open(path, "numpy") as file:
                notes = json.loads(file.metadata()["beliefgym"])
                arrays = [_like(leaf, file.get_tensor(str(k))) for k, leaf in enumerate(leaves)]
            has_cooled = notes["round"] > last_at_full_rate(notes["rounds"])
        except (SafetensorError, ValueError, TypeError, KeyError):
            raise InputError(
                f"{path} is damaged. Delete it to go on from an earlier point."
            ) from None
        if notes["rounds"] > self._rounds and notes["round"] > last_at_full_rate(self._rounds):
            raise InputError(
                f"{self.path} holds a run at round {notes['round']} of {notes['rounds']}, which "
                f"is too far on to end at {self._rounds}. Choose more --rounds, or another --out."
            )
        if has_cooled and notes["rounds"] != self._rounds:
            return None
        progress, best = structure.unflatten(arrays)
        return Checkpoint(notes["round"], progress, best, notes["curve"])

    def write_curve(self, curve: Curve) -> None:
        """Afresh each time, so that it never shows rounds that a resumed run has taken back."""
        from tensorboardX.proto.event_pb2 import Event  # type: ignore[attr-defined]
        from tensorboardX.record_writer import RecordWriter
        from tensorboardX.summary import scalar

        write_whole(self.path / CURVE_FILE, pd.DataFrame(curve).to_csv(index=False).encode())
        folder = self.path / EVENTS_FOLDER
        folder.mkdir(exist_ok=True)
        writer = RecordWriter(str(folder / "events.out.tfevents.0.beliefgym"))
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for point in curve:
            for name in point.keys() - {"simulated_steps", "seconds", "is_best"}:
                event = Event(
                    wall_time=point["seconds"],
                    step=point["simulated_steps"],
                    summary=scalar(name, point[name]),
                )
                writer.write(event.SerializeToString())
        writer.close()


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_numbers(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def _like(leaf: Any, stored: np.ndarray) -> Any:
    if stored.shape != _as_numbers(leaf).shape:
        raise ValueError
    if _is_key(leaf):
        return jax.random.wrap_key_data(jnp.asarray(stored), impl=jax.random.key_impl(leaf))
    return jnp.asarray(stored, leaf.dtype)
