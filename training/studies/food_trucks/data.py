"""The study's scenarios and people's mean judgments, from a folder."""

import json
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from beliefgym.errors import InputError, require_integer

from ....envs.food_truck_observer.walks import moves_along
from ....world_models.campus.layout import EAT, Campus
from ..study import study_file
from ..tables import read_table

KINDS = ("K", "L", "M")
FAR_CONTENTS = ("L", "M", "none")
DESIRES = [f"desire_{kind}" for kind in KINDS]
BELIEFS = [f"belief_{content}" for content in FAR_CONTENTS]
RATINGS = DESIRES + BELIEFS


class Scenario(NamedTuple):
    number: int
    group: str
    is_excluded: bool
    layout: str
    trucks: Int[np.ndarray, "2"]
    """Near and far, by the order of `KINDS` and then none."""
    start: Int[np.ndarray, "2"]
    moves: Int[np.ndarray, " steps"]


class Experiment(NamedTuple):
    layouts: dict[str, Campus]
    scenarios: list[Scenario]
    people: Float[np.ndarray, "scenarios ratings"]

    @property
    def is_kept(self) -> np.ndarray:
        return np.array([not scenario.is_excluded for scenario in self.scenarios])


def read_experiment(folder: Path) -> Experiment:
    scenario_file = study_file(folder, "scenarios.json")
    means_file = study_file(folder, "human_means.csv")
    try:
        document = json.loads(scenario_file.read_bytes())
        require_integer("the number of layouts", len(document["layouts"]), 1, 20)
        require_integer("the number of scenarios", len(document["scenarios"]), 1, 500)
        layouts = {name: _campus(document, layout) for name, layout in document["layouts"].items()}
        scenarios = [_scenario(entry, layouts[entry["layout"]]) for entry in document["scenarios"]]
    except KeyError as error:
        raise InputError(f"{scenario_file} lacks {error}.") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise InputError(f"{scenario_file} is not the study's scenarios: {error}") from None
    if len({scenario.group for scenario in scenarios if not scenario.is_excluded}) < 3:
        raise InputError(f"{scenario_file} must have scenarios of three groups or more.")
    people = read_ratings(means_file, [scenario.number for scenario in scenarios])
    return Experiment(layouts, scenarios, people)


def read_ratings(path: Path, numbers: list[int]) -> Float[np.ndarray, "scenarios ratings"]:
    """The six ratings of each numbered scenario, from a table with a row for each."""
    table = read_table(path, ["scenario", *map(str.lower, RATINGS)], skips_gaps=True)
    if table["scenario"].duplicated().any():
        raise InputError(f"{path} rates a scenario twice.")
    ratings = table.set_index("scenario").reindex(numbers).to_numpy(float)
    for number in np.array(numbers)[~np.isfinite(ratings).all(1)]:
        raise InputError(f"{path} lacks a rating of scenario {number}.")
    return ratings


def _campus(document: dict, layout: dict) -> Campus:
    spots = [document[name]["cell"] for name in ("near_spot", "far_spot")]
    for axis, name in enumerate(("width", "height")):
        require_integer(name, document[name], 1, 32)
        for cell in (*spots, *layout["walls"]):
            require_integer(f"a cell's {'xy'[axis]}", cell[axis], 0, document[name] - 1)
    far_sight = np.array(layout["p_see_far_spot_by_y_then_x"], float)
    walls = np.zeros((document["height"], document["width"]), bool)
    for x, y in layout["walls"]:
        walls[y, x] = True
    sight = np.stack([np.ones(walls.shape), far_sight])
    return Campus(jnp.asarray(walls), jnp.array(spots, jnp.int32), jnp.asarray(sight, float))


def _scenario(entry: dict, campus: Campus) -> Scenario:
    moves = moves_along(entry["path"], np.asarray(campus.walls))
    return Scenario(
        int(entry["id"]),
        str(entry["group"]),
        bool(entry["excluded"]),
        entry["layout"],
        np.array([0, 1 + FAR_CONTENTS.index(entry["far_spot"])], np.int32),
        np.array(entry["path"][0], np.int32),
        np.append(moves, [EAT][: bool(entry["complete"])]).astype(np.int32),
    )
