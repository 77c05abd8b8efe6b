"""What can be done with the one score, and with imagination. None of it needs training."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from scipy.special import expit

from ..noise import make_key
from .detections import Candidates, Clip, Detector, candidates_of
from .grammar import readings
from .imagining import imagine
from .meanings import Atom, Meaning, query_of
from .tracker import require_solvable, score
from .words import ENGLISH, Lexicon

Preferences = Mapping[tuple[str, str], float]
"""The log-probability of each way to settle each kind of ambiguity."""

DOUBT = 4.0
"""The score that makes a sentence e times as likely to be true as false."""
_FAULTLESS = Detector(0.0, 0.0, 0.02, 0.0, 0)


class Judged(NamedTuple):
    score: float
    meaning: Meaning


def judge(meaning: Meaning, clip: Candidates, lexicon: Lexicon = ENGLISH) -> Judged:
    query = query_of(meaning, lexicon)
    require_solvable(query, len(clip.scores))
    return Judged(float(score(query, clip)), meaning)


def recognise(
    text: str, clip: Candidates, lexicon: Lexicon = ENGLISH, preferences: Preferences | None = None
) -> Judged:
    """The best reading, and its score."""

    def rank(judged: Judged) -> float:
        return judged.score + sum((preferences or {}).get(c, 0.0) for c in judged.meaning.choices)

    return max((judge(meaning, clip, lexicon) for meaning in readings(text)), key=rank)


def retrieve(text: str, clips: Sequence[Candidates], lexicon: Lexicon = ENGLISH) -> list[int]:
    """The clips' indices, best first."""
    meanings = readings(text)
    scores = [max(judge(each, clip, lexicon).score for each in meanings) for clip in clips]
    return np.argsort(scores)[::-1].tolist()


def _words(lexicon: Lexicon, kind: str, clip: Candidates | None = None) -> list[str]:
    """With a clip, only the nouns and colours that something in it may go by."""
    words = [word for word, meant in lexicon.items() if meant.kind == kind]
    if clip is None:
        return words
    labels = np.asarray(clip.labels)[np.asarray(clip.scores) > -1]
    return [word for word in words if np.sum(labels @ lexicon[word].labels > 0.5) >= 5]  # type: ignore[operator]


def describe(clip: Candidates, lexicon: Lexicon = ENGLISH) -> Judged | None:
    """The best event, with each further word that raises its score. `None` if nothing happens."""
    nouns, words = _words(lexicon, "noun", clip), lambda kind: _words(lexicon, kind)
    events = (
        Meaning((Atom(verb, (0, 1)), Atom(agent, (0,)), Atom(patient, (1,))))
        for agent, verb, patient in product(nouns, words("verb"), nouns)
        if lexicon[agent].can_act
    )

    def fuller(meaning: Meaning, who: int | None) -> Iterator[Meaning]:
        verb, *rest = meaning.atoms
        if who is None:
            yield from (Meaning((verb._replace(adverb=word), *rest)) for word in words("adverb"))
        elif who < meaning.participants:
            yield from (
                meaning.plus(Atom(word, (who,))) for word in _words(lexicon, "colour", clip)
            )
        elif not _goes_somewhere(lexicon, verb.word):
            paths = product(words("path"), nouns)
            yield from (meaning.plus(Atom(path, (0, 2)), Atom(noun, (2,))) for path, noun in paths)

    best = max((judge(event, clip, lexicon) for event in events), key=_score, default=None)
    if best is None or best.score < 0:
        return None
    for who, margin in ((2, 1.0), (None, 2 * DOUBT), (0, 1.0), (1, 1.0)):
        tried = [judge(each, clip, lexicon) for each in fuller(best.meaning, who)]
        best = max(
            (each for each in tried if each.score > best.score + margin), key=_score, default=best
        )
    return best


def _goes_somewhere(lexicon: Lexicon, verb: str) -> bool:
    """Whether its course is that of a path, so that a path would only say it again."""
    own, *others = (lexicon[word].states.means[1] for word in (verb, *_words(lexicon, "path")))  # type: ignore[union-attr]
    return any(np.array_equal(own, other) for other in others)


def _score(judged: Judged) -> float:
    return judged.score


def answer(question: str, clip: Candidates, lexicon: Lexicon = ENGLISH) -> str:
    """To "did ...", "who ..." or "what did ..."."""
    meanings = readings(question)
    if all(any(atom.who == (each.subject,) for atom in each.atoms) for each in meanings):
        return "yes" if recognise(question, clip, lexicon).score > 0 else "no"
    tries = [
        m.plus(Atom(noun, (m.subject,))) for m in meanings for noun in _words(lexicon, "noun", clip)
    ]
    best = max((judge(each, clip, lexicon) for each in tries), key=_score, default=None)
    return f"the {best.meaning.atoms[-1].word}" if best and best.score > 0 else "nothing"


def dream(meaning: Meaning, lexicon: Lexicon = ENGLISH, seed: int = 0) -> Candidates:
    """An imagined clip, as a faultless detector would show it."""
    key, noise_key = jax.random.split(make_key(seed))
    return candidates_of(
        _detect(_FAULTLESS, noise_key, imagine(key, query_of(meaning, lexicon)).clip)
    )


_detect = jax.jit(Detector.detect)


def sameness(one: str, other: str, lexicon: Lexicon = ENGLISH, clips: int = 4) -> float:
    """From 0 to 1: how often each is true of the clips that are imagined for the other."""

    @cache
    def dreams(meaning: Meaning) -> list[Candidates]:
        return [dream(meaning, lexicon, seed) for seed in range(clips)]

    def entails(first: Meaning, second: Meaning) -> float:
        scores = [judge(second, clip, lexicon).score for clip in dreams(first)]
        return float(np.mean(expit(np.divide(scores, DOUBT))))

    return max(
        min(entails(a, b), entails(b, a)) for a, b in product(readings(one), readings(other))
    )


def translate(meaning: Meaning, source: Lexicon, target: Lexicon, clips: int = 3) -> Meaning | None:
    """What the other language most often says of the clips that this one imagines."""
    said = [describe(dream(meaning, source, seed), target) for seed in range(clips)]
    meanings = [each.meaning for each in said if each]
    return max(meanings, key=meanings.count, default=None)


def plan(
    kinds: Sequence[str], first: Float[np.ndarray, "things 2"], last: np.ndarray
) -> tuple[Meaning, Clip]:
    """The one deed that links two scenes with least strain, and its clip. The first thing acts."""
    best, ends = [], np.array([first, last], np.float32)
    named = Meaning(tuple(Atom(kind, (who,)) for who, kind in enumerate(kinds)))
    for verb, (patient, *others) in product(
        _words(ENGLISH, "verb"), permutations(range(1, len(kinds)))
    ):
        goals = [] if _goes_somewhere(ENGLISH, verb) else others[:1]
        for path in [(), *((Atom("to", (0, goal)),) for goal in goals)]:
            meaning = Meaning((Atom(verb, (0, patient)), *path)).plus(*named.atoms)
            clips = [imagine(make_key(seed), query_of(meaning, ENGLISH), ends) for seed in range(8)]
            best += [
                (float(each.strain) - 2 * DOUBT * len(path), meaning, each.clip) for each in clips
            ]
    return min(best, key=lambda each: each[0])[1:]
