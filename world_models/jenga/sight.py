"""What is seen of a tower: a tall, narrow picture from one of four sides, or noisy poses."""

import math
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt8

from ..blocks.raycast import Camera, orbit_camera, render
from ..blocks.vectors import total
from ..noise import to_normal, uniforms
from .tower import HEIGHT, Lie, Tower, as_boxes, heights, slots_filled

SIDES, FIRST_AZIMUTH = 4, math.radians(32)
PIXEL, COLUMNS, FINE = 0.004, 48, 2
"""A pixel's side in metres, the picture's width, and the rays along each side of a pixel."""
PIXEL_NOISE = 0.03
POSE_NOISE = np.array([1e-3, 1e-3, 0.02], np.float32)
"""Of x and y in metres, and of yaw in radians."""
WOODS = np.array([[0.86, 0.68, 0.44], [0.76, 0.57, 0.35], [0.92, 0.77, 0.54]], np.float32)
"""Of the blocks in a layer's three slots."""
_BACKGROUND = (0.12, 0.14, 0.17)
_DISTANCE = 5.0


def picture_shape(layers: int) -> tuple[int, int, int]:
    """For a tower that may grow to `layers`."""
    return max(4 * layers, 36), COLUMNS, 3


def camera_at(side: ArrayLike, layers: int) -> Camera:
    """With `FINE` times the picture's pixels."""
    rows, columns, _ = picture_shape(layers)
    azimuth = FIRST_AZIMUTH + jnp.asarray(side, float) * (2 * math.pi / SIDES)
    field = 2 * math.atan(rows * PIXEL / 2 / _DISTANCE)
    target = 0.0, 0.0, layers * HEIGHT / 2
    return orbit_camera(target, _DISTANCE, azimuth, 0.07, field, FINE * columns, FINE * rows)


def fine_picture(
    tower: Tower, lie: Lie, side: ArrayLike, blocks: int
) -> UInt8[Array, "rows columns 3"]:
    slots = slots_filled(tower.is_present, blocks)
    colours = jnp.concatenate([jnp.asarray(WOODS)[slots % 3], np.array([_BACKGROUND])])
    camera = camera_at(side, tower.layers)
    return render(camera, as_boxes(tower, lie, slots), colours, background=_BACKGROUND).colours


def coarsened(fine: Float[Array, "rows columns ..."]) -> Array:
    rays = (fine[row::FINE, column::FINE] for row in range(FINE) for column in range(FINE))
    return total(rays) / FINE**2


def photograph(key: PRNGKeyArray, tower: Tower, lie: Lie, side: ArrayLike, blocks: int) -> Array:
    clean = coarsened(fine_picture(tower, lie, side, blocks).astype(float))
    noise = 255 * PIXEL_NOISE * to_normal(uniforms(key, 1, clean.shape)[0])
    return jnp.round(jnp.clip(clean + noise, 0, 255)).astype(jnp.uint8)


def noisy_poses(key: PRNGKeyArray, tower: Tower) -> Float[Array, "layers 3 3"]:
    """Each slot's x, y and yaw. Zero for an empty one."""
    poses = jnp.stack([tower.x, tower.y, tower.yaw], -1)
    return tower.is_present[..., None] * (poses + POSE_NOISE * jax.random.normal(key, poses.shape))


@cache
def layer_rows(layers: int) -> Float[np.ndarray, " layers"]:
    """The row of the picture at which each layer's middle is seen."""
    with jax.ensure_compile_time_eval():
        centres = jnp.asarray(heights(layers).T * np.array([[0.0], [0.0], [1.0]]))
        return (np.asarray(camera_at(0, layers).project(centres)[1]) + 0.5) / FINE - 0.5
