"""A training run: its folder, its checkpoints, its curve and its weights."""

import dataclasses
import json
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
import pandas as pd

from beliefgym.errors import InputError, require_choice, require_integer, require_seed
from beliefgym.registry import find_world

from ..agents import AgentKit, TrainingPlan
from ..agents.kit import NETWORK_AGENTS
from ..agents.weights import FILE_NAME, differences, save_weights
from ..envs import make_task
from ..world_models import make_key
from ..world_models.trees import bind
from .learner import COOL_DOWN_SHARE, Learner, Progress
from .outputs import OnProgress, describe_hardware, ignore_progress, require_unused

RUN_FORMAT = 1
RUN_FILE = "run.json"
EVALUATIONS = 40
"""How often in a run the network is scored on held-out episodes and a checkpoint is written."""
LEVEL_GAIN = 0.05
"""A run has levelled off if the last quarter of its full-rate training gained fewer nats."""

_TRAINING_STREAM, _HELD_OUT_STREAM = 2, 3


def train(
    world: str,
    out: Path,
    agent: str = "amortized",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    rounds: int | None = None,
    on_progress: OnProgress = ignore_progress,
) -> dict[str, Any]:
    """Train the network that `amortized` and `hybrid` share, or go on with the run in `out`.

    Returns the record of training that is stored with the weights.
    """
    entry = find_world(world)
    require_choice(
        "agent to train", agent, [name for name in NETWORK_AGENTS if name in entry.agents]
    )
    require_seed(seed)
    kit: AgentKit = entry.load("kit")(make_task(world, **(options or {})))
    plan = kit.training
    if rounds is not None:
        require_integer("rounds", rounds, 1, 10**7)
        plan = dataclasses.replace(plan, rounds=rounds)
    _claim(
        out,
        {
            "world": entry.gym_id,
            "seed": seed,
            "horizon": kit.task.horizon,
            **kit.task.settings,
            **dataclasses.asdict(plan),
        },
    )

    started = time.perf_counter()
    on_progress("compiling", 0, plan.rounds)
    first_key, rounds_key = jax.random.split(make_key(seed, _TRAINING_STREAM))
    learner, progress = Learner.create(kit, plan, first_key)
    fresh_examples, learn = bind(Learner.fresh_examples, learner), bind(Learner.learn, learner)
    held_out_score = bind(_held_out_score, learner)

    keep_one = ocp.CheckpointManagerOptions(max_to_keep=1, enable_async_checkpointing=False)
    with ocp.CheckpointManager((out / "checkpoints").absolute(), options=keep_one) as checkpoints:
        done, progress, curve = _restore(checkpoints, progress)
        started -= curve[-1]["seconds"] if curve else 0.0
        for round_number in range(done + 1, plan.rounds + 1):
            fresh = fresh_examples(
                jax.random.fold_in(rounds_key, round_number), progress.parameters
            )
            scores = []
            for turn in range(plan.batches_a_round):
                progress, score = learn(progress, fresh, turn)
                scores.append(score)
            if not np.isfinite(scores).all():
                raise InputError(
                    f"Training diverged in round {round_number}. The last checkpoint in {out} is "
                    "sound; try another --seed in a new folder."
                )
            on_progress(f"log-density {scores[0]:6.2f}", round_number, plan.rounds)
            if round_number % math.ceil(plan.rounds / EVALUATIONS) and round_number < plan.rounds:
                continue
            curve.append(
                {
                    "round": round_number,
                    "simulated_steps": round_number
                    * plan.episodes
                    * (plan.steps + 1 + plan.firsts),
                    "held_out_log_density": float(held_out_score(progress.average)),
                    "seconds": round(time.perf_counter() - started, 1),
                }
            )
            saved = ocp.args.Composite(
                leaves=ocp.args.StandardSave({"leaves": jax.tree.leaves(progress)}),  # type: ignore[call-arg]
                curve=ocp.args.JsonSave({"curve": curve}),  # type: ignore[call-arg]
            )
            checkpoints.save(round_number, args=saved)
            pd.DataFrame(curve).to_csv(out / "curve.csv", index=False)

    record = {**curve[-1], **_levelling(curve, plan), "seed": seed, "hardware": describe_hardware()}
    network = learner.network(progress.average)
    save_weights(out / FILE_NAME, network, entry.gym_id, kit.task.settings, record)
    return record


def _held_out_score(learner: Learner, parameters: Any) -> jax.Array:
    """On whole episodes, from seeds that no training run uses."""
    key = make_key(0, _HELD_OUT_STREAM)
    examples = learner.simulate(
        key, parameters, learner.plan.held_out_episodes, min(learner.task.horizon, 500)
    )
    return learner.log_score(parameters, examples)


def _claim(out: Path, run: dict[str, Any]) -> None:
    """Start a run in an empty folder, or check that the run there is this one."""
    run, run_file = {"format": RUN_FORMAT, **run}, out / RUN_FILE
    if not run_file.exists():
        require_unused(out, [FILE_NAME, "curve.csv", "checkpoints"])
        run_file.write_text(json.dumps(run, indent=2), "utf-8")
        return
    try:
        mismatch = differences(json.loads(run_file.read_bytes()), json.loads(json.dumps(run)))
    except (ValueError, AttributeError):
        raise InputError(f"{run_file} is damaged, so the run cannot be resumed.") from None
    if mismatch:
        raise InputError(f"{out} holds another run: {mismatch}. Choose another --out.")


def _restore(
    checkpoints: ocp.CheckpointManager, blank: Progress
) -> tuple[int, Progress, list[dict[str, Any]]]:
    done = checkpoints.latest_step()
    if done is None:
        return 0, blank, []
    leaves, structure = jax.tree.flatten(blank)
    wanted = ocp.args.Composite(
        leaves=ocp.args.StandardRestore({"leaves": leaves}),  # type: ignore[call-arg]
        curve=ocp.args.JsonRestore(),
    )
    restored: Any = checkpoints.restore(done, args=wanted)
    return done, jax.tree.unflatten(structure, restored.leaves["leaves"]), restored.curve["curve"]


def _levelling(curve: list[dict[str, Any]], plan: TrainingPlan) -> dict[str, Any]:
    """Judged before the cool-down, since a falling learning rate flattens any curve."""
    full_rate_end = (1 - COOL_DOWN_SHARE) * plan.rounds
    late = [point for point in curve if 0.5 * full_rate_end <= point["round"] <= full_rate_end]
    if len(late) < 3:
        return {"late_gain": None, "levelled_off": False}
    rounds, scores = zip(*((p["round"], p["held_out_log_density"]) for p in late), strict=True)
    gain = float(np.polyfit(np.log(rounds), scores, 1)[0] * math.log(4 / 3))
    return {"late_gain": round(gain, 3), "levelled_off": gain < LEVEL_GAIN}
