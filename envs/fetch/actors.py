"""Scripted actors, who know nothing of the words' models and share none of their numbers."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...world_models.fetch.imagining import FRAMES
from ...world_models.fetch.model import (
    APPROACH,
    CARRY,
    CHASE,
    FROM,
    LEAVE,
    PICK_UP,
    PUT_DOWN,
    TO,
    Order,
)


def scripted(
    key: PRNGKeyArray,
    order: Order,
    reading: Int[Array, ""],
    haste: Array | float = 1.0,
    third_leaves: Array | bool = False,
) -> Float[Array, "frames 3 2"]:
    """The tracks of the thing, the agent and the place.

    With `third_leaves`, the last first walks away from whichever of the others it stood by.
    """
    ranges = [
        (0, 1),
        (3, 8),
        (1.7, 3.0),
        (0.09, 0.15),
        (0.32, 0.6),
        (0.15, 0.36),
        (0.26, 0.48),
        (5, 10),
        (0.8, 1.6),
        (0.5, 0.9),
    ]
    way, onset, length, pace, stop, reach, lift, lifting, lead, aside = jax.random.uniform(
        key, (len(ranges),), float, *np.transpose(ranges)
    )
    now, verb = np.arange(FRAMES), order.verb
    onset += 13 * third_leaves

    def eased(start: Array | float, frames: Array | float) -> Array:
        share = jnp.clip((now - start) / frames, 0, 1)
        return 0.5 * share + 0.5 * share**2 * (3 - 2 * share)

    frames = jnp.minimum(length / (pace * haste), FRAMES - 4 - onset)
    length = frames * pace * haste
    is_lift = (verb == PICK_UP) | (verb == PUT_DOWN)
    agent = jnp.where(is_lift, 0.0, length * eased(onset, frames))
    verbs = [verb == each for each in (APPROACH, LEAVE, CHASE)]
    fleeing = lead + agent * 0.93 + 0.08 * jnp.sin(agent * 2)
    thing = jnp.select(verbs, [length + stop + 0 * now, -stop + 0 * now, fleeing], agent + reach)
    raised = eased(onset + 6, lifting)
    height = lift * jnp.select(
        [verb == PICK_UP, verb == PUT_DOWN, verb == CARRY], [raised, 1 - raised, 1.0 + 0 * now]
    )

    anchor = jnp.where(reading == 0, thing[0], agent[0])
    outward = jnp.where(anchor > (thing[0] + agent[0]) / 2, 1, -1)
    beside = anchor + outward * (aside + 2.0 * third_leaves * eased(2, 13))
    place = jnp.select(
        [order.link == TO, order.link == FROM], [length + stop + 0 * now, -stop + 0 * now], beside
    )
    bob = 0.02 * jnp.abs(jnp.sin(9 * agent))
    across = jnp.where(way < 0.5, 1, -1) * jnp.stack([thing, agent, place], 1)
    return jnp.stack([across, jnp.stack([height + bob * (verb == CARRY), bob, 0 * bob], 1)], -1)
