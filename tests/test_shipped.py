"""The shipped networks give the same answers whatever the version of JAX.

After retraining one, `python tests/test_shipped.py` records its answers anew.
"""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from beliefgym.agents import make_policy
from beliefgym.builtin import BUILTIN_WORLDS
from beliefgym.envs import make_task
from beliefgym.envs.spaces import bounds, device_dtype
from beliefgym.world_models import make_key

RECORD = Path(__file__).with_name("shipped.json")


def fixed_point_of(space):
    low, high = (np.clip(each, -3, 255).astype(float) for each in bounds(space))
    shares = (0.37 + 0.618 * np.arange(low.size).reshape(low.shape)) % 1
    return (low + shares * (high - low)).astype(device_dtype(space))


@jax.jit
def _summary(policy, key, observation):
    samples = policy.updater.sample(key, policy.start(key, observation).belief, 256)
    return [abs(leaf.astype(float)).mean() for leaf in jax.tree.leaves(samples) if leaf.size]


def answers(name):
    task = make_task(name)
    observation = {key: fixed_point_of(part) for key, part in task.observation_space.items()}
    summary = _summary(make_policy("amortized", name, task), make_key(0), observation)
    return [round(float(each), 5) for each in summary]


@pytest.mark.thorough
@pytest.mark.parametrize("name", [world.name for world in BUILTIN_WORLDS])
def test_a_shipped_network_gives_its_recorded_answers(name):
    assert answers(name) == pytest.approx(json.loads(RECORD.read_text())[name], rel=5e-3, abs=1e-4)


if __name__ == "__main__":
    lines = [f' "{world.name}": {answers(world.name)}' for world in BUILTIN_WORLDS]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
