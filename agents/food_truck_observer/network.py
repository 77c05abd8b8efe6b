"""The observer's network. It sees the layout as it bears on each step, so any campus will do."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from ...world_models import Evidence
from ...world_models.campus.minds import Mind
from ...world_models.campus.observer import NO_MOVE, offset_of
from ..choices import ChoicesHead
from ..network import RecurrentNetwork

WIDTH = 128
_PATCH = 5
_SPOT_FEATURES = 7


class WalkEncoder(nnx.Module):
    def __init__(self, spots: int, kinds: int, rngs: nnx.Rngs) -> None:
        self.contents = kinds + 1
        inputs = (spots + self.contents) * _SPOT_FEATURES + spots * self.contents + NO_MOVE + 1
        self.first = nnx.Linear(inputs + _PATCH**2, WIDTH, rngs=rngs)
        self.second = nnx.Linear(WIDTH, WIDTH, rngs=rngs)

    def __call__(self, evidence: Evidence) -> Float[Array, " width"]:
        (campus, trucks, cell, has_seen, bearings), move = evidence
        x, y = cell + offset_of(move)
        walls = jnp.pad(campus.walls, _PATCH // 2, constant_values=True)
        to_spot, to_view, *nearing = bearings.T
        by_spot = jnp.stack(
            [to_spot / 10, to_view / 5, *nearing, has_seen, to_spot == 0, to_view == 0], 1
        )
        parked = jax.nn.one_hot(trucks, self.contents)
        features = [
            by_spot,
            parked,
            parked.T @ (by_spot * has_seen[:, None]),
            2 * jax.nn.one_hot(move, NO_MOVE + 1),
            0.5 * jax.lax.dynamic_slice(walls, (y, x), (_PATCH, _PATCH)),
        ]
        hidden = jax.nn.silu(self.first(jnp.concatenate([part.ravel() for part in features])))
        return hidden + jax.nn.silu(self.second(hidden))


class RankingHead(ChoicesHead):
    """The kinds from the best liked down, and then the rumour of each spot."""

    def __init__(self, spots: int, kinds: int, rngs: nnx.Rngs) -> None:
        super().__init__([kinds] * kinds + [kinds + 1] * spots, WIDTH, rngs, distinct=kinds)

    def choices_of(self, state: Mind) -> Int[Array, " choices"]:
        levels = np.arange(self.distinct)[::-1]
        return jnp.concatenate([(state.taste == levels[:, None]).argmax(1), state.hunches])

    def state_of(self, choices: Int[Array, " choices"]) -> Mind:
        ranking, hunches = jnp.split(choices, [self.distinct])
        taste = (ranking[::-1] == np.arange(self.distinct)[:, None]).argmax(1)
        return Mind(taste.astype(jnp.int8), hunches.astype(jnp.int8), jnp.zeros(0, bool))


def make_network(spots: int, kinds: int, rngs: nnx.Rngs) -> RecurrentNetwork:
    return RecurrentNetwork(
        WalkEncoder(spots, kinds, rngs), RankingHead(spots, kinds, rngs), WIDTH, rngs
    )
