"""Simulated depth frames with known answers, for the tests and `benchmarks/tabletop.py`."""

import jax
import jax.numpy as jnp
import numpy as np

from beliefgym.envs.tabletop.views import as_view
from beliefgym.world_models.blocks import orbit_camera
from beliefgym.world_models.depth.memory import SceneMemory
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.tabletop.forms import MUG, Form
from beliefgym.world_models.tabletop.model import Scene, TabletopModel

SENSOR = TabletopModel(0, noise=0.002)
_photograph = jax.jit(TabletopModel.photograph)


def carton(half_x, half_y, height, bottom=0.0):
    bars = np.zeros((3, 5), np.float32)
    bars[0] = 0, bottom + height / 2, half_x, half_y, height / 2
    return Form(0.0, 0.0, 0.0, bars)


def can(radius, height):
    return Form(radius, height, 0.0, np.zeros((3, 5), np.float32))


def view_of(things, bearing=0.0, elevation=0.5, seed=0):
    """Of up to four forms, each with its x, y and yaw, at 160 by 120 pixels."""
    things = [*things, *[(can(0.0, 0.0), (0, 0, 0))] * (4 - len(things))]
    forms = jax.tree.map(lambda *parts: np.float32(parts), *(form for form, _ in things))
    scene = Scene(forms, Pose(*np.float32([pose for _, pose in things]).T))
    angles = jnp.float32(bearing), jnp.float32(elevation)
    camera = orbit_camera((0.0, 0.0, 0.06), 1.0, *angles, 0.6, 160, 120)
    return as_view(_photograph(SENSOR, jax.random.key(seed), scene, camera), camera, SENSOR.noise)


def procession(seed, frames=60):
    """A mug passes behind a screen and out again, while a can and a carton move in front."""
    rng = np.random.default_rng(seed)
    depth, yaw = rng.uniform(0.1, 0.14), rng.uniform(-np.pi, np.pi)
    for frame, share in enumerate(np.linspace(0, 1, frames)):
        poses = np.array(
            [
                (0.6 * share - 0.3, depth, yaw),
                (0.2 - 0.03 * np.sin(6 * share), -0.22 + 0.05 * share, 0),
                (-0.2 + 0.2 * share, -0.2, yaw + share),
            ]
        )
        forms = MUG, can(0.03, 0.06), carton(0.04, 0.025, 0.045)
        things = [*zip(forms, poses, strict=True), (carton(0.12, 0.015, 0.26), (0, -0.03, 0))]
        yield view_of(things, seed=1000 * seed + frame), poses[:, :2]


def track(frames):
    """Each moving thing's error in metres and whether it is seen, by frame; and the memory."""
    (view, first), *later = frames
    memory = SceneMemory()
    memory.see(view)
    places = np.array([thing.pose[:2] for thing in memory.things])
    things = [memory.things[np.linalg.norm(places - at, axis=1).argmin()] for at in first]
    offsets = first - [thing.pose[:2] for thing in things]
    errors, are_seen = [], []
    for view, truth in later:
        memory.see(view)
        # Where the true middle lies in a thing's own frame is fixed by the first view.
        middles = [
            Pose(*t.pose[[0, 1, 3]]).transform(*at) for t, at in zip(things, offsets, strict=True)
        ]
        errors.append(np.linalg.norm(middles - truth, axis=1))
        are_seen.append([thing.status == "seen" for thing in things])
    return np.array(errors), np.array(are_seen), memory
