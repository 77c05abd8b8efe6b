"""The true state of `food-truck`, with what the student cannot see in shadow."""

import jax
import numpy as np
from jaxtyping import Int

from ...world_models.campus.layout import view_from
from ..campus.drawing import CampusView
from ..canvas import Painter, pygame
from .task import FoodTruckState, FoodTruckTask

_view_from = jax.jit(view_from)


class FoodTruckPainter(Painter):
    def __init__(self, task: FoodTruckTask) -> None:
        super().__init__(task)
        self.view = CampusView(task.grounds)
        self.size = self.view.size

    def draw(self, state: FoodTruckState) -> pygame.Surface:
        return self.draw_with(state, np.asarray(state.trucks), np.asarray(state.cell)[None])

    def draw_with(
        self,
        state: FoodTruckState,
        contents: Int[np.ndarray, " spots"],
        trail: Int[np.ndarray, "steps 2"],
    ) -> pygame.Surface:
        surface = self.view.ground(
            state.campus, np.asarray(_view_from(state.campus.walls, state.cell))
        )
        self.view.trucks(surface, state.campus, contents)
        self.view.student(surface, trail)
        return surface
