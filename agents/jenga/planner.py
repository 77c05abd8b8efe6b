"""A turn of Jenga: look, probe where it would tell the most, pull what is best, and place it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ...envs.jenga.task import FIRST_PLACE, FIRST_PROBE, LOOK, JengaTask
from ...world_models.inference import Particles
from ...world_models.jenga import sketch
from ...world_models.jenga.model import FORCE_NOISE, FORCE_SPREAD
from ...world_models.jenga.pulling import MAY_SLIDE
from ...world_models.jenga.sketch import Row, as_rows
from ...world_models.jenga.tower import Tower
from ...world_models.xla import computed_once
from ..planner import Planner
from .risk import Pulls, assess_pulls, drags, margins_after_placing, without

_STAKE = 20.0
"""What a collapse costs, in moves."""
_SPOILT = 3.0
"""What it costs to drag the upper tower askew, if it stays up."""
_FRAILTY, _FRAIL_MARGIN = 6.0, 4e-3
"""What it costs to leave no margin, and the margin in metres over which that cost falls by e."""
_WEAKEST_LAYERS = 2e-3
"""A block is placed to suit the layers whose margin is within this many metres of the least."""
_IMAGINED_READINGS = 24
_STOCK = 0.25
"""What it is worth to find a good pull that will not be needed in this turn."""


class Player(Planner):
    task: JengaTask
    may_probe: bool = True

    is_costly = True

    def plan(
        self, key: PRNGKeyArray, carried: Any, hypotheses: Particles, observation: dict[str, Array]
    ) -> tuple[Any, Array]:
        towers, task = hypotheses.states, self.task
        is_legal = task.legal_actions(observation)
        may_place, may_probe, may_pull = jnp.split(is_legal[FIRST_PLACE:], [3, 3 + task.slots])

        def place() -> Array:
            frailty = jax.nn.logsumexp(-margins_after_placing(towers) / _WEAKEST_LAYERS, (2, 3))
            return FIRST_PLACE + jnp.where(may_place, frailty.mean(1), jnp.inf).argmin()

        def probe_or_pull() -> Array:
            pulls = computed_once(lambda: assess_pulls(towers))
            is_free = may_pull.reshape(-1, 3).T[:, None]
            values = computed_once(lambda: jnp.where(is_free, _values(towers, pulls), -2 * _STAKE))
            pull = task.first_pull + values.mean(1).T.argmax()

            def probe() -> Array:
                worth = jnp.where(
                    may_probe, _worth_of_probes(key, pulls.grip, values).T.ravel(), 0.0
                )
                return jnp.where(worth.max() > 1e-3, FIRST_PROBE + worth.argmax(), pull)

            return jax.lax.cond(self.may_probe & may_probe.any(), probe, lambda: pull)

        stage = jnp.where(is_legal[LOOK], 0, jnp.where(may_place.any(), 1, 2))
        return carried, jax.lax.switch(stage, [lambda: jnp.array(LOOK, int), place, probe_or_pull])


def _values(towers: Tower, pulls: Pulls) -> Row:
    """Of each pull, in moves. It looks one pull further, to the layer's other side block."""
    beam, thickness, friction = (
        sketch.beams_of(towers),
        as_rows(towers.thickness),
        as_rows(towers.friction),
    )

    def slides(drag: Array) -> Array:
        return jax.nn.sigmoid((drag - MAY_SLIDE) / 0.12)

    def second_is_free(first: int) -> Array:
        rest = without(beam, first)
        drag = drags(rest, sketch.load_shares(rest, thickness), friction)[2 - first]
        return beam.is_present.all(0) * (1 - slides(drag))

    seconds = jnp.stack([second_is_free(0), 0 * beam.burden, second_is_free(2)])
    # Every layer will be used in time, so count what this pull gives up of its layer's best.
    forgone = (seconds * (1 - slides(pulls.drag))).max(0) - seconds
    frailty = _FRAILTY * jnp.exp(-pulls.margin_after.clip(0) / _FRAIL_MARGIN)
    return -_STAKE * pulls.risk - _SPOILT * slides(pulls.drag) - forgone.clip(0) - frailty


def _worth_of_probes(key: PRNGKeyArray, grips: Row, values: Row) -> Float[Array, "3 layers"]:
    """The value of information: by how much a reading would better the best pull, on average."""
    factor, noise = jax.random.normal(key, (2, _IMAGINED_READINGS, 1))
    felt = grips[:, :_IMAGINED_READINGS] * jnp.exp(FORCE_SPREAD * factor) + FORCE_NOISE * noise
    fits = computed_once(lambda: sketch.force_fits(felt[:, :, None], grips[:, None]))
    # Axes: the slot probed, the reading, the slot pulled, the layer.
    expected = computed_once(lambda: jnp.stack([(fits * value).sum(2) for value in values], 2))
    expected /= fits.sum(2)[:, :, None]
    best_there, before = expected.max(2), expected.mean(1).max(1)

    by_layer = values.mean(1).max(0)
    elsewhere = jnp.where(np.eye(len(by_layer), dtype=bool), -jnp.inf, by_layer).max(1)
    now = jnp.maximum(best_there, elsewhere).mean(1) - jnp.maximum(before, elsewhere)
    usable = by_layer.max() - 3.0
    later = jnp.maximum(best_there, usable).mean(1) - jnp.maximum(before, usable)
    return now + _STOCK * later
