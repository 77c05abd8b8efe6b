"""What a world supplies so that all the agents can be built for it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from flax import nnx

from beliefgym.errors import InputError, require_choice, require_integer
from beliefgym.registry import World, find_world

from ..envs.task import Task
from ..world_models.inference import Updater
from .network import BeliefNetwork
from .planner import Planner, RandomPlanner
from .policy import Policy
from .updaters import Amortized, Narrowable, Oracle
from .weights import load_weights, weights_file

BUDGETED_AGENTS = ("bayes", "hybrid", "point")
NETWORK_AGENTS = ("amortized", "hybrid")
MAX_BUDGET = 1_000_000


@dataclass(frozen=True)
class TrainingPlan:
    """Each round simulates fresh episodes under the network's own policy, then learns from them."""

    rounds: int
    episodes: int = 128
    """Simulated in each round."""
    steps: int = 80
    """The length at which those episodes are cut."""
    firsts: int = 16
    """For each episode, how many others are simulated as far as their first reading."""
    batch: int = 32
    """Episodes in each gradient step."""
    passes: int = 2
    """How many times each round's episodes are learnt from."""
    learning_rate: float = 3e-3
    planner_samples: int = 4
    """Fewer than at test time: cheaper, and the behaviour is more varied."""
    held_out_episodes: int = 128

    @property
    def batches_a_round(self) -> int:
        return self.passes * self.episodes // self.batch


class AgentKit:
    """A budget is a world's own measure of inference effort, such as a number of particles."""

    shipped_weights: ClassVar[Path | None] = None
    training: ClassVar[TrainingPlan] = TrainingPlan(rounds=200)

    def __init__(self, task: Task) -> None:
        self.task = task

    def planner(self) -> Planner:
        raise NotImplementedError

    def training_planner(self) -> Planner:
        """What acts in the episodes that the network learns from."""
        return self.planner()

    def bayes(self, budget: int | None) -> Updater:
        raise NotImplementedError

    def network(self, rngs: nnx.Rngs) -> BeliefNetwork:
        """An untrained network."""
        raise NotImplementedError

    def hybrid(self, network: BeliefNetwork, budget: int | None) -> Updater:
        raise NotImplementedError

    def own_agent(self, name: str) -> Policy:
        """One of the world's `agents` that the other worlds do not have."""
        raise NotImplementedError


def make_policy(
    agent: str,
    world: str,
    task: Task,
    budget: int | None = None,
    weights: str | os.PathLike[str] | None = None,
) -> Policy:
    """An agent as pure functions, for a world's unshifted task.

    `weights` is a file or a training run; without it a network gets the world's shipped weights.
    """
    entry = find_world(world)
    require_choice(f"agent for {world}", agent, entry.agents)
    for option, value, users in (
        ("a budget", budget, BUDGETED_AGENTS),
        ("weights", weights, NETWORK_AGENTS),
    ):
        if value is not None and agent not in users:
            raise InputError(f"Only {', '.join(users)} can be given {option}, and not {agent}.")
    if budget is not None:
        require_integer("budget", budget, 1, MAX_BUDGET)
    if agent == "random":
        return Policy(task, None, RandomPlanner(0, task))

    kit: AgentKit = entry.load("kit")(task)
    updaters = {
        "oracle": Oracle,
        "bayes": lambda: Narrowable(kit.bayes(budget), task.model, is_point=False),
        "point": lambda: Narrowable(kit.bayes(budget), task.model, is_point=True),
        "amortized": lambda: Amortized(_trained_network(entry, kit, weights)),
        "hybrid": lambda: kit.hybrid(_trained_network(entry, kit, weights), budget),
    }
    if agent not in updaters:
        return kit.own_agent(agent)
    return Policy(task, updaters[agent](), kit.planner())


def find_weights(world: World, weights: str | os.PathLike[str] | None) -> Path:
    """The weights file that was asked for, or else the shipped one."""
    path = world.load("kit").shipped_weights if weights is None else weights_file(Path(weights))
    if path is None:
        raise InputError(f"No weights ship for {world.name}. Make some with `beliefgym train`.")
    return path


def _trained_network(
    world: World, kit: AgentKit, weights: str | os.PathLike[str] | None
) -> BeliefNetwork:
    blank = nnx.eval_shape(lambda: kit.network(nnx.Rngs(0)))
    return load_weights(find_weights(world, weights), blank, world.gym_id, kit.task.settings)
