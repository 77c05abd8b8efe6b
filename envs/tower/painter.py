"""The true tower, large and sharp, beside the grainy picture that an agent is given."""

from typing import Any

import jax
import numpy as np

from ...world_models.blocks import Boxes, join
from ...world_models.tower.model import BOARD_PAINT, TowerModel, camera_at
from ...world_models.tower.questions import QUESTIONS
from ...world_models.tower.stacking import Blocks
from ..blocks.drawing import smooth_portrait
from ..canvas import FAINT, PAPER, Painter, pygame, surface_of, write
from .task import TowerState, TowerTask

_INSET = 128


class TowerPainter(Painter):
    task: TowerTask
    size = (600, 520)

    def draw(self, state: TowerState, boxes: Boxes | None = None) -> pygame.Surface:
        """With `boxes`, the tower is shown as they lie."""
        surface = self.view(self.task.model, state.tower, state.side, self.size, boxes)
        inset = pygame.transform.scale(surface_of(np.asarray(state.image)), (_INSET, _INSET))
        place = surface.blit(inset, inset.get_rect(topright=(surface.width - 10, 44)))
        write(surface, "an agent's view", 13, PAPER, midtop=place.move(0, 3).midbottom)
        surface.fill(PAPER, (0, 0, surface.width, 34))
        write(surface, QUESTIONS[state.question], 18, midleft=(10, 17))
        write(surface, f"side {state.side + 1}", 14, FAINT, midright=(surface.width - 10, 17))
        return surface

    @staticmethod
    def view(
        model: TowerModel,
        tower: Blocks,
        side: Any,
        size: tuple[int, int],
        boxes: Boxes | None = None,
    ) -> pygame.Surface:
        return surface_of(
            smooth_portrait(*_staged(model, tower, side, boxes, size), light=model.light)
        )


@jax.jit(static_argnames="size")
def _staged(
    model: TowerModel, tower: Blocks, side: Any, boxes: Boxes | None, size: tuple[int, int]
) -> tuple[Any, Boxes, Any]:
    camera = camera_at(side, *size)
    scene = join(model.scene(tower) if boxes is None else boxes, model.board)
    paints = jax.numpy.concatenate([1.15 * model.paints(tower), np.array([BOARD_PAINT])])
    return camera.replace(focal_length=0.8 * camera.focal_length), scene, paints
