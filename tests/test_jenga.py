"""Jenga's rules, forces, beliefs and play."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from beliefgym import InputError
from beliefgym.agents import Against, make_agent
from beliefgym.agents.jenga.risk import pull_risks
from beliefgym.demos.jenga import JengaViewer
from beliefgym.demos.session import Session
from beliefgym.envs.canvas import pygame
from beliefgym.envs.jenga.task import FIRST_PLACE, FIRST_PROBE, LOOK
from beliefgym.world_models.jenga import sketch
from beliefgym.world_models.jenga.bearing import come_to_rest, unloaded
from beliefgym.world_models.jenga.tower import (
    PITCH,
    SLOT_OFFSETS,
    WEIGHT,
    WIDTH,
    blocks_above,
    may_be_taken,
    neat_tower,
    open_layer,
)

pytestmark = pytest.mark.xdist_group("jenga")

WORLD = "beliefgym/Jenga-v0"
FIRST_PULL = FIRST_PROBE + 108


def layout(*rows, layers=8):
    """From the bottom, such as "#.#"."""
    return np.array(
        [[mark == "#" for mark in row] for row in [*rows, *["..."] * (layers - len(rows))]]
    )


def test_blocks_may_be_taken_only_from_below_the_highest_complete_layer():
    for top, last_free, opening in (
        (["###"], 1, 3),
        (["###", ".##"], 1, 3),
        (["###", "###"], 2, 4),
    ):
        is_present = layout("###", "#.#", *top)
        assert np.flatnonzero(may_be_taken(is_present).any(1)).max() == last_free
        assert open_layer(is_present) == opening


shares_of = jax.jit(sketch.load_shares)


@given(st.integers(0, 2**32 - 1))
def test_on_very_uneven_blocks_the_cheap_model_shares_the_load_as_a_rigid_beam_does(seed):
    rng = np.random.default_rng(seed)
    thickness, offsets = rng.uniform(-2e-4, 2e-4, 3), SLOT_OFFSETS - rng.uniform(-0.03, 0.03)
    edges = np.r_[offsets - WIDTH / 2, offsets + WIDTH / 2]
    rigid = linprog(-1e4 * np.tile(thickness, 2), A_eq=[np.ones(6), 100 * edges], b_eq=[1, 0])
    shares = shares_of(sketch.Beam(np.ones(3, bool), offsets, 0.0), thickness)
    assert shares.sum() == pytest.approx(1)
    # The rest is soft, so it differs only where two ways of resting are almost as high.
    assert shares @ thickness == pytest.approx(-1e-4 * rigid.fun, abs=1.5e-5)


@jax.jit
def rested(tower):
    return come_to_rest(tower, unloaded(8), 12, jnp.zeros(2), jnp.zeros((2, 8)))


@pytest.mark.slow
def test_the_thickest_blocks_bear_the_load_and_a_lone_side_block_cannot():
    tower = neat_tower(jnp.asarray(layout("###", "###", "###", "###")))
    thickness = tower.thickness.at[0, 1].set(1e-4).at[1, 1].set(-1e-4)
    _, bearing = rested(tower._replace(thickness=thickness))
    np.testing.assert_allclose(bearing.load[:2] / WEIGHT, [[0, 9, 0], [3, 0, 3]], atol=0.02)
    np.testing.assert_allclose(bearing.grip[0] / WEIGHT / 0.4, [1, 19, 1], atol=0.05)
    assert not bearing.has_tipped
    assert not rested(neat_tower(jnp.asarray(layout(".#.", "#.#", "###", "###"))))[1].has_tipped
    assert rested(neat_tower(jnp.asarray(layout("#..", "###", "###", "###"))))[1].has_tipped

    # On two blocks of unequal height, what is above tilts about their facing edges' like corners.
    uneven = neat_tower(jnp.asarray(layout("#.#", "###", "###", "###")))
    _, bearing = rested(uneven._replace(thickness=uneven.thickness.at[0, 2].set(2e-4)))
    np.testing.assert_allclose(bearing.lie.slope_y[2], 2e-4 / (2 * PITCH), rtol=0.1)


def true_state(env):
    return jax.device_get(env.unwrapped.episode.state.stack)


@pytest.mark.slow
def test_a_turn_keeps_to_the_rules_and_an_illegal_step_changes_nothing():
    env = gym.make(WORLD)
    env.reset(seed=0)
    bearing = true_state(env).bearing
    np.testing.assert_allclose(
        bearing.load.sum(1) / WEIGHT,
        blocks_above(true_state(env).tower.is_present),
        rtol=0.01,
        atol=0.01,
    )
    loose, tight = bearing.drag[:16].argmin(), bearing.grip.argmax()

    def step(action, reward=0.0):
        assert env.unwrapped.action_masks()[action] == (reward >= 0)
        observation, got, terminated, *_ = env.step(action)
        assert (got, terminated) == (pytest.approx(reward), False)
        return observation

    for illegal in (FIRST_PLACE, FIRST_PULL + 3 * 17, FIRST_PROBE + 3 * 20):
        assert step(illegal, -0.1)["layout"].sum() == 54
    assert step(LOOK)["side"] == step(LOOK, -0.1)["side"] == 1
    felt = [step(FIRST_PROBE + slot)["force"][0] for slot in (loose, tight, tight)]
    assert felt[0] < 0.4 < 2 < felt[1] != felt[2]
    step(FIRST_PROBE, -0.1)
    assert not step(FIRST_PULL + loose)["layout"][loose]
    step(FIRST_PULL + tight, -0.1)
    assert step(FIRST_PLACE + 2, 1.0)["layout"][56]
    tower = true_state(env).tower
    assert tower.thickness[18, 2] == tower.thickness.ravel()[loose]


@pytest.mark.slow
def test_a_loaded_side_block_twists_the_layers_above_and_a_loose_one_does_not():
    env, twists = gym.make(WORLD), []
    for seed in range(8):
        env.reset(seed=seed)
        drag = true_state(env).bearing.drag[:6]
        for slot in (drag.argmin(), np.abs(drag - 1.1 + 9 * np.array([0, 1, 0])).argmin()):
            env.reset(seed=seed)
            before = true_state(env).tower.yaw
            if not env.step(FIRST_PULL + slot)[2]:
                turned = np.abs(true_state(env).tower.yaw - before)
                twists.append(
                    (drag.ravel()[slot] > 0.6, turned[17].max(), turned[: slot // 3].max(initial=0))
                )
    is_loaded, top, below = np.array(twists).T
    assert top[is_loaded == 0].max() == 0
    assert np.median(top[is_loaded == 1]) > 0.005
    assert top.sum() > 2 * below.sum()


def moves_made(name, seeds):
    env = gym.make(WORLD)
    agent = make_agent(name, env)
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        agent.reset(seed)
        total, has_ended = 0.0, False
        while not has_ended:
            observation, reward, has_ended, *_ = env.step(agent.act(observation))
            assert reward >= 0
            total += reward
        yield total


@pytest.mark.slow
def test_probing_and_believing_pay():
    floors = {"bayes": 28, "hybrid": 28, "amortized": 21, "rule-of-thumb": 15}
    assert all(np.mean([*moves_made(name, range(3))]) > floor for name, floor in floors.items())
    assert all(np.mean([*moves_made(name, range(6))]) < 12 for name in ("no-probe", "random"))


@pytest.mark.slow
def test_the_belief_finds_the_lean_and_is_calibrated_about_thickness_after_probes():
    env = gym.make(WORLD)
    agent, ranks, misses, leans = make_agent("bayes", env), [], [], []
    for seed in range(40):
        agent.reset(seed)
        agent.act(env.reset(seed=seed)[0])
        for action in (LOOK, FIRST_PROBE + 9, FIRST_PROBE + 10, FIRST_PROBE + 30):
            agent.act(env.step(action)[0], action)
        true, samples = true_state(env).tower, agent.sample(128)
        bulges = [t.thickness[..., 3, :] @ [-0.5, 1, -0.5] for t in (true, samples)]
        ranks.append((np.mean(bulges[1] < bulges[0]), bulges[1].std()))
        leans.append(true.x[17].mean())
        misses.append(samples.x[:, 17].mean() - leans[-1])
    rank, spread = np.array(ranks).T
    assert np.mean((rank > 0.05) & (rank < 0.95)) >= 0.75
    assert spread.mean() < 0.7 * 1.22e-4
    assert np.std(misses) < 0.35 * np.std(leans)
    assert pull_risks(samples).shape == (36, 3)


@pytest.mark.slow
def test_whoever_topples_it_loses():
    env = gym.make(WORLD, players=2)
    with pytest.raises(InputError, match="players=2"):
        Against(gym.make(WORLD), None)
    for ours, theirs, wanted in (("rule-of-thumb", "random", 1), ("random", "rule-of-thumb", -1)):
        duel, agent = Against(env, make_agent(theirs, env)), make_agent(ours, env, seed=0)
        observation, _ = duel.reset(seed=1)
        total, has_ended = 0.0, False
        while not has_ended:
            assert observation["player"] == 0
            observation, reward, has_ended, *_ = duel.step(agent.act(observation))
            total += reward
        assert total == wanted


@pytest.mark.slow
def test_a_person_probes_pulls_and_places_with_the_mouse():
    env = gym.make(WORLD).unwrapped
    viewer = JengaViewer(env.painter, env.nominal_task)
    session = Session(env, viewer, "bayes")
    scene = session.reset(0)

    def click(box, button):
        rested = scene._replace(frame=viewer.frames(scene) - 1)
        for _ in range(40):
            assert viewer.draw(rested, False).size == (960, 720)
            if len(pixels := np.argwhere(np.asarray(viewer._shown) == box)) > 100:
                break
            viewer.handle(
                pygame.Event(pygame.MOUSEMOTION, pos=(0, 0), rel=(30, 0), buttons=(1, 0, 0)), rested
            )
        for kind in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
            viewer.handle(
                pygame.Event(kind, pos=tuple(pixels[len(pixels) // 2][::-1]), button=button), rested
            )
        return viewer.action(set(), set())

    loose = int(scene.state.stack.bearing.drag[:16].argmin())
    assert click(53, pygame.BUTTON_RIGHT) is None
    assert click(loose, pygame.BUTTON_LEFT) == FIRST_PROBE + loose
    scene = session.step(scene, click(loose, pygame.BUTTON_RIGHT))
    assert scene.state.is_holding
    assert viewer.frames(scene) > 5
    scene = session.step(scene, click(56, pygame.BUTTON_LEFT))
    assert scene.total_reward == 1
    assert scene.state.stack.tower.is_present[18].tolist() == [False, True, False]
