"""The encoder and head of the `localize` network."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...envs.localize.task import LocalizeTask
from ...envs.planar.driving import MAX_DISTANCE, MAX_TURN
from ...world_models import Evidence
from ...world_models.planar.geometry import Pose, wrap_angle
from ...world_models.planar.robot import Robot, at_rest
from ...world_models.planar.sensor import Quality, QualityGaussian
from ..network import Head, RecurrentNetwork, category_at

_SECTORS = 8
_MAX_TILES = 1024
_OCTAVES = 4


class ScanEncoder(nnx.Module):
    def __init__(self, task: LocalizeTask, width: int, rngs: nnx.Rngs) -> None:
        self.max_range, self.size = task.model.lidar.max_range, task.plan.size
        inputs = 3 * len(task.model.lidar.angles) + 4 + 4 * _OCTAVES
        self.first = nnx.Linear(inputs, width, rngs=rngs)
        self.second = nnx.Linear(width, width, rngs=rngs)

    def __call__(self, evidence: Evidence) -> Float[Array, " width"]:
        given, reading = evidence
        reach = reading.ranges / self.max_range
        motion = jnp.stack(given.odometry) / np.array(
            [MAX_DISTANCE, MAX_DISTANCE / 4, MAX_TURN / 2]
        )
        features = [
            4 * reach - 2,
            jnp.cos(2 * jnp.pi * reach),
            reach >= 1,
            2 * motion,
            3 * reading.bumper[None],
            given.told * self._waves(reading.hint),
        ]
        hidden = jax.nn.silu(self.first(jnp.concatenate(features).astype(jnp.float32)))
        return jax.nn.silu(self.second(hidden))

    def _waves(self, point: Float[Array, "2"]) -> Float[Array, " features"]:
        phases = (point / np.array(self.size))[:, None] * (np.pi * 2.0 ** np.arange(_OCTAVES))
        return jnp.concatenate([jnp.sin(phases), jnp.cos(phases)]).ravel()


class PoseHead(Head):
    """Which tile of the floor, then which sector of heading, then where within both.

    The two choices let the belief have any number of modes, and the last step makes each sharp.
    The sensor's quality is an independent Gaussian.
    """

    def __init__(self, task: LocalizeTask, width: int, rngs: nnx.Rngs) -> None:
        size, inner = task.plan.size, width // 2
        self.tile_side = max(1.0, math.sqrt(math.prod(size) / _MAX_TILES))
        self.columns, self.rows = (math.ceil(side / self.tile_side) for side in size)
        tiles = self.columns * self.rows
        self.to_tile = nnx.Linear(width, tiles, rngs=rngs)
        self.to_quality = nnx.Linear(width, 4, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.to_context = nnx.Linear(width, 2 * inner, rngs=rngs)
        self.tile_codes = nnx.Embed(tiles, 2 * inner, rngs=rngs)
        self.sector_codes = nnx.Embed(_SECTORS, 2 * inner, rngs=rngs)
        self.given_tile = nnx.Linear(inner, inner, rngs=rngs)
        self.to_sector = nnx.Linear(inner, _SECTORS, rngs=rngs)
        self.given_sector = nnx.Linear(inner, inner, rngs=rngs)
        self.to_within = nnx.Linear(inner, 6, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def log_density(self, summary: Float[Array, " width"], state: Robot) -> Float[Array, ""]:
        x, y, theta = state.pose
        around = (wrap_angle(theta) / (2 * jnp.pi) + 0.5) * _SECTORS
        scaled = jnp.stack([x / self.tile_side, y / self.tile_side, around])
        whole = jnp.floor(scaled).clip(0, np.array([self.columns, self.rows, _SECTORS]) - 1)
        column, row, sector = whole.astype(jnp.int32)
        tile, within = row * self.columns + column, scaled - whole

        context = self._context(summary, tile)
        log_density = (
            jax.nn.log_softmax(self.to_tile(summary))[tile]
            + jax.nn.log_softmax(self._sector_logits(context))[sector]
            + _unit_logistic_log_density(within, *self._within(context, sector)).sum()
            - math.log(self.tile_side**2 * 2 * math.pi / _SECTORS)
            + self._quality(summary).log_density(state.quality)
        )
        return jnp.where(((within[:2] >= 0) & (within[:2] <= 1)).all(), log_density, -jnp.inf)

    def sample(self, key: PRNGKeyArray, summary: Float[Array, " width"], count: int) -> Robot:
        pose_key, quality_key = jax.random.split(key)
        uniform = jax.random.uniform(pose_key, (count, 5), minval=1e-6, maxval=1 - 1e-6)
        # One draw from each slice of the tiles' distribution keeps the modes' shares steady.
        tiles = category_at(self.to_tile(summary), (jnp.arange(count) + uniform[:, 0]) / count)

        def pose_in(tile: Array, uniform: Float[Array, "4"]) -> Pose:
            context = self._context(summary, tile)
            sector = category_at(self._sector_logits(context), uniform[0])
            across, up, around = _unit_logistic_quantile(
                uniform[1:], *self._within(context, sector)
            )
            return Pose(
                (tile % self.columns + across) * self.tile_side,
                (tile // self.columns + up) * self.tile_side,
                ((sector + around) / _SECTORS - 0.5) * 2 * jnp.pi,
            )

        quality = self._quality(summary).at(jax.random.normal(quality_key, (2, count)))
        return at_rest(jax.vmap(pose_in)(tiles, uniform[:, 1:]), quality)

    def _context(self, summary: Array, tile: Int[Array, ""]) -> Float[Array, " inner"]:
        return self.given_tile(_modulate(self.to_context(summary), self.tile_codes(tile)))

    def _sector_logits(self, context: Array) -> Float[Array, " sectors"]:
        return self.to_sector(jax.nn.silu(context))

    def _within(self, context: Array, sector: Int[Array, ""]) -> tuple[Array, Array]:
        """Centre and scale of x, y and heading, as shares of the tile and the sector."""
        gain, shift = jnp.split(self.sector_codes(sector), 2)
        hidden = jax.nn.silu(self.given_sector(jax.nn.silu(context * (1 + gain) + shift)))
        centre, spread = jnp.split(self.to_within(hidden), 2)
        return 0.5 + 0.5 * centre, 0.005 + jax.nn.sigmoid(spread - 1)

    def _quality(self, summary: Array) -> QualityGaussian:
        noise, outliers, *spreads = self.to_quality(summary)
        spread = Quality(*(0.05 + jax.nn.softplus(each) for each in spreads))
        return QualityGaussian(Quality(noise - 1.9, outliers - 3.0), spread)


def _modulate(signal: Float[Array, " 2*inner"], code: Float[Array, " 2*inner"]) -> Array:
    """A gated product, so that the code can choose which parts of the signal are read."""
    gate, value = jnp.split(signal + code, 2)
    return jax.nn.silu(gate) * value


def _unit_logistic_log_density(value: Array, centre: Array, scale: Array) -> Array:
    """A logistic distribution cut to the interval from 0 to 1."""
    at, low, high = ((point - centre) / scale for point in (value, 0.0, 1.0))
    log_sigmoid = jax.nn.log_sigmoid
    log_mass = log_sigmoid(high) + log_sigmoid(-low) + jnp.log(-jnp.expm1(-1 / scale))
    return log_sigmoid(at) + log_sigmoid(-at) - jnp.log(scale) - log_mass


def _unit_logistic_quantile(share: Array, centre: Array, scale: Array) -> Array:
    low, high = -centre / scale, (1 - centre) / scale

    def log_tail(side: float) -> Array:
        ends = jax.nn.log_sigmoid(side * low), jax.nn.log_sigmoid(side * high)
        return jnp.logaddexp(jnp.log1p(-share) + ends[0], jnp.log(share) + ends[1])

    return (centre + scale * (log_tail(1.0) - log_tail(-1.0))).clip(1e-4, 1 - 1e-4)


def make_network(task: LocalizeTask, rngs: nnx.Rngs) -> RecurrentNetwork:
    width = 192
    return RecurrentNetwork(
        ScanEncoder(task, width, rngs), PoseHead(task, width, rngs), width, rngs
    )
