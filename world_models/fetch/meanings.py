"""A sentence's meaning, as words applied to participants; and the same as arrays."""

from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from beliefgym.errors import InputError

from .words import LABELS, Lexicon, States, states

MOST_PARTICIPANTS, MOST_EVENTS, MOST_RELATIONS = 4, 3, 3


class Atom(NamedTuple):
    word: str
    who: tuple[int, ...]
    adverb: str | None = None


class Meaning(NamedTuple):
    atoms: tuple[Atom, ...]
    subject: int = 0
    """The participant that a phrase names, or a question asks for."""
    choices: tuple[tuple[str, str], ...] = ()
    """What was ambiguous, and how this reading settles it."""
    is_question: bool = False

    @property
    def participants(self) -> int:
        return 1 + max([self.subject, *(who for atom in self.atoms for who in atom.who)])

    def plus(self, *atoms: Atom) -> "Meaning":
        return self._replace(atoms=self.atoms + atoms)

    def __str__(self) -> str:
        return " ".join(
            f"{word}{f' {adverb}' if adverb else ''}({', '.join(chr(ord('A') + w) for w in who)})"
            for word, who, adverb in self.atoms
        )


class Query(NamedTuple):
    """Sentences with as many participants and events share their compiled code."""

    labels: Float[ArrayLike, "participants 2 labels"]
    """Of each one's noun and colour; all ones where there is none."""
    events: States
    """Axes (events, 3, features)."""
    actors: Int[ArrayLike, "events 2"]
    turns: Int[ArrayLike, " events"]
    """The order in which they are imagined. A path has the turn of its verb."""
    relations: States
    """Axes (relations, features). They hold at the start."""
    related: Int[ArrayLike, "relations 2"]


def query_of(meaning: Meaning, lexicon: Lexicon) -> Query:
    events, relations = (
        [atom for atom in meaning.atoms if lexicon[atom.word].kind in kinds]
        for kinds in (("verb", "path"), ("relation",))
    )
    sizes = meaning.participants, len(events), len(relations)
    if any(np.greater(sizes, (MOST_PARTICIPANTS, MOST_EVENTS, MOST_RELATIONS))):
        raise InputError(
            "The sentence is too large to solve: it has {} participants, {} events and {} "
            "relations, and the limits are {}, {} and {}.".format(
                *sizes, MOST_PARTICIPANTS, MOST_EVENTS, MOST_RELATIONS
            )
        )
    labels = np.ones((meaning.participants, 2, len(LABELS)), np.float32)
    for word, who, _ in meaning.atoms:
        if (suits := lexicon[word].labels) is not None:
            labels[who[0], int(lexicon[word].kind == "colour")] = suits

    acted, held = states(*[{}] * 3 * len(events)), states(*[{}] * MOST_RELATIONS)
    acted = States(*(part.reshape(len(events), 3, part.shape[1]) for part in acted))
    for index, (word, _, adverb) in enumerate(events):
        acted.means[index], acted.spreads[index] = lexicon[word].states  # type: ignore[misc]
        if adverb is not None:
            (means,), (spreads,) = lexicon[adverb].states  # type: ignore[misc]
            for own, said in zip(acted, (means, spreads), strict=True):
                own[index, 1, spreads < np.inf] = said[spreads < np.inf]  # type: ignore[index]
    related = np.zeros((MOST_RELATIONS, 2), np.int32)
    for index, (word, who, _) in enumerate(relations):
        (held.means[index],), (held.spreads[index],), related[index] = *lexicon[word].states, who  # type: ignore[misc]
    turns = np.cumsum([lexicon[atom.word].kind == "verb" for atom in events], dtype=np.int32) - 1
    actors = np.array([atom.who for atom in events], np.int32).reshape(-1, 2)
    return Query(labels, acted, actors, turns, held, related)
