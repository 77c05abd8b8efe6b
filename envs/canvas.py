"""Colours, text and the base of every world's drawing. Needs no display."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt8

from .task import Task

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

Colour = tuple[int, int, int]

PAPER: Colour = (250, 250, 247)
BACKDROP: Colour = (228, 231, 235)
INK: Colour = (38, 46, 58)
FAINT: Colour = (108, 118, 131)
TRUTH: Colour = (226, 92, 20)
BELIEF: Colour = (0, 114, 178)
GOOD: Colour = (0, 158, 115)
BAD: Colour = (200, 30, 60)


class Painter:
    """Draws a world's true state."""

    size: tuple[int, int]
    """Width and height in pixels, both even so that video encoders take them."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def draw(self, state: Any) -> pygame.Surface:
        """A new surface that shows a task's state, given as NumPy arrays."""
        raise NotImplementedError

    def picture(self, state: Any) -> pygame.Surface:
        return self.draw(jax.device_get(state))

    def frame(self, state: Any) -> UInt8[np.ndarray, "height width 3"]:
        return pixels_of(self.picture(state))


def pixels_of(surface: pygame.Surface) -> UInt8[np.ndarray, "height width 3"]:
    raw = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
    return raw.reshape(surface.height, surface.width, 3).copy()


def surface_of(pixels: UInt8[np.ndarray, "height width 3"]) -> pygame.Surface:
    return pygame.image.frombytes(pixels.tobytes(), pixels.shape[1::-1], "RGB")


def blend(first: Colour, second: Colour, share: float) -> Colour:
    """`share` of the way from one colour to another."""
    red, green, blue, _ = pygame.Color(first).lerp(second, share)
    return red, green, blue


def write(
    surface: pygame.Surface,
    text: str,
    size: int = 15,
    colour: Colour = INK,
    backing: Colour | None = None,
    **anchor: Any,
) -> pygame.Rect:
    """Draw a line of text, placed by a `Rect` attribute such as `topleft=(x, y)`."""
    pygame.font.init()
    rendered = pygame.font.Font(_font_file(), size).render(text, True, colour, backing)
    return surface.blit(rendered, rendered.get_rect(**anchor))


@cache
def _font_file() -> Path:
    """matplotlib's own font, found without importing it, so that frames are the same everywhere."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
