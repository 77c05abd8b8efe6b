"""Each world's generative model, and inference that knows no world."""

from .model import Evidence, FiniteModel, WorldModel
from .noise import make_key
from .queries import Categorical, Continuous, Query
from .trees import Struct, static

__all__ = [
    "Categorical",
    "Continuous",
    "Evidence",
    "FiniteModel",
    "Query",
    "Struct",
    "WorldModel",
    "make_key",
    "static",
]
