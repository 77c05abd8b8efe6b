"""Jenga's generative model: how a tower is built, what a move does to it, and what is sensed."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..blocks.overlap import parted
from ..model import WorldModel
from ..queries import Continuous, Query
from ..trees import select, static, take
from . import pulling
from .bearing import Bearing, come_to_rest, unloaded
from .sight import noisy_poses, photograph
from .tower import (
    SLOT_OFFSETS,
    USUAL_FRICTION,
    Lie,
    Tower,
    as_boxes,
    is_odd,
    level_lie,
    neat_tower,
    open_layer,
    slots_filled,
)

THICKNESS_SPREAD, FRICTION_SPREAD = 1e-4, 0.25
"""Standard deviations of a block's thickness in metres, and of the logarithm of its friction."""
HAND_SPREAD, HAND_TURN = 1.2e-3, 0.025
"""Those of a placed block's x and y in metres, and of its yaw in radians, for a steady hand."""
BUILT_SPREAD, BUILT_PLAY, BUILT_TURN = 3e-4, 4e-4, 0.004
"""In a new tower: each layer's step from the last, and the most that a block is out in it."""
FORCE_SPREAD, FORCE_NOISE = 0.2, 0.08
"""A felt force is out by a factor with this logarithmic spread, and then by so many newtons."""
MOST_FORCE, POSE_RANGE = 50.0, np.array([1.0, 1.0, 4.0], np.float32)
"""The sensors' ranges, in newtons, and in metres and radians."""

WAIT, PULL, PLACE = range(3)


Wood = Float[Array, "*batch 2 3"]
"""A layer's thicknesses and log-frictions, in standard deviations from the usual."""


def from_standard(wood: Float[Array, "2 ..."]) -> tuple[Array, Array]:
    """Thickness and friction."""
    return THICKNESS_SPREAD * wood[0], USUAL_FRICTION * jnp.exp(FRICTION_SPREAD * wood[1])


def to_standard(thickness: Array, friction: Array) -> Float[Array, "2 ..."]:
    return jnp.stack(
        [thickness / THICKNESS_SPREAD, jnp.log(friction / USUAL_FRICTION) / FRICTION_SPREAD]
    )


class Move(NamedTuple):
    kind: Int[Array, ""]
    slot: Int[Array, ""]
    """Three times the layer, plus the place in it. For `PLACE`, only the place."""


class Stack(NamedTuple):
    """The whole state. Beliefs are over `tower` alone, from which `bearing` follows."""

    tower: Tower
    bearing: Bearing
    held: Float[Array, "2"]
    """The thickness and friction of the block that was last taken."""

    @property
    def has_fallen(self) -> Bool[Array, ""]:
        return self.bearing.has_tipped


class Seen(NamedTuple):
    """What is given with a reading."""

    is_present: Bool[Array, "layers 3"]
    side: Int[Array, ""]
    touched: Int[Array, ""]
    """The slot just probed or pulled. If there is none, the number of slots."""


class Sensed(NamedTuple):
    """The force is felt before a move, and the sight comes after it."""

    sight: Array
    force: Float[Array, ""]


class JengaModel(WorldModel):
    layers: int = static()
    """Of a new tower. It may grow to twice that."""
    sight: str = static(default="image")
    stickiness: float = 1.0
    shakiness: float = 1.0
    slope: tuple[float, float] = (0.0, 0.0)
    force_bias: float = 0.0

    @property
    def blocks(self) -> int:
        return 3 * self.layers

    @property
    def first_layout(self) -> Bool[np.ndarray, "layers 3"]:
        return np.repeat(np.arange(2 * self.layers) < self.layers, 3).reshape(-1, 3)

    def sample_prior(self, key: PRNGKeyArray, given: None = None) -> Stack:
        wood_key, step_key, play_key = jax.random.split(key, 3)
        neat, shape = neat_tower(jnp.asarray(self.first_layout)), self.first_layout.shape
        thickness, friction = from_standard(jax.random.normal(wood_key, (2, *shape)))
        steps = self.shakiness * BUILT_SPREAD * jax.random.normal(step_key, (2, shape[0], 1))
        play = jax.random.uniform(play_key, (3, *shape), minval=-1.0)
        x, y = jnp.cumsum(steps, 1) + BUILT_PLAY * play[:2] + jnp.stack([neat.x, neat.y])
        tower = Tower(
            neat.is_present, x, y, BUILT_TURN * play[2], thickness, self.stickiness * friction
        )
        rested = come_to_rest(
            tower,
            unloaded(shape[0]),
            self.blocks,
            jnp.asarray(self.slope),
            jnp.zeros((2, shape[0])),
        )
        return Stack(*rested, jnp.zeros(2))

    def sample_transition(self, key: PRNGKeyArray, state: Stack, given: Move) -> Stack:
        no_pull = jnp.zeros((2, state.tower.layers))

        def make_move() -> Stack:
            changed, pull = jax.lax.cond(
                given.kind == PULL,
                lambda: self._pulled(state, given.slot),
                lambda: (self._placed(key, state, given.slot), no_pull),
            )
            tower, bearing = come_to_rest(
                changed.tower, changed.bearing, self.blocks, jnp.asarray(self.slope), pull
            )
            has_fallen = changed.has_fallen | bearing.has_tipped
            return Stack(tower, bearing._replace(has_tipped=has_fallen), changed.held)

        return jax.lax.cond(given.kind == WAIT, lambda: state, make_move)

    def feel(self, key: PRNGKeyArray, state: Stack, slot: Int[Array, ""]) -> Float[Array, ""]:
        """The reading of the force that it takes to start a block sliding, in newtons."""
        factor, noise = jax.random.normal(key, (2,))
        true = state.bearing.grip.ravel()[slot]
        felt = true * jnp.exp(FORCE_SPREAD * factor) + FORCE_NOISE * noise + self.force_bias
        return jnp.clip(felt, -MOST_FORCE, MOST_FORCE)

    def see(self, key: PRNGKeyArray, state: Stack, side: Int[Array, ""]) -> Array:
        """A picture from that side, or every block's pose."""
        if self.sight == "image":
            return photograph(key, state.tower, state.bearing.lie, side, self.blocks)
        return jnp.clip(noisy_poses(key, state.tower), -POSE_RANGE, POSE_RANGE)

    @property
    def queries(self) -> Mapping[str, Query]:
        return {
            "lean": Continuous(_lean, (3e-4, 3e-4), 0.04**2),
            "bulge": Continuous(_bulge, (2e-5,), 1e-3),
        }

    def _pulled(self, state: Stack, slot: Array) -> tuple[Stack, Float[Array, "2 layers"]]:
        """Also the force that the hand put through each layer, if that is yet to be allowed for."""
        tower, bearing, _ = state
        is_taken = np.arange(tower.is_present.size).reshape(-1, 3) == slot
        emptied = tower._replace(is_present=tower.is_present & ~is_taken)
        held = jnp.stack([tower.thickness.ravel()[slot], tower.friction.ravel()[slot]])
        direction = jnp.stack([slot // 3 % 2 == 0, slot // 3 % 2 == 1])
        pull = (
            bearing.grip.ravel()[slot] * direction[:, None] * (np.arange(tower.layers) <= slot // 3)
        )

        def in_full() -> tuple[Stack, Array]:
            slots = slots_filled(tower.is_present, self.blocks)
            boxes = as_boxes(tower, bearing.lie, slots)
            boxes, fell = pulling.pulled(
                boxes, jnp.append(slots == slot, False), jnp.asarray(self.slope)
            )
            after = select(fell, emptied, pulling.placed_as(emptied, boxes, slots))
            return Stack(after, bearing._replace(has_tipped=fell), held), 0 * pull

        may_slide = bearing.drag.ravel()[slot] > pulling.MAY_SLIDE
        return jax.lax.cond(may_slide, in_full, lambda: (Stack(emptied, bearing, held), pull))

    def _placed(self, key: PRNGKeyArray, state: Stack, place: Array) -> Stack:
        tower, bearing, held = state
        layer = open_layer(tower.is_present)
        errors = (
            self.shakiness
            * jax.random.normal(key, (3,))
            * np.array([HAND_SPREAD, HAND_SPREAD, HAND_TURN])
        )
        new = Tower(jnp.array(True), *(aim(tower, place) + errors), *held)
        tower = jax.tree.map(lambda old, value: old.at[layer, place].set(value), tower, new)
        lie = Lie(*(part.at[layer, place].set(part[layer - 1].mean()) for part in bearing.lie))

        # A block that comes down too near its neighbours nudges them aside.
        row = 3 * layer + np.arange(3)
        boxes = parted(take(as_boxes(tower, level_lie(tower.layers), row), slice(3)))
        x, y, _ = boxes.positions.T
        tower = tower._replace(x=tower.x.at[layer].set(x), y=tower.y.at[layer].set(y))
        return Stack(tower, bearing._replace(lie=lie), held)


def aim(tower: Tower, place: Int[Array, ""]) -> Float[Array, "3"]:
    """The x, y and yaw at which a block is meant to land: square on the highest complete layer."""
    layer = open_layer(tower.is_present)
    x, y, yaw = (part[layer - 1].mean() for part in (tower.x, tower.y, tower.yaw))
    offset, cos, sin = jnp.asarray(SLOT_OFFSETS)[place], jnp.cos(yaw), jnp.sin(yaw)
    odd = jnp.asarray(is_odd(tower.layers + 1))[layer, 0]
    return jnp.stack(
        [x + offset * jnp.where(odd, cos, -sin), y + offset * jnp.where(odd, sin, cos), yaw]
    )


def _lean(tower: Tower) -> Float[Array, "2 *batch"]:
    """The centre of mass."""
    return (jnp.stack([tower.x, tower.y]) * tower.is_present).sum((-2, -1)) / tower.is_present.sum(
        (-2, -1)
    )


def _bulge(tower: Tower) -> Float[Array, "1 *batch"]:
    """How much thicker than its neighbours the middle block is, a third of the way up."""
    left, middle, right = jnp.moveaxis(tower.thickness[..., tower.layers // 6, :], -1, 0)
    return (middle - (left + right) / 2)[None]
