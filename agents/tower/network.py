"""A convolutional network from pictures of a tower to a distribution over its blocks.

The space above the table is cut into cells. Each cell reads the picture's features where it would
be seen, and gives the rate at which a block is centred in it and what that block would be like.
These are natural parameters, so the views are fused by adding them. To sample, every cell rings
after an exponential wait at its rate. In order, each that rings within unit time places a block
and silences its neighbours.
"""

import math
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.noise import uniforms
from ...world_models.tower.model import PIXELS, SIDES, camera_at
from ...world_models.tower.stacking import COLOURS, LEVELS, SLOTS, WIDTH, Blocks
from ...world_models.trees import select, take
from ..network import BeliefNetwork, patches

_CELLS, _CELL = 16, 0.1
"""Along x and along y, and their side in metres. A cell is one level high."""
_GRID = LEVELS, _CELLS, _CELLS
_STRIDE = 4
_MAP = PIXELS // _STRIDE
_WIDTH, _CELL_WIDTH = 48, 32
_DILATIONS = (1, 2, 1, 3, 1)
_YAWS = 90
"""Bins in half a turn."""
_RATE, _UPRIGHT, _COLOUR, _PRECISION, _PULL, _TWOFOLD, _FOURFOLD, _OUTPUTS = (
    0, 1, slice(2, 6), slice(6, 8), slice(8, 10), slice(10, 12), slice(12, 16), 16
)  # fmt: skip


class Fused(NamedTuple):
    sums: Float[Array, "levels x y outputs"]
    views: Int[Array, ""]


class _Attributes(NamedTuple):
    """The distribution of a block that is centred in a cell."""

    upright_logit: Float[Array, " blocks"]
    colour_logits: Float[Array, "blocks colours"]
    offset: Float[Array, "blocks 2"]
    """From the cell's middle, in cells."""
    spread: Float[Array, "blocks 2"]
    """The scale of a logistic distribution, in cells."""
    yaw_logits: Float[Array, "blocks 2 yaws"]
    """If it lies, and if it is upright."""


class TowerNetwork(BeliefNetwork):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.stem = nnx.Linear(3 * (2 * _STRIDE) ** 2, _WIDTH, rngs=rngs)
        self.places = nnx.Param(0.1 * rngs.normal((_MAP, _MAP, _WIDTH)))
        self.layers = nnx.List([nnx.Linear(9 * _WIDTH, _WIDTH, rngs=rngs) for _ in _DILATIONS])
        self.mixers = nnx.List([nnx.Linear(_WIDTH, _WIDTH, rngs=rngs) for _ in _DILATIONS])
        self.whole = nnx.Linear(_WIDTH, _WIDTH, rngs=rngs)
        self.to_cells = nnx.Linear(_WIDTH, _CELL_WIDTH, rngs=rngs)
        self.level_gains = nnx.Param(jnp.ones((LEVELS, 1, 1, _CELL_WIDTH)))
        self.by_depth = nnx.Param(0.1 * rngs.normal((LEVELS, 1, _CELLS, _CELL_WIDTH)))
        self.by_column = nnx.Param(0.1 * rngs.normal((_CELLS, 1, _CELL_WIDTH)))
        self.hidden = nnx.Linear(_CELL_WIDTH, _CELL_WIDTH, rngs=rngs)
        self.out = nnx.Linear(_CELL_WIDTH, _OUTPUTS, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.redundancy = nnx.Param(jnp.full(_OUTPUTS, 0.3))
        """Views share the prior, so n of them count as n ** (1 - redundancy)."""

    def blank_memory(self) -> Fused:
        return Fused(jnp.zeros((*_GRID, _OUTPUTS), jnp.float32), jnp.zeros((), jnp.int32))

    def advance(self, memory: Fused, evidence: Evidence) -> Fused:
        side, image = evidence
        seen = _turned_to_world(self._cells(image), side)
        return select(side >= memory.views, Fused(memory.sums + seen, memory.views + 1), memory)

    def log_densities(self, evidence: Evidence, states: Blocks) -> Float[Array, " steps"]:
        """An episode's steps look from each side in turn."""
        seen = jax.vmap(self._cells)(evidence.reading)
        memory, densities = self.blank_memory(), []
        for side in range(min(len(seen), SIDES)):
            memory = Fused(memory.sums + _quarter_turned(seen[side], side), memory.views + 1)
            densities.append(self.log_density(memory, take(states, 0)))
        return jnp.stack(densities)[jnp.minimum(evidence.given, len(densities) - 1)]

    def log_density(self, memory: Fused, state: Blocks) -> Float[Array, ""]:
        """Exact where the neighbourhoods of the blocks share no rate."""
        place = jnp.stack([state.x, state.y], -1) / _CELL + _CELLS / 2
        column, row = jnp.clip(place.astype(jnp.int32), 0, _CELLS - 1).T
        layer = jnp.clip(state.level + state.is_upright, 0, LEVELS - 1)
        cells = jnp.ravel_multi_index((layer, column, row), _GRID, mode="clip")
        log_rates, block = self._log_rates(memory), self._attributes(memory, cells)

        is_near = jax.vmap(_silenced_by)(cells, state.is_upright) & state.is_present[:, None]
        rates = jnp.exp(log_rates)
        near = is_near @ rates + 1e-20
        rung = log_rates[cells] - jnp.log(near) + jnp.log(-jnp.expm1(-near))

        misses = (place - jnp.stack([column, row], -1) - 0.5 - block.offset) / block.spread
        placed = jax.scipy.stats.logistic.logpdf(misses) - jnp.log(block.spread * _CELL)
        yaws = jax.nn.one_hot((state.yaw / math.pi * _YAWS).astype(jnp.int32) % _YAWS, _YAWS)
        yaw_logits = select(state.is_upright, block.yaw_logits[:, 1], block.yaw_logits[:, 0])
        colours = jax.nn.one_hot(state.colour, len(COLOURS))
        described = (
            placed.sum(1)
            + jax.nn.log_sigmoid(jnp.where(state.is_upright, 1, -1) * block.upright_logit)
            + (jax.nn.log_softmax(block.colour_logits) * colours).sum(1)
            + (jax.nn.log_softmax(yaw_logits) * yaws).sum(1)
            + math.log(_YAWS / math.pi)
        )
        return (rung + described).sum(where=state.is_present) - rates.sum(where=~is_near.any(0))

    def sample(self, key: PRNGKeyArray, memory: Fused, count: int, scatter: float = 1.0) -> Blocks:
        """A `scatter` under one keeps nearer to the likeliest tower, as suits a chain's start."""
        # Cells beyond the likeliest few hundred all but never ring.
        log_rates, cells = jax.lax.top_k(self._log_rates(memory), 256)
        upright, colours, offset, spread, yaws = self._attributes(memory, cells)
        attributes = _Attributes(
            upright / scatter, colours / scatter, offset, scatter * spread, yaws / scatter**2
        )

        def one_tower(key: PRNGKeyArray) -> Blocks:
            wait_key, block_key = jax.random.split(key)
            wait, kind = uniforms(wait_key, 2, cells.shape)
            is_upright = kind < jax.nn.sigmoid(attributes.upright_logit)

            def ring(waits: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
                first = waits.argmin()
                is_silenced = _silenced_by(cells[first], is_upright[first], cells)
                return jnp.where(is_silenced, jnp.inf, waits), (first, waits[first] < 1)

            waits = (-jnp.log(wait)) ** scatter * jnp.exp(-log_rates)
            _, (rung, is_present) = jax.lax.scan(ring, waits, length=SLOTS)
            chosen = take((attributes, cells, is_upright), rung)
            return _sample_blocks(block_key, *chosen, is_present=is_present)

        return jax.lax.map(one_tower, jax.random.split(key, count), batch_size=min(count, 64))

    def _cells(self, image: Array) -> Float[Array, "levels x y outputs"]:
        """What one picture says, with x to its right and y away from the camera."""
        pixels = jnp.pad((image.astype(jnp.float32) - 150) / 50, ((2, 2), (2, 2), (0, 0)))
        tiles = pixels.reshape(_MAP + 1, _STRIDE, _MAP + 1, -1).swapaxes(1, 2)
        features = self.stem(patches(tiles.reshape(_MAP + 1, _MAP + 1, -1), 2, 1)) + self.places
        for index, dilation in enumerate(_DILATIONS):
            padded = jnp.pad(_normalised(features), ((dilation,) * 2, (dilation,) * 2, (0, 0)))
            mixed = self.layers[index](patches(padded, 3, dilation))
            features += self.mixers[index](jax.nn.relu(mixed))
            if index == 2:
                # Which level a block is on depends on how far away the whole stack stands.
                features += self.whole(jax.nn.relu(features).mean(0))

        rows, columns = _sight_lines()
        by_row = jnp.einsum("lyr,rcf->lycf", rows, self.to_cells(_normalised(features)))
        cells = jnp.einsum("lyxc,lycf->lyxf", columns, by_row).swapaxes(1, 2)
        cells = jax.nn.relu(cells * self.level_gains + self.by_depth + self.by_column)
        raw = self.out(cells + jax.nn.relu(self.hidden(cells)))
        precision = (1 + raw[..., _PRECISION] ** 2) * 10
        parts = [
            4 * raw[..., :1] - 5,
            3 * raw[..., 1:6],
            precision,
            precision * raw[..., _PULL] / 2,
            6 * raw[..., 10:],
        ]
        return jnp.concatenate(parts, -1)

    def _weights(self, memory: Fused) -> Float[Array, " outputs"]:
        return jnp.maximum(memory.views, 1).astype(jnp.float32) ** -self.redundancy[...]

    def _log_rates(self, memory: Fused) -> Float[Array, " cells"]:
        return jnp.minimum(memory.sums[..., _RATE].ravel() * self._weights(memory)[_RATE], 30.0)

    def _attributes(self, memory: Fused, cells: Int[Array, " blocks"]) -> _Attributes:
        sums = memory.sums.reshape(-1, _OUTPUTS)[cells]
        weighted = sums * self._weights(memory)
        angles = (np.arange(_YAWS) + 0.5) * math.pi / _YAWS
        twofold, fourfold = (np.stack([np.cos(k * angles), np.sin(k * angles)]) for k in (2, 4))
        yaw_logits = weighted[:, _FOURFOLD].reshape(-1, 2, 2) @ fourfold
        return _Attributes(
            weighted[:, _UPRIGHT],
            weighted[:, _COLOUR],
            sums[:, _PULL] / sums[:, _PRECISION],
            jax.lax.rsqrt(weighted[:, _PRECISION]),
            yaw_logits.at[:, 0].add(weighted[:, _TWOFOLD] @ twofold),
        )


def _sample_blocks(
    key: PRNGKeyArray, block: _Attributes, cells: Array, is_upright: Array, is_present: Array
) -> Blocks:
    place_key, yaw_key, within_key, colour_key = jax.random.split(key, 4)
    layer, *middle = jnp.unravel_index(cells, _GRID)
    offset = block.offset + block.spread * jax.random.logistic(place_key, block.spread.shape)
    x, y = (jnp.stack(middle) + offset.T + (1 - _CELLS) / 2) * _CELL
    yaw_logits = select(is_upright, block.yaw_logits[:, 1], block.yaw_logits[:, 0])
    yaw = jax.random.categorical(yaw_key, yaw_logits) + jax.random.uniform(within_key, (SLOTS,))
    level = jnp.maximum(layer - is_upright, 0).astype(jnp.int32)
    colour = jax.random.categorical(colour_key, block.colour_logits).astype(jnp.int32)
    return Blocks(is_present, x, y, yaw * math.pi / _YAWS, level, is_upright, colour)


def _silenced_by(
    cell: Array, is_upright: Array, among: Array | None = None
) -> Bool[Array, " cells"]:
    """The cells that lie within a block centred in `cell`, or too near it to hold another."""
    own = jnp.unravel_index(cell, _GRID)
    others = np.indices(_GRID).reshape(3, -1) if among is None else jnp.unravel_index(among, _GRID)
    up, across, away = (jnp.abs(other - one) for one, other in zip(own, others, strict=True))
    return (up <= is_upright) & (across <= 1) & (away <= 1)


def _quarter_turned(cells: Array, turns: int) -> Array:
    """A view's cells in the world's frame, for a camera that has gone so many quarter turns."""
    for _ in range(turns):
        # (x, y) becomes (-y, x), and a yaw's second harmonic changes sign.
        order = np.array([0, 1, 2, 3, 4, 5, 7, 6, 9, 8, *range(10, _OUTPUTS)])
        signs = np.array([1] * 8 + [-1, 1, -1, -1] + [1] * 4, np.float32)
        cells = jnp.rot90(cells, axes=(1, 2))[..., order] * signs
    return cells


def _turned_to_world(cells: Array, side: Array) -> Array:
    return jax.lax.switch(side, [lambda n=n: _quarter_turned(cells, n) for n in range(SIDES)])


def _normalised(features: Array) -> Array:
    return features * jax.lax.rsqrt((features**2).mean(-1, keepdims=True) + 1e-5)


@cache
def _sight_lines() -> tuple[np.ndarray, np.ndarray]:
    """Bilinear weights of the feature map's rows and columns, for each level, y and then x."""
    middles = (np.arange(_CELLS) + (1 - _CELLS) / 2) * _CELL
    z, y, x = np.meshgrid((np.arange(LEVELS) + 0.5) * WIDTH, middles, middles, indexing="ij")
    with jax.ensure_compile_time_eval():
        column, row, _ = jax.device_get(camera_at(0).project(jnp.stack([x, y, z])))

    def weights(pixel: np.ndarray) -> np.ndarray:
        place = np.clip((pixel + 0.5) / _STRIDE - 0.5, 0, _MAP - 1)[..., None]
        return np.maximum(1 - np.abs(place - np.arange(_MAP)), 0).astype(np.float32)

    return weights(row[..., 0]), weights(column)
