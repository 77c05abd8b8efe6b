"""Depth images, and objects' models as lists of points."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from beliefgym.errors import InputError

from ...world_models.depth.frames import Frame, Intrinsics, Points
from ..documents import read_bytes
from ..images import opened_image

MAX_PIXELS, MAX_MODEL_BYTES, MAX_MODELS = 25_000_000, 50_000_000, 50
MODEL_SUFFIXES = ".xyz", ".csv", ".txt", ".pts"
_NEAREST, _FARTHEST = 0.05, 50.0
"""The range of a frame's median depth, in metres, outside which its scale must be wrong."""
_KEPT_POINTS, _FEWEST_POINTS = 20_000, 50
_FIRST_ROW = re.compile(r"(?m)^[ \t]*(?:[-+]?[\d.][\d.eE+-]*[ \t]+){2}[-+]?[\d.]")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with opened_image(path, "depth image", MAX_PIXELS) as image:
        if not image.mode.startswith(("I", "F")):
            kind = "an 8-bit image" if image.mode in ("1", "L", "LA") else "a colour image"
            raise InputError(f"{path} is {kind}. Depth needs one channel of 16 bits.")
        yield image


def size_of_depth(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(path) as image:
        return image.size


def read_depth(path: Path, intrinsics: Intrinsics, units_a_metre: float) -> Frame:
    """Zero and 65,535 both mean no reading."""
    with _opened(path) as image:
        units = np.asarray(image, np.float32)
    is_read = (units > 0) & (units != 65535) & np.isfinite(units)
    depths = np.where(is_read, units / np.float32(units_a_metre), np.float32("nan"))
    some = depths[::7, ::7][is_read[::7, ::7]]
    if len(some) and not _NEAREST < (median := np.median(some)) < _FARTHEST:
        raise InputError(
            f"With --depth-scale {units_a_metre:g}, the median depth in {path} is {median:.3g} m. "
            "Give the units in a metre, such as 1000 for millimetres."
        )
    return Frame(depths, intrinsics)


def read_models(folder: Path) -> dict[str, Points]:
    """By each file's name, without its ending."""
    if not folder.is_dir():
        raise InputError(f"--models must be a folder, and {folder} is not.")
    paths = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in MODEL_SUFFIXES
        and not path.name.lower().startswith((".", "readme", "licen"))
    ]
    if not 1 <= len(paths) <= MAX_MODELS:
        raise InputError(
            f"{folder} must hold from 1 to {MAX_MODELS} point files "
            f"({', '.join(MODEL_SUFFIXES)}), and has {len(paths)}."
        )
    names = [path.stem for path in paths]
    for path in paths:
        if names.count(path.stem) > 1:
            raise InputError(f"The name of the model {path} is taken. Rename it.")
    return {path.stem: read_points(path) for path in paths}


def read_points(path: Path) -> Points:
    """In metres, from the columns called x, y and z, or else the first three."""
    text = read_bytes(path, MAX_MODEL_BYTES).decode("utf-8-sig", "replace")
    # Where commas do not part the columns, they are decimal points.
    has_decimal_commas = re.search(r"\d,\d+[ \t;]+[-+]?\d+,\d", text[:10_000])
    spaced = {",": "." if has_decimal_commas else " ", ";": " ", '"': " ", "\r": "\n"}
    text = text.translate(str.maketrans(spaced))
    if not (first := _FIRST_ROW.search(text)):
        raise InputError(f"{path} has no line of three numbers: x, y and z in metres.")
    above, rows = text[: first.start()], text[first.start() :]
    columns = _columns(above.rstrip().rpartition("\n")[2], rows.partition("\n")[0])
    try:
        points = np.loadtxt(io.StringIO(rows), usecols=columns, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} is not a list of points: {error}") from None
    if len(points) < _FEWEST_POINTS or not np.isfinite(points).all():
        raise InputError(f"{path} must have at least {_FEWEST_POINTS} points, all finite.")
    if not 0.01 <= (size := np.ptp(points, 0).max()) <= 1.5 or np.abs(points).max() > 100:
        raise InputError(
            f"The model in {path} is {size:.3g} across. It must be in metres, from 0.01 to 1.5, "
            "and within 100 of its origin."
        )
    return np.random.default_rng(0).permutation(points)[:_KEPT_POINTS]


def _columns(header: str, first_row: str) -> list[int]:
    names = re.findall(r"[^\s#/]+", header.lower())
    # pandas and R give the column of row numbers no name.
    names = [""] * (header[:1].isspace() and len(names) < len(first_row.split())) + names
    is_named = len(names) == len(first_row.split()) and {*"xyz"} <= {*names}
    return [names.index(axis) for axis in "xyz"] if is_named else [0, 1, 2]
