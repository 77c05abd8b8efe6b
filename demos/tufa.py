"""Playing `tufa`: learn the words yourself, and see after each how the model would have done."""

from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from ..envs.canvas import BACKDROP, BELIEF, FAINT, INK, TRUTH, pygame, write
from ..envs.tufa.painter import TufaPainter, picture_of
from ..envs.tufa.task import PICK
from ..world_models.tufa.model import ASPECTS, OBJECTS
from .viewer import Scene, Viewer


class _Notes(NamedTuple):
    chances: np.ndarray | None
    last_word: np.ndarray
    mistakes: list[tuple[int, int | None]]
    """For each word, those that were made, and those that the belief's own picks would have."""


class TufaViewer(Viewer):
    painter: TufaPainter
    keys = {"click": "pick", "right click": "ask", "Enter": "done"}  # noqa: RUF012
    options_for_people = {"horizon": 1000}  # noqa: RUF012
    steps_a_second = 10
    window_size = 1120, 640
    hides_truth_from_players = True
    _picked, _asked = np.zeros(OBJECTS, bool), PICK

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        if event.type != pygame.MOUSEBUTTONDOWN:
            return False
        is_hit = np.array([self.painter.tile(i).collidepoint(event.pos) for i in range(OBJECTS)])
        if event.button == pygame.BUTTON_LEFT:
            self._picked = self._picked ^ is_hit
        elif event.button == pygame.BUTTON_RIGHT and is_hit.any():
            self._asked = 1 + int(is_hit.argmax())
        return True

    def action(self, held: Set[int], pressed: Set[int]) -> np.ndarray | None:
        asked, self._asked = self._asked, PICK
        return np.append(asked, self._picked) if asked or pygame.K_RETURN in pressed else None

    def frames(self, scene: Scene) -> int:
        return 6

    def take_notes(self, scene: Scene, notes: _Notes | None, action: Any) -> _Notes:
        state, chances = (
            scene.state,
            None if scene.samples is None else scene.samples.members.mean(0),
        )
        if notes is not None and not state.last_word.any():
            return notes._replace(chances=chances)
        self._picked = state.told.examples > 0
        if notes is None:
            return _Notes(chances, state.last_word, [])
        theirs = None if notes.chances is None else np.sum((notes.chances > 0.5) != state.last_word)
        made = np.sum(state.last_picks != state.last_word)
        return _Notes(chances, state.last_word, [*notes.mistakes, (made, theirs)])

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        notes, picture = scene.notes, self.painter.draw(scene.state, shows_truth)
        surface = pygame.Surface((picture.width, picture.height + 130))
        surface.fill(BACKDROP)
        top = surface.blit(picture).bottom + 8
        for index, tile in enumerate(map(self.painter.tile, range(OBJECTS))):
            if shows_truth and notes.chances is not None:
                surface.fill(
                    BELIEF, (tile.left + 8, tile.bottom, (tile.w - 16) * notes.chances[index], 8)
                )
            elif not shows_truth and self._picked[index]:
                pygame.draw.rect(surface, INK, tile.inflate(-4, -4), 3, 10)
        if shows_truth and scene.samples is not None:
            shares = np.bincount(scene.samples.aspect, minlength=len(ASPECTS)) / self.samples
            said = ", ".join(
                f"{name} {share:.0%}" for name, share in zip(ASPECTS, shares, strict=True)
            )
            write(
                surface,
                f"Bars are the belief. It thinks that words follow: {said}",
                15,
                BELIEF,
                topleft=(12, top),
            )
            write(surface, "Dots are the truth", 15, TRUTH, topright=(surface.width - 12, top))
        if notes.mistakes:
            made, theirs = zip(*notes.mistakes[-16:], strict=True)
            score = f"Mistakes on each word: {' '.join(map(str, made))}"
            score += f".   The model, told the same: {' '.join(map(str, theirs))}" * (
                None not in theirs
            )
            write(surface, score, topleft=(12, top + 24))
            label = write(surface, "The last word named", 15, FAINT, midleft=(12, top + 84))
            for place, features in enumerate(scene.state.objects.features[notes.last_word]):
                small = pygame.transform.smoothscale(picture_of(features), (56, 56))
                surface.blit(small, (label.right + 8 + 48 * place, top + 56))
        return surface
