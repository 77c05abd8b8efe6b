"""One round of training: simulate fresh episodes, then raise the density of their hidden states.

Minimising -log q(state | readings) over the model's own simulations minimises the mean divergence
from the true posterior, so the network learns to invert the model without ever calling it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..agents import AgentKit, Planner, Policy, TrainingPlan
from ..agents.network import BeliefNetwork
from ..agents.updaters import Amortized
from ..envs import Task
from ..envs.shifts import as_mild_as
from ..world_models import Evidence, Struct, static
from ..world_models.model import State
from ..world_models.trees import bind, take
from .rollout import play_episode
from .trainer import Trainer, across_devices, schedule

_AVERAGED_SHARE = 0.01
_SHIFTS_A_ROUND = 4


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
    steps: Int[Array, ""]


class Learner(Struct):
    task: Task
    true_task: Task
    """What episodes are simulated from: the task itself, or a shift of it."""
    planner: Planner
    definition: nnx.GraphDef = static()
    plan: TrainingPlan = static()

    def network(self, parameters: Any) -> BeliefNetwork:
        return nnx.merge(self.definition, parameters)

    def simulate(self, key: PRNGKeyArray, parameters: Any, episodes: int, steps: int) -> Examples:
        """Episodes played by the network itself, so that it learns the states that it leads to."""
        policy = Policy(self.task, Amortized(self.network(parameters)), self.planner)

        def one_episode(keys: PRNGKeyArray) -> Examples:
            played = play_episode(self.true_task, policy, keys[0], keys[1], steps)
            evidence = jax.vmap(self.task.evidence)(played.observations, played.actions)
            return Examples(evidence, played.hidden, played.is_real)

        return jax.vmap(one_episode)(across_devices(jax.random.split(key, (episodes, 2))))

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
        episodes = across_devices(take(fresh[0], picked))
        firsts = take(fresh[1], (picked[:, None] * plan.firsts + jnp.arange(plan.firsts)).ravel())

        def loss(parameters: Any) -> tuple[Array, Array]:
            score = self.log_score(parameters, episodes)
            of_firsts = (
                plan.firsts / plan.steps * self.log_score(parameters, firsts) if firsts else 0
            )
            return -score - of_firsts, score

        gradients, score = jax.grad(loss, has_aux=True)(progress.parameters)
        updates, optimiser = self.optimiser.update(
            gradients, progress.optimiser, progress.parameters
        )
        parameters = optax.apply_updates(progress.parameters, updates)
        share = jnp.minimum(1.0, 1 / (_AVERAGED_SHARE * (progress.steps + 1)))
        average = optax.incremental_update(parameters, progress.average, share)
        return Progress(parameters, optimiser, average, progress.steps + 1), score

    def held_out(self, key: PRNGKeyArray, parameters: Any) -> Examples:
        """Whole episodes."""
        size = self.plan.held_out_episodes, min(self.task.horizon, 500)
        return self.simulate(key, parameters, *size)

    @property
    def optimiser(self) -> optax.GradientTransformation:
        plan = self.plan
        return make_optimiser(plan.learning_rate, plan.rounds * plan.batches_a_round, plan.warm_up)


def make_optimiser(full_rate: float, steps: int, warm_up: int) -> optax.GradientTransformation:
    # Three orthogonalising steps, not five: on a CPU, five cost half as much as the gradient.
    muon = optax.contrib.muon(
        schedule(full_rate, steps, warm_up),
        ns_steps=3,
        beta=0.9,
        weight_decay=0.02,
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


class NetworkTrainer(Trainer):
    score_name = "held_out_log_density"

    def __init__(self, kit: AgentKit, plan: TrainingPlan, shifted: Sequence[Task] = ()) -> None:
        definition, _ = nnx.split(nnx.eval_shape(lambda: kit.network(nnx.Rngs(0))))
        planner = kit.training_planner().replace(samples=plan.planner_samples)
        self._kit, self._shifted = kit, shifted
        self._learner = Learner(kit.task, kit.task, planner, definition, plan)
        self._learn = bind(Learner.learn, self._learner)
        self.steps_a_round = plan.episodes * (plan.steps + 1 + plan.firsts)

    def begin(self, key: PRNGKeyArray) -> Progress:
        parameters = nnx.state(self._kit.network(nnx.Rngs(key)))
        optimiser = self._learner.optimiser.init(parameters)
        return Progress(parameters, optimiser, parameters, jnp.zeros((), jnp.int32))

    def round(self, key: PRNGKeyArray, progress: Progress) -> tuple[Progress, float]:
        fresh, scores = self._fresh_examples(key, progress.parameters), []
        for turn in range(self._learner.plan.batches_a_round):
            progress, score = self._learn(progress, fresh, turn)
            scores.append(score)
        return progress, float(np.mean(scores))

    def parameters(self, progress: Progress) -> Any:
        return progress.average

    def scores(self, key: PRNGKeyArray, latest: Any, best: Any) -> tuple[float, float]:
        """The latest plays for both. On its own episodes, a network that dawdles scores well."""
        learner, task = self._learner, self._kit.task
        log_score, scores = bind(Learner.log_score, learner), []
        for true_task in (task, *(as_mild_as(task, shifted, 0.5) for shifted in self._shifted)):
            examples = bind(Learner.held_out, learner.replace(true_task=true_task))(key, latest)
            scores.append([log_score(latest, examples), log_score(best, examples)])
        return tuple(np.mean(scores, 0).tolist())  # type: ignore[return-value]

    def network(self, parameters: Any) -> nnx.Module:
        return self._learner.network(parameters)

    def _fresh_examples(self, key: PRNGKeyArray, parameters: Any) -> Any:
        """With shifts, each quarter of the episodes has one or none, at a random severity."""
        learner, task = self._learner, self._kit.task
        if not self._shifted:
            return bind(Learner.fresh_examples, learner)(key, parameters)
        groups = math.gcd(learner.plan.episodes, _SHIFTS_A_ROUND)
        learner = learner.replace(
            plan=replace(learner.plan, episodes=learner.plan.episodes // groups)
        )
        rng, parts = np.random.default_rng(np.asarray(jax.random.key_data(key))), []
        for group_key in jax.random.split(key, groups):
            shifted = [task, *self._shifted][rng.integers(1 + len(self._shifted))]
            true_task = as_mild_as(task, shifted, rng.uniform())
            simulate = bind(Learner.fresh_examples, learner.replace(true_task=true_task))
            parts.append(simulate(group_key, parameters))
        return jax.tree.map(lambda *each: jax.lax.collapse(jnp.stack(each, 1), 0, 2), *parts)
