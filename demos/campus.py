"""What the viewers of the two food-truck worlds share: chances as bars."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float

from ..envs.campus.maps import KIND_COLOURS, KIND_NAMES
from ..envs.canvas import BACKDROP, FAINT, INK, PAPER, TRUTH, pygame, write

PANEL = (600, 480)
_LABEL, _MARGIN = 96, 16


class Board:
    """A panel that is filled from the top down."""

    def __init__(self, kinds: int, spots: int) -> None:
        self.surface, self.kinds, self.top = pygame.Surface(PANEL), kinds, 0
        self.surface.fill(PAPER)
        self.row = min(30, 330 // (kinds + 2 * spots))

    def heading(self, text: str, colour: tuple[int, int, int] = INK) -> None:
        write(self.surface, text, 15, colour, topleft=(_MARGIN, self.top + 12))
        self.top += 38

    def by_kind(self, chances: Float[np.ndarray, " kinds"], true: int | None) -> None:
        """One bar a kind. The true one is marked."""
        for kind, chance in enumerate(chances.tolist()):
            bar = self._bar(KIND_NAMES[kind], TRUTH if kind == true else FAINT)
            self.surface.fill(KIND_COLOURS[kind], (*bar.topleft, chance * bar.width, bar.height))
            write(self.surface, f"{chance:.0%}", 13, FAINT, midleft=(bar.right + 6, bar.centery))
            if kind == true:
                pygame.draw.rect(self.surface, TRUTH, bar.inflate(4, 4), 2)

    def by_spot(
        self, chances: Float[np.ndarray, "spots contents"], true: np.ndarray | None
    ) -> None:
        """One bar a spot, shared among its contents. The true one is marked."""
        for spot, shares in enumerate(chances):
            bar = self._bar(f"spot {spot + 1}", FAINT)
            edges = (bar.left + bar.width * np.cumsum([0, *shares])).round().tolist()
            parts = [pygame.Rect(a, bar.top, b - a, bar.height) for a, b in pairwise(edges)]
            for content, part in enumerate(parts):
                is_truck = content < self.kinds
                self.surface.fill(KIND_COLOURS[content] if is_truck else BACKDROP, part)
                name = KIND_NAMES[content] if is_truck else "empty"
                label = name if part.width > 75 else name[0] * (is_truck and part.width > 14)
                write(self.surface, label, 13, PAPER if is_truck else FAINT, center=part.center)
            if true is not None:
                pygame.draw.rect(self.surface, TRUTH, parts[true[spot]].inflate(4, 4), 2)

    def _bar(self, label: str, colour: tuple[int, int, int]) -> pygame.Rect:
        bar = pygame.Rect(_LABEL, self.top, PANEL[0] - _LABEL - 56, self.row - 7)
        self.surface.fill(BACKDROP, bar)
        write(self.surface, label, 14, colour, midleft=(_MARGIN, bar.centery))
        self.top += self.row
        return bar


def on_panel(picture: pygame.Surface) -> pygame.Surface:
    """In the middle of a surface as high as a board."""
    surface = pygame.Surface((picture.width, PANEL[1]))
    surface.fill(BACKDROP)
    surface.blit(picture, picture.get_rect(center=surface.get_rect().center))
    return surface
