"""What a world supplies so that all the agents can be built for it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from flax import nnx

from beliefgym.errors import InputError, require_choice, require_integer
from beliefgym.registry import World, find_world, load_users

from ..envs.task import Task
from ..world_models.inference import Updater
from .network import BeliefNetwork
from .planner import Planner, RandomPlanner
from .policy import Policy
from .ppo import LearntPolicy, PolicyNetwork, PpoPlan
from .updaters import Amortized, Narrowable, Oracle
from .weights import Network, load_weights, read_record, trained_agent, weights_file

BUDGETED_AGENTS = ("bayes", "hybrid", "point")
NETWORK_AGENTS = ("amortized", "hybrid")
TRAINED_AGENTS = (*NETWORK_AGENTS, "ppo")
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
    warm_up: int = 50
    """The gradient steps over which the learning rate rises."""

    @property
    def batches_a_round(self) -> int:
        return self.passes * self.episodes // self.batch


class AgentKit:
    """A budget is a world's own measure of inference effort, such as a number of particles."""

    shipped_weights: ClassVar[Path | None] = None
    training: ClassVar[TrainingPlan] = TrainingPlan(rounds=200)
    ppo: ClassVar[PpoPlan] = PpoPlan()
    budgets: ClassVar[tuple[int, ...]] = ()
    """What `bench --full` sweeps."""
    reference_budget: ClassVar[int | None] = None
    """That of the `bayes` which stands in for the true posterior. None, if its default is exact."""
    sweeps_training: ClassVar[bool] = False
    """Whether `bench --full` trains at several lengths, which takes eight times the usual run."""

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

    def require_own(self, network: BeliefNetwork, kind: type[Network]) -> Network:
        """For a `hybrid` that needs more from a network than samples and densities."""
        if not isinstance(network, kind):
            raise InputError(
                f"In this world, hybrid needs a {kind.__name__} or a subclass of it. With another "
                "network, leave hybrid out of --agents."
            )
        return network

    def own_agent(self, name: str) -> Policy:
        """One of the world's `agents` that the other worlds do not have."""
        raise NotImplementedError


def make_kit(world: World, task: Task, network: str | None = None) -> AgentKit:
    """`network` is the import string of a function that stands in for the kit's own."""
    kit: AgentKit = world.load("kit")(task)
    if network is not None:
        kit.network = partial(load_users("network", network), task)  # type: ignore[method-assign]
    return kit


def make_policy(
    agent: str,
    world: str,
    task: Task,
    budget: int | None = None,
    weights: str | os.PathLike[str] | None = None,
    network: str | None = None,
) -> Policy:
    """An agent as pure functions, for a world's unshifted task.

    `weights` is a file or a training run; without it a network gets the world's shipped weights.
    `network` is what `train` was given, if the weights are for a network of your own.
    """
    entry = find_world(world)
    require_choice(f"agent for {world}", agent, entry.agents)
    for option, value, users in (
        ("a budget", budget, BUDGETED_AGENTS),
        ("weights", weights, TRAINED_AGENTS),
        ("a network", network, NETWORK_AGENTS),
    ):
        if value is not None and agent not in users:
            raise InputError(f"Only {', '.join(users)} can be given {option}, and not {agent}.")
    if budget is not None:
        require_integer("budget", budget, 1, MAX_BUDGET)
    if agent == "random":
        return Policy(task, None, RandomPlanner(0, task))

    def trained(make: Callable[[nnx.Rngs], Network]) -> Network:
        path = find_weights(entry, agent, weights)
        own = read_record(path)["training"].get("network")
        if own != network:
            wanted = f"--network {own}" if own else "no --network"
            raise InputError(f"The weights in {path} need {wanted}.")
        blank = nnx.eval_shape(lambda: make(nnx.Rngs(0)))
        return load_weights(path, blank, entry.gym_id, task.settings)

    if agent == "ppo":
        return Policy(task, None, LearntPolicy(0, task, trained(partial(PolicyNetwork, task))))
    kit = make_kit(entry, task, network)
    updaters = {
        "oracle": Oracle,
        "bayes": lambda: Narrowable(kit.bayes(budget), task.model, is_point=False),
        "point": lambda: Narrowable(kit.bayes(budget), task.model, is_point=True),
        "amortized": lambda: Amortized(trained(kit.network)),
        "hybrid": lambda: kit.hybrid(trained(kit.network), budget),
    }
    if agent not in updaters:
        return kit.own_agent(agent)
    return Policy(task, updaters[agent](), kit.planner())


def find_weights(world: World, agent: str, weights: str | os.PathLike[str] | None) -> Path:
    """The weights file that was asked for, or else the shipped one."""
    wanted = "ppo" if agent == "ppo" else "amortized"
    shipped = None if agent == "ppo" else world.load("kit").shipped_weights
    if (path := shipped if weights is None else weights_file(Path(weights))) is None:
        raise InputError(
            f"No weights ship for {agent} in {world.name}. Make some with "
            f"`beliefgym train {world.name} --agent {agent}`, and give them as --weights."
        )
    if (found := trained_agent(read_record(path))) != wanted:
        raise InputError(f"{path} holds weights for {found}, not for {agent}.")
    return path
