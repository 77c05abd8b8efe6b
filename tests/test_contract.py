"""What every registered world must pass."""

import copy
import pickle
import warnings

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

import beliefgym
from beliefgym import InputError
from beliefgym.agents import make_agent, make_policy
from beliefgym.agents.kit import BUDGETED_AGENTS, TRAINED_AGENTS
from beliefgym.builtin import BUILTIN_WORLDS
from beliefgym.envs import make_task
from beliefgym.envs.spaces import bounds
from beliefgym.training.bench.trials import Contestant
from beliefgym.training.rollout import play_episode
from beliefgym.world_models import make_key


def is_cheap(world):
    """The others take a minute or more to compile."""
    return world.name not in ("tower", "jenga", "drone", "tabletop", "fetch", "tufa")


def with_marks(world, pace=None):
    """One worker runs all of a world's tests, so that the world is traced once."""
    paces = [pace] if pace else [] if is_cheap(world) else [pytest.mark.slow]
    return pytest.param(world, marks=[pytest.mark.xdist_group(world.name), *paces], id=world.name)


@pytest.fixture(params=[with_marks(world) for world in beliefgym.worlds()])
def world(request):
    return request.param


def compiling_anew(if_costly):
    """For a test whose options compile a world again. Only the toys are then quick."""
    return pytest.mark.parametrize(
        "world",
        [
            with_marks(world, pytest.mark.slow if is_cheap(world) else if_costly)
            if world in BUILTIN_WORLDS
            else with_marks(world)
            for world in beliefgym.worlds()
        ],
    )


def runnable_agents(world):
    has_weights = world.load("kit").shipped_weights is not None
    untrained = {"ppo"} if has_weights else set(TRAINED_AGENTS)
    return [agent for agent in world.agents if agent not in untrained]


def thrifty(agent_name, env, seed):
    """With the least budget, in the worlds where a step of inference is costly."""
    world = env.unwrapped.world
    is_cut = agent_name in BUDGETED_AGENTS and not is_cheap(world)
    return make_agent(agent_name, env, seed, min(world.load("kit").budgets) if is_cut else None)


def wander(env, steps, seed=None):
    """Everything that an environment returns under random actions."""
    env.action_space.seed(0)
    seen = [] if seed is None else [env.reset(seed=seed)]
    for _ in range(steps):
        seen.append(env.step(env.action_space.sample()))
        if seen[-1][2] or seen[-1][3]:
            seen.append(env.reset())
    return seen


def same(first, second):
    return data_equivalence(tuple(first), tuple(second), exact=True)


def close(first, second):
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(are_close(np.asarray(a), np.asarray(b)) for a, b in pairs)


def are_close(a, b):
    """In a picture, rounding may move the odd ray across an edge."""
    return np.mean(a != b) < 1e-3 if a.dtype == np.uint8 else np.allclose(a, b, atol=1e-4)


def test_gymnasium_has_no_complaint(world):
    env = gym.make(world.gym_id, render_mode="rgb_array" if world.painter else None)
    with warnings.catch_warnings(action="error"):
        check_env(env.unwrapped, skip_render_check=not world.painter)


def test_a_seed_fixes_the_run(world):
    first, again, other = (wander(gym.make(world.gym_id), 40, seed) for seed in (3, 3, 2**40 + 3))
    assert same(first, again)
    assert not same(first, other)


def test_episodes_with_no_new_seed_differ(world):
    env, starts = gym.make(world.gym_id), []
    for seed in (0, *[None] * 11):
        env.reset(seed=seed)
        starts.append(pickle.dumps(jax.tree.leaves(env.unwrapped.episode.state)))
    assert len(set(starts)) > (10 if world in BUILTIN_WORLDS else 1)


def test_two_envs_in_one_process_keep_their_own_settings(world):
    def run(env):
        env.action_space.seed(0)
        yield env.reset(seed=0)
        for _ in range(30):
            yield (seen := env.step(env.action_space.sample()))
            if seen[2] or seen[3]:
                env.reset()

    shifts = world.shift_names[0], world.shift_names[-1]
    alone = [list(run(gym.make(world.gym_id, shift=shift))) for shift in shifts]
    in_turns = zip(*(run(gym.make(world.gym_id, shift=shift)) for shift in shifts), strict=True)
    assert all(map(same, alone, zip(*in_turns, strict=True)))


def test_outputs_are_writable_numpy_inside_their_spaces_under_every_shift(world):
    for shift in world.shift_names:
        env = gym.make(world.gym_id, shift=shift)
        for observation, *rest in wander(env, 150, seed=0):
            assert observation in env.observation_space
            for leaf in jax.tree.leaves(observation):
                assert isinstance(leaf, np.generic) or leaf.flags.writeable
            if len(rest) == 4:
                assert [type(part) for part in rest] == [float, bool, bool, dict]


@pytest.mark.slow
def test_outputs_keep_their_types_in_64_bit_mode(world):
    with jax.enable_x64():
        env = gym.make(world.gym_id)
        assert all(seen[0] in env.observation_space for seen in wander(env, 5, seed=0))


def test_every_shift_changes_the_world_and_not_the_agents_model(world):
    usual, steps = gym.make(world.gym_id), 600 if is_cheap(world) else 120
    unshifted = wander(usual, steps, seed=0)
    for shift in world.shifts:
        env = gym.make(world.gym_id, shift=shift)
        assert not same(wander(env, steps, seed=0), unshifted), shift
        assert close(make_agent("bayes", env).policy, make_agent("bayes", usual).policy)


@compiling_anew(pytest.mark.thorough)
def test_the_horizon_truncates_and_an_ending_terminates(world):
    endings = [
        seen[2:4] for seen in wander(gym.make(world.gym_id, horizon=1), 100, 0) if len(seen) == 5
    ]
    assert set(endings) <= {(True, False), (False, True)}
    assert (False, True) in endings


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@compiling_anew(pytest.mark.slow)
def test_the_vector_env_equals_gymnasiums_own_over_single_envs(world, mode):
    ours = gym.make_vec(world.gym_id, 3, horizon=4, autoreset_mode=mode)
    theirs = gym.make_vec(world.gym_id, 3, "sync", {"autoreset_mode": mode}, horizon=4)
    assert close(ours.reset(seed=5), theirs.reset(seed=5))
    ours.action_space.seed(0)
    low, high = bounds(ours.action_space)
    for bad in (high + 1, low * np.nan, low[:2]):
        with pytest.raises(InputError, match="actions"):
            ours.step(bad)
    for _ in range(14):
        actions = ours.action_space.sample()
        *got, info = ours.step(actions)
        *wanted, wanted_info = theirs.step(actions)
        assert got[0] in ours.observation_space
        assert close(got, wanted)
        assert close(list(info.get("final_obs", [])), list(wanted_info.get("final_obs", [])))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("agent_name", ["bayes", "oracle"])
@pytest.mark.xdist_group("tiger")
def test_a_team_acts_as_single_agents_that_are_reset_with_their_episodes(mode, agent_name):
    envs = gym.make_vec("toys/Tiger-v0", 3, horizon=4, autoreset_mode=mode)
    team, (observations, _) = make_agent(agent_name, envs, seed=7), envs.reset(seed=5)
    batches = []
    for _ in range(20):
        batches.append(team.act(observations))
        observations = envs.step(batches[-1])[0]
    for slot, actions in enumerate(np.transpose(batches)):
        env = gym.make("toys/Tiger-v0", horizon=4)
        agent, (observation, _) = make_agent(agent_name, env, 7 + slot), env.reset(seed=5 + slot)
        alone = []
        while len(alone) < 20:
            alone.append(agent.act(observation))
            observation, _, terminated, truncated, _ = env.step(alone[-1])
            if terminated or truncated:
                alone += [agent.act(observation)] if mode is AutoresetMode.NEXT_STEP else []
                observation, _ = env.reset()
                agent.reset()
        assert list(actions) == alone[:20]


@pytest.mark.parametrize("agent_name", ["bayes", "oracle"])
@pytest.mark.xdist_group("tiger")
def test_pure_episodes_in_a_batch_are_those_of_the_python_loop(agent_name):
    """`bayes` goes one episode at a time, and `oracle` all at once."""
    task, seeds = make_task("tiger"), np.arange(6)
    policy = make_policy(agent_name, "tiger", task)
    play = jax.jit(jax.vmap(play_episode, (None, None, 0, 0, None)), static_argnums=4)
    played = play(task, policy, make_key(seeds), make_key(seeds, 1), task.horizon)
    for seed in seeds:
        total, record = Contestant(policy).play(task, seed)
        assert played.is_real[seed].sum() == len(record) < task.horizon
        assert played.rewards[seed].sum() == pytest.approx(total)
        assert played.actions[seed, 1 : len(record)].tolist() == [m.action for m in record[1:]]


@pytest.mark.xdist_group("tiger")
def test_a_step_limit_and_partial_seeds_work_as_in_gymnasiums_own():
    ours = gym.make_vec("toys/Tiger-v0", 2, max_episode_steps=2)
    theirs = gym.make_vec("toys/Tiger-v0", 2, "sync", max_episode_steps=2)
    for seeds in ([1, 2], [None, 5]):
        assert close(ours.reset(seed=seeds), theirs.reset(seed=seeds))
        for _ in range(4):
            assert close(ours.step(np.zeros(2, int)), theirs.step(np.zeros(2, int)))


@compiling_anew(pytest.mark.thorough)
def test_without_autoreset_slots_restart_by_mask(world):
    envs = gym.make_vec(world.gym_id, 3, horizon=1, autoreset_mode="Disabled")
    envs.reset(seed=0)
    before = list(iterate(envs.observation_space, envs.step(envs.action_space.sample())[0]))
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(envs.action_space.sample())
    after, _ = envs.reset(seed=7, options={"reset_mask": np.array([True, False, False])})
    after = list(iterate(envs.observation_space, after))
    assert close(after[0], gym.make(world.gym_id).reset(seed=7)[0])
    assert close(after[1:], before[1:])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_goes_on_alike(world, clone):
    env = gym.make(world.gym_id, render_mode="rgb_array" if world.painter else None)
    wander(env, 3, seed=1)
    frame = env.render()
    twin = clone(env)
    assert np.array_equal(twin.render(), frame)
    assert same(wander(twin, 20), wander(env, 20))


def test_frames_need_no_display_and_follow_the_state(world):
    if not world.painter:
        pytest.skip("the world has no painter")
    env = gym.make(world.gym_id, render_mode="rgb_array")
    frames = [(env.reset(seed=seed), env.render())[1] for seed in (0, 1, 0)]
    assert frames[0].dtype == np.uint8
    assert frames[0].shape == (*env.unwrapped.painter.size[::-1], 3)
    assert np.array_equal(frames[0], frames[2])
    assert not np.array_equal(frames[0], frames[1])


def test_bad_actions_are_refused_and_change_nothing(world):
    env, untouched = gym.make(world.gym_id), gym.make(world.gym_id)
    env.reset(seed=0)
    untouched.reset(seed=0)
    low, high = bounds(env.action_space)
    for bad in (high + 1, low - 1, low * np.nan, np.stack([low, low]), "left", None, [[0], [0, 0]]):
        with pytest.raises(InputError, match="action"):
            env.unwrapped.step(bad)
    assert same(wander(env, 3), wander(untouched, 3))


def test_python_numpy_and_jax_actions_are_the_same(world):
    env = gym.make(world.gym_id)
    action = bounds(env.action_space)[1]
    forms = (action, action.tolist(), jax.numpy.asarray(action))
    first, *others = ((env.reset(seed=0), env.step(form)) for form in forms)
    assert all(same(first, other) for other in others)


@pytest.mark.parametrize("name", ["shift", "colour", "render_mode"])
def test_bad_options_are_refused_by_name(world, name):
    for make in (gym.make, gym.make_vec):
        with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match=name):
            make(world.gym_id, **{name: "purple"})


@pytest.mark.slow
def test_every_agent_runs_under_every_shift_and_compiles_once(world, caplog):
    def run(agent_name, shift, seed):
        env = gym.make(world.gym_id, shift=shift)
        agent = thrifty(agent_name, env, seed)
        observation, _ = env.reset(seed=seed)
        for _ in range(4):
            action = agent.act(observation)
            assert action in env.action_space
            if agent.belief is not None:
                assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(agent.sample(4)))
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                agent.act(observation)
                observation, _ = env.reset()
                agent.reset()

    for agent_name in runnable_agents(world):
        run(agent_name, "none", 0)
        with jax.log_compiles():
            for shift in world.shift_names:
                run(agent_name, shift, 1)
    assert [record.message for record in caplog.records if "Compiling" in record.message] == []


@pytest.mark.slow
def test_only_the_oracle_looks_past_its_observations(world):
    env = gym.make(world.gym_id)
    observations = [seen[0] for seen in wander(env, 3, seed=0)]

    def thoughts(agent_name, true_seed):
        env.reset(seed=true_seed)
        agent = thrifty(agent_name, env, seed=0)
        actions = [agent.act(observation) for observation in observations]
        return actions, agent.belief is None or jax.tree.leaves(agent.sample(4))

    for agent_name in runnable_agents(world):
        seeds = range(12 if is_cheap(world) else 3)
        first, *others = (thoughts(agent_name, true_seed) for true_seed in seeds)
        is_swayed = not all(close(first, other) for other in others)
        assert is_swayed == (agent_name == "oracle"), agent_name


@pytest.mark.slow
def test_every_agent_survives_impossible_observations(world):
    env = gym.make(world.gym_id)
    first, second, last = (seen[0] for seen in wander(env, 2, seed=0)[:3])
    env.observation_space.seed(0)
    noise = [env.observation_space.sample() for _ in range(2)]
    for agent_name in runnable_agents(world):
        agent = thrifty(agent_name, env, seed=0)
        for episode in ([first, noise[0], second], [noise[1], last]):
            agent.reset()
            for observation in episode:
                assert agent.act(observation) in env.action_space, agent_name
            samples = [] if agent.belief is None else jax.tree.leaves(agent.sample(4))
            assert all(np.isfinite(leaf).all() for leaf in samples), agent_name


@pytest.mark.slow
def test_the_benchmark_can_score_a_belief(world):
    task = make_task(world.name)
    oracle = Contestant(make_policy("oracle", world.name, task))
    scores = oracle.replay(oracle.play(task, 0, steps=2)[1], 0).figures()["scores"]
    assert scores.keys() == task.model.queries.keys()
    assert all(abs(each["energy_score"]) < 1e-3 for each in scores.values())


@pytest.mark.slow
def test_an_agent_copied_mid_episode_goes_on_alike(world):
    env = gym.make(world.gym_id)
    first, *later = (seen[0] for seen in wander(env, 3, seed=0))
    for agent_name in set(runnable_agents(world)) - {"oracle"}:
        agent = thrifty(agent_name, env, seed=0)
        agent.act(first)
        twin = copy.deepcopy(agent)
        assert same(map(twin.act, later), map(agent.act, later))
