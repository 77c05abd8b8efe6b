"""Words and the parser's preferences, from clips paired with sentences. No box is labelled."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import jax
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from .detections import Candidates
from .meanings import Meaning, query_of
from .tracker import START, parse, require_solvable
from .uses import DOUBT, Preferences, judge
from .words import (
    SUITS,
    USUAL_MEANS,
    USUAL_SPREADS,
    Lexicon,
    States,
    Word,
    features_of,
    states,
)

_ANY_EVENT = states({}, {"stir": (0.11, 0.55), "gap": (0.8, 0.7)}, {})
_STIRRING = 1.2
_LEAST_SPREAD, _TELLING = 0.4, 0.65
"""A feature is kept if its spread is under that share of the usual."""
_features = jax.jit(
    lambda found, who: features_of(*((found.places[w], found.velocities[w]) for w in who))
)


def learn_words(
    pairs: Sequence[tuple[Meaning, Candidates]], kinds: Mapping[str, str], rounds: int = 4
) -> Lexicon:
    """Nouns, colours and verbs, given only which of those `kinds` each word is.

    A name goes to the label whose presence it best foretells. A verb begins as "something moves,
    nearby", and is then refitted to the tracks and frames that the tracker finds for it.
    """
    lexicon = _names({word: kind for word, kind in kinds.items() if kind != "verb"}, pairs)
    lexicon |= {word: Word("verb", _ANY_EVENT) for word, kind in kinds.items() if kind == "verb"}
    for _ in range(rounds):
        seen: dict[str, list[list[np.ndarray]]] = defaultdict(lambda: [[], [], []])
        for meaning, clip in pairs:
            require_solvable(query := query_of(meaning, lexicon), len(clip.scores))
            found = parse(query, clip)
            verbs = [atom for atom in meaning.atoms if kinds[atom.word] == "verb"]
            for (word, who, _), path in zip(verbs, np.asarray(found.states), strict=True):
                features = np.asarray(_features(found, who))
                for state, frames in enumerate(seen[word], START):
                    frames.extend(features[path == state])
        lexicon |= {word: Word("verb", _fitted(frames)) for word, frames in seen.items()}
    return lexicon


def _names(
    kinds: Mapping[str, str], pairs: Sequence[tuple[Meaning, Candidates]]
) -> dict[str, Word]:
    """While there are labels enough, no two words take the same one."""
    clips = jax.device_get([clip for _, clip in pairs])
    presence = np.array([c.labels[c.scores == 0].sum(0) / len(c.scores) for c in clips])
    log_presence = np.log(presence.clip(0.05, 0.7))
    is_said = np.array([[any(a.word == word for a in m.atoms) for m, _ in pairs] for word in kinds])
    gains = is_said @ (log_presence - log_presence.mean(0))
    labels, (words, matched) = gains.argmax(1), linear_sum_assignment(gains, maximize=True)
    labels[words] = matched
    agents = {
        name.word
        for meaning, _ in pairs
        for name, deed in product(meaning.atoms, repeat=2)
        if len(deed.who) == 2 and name.who == deed.who[:1]
    }
    return {
        word: Word(kind, labels=SUITS[label], can_act=word in agents)  # type: ignore[arg-type]
        for (word, kind), label in zip(kinds.items(), labels, strict=True)
    }


def _fitted(frames: list[list[np.ndarray]]) -> States:
    """By quantiles, since some of the frames are of the wrong things."""
    moving = [each for each in frames[1] if each[-1] > _STIRRING]
    frames = [frames[0], moving or frames[1], frames[2]]
    low, means, high = np.stack([np.quantile(each, [0.16, 0.5, 0.84], 0) for each in frames], 1)
    spreads = np.maximum((high - low) / 2, _LEAST_SPREAD)
    is_kept = spreads < np.maximum(_TELLING * USUAL_SPREADS, _LEAST_SPREAD * 1.1)
    is_kept |= np.abs(means - USUAL_MEANS) > 0.8 * USUAL_SPREADS
    # At the start and the end only places count, since a velocity is blurred over several frames.
    is_kept[::2, 3:] = is_kept[:, 1] = False
    # Without a call for motion, any two things that stand still would come to fit.
    is_kept[1, -1] = True
    return States(means.astype(np.float32), np.where(is_kept, spreads, np.inf).astype(np.float32))


def learn_preferences(
    pairs: Sequence[tuple[Sequence[Meaning], Candidates]], lexicon: Lexicon, rounds: int = 10
) -> Preferences:
    """By expectation and maximisation, from each sentence's readings and its clip."""
    scores = [
        [judge(each, clip, lexicon).score / DOUBT for each in meanings] for meanings, clip in pairs
    ]
    preferences: dict[tuple[str, str], float] = {}
    for _ in range(rounds):
        counts: dict[tuple[str, str], float] = defaultdict(lambda: 0.5)
        for (meanings, _), own in zip(pairs, scores, strict=True):
            liking = [
                sum(preferences.get(choice, 0.0) for choice in each.choices) for each in meanings
            ]
            for meaning, chance in zip(meanings, softmax(np.add(own, liking)), strict=True):
                for choice in meaning.choices:
                    counts[choice] += chance
        totals = sum((Counter({what: count}) for (what, _), count in counts.items()), Counter())
        preferences = {
            choice: float(np.log(count / totals[choice[0]])) for choice, count in counts.items()
        }
    return preferences
