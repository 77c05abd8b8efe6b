"""Playing `tower`: judge it, watch the collapses that the model imagines, and then the real one."""

from collections.abc import Set
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, PRNGKeyArray

from ..envs.canvas import BAD, BELIEF, FAINT, GOOD, INK, PAPER, TRUTH, pygame, write
from ..envs.tower.painter import TowerPainter
from ..envs.tower.task import ANSWER, LOOK, TowerState
from ..world_models.blocks import Boxes, release
from ..world_models.blocks.dynamics import replay
from ..world_models.tower.model import TowerModel
from ..world_models.tower.questions import ALL_PAIRS, DURATION, set_up
from ..world_models.tower.stacking import Blocks
from ..world_models.trees import bind, take
from .viewer import Scene, Viewer, side_by_side

_FRAMES, _PAUSE = 40, 12
_COLUMNS, _ROWS = 3, 2


class _Films(NamedTuple):
    imagined: list[Boxes]
    real: Boxes


def _film(model: TowerModel, key: PRNGKeyArray, tower: Blocks, question: Array) -> Boxes:
    """To be compiled by `bind`, as the task is: a collapse magnifies any other rounding."""
    boxes, forces = set_up(model, key, tower, question)
    return replay(release(boxes, ALL_PAIRS), DURATION, _FRAMES, forces)


class TowerViewer(Viewer):
    painter: TowerPainter
    keys = {"←, →": "how likely", "Enter": "answer", "Space": "look again"}  # noqa: RUF012
    samples = _COLUMNS * _ROWS
    steps_a_second = 20
    window_size = 1236, 666
    hides_truth_from_players = True
    _percent = 50

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        if event.type == pygame.KEYDOWN:
            change = {pygame.K_LEFT: -10, pygame.K_RIGHT: 10}.get(event.key, 0)
            self._percent = min(max(self._percent + change, 0), 100)
        return False

    def action(self, held: Set[int], pressed: Set[int]) -> tuple[int, int] | None:
        if pygame.K_RETURN in pressed:
            return ANSWER, self._percent
        return (LOOK, self._percent) if pygame.K_SPACE in pressed else None

    def frames(self, scene: Scene) -> int:
        return _PAUSE + 2 * _FRAMES * (scene.notes is not None)

    def take_notes(self, scene: Scene, notes: Any, action: Any) -> _Films | None:
        state: TowerState = scene.state
        luck = jax.random.wrap_key_data(state.luck)
        film_truth, film_belief = (
            bind(_film, m) for m in (self.painter.task.model, self._believed)
        )
        real = jax.device_get(film_truth(luck, state.tower, state.question))
        if scene.step == 0:
            # Here, on the worker, so that the window does not wait for the compiler.
            self._percent = 50
            for boxes in (None, take(real, 0)):
                self.painter.draw(state, boxes)
                self._imagining(state.tower, state.side, boxes)
        if state.percent < 0:
            return None
        towers = (
            [] if scene.samples is None else [take(scene.samples, k) for k in range(self.samples)]
        )
        keys = jax.random.split(luck, self.samples)
        imagined = [
            film_belief(*drawn, state.question) for drawn in zip(keys, towers, strict=False)
        ]
        return _Films(jax.device_get(imagined), real)

    def glimpse(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        return self.painter.draw(scene.state)

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        state, films, frame = scene.state, scene.notes, scene.frame
        real = (
            take(films.real, min(frame - _FRAMES, _FRAMES - 1))
            if films and frame >= _FRAMES
            else None
        )
        belief = pygame.Surface(self.painter.size)
        belief.fill(PAPER)
        if scene.samples is None or not (shows_truth or films):
            notice = (
                "This agent has no belief."
                if scene.samples is None
                else "Shown once you have answered."
            )
            write(belief, notice, 16, FAINT, center=belief.get_rect().center)
        else:
            for index in range(self.samples):
                boxes = take(films.imagined[index], min(frame, _FRAMES - 1)) if films else None
                panel = self._imagining(take(scene.samples, index), state.side, boxes)
                row, column = divmod(index, _COLUMNS)
                belief.blit(panel, (column * (panel.width + 3), row * (panel.height + 4)))

        surface, left, right = side_by_side(
            ("The tower", self.painter.draw(state, real)),
            ("Towers that the model thinks it may be", belief),
            foot=30,
        )
        percent = self._percent if state.percent < 0 else int(state.percent)
        if films or not shows_truth:
            bar = pygame.Rect(left.left, left.top + 4, 300, 14)
            pygame.draw.rect(surface, PAPER, bar)
            pygame.draw.rect(surface, TRUTH, (*bar.topleft, 3 * percent, bar.height))
            write(
                surface,
                f"{percent}% that the answer is yes",
                15,
                INK,
                midleft=bar.move(12, 0).midright,
            )
        if films and frame >= 2 * _FRAMES:
            colour = INK if percent == 50 else GOOD if (percent > 50) == state.was_yes else BAD
            verdict = f"The answer was {'yes' if state.was_yes else 'no'}."
            write(surface, verdict, 17, colour, topleft=right.topleft)
        elif films:
            stage = "As the model imagines it…" if frame < _FRAMES else "And as it really goes…"
            write(surface, stage, 17, BELIEF if frame < _FRAMES else TRUTH, topleft=right.topleft)
        return surface

    def _imagining(self, tower: Blocks, side: Array, boxes: Boxes | None) -> pygame.Surface:
        width, height = self.painter.size
        return self.painter.view(
            self._believed, tower, side, (width // _COLUMNS - 2, height // _ROWS - 2), boxes
        )

    @property
    def _believed(self) -> TowerModel:
        assert isinstance(self.nominal_task.model, TowerModel)
        return self.nominal_task.model
