"""The objects, each drawn from its features, with what the teacher has said of them."""

import numpy as np
from jaxtyping import Float

from ...world_models.tufa.model import NO, OBJECTS, YES
from ..canvas import BAD, GOOD, INK, PAPER, TRUTH, Painter, blend, pygame, write
from .task import TufaState, TufaTask

_COLUMNS, _TILE, _TOP, _FINE = 10, 112, 44, 2
_NAMES = "tufas", "daxes", "wugs", "feps", "blickets", "zups", "tomas", "modis", "kikis", "gazzers"


class TufaPainter(Painter):
    task: TufaTask
    size = (_COLUMNS * _TILE, _TOP + OBJECTS // _COLUMNS * (_TILE + 16))

    def draw(self, state: TufaState, shows_truth: bool = True) -> pygame.Surface:
        surface = pygame.Surface(self.size)
        surface.fill(PAPER)
        name = _NAMES[state.taught % len(_NAMES)]
        write(surface, f"The green ones are {name}. Which others are?", 20, midleft=(12, _TOP // 2))
        for index, (features, is_member, *told) in enumerate(
            zip(state.objects.features, state.word.members, *state.told, strict=True)
        ):
            tile, (examples, answer) = self.tile(index), told
            if examples or answer:
                colour = BAD if answer == NO and not examples else GOOD
                pygame.draw.rect(surface, blend(PAPER, colour, 0.3), tile.inflate(-4, -4), 0, 10)
                said = {NO: "no", YES: "yes"}.get(answer, f"{examples} times" * int(examples > 1))
                write(surface, said, 13, colour, topleft=tile.move(8, 5).topleft)
            surface.blit(picture_of(features), tile)
            if shows_truth and is_member:
                pygame.draw.aacircle(surface, TRUTH, tile.move(-14, 14).topright, 6)
        return surface

    @staticmethod
    def tile(index: int) -> pygame.Rect:
        row, column = divmod(index, _COLUMNS)
        return pygame.Rect(column * _TILE, _TOP + row * (_TILE + 16), _TILE, _TILE)


def picture_of(features: Float[np.ndarray, "aspects traits"]) -> pygame.Surface:
    body, limbs, material = np.tanh(features / 2, dtype=float)
    side, colour = _FINE * _TILE, pygame.Color(0)
    colour.hsva = 180 + 175 * material[0], 55 + 35 * material[1], 75 + 20 * material[2], 100
    surface, middle = pygame.Surface((side, side), pygame.SRCALPHA), (side + 1j * side) / 2

    def rim(angles: np.ndarray) -> np.ndarray:
        """The outline, as complex numbers. It is the same on the left as on the right."""
        waves = 0.3 * body[:4] @ np.cos(np.outer([2, 3, 5, 8], angles)) / np.sqrt(2)
        return -1j * np.exp(1j * angles + waves) * side * (0.2 + 0.05 * body[4])

    def at(point: complex) -> tuple[float, float]:
        return (middle + point).real, (middle + point).imag

    for place in np.linspace(-1, 1, 4):
        root = rim(np.array([place * (1.4 + 1.2 * limbs[0])]))[0]
        steps = (
            root / abs(root) * np.exp(1j * np.sign(place) * 3 * limbs[1] * np.linspace(0, 1, 24))
        )
        path = 0.9 * root + np.cumsum(steps) * side * (0.17 + 0.11 * limbs[2]) / 24
        for point in path:
            pygame.draw.circle(surface, INK, at(point), 4 + 3 * limbs[3])
        pygame.draw.circle(surface, INK, at(path[-1]), 8 + 9 * limbs[4])
    outline = [at(point) for point in rim(np.linspace(-np.pi, np.pi, 90))]
    pygame.draw.polygon(surface, colour, outline)
    pygame.draw.polygon(surface, INK, outline, 3)
    for spot in side * 0.085 * np.exp(2j * np.pi * np.arange(5) / 5):
        pygame.draw.circle(
            surface, blend(INK, PAPER, 0.5 + 0.5 * material[3]), at(spot), 5 + 4 * material[4]
        )
    return pygame.transform.smoothscale(surface, (_TILE, _TILE))
