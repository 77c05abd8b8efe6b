"""The network of `tabletop`. Its memory is the map from above, so it needs no recurrence."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn import log_softmax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.planar.geometry import Pose
from ...world_models.tabletop.survey import BANDS, CELLS, LEVELS, PITCH, Survey, cell_of
from ..network import BeliefNetwork, patches

_LAYERS = len(BANDS) + len(LEVELS)
_BLOCK, _WIDTH, _CROP, _CLOSE_WIDTH = 4, 32, 15, 96
_YAWS, _PARTS = 36, 3
"""Steps round the circle, and across a cell."""


class TabletopNetwork(BeliefNetwork):
    """Convolutions choose the cell. A close look then gives the yaw and the place in it."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.first = nnx.Linear(_BLOCK**2 * _LAYERS, _WIDTH, rngs=rngs)
        self.places = nnx.Param(jnp.zeros((CELLS // _BLOCK,) * 2 + (_WIDTH,)))
        self.convolutions = nnx.List([nnx.Linear(9 * _WIDTH, _WIDTH, rngs=rngs) for _ in range(3)])
        self.to_cells = nnx.Linear(_WIDTH, _BLOCK**2, rngs=rngs)
        self.close = nnx.Linear(_CROP**2 * _LAYERS, _CLOSE_WIDTH, rngs=rngs)
        self.closer = nnx.Linear(_CLOSE_WIDTH, _CLOSE_WIDTH, rngs=rngs)
        self.to_details = nnx.Linear(_CLOSE_WIDTH, _YAWS + _PARTS**2, rngs=rngs)

    def blank_memory(self) -> Survey:
        return Survey.blank()

    def advance(self, memory: Survey, evidence: Evidence) -> Survey:
        return memory.after(evidence)

    def log_density(self, memory: Survey, state: Pose) -> Float[Array, ""]:
        layers, column, row = _layers(memory), cell_of(state.x), cell_of(state.y)
        yaws, parts = self._details(layers, column, row)
        across, along = (((at / PITCH + CELLS / 2) % 1 * _PARTS).astype(int) for at in state[:2])
        yaw = ((state.theta / (2 * math.pi) + 0.5) * _YAWS).astype(int) % _YAWS
        chosen = self._cells(layers)[column * CELLS + row] + yaws[yaw]
        chosen += parts[(across * _PARTS + along) % _PARTS**2]
        return chosen - math.log((PITCH / _PARTS) ** 2 * 2 * math.pi / _YAWS)

    def sample(self, key: PRNGKeyArray, memory: Survey, count: int) -> Pose:
        cell_key, yaw_key, part_key, jitter_key = jax.random.split(key, 4)
        layers = _layers(memory)
        cells = jax.random.choice(cell_key, CELLS**2, (count,), p=jnp.exp(self._cells(layers)))
        columns, rows = jnp.divmod(cells, CELLS)
        yaws, parts = jax.vmap(self._details, (None, 0, 0))(layers, columns, rows)
        across, along = jnp.divmod(jax.random.categorical(part_key, parts), _PARTS)
        jitter = jax.random.uniform(jitter_key, (3, count))
        return Pose(
            PITCH * (columns + (across + jitter[0]) / _PARTS - CELLS / 2),
            PITCH * (rows + (along + jitter[1]) / _PARTS - CELLS / 2),
            2 * math.pi * (jax.random.categorical(yaw_key, yaws) + jitter[2]) / _YAWS - math.pi,
        )

    def _cells(self, layers: Float[Array, "cells cells layers"]) -> Float[Array, " cells*cells"]:
        blocks = CELLS // _BLOCK
        hidden = (
            layers.reshape(blocks, _BLOCK, blocks, -1).swapaxes(1, 2).reshape(blocks, blocks, -1)
        )
        hidden = jax.nn.silu(self.first(hidden)) + self.places[...]
        for convolution in self.convolutions:
            hidden += jax.nn.silu(
                convolution(patches(jnp.pad(hidden, ((1, 1), (1, 1), (0, 0))), 3))
            )
        logits = self.to_cells(hidden).reshape(blocks, blocks, _BLOCK, _BLOCK)
        return log_softmax(logits.swapaxes(1, 2).ravel())

    def _details(self, layers: Array, column: Int[Array, ""], row: Int[Array, ""]) -> list[Array]:
        """The log-probabilities of each yaw, and of each part of the cell."""
        corner = [(at - _CROP // 2).clip(0).astype(jnp.int32) for at in (column, row, 0 * row)]
        crop = jax.lax.dynamic_slice(layers, corner, (_CROP, _CROP, _LAYERS))
        hidden = jax.nn.silu(self.close(crop.ravel()))
        hidden += jax.nn.silu(self.closer(hidden))
        return [log_softmax(part) for part in jnp.split(self.to_details(hidden), [_YAWS])]


def _layers(survey: Survey) -> Float[Array, "cells cells layers"]:
    return jnp.concatenate([2 * jnp.sqrt(survey.points), jnp.minimum(survey.clear, 1) - 1], -1)
