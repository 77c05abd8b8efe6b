"""The list of worlds. Entries name their parts by import string, so reading it imports no JAX."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import gymnasium

from .errors import InputError, require_choice

AGENTS = {
    "bayes": "online inference in the generative model; no training",
    "amortized": "a network trained on that model's simulations",
    "hybrid": "the network proposes, the model weighs and refines",
    "point": "only the most probable state of bayes",
    "oracle": "the true hidden state: the ceiling",
    "ppo": "a recurrent policy with no model and no belief; it must be trained first",
    "random": "random actions: the floor",
}


@dataclass(frozen=True)
class World:
    """All that shared code knows of a world. Import strings read `"package.module:name"`."""

    name: str
    """As the command line calls it."""
    gym_id: str
    """As `gymnasium.make` calls it."""
    summary: str
    options: str
    """A dataclass of what `gymnasium.make` and the command line may set."""
    task: str
    """A function from those options to a `Task`, which holds the world's model."""
    kit: str
    """The `AgentKit` subclass that builds the world's updaters and planner."""
    shifts: Mapping[str, str] = field(default_factory=dict)
    """What each shift other than `none` does. `bench --quick` runs the first."""
    agents: tuple[str, ...] = tuple(AGENTS)
    episodes: int = 32
    """How many `bench` plays for each agent and shift. Fewer where an episode is costly."""
    quick_episodes: int = 16
    painter: str | None = None
    """The `Painter` subclass that draws the true world."""
    viewer: str | None = None
    """The `Viewer` subclass that gives `play` its keys and draws the belief."""
    infer: Mapping[str, str] = field(default_factory=dict)
    """For each kind of `beliefgym infer`, the `Study` that runs it on a user's files."""
    replicate: Mapping[str, str] = field(default_factory=dict)
    """The same for each published study that `beliefgym replicate` can run."""

    @property
    def shift_names(self) -> tuple[str, ...]:
        return ("none", *self.shifts)

    def load(self, part: str) -> Any:
        """Import the object that the field `part` names."""
        target = getattr(self, part)
        if target is None:
            raise InputError(f"The world {self.name!r} has no {part}.")
        return resolve_name(target)


_worlds: dict[str, World] = {}
_installed = list(entry_points(group="beliefgym.worlds"))


def register(world: World) -> None:
    """Make a world known to the command line, to `make_agent` and to Gymnasium."""
    if world.name in _worlds:
        raise InputError(f"A world named {world.name!r} is already registered.")
    _worlds[world.name] = world
    gymnasium.register(
        world.gym_id,
        entry_point="beliefgym.envs.single:WorldEnv",
        vector_entry_point="beliefgym.envs.vector:VectorWorldEnv",
        kwargs={"world": world.name},
    )


def register_installed() -> None:
    """Register each `World` that an installed package names under `beliefgym.worlds`."""
    for entry in list(_installed):
        # A package that is itself importing beliefgym has no world yet. It is tried again later.
        if getattr(
            getattr(sys.modules.get(entry.module), "__spec__", None), "_initializing", False
        ):
            continue
        _installed.remove(entry)
        try:
            register(entry.load())
        except Exception as error:
            warnings.warn(f"The beliefgym world {entry.value} did not load: {error}", stacklevel=2)


def worlds() -> tuple[World, ...]:
    """Every registered world, in the order of registration."""
    register_installed()
    return tuple(_worlds.values())


def find_world(name: str) -> World:
    """By its name; or by `module:NAME`, for a `World` of your own, which is then registered."""
    register_installed()
    if isinstance(name, str) and ":" in name:
        if not isinstance(world := load_users("world", name), World):
            raise InputError(f"{name} is not a beliefgym.World.")
        if _worlds.get(world.name) != world:
            register(world)
        return world
    require_choice("world", name, _worlds)
    return _worlds[name]


def load_users(kind: str, target: str) -> Any:
    """Import what a user has named as `module:name`."""
    try:
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {target}: {error}.") from None
