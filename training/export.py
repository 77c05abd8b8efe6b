"""`beliefgym simulate`: pairs of hidden states and observations, for other tools to learn from."""

import io
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from beliefgym.errors import InputError, require_integer, require_seed
from beliefgym.registry import find_world

from ..agents import Policy, make_policy
from ..agents.policy import AGENT_STREAM
from ..agents.weights import write_whole
from ..envs import Task, make_task
from ..world_models import make_key
from ..world_models.trees import bind
from .outputs import OnProgress, ignore_progress
from .rollout import play_episode

FORMAT = 1
MAX_BYTES = 4 * 10**9
FIRST_SEED = 2**62
"""Far past the benchmark's seeds, so that nothing learnt from these has seen its episodes."""
_CHUNK = 64


def simulate(
    world: str,
    episodes: int,
    steps: int | None = None,
    agent: str = "random",
    shift: str = "none",
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> dict[str, np.ndarray]:
    """Arrays by name, whose axes begin (episodes, steps + 1). See docs/own.md."""
    require_integer("episodes", episodes, 1, 10**8)
    require_seed(seed)
    nominal, task = (make_task(world, each, **(options or {})) for each in ("none", shift))
    steps = task.horizon if steps is None else steps
    require_integer("steps", steps, 0, task.horizon)
    policy = make_policy(agent, find_world(world).name, nominal)

    def play(both: tuple[Task, Policy], world_keys: PRNGKeyArray, agent_keys: PRNGKeyArray) -> Any:
        return jax.vmap(partial(_episode, *both, steps=steps))(world_keys, agent_keys)

    chunk = min(_CHUNK, episodes)
    played = bind(play, (task, policy))
    shapes = jax.eval_shape(play, (task, policy), *[make_key(np.arange(chunk))] * 2)
    size = episodes * sum(each.size * each.dtype.itemsize for each in shapes.values()) // chunk
    if size > MAX_BYTES:
        raise InputError(
            f"That would take {size:,} bytes, over the limit of {MAX_BYTES:,}. Ask for fewer "
            "episodes or steps, and make more files with other seeds."
        )
    arrays = {name: np.empty((episodes, *a.shape[1:]), a.dtype) for name, a in shapes.items()}
    for first in range(0, episodes, chunk):
        on_progress("simulating", first, episodes)
        seeds = FIRST_SEED + (seed * 10**8 + first) % FIRST_SEED + np.arange(chunk, dtype=np.uint64)
        for name, array in played(make_key(seeds), make_key(seeds, AGENT_STREAM)).items():
            arrays[name][first : first + chunk] = np.asarray(array)[: episodes - first]
    return arrays


def _episode(
    task: Task, policy: Policy, world_key: PRNGKeyArray, agent_key: PRNGKeyArray, steps: int
) -> dict[str, jax.Array]:
    played = play_episode(task, policy, world_key, agent_key, steps)
    queries = {name: query.read(played.hidden).T for name, query in task.model.queries.items()}
    seen = [leaf.reshape(steps + 1, -1) for leaf in jax.tree.leaves(played.observations)]
    named = {
        "theta": jnp.hstack(list(queries.values())).astype(jnp.float32),
        "x": jnp.hstack(seen).astype(jnp.float32),
        "query": queries,
        "hidden": played.hidden,
        "observation": played.observations,
        "action": played.actions,
        "reward": played.rewards,
        "is_real": played.is_real,
    }
    leaves = jax.tree.leaves_with_path(named)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def write_archive(path: Path, arrays: Mapping[str, Any]) -> None:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, format=FORMAT, **arrays)
    write_whole(path, archive.getbuffer())
