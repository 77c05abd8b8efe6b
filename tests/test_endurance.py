"""Every world in other processes, and for long. The real worlds need `-m thorough`."""

import copy
import gc
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest
from PIL import ImageGrab
from test_contract import close

from beliefgym.agents import make_agent
from beliefgym.builtin import BUILTIN_WORLDS
from beliefgym.envs.single import WorldEnv
from beliefgym.envs.spaces import bounds
from beliefgym.envs.vector import VectorWorldEnv


@pytest.fixture(
    params=[
        pytest.param("toys:SPOT", marks=pytest.mark.slow),
        *(
            pytest.param(
                world.name, marks=[pytest.mark.thorough, pytest.mark.xdist_group(world.name)]
            )
            for world in BUILTIN_WORLDS
        ),
    ]
)
def world(request):
    return request.param


def test_a_seed_gives_the_same_run_in_two_fresh_processes(world):
    script = f"""
import jax
from beliefgym.agents import make_agent
from beliefgym.envs.single import WorldEnv
env = WorldEnv({world!r})
agent, (observation, _) = make_agent("random", env, seed=1), env.reset(seed=2)
env.action_space.seed(3)
for step in range(30):
    action = agent.act(observation) if step % 2 else env.action_space.sample()
    observation, reward, *endings, _ = env.step(action)
    print(action, reward, [leaf.tobytes().hex() for leaf in jax.tree.leaves(observation)])
    observation = env.reset()[0] if any(endings) else observation
"""
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=variables | {"PYTHONHASHSEED": k}
        )
        for k in "12"
    )
    assert first == second
    assert first.count(b"\n") >= 30


@pytest.mark.parametrize("context", ["spawn", "forkserver"])
def test_worlds_in_subprocesses_play_as_they_do_here(world, context):
    makers = [partial(WorldEnv, world)]
    there, here = (
        gym.vector.AsyncVectorEnv(makers, context=context),
        gym.vector.SyncVectorEnv(makers),
    )
    try:
        assert close(there.reset(seed=0), here.reset(seed=0))
        actions = here.action_space.sample()
        assert close(there.step(actions), here.step(actions))
    finally:
        there.close(terminate=True)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_stable_baselines_subprocesses_work_or_give_advice(method, capfd):
    vectors = pytest.importorskip("stable_baselines3.common.vec_env")
    make = partial(gym.make, "beliefgym:beliefgym/FoodTruck-v0")
    wanted, _ = make().reset(seed=0)
    if method == "fork":
        with pytest.raises((EOFError, ConnectionError)):
            vectors.SubprocVecEnv([make], method)
        assert "start_method='spawn'" in capfd.readouterr().err
        return
    envs = vectors.SubprocVecEnv([make], method)
    envs.seed(0)
    assert np.array_equal(envs.reset()["walls"][0], wanted["walls"])
    envs.close()


@pytest.mark.filterwarnings("ignore")
def test_a_forked_world_gives_advice_and_does_not_hang(capfd):
    with pytest.raises((EOFError, ConnectionError)):
        gym.vector.AsyncVectorEnv([partial(WorldEnv, "tiger")], context="fork")
    assert "context='spawn'" in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        ("import beliefgym.agents", "played"),
        ("import jax; jax.numpy.ones(3).sum()", "start_method='spawn'"),
        ("env = make(); make = lambda: env", "start_method='spawn'"),
    ],
)
def test_a_fork_works_unless_jax_had_started_and_then_says_so(before, wanted):
    """As SubprocVecEnv does it, with no world made in the parent first."""
    script = f"""
import multiprocessing, gymnasium, beliefgym
make = lambda: gymnasium.make("beliefgym/FoodTruck-v0")
{before}
child = multiprocessing.get_context("fork").Process(
    target=lambda: make().reset(seed=0) and print("played"), daemon=True
)
child.start()
child.join(100)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert wanted in ran.stdout + ran.stderr


def test_a_teams_belief_after_an_autoreset_is_that_of_a_new_agent(world):
    envs = VectorWorldEnv(world, 2, max_episode_steps=1)
    team, (observations, _) = make_agent("bayes", envs, seed=0), envs.reset(seed=0)
    for _ in range(2):
        observations = envs.step(team.act(observations))[0]
    new = copy.copy(team)
    new.reset()
    assert close(team.act(observations), new.act(observations))
    pairs = zip(*map(jax.tree.leaves, (team.belief, new.belief)), strict=True)
    assert all(np.array_equal(old, fresh, equal_nan=True) for old, fresh in pairs)


def test_random_and_extreme_actions_never_give_a_nan(world):
    """For 100,000 steps or two minutes; a tenth of that in the toy."""
    env, rng = WorldEnv(world), np.random.default_rng(0)
    env.action_space.seed(0)
    env.reset(seed=0)
    (low, high), deadline = bounds(env.action_space), time.monotonic() + 120
    for step in range(10_000 if ":" in world else 100_000):
        # An extreme is held for a while, since only then does it build up.
        if step // 40 % 2:
            action = env.action_space.sample()
        elif step % 40 == 0:
            action = np.where(rng.random(low.shape) < 0.5, low, high)
        observation, reward, terminated, truncated, _ = env.step(action)
        assert np.isfinite(reward)
        assert observation in env.observation_space, step
        if terminated or truncated:
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(env.hidden_state))
            env.reset()
        if time.monotonic() > deadline:
            break


def test_fifty_filmed_episodes_keep_memory_level_and_each_open_on_its_own_frame(world, tmp_path):
    pytest.importorskip("moviepy")
    env, twin = (WorldEnv(world, render_mode="rgb_array", horizon=2) for _ in range(2))
    env, used = gym.wrappers.RecordVideo(env, tmp_path / "films", lambda episode: True), []
    tracemalloc.start()
    for seed in range(50):
        env.reset(seed=seed)
        twin.reset(seed=seed)
        assert np.array_equal(env.recorded_frames, [twin.render()])
        env.step(env.action_space.sample())
        if seed in (9, 49):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    env.close()
    assert used[1] - used[0] < 2e6
    assert len(list(tmp_path.glob("films/*.mp4"))) == 50


@pytest.fixture
def screen():
    """The environment's variables for a virtual X server of our own."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {
            "DISPLAY": f":{int(server.stdout.readline())}",
            "SDL_VIDEODRIVER": "x11",
        }
        server.terminate()


@pytest.mark.thorough
@pytest.mark.parametrize("name", [world.name for world in BUILTIN_WORLDS])
def test_a_real_window_survives_rough_use_and_ctrl_c(name, screen, tmp_path):
    def xdotool(words):
        return subprocess.check_output(["xdotool", *words.split()], env=screen, timeout=100)

    def picture():
        assert game.poll() is None, game.stderr.read()
        grabbed = ImageGrab.grab(xdisplay=screen["DISPLAY"])
        grabbed.save(tmp_path / "screen.png")
        return grabbed

    def wait_until(is_so, meanwhile="sleep 1"):
        deadline = time.monotonic() + 300
        while not is_so():
            assert time.monotonic() < deadline
            xdotool(meanwhile)

    command = [sys.executable, "-m", "beliefgym", "play", name]
    # A job in the background hands down a Ctrl-C that is ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    game = subprocess.Popen(command, env=screen, stderr=subprocess.PIPE, text=True, preexec_fn=heed)
    try:
        window = int(xdotool("search --sync --onlyvisible --class .+"))
        xdotool(f"windowfocus {window}")
        wait_until(lambda: len(picture().getcolors(2**24)) > 300)
        # A new episode begins only once the agent is ready. Until then only a clock moves, on top.
        first = picture().crop(below_notice := (0, 200, 1400, 900))
        wait_until(lambda: picture().crop(below_notice) != first, "key r sleep 2")
        xdotool("keyup Down keydown Up keydown Left keydown space sleep 1 keyup Up Left space")
        for size in ("300 700", "1 1", "1380 860"):
            xdotool(f"windowsize {window} {size} sleep 0.3 mousemove 200 300 click 1 key Return")
        xdotool("key t key p key p key r sleep 2")
        assert len(picture().getcolors(2**24)) > 300
        game.send_signal(signal.SIGINT)
        assert game.wait(10) == 130
        assert "Traceback" not in game.stderr.read()
    finally:
        game.kill()
