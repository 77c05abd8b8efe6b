"""The flat piles of bricks of Zhou and others (2023), and what would fall without one brick."""

import json
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from beliefgym.errors import InputError

from ....world_models.blocks import Boxes, Forces, Outcome, join, make_boxes, simulate, table
from ....world_models.blocks.intuition import misjudged
from ....world_models.blocks.overlap import resting_on
from ....world_models.trees import take
from ..study import study_file

_FRICTION, _DRAG, _SECONDS = 0.6, 1.0, 4.0
_DEPTH = 1.5
"""Of a brick, in lengths to each side of the picture's plane: so deep that nothing leaves it."""
_VIGOUR_SPREAD = 0.5
"""Some imagine a rougher removal than others: the spread of the logarithm of the noise."""
_SKIN = 0.0025
"""Half the gap that the authors' engine leaves between bodies at rest."""
_MOST_BRICKS, _MOST_PILES = 100, 1000


class Piles(NamedTuple):
    trials: list[tuple[int, int]]
    """Each pile's experiment and trial."""
    bricks: Int[np.ndarray, "piles boxes"]
    """The id of the brick in each slot, or -1. The last slot is the table."""
    scenes: Boxes
    """With the black brick taken out."""
    is_above: Bool[np.ndarray, "piles boxes"]
    """The brick lay on the black one, directly or through others."""


class Noise(NamedTuple):
    """What is done to the bricks that lay on the black one. The rest are left where they are."""

    shift: float
    """The standard deviation of a brick's sideways place, in the study's units of length."""
    toss: float
    """The mean speed at which they are thrown, as if the black brick were pulled out upwards."""
    slant: float
    """The most degrees by which the throw departs from straight up."""


class Chances(NamedTuple):
    off_table: Float[np.ndarray, "piles boxes"]
    tumbled: Float[np.ndarray, "piles boxes"]
    """Off the table or not."""


def read_piles(folder: Path) -> Piles:
    path = study_file(folder, "towers.json")
    try:
        document = json.loads(path.read_bytes())
        towers, length = document["towers"], float(document["brick_width"])
        halves = [length / 2, _DEPTH * length, float(document["brick_height"]) / 2]
        slots = max(len(tower["bricks"]) for tower in towers)
        if slots > _MOST_BRICKS or len(towers) > _MOST_PILES:
            raise ValueError(f"the limits are {_MOST_PILES} piles of {_MOST_BRICKS} bricks")
        rows = np.full((len(towers), slots + 1, 4), -1.0)
        for row, tower in zip(rows, towers, strict=True):
            row[: len(tower["bricks"])] = [
                [b["id"], b["x"], b["y"], b["angle"]] for b in tower["bricks"]
            ]
        trials = [(int(tower["experiment"]), int(tower["trial"])) for tower in towers]
        is_black = rows[..., 0] == np.array([[int(tower["black"])] for tower in towers])
        support = table(float(document["table_width"]) / 2, 3 * _DEPTH * length, _FRICTION)
        if not (np.isfinite(rows).all() and min(halves) > 0 and is_black.any(1).all()):
            raise ValueError(
                "a number is not finite, a size is not positive, or a black brick is missing"
            )
    except KeyError as error:
        raise InputError(f"{path} lacks {error}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not the study's file of towers: {error}.") from None

    def scene(row: Float[np.ndarray, "boxes 4"]) -> Boxes:
        name, x, height, angle = row[:-1].T
        turns = np.stack([np.cos(angle / 2), 0 * x, -np.sin(angle / 2), 0 * x], 1)
        places = np.stack([x, 0 * x, height], 1)
        return join(make_boxes(halves, places, turns, name >= 0, _FRICTION), support)

    given = jax.tree.map(lambda *leaves: np.stack(leaves), *map(scene, rows))
    given = given.replace(half_sizes=given.half_sizes + np.float32(_SKIN))
    is_above = np.asarray(jax.jit(jax.vmap(resting_on))(given, is_black))
    return Piles(
        trials, rows[..., 0].astype(int), jax.device_get(given.without(is_black)), is_above
    )


def fall_chances(
    piles: Piles,
    chosen: Int[np.ndarray, " piles"],
    noise: Noise,
    samples: int,
    rng: np.random.Generator,
) -> Chances:
    scenes, is_above = take((piles.scenes, piles.is_above), chosen.repeat(samples))
    vigour = is_above * rng.lognormal(0, _VIGOUR_SPREAD, (len(is_above), 1))
    scenes = misjudged(scenes, (noise.shift * vigour)[..., None] * [1, 0], rng)
    slant = np.radians(noise.slant) * rng.uniform(-1, 1, (len(is_above), 1))
    speeds = noise.toss * vigour * rng.gamma(5, 1 / 5, is_above.shape)
    velocities = speeds[..., None] * np.stack([np.sin(slant), 0 * slant, np.cos(slant)], -1)
    scenes = scenes.replace(velocities=velocities.astype(np.float32))
    outcome = Outcome(scenes, simulate(scenes, _SECONDS, Forces(drag=_DRAG)))
    events = outcome.is_below(), outcome.has_fallen
    return Chances(*(np.reshape(event, (len(chosen), samples, -1)).mean(1) for event in events))
