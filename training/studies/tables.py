"""Reading tables as people save them, and writing names into tables."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import ParserWarning

from beliefgym.errors import InputError

from ...envs.documents import read_bytes

MAX_TABLE_BYTES = 200_000_000
_SEPARATORS = ",", ";", "\t", None
"""The last is any run of spaces."""
_GAPS = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
_COMMENT = re.compile(r"(?m)^[ \t]*#(?!\d).*")
_MOST_LINES_ABOVE = 100


def read_table(
    path: Path,
    numbers: Sequence[str],
    words: Sequence[str] = (),
    optional: Sequence[str] = (),
    skips_gaps: bool = False,
) -> pd.DataFrame:
    """The named columns, whatever the separator, the header's case, and the lines above it.

    `optional` are numbers too. A row that lacks a number is refused, unless `skips_gaps`.
    """
    *above, rest = _text_of(path).split("\n", _MOST_LINES_ABOVE)
    line, separator, names = _find_header(
        path, [*above, rest.partition("\n")[0]], [*words, *numbers]
    )
    numbers = [*numbers, *(name for name in optional if name in names)]
    wanted = [*words, *numbers]
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in wanted]:
        raise InputError(f"{path} has more than one column named {twice[0]}.")
    body = "\n".join([*above, rest][line + 1 :])
    # Left to pandas, a name such as NA would be a gap.
    gaps = {at: [""] if name in words else _GAPS for at, name in enumerate(names)}
    types = {names.index(name): str for name in words}
    table = _parse(path, body, separator, names=range(len(names)), dtype=types, na_values=gaps)
    table = table[[names.index(name) for name in wanted]].set_axis(wanted, axis=1)
    table = table[table.notna().any(axis=1)]
    if skips_gaps:
        needed = [name for name in wanted if name not in optional]
        if len(table) and (empty := [name for name in needed if table[name].isna().all()]):
            raise InputError(f"In {path}, the column {empty[0]} is empty.")
        table = table.dropna(subset=needed)
    if table.empty:
        raise InputError(f"{path} has no rows.")
    return pd.DataFrame(
        {name: table[name].fillna("").str.strip() for name in words}
        | {name: _as_numbers(path, table[name], separator, skips_gaps) for name in numbers}
    ).reset_index(drop=True)


def read_cells(path: Path, limit: int) -> pd.DataFrame:
    """A table whose columns are not known, as text, from its first full row on.

    Where commas do not part the columns, one in a number is made a decimal point.
    """
    lines = [line for line in _text_of(path, limit).split("\n") if line.strip(",; \t")]
    last = [line for line in lines[-50:] if not _COMMENT.match(line)] or [""]
    widths = {s: np.median([len(_cells(line, s)) for line in last]) for s in _SEPARATORS}
    separator = next((s for s in (";", "\t", ",") if widths[s] > 1), None)

    def filled(line: str) -> int:
        """The first cell counts even if it is blank, as it often is in a header."""
        return 1 + sum(map(bool, _cells(line, separator)[1:]))

    least = max(np.median([filled(line) for line in last]) / 2, 1)
    first = next((index for index, line in enumerate(lines) if filled(line) > least), None)
    if first is None:
        raise InputError(f"{path} holds no table of two columns or more.")
    while len(_cells(lines[-1], separator)) < 2:
        lines.pop()  # a note under the table
    text = "\n".join([lines[first].lstrip("# "), *lines[first + 1 :]])
    cells = _parse(path, text, separator, header=None, dtype=str).fillna("")
    cells = cells.apply(lambda column: column.str.strip())
    if separator != "," and "," in text:
        cells = cells.replace(r"^([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)$", r"\1.\2", regex=True)
    return cells.loc[:, (cells != "").any()]


def _parse(path: Path, text: str, separator: str | None, **how: Any) -> Any:
    """Lines that begin with # are comments, unless a digit follows."""
    rows = io.StringIO(_COMMENT.sub("", text) if "#" in text else text)
    how |= {"index_col": False, "skipinitialspace": True, "low_memory": False}
    how |= {"keep_default_na": False}
    try:
        with warnings.catch_warnings(action="error", category=ParserWarning):
            return pd.read_csv(rows, sep=separator or r"\s+", **how)
    except ParserWarning:
        raise InputError(f"{path} has a row with more cells than its header.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a table: {str(error).strip()}") from None


def _text_of(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as a UTF-8 CSV file.") from None


def _find_header(
    path: Path, lines: list[str], required: list[str]
) -> tuple[int, str | None, list[str]]:
    readings = [
        (index, separator, [name.strip("#\"' \t").lower() for name in _cells(line, separator)])
        for index, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    best = max(readings, key=lambda reading: len(set(required) & set(reading[2])))
    if missing := [name for name in required if name not in best[2]]:
        raise InputError(f"The header of {path} lacks the columns {', '.join(missing)}.")
    return best


def _cells(header: str, separator: str | None) -> list[str]:
    """NumPy writes a header as a comment."""
    header = header.lstrip("# ")[:100_000].replace("\0", "")
    if separator is None:
        return header.split()
    return next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])


def _as_numbers(path: Path, column: pd.Series, separator: str | None, has_gaps: bool) -> pd.Series:
    written = column
    if column.dtype.kind not in "iuf":
        column = column.astype(str).str.strip()
        # Where commas do not part the columns, they are decimal points.
        column = column if separator == "," else column.str.replace(",", ".")
    values = pd.Series(pd.to_numeric(column, errors="coerce"))
    if (is_bad := ~np.isfinite(values) & (written.notna() | (not has_gaps))).any():
        bad = written[is_bad].tolist()[0]
        raise InputError(f"{path} has {bad!r} for {column.name}, which is no number.")
    return values


def as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    is_number = name.lstrip("+-").replace(".", "", 1).isdigit()
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) and not is_number else name
