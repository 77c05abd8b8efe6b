"""Beliefs about a student's mind. Each begins by solving the student's plan for the campus."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.campus.observer import Given, MindModel
from ...world_models.campus.planning import Plan
from ...world_models.campus.trucks import rumour_chances
from ...world_models.inference import Enumerator, Particles, Report, Updater
from ...world_models.inference.particles import effective_size
from ...world_models.inference.smc import ParticleFilter, bootstrap_filter
from ...world_models.inference.updater import Belief
from ...world_models.trees import take
from ..reweighing import Reweighing

MOST_ENUMERATED = 3_000_000
PARTICLES = 200_000


class Planned(NamedTuple):
    plan: Plan
    belief: Belief


class MindReader(Updater):
    """Gives another updater's model the plan, which it then keeps for the episode."""

    updater: Enumerator | ParticleFilter | Reweighing

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[Planned, Report]:
        plan = self._model.minds.plan(evidence.given.campus, self._model.rules)
        belief, report = self.knowing(plan).start(key, evidence)
        return Planned(plan, belief), report

    def update(
        self, key: PRNGKeyArray, belief: Planned, evidence: Evidence
    ) -> tuple[Planned, Report]:
        updated, report = self.knowing(belief.plan).update(key, belief.belief, evidence)
        return Planned(belief.plan, updated), report

    def particles(self, belief: Planned) -> Particles:
        return self.updater.particles(belief.belief)

    def hypotheses(self, key: PRNGKeyArray, belief: Planned, count: int) -> Particles:
        return self.particles(belief)

    def knowing(self, plan: Plan) -> Updater:
        return self.updater.replace(model=self._model.replace(plan=plan))

    @property
    def _model(self) -> MindModel:
        assert isinstance(self.updater.model, MindModel)
        return self.updater.model


def make_reader(model: MindModel, particles: int | None = None) -> MindReader:
    """Exact while the minds can be listed, unless a number of particles is given."""
    if particles is None and model.state_count <= MOST_ENUMERATED:
        return MindReader(Enumerator(model))
    # Resampling minds that never change would only lose some.
    resample_below = 0.5 if model.change_rate else 0.0
    return MindReader(bootstrap_filter(model, particles or PARTICLES, resample_below))


def favourite_chances(particles: Particles) -> Float[Array, " kinds"]:
    minds, weights = particles.states, particles.weights
    return weights @ (minds.taste == minds.taste.shape[1] - 1)


class Guesses(NamedTuple):
    """A belief about a mind, summed up."""

    favourite: Float[Array | np.ndarray, "*steps kinds"]
    ranks: Float[Array | np.ndarray, "*steps kinds"]
    """The mean place of each kind in the student's order, with the favourite at 1."""
    beliefs: Float[Array | np.ndarray, "*steps spots contents"]
    """The mean of the student's belief before the first step."""
    effective_size: Float[Array | np.ndarray, "*steps"]
    """How many minds the weight is spread over."""

    def after_looking(self, start: Given) -> "Guesses":
        """With certainty, not rumour, about the spots that were in view from the start."""
        certain = np.eye(self.beliefs.shape[-1])[np.asarray(start.trucks)]
        return self._replace(beliefs=np.where(start.has_seen[:, None], certain, self.beliefs))


@jax.jit
def read_first(
    reader: MindReader, key: PRNGKeyArray, evidence: Evidence
) -> tuple[Planned, Guesses]:
    belief, _ = reader.start(key, evidence)
    return belief, _guesses(reader, belief)


@partial(jax.jit, donate_argnames="belief")
def read_next(
    reader: MindReader, key: PRNGKeyArray, belief: Planned, evidence: Evidence
) -> tuple[Planned, Guesses]:
    """`belief` is used up, which saves copying its plan."""
    belief, _ = reader.update(key, belief, evidence)
    return belief, _guesses(reader, belief)


def read_along(reader: MindReader, key: PRNGKeyArray, evidence: Evidence) -> Guesses:
    """After each step of a whole walk."""
    evidence, keys = jax.device_get(evidence), jax.random.split(key, len(evidence.reading))
    belief, first = read_first(reader, keys[0], take(evidence, 0))
    guesses = [first]
    for step in range(1, len(keys)):
        belief, latest = read_next(reader, keys[step], belief, take(evidence, step))
        guesses.append(latest)
    return jax.tree.map(lambda *steps: np.stack(steps), *guesses)


def _guesses(reader: MindReader, belief: Planned) -> Guesses:
    particles = reader.particles(belief)
    minds, weights, kinds = particles.states, particles.weights, particles.states.taste.shape[1]
    rumours = jnp.tensordot(weights, jax.nn.one_hot(minds.hunches, kinds + 1), 1)
    return Guesses(
        favourite_chances(particles),
        kinds - weights @ minds.taste,
        rumours @ rumour_chances(kinds),
        effective_size(particles.log_weights),
    )
