# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "mujoco==4.2.0", "pybullet==3.2.7"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Block physics and drawing beside MuJoCo's and PyBullet's: who falls, and how fast.

taskset -c 0 uv run --script benchmarks/peer_physics.py DIR [--mixed 300] [--seed 0] [--ours-only]

DIR holds towers.jsonl.gz and jenga.jsonl.gz. Mixed towers are made and labelled here. The peers
use one core, so pin the script to one for a ratio; `--ours-only` shows what more cores add. The
peers' time to build a scene is left out. With MUJOCO_GL=osmesa, MuJoCo's OpenGL is timed too.
"""

import argparse
import gzip
import json
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

import jax
import mujoco
import mujoco_towers
import numpy as np
import pybullet as bullet
from mujoco_towers import Scene
from timing import seconds_each

from beliefgym.envs.blocks import scenes as reader
from beliefgym.world_models import blocks
from beliefgym.world_models.blocks.intuition import outcomes
from beliefgym.world_models.trees import take
from beliefgym.world_models.xla import usable_cores

PIXELS, FIELD_OF_VIEW, IMAGES = 64, 0.6, 200
ROUNDS = 3


def as_boxes(scenes: list[Scene]) -> blocks.Boxes:
    fields = reader.Scene._fields[1:]
    return reader.as_boxes(
        [reader.Scene("", *(np.array(s[name]) for name in fields)) for s in scenes]
    )


def in_bullet(scene: Scene) -> list[int]:
    bullet.resetSimulation()
    bullet.setGravity(0, 0, -9.81)
    bullet.setPhysicsEngineParameter(fixedTimeStep=2.0, numSubSteps=1000)
    bodies = [
        bullet.createMultiBody(
            0, bullet.createCollisionShape(bullet.GEOM_PLANE), useMaximalCoordinates=True
        )
    ]
    fields = (scene[name] for name in ("half_sizes", "positions", "quaternions", "masses"))
    for size, place, (w, *turn), mass in zip(*fields, strict=True):
        shape = bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=size)
        bodies.append(
            bullet.createMultiBody(mass, shape, -1, place, [*turn, w], useMaximalCoordinates=True)
        )
    for body in bodies:
        # Bullet multiplies the two bodies' coefficients.
        bullet.changeDynamics(
            body,
            -1,
            lateralFriction=math.sqrt(scene["friction"]),
            linearDamping=0,
            angularDamping=0,
        )
    return bodies[1:]


def timed(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def by_peers(scene: Scene) -> tuple[float, float, bool]:
    """MuJoCo's seconds, PyBullet's, and whether PyBullet agrees with MuJoCo's label."""
    model = mujoco_towers.build(scene)
    state, bodies = mujoco.MjData(model), in_bullet(scene)
    seconds = timed(lambda: mujoco.mj_step(model, state, 2000)), timed(bullet.stepSimulation)
    ends = np.array([bullet.getBasePositionAndOrientation(body)[0] for body in bodies])
    fell = np.any(
        np.linalg.norm(ends - scene["positions"], axis=1) > np.min(scene["half_sizes"], 1)
    )
    return *seconds, fell == scene["fell"] or scene["marginal"]


def physics(name: str, scenes: list[Scene], with_peers: bool) -> None:
    boxes, rng = as_boxes(scenes), np.random.default_rng(0)
    fell, marginal = (np.array([scene[key] for scene in scenes]) for key in ("fell", "marginal"))
    ours = {
        "dynamics": lambda: blocks.Outcome(boxes, blocks.simulate(boxes)).fell,
        "auto": lambda: outcomes(boxes, blocks.NO_DOUBT, rng).fell,
        "statics": lambda: ~blocks.stand(boxes),
    }
    first = take(boxes, slice(1))
    starts = timed(lambda: blocks.simulate(first, 0.0)), timed(lambda: blocks.stand(first))
    print(f"{name}: {np.sum(~marginal)} scenes not marginal, {np.sum(fell & ~marginal)} fall")
    print(f"  compiling, for a new size: dynamics {starts[0]:.1f} s, statics {starts[1]:.1f} s")

    # The peers take a share of the scenes in each round, between our runs over all of them.
    spent, agreed, peers = {engine: [] for engine in ours}, {}, []
    share = max(4, 300 // len(scenes[0]["masses"]))
    for turn in range(ROUNDS):
        for engine, run in ours.items():
            started = time.perf_counter()
            agreed[engine] = np.mean(run() == fell, where=~marginal)
            spent[engine].append((time.perf_counter() - started) / len(scenes))
        peers += map(by_peers, scenes[turn * share : (turn + 1) * share] * with_peers)
    theirs = dict(zip(("MuJoCo", "PyBullet"), np.mean(peers, 0), strict=False)) if peers else {}
    for peer, seconds in theirs.items():
        print(f"  {peer:9} {1 / seconds:9.1f} scenes a second")
    if peers:
        print(f"  PyBullet agrees on {sum(row[2] for row in peers)} of the {len(peers)} timed")
    for engine, times in spent.items():
        ratios = "".join(
            f", {seconds / np.median(times):.1f} times {peer}" for peer, seconds in theirs.items()
        )
        print(
            f"  {engine:9} {1 / np.median(times):9.1f} a second, {agreed[engine]:.1%} agree{ratios}"
        )


def drawing(scene: Scene) -> None:
    """Colour and depth, from a camera that moves between images."""
    boxes = take(as_boxes([scene]), 0)
    height = max(z for _, _, z in scene["positions"])
    target, distance, azimuths = (0.0, 0.0, height / 2), 2.2 * height, np.linspace(0, 6, IMAGES)

    def camera(azimuth: jax.Array) -> blocks.Camera:
        return blocks.orbit_camera(target, distance, azimuth, 0.3, FIELD_OF_VIEW, PIXELS, PIXELS)

    @jax.jit
    def draw(boxes: blocks.Boxes, azimuths: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.lax.map(
            lambda turn: blocks.render(camera(turn), boxes, 0.7)[:2], azimuths, batch_size=8
        )

    cameras = jax.device_get(jax.vmap(camera)(azimuths))
    in_bullet(scene)
    lens = bullet.computeProjectionMatrixFOV(math.degrees(FIELD_OF_VIEW), 1, 0.1, 50)
    views = [bullet.computeViewMatrix(eye.tolist(), target, [0, 0, 1]) for eye in cameras.position]

    def by_bullet() -> None:
        for view in views:
            bullet.getCameraImage(PIXELS, PIXELS, view, lens, flags=bullet.ER_NO_SEGMENTATION_MASK)

    model = mujoco_towers.build(scene)
    state = mujoco.MjData(model)
    mujoco.mj_forward(model, state)
    rows, columns = np.indices((PIXELS, PIXELS)).reshape(2, -1) - (PIXELS - 1) / 2
    rays = np.stack([columns, rows, 0 * rows + cameras.focal_length[0]], 1) @ cameras.axes.astype(
        float
    )
    hit, depths, paints = np.zeros(PIXELS**2, np.int32), np.zeros(PIXELS**2), model.geom_rgba

    def by_rays() -> None:
        for eye, fan in zip(cameras.position.astype(float), rays, strict=True):
            mujoco.mj_multiRay(
                model, state, eye, fan.ravel(), None, True, -1, hit, depths, None, len(hit), 1e3
            )
            paints.take(hit, axis=0)

    contenders = {
        "ours": lambda: jax.device_get(draw(boxes, azimuths)),
        "PyBullet": by_bullet,
        "MuJoCo's rays": by_rays,
    }
    if os.environ.get("MUJOCO_GL"):
        renderer, orbit = mujoco.Renderer(model, PIXELS, PIXELS), mujoco.MjvCamera()
        orbit.lookat, orbit.distance, orbit.elevation = target, distance, -17

        def by_opengl() -> None:
            for orbit.azimuth in np.degrees(azimuths):
                renderer.update_scene(state, orbit)
                renderer.render()

        contenders["MuJoCo's OpenGL"] = by_opengl
    seconds = seconds_each(contenders, rounds=5)
    best = min(taken for name, taken in seconds.items() if name != "ours")
    rates = ", ".join(f"{name} {IMAGES / taken:,.0f}" for name, taken in seconds.items())
    print(f"  images a second: {rates}; {best / seconds['ours']:.1f} times the fastest peer")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mixed", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ours-only", action="store_true")
    options = parser.parse_args()
    if usable_cores() > 1 and not options.ours_only:
        parser.error("the peers use one core, so pin this to one, or give --ours-only")
    bullet.connect(bullet.DIRECT)
    for name in ("towers", "jenga"):
        with gzip.open(options.folder / f"{name}.jsonl.gz", "rt") as file:
            shared = [json.loads(line) for line in file]
        physics(name, shared, not options.ours_only)
        if not options.ours_only:
            drawing(shared[0])
    rng = np.random.default_rng(options.seed)
    towers = (mujoco_towers.mixed_tower(f"mixed-{index}", rng) for index in range(options.mixed))
    if mixed := [mujoco_towers.labelled(tower, rng) for tower in towers]:
        physics("mixed", mixed, not options.ours_only)
