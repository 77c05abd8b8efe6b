"""Where one more block might go, given the others: on one, under one, on the table, or anywhere."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ...world_models.blocks.vectors import along
from ...world_models.noise import to_normal
from ...world_models.tower.model import PAINTS, PIXELS, Image, camera_at
from ...world_models.tower.stacking import COLOURS, LEVELS, SLOTS, Blocks, find_support
from ...world_models.xla import computed_once

NOISE_ROWS = 7
_UPRIGHT = 0.25
_AS_PICTURED = 0.6
"""The chance that a block is given the colour seen at its centre."""
_HUES = (PAINTS / np.linalg.norm(PAINTS, axis=1, keepdims=True)).astype(np.float32)


class Sites(NamedTuple):
    """A mixture of Gaussian places, each at one height."""

    weights: Float[Array, " sites"]
    x: Float[Array, " sites"]
    y: Float[Array, " sites"]
    spread: Float[Array, " sites"]
    level: Int[Array, " sites"]
    hangs: Int[Array, " sites"]
    """1 if `level` is that of the block's top, and 0 if of its underside."""

    @classmethod
    def around(cls, others: Blocks) -> Self:
        support, present = find_support(others), others.is_present
        bare_table = ~jnp.any(present & (others.level == 0))
        anywhere = jnp.full(LEVELS, 0.06).at[0].add(jnp.where(bare_table, 2.0, 0.4))
        on_top = present * jnp.where(support.carries == 0, 1.0, 0.15)
        beneath = (present & (others.level > 0)) * jnp.where(support.drop > 0, 2.0, 0.1)
        weights, middle = jnp.concatenate([on_top, beneath, anywhere]), jnp.zeros(LEVELS)
        return cls(
            weights / weights.sum(),
            jnp.concatenate([others.x, others.x, middle]),
            jnp.concatenate([others.y, others.y, middle]),
            jnp.concatenate(
                [jnp.where(support.carries == 0, 0.06, 0.14), np.full(SLOTS, 0.07), middle + 0.18]
            ),
            jnp.concatenate([others.top, others.level, np.arange(LEVELS, dtype=np.int32)]),
            jnp.asarray(np.repeat([0, 1, 0], [SLOTS, SLOTS, LEVELS]), jnp.int32),
        )

    def draw(self, noise: Float[Array, "7 count"], image: Image) -> Blocks:
        """Blocks from uniform noise. `image` is the view from the first side."""
        edges = jnp.cumsum(self.weights)[:-1]
        index = computed_once(lambda: (edges[:, None] < noise[0]).sum(0))
        site = Sites(*(part[index] for part in self))
        is_upright = noise[1] < _UPRIGHT
        blocks = computed_once(
            lambda: Blocks(
                noise[0] > -1,
                site.x + site.spread * to_normal(noise[2]),
                site.y + site.spread * to_normal(noise[3]),
                math.pi * noise[4],
                site.level - site.hangs * (1 + 2 * is_upright),
                is_upright,
                (len(COLOURS) * noise[5]).astype(jnp.int32),
            )
        )
        colour = jnp.where(noise[6] < _AS_PICTURED, _colour_seen(blocks, image), blocks.colour)
        return blocks._replace(colour=colour)

    def log_density(self, blocks: Blocks, image: Image) -> Float[Array, " count"]:
        site = Sites(*(part[:, None] for part in self))
        is_level = site.level == jnp.where(site.hangs, blocks.top, blocks.level)
        squared = ((blocks.x - site.x) ** 2 + (blocks.y - site.y) ** 2) / site.spread**2
        places = is_level * site.weights * jnp.exp(-squared / 2) / (2 * math.pi * site.spread**2)
        colour = _AS_PICTURED * (blocks.colour == _colour_seen(blocks, image))
        colour += (1 - _AS_PICTURED) / len(COLOURS)
        kind = jnp.where(blocks.is_upright, _UPRIGHT, 1 - _UPRIGHT)
        return jnp.log(computed_once(lambda: places).sum(0) * colour * kind / math.pi + 1e-30)


def _colour_seen(blocks: Blocks, image: Image) -> Int[Array, " count"]:
    column, row = (
        jnp.clip(jnp.round(place), 0, PIXELS - 1).astype(jnp.int32)
        for place in camera_at(0).project(blocks.centres)[:2]
    )
    pixels = computed_once(lambda: image[:, row, column])
    return jax.lax.argmax(along(_HUES[..., None], pixels), 0, jnp.int32)
