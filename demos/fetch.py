"""Playing `fetch`: watch, type sentences to see which tracks they pick out, and go and fetch."""

from collections.abc import Set
from typing import Any

import jax
import numpy as np

from beliefgym.errors import InputError

from ..envs.canvas import BACKDROP, BAD, BELIEF, FAINT, GOOD, INK, PAPER, pygame, write
from ..envs.fetch.painter import CHART_TOP, ROW, FetchPainter
from ..world_models.fetch import uses
from ..world_models.fetch.detections import candidates_of
from ..world_models.fetch.grammar import sentence_for
from ..world_models.fetch.imagining import FRAMES
from ..world_models.fetch.meanings import query_of
from ..world_models.fetch.model import HALF_WIDTH
from ..world_models.fetch.tracker import Parse, parse
from ..world_models.fetch.words import ENGLISH
from .viewer import Scene, Viewer

_TRACKS = (150, 60, 170), (0, 150, 160), (200, 110, 0), (90, 90, 90)


class FetchViewer(Viewer):
    painter: FetchPainter
    keys = {"click": "go and fetch", "A": "ask"}  # noqa: RUF012
    meddling_keys = {"Tab": "type a sentence", "← →": "step through"}  # noqa: RUF012
    steps_a_second = 12
    window_size = 1060, 680
    hides_truth_from_players = True
    _text, _reply, _rewound = "", "", 0
    _found: Parse | None = None
    _wanted: float | None = None

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        if event.type == pygame.MOUSEBUTTONDOWN:
            self._wanted = self.painter.place_at(event.pos[0])
        if event.type != pygame.KEYDOWN:
            return False
        step = {pygame.K_LEFT: 1, pygame.K_RIGHT: -1}.get(event.key, 0)
        self._rewound = min(max(self._rewound + step, 0), FRAMES - 1)
        if not self.is_typing:
            self.is_typing = event.key == pygame.K_TAB
        elif event.key in (pygame.K_RETURN, pygame.K_TAB, pygame.K_ESCAPE):
            self.is_typing = False
            if event.key == pygame.K_RETURN:
                self._reply, self._found = self._heard(scene)
        elif event.key == pygame.K_BACKSPACE:
            self._text = self._text[:-1]
        elif event.unicode.isprintable():
            self._text = (self._text + event.unicode)[:110]
        return True

    def _heard(self, scene: Scene) -> tuple[str, Parse | None]:
        clip = candidates_of(scene.state.detections)
        try:
            judged = uses.recognise(self._text, clip) if self._text.strip() else uses.describe(clip)
        except InputError as error:
            why, *pointing = str(error).split("\n")
            return why + "".join(
                f"  Look after “{self._text[: p.index('^') - 2]}”." for p in pointing[1:]
            ), None
        if judged is None:
            return "Nothing happens that there are words for.", None
        self._text = self._text.strip() or sentence_for(judged.meaning)
        found = jax.device_get(parse(query_of(judged.meaning, ENGLISH), clip))
        verdict = "True" if judged.score > 0 else "Not true"
        return f"{verdict}, with a score of {judged.score:.0f}:  {judged.meaning}", found

    def action(self, held: Set[int], pressed: Set[int]) -> np.ndarray | None:
        wanted, self._wanted = self._wanted, None
        if pygame.K_a in pressed:
            return np.array([1, 0], np.float32)
        return None if wanted is None else np.array([-1, wanted / HALF_WIDTH], np.float32)

    def frames(self, scene: Scene) -> int:
        return 10 if scene.step else FRAMES

    def take_notes(self, scene: Scene, notes: Any, action: Any) -> None:
        if scene.step == 0:
            self._found, self._reply, self._rewound, self._wanted = None, "", 0, None

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        is_shown = shows_truth or scene.has_ended
        frame = max((FRAMES - 1 if scene.step else scene.frame) - self._rewound, 0)
        picture = self.painter.draw(scene.state, frame, is_shown)
        if (found := self._found) is not None:
            for name, colour, places, is_seen in zip(
                "ABCD", _TRACKS, found.places, found.is_seen, strict=False
            ):
                trail = [
                    (self.painter.across(places[t, 0]), CHART_TOP + ROW * t)
                    for t in np.flatnonzero(is_seen).tolist()
                ]
                if len(trail) > 1:
                    pygame.draw.lines(picture, colour, False, trail, 3)
                    write(picture, name, 16, colour, midbottom=trail[0])
        surface = pygame.Surface((picture.width, picture.height + 150))
        surface.fill(BACKDROP)
        top = surface.blit(picture).bottom
        if scene.samples is not None and is_shown:
            counts, edges = np.histogram(scene.samples.place, 80, (-HALF_WIDTH, HALF_WIDTH))
            for count, edge in zip(counts / counts.sum(), edges, strict=False):
                surface.fill(BELIEF, (self.painter.across(edge), top, 12, 60 * count))
            write(
                surface,
                "where the agent believes that the thing is",
                13,
                BELIEF,
                topleft=(12, top + 56),
            )
        line = pygame.Rect(12, top + 80, surface.width - 24, 30)
        pygame.draw.rect(surface, PAPER, line)
        pygame.draw.rect(surface, GOOD if self.is_typing else FAINT, line, 1)
        hint = "Type a sentence and press Enter. An empty one has the clip described."
        text = self._text + "|" * self.is_typing
        write(surface, text or hint, 16, INK if text else FAINT, midleft=line.move(8, 0).midleft)
        write(
            surface,
            self._reply,
            15,
            INK if self._found else BAD,
            topleft=line.move(0, 8).bottomleft,
        )
        return surface
