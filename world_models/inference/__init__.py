"""Inference that knows no world: SMC, MCMC, enumeration, and scores for any belief."""

from .controller import ControlledFilter, Controller
from .enumeration import Enumerator
from .mcmc import ChainUpdater
from .particles import Particles
from .proposals import FromPrior, FromTransition, Proposal
from .scores import Scores, score_belief
from .smc import ParticleFilter, Sampler
from .updater import Report, Updater

__all__ = [
    "ChainUpdater",
    "ControlledFilter",
    "Controller",
    "Enumerator",
    "FromPrior",
    "FromTransition",
    "ParticleFilter",
    "Particles",
    "Proposal",
    "Report",
    "Sampler",
    "Scores",
    "Updater",
    "score_belief",
]
