"""The `tabletop` world: its ray casting, its likelihood and its posteriors."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beliefgym.agents import make_agent
from beliefgym.envs.single import WorldEnv
from beliefgym.envs.tabletop.task import as_action
from beliefgym.world_models import Evidence
from beliefgym.world_models.planar.geometry import Pose, wrap_angle
from beliefgym.world_models.tabletop.forms import BOWL, MUG, WALL
from beliefgym.world_models.tabletop.model import TabletopModel, camera_at, table_depths

pytestmark = pytest.mark.xdist_group("tabletop")
MODEL, AHEAD = TabletopModel(0), np.zeros(2, np.float32)
poses = st.tuples(*[st.floats(-0.12, 0.12)] * 2, st.floats(-3, 3)).map(
    lambda p: Pose(*np.float32(p))
)
picture, likelihoods = jax.jit(TabletopModel.sample_reading), jax.jit(TabletopModel.log_likelihoods)


@jax.jit
def exact_depths(pose):
    return jnp.minimum(
        MODEL.alone(pose).depths(camera_at(AHEAD))[0], table_depths(camera_at(AHEAD))
    )


def is_in_mug(pose, x, y, z, margin):
    x, y, _ = pose.motion_to(Pose(x, y, 0.0))
    reach = np.hypot(x, y)
    inside = (reach < 0.04 + margin) & (z < 0.1 + margin)
    inside &= (reach > MUG.hollow - margin) | (z < WALL + margin)
    for along, up, *halves in MUG.bars:
        inside |= (np.add(halves, margin) > np.abs([x - along, y, z - up]).T).all(-1).T
    return inside | (z < margin)


@given(poses)
def test_each_ray_stops_on_the_first_surface_that_it_meets(pose):
    camera, depths = jax.device_get((camera_at(AHEAD), exact_depths(pose)))
    assert is_in_mug(pose, *camera.points_at(depths), 1e-4).all()
    for short in np.arange(0.001, 0.1, 0.004):
        assert not is_in_mug(pose, *camera.points_at(depths - short), -1e-4).any()


@given(poses, poses)
def test_with_nothing_else_there_the_likelihood_is_the_samplers_density(pose, other):
    depths = np.asarray(picture(MODEL, jax.random.key(0), pose, AHEAD))
    exact = np.asarray(exact_depths(pose))
    read = 0.97 * (0.99 * stats.norm.pdf(depths, exact, 0.004) + 0.01 / 2.5)
    both = jax.tree.map(lambda *pair: np.array(pair), pose, other)
    ours, theirs = likelihoods(MODEL, both, Evidence(AHEAD, depths))
    # A stray in front of the mug, or noise that lifts the table, may be taken for something else.
    assert ours == pytest.approx(np.log(np.where(depths > 0, read, 0.03)).sum(), abs=25)
    assert ours > theirs - 8
    assert np.std((depths - exact)[np.abs(depths - exact) < 0.02]) == pytest.approx(0.004, rel=0.1)


def likely_turns(form, yaw):
    """The degrees, in steps of five, that have a hundredth of the greatest probability."""
    model, turns = MODEL.replace(target=form), np.arange(-180, 180, 5)
    depths = picture(model, jax.random.key(0), Pose(0.0, 0.0, np.radians(yaw)), AHEAD)
    fits = likelihoods(
        model, Pose(0.0 * turns, 0.0 * turns, np.radians(turns)), Evidence(AHEAD, depths)
    )
    return turns[fits > fits.max() - np.log(100)]


def test_a_bowl_may_be_at_any_turn_a_handle_fixes_one_and_a_hidden_handle_leaves_an_arc():
    assert len(likely_turns(BOWL, 0)) == 72
    assert np.abs(likely_turns(MUG, -20) + 20).max() <= 5
    arc = likely_turns(MUG, 90)
    assert set(np.diff(arc)) == {5}
    assert 40 < arc[0] < 75
    assert 105 < arc[-1] < 140


def test_things_keep_clear_of_each_other():
    keys = jax.random.split(jax.random.key(0), 20)
    scenes = jax.jit(jax.vmap(TabletopModel(11, 0.3).sample_scene))(keys)
    (x, y, _), reaches = jax.device_get((scenes.poses, scenes.forms.reach))
    gaps = np.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None])
    both = (reaches[:, None] * reaches[..., None] > 0) & ~np.eye(x.shape[1], dtype=bool)
    assert (gaps > reaches[:, None] + reaches[..., None])[both].all()
    assert 10 < (reaches > 0).sum(1).mean() <= 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("miss", "reward"), [((0.008, 0, 0.3), 1), ((0, 0.012, 0), -1), ((0, 0, 0.4), -1)]
)
def test_a_grasp_must_be_near_in_place_and_turn(miss, reward):
    env = WorldEnv("tabletop")
    env.reset(seed=0)
    grasp = Pose(*np.add(jax.device_get(env.hidden_state), miss))
    assert env.step(np.asarray(as_action(True, AHEAD, grasp)))[1:3] == (reward, True)


@pytest.mark.slow
def test_the_posterior_of_a_lone_mug_is_calibrated():
    env, ranks = WorldEnv("tabletop", others=0), []
    agent = make_agent("bayes", env, seed=0)
    for seed in range(60):
        agent.reset(seed)
        agent.act(env.reset(seed=seed)[0])
        pairs = zip(agent.sample(200), env.hidden_state, strict=True)
        ranks.append([np.mean(wrap_angle(drawn - true) < 0) for drawn, true in pairs])
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(ranks)) > 0.01


@pytest.mark.slow
def test_a_belief_beats_a_best_guess():
    env, returns = WorldEnv("tabletop"), {"bayes": 0.0, "point": 0.0}
    for name in returns:
        agent = make_agent(name, env)
        for seed in range(12):
            (observation, _), endings = env.reset(seed=seed), ()
            agent.reset(seed)
            while not any(endings):
                observation, reward, *endings, _ = env.step(agent.act(observation))
                returns[name] += reward / 12
    assert returns["bayes"] > max(0.6, returns["point"] + 0.4)
