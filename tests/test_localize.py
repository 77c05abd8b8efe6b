"""The rules of `localize` on scenes small enough to check by eye, and its agents' beliefs."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

from beliefgym import InputError
from beliefgym.agents import make_agent, make_policy
from beliefgym.envs import advance, begin, make_task
from beliefgym.envs.planar.plans import generate_plan, offices
from beliefgym.training.bench.trials import Contestant
from beliefgym.world_models import make_key
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.plan import FloorPlan
from beliefgym.world_models.trees import bind

pytestmark = pytest.mark.xdist_group("localize")

ID = "beliefgym/Localize-v0"
FORWARD, STAY, LEAVE = np.float32([[1, 0, 0], [0, 0, 0], [0, 0, 1]])


@pytest.fixture(scope="module")
def task():
    return make_task("localize")


def placed(task, x, y, theta):
    episode, _ = bind(begin, task)(make_key(0))
    robot = episode.state.robot._replace(pose=Pose(*jnp.float32([x, y, theta])))
    return episode._replace(state=episode.state._replace(robot=robot))


def test_driving_moves_the_robot_about_half_a_metre(task):
    episode, step = bind(advance, task)(placed(task, 2.0, 5.1, 0.0), FORWARD)
    assert episode.state.robot.pose == pytest.approx((2.5, 5.1, 0), abs=0.15)
    assert step.observation["odometry"] == pytest.approx(np.array([0.5, 0, 0]), abs=0.1)
    assert step.reward == pytest.approx(-0.005)


def test_a_wall_stops_the_robot_and_costs(task):
    episode, step = bind(advance, task)(placed(task, 2.5, 5.7, np.pi / 2), FORWARD)
    assert episode.state.robot.pose[:2] == pytest.approx((2.5, 5.7))
    assert (step.observation["bumper"], step.reward) == (1, pytest.approx(-0.105))


@pytest.mark.parametrize(("offset", "reward"), [(0.35, 0.995), (0.45, -0.005)])
def test_a_parcel_pays_only_at_the_goal_and_is_gone_either_way(task, offset, reward):
    goal = placed(task, 0, 0, 0).state.goal
    _, step = bind(advance, task)(placed(task, goal[0] + offset, goal[1], 0.0), LEAVE)
    assert step.reward == pytest.approx(reward)
    assert step.observation["parcels"] == 4
    assert not np.allclose(step.observation["goal"], goal)


def test_the_last_parcel_ends_the_episode():
    env = gym.make(ID)
    env.reset(seed=0)
    assert [env.step(LEAVE)[2] for _ in range(5)] == [False] * 4 + [True]


def test_the_offices_differ_from_their_half_turn_in_two_corner_rooms_only():
    cells = offices().cells
    columns = np.nonzero(cells != cells[::-1, ::-1])[1] * 0.05
    assert len(columns)
    assert ((columns < 4.0) | (columns > 12.2)).all()


def test_two_envs_in_one_process_obey_their_own_options():
    small = gym.make(ID, map="generated:1", beams=5, max_range=2.0)
    usual = gym.make(ID)
    assert small.reset(seed=0)[0]["ranges"].shape == (5,)
    assert small.step(STAY)[0]["ranges"].max() <= 2 < usual.reset(seed=0)[0]["ranges"].max()
    assert generate_plan(1) == small.unwrapped.task.plan != generate_plan(2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"map": "ofices"}, "ofices"),
        ({"map": "generated:x"}, "seed"),
        ({"map": FloorPlan(np.zeros((8, 400), np.int8), 0.05)}, "no 4 m²"),
        ({"map": FloorPlan(np.zeros((100, 100), np.int8), 1.0)}, "limits"),
        ({"beams": 0}, "beams"),
        ({"max_range": float("nan")}, "max_range"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(ID, **options)


def test_the_shipped_weights_are_refused_on_another_map():
    with pytest.raises(InputError, match=r"beams is 5 here and 16 there; map is"):
        make_agent("amortized", gym.make(ID, map="generated:1", beams=5, max_range=2.0))


def rooms_of(x, y, weights):
    return np.histogram2d(x, y, [4, 2], [(0.1, 16.1), (0, 10.2)], weights=weights)[0]


@pytest.mark.slow
def test_the_first_beliefs_match_brute_force_importance_sampling(task):
    env = gym.make(ID)
    observation, _ = env.reset(seed=5)
    evidence, model = task.evidence(observation, None), task.model

    @jax.jit
    def weigh(model, key):
        states = model.sample_prior(key, None, (500_000,))
        return model.log_likelihoods(states, evidence), jnp.stack(states.pose[:2])

    log_weights, points = map(
        np.hstack, zip(*(weigh(model, make_key(k)) for k in range(30)), strict=True)
    )
    weights = np.exp(log_weights - logsumexp(log_weights))
    exact = rooms_of(*points, weights)

    for name in ("bayes", "hybrid"):
        agent = make_agent(name, env, seed=0)
        agent.act(observation)
        log_evidence = logsumexp(log_weights) - np.log(len(weights))
        assert agent.report.log_evidence == pytest.approx(log_evidence, abs=1)
        x, y, _ = agent.sample(1000).pose
        # Rooms are 4 m apart and mirrored about the corridor, so this is alike in all look-alikes.
        assert np.abs(y - 5.1).mean() == pytest.approx(np.abs(points[1] - 5.1) @ weights, abs=0.05)
        assert (rooms_of(x, y, np.full(1000, 1e-3))[exact > 0.1] > 0.01).all()
    assert (exact > 0.1).sum() >= 2


def test_the_networks_sampler_and_density_agree(task):
    network = make_policy("amortized", "localize", task).updater.network

    @jax.jit
    def weights(network, model):
        states = network.sample(make_key(0), network.blank_memory(), 100_000)
        prior_states = model.sample_prior(make_key(1), None, (100_000,))

        def share_of_prior(states):
            log_network = jax.vmap(network.log_density, (None, 0))(network.blank_memory(), states)
            return jax.nn.sigmoid(model.prior_log_density(states, None) - log_network)

        return share_of_prior(states).mean(), 1 - share_of_prior(prior_states).mean()

    # Both estimate the integral of p q / (p + q), each from its own samples.
    from_network, from_prior = map(float, weights(network, task.model))
    assert from_network == pytest.approx(from_prior, rel=0.04)
    assert from_network > 0.02


@pytest.mark.slow
def test_hybrid_delivers_and_is_calibrated(task):
    hybrid = Contestant(make_policy("hybrid", "localize", task))
    episodes = [hybrid.play(task, seed) for seed in range(8)]
    assert np.median([total for total, _ in episodes]) > 4.0
    coverage = [
        hybrid.replay(record, 0).judged.scores["pose"].coverage90.mean() for _, record in episodes
    ]
    assert 0.82 < np.median(coverage) < 0.96


def test_the_oracle_delivers_on_a_real_map(data):
    task = make_task("localize", map=data / "slam-ros-maps" / "tb3_sandbox.yaml")
    assert Contestant(make_policy("oracle", "localize", task)).play(task, 0)[0] > 4.0


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["bayes", "amortized", "hybrid", "point"])
def test_a_senseless_scan_leaves_a_finite_belief(name):
    env = gym.make(ID)
    agent = make_agent(name, env, seed=0)
    observation, _ = env.reset(seed=0)
    for ranges in (0.0, 4.0, 0.01):
        action = agent.act({**observation, "ranges": np.full(16, ranges, np.float32)})
        assert action in env.action_space
        assert np.isfinite(agent.sample(32).pose).all()


def beliefs_over_time(env, name, seed, steps):
    """At each step, the belief's share near the truth, and its mean share of outliers."""
    agent = make_agent(name, env, seed)
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = agent.act(observation)
        samples, truth = agent.sample(200), env.unwrapped.hidden_state.pose
        is_near = np.hypot(samples.pose.x - truth.x, samples.pose.y - truth.y) < 1
        yield is_near.mean(), float(samples.quality.outlier_share.mean())
        observation, *_ = env.step(action)


def test_told_the_wrong_room_it_doubts_the_lidar_then_relocates_and_trusts_it_again():
    env = gym.make(ID, shift="wrong-room")
    runs = np.array([list(beliefs_over_time(env, "bayes", seed, 25)) for seed in (2, 5, 9)])
    near, outliers = runs[..., 0], runs[..., 1]
    assert (near[:, :3] == 0).all()
    assert (outliers[:, :3] < 0.12).all()
    assert (near[:, -1] > 0.1).all()
    assert (outliers[:, -1] < 0.15).all()
    assert outliers.max() > 0.25


def test_a_lidar_that_really_fails_is_distrusted_and_the_robot_does_not_jump():
    rng, steps = np.random.default_rng(0), iter(range(1000))

    def failing(observation):
        is_stray = rng.random(16) < 0.6 * (next(steps) >= 30)
        stray = np.minimum(rng.uniform(0, 8, 16), 4).astype(np.float32)
        return {**observation, "ranges": np.where(is_stray, stray, observation["ranges"])}

    env = gym.wrappers.TransformObservation(gym.make(ID), failing, None)
    near, outliers = np.transpose(list(beliefs_over_time(env, "bayes", 0, 60)))
    assert outliers[:30].max() < 0.15
    assert outliers[40:].mean() == pytest.approx(0.62, abs=0.12)
    assert near[30:].min() > 0.5 * near[29] > 0.1
