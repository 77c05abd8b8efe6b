"""Worlds in which online Bayesian inference is compared with networks trained to invert them.

Importing this package registers the worlds with Gymnasium. It imports no JAX.
"""

from . import forks  # noqa: F401  (it must be watching before any fork)
from .builtin import BUILTIN_WORLDS
from .errors import InputError
from .registry import World, find_world, register, register_installed, worlds
from .version import __version__

__all__ = ["InputError", "World", "__version__", "find_world", "register", "worlds"]

for _world in BUILTIN_WORLDS:
    register(_world)
register_installed()
