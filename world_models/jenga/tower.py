"""A Jenga tower at the size of the real game, as a table of layers and their three slots.

Even layers lie along x and odd ones along y. A slot's number rises with the other coordinate.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..blocks.boxes import GRAVITY, Boxes, floor, join
from ..blocks.vectors import about_z, turned

LENGTH, WIDTH, HEIGHT = 0.075, 0.024, 0.015
PITCH = 0.0255
"""From one block's middle to the next in a neat layer. All are in metres."""
MASS = 0.018
WEIGHT = MASS * GRAVITY
"""Of one block, in kilograms and in newtons."""
USUAL_FRICTION = 0.4
SLOT_OFFSETS = PITCH * np.array([-1.0, 0.0, 1.0], np.float32)

BySlot = Float[Array, "*batch layers 3"]


class Tower(NamedTuple):
    is_present: Bool[Array, "*batch layers 3"]
    x: BySlot
    y: BySlot
    yaw: BySlot
    """Beyond the layer's own direction, in radians."""
    thickness: BySlot
    """Beyond `HEIGHT`, in metres. An empty slot keeps that of the block that it last held."""
    friction: BySlot

    @property
    def layers(self) -> int:
        return self.is_present.shape[-2]

    @property
    def across(self) -> BySlot:
        """Each block's place in the direction in which its layer's slots are spread."""
        return jnp.where(is_odd(self.layers), self.x, self.y)

    @property
    def along(self) -> BySlot:
        return jnp.where(is_odd(self.layers), self.y, self.x)


class Lie(NamedTuple):
    """How the blocks have come to rest on each other's uneven faces."""

    rise: BySlot
    """Of a centre, above where a neat tower would have it, in metres."""
    slope_x: BySlot
    slope_y: BySlot


def is_odd(layers: int) -> Bool[np.ndarray, "layers 1"]:
    return np.arange(layers)[:, None] % 2 == 1


def heights(layers: int) -> Float[np.ndarray, "layers 1"]:
    """Of the centres in a neat tower."""
    return HEIGHT * (np.arange(layers, dtype=np.float32)[:, None] + 0.5)


def neat_tower(is_present: Bool[Array, "layers 3"]) -> Tower:
    odd, zeros = is_odd(len(is_present)), jnp.zeros(is_present.shape)
    x, y = zeros + odd * SLOT_OFFSETS, zeros + ~odd * SLOT_OFFSETS
    return Tower(jnp.asarray(is_present), x, y, zeros, zeros, zeros + USUAL_FRICTION)


def level_lie(layers: int) -> Lie:
    return Lie(*jnp.zeros((3, layers, 3)))


def blocks_above(is_present: Bool[Array, "*batch layers 3"]) -> Float[Array, "*batch layers"]:
    return sum_above(is_present.sum(-1).astype(float))


def sum_above(by_layer: Float[Array, "*batch layers"]) -> Float[Array, "*batch layers"]:
    """For each layer, the sum over those above it."""
    return by_layer @ np.tri(by_layer.shape[-1], k=-1, dtype=np.float32)


def open_layer(is_present: Bool[Array, "layers 3"]) -> Int[Array, ""]:
    """Where the next block goes: the layer on top of the highest complete one."""
    return jnp.max(is_present.all(1) * np.arange(1, len(is_present) + 1))


def may_be_taken(is_present: Bool[Array, "layers 3"]) -> Bool[Array, "layers 3"]:
    """Any block below the highest complete layer, by the rules of the game."""
    return is_present & (np.arange(len(is_present))[:, None] < open_layer(is_present) - 1)


def slots_filled(is_present: Bool[Array, "layers 3"], blocks: int) -> Int[Array, " blocks"]:
    """The flat index of each block's slot, from the bottom. Empty slots make up the number."""
    return jnp.argsort(~is_present.ravel(), stable=True)[:blocks]


def as_boxes(tower: Tower, lie: Lie, slots: Int[Array, " blocks"]) -> Boxes:
    """The blocks in those slots, and then the table."""
    present, x, y, yaw, thickness, friction, rise, slope_x, slope_y = (
        jnp.asarray(part).ravel()[slots] for part in (*tower, *lie)
    )
    layer, zeros = slots // 3, jnp.zeros_like(x)
    facing = about_z(yaw + layer % 2 * (math.pi / 2))
    blocks = Boxes(
        jnp.stack([zeros + LENGTH / 2, zeros + WIDTH / 2, (HEIGHT + thickness) / 2], 1),
        jnp.stack([x, y, HEIGHT * (layer + 0.5) + rise], 1),
        turned(facing, jnp.stack([slope_y, -slope_x, zeros])).T,
        MASS * present,
        friction,
        *jnp.zeros((2, len(x), 3)),
    )
    return join(blocks, floor(USUAL_FRICTION))
