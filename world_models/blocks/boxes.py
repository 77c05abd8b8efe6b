"""A scene of rigid boxes. Floors, tables and fences are boxes too, of infinite mass."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from ..trees import Struct, concatenate
from .vectors import Axes, Vector, axes_of

GRAVITY = 9.81
"""m/s², along -z."""
WOOD_DENSITY = 500.0
"""kg/m³."""
LEVEL = 1 - 1e-6
"""The cosine of the greatest tilt that counts as level."""
FLOOR_REACH = 200.0
"""How far the floor runs from the origin, in metres."""

Values = ArrayLike | Sequence[Any]


class Solids(NamedTuple):
    """The boxes' geometry with components first, as the kernels take it."""

    centres: Vector
    axes: Axes
    halves: Vector


class Boxes(Struct):
    """Uniform solid boxes, in metres, kilograms and seconds, with z up."""

    half_sizes: Float[Array, "boxes 3"]
    positions: Float[Array, "boxes 3"]
    quaternions: Float[Array, "boxes 4"]
    """(w, x, y, z), from a box's frame to the world's."""
    masses: Float[Array, " boxes"]
    """Infinite for a box that nothing can move, and zero for one that is not there."""
    frictions: Float[Array, " boxes"]
    """Coulomb coefficients. Two boxes that touch use the geometric mean of theirs."""
    velocities: Float[Array, "boxes 3"]
    spins: Float[Array, "boxes 3"]
    """Angular velocities in the world's frame, rad/s."""

    @property
    def is_present(self) -> Bool[Array, " boxes"]:
        return self.masses > 0

    @property
    def is_block(self) -> Bool[Array, " boxes"]:
        """Present, and free to move."""
        return self.is_present & (self.masses < np.inf)

    @property
    def block_masses(self) -> Float[Array, " boxes"]:
        """Zero for all but blocks."""
        return self.masses.clip(max=np.finfo(np.float32).max) * self.is_block

    @property
    def inverse_masses(self) -> Float[Array, " boxes"]:
        return jnp.where(self.is_block, 1 / jnp.asarray(self.masses), 0.0)

    @property
    def gyrations(self) -> Vector:
        """The moment of inertia about each of a box's own axes, for each kilogram: m²."""
        x, y, z = self.half_sizes.T**2
        return jnp.stack([y + z, x + z, x + y]) / 3

    @property
    def solids(self) -> Solids:
        return Solids(self.positions.T, axes_of(self.quaternions.T), self.half_sizes.T)

    @property
    def is_level(self) -> Bool[Array, " boxes"]:
        """It has a face that looks straight up, or it is not there."""
        return (jnp.abs(self.solids.axes[:, 2]).max(0) > LEVEL) | ~self.is_present

    @property
    def grain(self) -> Float[Array, ""]:
        """The length that sets steps and tolerances: the least of the blocks' middle half-sizes."""
        sizes = self.half_sizes
        middle = sizes.sum(-1) - sizes.min(-1) - sizes.max(-1)
        return jnp.min(middle, where=self.is_block, initial=FLOOR_REACH)

    def without(self, is_removed: Bool[ArrayLike, " boxes"]) -> Self:
        return self.replace(masses=jnp.where(jnp.asarray(is_removed), 0.0, self.masses))


def make_boxes(
    half_sizes: Values,
    positions: Values,
    quaternions: Values = (1.0, 0.0, 0.0, 0.0),
    masses: Values | None = None,
    friction: Values = 0.8,
) -> Boxes:
    """Boxes at rest, one for each position. The rest may be given once for all.

    Without `masses`, they are of wood.
    """
    centres = jnp.atleast_2d(jnp.asarray(positions, float))

    def for_each(values: Values, *shape: int) -> Array:
        return jnp.broadcast_to(jnp.asarray(values, float), (len(centres), *shape))

    sizes, turns, still = for_each(half_sizes, 3), for_each(quaternions, 4), jnp.zeros_like(centres)
    return Boxes(
        sizes,
        centres,
        turns / jnp.linalg.norm(turns, axis=1, keepdims=True),
        8 * WOOD_DENSITY * sizes.prod(1) if masses is None else for_each(masses),
        for_each(friction),
        still,
        still,
    )


def join(*parts: Boxes) -> Boxes:
    """One scene of them all, in the order given."""
    return reduce(concatenate, parts)


def table(half_width: float, half_depth: float, friction: float = 0.8, top: float = 0.0) -> Boxes:
    """A fixed slab with edges to fall from, whose top is at the height `top`."""
    half_thickness = min(half_width, half_depth, 5.0) / 10
    return make_boxes(
        [half_width, half_depth, half_thickness],
        [0.0, 0.0, top - half_thickness],
        masses=np.inf,
        friction=friction,
    )


def floor(friction: float = 0.8, top: float = 0.0) -> Boxes:
    return table(FLOOR_REACH, FLOOR_REACH, friction, top)


def fence(
    start: tuple[float, float], end: tuple[float, float], height: float, friction: float = 0.8
) -> Boxes:
    """A fixed wall that stands on z = 0 between two points, a fifth as thick as it is high."""
    middle, half = np.add(start, end) / 2, np.subtract(end, start) / 2
    yaw = np.arctan2(half[1], half[0])
    return make_boxes(
        [np.hypot(*half), height / 10, height / 2],
        [*middle, height / 2],
        [np.cos(yaw / 2), 0.0, 0.0, np.sin(yaw / 2)],
        np.inf,
        friction,
    )
