"""Every use of the sentence tracker, on clips that scripted actors play to a noisy detector.

python benchmarks/sentences.py [--clips 200] [--seed 1] [--only recognition ...]
"""

import time
import timeit
from collections.abc import Callable

import jax
import numpy as np
import tyro
from scipy.stats import mannwhitneyu

from beliefgym.envs.fetch.staging import Script, stage
from beliefgym.world_models.fetch import uses
from beliefgym.world_models.fetch.detections import Candidates, Detector, candidates_of
from beliefgym.world_models.fetch.grammar import PAST, readings, sentence_for
from beliefgym.world_models.fetch.learning import learn_preferences, learn_words
from beliefgym.world_models.fetch.meanings import Atom, Meaning, query_of
from beliefgym.world_models.fetch.tracker import parse, score
from beliefgym.world_models.fetch.words import COLOURS, ENGLISH, KINDS, Lexicon

OTHER_WORDS = (
    "hito inu robotto kaban hako booru isu tsukue chikazuita hanareta ageta oita hakonda otta"
)
OTHER = dict(zip([*KINDS, *PAST], OTHER_WORDS.split(), strict=True))
"""A second language, after Japanese: "AGENT ga THING o VERB"."""

Rng = np.random.Generator


def clips(rng: Rng, count: int, **how: object) -> list[tuple[Script, Candidates]]:
    scripts = [Script.at_random(rng) for _ in range(count)]
    return [(each, stage(each, rng.integers(2**40), **how).candidates) for each in scripts]


def event(agent: str, verb: str, thing: str) -> Meaning:
    return Meaning((Atom(verb, (0, 1)), Atom(agent, (0,)), Atom(thing, (1,))))


def errors(pairs: list, lexicon: Lexicon = ENGLISH, prepare: Callable = lambda _, c: c) -> float:
    """The share of clips in which another of the six verbs beats the true one."""
    wrong = 0
    for script, clip in pairs:
        clip = prepare(script, clip)
        scores = {
            v: uses.judge(event(script.agent, v, script.thing), clip, lexicon).score for v in PAST
        }
        wrong += scores.pop(script.verb) <= max(scores.values())
    return wrong / len(pairs)


def tracked(nouns: list[str], clip: Candidates) -> Candidates:
    """The best track for each noun in turn, of the candidates that the earlier ones left."""
    clip, tracks = jax.device_get(clip), []
    for noun in nouns:
        found = jax.device_get(
            parse(
                query_of(Meaning((Atom(noun, (0,)),)), ENGLISH),
                clip,
            )
        )
        is_taken = (clip.places == found.places[0][:, None]).all(-1) & found.is_seen[0][:, None]
        scores = np.where(is_taken, clip.scores, -99).max(1)
        tracks.append((found.places[0], found.velocities[0], scores, found.labels[0]))
        clip = clip._replace(scores=np.where(is_taken, np.float32(-99), clip.scores))
    parts = [np.stack(part, 1) for part in zip(*tracks, strict=True)]
    return Candidates(*parts, np.broadcast_to(np.arange(len(nouns)), parts[2].shape))


def recognition(rng: Rng, count: int) -> str:
    lines = []
    for name, detector in {
        "20% missed": Detector(),
        "50% missed": Detector(0.5, 0.8, 0.05),
    }.items():
        pairs = clips(rng, count, detector=detector)
        one, three = (
            errors(pairs, prepare=lambda s, c, n=n: tracked([s.agent, s.thing] * n, c))
            for n in (1, 3)
        )
        lines.append(
            f"{name}: jointly {errors(pairs):.1%} wrong; tracking first, "
            f"{one:.1%} with a track a noun, {three:.1%} with three"
        )
    return "\n  ".join(lines)


def ambiguous(rng: Rng, kind: str, which: int) -> tuple[str, Candidates, Atom, bool]:
    """A sentence, its clip, and an atom that the right reading has or lacks."""
    thing, other = map(str, rng.choice(KINDS[3:], 2, replace=False))
    script = Script("robot", "approach", thing, "near", other, which)
    text, atom = f"the robot approached the {thing} near the {other}", Atom("near", (1, 2))
    if kind == "conjunction":
        script = script._replace(
            verb="leave", reading=0, colours=("red", "green", COLOURS[2 * which])
        )
        text, atom = f"the robot left the red {thing} and {other}", Atom("red", (2,))
    elif kind == "it":
        script = script._replace(place="person", third_leaves=True)
        text, atom = (
            f"the robot approached the {thing} and the person left it",
            Atom("leave", (2, 1)),
        )
    return text, stage(script, rng.integers(2**40)).candidates, atom, which == 0


def ambiguity(rng: Rng, count: int) -> str:
    shares = {}
    for kind in ("attachment", "conjunction", "it"):
        cases = [ambiguous(rng, kind, index % 2) for index in range(count // 2)]
        right = [
            (atom in uses.recognise(text, c).meaning.atoms) == has for text, c, atom, has in cases
        ]
        shares[kind] = f"{np.mean(right):.0%}"
    return f"the right reading: {shares}"


def retrieval(rng: Rng, count: int) -> str:
    pairs = list({s.sentence(True): c for s, c in clips(rng, 120)}.items())[:100]
    found = [uses.retrieve(text, [c for _, c in pairs])[0] for text, _ in pairs[: count // 2]]
    return (
        f"the right clip is first of {len(pairs)} for {np.mean(found == np.arange(len(found))):.0%}"
    )


def description(rng: Rng, count: int) -> str:
    right = answered = 0
    for script, clip in clips(rng, count):
        said = uses.describe(clip)
        words = sentence_for(said.meaning).split() if said else []
        plain = " ".join(word for word in words if word not in COLOURS)
        wanted = script.sentence() + (f" {script.link} the {script.place}" if script.link else "")
        hues = (
            {(a.word, a.who[0]) for a in said.meaning.atoms if a.word in COLOURS} if said else set()
        )
        right += plain == wanted and hues <= set(zip(script.colours, (1, 0, 2), strict=True))
        answered += (
            uses.answer(f"what did the {script.agent} {script.verb}", clip) == f"the {script.thing}"
        )
    return f"{right / count:.0%} true and whole; {answered / count:.0%} of answers right"


def learning(rng: Rng, count: int) -> str:
    kinds = {word: ENGLISH[word].kind for word in OTHER}
    english = learn_words([(readings(s.sentence())[0], c) for s, c in clips(rng, 200)], kinds)
    pairs = [(event(*(OTHER[word] for word in s[:3])), c) for s, c in clips(rng, 200)]
    other = learn_words(pairs, {OTHER[word]: kind for word, kind in kinds.items()})
    tests = clips(rng, count)
    there = back = 0
    for script, _ in tests[: count // 4]:
        ours, theirs = event(*script[:3]), event(*(OTHER[word] for word in script[:3]))
        there += uses.translate(ours, english, other) == theirs
        back += uses.translate(theirs, other, english) == ours
    cases = [ambiguous(rng, "attachment", int(rng.random() < 0.2)) for _ in range(count // 2)]
    liked = learn_preferences([(readings(text), clip) for text, clip, *_ in cases], ENGLISH)
    return (
        f"learnt words {errors(tests, english):.1%} wrong, built-in {errors(tests):.1%}; "
        f"translation {there / (count // 4):.0%} there and {back / (count // 4):.0%} back; "
        f"attachment to the noun learnt as {np.exp(liked['place', 'noun']):.2f}, "
        f"truly {np.mean([c[3] for c in cases]):.2f}"
    )


def paraphrase(rng: Rng, count: int) -> str:
    alike, unlike = [], []
    for _ in range(count // 10):
        (a, b), c = rng.choice(KINDS[:3], 2, replace=False), rng.choice(KINDS[3:6])
        verb, other = (PAST[each] for each in rng.choice(list(PAST), 2, replace=False))
        deed, moved = f"the {a} {verb} the {c}", f"the {a} carried the {c}"
        alike += [
            (deed, f"the {c} was {verb} by the {a}"),
            (f"{moved} to the chair", f"{moved} and approached the chair"),
        ]
        alike += [(f"the {a} left of the {b}", f"the {b} right of the {a}")]
        unlike += [
            (f"the {a} {verb} the {b}", f"the {b} {verb} the {a}"),
            (deed, f"the {a} {other} the {c}"),
        ]
        unlike += [
            (f"{moved} to the chair", f"{moved} from the chair"),
            (f"the {a} left of the {b}", f"the {b} left of the {a}"),
        ]
    same, different = ([uses.sameness(*pair) for pair in pairs] for pairs in (alike, unlike))
    area = mannwhitneyu(same, different).statistic / len(same) / len(different)
    return f"AUC {area:.3f}, over {len(same)} paraphrases and {len(different)} others"


def planning(rng: Rng, count: int) -> str:
    right = 0
    for _ in range(count // 4):
        script = Script.at_random(rng)
        places = np.asarray(stage(script, rng.integers(2**40)).clip.places)[:, [1, 0]]
        right += (
            uses.plan([script.agent, script.thing], places[0], places[-1])[0].atoms[0].word
            == script.verb
        )
    return f"the deed that was done is planned from its two ends in {right / (count // 4):.0%}"


def speed(rng: Rng, count: int) -> str:
    query = query_of(readings("the person carried the bag to the chair")[0], ENGLISH)
    seen = stage(
        Script("person", "carry", "bag", "to"), 0, detector=Detector(0.0, 1.0, false_slots=4)
    )
    lines = []
    for frames in (100, 1000):
        long = jax.tree.map(
            lambda part, n=frames: np.resize(part, (n, *part.shape[1:])), seen.detections
        )
        seconds = np.median(
            timeit.repeat(
                lambda long=long: float(score(query, candidates_of(long))), number=1, repeat=11
            )
        )
        lines.append(f"{frames} frames of 10 detections in {1e3 * seconds:.0f} ms")
    return "; ".join(lines)


def main(clips: int = 200, seed: int = 1, only: tuple[str, ...] = ()) -> None:
    for use in (
        recognition,
        ambiguity,
        retrieval,
        description,
        learning,
        paraphrase,
        planning,
        speed,
    ):
        if not only or use.__name__ in only:
            started, found = time.perf_counter(), use(np.random.default_rng(seed), clips)
            print(f"{use.__name__} ({time.perf_counter() - started:.0f} s)\n  {found}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
