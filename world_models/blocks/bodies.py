"""Each box by itself: what drives it, how it yields to a wrench, and where a spell leaves it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from ..trees import Struct
from ..xla import computed_once
from .boxes import GRAVITY, Boxes, Solids
from .pairs import in_lanes
from .springs import Bodies, Six
from .vectors import TINY, Axes, Vector, along, axes_of, combined, cross, dot, total, turned

SPRINGINESS = 0.01
"""Energy never rises by more than would lift the blocks this share of the grain."""


class Forces(Struct):
    """What acts on the blocks besides their contacts."""

    pushes: Any = 0.0
    """Accelerations of the centres in m/s², for each box or one for all, as a bump gives."""
    torques: Any = 0.0
    """About the centres, for each kilogram, in m²/s². For each box or one for all."""
    start: Any = 0.0
    duration: Any = 0.2
    """When the pushes and torques begin and how long they last, in seconds."""
    drag: Any = 0.0
    """The rate at which the air takes speed away, 1/s."""
    slope: Any = 0.0
    """Gravity's x and y over its downward part, as on a tilted table."""


NO_FORCES = Forces()


class Drive(NamedTuple):
    """The mean over a spell of all the forces and torques but contact, for each kilogram."""

    force: Vector
    torque: Vector


def drive_of(boxes: Boxes, forces: Forces, time: Array, span: Array) -> Drive:
    pushes, torques = (
        jnp.broadcast_to(jnp.asarray(given), boxes.positions.shape).T
        for given in (forces.pushes, forces.torques)
    )
    overlap = jnp.minimum(time + span, forces.start + forces.duration)
    overlap -= jnp.maximum(time, forces.start)
    share = jnp.where(time < 0, 0.0, jnp.clip(overlap / span, 0.0, 1.0))
    gravity = GRAVITY * jnp.append(jnp.broadcast_to(jnp.asarray(forces.slope), 2), -1.0)
    force = gravity[:, None] + share * pushes - forces.drag * boxes.velocities.T
    return computed_once(lambda: Drive(boxes.is_block * force, boxes.is_block * share * torques))


def bodies_of(boxes: Boxes, solids: Solids, drive: Drive) -> Bodies:
    def twist(linear: ArrayLike, angular: Vector) -> Six:
        return in_lanes(jnp.concatenate([linear + cross(solids.centres, angular), angular]))

    turning = computed_once(
        lambda: combined(solids.axes, along(solids.axes, drive.torque) / boxes.gyrations)
    )
    # Inverse inertia about the origin is a sum over the box's three slides and three turns.
    turns = computed_once(lambda: solids.axes * jax.lax.rsqrt(boxes.gyrations)[:, None])
    modes, inverse_masses = computed_once(
        lambda: ([twist(0.0, turn) for turn in turns], in_lanes(boxes.inverse_masses))
    )
    slides = np.diag(np.array([1, 1, 1, 0, 0, 0], np.float32))[..., None]
    mobility = inverse_masses * (slides + total(mode * mode[:, None] for mode in modes))
    return Bodies(twist(boxes.velocities.T, boxes.spins.T), mobility, twist(drive.force, turning))


def kinetic_energies(boxes: Boxes, axes: Axes) -> Float[Array, " boxes"]:
    spins, velocities = along(axes, boxes.spins.T), boxes.velocities.T
    return boxes.block_masses * (dot(velocities, velocities) + dot(boxes.gyrations, spins**2)) / 2


def moved(
    boxes: Boxes,
    solids: Solids,
    drive: Drive,
    twists: Six,
    travel: Six,
    is_in_contact: Bool[Array, " boxes"],
    spent: Float[Array, ""],
) -> tuple[Boxes, Float[Array, ""]]:
    """After a spell that ends with `twists`, and over which they add up to `travel`.

    Blocks in contact are slowed by any energy that they have beyond the work done on the scene.
    Springs would otherwise give back what an impact, or a change of contacts, had left in them.
    A little is let through, as a tower must flex to topple. `spent` counts it, in joules.
    """

    def at_centres(six: Six) -> tuple[Vector, Vector]:
        linear, angular = jnp.split(six[:, : len(boxes.masses)], 2)
        return linear - cross(solids.centres, angular), angular

    (velocities, spins), (shifts, turns) = computed_once(
        lambda: (at_centres(twists), at_centres(travel))
    )
    quaternions = computed_once(lambda: turned(boxes.quaternions.T, turns))
    axes, gyrations, masses = computed_once(
        lambda: (axes_of(quaternions), boxes.gyrations, boxes.block_masses)
    )

    # The spin that keeps the angular momentum in the new pose, slowed if it has more energy.
    before = computed_once(lambda: along(solids.axes, spins))
    momentum = computed_once(lambda: combined(solids.axes, gyrations * before))
    after = computed_once(lambda: along(axes, momentum) / gyrations)
    turning = computed_once(lambda: (dot(gyrations, before**2), dot(gyrations, after**2)))
    kept = jnp.minimum(jnp.sqrt(turning[0] / (turning[1] + TINY)), 1.0)

    kinetic = computed_once(
        lambda: masses * (dot(velocities, velocities) + jnp.minimum(*turning)) / 2
    )
    work = masses * (dot(drive.force, shifts) + dot(drive.torque, turns))
    gain = computed_once(lambda: kinetic - kinetic_energies(boxes, solids.axes) - work).sum()
    is_stirred = jnp.any(
        (dot(velocities, velocities) + dot(spins, spins) > 0) & (boxes.masses == np.inf)
    )
    owed = jnp.where(is_stirred, 0.0, jnp.maximum(spent + gain, 0.0))
    spent = jnp.minimum(owed, SPRINGINESS * boxes.grain * GRAVITY * masses.sum())
    excess = (owed - spent) / (kinetic.sum(where=is_in_contact) + TINY)
    slowed = computed_once(
        lambda: jnp.where(is_in_contact, jnp.sqrt(jnp.clip(1 - excess, 0, 1)), 1.0)
    )
    later = boxes.replace(
        positions=boxes.positions + shifts.T,
        quaternions=quaternions.T,
        velocities=(slowed * velocities).T,
        spins=jnp.where(boxes.is_block, slowed * kept * combined(axes, after), spins).T,
    )
    return later, spent
