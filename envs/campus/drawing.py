"""Drawing a campus from above."""

import numpy as np
from jaxtyping import Bool, Int

from ...world_models.campus.layout import Campus
from ..canvas import BACKDROP, FAINT, INK, PAPER, TRUTH, Colour, blend, pygame, write
from .grounds import Grounds
from .maps import KIND_COLOURS, KIND_NAMES

_LARGEST = (600, 480)
_BUILDING: Colour = (66, 77, 93)


class CampusView:
    def __init__(self, grounds: Grounds) -> None:
        self.rows, self.columns = grounds.shape if grounds.given else (grounds.size,) * 2
        self.kinds = grounds.kinds
        self.cell = 2 * min(_LARGEST[0] // self.columns // 2, _LARGEST[1] // self.rows // 2, 24)
        self.size = self.cell * self.columns, self.cell * self.rows

    def rect(self, cell: Int[np.ndarray, "2"] | tuple[int, int]) -> pygame.Rect:
        left, top = int(cell[0]) * self.cell, (self.rows - 1 - int(cell[1])) * self.cell
        return pygame.Rect(left, top, self.cell, self.cell)

    def ground(self, campus: Campus, is_lit: Bool[np.ndarray, "height width"]) -> pygame.Surface:
        """Cells that are not lit are in shadow."""
        surface, is_open = pygame.Surface(self.size), ~np.asarray(campus.walls)
        surface.fill(BACKDROP)
        for y, x in np.ndindex(self.rows, self.columns):
            shade = PAPER if is_lit[y, x] else blend(PAPER, INK, 0.2)
            if is_open[y, x]:
                surface.fill(shade, self.rect((x, y)).inflate(-1, -1))
            else:
                surface.fill(_BUILDING, self.rect((x, y)))
        return surface

    def trucks(
        self, surface: pygame.Surface, campus: Campus, contents: Int[np.ndarray, " spots"]
    ) -> None:
        """A content past the empty one is drawn as unknown."""
        for number, (spot, content) in enumerate(
            zip(np.asarray(campus.spots), contents.tolist(), strict=True), 1
        ):
            place, is_truck = self.rect(spot).inflate(-2, -2), content < self.kinds
            colour = KIND_COLOURS[content] if is_truck else FAINT
            pygame.draw.rect(surface, colour, place, 0 if is_truck else 2, self.cell // 5)
            mark = KIND_NAMES[content][0] if is_truck else "?" * (content > self.kinds)
            write(
                surface, mark, self.cell * 3 // 5, PAPER if is_truck else INK, center=place.center
            )
            if self.cell >= 24:
                write(
                    surface,
                    str(number),
                    10,
                    PAPER if is_truck else INK,
                    topleft=place.move(3, 1).topleft,
                )

    def student(self, surface: pygame.Surface, trail: Int[np.ndarray, "steps 2"]) -> None:
        """At the end of the trail."""
        points = [self.rect(cell).center for cell in trail]
        if len(points) > 1:
            pygame.draw.lines(
                surface, blend(PAPER, TRUTH, 0.6), False, points, max(2, self.cell // 10)
            )
        pygame.draw.aacircle(surface, PAPER, points[-1], 0.3 * self.cell + 1)
        pygame.draw.aacircle(surface, TRUTH, points[-1], 0.3 * self.cell - 1)
