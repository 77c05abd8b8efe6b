"""A network from what was seen and felt to a distribution over poses, thickness and friction.

Its memory is a notebook with a line for each layer: the forces felt there, and the last sight of it
from each direction. Only that writing is fixed. One network, shared by all layers, reads it.
"""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.jenga.model import Wood, from_standard, to_standard
from ...world_models.jenga.sight import COLUMNS, PIXEL, layer_rows
from ...world_models.jenga.tower import HEIGHT, Tower, blocks_above, is_odd, neat_tower
from ...world_models.noise import to_normal, uniforms
from ...world_models.trees import take
from ..network import BeliefNetwork, category_at

_WIDTH, _SIGHT_WIDTH, _COMPONENTS = 96, 48, 10
_ROWS = 2
"""Of the picture, for each layer."""
_SCORED_EVERY = 13
"""Steps between the beliefs that are scored in training. It shares no factor with a turn."""
_POSE_UNITS = np.array([2e-3, 2e-3, 0.03], np.float32)
_BASIS = (np.array([[1, 1, 1], [-1, 0, 1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])).astype(
    np.float32
)
"""A layer's mean, slant and bulge, which its readings tell of more nearly one by one."""


class Notebook(NamedTuple):
    is_present: Bool[Array, "layers 3"]
    felt: Float[Array, "layers 3 3"]
    """For each slot: how often it was touched, and sums of the force and of the burden then."""
    sights: Float[Array, "2 layers inputs"]
    is_mirrored: Bool[Array, "2"]
    """Whether that direction's last sight was from the far side."""


class WoodMixture(NamedTuple):
    """Gaussians over one layer's wood, in `_BASIS`."""

    logits: Float[Array, " components"]
    means: Float[Array, "components 2 3"]
    spreads: Float[Array, "components 2 3"]

    def log_density(self, wood: Wood) -> Float[Array, ""]:
        each = norm.logpdf(wood @ _BASIS.T, self.means, self.spreads).sum((1, 2))
        return jax.nn.logsumexp(each + jax.nn.log_softmax(self.logits))

    def sample(self, key: PRNGKeyArray, count: int) -> Wood:
        choice, *noise = uniforms(key, 7, (count,))
        picked = category_at(self.logits, choice)
        normal = to_normal(jnp.stack(noise, 1)).reshape(count, 2, 3)
        return (self.means[picked] + self.spreads[picked] * normal) @ _BASIS


def _perceptron(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Sequential:
    last = nnx.Linear(_WIDTH, outputs, kernel_init=nnx.initializers.normal(0.02), rngs=rngs)
    hidden = nnx.Linear(inputs, _WIDTH, rngs=rngs), nnx.silu, nnx.Linear(_WIDTH, _WIDTH, rngs=rngs)
    return nnx.Sequential(*hidden, nnx.silu, last)


class JengaNetwork(BeliefNetwork):
    def __init__(
        self, first_layout: Bool[np.ndarray, "layers 3"], sight: str, rngs: nnx.Rngs
    ) -> None:
        self.layers, self.first_layers = len(first_layout), int(first_layout[:, 0].sum())
        self.sees_pictures = sight == "image"
        self.inputs = _ROWS * COLUMNS if self.sees_pictures else 9
        self.eye = _perceptron(self.inputs, _SIGHT_WIDTH, rngs)
        self.pose_head = _perceptron(2 * _SIGHT_WIDTH + 13, 18, rngs)
        self.neighbours = nnx.Linear(4 * _SIGHT_WIDTH, 2 * _SIGHT_WIDTH, rngs=rngs)
        self.wood_head = _perceptron(19, 13 * _COMPONENTS, rngs)

    def blank_memory(self) -> Notebook:
        sights = jnp.zeros((2, self.layers, self.inputs), jnp.float32)
        nothing = jnp.zeros((self.layers, 3, 3), jnp.float32)
        return Notebook(jnp.zeros((self.layers, 3), bool), nothing, sights, jnp.zeros(2, bool))

    def advance(self, memory: Notebook, evidence: Evidence) -> Notebook:
        (is_present, side, touched), (sight, force) = evidence
        burden = jnp.log(blocks_above(is_present)[touched // 3] + 1)
        entry = jnp.stack([1.0, jnp.arcsinh(force / 0.15), burden]).astype(jnp.float32)
        felt = memory.felt.at[touched // 3, touched % 3].add(entry, mode="drop")
        if not self.sees_pictures:
            misses = (sight - _neat_poses(is_present)) * is_present[..., None] / _POSE_UNITS
            sights = jnp.stack([misses.reshape(-1, 9).astype(jnp.float32), memory.sights.mean(0)])
            return Notebook(is_present, felt, sights, memory.is_mirrored)
        strips = _strip_weights(self.layers, len(sight)) @ (
            sight[..., 0].astype(jnp.float32) / 80 - 1
        )
        sights = memory.sights.at[side % 2].set(strips.reshape(self.layers, -1))
        return Notebook(is_present, felt, sights, memory.is_mirrored.at[side % 2].set(side > 1))

    def log_densities(self, evidence: Evidence, states: Tower) -> Float[Array, " steps"]:
        steps = len(states.x)
        ends = np.minimum(np.arange(_SCORED_EVERY, steps + _SCORED_EVERY, _SCORED_EVERY), steps)

        def one_stretch(memory: Notebook, span: Array) -> tuple[Notebook, Notebook]:
            memory = jax.lax.fori_loop(
                span[0], span[1], lambda at, old: self.advance(old, take(evidence, at)), memory
            )
            return memory, memory

        _, memories = jax.lax.scan(
            one_stretch, self.blank_memory(), np.c_[np.r_[0, ends[:-1]], ends]
        )
        scores = jax.vmap(self.log_density)(jax.lax.stop_gradient(memories), take(states, ends - 1))
        return scores[np.arange(steps) // _SCORED_EVERY]

    def log_density(self, memory: Notebook, state: Tower) -> Float[Array, ""]:
        """The mean over the layers that hold a block, with lengths in the network's units."""
        mean, spread = self._poses_of(memory)
        poses = (
            jnp.stack([state.x, state.y, state.yaw], -1) - _neat_poses(state.is_present)
        ) / _POSE_UNITS
        placed = jax.scipy.stats.t.logpdf(poses, 4, mean, spread).sum(
            (1, 2), where=state.is_present[..., None]
        )
        wood = to_standard(state.thickness, state.friction).swapaxes(0, 1)
        made = jax.vmap(WoodMixture.log_density)(self.wood_of(memory), wood)
        return (placed + made).mean(where=state.is_present.any(1))

    def sample(self, key: PRNGKeyArray, memory: Notebook, count: int) -> Tower:
        pose_key, wood_key = jax.random.split(key)
        mean, spread = self._poses_of(memory)
        noise = _student(uniforms(pose_key, count, mean.shape))
        x, y, yaw = jnp.moveaxis(
            _neat_poses(memory.is_present) + _POSE_UNITS * (mean + spread * noise), -1, 0
        )
        keys = jax.random.split(wood_key, self.layers)
        wood = jax.vmap(lambda mixture, key: mixture.sample(key, count))(self.wood_of(memory), keys)
        thickness, friction = from_standard(wood.transpose(2, 1, 0, 3))
        return Tower(jnp.broadcast_to(memory.is_present, x.shape), x, y, yaw, thickness, friction)

    def wood_of(self, memory: Notebook) -> WoodMixture:
        """With a first axis over layers."""
        count, force, burden = jnp.moveaxis(memory.felt, -1, 0)
        force, burden = force / count.clip(1), burden / count.clip(1)
        was_laid = np.arange(self.layers)[:, None] >= self.first_layers
        notes = [
            count > 0,
            jnp.log1p(count),
            force / 2,
            burden / 2,
            force - burden,
            memory.is_present,
            was_laid,
        ]
        raw = self.wood_head(jnp.concatenate(notes, 1).astype(jnp.float32)).reshape(
            self.layers, _COMPONENTS, 13
        )
        means, log_spreads = jnp.moveaxis(raw[..., 1:].reshape(*raw.shape[:2], 2, 2, 3), 2, 0)
        return WoodMixture(raw[..., 0], 2 * means, jnp.exp(log_spreads - 0.2) + 0.03)

    def _poses_of(self, memory: Notebook) -> tuple[Array, Array]:
        """The mean and spread of each slot's departure from a neat tower, in `_POSE_UNITS`."""
        own = jnp.concatenate(list(self.eye(memory.sights)), 1)
        flags = jnp.broadcast_to(memory.is_mirrored, (self.layers, 2))
        # From the far side, left and right change places.
        own *= jnp.repeat(1 - 2 * flags, _SIGHT_WIDTH, 1) ** (np.arange(2 * _SIGHT_WIDTH) % 2)
        seen = own + self.neighbours(jnp.concatenate([_shifted(own, 1), _shifted(own, -1)], 1))
        layout = [_shifted(memory.is_present, by) for by in (-1, 0, 1)]
        was_laid = np.arange(self.layers)[:, None] >= self.first_layers
        inputs = jnp.concatenate([seen, *layout, flags, is_odd(self.layers), was_laid], 1)
        mean, log_spread = jnp.moveaxis(
            self.pose_head(inputs.astype(jnp.float32)).reshape(-1, 2, 3, 3), 1, 0
        )
        return 2 * mean, jnp.exp(log_spread) + 0.02


def _shifted(by_layer: Array, by: int) -> Array:
    return jnp.roll(by_layer, by, 0)


def _neat_poses(is_present: Array) -> Float[Array, "layers 3 3"]:
    neat = neat_tower(is_present)
    return jnp.stack([neat.x, neat.y, neat.yaw], -1)


def _student(uniform: Array) -> Array:
    """Student's t with four degrees of freedom, whose quantiles have a closed form."""
    root = jnp.sqrt(4 * uniform * (1 - uniform)).clip(1e-3, 1.0)
    return (
        2
        * jnp.sign(uniform - 0.5)
        * jnp.sqrt(jnp.maximum(jnp.cos(jnp.arccos(root) / 3) / root - 1, 0))
    )


@cache
def _strip_weights(layers: int, rows: int) -> Float[np.ndarray, "strips rows"]:
    """Averages of the picture's rows over the upper and the lower half of each layer."""
    middles = (
        layer_rows(layers)[:, None] + (np.arange(_ROWS) - (_ROWS - 1) / 2) * HEIGHT / PIXEL / 3
    )
    weights = np.maximum(1.3 - np.abs(middles.reshape(-1, 1) - np.arange(rows)), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
