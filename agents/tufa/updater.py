"""The beliefs of `bayes` and `hybrid`: weighed kinds, and which aspect the words have followed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.inference import Particles, Report, Updater
from ...world_models.inference.particles import normalise
from ...world_models.inference.updater import make_report
from ...world_models.trees import select
from ...world_models.tufa.branches import branches_of, distances_of, distinctness
from ...world_models.tufa.model import ASPECTS, OBJECTS, TufaModel, Word
from ..network import BeliefNetwork, Memory

_JITTER = 0.2
"""Of the features from which each tree but the first is grown."""
_CODES = np.random.default_rng(0).integers(2**25, size=OBJECTS, dtype=np.int32)


class Kinds(NamedTuple):
    distances: Float[Array, "aspects objects objects"]
    members: Bool[Array, "aspects kinds objects"]
    priors: Float[Array, "aspects kinds"]
    """Unnormalised. A set that is listed several times shares its own out."""

    @classmethod
    def of(cls, distances: Array, members: Array) -> "Kinds":
        codes = members @ _CODES
        copies = (codes[:, None] == codes[..., None]).sum(-1)
        return cls(distances, members, jax.vmap(distinctness)(distances, members) / copies)


class Learnt(NamedTuple):
    kinds: Kinds
    log_aspects: Float[Array, " aspects"]
    """Given the words that are over."""
    log_weights: Float[Array, "aspects kinds"]
    log_told: Float[Array, ""]
    """The evidence for all that has been told of the present word."""
    memory: Memory


class WordLearner(Updater):
    """The kinds are the branches of `count` trees for each aspect, or a network's draws."""

    model: TufaModel
    network: BeliefNetwork | None
    count: int = static()

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Learnt, Report]:
        features = evidence.given.features.swapaxes(0, 1)
        distances, memory = jax.vmap(distances_of)(features), None
        if self.network is None:
            noise = jax.random.normal(key, (self.count, *features.shape)).at[0].set(0)
            grow = jax.vmap(jax.vmap(lambda traits: branches_of(distances_of(traits) ** 2)), 1)
            members = grow(features + _JITTER * noise).reshape(len(ASPECTS), -1, OBJECTS)
        else:
            members, memory = (
                jnp.zeros((len(ASPECTS), 1, OBJECTS), bool),
                self.network.blank_memory(),
            )
        log_aspects, nothing = jnp.log(jnp.array(self.model.aspect_shares)), jnp.zeros(())
        return self.update(
            key,
            Learnt(Kinds.of(distances, members), log_aspects, nothing, nothing, memory),
            evidence,
        )

    def update(
        self, key: PRNGKeyArray, belief: Learnt, evidence: Evidence
    ) -> tuple[Learnt, Report]:
        kinds, memory, last = belief.kinds, belief.memory, evidence.given.last_word > 0
        # Every aspect's kinds cover the same objects, so their priors have about one total.
        of_last = jnp.log(
            jax.vmap(distinctness, (0, None))(kinds.distances, last[None])[:, 0] + 0.003
        )
        log_aspects = normalise(belief.log_aspects + last.any() * of_last)[0]
        if self.network is not None:
            memory = self.network.advance(memory, evidence)
            drawn = self.network.sample(key, memory, self.count).members
            kinds = Kinds.of(kinds.distances, jnp.broadcast_to(drawn, (len(ASPECTS), *drawn.shape)))
        fits = self.model.log_likelihood(Word(0, kinds.members), evidence)  # type: ignore[arg-type]
        log_joint = log_aspects[:, None] + jnp.log(kinds.priors / (2 * OBJECTS)) + fits
        log_weights, log_told = normalise(log_joint.ravel())
        report = make_report(
            log_told - select(last.any(), 0.0, belief.log_told), evaluations=fits.size
        )
        return Learnt(kinds, log_aspects, log_weights.reshape(fits.shape), log_told, memory), report

    def particles(self, belief: Learnt) -> Particles:
        aspects = jnp.repeat(jnp.arange(len(ASPECTS), dtype=jnp.int32), belief.log_weights.shape[1])
        return Particles(
            Word(aspects, belief.kinds.members.reshape(-1, OBJECTS)), belief.log_weights.ravel()
        )
