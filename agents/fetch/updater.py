"""The belief of `bayes` and `hybrid`: the sentence tracker, run once for each reading."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.fetch.model import FetchModel, Wish
from ...world_models.fetch.tracker import CHOICES
from ...world_models.inference import Particles, Report, Updater
from ...world_models.inference.particles import normalise, resample
from ...world_models.inference.updater import make_report
from .network import FetchNetwork


class Wishes(NamedTuple):
    wishes: Wish
    log_truths: Float[Array, " wishes"]
    """Before any answer."""
    log_weights: Float[Array, " wishes"]
    has_watched: Bool[Array, ""]


class Listener(Updater):
    """With a network, the tracker searches only round the places that the network proposes."""

    model: FetchModel
    network: FetchNetwork | None
    choices: int = static(default=CHOICES)

    def blank(self) -> Wishes:
        zeros = jnp.zeros(2 * self.choices)
        return Wishes(Wish(zeros.astype(jnp.int32), zeros), zeros, zeros, jnp.array(False))

    def update(
        self, key: PRNGKeyArray, belief: Wishes, evidence: Evidence
    ) -> tuple[Wishes, Report]:
        def watch() -> tuple[Wish, Array]:
            return self.model.wishes(
                evidence.given.order, evidence.reading, self.choices, self._hints(evidence)
            )

        wishes, log_truths = jax.lax.cond(belief.has_watched, lambda: belief[:2], watch)
        log_weights, log_total = normalise(log_truths + self.model.log_answer(wishes, evidence))
        report = make_report(jnp.where(belief.has_watched, 0.0, log_total))
        return Wishes(wishes, log_truths, log_weights, jnp.array(True)), report

    def particles(self, belief: Wishes) -> Particles:
        return Particles(belief.wishes, belief.log_weights)

    def sample(self, key: PRNGKeyArray, belief: Wishes, count: int) -> Wish:
        pick_key, blur_key = jax.random.split(key)
        return self.model.blurred(
            blur_key, resample(pick_key, self.particles(belief), count).states
        )

    def _hints(self, evidence: Evidence) -> Float[Array, "2"] | None:
        return None if self.network is None else self.network.likeliest_places(evidence)
