"""A clip as a strip of stage, above a chart of where each thing was over time."""

from typing import Any

import numpy as np

from ...world_models.fetch.detections import Clip, Detections
from ...world_models.fetch.imagining import FRAMES
from ...world_models.fetch.model import HALF_WIDTH, UNTOLD
from ...world_models.fetch.words import KINDS, SIZES
from ..canvas import BACKDROP, BAD, FAINT, GOOD, INK, PAPER, TRUTH, Painter, blend, pygame, write
from .task import ARMS_LENGTH, FetchState, FetchTask

PAINTS = (200, 50, 60), (40, 150, 90), (40, 110, 200), (220, 170, 20)
GROUND, CHART_TOP, ROW = 170, 200, 6
_SCALE = 62


class FetchPainter(Painter):
    task: FetchTask
    size = (1060, 450)

    def draw(
        self, state: FetchState, frame: int = FRAMES - 1, shows_truth: bool = True
    ) -> pygame.Surface:
        surface = pygame.Surface(self.size)
        surface.fill(PAPER)
        surface.fill(BACKDROP, (0, GROUND, surface.width, 16))
        write(surface, f"“Bring me {state.order}.”", 20, midleft=(12, 20))
        if state.answer != UNTOLD:
            who = KINDS[(state.order.thing, state.order.agent)[state.answer]]
            write(surface, f"“I meant that the {who} was there.”", 17, FAINT, midleft=(12, 48))
        if shows_truth:
            self._things(surface, state.clip, frame)
            self.mark(surface, state.wish.place, TRUTH, "wanted")
        self._detections(surface, state.detections, frame, is_named=not shows_truth)
        write(surface, "time ↓", 13, FAINT, topleft=(4, CHART_TOP))
        if state.has_gone:
            is_right = abs(state.gone_to - state.wish.place) < ARMS_LENGTH
            self.mark(surface, state.gone_to, GOOD if is_right else BAD, "fetched", 18)
        return surface

    def across(self, x: Any) -> float:
        return self.size[0] / 2 + _SCALE * float(np.clip(x, -HALF_WIDTH - 0.4, HALF_WIDTH + 0.4))

    def place_at(self, pixel: float) -> float:
        return float(np.clip((pixel - self.size[0] / 2) / _SCALE, -HALF_WIDTH, HALF_WIDTH))

    def box(self, place: Any, kind: Any) -> pygame.Rect:
        foot = self.across(place[0]), GROUND - _SCALE * float(place[1])
        return pygame.Rect((0, 0), tuple(_SCALE * SIZES[kind])).move_to(midbottom=foot)

    def mark(
        self,
        surface: pygame.Surface,
        x: Any,
        colour: tuple[int, int, int],
        text: str,
        higher: int = 0,
    ) -> None:
        at = self.across(x)
        pygame.draw.polygon(
            surface, colour, [(at, GROUND + 2), (at - 7, GROUND + 14), (at + 7, GROUND + 14)]
        )
        write(surface, text, 13, colour, midbottom=(at, GROUND - 80 - higher))

    def _things(self, surface: pygame.Surface, clip: Clip, frame: int) -> None:
        for index in sorted(
            np.flatnonzero(clip.is_there), key=lambda i: -SIZES[clip.kinds[i]].prod()
        ):
            kind, colour = clip.kinds[index], PAINTS[clip.colours[index]]
            box = self.box(clip.places[frame, index], kind)
            for left, top, width, height, rounding in _PARTS[KINDS[kind]]:
                part = box.left + left * box.w, box.top + top * box.h, width * box.w, height * box.h
                pygame.draw.rect(surface, colour, part, border_radius=rounding)
            trail = [
                (self.across(x), CHART_TOP + ROW * t)
                for t, (x, _) in enumerate(clip.places[:, index])
            ]
            pygame.draw.lines(surface, blend(PAPER, colour, 0.35), False, trail, 5)

    def _detections(
        self, surface: pygame.Surface, seen: Detections, frame: int, is_named: bool
    ) -> None:
        for when, slot in np.argwhere(seen.confidences > 0):
            at = self.across(seen.places[when, slot, 0]), CHART_TOP + ROW * when
            pygame.draw.aacircle(
                surface, INK if when == frame else FAINT, at, 3 if when == frame else 1
            )
        for place, confidence, kind, colour in zip(*(part[frame] for part in seen), strict=True):
            if confidence > 0:
                box = self.box(place, kind)
                pygame.draw.rect(surface, PAINTS[colour] if is_named else FAINT, box, 1 + is_named)
                write(surface, KINDS[kind] * is_named, 12, INK, midbottom=box.midtop)


_LEGS = (0, 0.4, 0.14, 0.6, 0), (0.86, 0.4, 0.14, 0.6, 0)
_PARTS = {
    "person": [
        (0.2, 0, 0.6, 0.2, 8),
        (0, 0.22, 1, 0.42, 5),
        (0.1, 0.6, 0.3, 0.4, 1),
        (0.6, 0.6, 0.3, 0.4, 1),
    ],
    "dog": [
        (0.65, 0, 0.35, 0.4, 3),
        (0, 0.25, 0.9, 0.4, 4),
        (0.05, 0.5, 0.14, 0.5, 0),
        (0.7, 0.5, 0.14, 0.5, 0),
    ],
    "robot": [(0.2, 0, 0.6, 0.25, 1), (0, 0.3, 1, 0.5, 1), (0.1, 0.82, 0.8, 0.18, 6)],
    "bag": [(0.3, 0, 0.4, 0.3, 3), (0, 0.25, 1, 0.75, 4)],
    "box": [(0, 0, 1, 1, 0)],
    "ball": [(0, 0, 1, 1, 9)],
    "chair": [(0, 0, 0.16, 0.5, 0), (0, 0.42, 1, 0.14, 0), *_LEGS],
    "table": [(0, 0, 1, 0.18, 0), (0.05, 0, 0.1, 1, 0), (0.85, 0, 0.1, 1, 0)],
}
"""Rounded rectangles: left, top, width and height as shares of the kind's box, and a radius."""
