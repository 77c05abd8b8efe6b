import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import jax
import numpy as np
import pandas as pd
import pytest
from flax import nnx
from safetensors.numpy import load_file, save_file

import beliefgym
from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.agents.ppo import LearntPolicy, PolicyNetwork, PpoPlan
from beliefgym.agents.weights import FILE_NAME, read_record
from beliefgym.cli.main import main
from beliefgym.envs import make_task
from beliefgym.training.export import simulate
from beliefgym.training.learner import NetworkTrainer
from beliefgym.training.ppo import advantages_of
from beliefgym.training.train import train

pytestmark = pytest.mark.xdist_group("tiger")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiger")
    train("tiger", out, rounds=12)
    return out


def assert_same_runs(one, other):
    for name in (FILE_NAME, "checkpoint.safetensors"):
        np.testing.assert_equal(load_file(one / name), load_file(other / name))
    curves = [pd.read_csv(folder / "curve.csv").drop(columns="seconds") for folder in (one, other)]
    pd.testing.assert_frame_equal(*curves)


def test_the_network_learns_the_exact_posterior(run):
    agent = make_agent("amortized", gym.make("toys/Tiger-v0"), seed=0, weights=run)
    believed = []
    for growl in (1, 1, 0):
        agent.act(growl)
        believed.append(agent.sample(4000).mean())
    assert believed == pytest.approx([0.8, 0.937, 0.74], abs=0.06)
    assert pd.read_csv(run / "curve.csv")["held_out_log_density"].iloc[-1] > np.log(0.5) + 0.15


def test_the_best_weights_are_those_that_win_on_the_same_episodes(tmp_path, monkeypatch):
    scores = iter([(5.0, 0.0), (3.0, 2.0), (4.0, 4.5)])
    monkeypatch.setattr(NetworkTrainer, "scores", lambda *_: next(scores))
    monkeypatch.setattr(NetworkTrainer, "round", lambda _, key, progress: (progress, 0.0))
    assert train("tiger", tmp_path, rounds=3)["held_out_log_density"] == 3


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(run, tmp_path):
    def interrupt(doing, done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("tiger", tmp_path, rounds=12, on_progress=interrupt)
    rounds_run = []
    train(
        "tiger", tmp_path, rounds=12, on_progress=lambda doing, done, total: rounds_run.append(done)
    )
    assert rounds_run == [0, *range(8, 13)]
    assert_same_runs(run, tmp_path)


def test_a_folder_that_holds_another_run_is_left_alone(run):
    before = (run / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="seed is 1 here and 0 there"):
        train("tiger", run, rounds=12, seed=1)
    assert (run / FILE_NAME).read_bytes() == before


def test_weights_for_another_world_are_refused_by_name(run):
    with pytest.raises(InputError, match="for toys/Tiger-v0, not for beliefgym/Localize-v0"):
        make_agent("hybrid", gym.make("beliefgym/Localize-v0"), weights=run)


def test_damaged_foreign_and_newer_weights_are_refused(run, tmp_path):
    arrays, record = load_file(run / FILE_NAME), read_record(run / FILE_NAME)
    own = {"beliefgym": json.dumps(record)}
    (tmp_path / "cut off").write_bytes((run / FILE_NAME).read_bytes()[:-9])
    save_file(arrays, tmp_path / "not weights that")
    save_file(arrays, tmp_path / "newer", {"beliefgym": json.dumps(record | {"format": 99})})
    save_file({name: array[:1] for name, array in arrays.items()}, tmp_path / "another shape", own)
    save_file(
        {name: array * np.nan for name, array in arrays.items()}, tmp_path / "not finite", own
    )
    for path in [*tmp_path.iterdir(), tmp_path / "no weights file"]:
        with pytest.raises(InputError) as refusal:
            make_agent("amortized", gym.make("toys/Tiger-v0"), weights=path)
        assert path.name in str(refusal.value).replace(str(path), "")


def test_tensorboards_events_hold_the_curve(run):
    from tensorboardX.proto.event_pb2 import Event

    raw, logged = next((run / "tensorboard").iterdir()).read_bytes(), {}
    while raw:  # a length, a checksum, the event, and another checksum
        length = int.from_bytes(raw[:8], "little")
        event, raw = Event.FromString(raw[12 : 12 + length]), raw[16 + length :]
        if event.summary.value and event.summary.value[0].tag != "round":
            logged[event.step] = event.summary.value[0].simple_value
    curve = pd.read_csv(run / "curve.csv", index_col="simulated_steps")
    scores = curve["held_out_log_density"]
    assert logged == pytest.approx(scores.to_dict())
    kept = read_record(run / FILE_NAME)["training"]["held_out_log_density"]
    assert kept == pytest.approx(scores[curve["is_best"]].iloc[-1])


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["amortized", "ppo"])
def test_a_run_that_is_made_twice_as_long_equals_one_that_always_was(agent, run, tmp_path):
    whole = run if agent == "amortized" else tmp_path / "whole"
    train("tiger", whole, agent, rounds=12)
    for rounds in (6, 12):
        train("tiger", tmp_path / "twice", agent, rounds=rounds)
    assert_same_runs(whole, tmp_path / "twice")
    with pytest.raises(InputError, match="too far on to end at 6"):
        train("tiger", tmp_path / "twice", agent, rounds=6)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["full disk", "kill", "divergence"])
def test_a_fault_never_costs_the_last_checkpoint(fault, run, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left") if fault == "full disk" else SystemExit

    def diverge(trainer, key, progress):
        return jax.tree.map(lambda leaf: leaf * np.nan, progress), np.nan

    def strike(doing, done, total):
        if done == 5 and fault == "divergence":
            monkeypatch.setattr(NetworkTrainer, "round", diverge)
        elif done == 5:
            monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(SystemExit if fault == "kill" else InputError):
        train("tiger", tmp_path, rounds=12, on_progress=strike)
    monkeypatch.undo()
    (tmp_path / "checkpoint.safetensors.partial").write_bytes(b"cut off by a kill")
    make_agent("amortized", gym.make("toys/Tiger-v0"), weights=tmp_path)
    rounds_run = []
    train("tiger", tmp_path, rounds=12, on_progress=lambda _, done, __: rounds_run.append(done))
    assert rounds_run == [0, *range(6, 13)]
    assert_same_runs(run, tmp_path)


@pytest.mark.slow
def test_several_devices_share_the_work_and_learn_the_same(run, tmp_path):
    script = f"""
import jax
from beliefgym.training.train import train
from beliefgym.training.trainer import across_devices
assert len(jax.jit(across_devices)(jax.numpy.zeros(8)).sharding.device_set) == 2
train("toys:TIGER", {str(tmp_path)!r}, rounds=12)
train("toys:TIGER", {str(tmp_path / "ppo")!r}, "ppo", rounds=2)
"""
    variables = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run(
        [sys.executable, "-c", script], env=variables, cwd=Path(__file__).parent, check=True
    )
    one, two = (
        pd.read_csv(folder / "curve.csv")["held_out_log_density"] for folder in (run, tmp_path)
    )
    np.testing.assert_allclose(one, two, atol=0.02)


def test_advantages_are_discounted_sums_of_surprises_within_an_episode():
    rng, plan = np.random.default_rng(0), PpoPlan()
    rewards, values = rng.normal(size=(2, 9)).astype(np.float32)
    has_ended = np.arange(9) == 4
    surprises = rewards + plan.discount * ~has_ended * np.append(values[1:], 2.0) - values
    fading = (plan.discount * plan.trace_decay) ** np.arange(9)
    wanted = [
        surprises[t : 5 if t < 5 else 9] @ fading[: (5 if t < 5 else 9) - t] for t in range(9)
    ]
    got = advantages_of(plan, rewards, values, has_ended, np.float32(2.0))
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.slow
def test_ppo_learns_to_remember_growls(tmp_path):
    # With no memory, the best is to listen for ever, for -1.2, or to trust one growl, for the same.
    assert train("tiger", tmp_path, "ppo")["held_out_return"] > -0.3
    agent = make_agent("ppo", env := gym.make("toys/Tiger-v0"), 0, weights=tmp_path)
    assert [agent.act(1) for _ in range(8)].count(0) > 0
    with pytest.raises(InputError, match="weights for ppo, not for amortized"):
        make_agent("amortized", env, weights=tmp_path)
    with pytest.raises(InputError, match="train tiger --agent ppo"):
        make_agent("ppo", env)


def test_ppo_takes_an_image_that_is_smaller_than_its_patches():
    task = SimpleNamespace(
        observation_space=gym.spaces.Box(0, 255, (7, 7, 3), np.uint8),
        action_space=gym.spaces.Discrete(2),
    )
    assert nnx.eval_shape(lambda: PolicyNetwork(task, nnx.Rngs(0))).centre.shape[0] >= 7 * 7 * 3


@pytest.mark.parametrize("world", beliefgym.worlds(), ids=lambda world: world.name)
def test_ppos_network_fits_every_worlds_spaces(world):
    task = make_task(world.name)

    def first_action(observation):
        policy = LearntPolicy(0, task, PolicyNetwork(task, nnx.Rngs(0)))
        return policy.plan(jax.random.key(0), policy.start(), None, observation)[1]

    assert (
        jax.eval_shape(first_action, task.observation_space.sample()).shape
        == task.action_space.shape
    )


@pytest.mark.slow
def test_a_network_trained_with_a_shift_trusts_its_ears_less_and_may_be_ones_own(run, tmp_path):
    train("tiger", tmp_path, rounds=30, shifts=["deaf"], network="mine:network")
    env = gym.make("toys/Tiger-v0")
    agent = make_agent("amortized", env, 0, weights=tmp_path, network="mine:network")
    agent.act(1)
    # Half its episodes have a hearing of 0.8, and the rest one of 0.6 to 0.8.
    assert agent.sample(20_000).mean() == pytest.approx(0.75, abs=0.03)
    with pytest.raises(InputError, match="need --network mine:network"):
        make_agent("amortized", env, weights=tmp_path)


def test_simulated_pairs_are_the_environments_own(tmp_path):
    out = tmp_path / "pairs.npz"
    main(["simulate", "spot", "--episodes", "70", "--steps", "2", "--out", str(out)])
    pairs, env = np.load(out), gym.make("toys/Spot-v0").unwrapped
    assert (pairs["theta"].shape, pairs["x"].shape) == ((70, 3, 3), (70, 3, 64))
    np.testing.assert_allclose(
        pairs["observation"][69, 0], env.reset(seed=2**62 + 69)[0], atol=1e-5
    )
    np.testing.assert_allclose(pairs["theta"][69, 0, :2], env.hidden_state, atol=1e-6)
    with pytest.raises(InputError, match="limit"):
        simulate("spot", 10**8)
