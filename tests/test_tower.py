"""The `tower` world's prior, pictures and inference, and the commands about towers."""

import gzip
import json

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.agents.tower.chains import Pace, Views, sweep
from beliefgym.cli.main import main
from beliefgym.demos.play import Game, PlayPlan
from beliefgym.demos.session import Session
from beliefgym.demos.tower import _film
from beliefgym.envs import make_task
from beliefgym.envs.blocks.scenes import read_scenes
from beliefgym.envs.canvas import pygame
from beliefgym.envs.tower.task import ANSWER, LOOK, brier_reward
from beliefgym.world_models import Evidence
from beliefgym.world_models.blocks.batches import narrowest_gaps
from beliefgym.world_models.blocks.dynamics import release, run
from beliefgym.world_models.tower import questions
from beliefgym.world_models.tower.model import as_image, pixel_fits
from beliefgym.world_models.tower.stacking import SLOTS, Stacking, no_blocks
from beliefgym.world_models.trees import bind, take

pytestmark = pytest.mark.xdist_group("tower")

MODEL = make_task("tower").model


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def tower_of(*blocks):
    """Each block is x, y, yaw, level, whether it is upright, and colour."""
    rows = zip(no_blocks(), zip(*((True, *block) for block in blocks), strict=True), strict=True)
    return no_blocks()._make(
        old.at[: len(blocks)].set(jnp.array(new, old.dtype)) for old, new in rows
    )


@pytest.mark.slow
def test_sampled_towers_are_supported_and_do_not_overlap():
    towers = jax.jit(jax.vmap(MODEL.stacking.sample))(keys(64))
    assert 9 < towers.is_present.sum(1).mean() < 11
    np.testing.assert_allclose(narrowest_gaps(jax.vmap(MODEL.scene)(towers))[0], 0, atol=1e-4)
    assert jax.vmap(MODEL.prior_log_density)(towers).min() > -60


@pytest.mark.slow
def test_chains_that_see_nothing_keep_to_the_towers_that_the_sampler_gives():
    """The chains know only the density, so this holds sampler, density and moves together."""
    model = MODEL.replace(stacking=Stacking(2.5))
    blind, pace = Views(jnp.zeros((4, 3, 64, 64)), jnp.array(0)), Pace(1.0, True, False)

    def run(key):
        def step(tower, key):
            tower = sweep(model, key, tower, blind, pace)
            return tower, tower

        return jax.lax.scan(step, no_blocks(), jax.random.split(key, 100))[1]

    def summary(towers):
        present = np.asarray(towers.is_present)
        counts = (
            present.sum(-1),
            (present & towers.is_upright).sum(-1),
            (present * towers.top).max(-1),
        )
        return [*map(np.mean, counts), 10 * np.std(towers.x[present])]

    walked = jax.tree.map(lambda leaf: leaf[:, 20:], jax.jit(jax.vmap(run))(keys(32)))
    sampled = jax.jit(jax.vmap(model.stacking.sample))(keys(2000))
    np.testing.assert_allclose(summary(walked), summary(sampled), rtol=0.08)


def test_the_density_of_a_pixel_sums_to_one_and_has_a_floor():
    seen = (np.indices((50, 50, 50)).reshape(3, -1) + 0.5) / 50
    clean = np.array([0.45, 0.5, 0.55])
    fits = pixel_fits(seen, clean, clean / np.linalg.norm(clean))
    assert np.exp(fits).mean() == pytest.approx(1, abs=0.05)
    assert fits.min() == pytest.approx(np.log(0.02))


TRIO = tower_of(
    (0.1, 0.0, 0.3, 0, False, 0), (0.12, 0.02, 1.0, 1, True, 2), (0.1, 0.0, 2.0, 4, False, 1)
)


def test_a_blocks_gain_is_the_change_in_the_whole_pictures_likelihood():
    @jax.jit
    def both(slot, side):
        reading = MODEL.sample_reading(jax.random.key(0), TRIO, side)
        others = TRIO._replace(is_present=TRIO.is_present.at[slot].set(False))
        image = as_image(reading)
        backdrop = MODEL.backdrop(others, side, image)
        whole = MODEL.log_likelihood(TRIO, Evidence(side, reading)) - backdrop.fits.sum()
        return MODEL.gain(take(TRIO, slot), side, image, backdrop), whole

    for slot, side in ((0, 0), (1, 1), (2, 3)):
        gain, whole = map(float, both(slot, side))
        assert gain == pytest.approx(whole, abs=0.1)
        assert gain > 100


def test_the_reward_is_proper():
    chances = np.linspace(0, 1, 101)
    expected = 0.3 * brier_reward(chances, True) + 0.7 * brier_reward(chances, False)
    assert chances[expected.argmax()] == pytest.approx(0.3)
    assert brier_reward(0.5, True) == 0


def shown(agent, tower, model=MODEL, sides=1):
    agent.reset(0)
    for side in range(sides):
        image = model.sample_reading(jax.random.key(side), tower, side)
        action = agent.act({"image": np.asarray(image), "question": 0, "side": side}, (LOOK, 50))
    return action, agent.sample(32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "limit"), [("bayes", 0.02), ("hybrid", 0.02), ("amortized", 0.08)]
)
def test_one_picture_places_the_blocks_near_where_they_are(name, limit):
    env = gym.make("beliefgym/Tower-v0")
    agent, errors = make_agent(name, env), []
    for seed in range(5):
        agent.reset(seed)
        agent.act(env.reset(seed=seed)[0])
        true, guess = env.unwrapped.hidden_state, take(agent.sample(1), 0)
        ours, theirs = (np.asarray(t.centres).T[np.asarray(t.is_present)] for t in (true, guess))
        errors += list(np.linalg.norm(ours[:, None] - theirs, axis=-1).min(1))
    assert np.median(errors) < limit


@pytest.mark.slow
def test_a_hidden_block_is_inferred_under_one_that_would_otherwise_float():
    stack = tower_of(*((0.0, 0.0, 0.9 * level, level, False, level % 4) for level in range(9)))
    screened = make_task("tower", "occluder").model
    _, towers = shown(make_agent("hybrid", gym.make("beliefgym/Tower-v0")), stack, screened)
    assert (towers.is_present & (towers.level == 0)).any(1).mean() > 0.9
    seen = screened.sample_reading(jax.random.key(0), stack, 0)
    footless = stack._replace(is_present=stack.is_present & (np.arange(SLOTS) > 0))
    np.testing.assert_array_equal(seen, screened.sample_reading(jax.random.key(0), footless, 0))


@pytest.mark.slow
def test_a_plain_case_is_answered_at_once_and_rightly():
    agent = make_agent("hybrid", gym.make("beliefgym/Tower-v0"))
    for lean, wanted in ((0.0, 0), (0.05, 100)):
        stack = tower_of(
            *((lean * (n - 4), 0.0, 0.8 + 1.57 * n, n, False, n % 4) for n in range(9))
        )
        action, _ = shown(agent, stack)
        assert action[0] == ANSWER
        assert abs(action[1] - wanted) < 10


@pytest.mark.thorough
def test_an_experiment_that_runs_out_of_slots_is_done_again_with_all(monkeypatch):
    model, key = make_task("tower").model, jax.random.key(0)
    leaning = tower_of(*((0.05 * (n - 4), 0.0, 0.8 + 1.57 * n, n, False, 0) for n in range(9)))
    monkeypatch.setattr(questions, "USUAL_PAIRS", 8)
    assert np.isnan(jax.jit(questions.try_out, static_argnums=4)(model, key, leaning, 0, 8))
    assert jax.jit(questions.settle)(model, key, leaning, 0)


@pytest.mark.thorough
def test_the_collapse_that_is_shown_is_the_one_that_was_scored():
    def scored(model, *experiment):
        boxes, forces = questions.set_up(model, *experiment)
        return run(release(boxes, questions.USUAL_PAIRS), questions.DURATION, forces).boxes

    env = gym.make("beliefgym/Tower-v0").unwrapped
    for seed in range(30):
        env.reset(seed=seed)
        state = env.episode.state
        experiment = jax.random.wrap_key_data(state.luck), state.tower, state.question
        shown, real = (bind(f, env.task.model)(*experiment) for f in (_film, scored))
        np.testing.assert_array_equal(shown.positions[-1], real.positions)


@pytest.mark.thorough
def test_a_person_looks_again_and_answers_and_the_collapses_are_shown(monkeypatch, tmp_path):
    presses = [[pygame.K_SPACE], [pygame.K_RIGHT, pygame.K_RIGHT, pygame.K_RETURN], []]
    actions, make_scene = [], Session._scene

    def scene_then_keys(session, observation, action, *rest, **named):
        scene = make_scene(session, observation, action, *rest, **named)
        actions.append(action)
        for key in presses[scene.step]:
            pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
        return scene

    monkeypatch.setattr(Session, "_scene", scene_then_keys)
    scene = Game(PlayPlan("tower", seed=1, record=tmp_path / "a.gif")).run()
    assert actions[1:] == [(LOOK, 50), (ANSWER, 70)]
    assert scene.total_reward == pytest.approx(brier_reward(0.7, scene.state.was_yes) - 0.03)
    assert Image.open(tmp_path / "a.gif").n_frames > 4


def pair(name="pair", overhang=0.0, **changes):
    return {
        "id": name,
        "half_sizes": [[0.1, 0.1, 0.1]] * 2,
        "positions": [[0, 0, 0.1], [0, overhang, 0.3]],
        "quaternions": [[1, 0, 0, 0]] * 2,
        "masses": [1, 2],
        "friction": 0.6,
    } | changes


def write(path, *scenes, end="\n", start=""):
    path.write_text(
        start + "".join(json.dumps(scene) + end for scene in scenes), "utf-8", newline=""
    )
    return path


@given(st.floats(-1e4, 1e4), st.sampled_from(["\n", "\r\n", "\n\n", " \r"]), st.booleans())
def test_a_file_reads_alike_however_it_was_saved(tmp_path_factory, far, end, shouts):
    scene = pair(positions=[[far, 0, 0.1], [far, 0.05, 0.3]], extra="ignored")
    scene = {key.upper() if shouts else key: value for key, value in scene.items()}
    path = write(tmp_path_factory.mktemp("in") / "a.jsonl", scene, scene, end=end, start="\ufeff")
    zipped = path.with_suffix(".GZ")
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    for scenes in map(read_scenes, (path, zipped)):
        assert len(scenes) == 2
        np.testing.assert_allclose(
            scenes[1].positions, [[0, -0.025, 0.1], [0, 0.025, 0.3]], atol=1e-9
        )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"half_sizes": [[0.1] * 3, [0.1, 0, 0.1]]}, "'bad', block 1 has .* in half_sizes"),
        ({"positions": [[0, 0, 0.1], [np.nan, 0, 0.3]]}, "'bad', block 1 has .*nan.* in positions"),
        ({"masses": [0, 1]}, "'bad', block 0 has 0.0 in masses"),
        ({"masses": [1, "2"]}, "block 1 has '2' in masses"),
        ({"masses": [1]}, "1 masses"),
        ({"quaternions": [[0] * 4] * 2}, "block 0 has .* in quaternions"),
        ({"friction": None}, "lacks friction"),
        ({"friction": -1}, "friction must be"),
        ({"masses": [1] * 301}, "1 to 300"),
    ],
)
def test_a_bad_scene_is_refused_by_name(tmp_path, changes, words):
    with pytest.raises(InputError, match=f"line 2.*{words}"):
        read_scenes(write(tmp_path / "a.jsonl", pair(), pair("bad", **changes)))


@pytest.mark.slow
def test_infer_tower(tmp_path, capsys):
    lone = pair("=1+1", **{key: value[:1] for key, value in pair().items() if type(value) is list})
    path = write(tmp_path / "a.jsonl", pair("holds", 0.095), pair("tips", -0.105), lone)

    def table(name, *options):
        main(["infer", "tower", str(path), *options, "--out", str(tmp_path / name)])
        return pd.read_csv(tmp_path / name / "towers.csv")

    plain = table("auto", "--noise", "0")
    assert plain.columns.tolist() == ["id", "p_fall", "share_fallen", "direction"]
    assert plain["id"].tolist() == ["holds", "tips", "'=1+1"]
    np.testing.assert_allclose(
        plain.iloc[:, 1:], [[0, 0, np.nan], [1, 0.5, -np.pi / 2], [0, 0, np.nan]], atol=0.05
    )
    pd.testing.assert_frame_equal(table("dynamics", "--noise", "0", "--engine", "dynamics"), plain)
    noisy = table("noisy", "--noise", "0.02", "--samples", "1000")
    wanted = stats.norm.sf(np.array([0.005, -0.005]) / (0.02 * 2**0.5))
    np.testing.assert_allclose(noisy["p_fall"][:2], wanted, atol=0.05)
    assert Image.open(tmp_path / "noisy" / "towers.png").width > 500

    for top, words in (
        (0.25, "block 0 overlaps block 1 by 0.05 m"),
        (-0.15, "block 1 overlaps the floor"),
    ):
        write(path, pair(), lone, pair("sunk", positions=[[0, 0, 0.1], [0, 0, top]]))
        with pytest.raises(SystemExit):
            table("refused")
        assert f"In scene 'sunk', {words}" in capsys.readouterr().err
        assert not (tmp_path / "refused").exists()


@pytest.mark.slow
def test_noisy_physics_follows_people_on_which_bricks_fall(data, tmp_path):
    folder = data / "towers-mental-jenga"
    main(
        [
            "replicate",
            "mental-jenga",
            "--data",
            str(folder),
            "--samples",
            "8",
            "--out",
            str(tmp_path),
        ]
    )
    ours, theirs = (
        pd.read_csv(tmp_path / "predictions.csv"),
        pd.read_csv(folder / "brick_judgments.csv"),
    )
    assert ours.columns.tolist() == ["experiment", "trial", "brick", "p_fall"]
    both = ours.merge(theirs, validate="1:1")
    assert len(both) == 1153
    assert both["p_fall"].corr(both["human_p_fall"]) > 0.75


@pytest.mark.slow
def test_noisy_physics_follows_people_on_which_is_heavier(data, tmp_path):
    folder = data / "towers-battaglia-hamrick"
    main(["replicate", "heavier", "--data", str(folder), "--samples", "16", "--out", str(tmp_path)])
    both = pd.read_csv(tmp_path / "predictions.csv").merge(
        pd.read_csv(folder / "which_is_heavier.csv")
    )
    assert len(both) == 40
    assert both["p_type1_heavier"].corr(both["human_p_type1_heavier"]) > 0.7
