"""The tower in wood, on a table, from any side."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ...world_models.blocks import Boxes, Camera, Light, orbit_camera
from ...world_models.jenga.sight import FIRST_AZIMUTH, SIDES
from ...world_models.jenga.tower import HEIGHT, USUAL_FRICTION, as_boxes, slots_filled
from ..blocks.drawing import portrait
from ..canvas import PAPER, Painter, pygame, write
from .task import JengaState, JengaTask

_PALE, _DARK = np.array([0.97, 0.84, 0.62]), np.array([0.82, 0.6, 0.36])
_CLOTH = (0.2, 0.36, 0.33)
_LIGHT = Light((-0.6, -0.6, -0.53), 0.56, 0.52)
_FIELD_OF_VIEW = 0.55


class Viewpoint(NamedTuple):
    azimuth: float = FIRST_AZIMUTH
    elevation: float = 0.3
    zoom: float = 1.0


class JengaPainter(Painter):
    task: JengaTask
    size = (480, 600)

    def draw(self, state: JengaState) -> pygame.Surface:
        viewpoint = Viewpoint(FIRST_AZIMUTH + int(state.side) * 2 * math.pi / SIDES)
        boxes, _, colours = self.staged(state)
        surface, _ = self.view(boxes, colours, viewpoint, self.height_of(state), self.size)
        write(surface, f"{state.moves} moves", 18, PAPER, topleft=(12, 10))
        return surface

    def staged(
        self, state: JengaState
    ) -> tuple[Boxes, Int[np.ndarray, " blocks"], Float[np.ndarray, "boxes 3"]]:
        """The blocks and the table, each block's slot, and their colours."""
        return jax.device_get(_staged(state, self.task.model.blocks))

    @staticmethod
    def height_of(state: JengaState) -> float:
        return HEIGHT * int(np.sum(np.any(state.stack.tower.is_present, 1)))

    @staticmethod
    def view(
        boxes: Boxes,
        colours: np.ndarray,
        viewpoint: Viewpoint,
        height: float,
        size: tuple[int, int],
    ) -> tuple[pygame.Surface, Any]:
        """The picture, and the box at each of its pixels."""
        camera = _camera(np.array([*viewpoint, height], np.float32), size)
        pixels, shown = portrait(camera, boxes, colours.astype(np.float32), _LIGHT)
        surface = pygame.Surface(size)
        surface.blit(pygame.image.frombuffer(np.asarray(pixels).data, size, "RGBX"))
        return surface, shown


@jax.jit(static_argnames="blocks")
def _staged(state: JengaState, blocks: int) -> tuple[Boxes, Array, Array]:
    tower, bearing, _ = state.stack
    slots = slots_filled(tower.is_present, blocks)
    # A block keeps its shade wherever it goes, by digits of its friction too small to matter.
    shade = (tower.friction.ravel()[slots, None] / USUAL_FRICTION * 997) % 1
    colours = jnp.concatenate([_PALE + shade * (_DARK - _PALE), np.array([_CLOTH])])
    return as_boxes(tower, bearing.lie, slots), slots, colours


@jax.jit(static_argnames="size")
def _camera(numbers: Float[Array, "4"], size: tuple[int, int]) -> Camera:
    azimuth, elevation, zoom, height = numbers
    distance = (height + 0.13) / (2 * math.tan(_FIELD_OF_VIEW / 2)) / zoom
    target = jnp.array([0, 0, height / 2 + 0.005])
    return orbit_camera(target, distance, azimuth, elevation, _FIELD_OF_VIEW, *size)
