"""A policy compiled for calling from a Python loop."""

from typing import Any

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ..envs.adapter import CachesLeftOut
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models.inference.updater import Belief, Report
from ..world_models.model import State
from ..world_models.trees import bind
from .policy import Mind, Policy, choose


class Minded(CachesLeftOut):
    """What an agent shows of its mind."""

    _mind: Mind | None = None

    @property
    def belief(self) -> Belief:
        """In the updater's own form; `None` before the first `act`, and for `random`."""
        return None if self._mind is None else self._mind.belief

    @property
    def plan(self) -> Any:
        """What the planner carries from step to step, in its own form."""
        return None if self._mind is None else self._mind.plan

    @property
    def report(self) -> Report | None:
        """The evidence for the last observation, and whether anything could explain it."""
        return None if self._mind is None else self._mind.report


def act(
    policy: Policy,
    mind: Mind,
    is_first: Array,
    action: Array,
    observation: Observation,
    hidden: State,
) -> tuple[Mind, Array]:
    return policy.decide(policy.take_in(mind, is_first, action, observation, hidden), observation)


class Actor:
    """Each step is one compiled call, since for most agents the call is much of the cost."""

    def __init__(self, policy: Policy) -> None:
        self._opening, self._act = bind(Policy.opening, policy), bind(act, policy)
        self._no_action = zero_action(policy.task.action_space)

    def first_act(
        self, key: PRNGKeyArray, observation: Observation, hidden: State
    ) -> tuple[Mind, Array]:
        mind = self._opening(key, observation, hidden)
        return self._act(mind, np.True_, self._no_action, observation, hidden)

    def next_act(
        self, mind: Mind, action: Any, observation: Observation, hidden: State
    ) -> tuple[Mind, Array]:
        return self._act(mind, np.False_, action, observation, hidden)

    def start(self, key: PRNGKeyArray, observation: Observation, hidden: State) -> Mind:
        """For following a belief where the actions are not wanted."""
        return self.first_act(key, observation, hidden)[0]

    def observe(self, mind: Mind, action: Any, observation: Observation, hidden: State) -> Mind:
        return self.next_act(mind, action, observation, hidden)[0]


class StagedActor(Actor):
    """Compiles a costly planner apart from the updater, so that all the agents share it."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._take_in, self._suppose = bind(Policy.take_in, policy), bind(Policy.suppose, policy)
        self._choose, self._act = bind(choose, (policy.task, policy.planner)), self._act_in_stages

    def start(self, key: PRNGKeyArray, observation: Observation, hidden: State) -> Mind:
        mind = self._opening(key, observation, hidden)
        return self._take_in(mind, np.True_, self._no_action, observation, hidden)

    def observe(self, mind: Mind, action: Any, observation: Observation, hidden: State) -> Mind:
        return self._take_in(mind, np.False_, action, observation, hidden)

    def _act_in_stages(
        self, mind: Mind, is_first: Any, action: Any, observation: Observation, hidden: State
    ) -> tuple[Mind, Array]:
        mind = self._take_in(mind, is_first, action, observation, hidden)
        mind, key, hypotheses = self._suppose(mind)
        plan, action = self._choose(key, mind.plan, hypotheses, observation)
        return mind._replace(plan=plan), action


def make_actor(policy: Policy) -> Actor:
    return StagedActor(policy) if policy.planner.is_costly else Actor(policy)
