"""Maps in the form of ROS's map_server: a YAML file and the image that it names."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from jaxtyping import Float
from PIL import Image

from beliefgym.errors import InputError, require_choice

from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FREE, MAX_CELLS, OCCUPIED, UNKNOWN, FloorPlan
from ..documents import read_fields
from ..images import opened_image

_GREY = {FREE: 254, OCCUPIED: 0, UNKNOWN: 205}


def read_map(path: Path) -> FloorPlan:
    """Read a map. A pixel between the two thresholds, or a transparent one, is unknown."""
    required = ("image", "resolution", "origin", "occupied_thresh", "free_thresh")
    fields = read_fields(path, required, "Give the map's YAML file, which names the image.")

    def number(name: str, value: Any) -> float:
        try:
            if np.isfinite(parsed := float(value)):
                return parsed
        except (TypeError, ValueError):
            pass
        raise InputError(f"{path}: {name} must be a number, not {value!r}.")

    resolution, occupied_above, free_below = (
        number(name, fields[name]) for name in ("resolution", "occupied_thresh", "free_thresh")
    )
    if not 0.001 <= resolution <= 10:
        raise InputError(
            f"{path}: resolution must be 0.001 to 10 metres a pixel, not {resolution}."
        )
    if not 0 <= free_below <= occupied_above <= 1:
        raise InputError(f"{path}: thresholds must obey 0 <= free_thresh <= occupied_thresh <= 1.")
    if not isinstance(fields["origin"], list) or len(fields["origin"]) != 3:
        raise InputError(f"{path}: origin must be [x, y, yaw], not {fields['origin']!r}.")
    origin = Pose(*(number("origin", value) for value in fields["origin"]))
    mode = str(fields.get("mode", "trinary")).lower()
    require_choice(f"mode in {path}", mode, ["trinary", "scale", "raw"])

    grey, is_opaque = _read_image(path.parent / str(fields["image"]))
    if mode == "raw":
        occupancy, is_opaque = grey / 100, is_opaque & (grey <= 100)
    else:
        occupancy = grey / 255 if number("negate", fields.get("negate", 0)) else 1 - grey / 255
    cells = np.full(grey.shape, UNKNOWN, np.int8)
    cells[is_opaque & (occupancy <= free_below)] = FREE
    cells[is_opaque & (occupancy >= occupied_above)] = OCCUPIED
    for kind, value in (("free", FREE), ("occupied", OCCUPIED)):
        if not (cells == value).any():
            raise InputError(f"{path}: no pixel is {kind}. Check negate and the two thresholds.")
    return FloorPlan(cells[::-1].copy(), resolution, origin)


def write_map(plan: FloorPlan, path: Path) -> None:
    """Write `path` and a PGM image beside it, which `read_map` reads back unchanged."""
    grey = np.zeros(plan.cells.shape, np.uint8)
    for value, shade in _GREY.items():
        grey[plan.cells == value] = shade
    image = path.with_suffix(".pgm")
    Image.fromarray(grey[::-1]).save(image)
    fields = {
        "image": image.name,
        "mode": "trinary",
        "resolution": float(plan.resolution),
        "origin": [float(value) for value in plan.origin],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    path.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None), "utf-8")


def _read_image(path: Path) -> tuple[Float[np.ndarray, "rows columns"], np.ndarray]:
    """Grey levels from 0 to 255, with colours averaged, and which pixels are opaque."""
    with opened_image(path, "map's image", MAX_CELLS) as image:
        if image.mode.startswith("I"):
            grey = np.asarray(image, np.float32) / 257
            return grey, np.ones(grey.shape, bool)
        pixels = np.asarray(image.convert("RGBA"))
    return pixels[..., :3].mean(-1, dtype=np.float32), pixels[..., 3] == 255
