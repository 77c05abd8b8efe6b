# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "ir-sim==2.12.0"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Single-env steps beside ir-sim's, on the same plan with the same beams.

uv run --script benchmarks/peer_irsim.py PATH/TO/world.json [--inline]

`--inline` turns off JAX's asynchronous dispatch, as the `beliefgym` command does.
"""

import json
import math
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import irsim
import jax
import numpy as np
import yaml
from timing import seconds_each

import beliefgym  # noqa: F401
from beliefgym.world_models.planar.plan import FloorPlan

BEAMS, FIELD_OF_VIEW, MAX_RANGE, STEPS = 41, 240.0, 20.0, 250
START = (3.0, 16.0)


def make_theirs(corners: list[list[float]]) -> irsim.EnvBase:
    lidar = {"name": "lidar2d", "range_max": MAX_RANGE, "number": BEAMS, "noise": True, "std": 0.1}
    robot = {
        "kinematics": {"name": "diff", "noise": True},
        "shape": {"name": "circle", "radius": 0.2},
        "state": [*START, 0],
        "goal": [15, 3, 0],
        "sensors": [lidar | {"angle_range": math.radians(FIELD_OF_VIEW)}],
    }
    walls = {"shape": {"name": "linestring", "vertices": corners}, "state": [0, 0, 0]}
    world = {"world": {"height": 19, "width": 19}, "robot": [robot], "obstacle": [walls]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "world.yaml")
        path.write_text(yaml.safe_dump(world))
        return irsim.make(str(path), display=False, disable_all_plot=True, log_level="ERROR")


def main() -> None:
    jax.config.update("jax_cpu_enable_async_dispatch", "--inline" not in sys.argv)
    corners = json.loads(Path(sys.argv[1]).read_bytes())["wall_verts"]
    theirs = make_theirs(corners)
    started = time.perf_counter()
    plan = FloorPlan.from_walls(np.stack([corners[:-1], corners[1:]], 1), inside=START)
    options = {"beams": BEAMS, "field_of_view": FIELD_OF_VIEW, "max_range": MAX_RANGE}
    ours = gym.make("beliefgym/Localize-v0", map=plan, **options)
    ours.reset(seed=0)
    ours.step(np.float32([0, 0, 0]))
    start_up = time.perf_counter() - started

    def run_ours() -> None:
        ours.reset()
        for _ in range(STEPS):
            ours.step(np.float32([0.02, 0.1, 0]))

    def run_theirs() -> None:
        theirs.reset()
        for _ in range(STEPS):
            theirs.step(np.array([[0.1], [0.8]]))
            ranges = theirs.get_lidar_scan()["ranges"]
        assert not theirs.robot.collision and len(ranges) == BEAMS and min(ranges) < 5

    seconds = seconds_each({"beliefgym": run_ours, "ir-sim": run_theirs})
    for name, taken in seconds.items():
        print(f"{name:10} {STEPS / taken:9,.0f} steps a second")
    print(
        f"ratio {seconds['ir-sim'] / seconds['beliefgym']:.1f}; our start-up took {start_up:.1f} s"
    )


if __name__ == "__main__":
    main()
