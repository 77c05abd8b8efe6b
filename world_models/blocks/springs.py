"""Contact forces over one short spell, during which the geometry is held still.

Each corner of a patch is a damped spring that only pushes. Across a gap it is a brake, which lands
an approaching block without a bounce. Friction is one spring a pair, at the centre of pressure,
that slips when sliding and twisting together pass Coulomb's limit. Every spring is as stiff as the
step allows, so more steps mean stiffer blocks and never an unstable solver.

A twist is a velocity at the origin and then a spin; a wrench, a force and its moment about the
origin. Both boxes of a pair then share one of each.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ..xla import computed_once
from .boxes import Boxes, Solids
from .contacts import Patches
from .pairs import Pairs
from .vectors import TINY, Axes, Vector, along, combined, cross, dot, total

DAMPING_STEPS = 0.5
"""A spring's damping over its stiffness, in steps."""
SHEAR_SHARE = 0.15
"""Friction's stiffness over that of the normal springs."""
_STABLE = 0.95 * 4 / (1 + 2 * DAMPING_STEPS)
"""Semi-implicit Euler is stable while (frequency x step)² stays under this."""
_RECOVERY = 0.05
"""The speed at which overlapping boxes are pushed apart, over sqrt(g x grain)."""
_SETTLING_DECAY = 10.0
"""The damping rate while a scene settles, times how long it settles."""

Six = Float[Array, "6 count"]


class Strain(NamedTuple):
    """What a pair's springs carry from one spell to the next."""

    shear: Vector
    """The friction force on the first box, N."""
    torsion: Float[Array, " pairs"]
    """The twisting friction over the patch's radius, N."""
    squeeze: Float[Array, " pairs"]
    """The deepest compression times the root of the stiffness: it fixes the energy stored."""
    preload: Float[Array, "4 pairs"]
    """The compression that the pair had when the scene was given: a plane over the patch (its
    height and two slopes), and a cap."""


class Springs(NamedTuple):
    frame: Axes
    rows: Float[Array, "6 6 pairs"]
    """From a relative twist to the gap's rate at the centre, its slopes in x and y, the two
    sliding speeds, and the twisting speed at the patch's radius."""
    centre: Vector
    """Of pressure, in the patch's frame."""
    x: Float[Array, "8 pairs"]
    y: Float[Array, "8 pairs"]
    gaps: Float[Array, "8 pairs"]
    weights: Float[Array, "8 pairs"]
    stiffness: Float[Array, " pairs"]
    """N/m."""
    friction: Float[Array, " pairs"]


def make_springs(
    boxes: Boxes, solids: Solids, pairs: Pairs, patches: Patches, strain: Strain, step: Array
) -> Springs:
    frame, weights = patches.frame, jnp.where(pairs.is_used, patches.weights, 0.0)
    height, *slopes, cap = strain.preload
    preload = jnp.clip(height + dot(slopes, patches.points[:2]), 0.0, cap)
    gaps = computed_once(lambda: jnp.where(weights > 0, patches.gaps - preload, 1e3 * boxes.grain))

    def pressure() -> Float[Array, "8 pairs"]:
        """The share of the load that each corner bears, or is about to."""
        level = 1.5 * jnp.maximum(reduce(jnp.minimum, gaps), 0.0) + 1e-5 * boxes.grain
        return weights * jnp.maximum(level - gaps, 0.0)

    loads = computed_once(pressure)
    centre = computed_once(lambda: along(patches.points, loads) / (total(loads) + TINY))
    x, y = computed_once(lambda: (patches.points[0] - centre[0], patches.points[1] - centre[1]))
    radius = computed_once(lambda: jnp.sqrt(dot(loads, x * x + y * y) / (total(loads) + TINY)))
    place = computed_once(lambda: patches.origin + combined(frame, centre))

    def rows() -> Float[Array, "6 6 pairs"]:
        (tangent, bitangent, normal), zero = frame, 0 * place
        parts = [
            (normal, cross(place, normal)),
            (zero, -bitangent),
            (zero, tangent),
            (tangent, cross(place, tangent)),
            (bitangent, cross(place, bitangent)),
            (zero, radius * normal),
        ]
        return jnp.stack([jnp.concatenate(part) for part in parts])

    own, other = pairs.sides(boxes.frictions)
    springs = Springs(
        frame, computed_once(rows), centre, x, y, gaps, weights, radius, jnp.sqrt(own * other)
    )
    stiffness = computed_once(lambda: _stiffest(boxes, solids, pairs, springs, place, radius))
    return springs._replace(stiffness=stiffness / step**2)


def _stiffest(
    boxes: Boxes, solids: Solids, pairs: Pairs, springs: Springs, place: Vector, radius: Array
) -> Float[Array, " pairs"]:
    """Stiffness times step², such that no mode of the whole scene is too fast for the step.

    Gershgorin's row sums, of a box's stiffness over its inertia, bound its fastest mode. A spring
    between two free boxes at most doubles that. Each pair yields to the more burdened of its two.
    """
    x, y, weights = springs.x, springs.y, springs.weights
    mean_x, mean_y = computed_once(lambda: (dot(weights, x), dot(weights, y)))
    xx, xy, yy = computed_once(
        lambda: [
            dot(weights * (a - mean_a), b)
            for a, mean_a, b in [(x, mean_x, x), (x, mean_x, y), (y, mean_y, y)]
        ]
    )
    nimbleness = computed_once(lambda: jax.lax.rsqrt(boxes.gyrations))
    sides = computed_once(lambda: pairs.sides((solids, nimbleness, boxes.inverse_masses)))
    (*_, own_inverse), (*_, other_inverse) = sides
    both_inverse = own_inverse + other_inverse + TINY
    share = computed_once(
        lambda: (total(weights) > 0) * (1 + (own_inverse * other_inverse > 0)) / both_inverse
    )

    def row_sums(solid: Solids, nimbleness: Vector, inverse_mass: Array) -> Six:
        # A unit force along each of the contact's axes, and a unit moment about it, as they slide
        # and turn the box on its own axes.
        slides = computed_once(lambda: [along(solid.axes, axis) for axis in springs.frame])
        arm_t, arm_b, arm_n = computed_once(lambda: along(springs.frame, place - solid.centres))
        t, b, n = (nimbleness * slide for slide in slides)
        levers = [
            arm_n * b - arm_b * n,
            arm_t * n - arm_n * t,
            (arm_b + mean_y) * t - (arm_t + mean_x) * b,
        ]
        levers = computed_once(lambda: [jnp.abs(lever) for lever in levers])
        slides = [jnp.abs(slide) for slide in slides]
        sizes = computed_once(
            lambda: [
                weight * (total(slide) + total(lever))
                for weight, slide, lever in zip(
                    (SHEAR_SHARE, SHEAR_SHARE, 1), slides, levers, strict=True
                )
            ]
        )
        rocking = total(
            jnp.abs(
                t * (yy * t[k] - xy * b[k])
                + b * (xx * b[k] - xy * t[k])
                + n * (SHEAR_SHARE * radius**2 * n[k])
            )
            for k in range(3)
        )
        sums = computed_once(lambda: [dot(slides, sizes), dot(levers, sizes) + rocking])
        return jnp.concatenate(sums) * (share * inverse_mass)

    burdens = computed_once(lambda: [row_sums(*side) for side in sides])
    by_box = computed_once(
        lambda: reduce(jnp.maximum, pairs.summed(*burdens, boxes=len(boxes.masses)))
    )
    worst = jnp.maximum(*pairs.sides(by_box))
    return jnp.where((share > 0) & (worst > 0), _STABLE / (worst * both_inverse), 0.0)


def relieved(springs: Springs, strain: Strain, pace: Array, masses: Array) -> Springs:
    """Forgive overlap that the springs did not build up, which would otherwise be free energy.

    It arises as boxes turn within a spell. `pace` is sqrt(g x grain), and `masses` are reduced.
    """
    allowed = strain.squeeze + _RECOVERY * pace * jnp.sqrt(masses)
    allowed *= jax.lax.rsqrt(springs.stiffness + TINY)
    excess = jnp.maximum(-reduce(jnp.minimum, springs.gaps) - allowed, 0.0)
    return springs._replace(gaps=springs.gaps + excess)


class Bodies(NamedTuple):
    """The boxes as the steps take them, padded by `in_lanes`."""

    twists: Six
    mobility: Float[Array, "6 6 boxes"]
    """From a wrench to the twist's rate."""
    drift: Six
    """That rate with no contact."""


class _Carried(NamedTuple):
    twists: Six
    travel: Six
    """The sum of the twists so far."""
    opening: Float[Array, "3 pairs"]
    """How the gap at the centre, and its two slopes, have changed."""
    shear: Float[Array, "3 pairs"]


def integrate(
    springs: Springs,
    pairs: Pairs,
    strain: Strain,
    bodies: Bodies,
    step: Array,
    steps: ArrayLike,
    braking_time: Array,
    is_settling: Array,
) -> tuple[Six, Six, Strain]:
    """The twists after a spell, their integral over it, and what the springs are left with.

    While settling, motion is damped, and the compression becomes the preload.
    """
    x, y = springs.x, springs.y
    # The loop is bound by memory, so all that can be is worked out before it.
    damping_time, braking, retained, by_corner, rubbing_rate, kick, free = computed_once(
        lambda: (
            DAMPING_STEPS * step,
            DAMPING_STEPS * step / braking_time,
            jnp.where(is_settling, 1 - _SETTLING_DECAY / steps, 1.0),
            springs.stiffness * springs.weights,
            SHEAR_SHARE * springs.stiffness * step,
            step * bodies.mobility,
            step * bodies.drift,
        )
    )

    def at_corners(plane: Float[Array, "3 pairs"]) -> Float[Array, "8 pairs"]:
        return plane[0] + x * plane[1] + y * plane[2]

    def one_step(_: Array, carried: _Carried) -> _Carried:
        twists, travel, opening, shear = carried
        relative = computed_once(lambda: [jnp.subtract(*pairs.sides(part)) for part in twists])
        rates = computed_once(lambda: along(springs.rows, relative))
        opening = computed_once(lambda: opening + step * rates[:3])

        def pushes() -> Float[Array, "8 pairs"]:
            gaps = springs.gaps + at_corners(opening)
            compression = -jnp.where(gaps > 0, braking * gaps, gaps)
            compression -= damping_time * at_corners(rates)
            return jnp.where(compression > 0, by_corner * compression, 0.0)

        forces = computed_once(pushes)
        pressing = computed_once(lambda: (total(forces), dot(forces, x), dot(forces, y)))
        stuck = computed_once(lambda: shear - (1 + DAMPING_STEPS) * rubbing_rate * rates[3:])

        def grip() -> Float[Array, " pairs"]:
            share = springs.friction * pressing[0] * jax.lax.rsqrt(dot(stuck, stuck) + TINY)
            return jnp.where(share < 1, share, 1.0)

        held = computed_once(grip)
        wrenches = computed_once(
            lambda: dot(springs.rows, [*pressing, *(held * part for part in stuck)])
        )
        loads = pairs.net(computed_once(lambda: wrenches.T), twists.shape[1])
        twists = retained * twists + free + along(kick, computed_once(lambda: loads.T))
        shear = held * (stuck + DAMPING_STEPS * rubbing_rate * rates[3:])
        return _Carried(twists, travel + twists, opening, shear)

    shear = jnp.concatenate([along(springs.frame[:2], strain.shear), strain.torsion[None]])
    first = _Carried(bodies.twists, 0 * bodies.twists, 0 * shear, shear)
    twists, travel, opening, shear = jax.lax.fori_loop(0, steps, one_step, first)

    closing = computed_once(lambda: -at_corners(opening))
    deepest, cap = computed_once(
        lambda: (
            jnp.maximum(reduce(jnp.maximum, closing - springs.gaps), 0.0),
            reduce(jnp.maximum, jnp.where(closing > springs.gaps, closing, 0.0)),
        )
    )
    height = dot(opening[1:], springs.centre[:2]) - opening[0]
    settled = computed_once(lambda: jnp.stack([height, -opening[1], -opening[2], cap]))
    strain = Strain(
        combined(springs.frame[:2], shear[:2]),
        shear[2],
        deepest * jnp.sqrt(springs.stiffness),
        jnp.where(is_settling, settled, strain.preload * (deepest > 0)),
    )
    return twists, step * travel, strain
