"""English sentences, phrases and questions, and every way in which each can be read."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from lark import Lark, Tree
from lark.exceptions import UnexpectedInput

from beliefgym.errors import InputError

from .meanings import Atom, Meaning
from .words import COLOURS, ENGLISH, KINDS

MOST_WORDS, MOST_READINGS = 30, 64
PAST = {
    "approach": "approached",
    "leave": "left",
    "pick up": "picked up",
    "put down": "put down",
    "carry": "carried",
    "chase": "chased",
}
_FORMS = {
    "approach": "approaches|approached|approaching",
    "left_of": "(?:(?:to|on) the )?left of",
    "right_of": "(?:(?:to|on) the )?right of",
    "far_from": "far (?:away )?from",
    "leave": "leaves|left|leaving",
    "pick": "picks|picked|picking",
    "put": "puts|putting",
    "carry": "carries|carried|carrying",
    "chase": "chases|chased|chasing",
    "near": "next to|beside",
    "to": "towards?",
    "from": "away from",
    "the": "an?",
    "was": "is",
    "did": "does",
    "that": "which",
    "bag": "backpack|handbag",
    "person": "man|woman",
}
_PLAIN = "and it up down by who what quickly slowly"
_WORDS = {*_FORMS, *KINDS, *COLOURS, *_PLAIN.split()}
_TOKEN = re.compile(
    "".join(rf"(?P<{w}>\b(?:{forms})\b)|" for w, forms in _FORMS.items()) + r"[^\s.,?!]+"
)
_GRAMMAR = rf"""
?start: clauses | phrase | question
question: asking
?asking: "did" clauses
    | ("who" | "what") deeds -> asking_who
    | "what" "did" phrase act -> asking_what
clauses: clause ("and" clause)*
?clause: phrase deeds -> active
    | phrase "was" verb "by" phrase details -> passive
deeds: deed ("and" deed)*
deed: "was"? ADVERB? verb phrase details
    | "was"? ADVERB? HALF phrase PARTICLE details
act: "was"? ADVERB? verb details
verb: VERB | HALF PARTICLE
details: detail*
?detail: ADVERB | PATH phrase -> path | RELATION phrase -> where
?phrase: single
    | "the" COLOUR? NOUN "and" NOUN -> pair
    | single "and" single -> both
?single: "the" COLOUR? NOUN -> named
    | "it" -> it
    | single ("that" "was")? RELATION single -> placed
    | single ("that" | "who") deed -> doing
    | single "that" single act -> undergoing
VERB: "approach" | "leave" | "carry" | "chase"
HALF: "pick" | "put"
PARTICLE: "up" | "down"
ADVERB: "quickly" | "slowly"
PATH: "to" | "from"
RELATION: "near" | "far_from" | "left_of" | "right_of"
COLOUR: {" | ".join(f'"{word}"' for word in COLOURS)}
NOUN: {" | ".join(f'"{word}"' for word in KINDS)}
%ignore " "
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="earley", lexer="basic", ambiguity="explicit")


class _Said(NamedTuple):
    """A reading so far: its meaning, how many it has named, and whom the last part was about."""

    meaning: Meaning
    named: int = 0
    who: tuple[int, ...] = ()

    def plus(self, *atoms: Atom) -> "_Said":
        return self._replace(meaning=self.meaning.plus(*atoms))

    def choosing(self, *choice: str) -> "_Said":
        return self._replace(meaning=self.meaning._replace(choices=(*self.meaning.choices, choice)))

    def another(self, *words: str | None) -> "_Said":
        fuller = self.plus(*(Atom(str(word), (self.named,)) for word in words if word))
        return fuller._replace(named=self.named + 1, who=(self.named,))


def readings(text: str) -> list[Meaning]:
    """Those that differ, with participants numbered as they are first named."""
    found = list(islice(_TOKEN.finditer(text.lower()), MOST_WORDS + 1))
    if not 0 < len(found) <= MOST_WORDS:
        raise InputError(f"A sentence must have from 1 to {MOST_WORDS} words.")
    words = [match.lastgroup or match.group() for match in found]

    def refuse(index: int, why: str) -> InputError:
        start, end = found[index].span() if index < len(found) else (len(text), len(text) + 1)
        return InputError(f"{why}\n  {text}\n  {' ' * start}{'^' * (end - start)}")

    for index, word in enumerate(words):
        if word not in _WORDS:
            known = [*(w for w in _WORDS if "_" not in w), *PAST.values()]
            guess = "".join(
                f" Did you mean {near!r}?" for near in get_close_matches(word, known, 1)
            )
            raise refuse(index, f"The word {word!r} is not known.{guess}")
        if word in ("up", "down") and {"up": "pick", "down": "put"}[word] not in words[:index]:
            raise refuse(index, f"{word!r} goes only with {'pick' if word == 'up' else 'put'!r}.")
    spelt = " ".join(words)
    try:
        tree = _parser().parse(spelt)
    except UnexpectedInput as error:
        at = error.pos_in_stream if error.pos_in_stream is not None else -1
        if at < 0:
            raise refuse(len(found), "The sentence stops too soon.") from None
        raise refuse(spelt[:at].count(" "), "The grammar has no place for this word.") from None

    distinct = {}
    for said in islice(_read(tree, _Said(Meaning(()))), 20 * MOST_READINGS):
        meaning = said.meaning._replace(subject=said.who[0])
        distinct.setdefault((frozenset(meaning.atoms), meaning.subject), meaning)
    if not distinct:
        raise refuse(
            words.index("it") if "it" in words else 0, "This stands for nothing that fits."
        )
    if len(distinct) > MOST_READINGS:
        raise InputError(
            f"The sentence is too large to solve: it has over {MOST_READINGS} readings."
        )
    return list(distinct.values())


def _read(tree: Any, said: _Said, agents: tuple[int, ...] = ()) -> Iterator[_Said]:
    """`agents` are those whose deed this is part of."""
    kind, parts = tree.data, tree.children
    match kind:
        case "_ambig":
            for part in parts:
                yield from _read(part, said, agents)
        case "clauses" | "deeds" | "both":
            for first in _read(parts[0], said, agents):
                rest = (
                    _read(Tree(kind, parts[1:]), first, agents)
                    if parts[1:]
                    else [first._replace(who=())]
                )
                yield from (r._replace(who=first.who + r.who * (kind == "both")) for r in rest)
        case "question":
            for asked in _read(parts[0], said, agents):
                yield asked._replace(meaning=asked.meaning._replace(is_question=True))
        case "named":
            yield said.another(*parts)
        case "pair":
            colour, one, other = [None, *parts][-3:]
            first = said.another(colour, one)
            for scope, shared in {"narrow": None, "wide": colour}.items():
                yield (
                    first.another(shared, other)
                    .choosing("colour", scope)
                    ._replace(who=(said.named, first.named))
                )
        case "it":
            people = {atom.who[0] for atom in said.meaning.atoms if atom.word == "person"}
            things = [who for who in range(said.named) if who not in {*people, *agents}]
            for who in things:
                yield said.choosing("it", "last" if who == things[-1] else "earlier")._replace(
                    who=(who,)
                )
        case "placed":
            for head in _read(parts[0], said, agents):
                yield from (
                    r.choosing("place", "noun") for r in _linked(head, head.who, *parts[1:])
                )
        case "active" | "doing" | "asking_who":
            for head in [said.another()] if kind == "asking_who" else _read(parts[0], said, agents):
                yield from (r._replace(who=head.who) for r in _read(parts[-1], head, head.who))
        case "deed":
            (phrase,) = (
                part for part in parts[:-1] if isinstance(part, Tree) and part.data != "verb"
            )
            for patient in _read(phrase, said, agents):
                yield from _acted(
                    patient, agents, patient.who, [p for p in parts if p is not phrase]
                )
        case "passive" | "undergoing" | "asking_what":
            agent, *act = (parts[2], parts[1], parts[3]) if kind == "passive" else parts[-2:]
            for head in (
                [said.another()] if kind == "asking_what" else _read(parts[0], said, agents)
            ):
                for doer in _read(agent, head, head.who):
                    yield from (
                        r._replace(who=head.who) for r in _acted(doer, doer.who, head.who, act)
                    )


def _linked(said: _Said, firsts: tuple[int, ...], word: Any, phrase: Any) -> Iterator[_Said]:
    for other in _read(phrase, said, firsts):
        pairs = [(one, two) for one in firsts for two in other.who]
        yield other.plus(*(Atom(word.replace("_", " "), pair) for pair in pairs))._replace(
            who=said.who
        )


def _flat(parts: list[Any]) -> Iterator[list[Any]]:
    """Each way of spelling out a verb and its details as words, and links to phrases."""
    if not parts:
        yield []
    elif getattr(parts[0], "data", None) == "_ambig":
        for part in parts[0].children:
            yield from _flat([part, *parts[1:]])
    elif getattr(parts[0], "data", "").startswith(("verb", "act", "details", "_")):
        yield from _flat([*parts[0].children, *parts[1:]])
    else:
        yield from ([parts[0], *rest] for rest in _flat(parts[1:]))


def _acted(said: _Said, agents: tuple, patients: tuple, parts: list[Any]) -> Iterator[_Said]:
    for flat in _flat(parts):
        words = [part for part in flat if not isinstance(part, Tree)]
        verb = " ".join(word for word in words if word.type != "ADVERB")
        adverb = next((str(word) for word in words if word.type == "ADVERB"), None)
        done = [said.plus(*(Atom(verb, (a, p), adverb) for a in agents for p in patients))]
        for link in (part for part in flat if isinstance(part, Tree)):
            done = [more for each in done for more in _linked(each, agents, *link.children)]
            done = [
                each.choosing("place", "verb") if link.data == "where" else each for each in done
            ]
        yield from (each._replace(who=agents) for each in done if verb in ENGLISH)


def sentence_for(meaning: Meaning) -> str:
    """Of a meaning with one verb, and perhaps colours, an adverb and a path."""

    def phrase(who: int) -> str:
        words = [atom.word for atom in meaning.atoms if atom.who == (who,)]
        return " ".join(["the", *sorted(words, key=lambda word: word in KINDS)])

    verb, *paths = (atom for atom in meaning.atoms if len(atom.who) == 2)
    words = [phrase(verb.who[0]), verb.adverb, PAST[verb.word], phrase(verb.who[1])]
    return " ".join(
        filter(None, [*words, *(f"{path.word} {phrase(path.who[1])}" for path in paths)])
    )
