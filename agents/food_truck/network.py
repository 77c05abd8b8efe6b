"""The network of `food-truck`."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from ...world_models import Evidence
from ...world_models.campus.trucks import TruckModel
from ..choices import ChoicesHead
from ..network import RecurrentNetwork

_WIDTH = 64


class SightEncoder(nnx.Module):
    def __init__(self, model: TruckModel, rngs: nnx.Rngs) -> None:
        self.contents = model.kinds + 1
        self.layer = nnx.Linear(2 * model.spots * self.contents, _WIDTH, rngs=rngs)

    def __call__(self, evidence: Evidence) -> Float[Array, " width"]:
        (rumours, is_in_view), seen = evidence
        codes = jax.nn.one_hot(jnp.stack([rumours, jnp.where(is_in_view, seen, -1)]), self.contents)
        return self.layer(2 * codes.ravel())


def make_network(model: TruckModel, rngs: nnx.Rngs) -> RecurrentNetwork:
    head = ChoicesHead([model.kinds + 1] * model.spots, _WIDTH, rngs)
    return RecurrentNetwork(SightEncoder(model, rngs), head, _WIDTH, rngs)
