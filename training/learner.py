"""One round of training: simulate fresh episodes, then raise the density of their hidden states.

Minimising -log q(state | readings) over the model's own simulations minimises the mean divergence
from the true posterior, so the network learns to invert the model without ever calling it.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..agents import AgentKit, Planner, Policy, TrainingPlan
from ..agents.network import BeliefNetwork
from ..agents.updaters import Amortized
from ..envs import Task
from ..world_models import Evidence, Struct, static
from ..world_models.model import State
from ..world_models.trees import take
from .rollout import play_episode

WARM_UP_SHARE, COOL_DOWN_SHARE = 0.02, 0.3
"""The learning rate rises over the first share of a run, and falls to zero over the last."""
_AVERAGED_SHARE = 0.01


class Examples(NamedTuple):
    """Leading axes are (episodes, steps)."""

    evidence: Evidence
    hidden: State
    is_real: Bool[Array, "episodes steps"]


class Progress(NamedTuple):
    parameters: Any
    optimiser: optax.OptState
    average: Any
    """A running mean of the parameters, free of the noise of the last steps. It is what ships."""


class Learner(Struct):
    task: Task
    planner: Planner
    definition: nnx.GraphDef = static()
    plan: TrainingPlan = static()

    @classmethod
    def create(cls, kit: AgentKit, plan: TrainingPlan, key: PRNGKeyArray) -> tuple[Self, Progress]:
        definition, parameters = nnx.split(kit.network(nnx.Rngs(key)))
        planner = kit.training_planner().replace(samples=plan.planner_samples)
        learner = cls(kit.task, planner, definition, plan)
        return learner, Progress(parameters, learner._optimiser().init(parameters), parameters)

    def network(self, parameters: Any) -> BeliefNetwork:
        return nnx.merge(self.definition, parameters)

    def simulate(self, key: PRNGKeyArray, parameters: Any, episodes: int, steps: int) -> Examples:
        """Episodes played by the network itself, so that it learns the states that it leads to."""
        policy = Policy(self.task, Amortized(self.network(parameters)), self.planner)

        def one_episode(keys: PRNGKeyArray) -> Examples:
            played = play_episode(self.task, policy, keys[0], keys[1], steps)
            evidence = jax.vmap(self.task.evidence)(played.observations, played.actions)
            return Examples(evidence, played.hidden, played.is_real)

        return jax.vmap(one_episode)(jax.random.split(key, (episodes, 2)))

    def log_score(self, parameters: Any, examples: Examples) -> Float[Array, ""]:
        """The mean log-density that the network gives the true state, in nats a step."""
        log_densities = jax.vmap(self.network(parameters).log_densities)
        return log_densities(examples.evidence, examples.hidden).mean(where=examples.is_real)

    def fresh_examples(
        self, key: PRNGKeyArray, parameters: Any
    ) -> tuple[Examples, Examples | None]:
        """A round's episodes, and many more first readings, from which `hybrid` proposes."""
        episodes_key, firsts_key = jax.random.split(key)
        plan = self.plan
        return (
            self.simulate(episodes_key, parameters, plan.episodes, plan.steps),
            self.simulate(firsts_key, parameters, plan.episodes * plan.firsts, 0)
            if plan.firsts
            else None,
        )

    def learn(
        self, progress: Progress, fresh: tuple[Examples, Examples | None], turn: int
    ) -> tuple[Progress, Float[Array, ""]]:
        """One gradient step on the `turn`th batch of a round, and that batch's score before it."""
        plan = self.plan
        picked = (turn * plan.batch + jnp.arange(plan.batch)) % plan.episodes
        episodes = take(fresh[0], picked)
        firsts = take(fresh[1], (picked[:, None] * plan.firsts + jnp.arange(plan.firsts)).ravel())

        def loss(parameters: Any) -> tuple[Array, Array]:
            score = self.log_score(parameters, episodes)
            of_firsts = self.log_score(parameters, firsts) if firsts else 0.0
            return -score - plan.firsts / plan.steps * of_firsts, score

        gradients, score = jax.grad(loss, has_aux=True)(progress.parameters)
        updates, optimiser = self._optimiser().update(
            gradients, progress.optimiser, progress.parameters
        )
        parameters = optax.apply_updates(progress.parameters, updates)
        share = min(1.0, 1 / (_AVERAGED_SHARE * plan.rounds * plan.batches_a_round))
        average = optax.incremental_update(parameters, progress.average, share)
        return Progress(parameters, optimiser, average), score

    def _optimiser(self) -> optax.GradientTransformation:
        return make_optimiser(self.plan.learning_rate, self.plan.rounds * self.plan.batches_a_round)


def make_optimiser(full_rate: float, steps: int) -> optax.GradientTransformation:
    def learning_rate(step: Any) -> Array:
        rising, falling = (step + 1) / WARM_UP_SHARE, (steps - step) / COOL_DOWN_SHARE
        return full_rate * jnp.minimum(jnp.minimum(rising, falling) / steps, 1.0)

    # Three orthogonalising steps, not five: on a CPU, five cost half as much as the gradient.
    muon = optax.contrib.muon(
        learning_rate, ns_steps=3, beta=0.9, weight_decay=0.02, consistent_rms=0.2
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)
