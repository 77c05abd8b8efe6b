"""What a world supplies to be played."""

from collections.abc import Set
from typing import Any, ClassVar, NamedTuple

from ..envs.canvas import Painter, pygame
from ..envs.task import Observation
from ..world_models.model import State


class Scene(NamedTuple):
    """One moment of an episode, as NumPy arrays."""

    state: Any
    observation: Observation
    samples: State | None
    """From the agent's belief, if it has one."""
    step: int
    total_reward: float
    has_ended: bool


class Viewer:
    keys: ClassVar[dict[str, str]]
    """What to press and what it does, for the foot of the window."""
    samples: ClassVar[int] = 400
    """How many states of the belief to draw."""

    def __init__(self, painter: Painter) -> None:
        self.painter = painter

    def action(self, held: Set[int], pressed: Set[int]) -> Any | None:
        """The action for the keys that are down and those just struck, or `None` to wait."""
        raise NotImplementedError

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        """The truth beside the belief, on a surface whose size never changes."""
        raise NotImplementedError
