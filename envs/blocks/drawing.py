"""Pictures of blocks for people: with shadows and outlines, at any size."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt8
from PIL import Image

from ...world_models.blocks import Boxes, Camera, Light
from ...world_models.blocks.raycast import (
    DAYLIGHT,
    face_bits,
    face_colours,
    nearest_hits,
    outlines,
    words_of,
)
from ...world_models.blocks.vectors import combined, frame_around, length, unit
from ...world_models.xla import computed_once

_SKY = (0.87, 0.9, 0.93)
_OUTLINE = 0.72
"""The share of its brightness that a pixel keeps where two faces meet."""
_LAMP_DISTANCE = 12.0
"""In radii of the scene."""


@jax.jit
def portrait(
    camera: Camera, boxes: Boxes, colours: Float[ArrayLike, "boxes 3"], light: Light = DAYLIGHT
) -> tuple[UInt8[Array, "height width 4"], Int[Array, "height width"]]:
    """Red, green, blue and a spare byte; and the box at each pixel, or -1."""
    solids, bits = computed_once(lambda: boxes.solids), face_bits(len(boxes.masses))
    bounds = outlines(camera, solids, boxes.is_present)
    hits = nearest_hits(camera, bounds)
    faces = hits & bits

    lamp = _lamp(camera, boxes, light)
    lamp_hits = nearest_hits(lamp, outlines(lamp, solids, boxes.is_present))
    depths = 1 / jax.lax.bitcast_convert_type(hits | 1, jnp.float32)

    def in_shadow() -> Array:
        column, row, depth = lamp.project(camera.points_at(depths))
        column, row = (
            jnp.clip(at + 0.5, 0, lamp.width - 1).astype(jnp.int32) for at in (column, row)
        )
        first = lamp_hits.ravel().at[row * lamp.width + column].get(mode="promise_in_bounds")
        is_behind = depth * jax.lax.bitcast_convert_type(first, jnp.float32) > 1.001
        return is_behind & (((first & bits) + 2) // 3 != (faces + 2) // 3)

    # Four tables of the faces' colours: lit or in shadow, and plain or on an outline.
    lit = face_colours(light, bounds, jnp.asarray(colours), _SKY)
    shaded = face_colours(light.replace(lamp=0.25 * light.lamp), bounds, jnp.asarray(colours), _SKY)
    words = computed_once(
        lambda: words_of(jnp.concatenate([lit, shaded, _OUTLINE * lit, _OUTLINE * shaded]))
    )
    is_outline = computed_once(
        lambda: jnp.pad(
            (faces[1:, 1:] != faces[:-1, 1:]) | (faces[1:, 1:] != faces[1:, :-1]), ((1, 0), (1, 0))
        )
    )
    tables = computed_once(in_shadow) + 2 * is_outline
    packed = words.at[tables * len(lit) + faces].get(mode="promise_in_bounds")
    return jax.lax.bitcast_convert_type(packed, jnp.uint8), ((faces + 2) // 3 - 1).astype(jnp.int16)


def _lamp(camera: Camera, boxes: Boxes, light: Light) -> Camera:
    """A camera at the lamp that sees all the blocks that are near the middle of the picture."""
    reach = length(boxes.half_sizes.T)
    is_shown = boxes.is_block & (
        length((boxes.positions - camera.position).T) < 2 * length(camera.position)
    )
    low = jnp.min(boxes.positions.T - reach, 1, where=is_shown, initial=jnp.inf)
    high = jnp.max(boxes.positions.T + reach, 1, where=is_shown, initial=-jnp.inf)
    radius, pixels = length(high - low) / 2, min(camera.height, 640)
    forward = -unit(combined(camera.axes, jnp.asarray(light.direction)))
    position = (low + high) / 2 - _LAMP_DISTANCE * radius * forward
    return Camera(position, frame_around(forward), 0.48 * pixels * _LAMP_DISTANCE, pixels, pixels)


def smooth_portrait(
    camera: Camera, boxes: Boxes, colours: Float[ArrayLike, "boxes 3"], light: Light = DAYLIGHT
) -> UInt8[np.ndarray, "height width 3"]:
    """With four rays to a pixel."""
    width, height = 2 * camera.width, 2 * camera.height
    fine = camera.replace(focal_length=2 * camera.focal_length, width=width, height=height)
    pixels = np.asarray(portrait(fine, boxes, colours, light)[0])
    return np.asarray(Image.frombuffer("RGBX", (width, height), pixels).reduce(2).convert("RGB"))
