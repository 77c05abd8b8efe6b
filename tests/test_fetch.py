"""The sentence tracker, its grammar and its uses, and the `fetch` world."""

import json
from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.cli.main import main
from beliefgym.envs.fetch.staging import Script, stage
from beliefgym.envs.single import WorldEnv
from beliefgym.training.studies.boxes import read_boxes
from beliefgym.world_models import make_key
from beliefgym.world_models.fetch import tracker, uses
from beliefgym.world_models.fetch.detections import Candidates, Clip, Detector, candidates_of
from beliefgym.world_models.fetch.grammar import PAST, readings, sentence_for
from beliefgym.world_models.fetch.learning import learn_words
from beliefgym.world_models.fetch.meanings import query_of
from beliefgym.world_models.fetch.model import is_held_out
from beliefgym.world_models.fetch.words import ENGLISH, KINDS, LABELS, SIZES, features_of

pytestmark = pytest.mark.xdist_group("fetch")
_endings = jax.jit(tracker.endings, static_argnums=(2, 3))


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        ("The person picks it up", None),
        ("a Dog is chasing the ball.", {"dog(A) ball(B) chase(A, B)"}),
        ("the bag was put down by the robot", {"bag(A) robot(B) put down(B, A)"}),
        (
            "the dog left of the chair left the box",
            {"dog(A) chair(B) left of(A, B) box(C) leave(A, C)"},
        ),
        ("who picked the bag up slowly", {"bag(B) pick up slowly(A, B)"}),
        ("the red bag and box", {"red(A) bag(A) box(B)", "red(A) bag(A) red(B) box(B)"}),
        (
            "the bag that the dog approached near the chair",
            {f"bag(A) dog(B) approach(B, A) chair(C) near({who}, C)" for who in "AB"},
        ),
    ],
)
def test_a_sentence_has_just_its_readings(text, meanings):
    if meanings is None:
        with pytest.raises(InputError, match="stands for nothing"):
            readings(text)
    else:
        assert set(map(str, readings(text))) == meanings


def test_the_grammar_tells_a_question_from_a_statement():
    asked = "Who chased the dog?", "does the dog chase the ball", "what did the dog carry"
    assert all(meaning.is_question for text in asked for meaning in readings(text))
    assert not readings("the person who chased the dog")[0].is_question


@pytest.mark.parametrize(
    ("text", "cause", "pointed"),
    [
        ("the dog chsed the ball", "Did you mean 'chased'", "chsed"),
        ("the dog the ball", "no place", "the"),
    ],
)
def test_a_fault_in_a_sentence_is_pointed_at(text, cause, pointed):
    with pytest.raises(InputError, match=cause) as refusal:
        readings(text)
    _, said, carets = str(refusal.value).split("\n")
    assert (said[carets.index("^") : len(carets)], carets.index("^")) == (pointed, 10)


_WORDS = "the dog bag red and it that was by near to left picked up down put chased who what did"


@settings(max_examples=200, deadline=3000)
@given(
    st.lists(st.sampled_from([*_WORDS.split(), "the dog", "the bag", "the dog chased"]), max_size=9)
)
def test_any_words_are_read_or_refused(words):
    try:
        assert all(query_of(meaning, ENGLISH) for meaning in readings(" ".join(words)))
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize("more", [" near the box" * 3, " near the box" * 8, " and left it" * 3])
def test_a_sentence_that_is_too_large_is_refused(more):
    with pytest.raises(InputError, match="too large"):
        uses.recognise("the dog chased the ball" + more, None)


@pytest.mark.parametrize("seed", range(3))
def test_the_joint_search_equals_brute_force(seed):
    rng, frames = np.random.default_rng(seed), 4
    places = np.array([[0, 0], [1.2, 0]]) + np.arange(frames)[:, None, None] * [0.12, 0]
    places, speeds = (
        places + rng.normal(0, 0.07, places.shape),
        rng.normal([0.1, 0], 0.03, places.shape),
    )
    labels = np.broadcast_to(np.eye(len(LABELS))[[1, 5]], (frames, 2, len(LABELS)))
    clip = Candidates(*map(np.float32, (places, speeds, -rng.random((frames, 2)), labels)))
    query = query_of(readings("the dog chased the ball")[0], ENGLISH)
    pairs = features_of(
        (places[:, :, None], speeds[:, :, None]), (places[:, None], speeds[:, None])
    )
    fits = np.pad(
        np.array(ENGLISH["chase"].states.log_ratios(pairs[..., None, :])),
        [(0, 0), (0, 1), (0, 1), (0, 0)],
    )
    fits[:, 2], fits[:, :, 2], now = -10, -10, np.arange(frames)
    # The third choice is to be out of sight.
    suits = [clip.scores + (np.arange(2) != who) * 1.5 * np.log(0.02 / 0.6) for who in range(2)]
    suits = np.pad(suits, [(0, 0), (0, 0), (0, 1)], constant_values=-0.1)
    fits[..., ::2] += (suits[0][:, :, None] + suits[1][:, None])[..., None]
    fits *= np.where(fits < 0, [12, 1, 12], 1)

    def of_track(who, track):
        total = suits[who, now, track].sum()
        for t, (a, b) in enumerate(zip(track, track[1:], strict=False)):  # noqa: RUF007
            if 2 in (a, b):
                total -= 15 * (a != b)
            else:
                miss = places[t + 1, b] - places[t, a] - (speeds[t + 1, b] + speeds[t, a]) / 2
                gap = np.linalg.norm(miss)
                total += np.clip(
                    0.5 - 6 * np.log1p((gap / 0.35) ** 2) - 40 * max(gap - 0.8, 0), -60, 0
                )
        return total

    tracks, best = list(product(range(3), repeat=frames)), -np.inf
    alone = [[of_track(who, track) for track in tracks] for who in range(2)]
    for (dog, one), (ball, other) in product(*(zip(tracks, each, strict=True) for each in alone)):
        if not any(a == b != 2 for a, b in zip(dog, ball, strict=True)):
            own = fits[now, dog, ball]
            events = [
                own[s, 0] + own[s + 1 : e, 1].sum() + own[e, 2] for s, e in ((0, 2), (0, 3), (1, 3))
            ]
            best = max(best, one + other + max(events) - 8)
    assert _endings(query, clip, 0, 2)[1].max() == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("verb", PAST)
def test_a_verb_is_true_of_its_scripted_and_imagined_clips_and_the_others_are_not(verb):
    meanings = {each: readings(f"the person {PAST[each]} the ball")[0] for each in PAST}
    clip = stage(Script("person", verb, "ball"), seed=0).candidates
    assert [each for each in PAST if uses.judge(meanings[each], clip).score > 0] == [verb]
    assert uses.recognise(f"the ball {PAST[verb]} the person", clip).score < 0
    assert uses.judge(meanings[verb], uses.dream(meanings[verb])).score > 0


@pytest.mark.slow
def test_an_event_is_as_true_in_a_long_clip_that_is_otherwise_empty():
    seen = stage(Script("dog", "approach", "table"), seed=0).detections
    long = candidates_of(
        jax.tree.map(lambda a: np.pad(a, [(300, 300)] + [(0, 0)] * (a.ndim - 1)), seen)
    )
    scores = [
        uses.recognise("the dog approached the table", c).score for c in (candidates_of(seen), long)
    ]
    assert 0 < scores[0] == pytest.approx(scores[1], abs=5)
    assert uses.recognise("the dog", long).score > 0 >= uses.recognise("the robot", long).score


@pytest.mark.slow
def test_the_uses_of_the_score():
    scripts = [Script("robot", "carry", "box", link) for link in ("to", "from")]
    to, away = (stage(script, seed=1).candidates for script in scripts)
    assert sentence_for(uses.describe(to).meaning) == scripts[0].sentence(is_full=True)
    assert uses.retrieve("the box that the robot carried from the chair", [to, away]) == [1, 0]
    assert uses.answer("who carried the box?", to) == "the robot"
    assert uses.answer("did the robot carry the box to the chair", away) == "no"
    assert uses.sameness("the dog chased the robot", "the robot was chased by the dog") > 0.9
    assert uses.sameness("the dog chased the robot", "the robot chased the dog") < 0.1
    first, last = [[0, 0], [0.3, 0]], [[0, 0], [0.3, 0.35]]
    meaning, clip = uses.plan(["person", "bag"], first, last)
    assert meaning.atoms[0].word == "pick up"
    np.testing.assert_allclose(clip.places[np.array([0, -1])], [first, last], atol=0.1)


@pytest.mark.slow
def test_words_are_learnt_from_sentences_alone():
    rng = np.random.default_rng(0)
    scripts = [Script.at_random(rng) for _ in range(130)]
    pairs = [
        (readings(s.sentence())[0], stage(s, seed).candidates) for seed, s in enumerate(scripts)
    ]
    learnt = learn_words(
        pairs[:100], {word: ENGLISH[word].kind for word in (*KINDS[:6], *KINDS[6:], *PAST)}
    )
    assert (
        np.mean([uses.judge(meaning, clip, learnt).score > 0 for meaning, clip in pairs[100:]])
        > 0.8
    )
    rival = {"approach": "leave", "pick up": "put down", "carry": "chase"}
    swapped = {**learnt, **{a: learnt[b] for pair in rival.items() for a, b in (pair, pair[::-1])}}
    leads = [uses.judge(*p, learnt).score - uses.judge(*p, swapped).score for p in pairs[100:]]
    assert np.mean(np.greater(leads, 0)) > 0.9


@pytest.mark.slow
def test_asking_pays_and_held_out_orders_come_only_with_their_shift():
    env, returns = WorldEnv("fetch"), {"bayes": 0.0, "point": 0.0}
    for name, seed in product(returns, range(60)):
        agent, (observation, _), endings = make_agent(name, env, seed), env.reset(seed=seed), ()
        assert not is_held_out(env.episode.state.order)
        while not any(endings):
            observation, reward, *endings, _ = env.step(agent.act(observation))
            returns[name] += reward / 60
    assert returns["bayes"] > max(0.7, returns["point"] + 0.1)
    env = WorldEnv("fetch", "new-combinations")
    assert all(env.reset(seed=seed) and is_held_out(env.episode.state.order) for seed in range(9))


def test_the_detector_errs_as_often_as_its_numbers_say():
    frames, one = 20_000, np.ones(1, int)
    clip = Clip(np.tile([[[2.0, 5.0]]], (frames, 1, 1)), 3 * one, one, one > 0)
    places, confidences, kinds, _ = jax.device_get(
        jax.jit(Detector.detect)(Detector(), make_key(0), clip)
    )
    # False detections lie near the ground.
    is_true = places[..., 1] > 4
    assert is_true.sum() / frames == pytest.approx(0.8, abs=0.01)
    assert np.sum((confidences > 0) & ~is_true) / frames == pytest.approx(3, abs=0.03)
    assert np.mean(kinds[is_true] != 3) == pytest.approx(0.12 * (1 - 1 / len(KINDS)), abs=0.01)
    assert stats.kstest((places[is_true] - [2, 5]).ravel(), "norm", (0, 0.03)).pvalue > 0.01


def rows_of(script, repeats=1):
    """In pixels, with each step spread over so many frames."""
    clip, rng = jax.device_get(stage(script, seed=2).clip), np.random.default_rng(0)
    for frame, thing in product(range(39 * repeats), np.flatnonzero(clip.is_there)):
        x, y = (np.interp(frame / repeats, range(40), part) for part in clip.places[:, thing].T)
        width, height = 150 * SIZES[clip.kinds[thing]]
        left, top = rng.normal([1000 + 150 * x - width / 2, 600 - 150 * y - height], 3)
        if rng.random() > 0.2:
            yield [frame + 1, -1, left, top, width, height, 0.9, KINDS[clip.kinds[thing]]]


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 3])
def test_infer_sentence_scores_and_describes_at_any_frame_rate(tmp_path, repeats):
    pd.DataFrame(rows_of(Script("dog", "approach", "table"), repeats)).to_csv(
        tmp_path / "d.txt", header=False, index=False
    )
    found = {}
    for name, more in {
        "told": ["--say", "the dog left the table"],
        "untold": [],
        "asked": ["--say", "Who approached the table?"],
    }.items():
        main(["infer", "sentence", str(tmp_path / "d.txt"), *more, "--out", str(tmp_path / name)])
        found[name] = json.loads((tmp_path / name / "sentence.json").read_text())
    assert found["asked"]["answer"] == "the dog"
    assert not found["told"]["is_true"]
    assert found["untold"]["sentence"] == "the dog approached the table"
    assert set(pd.read_csv(tmp_path / "untold/tracks.csv")["noun"]) == {"dog", "table"}


@pytest.mark.parametrize(
    "text",
    [
        "1,-1,10.5,20,30,100,0.9,person\n2,-1,11,20,30,24,0.5,bag",
        "1,,10.5,20,30,100,0.9,-1,-1,-1,person\n2,,11,20,30,24,0.5,-1,-1,-1,bag",
        "1,-1,10.5,20,30,100,0.9,-1,-1,-1,7\n2,-1,11,20,30,24,0.5,-1,-1,-1,9\n",
        "\ufeffMy clip;;\r\n\r\nClass;Frame;BB_left;bb_top;bb_width;bb_height;conf\r\n"
        "Pedestrian;1;10,5;20;30;100;0,9\r\n;;;;;;\r\nbackpack;2;11;20;30;24;0,5\r\n# end",
    ],
)
def test_detections_read_alike_however_they_were_saved(tmp_path, text):
    (tmp_path / "d.csv").write_bytes(text.encode())
    table, unit = read_boxes(tmp_path / "d.csv", {"7": "person", "9": "bag"})
    assert unit == 100
    assert table.values.tolist() == [
        [1, 10.5, 20, 30, 100, 0.9, 0, -1],
        [2, 11, 20, 30, 24, 0.5, 3, -1],
    ]
