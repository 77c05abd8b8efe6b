"""A policy compiled for calling from a Python loop."""

from typing import Any

from jaxtyping import Array, PRNGKeyArray

from ..envs.adapter import CachesLeftOut
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models.inference.updater import Belief, Report, make_report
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


class Actor:
    """Each step is one compiled call, since for most agents the call is much of the cost."""

    def __init__(self, policy: Policy) -> None:
        self.first_act: Any = bind(Policy.first_act, policy)
        self.next_act: Any = bind(Policy.next_act, policy)

    def start(self, key: PRNGKeyArray, observation: Observation, hidden: State) -> Mind:
        """For following a belief where the actions are not wanted."""
        return self.first_act(key, observation, hidden)[0]

    def observe(self, mind: Mind, action: Any, observation: Observation, hidden: State) -> Mind:
        return self.next_act(mind, action, observation, hidden)[0]


class StagedActor(Actor):
    """Compiles the updater and a costly planner apart, so that neither is compiled twice."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._start, self._observe = bind(Policy.start, policy), bind(Policy.observe, policy)
        self._suppose = bind(Policy.suppose, policy)
        self._choose = bind(choose, (policy.task, policy.planner))
        self._blank = policy.updater and policy.updater.blank()

    def start(self, key: PRNGKeyArray, observation: Observation, hidden: State) -> Mind:
        if self._blank is None:
            return self._start(key, observation, hidden)
        mind = Mind(key, self._blank, make_report(), self._policy.planner.start())
        return self._observe(mind, zero_action(self._policy.task.action_space), observation, hidden)

    def observe(self, mind: Mind, action: Array, observation: Observation, hidden: State) -> Mind:
        return self._observe(mind, action, observation, hidden)

    def first_act(
        self, key: PRNGKeyArray, observation: Observation, hidden: State
    ) -> tuple[Mind, Array]:
        return self._decide(self.start(key, observation, hidden), observation)

    def next_act(
        self, mind: Mind, action: Array, observation: Observation, hidden: State
    ) -> tuple[Mind, Array]:
        return self._decide(self.observe(mind, action, observation, hidden), observation)

    def _decide(self, mind: Mind, observation: Observation) -> tuple[Mind, Array]:
        mind, key, hypotheses = self._suppose(mind)
        plan, action = self._choose(key, mind.plan, hypotheses, observation)
        return mind._replace(plan=plan), action


def make_actor(policy: Policy) -> Actor:
    return StagedActor(policy) if policy.planner.is_costly else Actor(policy)
