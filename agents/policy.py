"""An agent as pure functions, for `jit`, `vmap` and `scan`."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray

from ..envs.spaces import cast_to_space, zero_action
from ..envs.task import Observation, Task
from ..world_models import Evidence, Struct
from ..world_models.inference import Particles, Report, Updater
from ..world_models.inference.particles import equally_weighted
from ..world_models.inference.updater import Belief, make_report
from ..world_models.model import State
from ..world_models.trees import strongly_typed
from .planner import Planner
from .updaters import Amortized, Oracle

AGENT_STREAM = 1
"""An agent and a world with the same seed must not draw the same numbers."""


class Mind(NamedTuple):
    """All that an agent carries from step to step."""

    key: PRNGKeyArray
    belief: Belief
    report: Report
    """On the last update."""
    plan: Any


class Policy(Struct):
    """`start`, then `decide` and `observe` in turn. Only an oracle is to be given `hidden`."""

    task: Task
    """Unshifted: the world as the agent believes it to be."""
    updater: Updater | None
    planner: Planner

    @property
    def sees_hidden(self) -> bool:
        return isinstance(self.updater, Oracle)

    @property
    def suits_batches(self) -> bool:
        """Inference does not: in a batch, every episode would pay for one's search."""
        return isinstance(self.updater, Amortized | Oracle | None) and not self.planner.is_costly

    def start(self, key: PRNGKeyArray, observation: Observation, hidden: State = None) -> Mind:
        key, start_key = jax.random.split(key)
        if self.updater is None:
            return Mind(key, None, make_report(), self.planner.start())
        evidence = self._evidence(observation, zero_action(self.task.action_space), hidden)
        return Mind(key, *self.updater.start(start_key, evidence), self.planner.start())

    def observe(
        self, mind: Mind, action: Array, observation: Observation, hidden: State = None
    ) -> Mind:
        """Take in what followed `action`, which need not be the one that the agent chose."""
        if self.updater is None:
            return mind
        key, update_key = jax.random.split(mind.key)
        evidence = self._evidence(observation, action, hidden)
        return Mind(key, *self.updater.update(update_key, mind.belief, evidence), mind.plan)

    def decide(self, mind: Mind, observation: Observation) -> tuple[Mind, Array]:
        mind, plan_key, hypotheses = self.suppose(mind)
        plan, action = choose(
            (self.task, self.planner), plan_key, mind.plan, hypotheses, observation
        )
        return mind._replace(plan=plan), action

    def suppose(self, mind: Mind) -> tuple[Mind, PRNGKeyArray, Particles | None]:
        """The first half of `decide`: a key for the planner, and the states that it is to see."""
        key, sample_key, plan_key = jax.random.split(mind.key, 3)
        hypotheses, count = None, self.planner.samples
        if self.updater is not None and self.planner.is_costly:
            hypotheses = equally_weighted(self.updater.sample(sample_key, mind.belief, count))
        elif self.updater is not None:
            hypotheses = self.updater.hypotheses(sample_key, mind.belief, count)
        return mind._replace(key=key), plan_key, hypotheses

    def opening(self, key: PRNGKeyArray, observation: Observation, hidden: State) -> Mind:
        """What `take_in` needs before an episode's first observation.

        The two stand in for `start` and `observe` so that as little as can be is compiled twice.
        """
        if (blank := self._blank()) is None:
            return strongly_typed(self.start(key, observation, hidden))
        return Mind(key, *strongly_typed((blank, make_report(), self.planner.start())))

    def take_in(
        self,
        mind: Mind,
        is_first: Bool[ArrayLike, ""],
        action: Array,
        observation: Observation,
        hidden: State,
    ) -> Mind:
        """`observe`; or if `is_first`, what `start` would have given in place of `opening`."""
        action = jnp.where(is_first, jnp.zeros_like(action), action)
        observe = partial(self.observe, mind, action, observation, hidden)
        if self._blank() is None:
            return strongly_typed(jax.lax.cond(is_first, lambda: mind, observe))
        return strongly_typed(observe())

    def _blank(self) -> Belief | None:
        return None if self.updater is None else self.updater.blank()

    def _evidence(self, observation: Observation, action: Any, hidden: State) -> Evidence:
        evidence = self.task.evidence(observation, jnp.asarray(action))
        return evidence._replace(reading=hidden) if self.sees_hidden else evidence


def choose(
    chooser: tuple[Task, Planner], key: PRNGKeyArray, plan: Any, hypotheses: Any, observation: Any
) -> tuple[Any, Array]:
    """The second half of `Policy.decide`, which is the same for every updater."""
    task, planner = chooser
    plan, action = planner.plan(key, plan, hypotheses, observation)
    return strongly_typed(plan), cast_to_space(task.action_space, action)
