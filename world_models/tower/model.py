"""How a tower looks: a small, grainy picture from one of four sides."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, UInt8

from ..blocks.boxes import Boxes, Solids, floor, join, make_boxes, table
from ..blocks.raycast import (
    Camera,
    Light,
    brightness,
    face_bits,
    face_colours,
    hits_on,
    nearest_hits,
    orbit_camera,
    outlines,
)
from ..blocks.vectors import Components, Vector, about_z, axes_of, dot, unit
from ..model import Evidence, WorldModel
from ..noise import to_normal, uniforms
from ..queries import Categorical, Continuous, Query
from ..xla import computed_once
from .stacking import FRICTION, SLOTS, Blocks, Stacking

PIXELS = 64
"""Along each side of a picture. A block is about five wide."""
SIDES = 4
"""Each view is a quarter turn on from the last."""
TABLE_REACH, TABLE_HEIGHT = 0.8, 0.7
PAINTS = np.array([[0.8, 0.24, 0.2], [0.82, 0.72, 0.2], [0.22, 0.42, 0.82], [0.24, 0.68, 0.34]])
"""Of the four colours of block."""
TABLE_PAINT, FLOOR_PAINT, BOARD_PAINT = (0.86, 0.82, 0.76), (0.6, 0.63, 0.68), (0.5, 0.2, 0.6)
NOISE, GLINT, GLINT_SHARE, OUTLIER_SHARE = 0.08, 0.2, 0.05, 0.02
"""Each channel has Gaussian `NOISE`. A share of pixels is also lighter or darker by a Gaussian
`GLINT`, and a share has any colour at all."""
_CROP = 24
"""No block spans more pixels than this."""
_BOXES = SLOTS + 2

Image = Float[Array, "3 rows columns"]


def camera_at(side: ArrayLike, width: int = PIXELS, height: int = PIXELS) -> Camera:
    azimuth = jnp.asarray(side, float) * (2 * math.pi / SIDES)
    return orbit_camera((0.0, 0.0, 1.12), 6.0, azimuth, math.radians(25), 0.46, width, height)


def as_image(reading: UInt8[Array, "rows columns 3"]) -> Image:
    return jnp.moveaxis(reading, -1, 0).astype(float) / 255


class Backdrop(NamedTuple):
    """A view of a tower with one block left out, against which that block's poses are tried."""

    hits: Int[Array, "rows columns"]
    fits: Float[Array, "rows columns"]
    """Each pixel's log-likelihood."""


class TowerModel(WorldModel):
    """The state is a tower's `Blocks`, what is given is the side, and the reading is a picture."""

    stacking: Stacking
    light: Light
    densities: Float[Array, " colours"]
    """Relative to wood."""
    board_height: float
    """Of a board at the table's near edge, which hides the foot of the tower. Zero for none."""

    def sample_prior(self, key: PRNGKeyArray, given: Array) -> Blocks:
        return self.stacking.sample(key)

    def prior_log_density(self, state: Blocks, given: Array | None = None) -> Float[Array, ""]:
        return self.stacking.log_density(state)

    def scene(self, tower: Blocks) -> Boxes:
        """The tower's slots, then the table, then the floor."""
        furniture = table(TABLE_REACH, TABLE_REACH, FRICTION), floor(FRICTION, -TABLE_HEIGHT)
        return join(tower.boxes(self.densities), *furniture)

    def paints(self, tower: Blocks) -> Float[Array, "boxes 3"]:
        return jnp.concatenate(
            [jnp.asarray(PAINTS)[tower.colour], np.array([TABLE_PAINT, FLOOR_PAINT])]
        )

    @property
    def board(self) -> Boxes:
        half = jnp.asarray(self.board_height) / 2
        return make_boxes([0.6, 0.01, half], [0.0, -TABLE_REACH, half], masses=half)

    def sample_reading(self, key: PRNGKeyArray, state: Blocks, given: Array) -> Array:
        boxes = join(self.scene(state), self.board)
        paints = jnp.concatenate([self.paints(state), np.array([BOARD_PAINT])])
        _, clean = self._draw(boxes, paints, given)
        kind, glint, *noise = uniforms(key, 5, (PIXELS, PIXELS))
        noise = jnp.stack(noise)
        seen = clean + NOISE * to_normal(noise)
        seen += (kind < GLINT_SHARE) * GLINT * to_normal(glint) * unit(clean)
        seen = computed_once(lambda: jnp.where(kind > 1 - OUTLIER_SHARE, noise, seen))
        return jnp.moveaxis(jnp.round(255 * jnp.clip(seen, 0, 1)), 0, -1).astype(jnp.uint8)

    def log_likelihood(self, state: Blocks, evidence: Evidence) -> Float[Array, ""]:
        return self.backdrop(state, evidence.given, as_image(evidence.reading)).fits.sum()

    def backdrop(self, tower: Blocks, side: Array, image: Image) -> Backdrop:
        hits, clean = self._draw(self.scene(tower), self.paints(tower), side)
        return Backdrop(hits, pixel_fits(image, clean, unit(clean)))

    def gain(self, block: Blocks, side: Array, image: Image, backdrop: Backdrop) -> Array:
        """By how much one more block raises the log-likelihood. Only pixels near it are drawn."""
        camera, bits = camera_at(side), face_bits(_BOXES)
        solid = computed_once(
            lambda: Solids(block.centres, axes_of(about_z(block.yaw)), block.halves)
        )
        outline = outlines(camera, solid, block.is_present)
        paint = jnp.asarray(PAINTS)[block.colour]
        shades, paint, hue, (left, top) = computed_once(
            lambda: (
                brightness(self.light, outline.normals),
                paint,
                unit(paint),
                [
                    jnp.clip(place + 1 - _CROP // 2, 0, PIXELS - _CROP).astype(jnp.int32)
                    for place in camera.project(solid.centres)[:2]
                ],
            )
        )

        def near(picture: Array) -> Array:
            return jax.lax.dynamic_slice(picture, (top, left), (_CROP, _CROP))

        span = np.arange(_CROP, dtype=np.float32)
        hits = hits_on(outline, 0, left + span, top + span[:, None], bits)
        face = hits & bits
        shade = jnp.where(face == 1, shades[0], jnp.where(face == 2, shades[1], shades[2]))
        seen, behind, before = computed_once(
            lambda: ([near(channel) for channel in image], *map(near, backdrop))
        )
        fits = pixel_fits(seen, [shade * channel for channel in paint], hue)
        return computed_once(lambda: jnp.where(hits > behind, fits - before, 0.0)).sum()

    def _draw(self, boxes: Boxes, paints: Array, side: Array) -> tuple[Array, Image]:
        camera = camera_at(side)
        bounds = outlines(camera, computed_once(lambda: boxes.solids), boxes.is_present)
        hits = nearest_hits(camera, bounds)
        colours = computed_once(lambda: face_colours(self.light, bounds, paints, FLOOR_PAINT).T)
        faces = hits & face_bits(len(paints))
        channels = computed_once(
            lambda: [row.at[faces].get(mode="promise_in_bounds") for row in colours]
        )
        return hits, jnp.stack(channels)

    @property
    def queries(self) -> Mapping[str, Query]:
        return {
            "balance": Continuous(_centre_of_mass, (0.005, 0.005), 1.0),
            "summit": Continuous(_summit, (0.02, 0.02), 2.25),
            "count": Categorical(lambda tower: tower.is_present.sum(-1)[None], SLOTS + 1),
        }


def pixel_fits(seen: Components, clean: Components, hue: Vector) -> Float[Array, "rows columns"]:
    """Each pixel's log-density. `hue` is the clean colour scaled to unit length.

    The likeliest of the three kinds of pixel stands for their sum, which is within 5% of it in
    probability and needs no logarithm.
    """
    errors = [one - other for one, other in zip(seen, clean, strict=True)]
    lighter = dot(errors, hue) ** 2
    peak, wide = -3 * math.log(NOISE * math.sqrt(2 * math.pi)), NOISE**2 + GLINT**2
    usual = math.log(1 - GLINT_SHARE - OUTLIER_SHARE)
    glinting = math.log(GLINT_SHARE * NOISE / math.sqrt(wide)) + lighter * (
        0.5 / NOISE**2 - 0.5 / wide
    )
    fits = (
        peak + jnp.where(glinting > usual, glinting, usual) - dot(errors, errors) * (0.5 / NOISE**2)
    )
    return jnp.where(fits > math.log(OUTLIER_SHARE), fits, math.log(OUTLIER_SHARE))


def _mean_place(tower: Blocks, chosen: Array) -> Float[Array, "2 *batch"]:
    return (jnp.stack([tower.x, tower.y]) * chosen).sum(-1) / jnp.maximum(chosen.sum(-1), 1)


def _centre_of_mass(tower: Blocks) -> Float[Array, "2 *batch"]:
    return _mean_place(tower, tower.is_present)


def _summit(tower: Blocks) -> Float[Array, "2 *batch"]:
    tops = tower.is_present * tower.top
    return _mean_place(tower, tower.is_present & (tops == tops.max(-1, keepdims=True)))
