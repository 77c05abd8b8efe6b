"""What the observer sees: the campus, its trucks, and the walk so far."""

import numpy as np

from ...world_models.campus.layout import EAT, OFFSETS
from ..campus.drawing import CampusView
from ..canvas import Painter, pygame
from .task import ObserverState, ObserverTask


class ObserverPainter(Painter):
    def __init__(self, task: ObserverTask) -> None:
        super().__init__(task)
        self.view = CampusView(task.grounds)
        self.size = self.view.size

    def draw(self, state: ObserverState) -> pygame.Surface:
        surface = self.view.ground(state.campus, np.ones(state.campus.walls.shape, bool))
        self.view.trucks(surface, state.campus, np.asarray(state.trucks))
        trail = np.asarray(state.walk.cells) + OFFSETS[np.minimum(state.walk.moves, EAT)]
        self.view.student(surface, trail[: int(state.step) + 1])
        return surface
