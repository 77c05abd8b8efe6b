"""The inference controller: it watches the fit, and says when to think harder."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..trees import Struct


class Watch(NamedTuple):
    """What the controller remembers."""

    misfit: Float[Array, ""]
    """By how many nats recent readings fell short of a typical fit, older ones counting less."""
    pause: Int[Array, ""]
    """Steps that must lie between the last alarm and the next."""
    since_alarm: Int[Array, ""]


class Controller(Struct):
    """Raises an alarm at one very poor fit, or at a run of poor ones.

    If thinking harder does not help, as when a sensor has really failed, alarms grow rarer.
    """

    tolerance: float
    """The misfit, in nats, that raises an alarm. Zero means at every step."""
    max_pause: int = 32
    """While the fit stays poor, the pause between alarms doubles up to this many steps."""
    persistence: float = 0.5
    """The share of the misfit that is left a step later."""

    def start(self) -> Watch:
        zero = jnp.zeros((), jnp.int32)
        return Watch(jnp.zeros(()), zero, zero)

    def watch(self, watch: Watch, shortfall: Float[Array, ""]) -> tuple[Watch, Bool[Array, ""]]:
        """Take in how far a reading's log-evidence fell below the typical. True is an alarm."""
        # The cap lets even an impossible reading be forgotten within a few steps.
        misfit = jnp.clip(self.persistence * watch.misfit + shortfall, 0, 2 * self.tolerance)
        fits_badly = misfit >= self.tolerance
        is_alarm = fits_badly & (watch.since_alarm >= watch.pause)
        longer = jnp.minimum(2 * watch.pause + 1, self.max_pause)
        pause = jnp.select([is_alarm, fits_badly], [longer, watch.pause], watch.pause * 3 // 4)
        since_alarm = jnp.where(is_alarm, 0, watch.since_alarm + 1)
        return Watch(misfit, pause.astype(jnp.int32), since_alarm), is_alarm
