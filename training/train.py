"""`beliefgym train`: rounds of learning, scored on held-out episodes, with the best kept."""

import dataclasses
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from beliefgym.errors import InputError, require_choice, require_integer, require_seed
from beliefgym.registry import find_world

from ..agents.kit import TRAINED_AGENTS, make_kit
from ..agents.weights import FILE_NAME, read_record, save_weights
from ..envs import make_task
from ..envs.shifts import apply_shift
from ..world_models import make_key
from .learner import NetworkTrainer
from .outputs import OnProgress, describe_hardware, ignore_progress
from .ppo import PpoTrainer
from .runs import FULL_RATE, LATEST, Checkpoint, Curve, RunFolder, last_at_full_rate
from .trainer import Trainer, sharding_that_works

EVALUATIONS = 40
"""About how often in a run of the usual length it is scored, and a checkpoint is written."""
LEVEL_GAIN = 0.05
"""A run has levelled off if the last quarter of its full-rate training gained less than this."""

_TRAINING_STREAM, _HELD_OUT_STREAM = 2, 3


@sharding_that_works()
def train(
    world: str,
    out: str | os.PathLike[str],
    agent: str = "amortized",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    rounds: int | None = None,
    shifts: Sequence[str] = (),
    network: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> dict[str, Any]:
    """Train `ppo`, or the network that `amortized` and `hybrid` share; or go on with a run.

    With `shifts`, the network's episodes are shifted at random by those. `network` names a function
    of the task and `nnx.Rngs` that makes your own. Returns the record stored with the weights.
    """
    entry = find_world(world)
    require_choice("agent to train", agent, [a for a in TRAINED_AGENTS if a in entry.agents])
    require_seed(seed)
    if agent == "ppo" and (shifts or network):
        raise InputError("--shifts and --network are for amortized and hybrid, and not for ppo.")
    task = make_task(world, **(options or {}))
    kit, shifted = make_kit(entry, task, network), [apply_shift(entry, task, s) for s in shifts]
    usual = kit.ppo if agent == "ppo" else kit.training
    if rounds is not None:
        require_integer("rounds", rounds, 1, 10**7)
    plan: Any = dataclasses.replace(usual, rounds=rounds or usual.rounds)
    trainer = PpoTrainer(task, plan) if agent == "ppo" else NetworkTrainer(kit, plan, shifted)

    about = {"agent": "ppo" if agent == "ppo" else "amortized", "seed": seed}
    about |= {"shifts": list(shifts), "network": network}
    run = {"world": entry.gym_id, "options": dict(options or {}), **about}
    folder = RunFolder(Path(out), run | task.settings | dataclasses.asdict(plan))

    def keep(checkpoint: Checkpoint) -> dict[str, Any]:
        record = _record(checkpoint.curve, trainer.score_name, plan.rounds) | about
        best = trainer.network(checkpoint.best)
        save_weights(folder.path / FILE_NAME, best, entry.gym_id, task.settings, record)
        return record

    on_progress("compiling", 0, plan.rounds)
    for checkpoint in _rounds(trainer, folder, seed, plan.rounds, usual.rounds, on_progress):
        if checkpoint.round == plan.rounds:
            return keep(checkpoint)
        # While a run is made longer, the weights that it had stay until it has passed them.
        if checkpoint.round >= _round_of(folder.path / FILE_NAME):
            keep(checkpoint)
    raise AssertionError("the last round is always scored")


def _rounds(
    trainer: Trainer,
    folder: RunFolder,
    seed: int,
    rounds: int,
    usual_rounds: int,
    on_progress: OnProgress,
) -> Iterator[Checkpoint]:
    """Each checkpoint at which the run was scored, once it is safely on disk."""
    started, name = time.perf_counter(), trainer.score_name
    first_key, rounds_key = jax.random.split(make_key(seed, _TRAINING_STREAM))
    held_out_key, progress = make_key(0, _HELD_OUT_STREAM), trainer.begin(first_key)
    done, progress, best, curve = folder.restore(
        Checkpoint(0, progress, trainer.parameters(progress), [])
    )
    started -= curve[-1]["seconds"] if curve else 0.0
    if done == rounds:
        folder.write_curve(curve)
        yield Checkpoint(done, progress, best, curve)

    for number in range(done + 1, rounds + 1):
        progress, figure = trainer.round(jax.random.fold_in(rounds_key, number), progress)
        parameters = trainer.parameters(progress)
        # Often at first, and never by the run's length, so that a longer run begins alike.
        stride = min(max(2 ** number.bit_length() // 4, 1), math.ceil(usual_rounds / EVALUATIONS))
        is_scored = number % stride == 0 or number == rounds
        is_kept = is_scored or number == last_at_full_rate(rounds)
        score, to_beat = trainer.scores(held_out_key, parameters, best) if is_scored else (0, 0)
        leaves = jax.tree.leaves(progress.parameters) if is_kept else []
        if not all(np.isfinite(each).all() for each in (figure, score, *leaves)):
            raise InputError(
                f"Training diverged in round {number}. What {folder.path} holds is from before "
                "that; try another --seed in a new folder."
            )
        if is_scored:
            is_best = not curve or score >= to_beat
            best = parameters if is_best else best
            point = {"round": number, "simulated_steps": number * trainer.steps_a_round}
            point |= {name: score, "is_best": is_best}
            curve = [*curve, point | {"seconds": round(time.perf_counter() - started, 1)}]
        checkpoint = Checkpoint(number, progress, best, curve)
        if number == last_at_full_rate(rounds):
            folder.save(FULL_RATE, checkpoint)
        if is_scored:
            folder.save(LATEST, checkpoint)
            folder.write_curve(curve)
        shown = f"{name.replace('_', ' ')} {curve[-1][name]:.2f}" if curve else "training"
        on_progress(shown, number, rounds)
        if is_scored:
            yield checkpoint


def _round_of(weights: Path) -> int:
    return read_record(weights)["training"]["round"] if weights.exists() else 0


def _record(curve: Curve, name: str, rounds: int) -> dict[str, Any]:
    """The whole cost, and the best's score. Levelling is judged before the cool-down."""
    end = last_at_full_rate(rounds)
    late = [(point["round"], point[name]) for point in curve if end / 2 <= point["round"] <= end]
    gain = None
    if len(late) >= 3:
        numbers, scores = np.transpose(late)
        gain = round(float(np.polyfit(np.log(numbers), scores, 1)[0] * math.log(4 / 3)), 3)
    return {
        **{key: curve[-1][key] for key in ("round", "simulated_steps", "seconds")},
        name: [point[name] for point in curve if point["is_best"]][-1],
        "late_gain": gain,
        "levelled_off": gain is not None and abs(gain) < LEVEL_GAIN,
        "curve": [[point["simulated_steps"], round(point[name], 4)] for point in curve],
        "hardware": describe_hardware(),
    }
