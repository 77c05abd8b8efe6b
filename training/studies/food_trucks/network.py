"""A network that learns to invert the paper's model from simulated walks. It sees no ratings."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ....agents.choices import ChoicesHead
from ....agents.food_truck_observer.network import WIDTH, WalkEncoder
from ....agents.network import RecurrentNetwork
from ....world_models import Evidence, make_key
from ....world_models.campus.layout import EAT, Campus
from ....world_models.campus.minds import Mind
from ....world_models.campus.observer import MindModel, evidence_of, given_at_start
from ....world_models.trees import take
from ...learner import make_optimiser
from ...outputs import OnProgress
from .data import Experiment
from .settings import FIRST_BELIEFS, GRID, LEVELS, MODELS, padded, solve

_BATCH, _STEPS, _SAMPLES = 64, 32, 8192


class RatingHead(ChoicesHead):
    def choices_of(self, state: Mind) -> Int[Array, "4"]:
        return jnp.concatenate([state.taste, state.hunches])


def network_ratings(
    experiment: Experiment, rounds: int, seed: int, on_progress: OnProgress
) -> Float[np.ndarray, "scenarios 6"]:
    first_key, rounds_key, sample_key = jax.random.split(make_key(seed), 3)
    rngs = nnx.Rngs(first_key)
    head = RatingHead([LEVELS] * 3 + [len(GRID)], WIDTH, rngs)
    definition, parameters = nnx.split(RecurrentNetwork(WalkEncoder(2, 3, rngs), head, WIDTH, rngs))
    optimiser = make_optimiser(4e-3, rounds, warm_up=max(1, rounds // 50))

    @jax.jit
    def learn(state: tuple, key: PRNGKeyArray, model: MindModel, campus: Campus) -> tuple:
        evidence, minds = jax.vmap(partial(_simulate, model, campus))(jax.random.split(key, _BATCH))
        is_real = jnp.cumsum(evidence.reading == EAT, 1) <= (evidence.reading == EAT)

        def loss(parameters: nnx.State) -> Array:
            network = nnx.merge(definition, parameters)
            return -jax.vmap(network.log_densities)(evidence, minds).mean(where=is_real)

        updates, moments = optimiser.update(jax.grad(loss)(state[0]), state[1], state[0])
        return optax.apply_updates(state[0], updates), moments

    worlds = [
        (solve(MODELS["BToM"].model, campus), campus) for campus in experiment.layouts.values()
    ]
    state = parameters, optimiser.init(parameters)
    for done in range(rounds):
        state = learn(state, jax.random.fold_in(rounds_key, done), *worlds[done % len(worlds)])
        on_progress("training the network", done, rounds)

    @jax.jit
    def rate(campus: Campus, trucks: Array, start: Array, moves: Array, steps: int) -> Array:
        network = nnx.merge(definition, state[0])
        evidence = evidence_of(given_at_start(campus, start, trucks, False), moves)
        memory = jax.lax.fori_loop(
            0,
            steps,
            lambda t, memory: network.advance(memory, take(evidence, t)),
            network.blank_memory(),
        )
        choices = network.sample(sample_key, memory, _SAMPLES)
        return jnp.hstack([1 + choices[:, :3], jnp.asarray(FIRST_BELIEFS)[choices[:, 3]]]).mean(0)

    return np.array(
        [
            rate(experiment.layouts[s.layout], s.trucks, s.start, *padded(s.moves))
            for s in experiment.scenarios
        ]
    )


def _simulate(model: MindModel, campus: Campus, key: PRNGKeyArray) -> tuple[Evidence, Mind]:
    """A walk from anywhere out of sight of the far spot, whatever is parked there."""
    start_key, truck_key, walk_key = jax.random.split(key, 3)
    is_hidden = ~campus.walls & (campus.sight[1] == 0)
    cell = jax.random.categorical(start_key, jnp.log(is_hidden.ravel()))
    cell = jnp.stack(jnp.divmod(cell, is_hidden.shape[1])[::-1]).astype(jnp.int32)
    start = given_at_start(
        campus, cell, jnp.array([0, jax.random.randint(truck_key, (), 1, 4)]), False
    )
    walk = model.sample_walk(walk_key, start, _STEPS)
    return evidence_of(start, walk.moves), walk.minds
