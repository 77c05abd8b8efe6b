"""Reading a study's folder, and writing names into tables."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from beliefgym.errors import InputError

from ..study import study_file


def read_table(
    folder: Path,
    name: str,
    numbers: Sequence[str],
    words: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a table, whatever its separator and the case of its header."""
    path = study_file(folder, name)
    try:
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", dtype=str)
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a UTF-8 table with one header row: {error}") from None
    table = table.rename(columns=lambda column: column.strip().lower()).dropna(how="all")
    if missing := [column for column in (*words, *numbers) if column not in table]:
        raise InputError(f"The first row of {path} lacks the columns {', '.join(missing)}.")
    if table.empty:
        raise InputError(f"{path} has no rows.")
    numbers = [*numbers, *(column for column in optional if column in table)]
    table = table[[*words, *numbers]].apply(lambda column: column.str.strip())
    for column in numbers:
        values = np.asarray(pd.to_numeric(table[column], errors="coerce"))
        if (is_bad := ~np.isfinite(values)).any():
            raise InputError(
                f"{path} has {table[column][is_bad].iloc[0]!r} for {column}, which is no number."
            )
        table[column] = values
    return pd.DataFrame(table).reset_index(drop=True)


def as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    is_number = name.lstrip("+-").replace(".", "", 1).isdigit()
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) and not is_number else name
