"""Detections in MOTChallenge's form, with a class column, in the units that words are made for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefgym.errors import InputError

from ...world_models.fetch.detections import Detections
from ...world_models.fetch.words import COLOURS, KINDS, SIZES
from .tables import read_cells

MAX_BYTES, MAX_FRAMES, KEPT_A_FRAME = 50_000_000, 3000, 32
"""The frames are counted at ten a second."""
_COLUMNS = {
    "frame": (0, "frame", "frame_id"),
    "left": (2, "bb_left", "left", "x"),
    "top": (3, "bb_top", "top", "y"),
    "width": (4, "bb_width", "width", "w"),
    "height": (5, "bb_height", "height", "h"),
    "confidence": (6, "conf", "confidence", "score"),
    "class": (7, "class", "label", "class_name", "class_id"),
    "colour": (None, "colour", "color"),
}
"""Each one's place in a file with no header, and its names in one that has."""
_ALSO_CALLED = {
    **dict.fromkeys(("pedestrian", "man", "woman", "human"), "person"),
    **dict.fromkeys(("backpack", "handbag", "suitcase"), "bag"),
    "sports ball": "ball",
    "dining table": "table",
}


class Boxes(NamedTuple):
    table: pd.DataFrame
    """With the columns above, and each class and colour as an index, or -1."""
    unit: float
    """A person's height, in pixels."""

    def detections(self, stride: int) -> tuple[Detections, np.ndarray]:
        """From the first frame with detections in each `stride`; and those frames' numbers."""
        table: Any = self.table.sort_values("confidence", ascending=False, kind="stable")
        numbers = np.arange(table["frame"].min(), table["frame"].max() + 1, stride)
        spells = (table["frame"] - numbers[0]) // stride
        table = table[table["frame"] == table["frame"].groupby(spells).transform("min")]
        table = table.assign(slot=table.groupby("frame").cumcount()).query(f"slot < {KEPT_A_FRAME}")
        shape = len(numbers), max(table["slot"].max() + 1, 4)
        at = ((table["frame"] - numbers[0]) // stride).to_numpy(int), table["slot"].to_numpy()

        def laid(values: Any, kind: type) -> Any:
            array = np.zeros((*shape, *np.shape(values)[1:]), kind)
            array[at] = values
            return array

        feet = np.stack([table["left"] + table["width"] / 2, -table["top"] - table["height"]], 1)
        floats = (laid(part, np.float32) for part in (feet / self.unit, table["confidence"]))
        return Detections(
            *floats, *(laid(table[name], np.int32) for name in ("class", "colour"))
        ), numbers


def read_boxes(path: Path, classes: Mapping[str, str]) -> Boxes:
    """`classes` renames those in the file. Its ids are not read: the tracker makes its own."""
    cells = _named(path, read_cells(path, MAX_BYTES).apply(lambda column: column.str.lower()))  # type: ignore[arg-type]
    table: Any = cells[list(_COLUMNS)[:6]].apply(pd.to_numeric, errors="coerce")
    is_bad = ~(table.abs() < 1e9)
    is_bad[["width", "height"]] |= table[["width", "height"]] <= 0
    is_bad["frame"] |= table["frame"] % 1 != 0
    for row, column in np.argwhere(is_bad.to_numpy())[:1]:
        name = table.columns[column]
        raise InputError(
            f"Detection {row + 1} of {path} has {cells[name].iloc[row]!r} for its {name}."
        )
    names: Any = (
        cells["class"]
        .str.replace(r"\.0*$", "", regex=True)
        .map(lambda name: classes.get(name, name))
        .replace(_ALSO_CALLED)
    )
    table["class"], table["colour"] = (
        pd.Index(known).get_indexer(column)
        for known, column in ((KINDS, names), (COLOURS, cells["colour"]))
    )
    known = table[table["class"] >= 0]
    if known.empty:
        raise InputError(
            f"None of the classes in {path} ({', '.join(names.unique()[:8]):.100}) is one of "
            f"{', '.join(KINDS)}. Name them, as in --classes 1=person 2=bag."
        )
    # Detectors score on scales of their own, and some write -1 for no score.
    table["confidence"] = (table["confidence"] / max(table["confidence"].max(), 1)).clip(0.3, 1)
    people = known[known["class"] == 0]
    gauge = people if len(people) > len(known) / 10 else known
    return Boxes(table, float(np.median(gauge["height"] / SIZES[gauge["class"], 1])))


def _named(path: Path, cells: Any) -> Any:
    # A blank column, as of ids, still counts where columns go by their places.
    cells = cells.reindex(columns=range(cells.columns[0], cells.columns[-1] + 1), fill_value="")
    header = list(cells.iloc[0])
    if "frame" in header or "frame_id" in header:
        cells = cells[1:]
        places = {
            name: next((header.index(each) for each in known[1:] if each in header), None)
            for name, known in _COLUMNS.items()
        }
    else:
        places = {name: known[0] for name, known in _COLUMNS.items()}
        later = range(6, len(header))
        words = [at for at in later if cells.iloc[:, at].str.contains("[a-df-z]").any()]
        # The ten columns of a detection file end in three that are unused, and a class comes after.
        is_unused = len(header) > 7 and cells.iloc[:, 7].str.fullmatch(r"-1(\.0*)?").all()  # type: ignore[union-attr]
        places["class"], places["colour"] = [*(words or [10 if is_unused else 7]), None][:2]
    places = {name: at for name, at in places.items() if at is not None and at < len(header)}
    if missing := [name for name in _COLUMNS if name not in {*places, "confidence", "colour"}]:
        raise InputError(
            f"{path} has no column for {', '.join(missing)}. A row must be frame, id, bb_left, "
            "bb_top, bb_width, bb_height, conf, class."
        )
    if cells.empty:
        raise InputError(f"{path} has no detections.")
    named = {name: cells.iloc[:, at] for name, at in places.items()}
    return pd.DataFrame({"confidence": "1", "colour": ""} | named)
