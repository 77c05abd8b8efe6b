"""The buildings, rules and agents of `slam-room`."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage
from test_planar import cut_against_walls

from beliefgym.agents import make_agent
from beliefgym.envs import make_task
from beliefgym.envs.slam_room.task import WALLS_MOVE_AT
from beliefgym.world_models import make_key
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.grids import Grid
from beliefgym.world_models.planar.raycast import ranges_in_grid
from beliefgym.world_models.slam_room.building import CELL
from beliefgym.world_models.trees import take

pytestmark = pytest.mark.xdist_group("slam-room")

WORLD = "beliefgym/SlamRoom-v0"


@jax.jit
def first_states(task, keys):
    return jax.vmap(task.reset)(keys)


def play(env, agent, seed):
    """Each step's hidden state and reward, with the agent's belief brought up to date."""
    observation, _ = env.reset(seed=seed)
    agent.reset(seed)
    reward, is_over = 0.0, False
    while True:
        action = agent.act(observation)
        yield jax.device_get(env.unwrapped.hidden_state), reward
        if is_over:
            return
        observation, reward, *endings, _ = env.step(action)
        is_over = any(endings)


@pytest.mark.parametrize("shift", ["moved-walls", "corridors"])
def test_the_robot_can_reach_every_part_of_every_building_and_each_has_loops(shift):
    states, _ = jax.device_get(first_states(make_task("slam-room", shift), make_key(np.arange(60))))
    for index in range(60):
        site, home, *_, later_walls, _ = take(states, index)
        for walls in (later_walls, site.walls):
            regions, count = ndimage.label(~ndimage.binary_dilation(walls, np.ones((3, 3))))
            assert count == 1
        for x, y in (home[:2], site.goal):
            assert regions[int((y - site.frame.y) / CELL), int((x - site.frame.x) / CELL)] == 1
        pieces, _ = ndimage.label(site.walls)
        assert np.sum(np.bincount(pieces.ravel())[1:] > 9) > 1, "a loop goes round a piece of wall"
    assert (len(np.unique(states.site.walls, axis=0)) == 60) == (shift != "corridors")


def test_beams_in_a_grid_end_where_they_cut_the_cells_edges():
    rng = np.random.default_rng(0)
    walls = np.pad(rng.random((14, 14)) < 0.08, 1, constant_values=True)
    corners = np.argwhere(walls)[:, None, ::-1] + np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    edges = 0.5 * np.stack([corners[:, :-1], corners[:, 1:]], 2).reshape(-1, 2, 2)
    free = rng.permutation(np.argwhere(~walls))[:50, ::-1]
    poses = Pose(*(0.5 * (free + rng.uniform(0.01, 0.99, (50, 2)))).T, rng.uniform(-3, 3, 50))
    angles = np.linspace(-3, 3, 24)
    cast = jax.jit(
        jax.vmap(lambda pose: ranges_in_grid(Grid(jnp.array(walls), 0.5), pose, angles, 12.0))
    )
    np.testing.assert_allclose(cast(poses), cut_against_walls(edges, poses, angles).T, atol=1e-3)


def test_readings_are_likelier_under_the_state_that_gave_them_by_as_much_as_theory_says():
    """For any two states, the mean of the likelihood ratio under the denominator's is one."""
    task = make_task("slam-room")
    states, observations = first_states(task, make_key(np.arange(60)))
    site, given = take(states.site, 0), task.evidence(take(observations, 0), None).given
    site = site._replace(goal=jnp.stack(site.robot.pose.transform(0.8, 0.2)))
    other = site._replace(
        robot=site.robot._replace(pose=site.robot.pose.compose(Pose(0.002, 0.0, 0.0))),
        goal=site.goal + 0.04,
    )

    def log_ratio(key):
        evidence = given, task.model.sample_reading(key, site, given)
        return task.model.log_likelihood(other, evidence) - task.model.log_likelihood(
            site, evidence
        )

    log_ratios = jax.jit(jax.vmap(log_ratio))(make_key(np.arange(4000)))
    assert log_ratios.mean() < -0.1
    assert np.exp(log_ratios).mean() == pytest.approx(1, abs=0.05)


def test_parking_does_nothing_without_the_goal_and_pays_only_at_home():
    env = gym.make(WORLD)
    rewards = [reward for _, reward in play(env, make_agent("oracle", env), 0)]
    assert np.sum(np.array(rewards) > 0.9) == 2

    oracle, park = make_agent("oracle", env, 0), np.float32([0, 0, 1])
    observation, _ = env.reset(seed=0)
    assert env.step(park)[1:3] == (pytest.approx(-0.005), False)
    while not observation["carrying"][0]:
        observation, *_ = env.step(oracle.act(observation))
    assert env.step(park)[1:3] == (pytest.approx(-0.005), True)


@pytest.mark.slow
def test_walls_move_once_and_never_onto_the_robot():
    env = gym.make(WORLD, shift="moved-walls")
    steps = list(play(env, make_agent("bayes", env), 1))
    walls = np.array([site.walls for site, _ in steps])
    assert np.flatnonzero(np.diff(walls, axis=0).any((1, 2))).tolist() == [WALLS_MOVE_AT - 1]
    assert not any(
        Grid(jnp.array(s.walls), CELL).at(*s.local_pose[:2]) for s, _ in steps[WALLS_MOVE_AT:][:3]
    )


def test_bayes_brings_the_goal_home_and_its_doubt_is_the_size_of_its_errors():
    env = gym.make(WORLD)
    agent, is_covered, quality_errors, last_rewards = make_agent("bayes", env), [], [], []
    for seed in range(10):
        for site, reward in play(env, agent, seed):  # noqa: B007
            slam = jax.device_get(agent.belief.slam)
            error = np.array(slam.keyframes.pose.motion_to(site.robot.pose))
            covariance = slam.keyframes.covariance[:, 0, :, 0] + 1e-9 * np.eye(3)
            is_covered.append(error @ np.linalg.solve(covariance, error) < 6.25)
            quality_errors.append(slam.qualities.log_noise.mean() - site.robot.quality.log_noise)
        last_rewards.append(reward)
    assert np.mean(np.array(last_rewards) > 0.5) >= 0.9
    assert 0.78 < np.mean(is_covered) < 0.99
    assert np.median(np.abs(quality_errors)) < 0.1


def test_the_chart_shows_the_walls_that_were_seen_and_leaves_the_rest_open():
    env = gym.make(WORLD, horizon=12)
    agent = make_agent("bayes", env)
    *_, (site, _) = play(env, agent, 0)
    chances = agent.sample(64).walls.mean(0)
    assert ndimage.binary_dilation(site.walls, np.ones((3, 3)))[chances > 0.9].mean() > 0.95
    assert site.walls[chances < 0.02].mean() < 0.03
    assert 0.5 < np.mean((chances > 0.1) & (chances < 0.2)) < 0.95


def test_along_a_bare_corridor_doubt_grows_and_across_it_does_not():
    env = gym.make(WORLD, shift="corridors")
    agent, growth = make_agent("bayes", env), []
    for seed in range(6):
        last = None
        for site, _ in play(env, agent, seed):
            keyframes, (x, _, theta) = jax.device_get(agent.belief.slam.keyframes), site.robot.pose
            newest = keyframes.numbers.max()
            if 6.5 < x < 9.5 and abs(np.sin(theta)) < 0.2 and last is not None and newest > last[0]:
                growth.append(np.diag(keyframes.covariance[:2, last[1], :2, last[1]]))
            last = newest, keyframes.numbers.argmax()
    along, across = np.sqrt(np.median(growth, axis=0))
    assert along > 0.035, "the wheels' own error over a step"
    assert across < along / 2


def test_bayes_learns_that_its_lidar_is_failing_and_works_harder():
    def after_a_while(shift):
        env = gym.make(WORLD, shift=shift, horizon=40)
        agent = make_agent("bayes", env)
        work = [int(agent.report.evaluations) for _ in play(env, agent, 0)]
        quality = agent.sample(64).robot.quality
        return np.array([quality.noise.mean(), quality.outlier_share.mean(), np.mean(work)])

    assert (after_a_while("noisy-sensor") > 1.8 * after_a_while("none")).all()


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options",
    [{"rooms": 2, "beams": 16}, {"rooms": 6, "beams": 360, "field_of_view": 360, "max_range": 10}],
)
def test_bayes_manages_other_buildings_and_lidars(options):
    env = gym.make(WORLD, **options)
    agent = make_agent("bayes", env)
    assert np.mean([list(play(env, agent, seed))[-1][1] > 0.5 for seed in range(6)]) > 0.6
