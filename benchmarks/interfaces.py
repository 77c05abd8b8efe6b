"""Every world and agent through each interface, at the usual size and at about ten times it.

Each case runs in a fresh process twice: with an empty compilation cache, and then with a warm one.

python benchmarks/interfaces.py [WORLD...] [--only REGEX] [--data DIR] [--out times.csv]
"""

import csv
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import tyro
from flax import nnx

import beliefgym
from beliefgym.agents.ppo import PolicyNetwork
from beliefgym.agents.weights import save_weights
from beliefgym.envs import make_task
from beliefgym.envs.planar.plans import offices
from beliefgym.envs.planar.rosmap import write_map
from beliefgym.training.outputs import describe_hardware
from beliefgym.world_models.planar.plan import FREE, FloorPlan

SECONDS = 2.0
"""For which a rate is measured."""
TENFOLD_BUDGETS = {
    "localize": 40_000,
    "food-truck": 2560,
    "food-truck-observer": 2560,
    "slam-room": 640,
    "tower": 1600,
    "jenga": 20_480,
    "drone": 640,
    "tabletop": 3840,
    "fetch": 16,
    "tufa": 80,
}
"""Of `bayes`. That of `fetch` is the most that it takes; food trucks are usually exact."""
LARGE_WORLDS = {
    "slam-room": {"rooms": 13},
    "food-truck": {"size": 38},
    "food-truck-observer": {"size": 38},
    "jenga": {"layers": 24},
}
"""Ten times the area, or the tallest tower."""


class Case(NamedTuple):
    name: str
    workload: str
    arguments: tuple[Any, ...]
    options: dict[str, Any] = {}  # noqa: RUF012


def agent_cases(world: beliefgym.World, folder: Path) -> Iterator[Case]:
    name = world.name
    for agent in (None, *world.agents):
        making = {"weights": str(untrained_ppo(world, folder))} if agent == "ppo" else {}
        who, count = agent or "no agent", 4 if agent else 100
        yield Case(f"Gymnasium, {who}", "single", (name, agent, making))
        for interface, workload in (("vector", "vector"), ("pure JAX", "pure")):
            for envs in (count, 10 * count) if agent in (None, "bayes", "amortized") else (count,):
                arguments = name, agent, making, envs
                yield Case(f"{interface}, {who}, {envs} envs", workload, arguments)
    if budget := TENFOLD_BUDGETS.get(name):
        arguments = name, "bayes", {"budget": budget}
        yield Case(f"Gymnasium, bayes, budget {budget}", "single", arguments)
    larger = {"map": str(ten_floors(folder))} if name == "localize" else LARGE_WORLDS.get(name)
    for agent in (None, "bayes") if larger else ():
        what = f"Gymnasium, {agent or 'no agent'}, large world"
        yield Case(what, "single", (name, agent, {}), larger)


def ten_floors(folder: Path) -> Path:
    """The default floor ten times over, along one corridor."""
    floor = offices()
    cells, middle = np.tile(floor.cells, 10), len(floor.cells) // 2
    cells[middle - 16 : middle + 16, 4:-4] = FREE
    write_map(FloorPlan(cells, floor.resolution), folder / "floors.yaml")
    return folder / "floors.yaml"


def untrained_ppo(world: beliefgym.World, folder: Path) -> Path:
    """A policy takes the same time whatever it has learnt."""
    task, path = make_task(world.name), folder / f"{world.name}.safetensors"
    network = PolicyNetwork(task, nnx.Rngs(0))
    save_weights(path, network, world.gym_id, task.settings, {"agent": "ppo"})
    return path


def command_cases(world: beliefgym.World, folder: Path, data: Path | None) -> Iterator[Case]:
    def case(what: str, *words: object) -> Case:
        return Case(f"command, {what}", "command", tuple(map(str, words)))

    name = world.name
    yield Case("command, play, first frame", "first_frame", (name,))
    watch = "--agent", "bayes", "--steps", 1, "--record", "first.png"
    yield case("play, first step of bayes", "play", name, *watch)
    yield case("bench --quick", "bench", name, "--quick")
    for episodes in (100, 1000):
        how_many = "--episodes", episodes, "--steps", 3
        yield case(f"simulate, {episodes} episodes", "simulate", name, *how_many)
    if "tower" in world.infer:
        for blocks in (10, 100):
            yield case(f"infer tower, {blocks} blocks", "infer", "tower", walls(blocks, folder))
    if data and "slam" in world.infer:
        for laps in (1, 10):
            log = intel_log(data, laps, folder)
            yield case(f"infer slam, {910 * laps} scans", "infer", "slam", log)
    if data and "localize" in world.infer:
        once = "infer", "slam", intel_log(data, 1, folder), "--out", folder / "mapped"
        subprocess.run([sys.executable, "-m", "beliefgym", *once], check=True, capture_output=True)
        for laps in (1, 10):
            given = intel_log(data, laps, folder), "--map", folder / "mapped" / "map.yaml"
            yield case(f"infer localize, {910 * laps} scans", "infer", "localize", *given)


def walls(blocks: int, folder: Path) -> Path:
    """Eight scenes of a wall that is five bricks high, laid a little carelessly."""
    rng, path = np.random.default_rng(0), folder / f"walls-{blocks}.jsonl"
    place, course = np.divmod(np.arange(blocks), 5)
    scenes = []
    for number in range(8):
        x = 0.26 * place + 0.06 * (course % 2) + rng.uniform(-0.02, 0.02, blocks)
        scene = {
            "id": number,
            "half_sizes": [[0.1, 0.05, 0.03]] * blocks,
            "positions": np.stack([x, 0 * x, 0.03 + 0.06 * course], 1).tolist(),
            "quaternions": [[1, 0, 0, 0]] * blocks,
            "masses": [1] * blocks,
            "friction": 0.8,
        }
        scenes.append(json.dumps(scene))
    path.write_text("\n".join(scenes))
    return path


def intel_log(data: Path, laps: int, folder: Path) -> Path:
    """The robot's drive through the Intel lab, forwards and backwards by turns."""
    packed = (data / "slam-intel-lab" / "intel-keyframes-odometry.clf.gz").read_bytes()
    scans = [line.split()[:-3] for line in gzip.decompress(packed).decode().splitlines()]
    driven = (scan for lap in range(laps) for scan in scans[:: (-1) ** lap])
    path = folder / f"intel-{laps}.log"
    path.write_text("".join(f"{' '.join(s)} {t} host {t}\n" for t, s in enumerate(driven, 1)))
    return path


def in_a_fresh_process(case: Case, cache: str, seconds: float) -> tuple[float, float | None, float]:
    """The seconds from its start until it is under way, its steps a second, and its gigabytes."""
    variables = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "SDL_VIDEODRIVER": "dummy",
    }
    script = Path(__file__).resolve().with_name("workloads.py")
    command = [sys.executable, script, json.dumps([*case[1:], seconds])]
    with tempfile.TemporaryDirectory() as folder:
        started = time.time()
        printed = subprocess.check_output(command, env=variables, cwd=folder)
    ready, rate, gigabytes = json.loads(printed)
    return ready - started, rate, gigabytes


def time_case(case: Case) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        cold, _, cold_peak = in_a_fresh_process(case, cache, 0)
        warm, rate, warm_peak = in_a_fresh_process(case, cache, SECONDS)
    figures = {"rate": rate, "cold": cold, "warm": warm, "gigabytes": max(cold_peak, warm_peak)}
    return {name: value and float(f"{value:.3g}") for name, value in figures.items()}


def main(
    worlds: Annotated[tuple[str, ...], tyro.conf.Positional] = (),
    only: str = "",
    data: Path | None = None,
    out: Path = Path(os.devnull),
) -> None:
    """`only` is a regular expression for the cases' names. Rows are added to the table `out`."""
    print(describe_hardware(), f"\n{'':44}{'steps/s':>10}{'cold s':>8}{'warm s':>8}{'GB':>6}")
    with tempfile.TemporaryDirectory() as name, out.open("a", buffering=1, newline="") as file:
        folder, table = Path(name), csv.writer(file)
        for world in map(beliefgym.find_world, worlds) if worlds else beliefgym.worlds():
            print(world.name)
            cases = *agent_cases(world, folder), *command_cases(world, folder, data)
            for case in (case for case in cases if re.search(only, case.name)):
                rate, cold, warm, gigabytes = time_case(case).values()
                table.writerow([world.name, case.name, rate, cold, warm, gigabytes])
                steps = f"{rate:,.{int(rate < 100)}f}" if rate else ""
                print(
                    f"  {case.name:42}{steps:>10}{cold:8.1f}{warm:8.1f}{gigabytes:6.2f}", flush=True
                )


if __name__ == "__main__":
    tyro.cli(main)
