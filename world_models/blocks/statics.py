"""Whether level blocks can stand, found without simulating them.

By Gauss's principle, blocks that are let go take the accelerations nearest to free fall that their
contacts allow. That is a quadratic program whose multipliers are the contact forces. A level block
needs three coordinates, the plane by which its underside moves, and an interior-point method with
Mehrotra's corrector solves it in a fixed number of steps.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, ArrayLike, Bool, Float

from ..xla import computed_once, unbatched
from .boxes import LEVEL, Boxes
from .contacts import find_patches
from .pairs import Pairs, find_pairs, usual_slots
from .vectors import TINY, dot, total

_TOUCHING = 1e-3
"""Of the grain: the widest gap that counts as contact."""
_BALANCED = 2e-3
"""Of a block's weight: the greatest force left over that counts as none."""
_SOFTNESS = 1e-4
"""Bounds the stiffness in Newton's steps, so that single precision serves. The answer is rigid."""

Plane = Float[Array, "3 count"]
"""A height at the scene's middle and its two slopes, or a force and its two moments."""


class Supports(NamedTuple):
    """The corners at which one box can press straight down on another."""

    pairs: Pairs
    x: Float[Array, "8 pairs"]
    y: Float[Array, "8 pairs"]
    lift: Float[Array, "8 pairs"]
    """1 if the pair's first box is on top, -1 if its second is, and 0 for no corner."""

    def gaps(self, planes: Plane) -> Float[Array, "8 pairs"]:
        relative = computed_once(lambda: jnp.subtract(*self.pairs.sides(planes)))
        return computed_once(
            lambda: self.lift * (relative[0] + self.x * relative[1] + self.y * relative[2])
        )

    def loads(self, forces: Float[Array, "8 pairs"], boxes: int) -> Plane:
        up = computed_once(lambda: self.lift * forces)
        moments = computed_once(lambda: [total(up), dot(up, self.x), dot(up, self.y)])
        return self.pairs.net(jnp.stack(moments, 1), boxes).T

    def stiffness(
        self,
        by_corner: Float[Array, "8 pairs"],
        own: Float[Array, "boxes 3 3"],
        is_free: Bool[Array, " boxes"],
    ) -> Float[Array, "3*boxes 3*boxes"]:
        """The upper triangle of the corners' springs' matrix, plus each box's `own` block."""
        x, y, pairs, count = self.x, self.y, self.pairs, len(own)
        sums = computed_once(
            lambda: [dot(by_corner, term) for term in (self.lift**2, x, y, x * x, x * y, y * y)]
        )
        by_pair = computed_once(lambda: jnp.stack([sums[k] for k in (0, 1, 2, 1, 3, 4, 2, 4, 5)]))
        own += (is_free * pairs.summed(by_pair, by_pair, count)).T.reshape(-1, 3, 3)
        between = -(by_pair * jnp.logical_and(*pairs.sides(is_free))).T.reshape(-1, 3, 3)
        rows, columns = (
            jnp.concatenate([side, np.arange(count)]) for side in (pairs.second, pairs.first)
        )
        # Entry by entry, or XLA would copy it twice over.
        rows, columns = (3 * side[:, None] + np.arange(3) for side in (rows, columns))
        places = (3 * count * columns[:, None] + rows[..., None]).ravel()
        entries = jnp.concatenate([between, own]).ravel()
        flat = jnp.zeros(9 * count**2, own.dtype).at[places].add(entries, mode="promise_in_bounds")
        return flat.reshape(3 * count, -1)


def stands(boxes: Boxes, slots: int | None = None) -> Bool[Array, ""]:
    """Whether every block is level and still, and upward forces can hold them all in balance.

    True is a proof. False is none if a block is tilted or wedged, or `slots` are too few.
    """
    solids, count, grain = computed_once(lambda: boxes.solids), len(boxes.masses), boxes.grain
    masses = boxes.block_masses / boxes.block_masses.max()
    middle = masses @ boxes.positions / masses.sum()
    x, y, _ = (solids.centres - middle[:, None]) / grain
    supports = find_supports(boxes, middle, slots or usual_slots(count))
    _, forces = balance(supports, boxes.is_block, masses, x, y)

    lift, *moments = supports.loads(forces, count)
    left_over = jnp.abs(jnp.stack([lift - masses, moments[0] - x * lift, moments[1] - y * lift]))
    is_held = (left_over.max(0) <= _BALANCED * masses) & boxes.is_level
    is_still = ~(boxes.velocities.any() | boxes.spins.any())
    return jnp.all(is_held, where=boxes.is_block) & is_still


def find_supports(boxes: Boxes, middle: Float[Array, "3"], slots: int) -> Supports:
    """Their x and y are in grains, from `middle`."""
    solids, grain = computed_once(lambda: boxes.solids), boxes.grain
    pairs = find_pairs(boxes, solids, _TOUCHING * grain, 0.0, slots)
    sides = computed_once(lambda: pairs.sides(solids))
    frame, origin, points, gaps, weights = computed_once(lambda: find_patches(*sides))
    up = frame[2, 2]
    bears = pairs.is_used & (weights > 0) & (gaps < _TOUCHING * grain) & (jnp.abs(up) > LEVEL)
    x, y = (
        jnp.where(bears, (origin[k] - middle[k] + dot(frame[:, k], points)) / grain, 0.0)
        for k in range(2)
    )
    return computed_once(lambda: Supports(pairs, x, y, bears * jnp.sign(up)))


def balance(
    supports: Supports,
    is_free: Bool[Array, " boxes"],
    masses: Float[Array, " boxes"],
    x: Float[Array, " boxes"],
    y: Float[Array, " boxes"],
    gaps: ArrayLike = 0.0,
    compliance: float = 0.0,
    sluggishness: float = 1.0,
    iterations: int = 8,
) -> tuple[Plane, Float[Array, "8 pairs"]]:
    """How each block moves, and the force at each corner in the unit of the `masses`.

    Without `gaps` and `compliance` the motion is an acceleration, in units of g. With them, and a
    small `sluggishness`, it is where elastic blocks come to rest, or far away if they cannot.
    """
    # Any positive inertia gives the same verdict. This one is the same about every level axis.
    basis = jnp.stack([jnp.ones_like(x), x, y])
    inertia = sluggishness * masses * (basis * basis[:, None] + np.diag([0.0, 1.0, 1.0])[..., None])
    weights = masses * basis
    count, exists = len(is_free), supports.lift != 0
    own = jnp.where(is_free, inertia, np.eye(3)[..., None]).transpose(2, 0, 1)
    # Forces are measured against the lighter box of the pair, so that a pebble is not overlooked.
    scale = jnp.minimum(*supports.pairs.sides(jnp.where(is_free, weights[0], 1.0)))

    def iterate(_: Array, state: tuple[Plane, Array, Array]) -> tuple[Plane, Array, Array]:
        planes, forces, slacks = state
        unbalanced = supports.loads(forces, count) - weights - dot(inertia, planes[:, None])
        drift = gaps + supports.gaps(planes) + compliance * forces - slacks
        yielding = computed_once(
            lambda: exists / (slacks + (compliance + _SOFTNESS / scale) * forces)
        )
        matrix = supports.stiffness(forces * yielding, own, is_free)
        factor = unbatched(_factorised)(matrix)

        def newton(wanted: Array | float) -> tuple[Plane, Array, Array]:
            """The step towards `wanted` as the product of each force and its slack."""
            free = computed_once(lambda: (wanted - forces * (slacks + drift)) * yielding)
            pull = is_free * (unbalanced + supports.loads(free, count))
            move = unbatched(_solved)(factor, pull.T.ravel()).reshape(count, 3).T
            push = computed_once(lambda: free - forces * yielding * supports.gaps(move))
            slacken = (wanted - slacks * (forces + push)) / (forces + TINY)
            return move, push, computed_once(lambda: jnp.where(exists, slacken, 0.0))

        def longest(push: Array, slacken: Array) -> Array:
            shrinking = jnp.maximum(-push / (forces + TINY), -slacken / slacks)
            return 1 / jnp.maximum(computed_once(lambda: shrinking).max(), 0.995)

        def mean_product(forces: Array, slacks: Array) -> Array:
            return computed_once(lambda: forces * slacks / scale).sum() / jnp.maximum(
                exists.sum(), 1
            )

        _, push, slacken = newton(0.0)
        share = jnp.minimum(longest(push, slacken), 1.0)
        now, then = (
            mean_product(forces, slacks),
            mean_product(forces + share * push, slacks + share * slacken),
        )
        move, push, slacken = newton(
            scale * now * (then / (now + TINY)) ** 3 - share * push * slacken
        )
        share = 0.995 * longest(push, slacken)
        later = planes + share * move, forces + share * push, slacks + share * slacken
        # Rounding may spoil a step once the answer is as good as it can be.
        is_sound = jnp.isfinite(share) & jnp.isfinite(move).all()
        return jax.tree.map(lambda new, old: jnp.where(is_sound, new, old), later, state)

    first = jnp.zeros_like(weights), exists * (weights[0].sum() / 8), jnp.ones(exists.shape)
    return jax.lax.fori_loop(0, iterations, iterate, first)[:2]


# LAPACK reads by columns, so these transposes cost nothing and save it copies.
def _factorised(upper: Float[Array, "n n"]) -> Float[Array, "n n"]:
    return jax.lax.linalg.cholesky(upper.T, symmetrize_input=False).T


def _solved(factor: Float[Array, "n n"], loads: Float[Array, " n"]) -> Float[Array, " n"]:
    return cho_solve((factor.T, True), loads)
