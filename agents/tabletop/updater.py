"""The belief of `bayes` and `hybrid`: SMC afresh after each view, against all of them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.inference import History, Particles, Report, Sampler, Updater
from ...world_models.inference.particles import equally_weighted
from ...world_models.planar.geometry import Pose
from ...world_models.tabletop.model import PIXELS, TabletopModel
from ...world_models.tabletop.survey import Survey
from .network import TabletopNetwork
from .proposal import FromSurvey, likeliest_rings

_KEPT_VIEWS, _GUESSES = 16, 10


class Sightings(NamedTuple):
    particles: Particles
    views: History
    survey: Survey
    log_ratio: Float[Array, ""]
    """The evidence of those views, against a table with no mug."""


class MugFinder(Updater):
    model: TabletopModel
    network: TabletopNetwork | None
    """If there is one, it says where to look for rings."""
    count: int = static()

    def blank(self) -> Sightings:
        views = History.blank(Evidence(jnp.zeros(2), jnp.zeros((PIXELS, PIXELS))), _KEPT_VIEWS)
        particles = equally_weighted(Pose(*jnp.zeros((3, self.count))))
        return Sightings(particles, views, Survey.blank(), jnp.zeros(()))

    def update(
        self, key: PRNGKeyArray, belief: Sightings, evidence: Evidence
    ) -> tuple[Sightings, Report]:
        guess_key, run_key = jax.random.split(key)
        views, survey = belief.views.after(evidence), belief.survey.after(evidence)
        if self.network is None:
            guesses = likeliest_rings(survey)
        else:
            guesses = jnp.stack(self.network.sample(guess_key, survey, _GUESSES)[:2], 1)

        proposal = FromSurvey.of(self.model, views, survey, guesses)
        sampler = Sampler(proposal, self.count, moves=3, max_stages=6, resample_below=0.3)
        particles, report = sampler.run(self.model, run_key, None, evidence)
        log_ratio = jnp.where(report.unexplained, belief.log_ratio, report.log_evidence)
        log_evidence = report.log_evidence - belief.log_ratio + self.model.log_background(evidence)
        report = report._replace(log_evidence=log_evidence)
        return Sightings(particles, views, survey, log_ratio), report

    def particles(self, belief: Sightings) -> Particles:
        return belief.particles
