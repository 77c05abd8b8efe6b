"""A user's own campus and walk, from a YAML file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from beliefgym.errors import InputError, require_choice

from ...world_models.campus.layout import ACTION_NAMES, EAT, OFFSETS
from ..campus.maps import ANY, KIND_NAMES, TextMap, default_kinds, parse_map
from ..documents import read_fields

MAX_STEPS = 2000
_FIELDS = ("map", "path", "kinds", "eats")
_MOVES = {name: move for move, name in enumerate(ACTION_NAMES)}
_MOVES |= {
    "left": _MOVES["west"],
    "right": _MOVES["east"],
    "down": _MOVES["south"],
    "up": _MOVES["north"],
}


class Observed(NamedTuple):
    campus: TextMap
    names: tuple[str, ...]
    moves: Int[np.ndarray, " steps"]


def read_walk(path: Path) -> Observed:
    fields = read_fields(path, _FIELDS[:2], "It needs a map, after `map: |`, and a path.")
    try:
        return _observed(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def moves_along(cells: Any, walls: Bool[np.ndarray, "height width"]) -> Int[np.ndarray, " steps"]:
    """The move from each `[x, y]` to the next. Steps are numbered from 1."""
    moves = []
    for step, cell in enumerate(cells):
        x, y = _cell(cell)
        where = f"Step {step} of the path goes" if step else "The path starts"
        if not (0 <= x < walls.shape[1] and 0 <= y < walls.shape[0]):
            raise InputError(f"{where} off the map, at [{x}, {y}].")
        if walls[y, x]:
            raise InputError(f"{where} into a building, at [{x}, {y}].")
        if step:
            is_move = (np.subtract(cell, cells[step - 1]) == OFFSETS).all(1)
            if not is_move.any():
                raise InputError(
                    f"{where} from {cells[step - 1]} to {cell}, which is not beside it."
                )
            moves.append(is_move.argmax())
    return np.array(moves, np.int32)


def _observed(fields: dict[str, Any]) -> Observed:
    for name in fields:
        require_choice("field", name, _FIELDS)
    text, steps, eats = fields["map"], fields["path"], fields.get("eats", False)
    text = "\n".join(text) if _are_words(text) else text
    steps = steps.replace(",", " ").split() if isinstance(steps, str) else steps
    # Without the bar, YAML joins the rows with spaces.
    if not isinstance(text, str) or ("\n" not in text.strip() and len(text.split()) > 1):
        raise InputError("map must be rows of text. Begin it with `map: |`, and indent the rows.")
    if not isinstance(steps, list) or not 1 <= len(steps) <= MAX_STEPS:
        raise InputError(f"path must hold from 1 to {MAX_STEPS:,} moves, or cells as [x, y].")
    if not isinstance(eats, bool):
        raise InputError(f"eats must be true or false, not {eats!r}.")

    names = _kind_names(fields["kinds"]) if "kinds" in fields else KIND_NAMES[: default_kinds(text)]
    campus = parse_map(text, names, None if _are_words(steps) else _cell(steps[0]))
    if (campus.trucks == ANY).any():
        raise InputError(
            "The map has a ?. Give the initial of the truck that is there, or _ for none."
        )
    if _are_words(steps):
        steps, ends_in_meal = _cells_after(campus.start, [step.lower() for step in steps])
        eats |= ends_in_meal
    elif steps[0] != campus.start.tolist():
        raise InputError(f"The path starts at {steps[0]}, and the @ is at {campus.start.tolist()}.")
    moves = np.append(moves_along(steps, campus.walls), [EAT][:eats]).astype(np.int32)
    if eats and steps[-1] not in campus.spots[campus.trucks < len(names)].tolist():
        raise InputError(f"The path ends in a meal at {steps[-1]}, where there is no truck.")
    return Observed(campus, names, moves)


def _cells_after(start: Int[np.ndarray, "2"], words: list[str]) -> tuple[list[list[int]], bool]:
    """The cells of a walk given as moves, and whether it ends in a meal."""
    for step, word in enumerate(words, 1):
        require_choice(f"move in step {step} of the path:", word, _MOVES)
        if word == "eat" and step < len(words):
            raise InputError(f"Step {step} of the path is a meal, which must be the last.")
    offsets = [OFFSETS[_MOVES[word]] for word in words if word != "eat"]
    return np.cumsum([start, *offsets], 0).tolist(), words[-1] == "eat"


def _kind_names(names: Any) -> tuple[str, ...]:
    if not _are_words(names) or not 2 <= len(names) <= len(KIND_NAMES):
        raise InputError(f"kinds must be a list of 2 to {len(KIND_NAMES)} names.")
    initials = {name[:1].upper() for name in names if name[:1].isalpha()}
    if len(initials) < len(names):
        raise InputError(
            "Each of the kinds must begin with a letter of its own, for the map to use."
        )
    if "nothing" in names:
        raise InputError("`nothing` is not a kind. Mark an empty spot with _.")
    return tuple(names)


def _are_words(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, str) for item in items)


def _cell(cell: Any) -> list[int]:
    if not (
        isinstance(cell, list)
        and len(cell) == 2
        and all(type(n) is int and abs(n) < 10**6 for n in cell)
    ):
        raise InputError(f"A cell of the path must be two whole numbers, as [x, y], not {cell!r}.")
    return cell
