"""What the single environment and the updaters carry from step to step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from beliefgym.envs.episode import Episode, Timestep
from beliefgym.envs.single import WorldEnv
from beliefgym.envs.stepping import Packed
from beliefgym.world_models import Evidence, make_key
from beliefgym.world_models.inference import History
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.trees import map_in_chunks


@pytest.mark.parametrize("is_wide", [False, True])
def test_packing_keeps_every_bit(is_wide):
    state = {
        "floats": np.array([[np.nan, -0.0], [np.inf, 1 / 3]], np.float32),
        "large": np.array([2**31 - 1, 2**24 + 1, -(2**31)], np.int32),
        "unsigned": np.array(2**32 - 1, np.uint32),
        "bytes": np.array([0, 255], np.uint8),
        "flags": np.array([True, False]),
        "brief": np.array([0.5, 3e38], jnp.bfloat16),
        "none": np.zeros((0, 3), np.int8),
    }
    with jax.enable_x64(is_wide):
        episode = Episode(make_key(2**63 - 5), state, jnp.int32(2**30 + 1))
        packed = jax.jit(Packed.of)(episode, Timestep(state, np.float32(0.1), np.True_, np.False_))
        assert packed.episode.key == episode.key
    assert packed.episode.steps == 2**30 + 1
    assert packed.timestep[1:] == (np.float32(0.1), True, False)
    for read in (packed.state, packed.timestep.observation):
        for name, array in state.items():
            assert (read[name].dtype, read[name].shape) == (array.dtype, array.shape)
            assert read[name].tobytes() == array.tobytes()


def test_a_state_may_hold_random_keys():
    keys, no = jax.random.split(jax.random.key(7, impl="rbg"), 3), np.False_
    packed = jax.jit(Packed.of)(Episode(make_key(0), keys, np.int32(0)), Timestep(no, no, no, no))
    assert (packed.state == keys).all()


def test_a_state_that_is_set_takes_the_tasks_own_types():
    env = WorldEnv("localize")
    env.reset(seed=0)
    state = env.episode.state
    env.set_state(state._replace(robot=state.robot._replace(pose=Pose(2, 5, 0))))
    env.step([0.5, 0, 0])
    assert env.hidden_state.pose.x == pytest.approx(2.25, abs=0.1)


@pytest.mark.parametrize("count", [3, 4, 10])
def test_a_map_in_chunks_gives_the_whole_batchs_answers(count):
    batch = jnp.arange(count), jnp.ones((count, 2))
    summed = map_in_chunks(lambda some: some[0][:, None] + some[1], batch, 4)
    assert summed.tolist() == [[n + 1, n + 1] for n in range(count)]


def test_a_history_folds_its_latest_readings_from_the_oldest():
    history, folded = History.blank(Evidence(None, jnp.array(9)), 3), []
    for reading in range(1, 6):
        history = history.after(Evidence(None, jnp.array(reading)))
        folded.append(int(history.fold(lambda digits, past: 10 * digits + past.reading, 0)))
    assert folded == [1, 12, 123, 234, 345]
