"""What a world supplies to be played."""

from collections.abc import Set
from typing import Any, ClassVar, NamedTuple

from ..envs.canvas import BACKDROP, BELIEF, TRUTH, Painter, pygame, write
from ..envs.task import Observation, Task
from ..world_models.model import State

_GAP, _TITLE, _PANEL = 12, 24, 600


class Scene(NamedTuple):
    """One moment of an episode, as NumPy arrays."""

    state: Any
    observation: Observation
    samples: State | None
    """From the agent's belief, if it has one."""
    belief: Any
    """In the updater's own form, for what samples cannot show."""
    step: int
    total_reward: float
    has_ended: bool
    plan: Any = None
    """What the agent's planner carries."""
    notes: Any = None
    """What the viewer has worked out for itself."""
    frame: int = 0
    """How far the scene's animation has run."""


class Viewer:
    keys: ClassVar[dict[str, str]]
    """What to press and what it does, for the foot of the window."""
    meddling_keys: ClassVar[dict[str, str]] = {}
    """The same for keys that change the world, whoever acts."""
    options_for_people: ClassVar[dict[str, Any]] = {}
    """Defaults of the world's options when a person plays, such as more time."""
    samples: ClassVar[int] = 400
    """How many states of the belief to draw."""
    steps_a_second: ClassVar[int] = 10
    window_size: ClassVar[tuple[int, int]] = 1236, 620
    hides_truth_from_players: ClassVar[bool] = False
    """Whether seeing it would leave a person nothing to find out."""
    is_typing: bool = False
    """While it is, keys go to `handle` alone."""

    def __init__(self, painter: Painter, nominal_task: Task) -> None:
        self.painter = painter
        self.nominal_task = nominal_task
        """The world as agents believe it to be. The painter's task is the true one."""

    def action(self, held: Set[int], pressed: Set[int]) -> Any | None:
        """The action for the keys that are down and those just struck, or `None` to wait."""
        raise NotImplementedError

    def meddle(self, state: Any, pressed: Set[int]) -> Any | None:
        """The task's state as the keys just struck change it, or `None` if they do not."""
        return None

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        """Follow the mouse or keys that only change the view. Returns whether to draw again."""
        return False

    def is_agents_step(self, scene: Scene) -> bool:
        """Whether the agent is to act although a person is playing, as an opponent does."""
        return False

    def frames(self, scene: Scene) -> int:
        """How many frames it takes to show what led to this scene, one for each step's time."""
        return 1

    def take_notes(self, scene: Scene, notes: Any, action: Any) -> Any:
        """Work that follows the episode, such as a trail. At its start, the others are `None`."""
        return None

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        """The truth beside the belief, on a surface whose size never changes."""
        raise NotImplementedError

    def glimpse(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        """A first scene that has no belief or notes yet, as quickly as it can be drawn."""
        return self.draw(scene._replace(notes=self.take_notes(scene, None, None)), shows_truth)


def side_by_side(
    truth: tuple[str, pygame.Surface], belief: tuple[str, pygame.Surface], foot: int
) -> tuple[pygame.Surface, pygame.Rect, pygame.Rect]:
    """Two titled panels on one surface, and the spaces `foot` pixels high that are left below."""
    top = _TITLE + truth[1].height + _GAP
    width = max(_PANEL, truth[1].width)
    surface = pygame.Surface((2 * width + 3 * _GAP, top + foot))
    surface.fill(BACKDROP)
    left, right = (pygame.Rect(edge, top, width, foot) for edge in (_GAP, 2 * _GAP + width))
    for (title, panel), below, colour in ((truth, left, TRUTH), (belief, right, BELIEF)):
        place = surface.blit(panel, panel.get_rect(midtop=(below.centerx, _TITLE)))
        write(surface, title, 15, colour, topleft=(place.left, 0))
    return surface, left, right
