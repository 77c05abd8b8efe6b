"""Colour and depth images of boxes, through a pinhole camera.

Across a flat face, inverse depth is linear in the pixel's coordinates. A ray is inside a box
between the least of three such functions and the greatest of six, so the loop over boxes needs no
division. What it finds for a pixel is one integer, a *hit*: the bits of the inverse depth, which
order as the numbers do, with the lowest few replaced by the number of the face.
"""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt8

from ..trees import Struct, static
from ..xla import computed_once
from .boxes import Boxes, Solids
from .vectors import Axes, Components, along, cross, total, unit

_GROUP = 3
"""Boxes drawn in one pass over the image. With more, their planes no longer fit in registers."""
_UNBOUNDED = 1e30


class Camera(Struct):
    position: Float[Array, "3"]
    axes: Axes
    """Right, down and forward, in the world."""
    focal_length: Float[Array, ""] | float
    """In pixels."""
    width: int = static()
    height: int = static()

    @property
    def pixels(self) -> tuple[Float[np.ndarray, " width"], Float[np.ndarray, "height 1"]]:
        """Every column and every row."""
        return np.arange(self.width, dtype="f4"), np.arange(self.height, dtype="f4")[:, None]

    def rays(self, columns: Any, rows: Any) -> list[Array]:
        """In the world, for each metre of depth."""
        across = (columns - (self.width - 1) / 2) / self.focal_length
        down = (rows - (self.height - 1) / 2) / self.focal_length
        return [right * across + (below * down + ahead) for right, below, ahead in self.axes.T]

    def points_at(self, depths: Float[Array, "height width"]) -> list[Array]:
        rays = self.rays(*self.pixels)
        return [own + depths * ray for own, ray in zip(self.position, rays, strict=True)]

    def project(self, points: Components) -> tuple[Array, Array, Array]:
        """Column, row and depth. The first pixel's centre is at (0, 0)."""
        offsets = [coordinate - own for coordinate, own in zip(points, self.position, strict=True)]
        right, down, depth = (
            total(a * b for a, b in zip(axis, offsets, strict=True)) for axis in self.axes
        )
        scale = self.focal_length / depth
        return right * scale + (self.width - 1) / 2, down * scale + (self.height - 1) / 2, depth


def orbit_camera(
    target: ArrayLike | tuple[float, float, float],
    distance: ArrayLike,
    azimuth: ArrayLike,
    elevation: ArrayLike,
    field_of_view: float,
    width: int,
    height: int,
) -> Camera:
    """A level camera that looks at `target`. At azimuth zero it looks along +y.

    Angles are in radians, and the field of view is the vertical one.
    """
    right = jnp.stack([jnp.cos(azimuth), jnp.sin(azimuth), jnp.zeros_like(azimuth, float)])
    forward = jnp.append(jnp.cos(elevation) * jnp.stack([-right[1], right[0]]), -jnp.sin(elevation))
    axes = jnp.stack([right, cross(forward, right), forward])
    focal_length = height / 2 / jnp.tan(field_of_view / 2)
    return Camera(jnp.asarray(target) - distance * forward, axes, focal_length, width, height)


class Light(Struct):
    """A distant lamp that moves with the camera, and an even glow."""

    direction: Float[ArrayLike, "3"] | tuple[float, float, float] = (-0.55, -0.7, -0.45)
    """Towards the lamp: right, down and forward."""
    ambient: float = 0.5
    lamp: float = 0.55


DAYLIGHT = Light()


class Picture(NamedTuple):
    colours: UInt8[Array, "height width 3"]
    depths: Float[Array, "height width"]
    """Along the camera's axis, in metres. Infinite where nothing is hit."""
    faces: Int[Array, "height width"]
    """Three times the box's index, plus which of its axes the face lies across; or -1."""


class Outlines(NamedTuple):
    """Bounds on inverse depth, each as a slope in columns, a slope in rows, and a constant."""

    entries: Float[Array, "3 3 *boxes"]
    exits: Float[Array, "6 3 *boxes"]
    normals: Float[Array, "3 3 *boxes"]
    """Of the faces that may be seen, in the camera's frame."""


def outlines(camera: Camera, solids: Solids, is_present: Bool[ArrayLike, "*boxes"]) -> Outlines:
    spread = (..., *[None] * jnp.ndim(is_present))
    eye = along(solids.axes, camera.position[spread] - solids.centres)
    in_camera = total(solids.axes[:, None, k] * camera.axes[:, k][spread] for k in range(3))
    normals, eye = computed_once(
        lambda: (in_camera * jnp.where(eye < 0, -1.0, 1.0)[:, None], jnp.abs(eye))
    )
    across, down = normals[:, 0] / camera.focal_length, normals[:, 1] / camera.focal_length
    corner = normals[:, 2] - across * (camera.width - 1) / 2 - down * (camera.height - 1) / 2
    approach = computed_once(lambda: jnp.stack([across, down, corner], axis=1))

    # From between a pair of faces, a ray can leave by either and enters by neither.
    clearance = eye - solids.halves
    is_outside = (clearance > 0)[:, None]
    near = -approach / jnp.where(jnp.abs(clearance) < 1e-9, -1e-9, clearance)[:, None]
    far = -approach / (eye + solids.halves)[:, None]
    constant = np.array([0, 0, _UNBOUNDED], np.float32)[spread]
    is_seen = is_present & is_outside.any((0, 1))
    entries = jnp.where(is_seen, jnp.where(is_outside, near, constant), -constant)
    exits = jnp.concatenate([far, jnp.where(is_outside, far, near)])
    return computed_once(lambda: Outlines(entries, exits, normals))


def face_bits(boxes: int) -> int:
    """The bits of a hit that name the face. The first number stands for no face."""
    return 2 ** (3 * boxes).bit_length() - 1


def hits_on(
    box: Outlines, index: ArrayLike, columns: ArrayLike, rows: ArrayLike, bits: int
) -> Int[Array, "rows columns"]:
    """The hits on the `index`th box alone. Where it is missed, they are zero or less."""

    def ordered(plane: Float[Array, "3"]) -> Array:
        # As integers, least and greatest are one instruction each: no NaN is looked for.
        inverse_depth = plane[0] * columns + (plane[1] * rows + plane[2])
        return jax.lax.bitcast_convert_type(inverse_depth.astype(jnp.float32), jnp.int32)

    named = [ordered(plane) & ~bits | (3 * index + 1 + k) for k, plane in enumerate(box.entries)]
    entry = reduce(jnp.minimum, named)
    return jnp.where(entry | bits >= reduce(jnp.maximum, map(ordered, box.exits)), entry, 0)


def nearest_hits(camera: Camera, boxes: Outlines) -> Int[Array, "height width"]:
    count = boxes.entries.shape[-1]
    passes = -(-count // _GROUP)
    group, bits = -(-count // passes), face_bits(count)
    columns, rows = camera.pixels

    def one_pass(turn: Array, nearest: Array) -> Array:
        first = jnp.minimum(turn * group, count - group).astype(jnp.int32)
        chosen = computed_once(
            lambda: jax.tree.map(lambda a: jax.lax.dynamic_slice_in_dim(a, first, group, -1), boxes)
        )
        for k in range(group):
            box = Outlines(*(part[..., k] for part in chosen))
            nearest = jnp.maximum(nearest, hits_on(box, first + k, columns, rows, bits))
        return nearest

    return jax.lax.fori_loop(
        0, passes, one_pass, jnp.zeros((camera.height, camera.width), jnp.int32)
    )


def depths_of(hits: Int[Array, "*pixels"], bits: int) -> Float[Array, "*pixels"]:
    inverse_depths = jax.lax.bitcast_convert_type(hits & ~bits | bits // 2, jnp.float32)
    return jnp.where(hits > 0, 1 / inverse_depths, jnp.inf)


def brightness(light: Light, normals: Float[Array, "3 3 *boxes"]) -> Float[Array, "3 *boxes"]:
    """Of each face that may be seen."""
    facing = along(normals, unit(jnp.asarray(light.direction)))
    return light.ambient + light.lamp * jnp.maximum(facing, 0.0)


def face_colours(
    light: Light, boxes: Outlines, colours: Float[Array, "boxes 3"], background: Components
) -> Float[Array, "faces 3"]:
    """In the order in which hits number the faces."""
    shaded = brightness(light, boxes.normals).T[..., None] * colours[:, None]
    return jnp.concatenate([jnp.asarray(background)[None], shaded.reshape(-1, 3)])


def words_of(colours: Float[Array, "faces 3"]) -> Int[Array, " faces"]:
    """Each colour's three bytes together, so that a pixel needs one look-up."""
    red, green, blue = jnp.round(255 * jnp.clip(colours.T, 0, 1)).astype(jnp.int32)
    return red | green << 8 | blue << 16


def render(
    camera: Camera,
    boxes: Boxes,
    colours: Float[ArrayLike, "#boxes 3"],
    light: Light = DAYLIGHT,
    background: Components = (0.8, 0.85, 0.9),
) -> Picture:
    """One ray through each pixel's centre. Colours run from 0 to 1."""
    bounds = outlines(camera, computed_once(lambda: boxes.solids), boxes.is_present)
    hits, bits = nearest_hits(camera, bounds), face_bits(len(boxes.masses))
    shaded = face_colours(
        light, bounds, jnp.broadcast_to(jnp.asarray(colours), boxes.positions.shape), background
    )
    words = computed_once(lambda: words_of(shaded))
    packed = computed_once(lambda: words.at[hits & bits].get(mode="promise_in_bounds"))
    return Picture(
        (packed[..., None] >> np.array([0, 8, 16], np.int32)).astype(jnp.uint8),
        depths_of(hits, bits),
        (hits & bits) - 1,
    )
