"""Inference that knows no world: SMC, MCMC, enumeration, and scores for any belief."""

from .controller import Controller
from .enumeration import Enumerator
from .gaussian import GaussianFilter
from .history import History
from .mcmc import ChainUpdater
from .mixture import MixtureFilter
from .particles import Particles
from .proposals import FromPrior, FromTransition, Proposal
from .scores import Scores, score_belief
from .smc import ParticleFilter, Sampler
from .updater import Report, Updater

__all__ = [
    "ChainUpdater",
    "Controller",
    "Enumerator",
    "FromPrior",
    "FromTransition",
    "GaussianFilter",
    "History",
    "MixtureFilter",
    "ParticleFilter",
    "Particles",
    "Proposal",
    "Report",
    "Sampler",
    "Scores",
    "Updater",
    "score_belief",
]
