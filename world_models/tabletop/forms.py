"""The things that stand on the table, and how far each is along a ray."""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..blocks.boxes import Solids
from ..blocks.raycast import Camera, Outlines, depths_of, face_bits, hits_on, outlines
from ..planar.geometry import Pose

WALL = 0.005
"""The thickness of a hollow thing, in metres."""
USUAL_KINDS, OTHER_KINDS = ("can", "carton", "bowl", "stack"), ("jug", "pan", "arch")


class Form(NamedTuple):
    """An upright tube about the origin, and three bars. Any part may have no size."""

    radius: Float[ArrayLike, "*batch"]
    height: Float[ArrayLike, "*batch"]
    hollow: Float[ArrayLike, "*batch"]
    """The radius of the inside."""
    bars: Float[ArrayLike, "*batch 3 5"]
    """The x and z of each one's middle, and its three half-sizes."""

    @property
    def reach(self) -> Float[Array, "*batch"]:
        """The radius of its footprint."""
        x, _, half_x, half_y, _ = jnp.moveaxis(jnp.asarray(self.bars), -1, 0)
        return jnp.maximum(self.radius, jnp.hypot(jnp.abs(x) + half_x, half_y).max(-1))


def _form(radius: Any = 0.0, height: Any = 0.0, is_hollow: bool = False, bars: Any = ()) -> Form:
    rows = [*bars, *[[0.0] * 5] * (3 - len(bars))]
    return Form(radius, height, is_hollow * (radius - WALL), jnp.array(rows, jnp.float32))


def _handle(radius: Any, height: Any) -> list[list[Any]]:
    arms = [[radius + 0.012, share * height, 0.014, 0.008, 0.006] for share in (0.28, 0.82)]
    return [*arms, [radius + 0.027, 0.55 * height, 0.006, 0.008, 0.33 * height]]


MUG = Form(0.04, 0.1, 0.04 - WALL, np.array(_handle(0.04, 0.1), np.float32))
"""Its handle points along its x axis."""
BOWL = Form(0.07, 0.055, 0.07 - WALL, np.zeros((3, 5), np.float32))


def sample_form(key: PRNGKeyArray, other_share: ArrayLike) -> Form:
    """One of `USUAL_KINDS`, or with that probability of `OTHER_KINDS`."""
    kind_key, size_key = jax.random.split(key)
    wide, deep, tall = jax.random.uniform(size_key, (3,), jnp.float32)
    half_x, half_y, height = 0.035 + 0.04 * wide, 0.02 + 0.03 * deep, 0.1 + 0.24 * tall
    radius, low = 0.03 + 0.04 * wide, 0.04 + 0.04 * tall
    base = [0.0, low, half_x, half_x, low]
    posts = [[side * half_x, height / 2, 0.012, half_y, height / 2] for side in (-1, 1)]
    forms = [
        _form(radius, height),
        _form(bars=[[0.0, height / 2, half_x, half_y, height / 2]]),
        _form(radius + 0.02, low, True),
        _form(bars=[base, [0.0, 2 * low + half_y, half_x / 2, half_x / 2, half_y]]),
        _form(radius, height, True, _handle(radius, height)),
        _form(radius, low, True, [[radius + 0.025, low - 0.01, 0.027, 0.01, 0.006]]),
        _form(bars=[*posts, [0.0, height, half_x + 0.012, half_y, 0.012]]),
    ]
    shares = jnp.append(
        (1 - other_share) * np.array([0.35, 0.4, 0.1, 0.15]), other_share * np.ones(3) / 3
    )  # type: ignore[arg-type]
    kind = jax.random.choice(kind_key, len(forms), p=shares)
    return jax.tree.map(lambda *each: jnp.array(each, jnp.float32)[kind], *forms)


def crossing(camera: Camera, rays: list[Array], place: Pose) -> tuple[Array, Array, Array]:
    """The depth at which each ray passes an upright axis, and the squares of its gap and pace."""
    x, y = camera.position[0] - place.x, camera.position[1] - place.y
    pace = rays[0] ** 2 + rays[1] ** 2
    passing = -(x * rays[0] + y * rays[1]) / pace
    return passing, (x * rays[1] - y * rays[0]) ** 2 / pace, pace


def depths_to(
    form: Form, pose: Pose, camera: Camera, columns: ArrayLike, rows: ArrayLike
) -> Float[Array, "*batch"]:
    """Infinite where a ray misses. All must point downwards. The arguments broadcast together."""
    rays = camera.rays(columns, rows)
    passing, gap, pace = crossing(camera, rays, pose)
    outer, inner = (jnp.sqrt(jnp.maximum(r**2 - gap, 0) / pace) for r in (form.radius, form.hollow))  # type: ignore[operator]
    top, floor = ((z - camera.position[2]) / rays[2] for z in (form.height, WALL))  # type: ignore[operator]
    entry = jnp.maximum(passing - outer, top)
    inside = jnp.where(jnp.abs(entry - passing) < inner, jnp.minimum(passing + inner, floor), entry)
    tube = jnp.where(entry < passing + outer, inside, jnp.inf)

    bounds = outlines(camera, *_solids(form, pose))
    hits = [
        hits_on(Outlines(*(part[:, :, bar] for part in bounds)), 0, columns, rows, face_bits(1))
        for bar in range(3)
    ]
    return jnp.minimum(tube, depths_of(reduce(jnp.maximum, hits), face_bits(1)))


def _solids(form: Form, pose: Pose) -> tuple[Solids, Array]:
    """The bars, with their own axis before the batch's; and which have a size."""
    bars = jnp.broadcast_to(form.bars, (*jnp.shape(pose.x), 3, 5))
    along, up, *halves = jnp.moveaxis(bars, (-1, -2), (0, 1))
    cos, sin = (jnp.broadcast_to(wave(pose.theta), up.shape) for wave in (jnp.cos, jnp.sin))
    zero = jnp.zeros_like(cos)
    axes = jnp.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]])
    centres = jnp.stack([pose.x + along * cos, pose.y + along * sin, up])
    return Solids(centres, axes, jnp.stack(halves)), halves[0] > 0
