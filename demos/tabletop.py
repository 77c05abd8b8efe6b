"""Playing `tabletop`: the depth image, its explained pixels, and the scene as it is inferred."""

import math
from collections.abc import Set
from typing import Any, NamedTuple

import jax
import numpy as np

from ..envs.canvas import BELIEF, FAINT, GOOD, INK, PAPER, TRUTH, blend, pygame, surface_of, write
from ..envs.tabletop.painter import TabletopPainter, depth_picture
from ..envs.tabletop.task import TabletopTask, as_action
from ..envs.tabletop.views import as_view
from ..world_models.depth.contacts import TABLE
from ..world_models.depth.memory import SceneMemory
from ..world_models.planar.geometry import Pose
from ..world_models.tabletop.model import REACH, SIDEWAYS, camera_at
from .viewer import Scene, Viewer, side_by_side

_SCALE, _TILE = 470, 144
"""Pixels to a metre on the map, and a side of the small pictures."""
_TINTS = np.array(
    [(120, 160, 120), (200, 160, 70), (160, 120, 190), (90, 170, 180), (200, 120, 140)]
)
_camera_at = jax.jit(camera_at)


class _Notes(NamedTuple):
    memory: SceneMemory
    things: list[tuple[np.ndarray, str | None]]
    """Each one's points, and what it rests on."""
    explained: np.ndarray


class TabletopViewer(Viewer):
    painter: TabletopPainter
    nominal_task: TabletopTask
    keys = {"← → ↑ ↓": "aim", "Space": "look", "drag": "mug to handle", "Enter": "grasp"}  # noqa: RUF012
    samples = 200
    steps_a_second = 8
    window_size = 1236, 750
    hides_truth_from_players = True
    _viewpoint, _grasp = (0.0, 0.0), Pose(0.0, 0.0, 0.0)
    _map = pygame.Rect(0, 0, 0, 0)

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        if event.type == pygame.KEYDOWN:
            turn = {pygame.K_LEFT: -1, pygame.K_RIGHT: 1}.get(event.key, 0) * math.pi / 6
            slide = {pygame.K_DOWN: -1, pygame.K_UP: 1}.get(event.key, 0) * SIDEWAYS / 2
            bearing, sideways = np.add(self._viewpoint, (turn, slide))
            self._viewpoint = (
                math.remainder(bearing, 2 * math.pi),
                sideways.clip(-SIDEWAYS, SIDEWAYS),
            )
        elif hasattr(event, "pos") and self._map.collidepoint(event.pos):
            x, y = np.subtract(event.pos, self._map.center) / (_SCALE, -_SCALE)
            if event.type == pygame.MOUSEBUTTONDOWN:
                self._grasp = Pose(x, y, self._grasp.theta)
            elif any(getattr(event, "buttons", ())):
                turn = math.atan2(y - self._grasp.y, x - self._grasp.x)
                self._grasp = self._grasp._replace(theta=turn)
            return True
        return False

    def action(self, held: Set[int], pressed: Set[int]) -> np.ndarray | None:
        if not {pygame.K_RETURN, pygame.K_SPACE} & pressed:
            return None
        return np.asarray(
            as_action(pygame.K_RETURN in pressed, jax.numpy.array(self._viewpoint), self._grasp)
        )

    def frames(self, scene: Scene) -> int:
        return 8

    def take_notes(self, scene: Scene, notes: _Notes | None, action: Any) -> _Notes:
        state, noise = scene.state, self.nominal_task.model.noise
        memory = notes.memory if notes else SceneMemory(are_still=True)
        view = as_view(state.depths, _camera_at(state.viewpoint), noise)
        owners, contacts = memory.see(view), memory.contacts()
        explained = np.where(owners[..., None] >= 0, _TINTS[owners % len(_TINTS)], INK)
        explained[np.abs(view.points[..., 2]) < 2 * noise] = PAPER
        self._viewpoint = tuple(state.viewpoint.tolist())
        self.painter.draw(state)  # here, on the worker, so that the window does not wait
        things = [(thing.points, contacts[thing.name].support) for thing in memory.things]
        return _Notes(memory, things, explained.astype(np.uint8))

    def glimpse(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        return pygame.transform.scale(depth_picture(scene.state.depths), [self.painter.size[1]] * 2)

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        state, notes, size = scene.state, scene.notes, self.painter.size
        is_shown = shows_truth or scene.has_ended
        depths = self.glimpse(scene, shows_truth)
        first = ("The table", self.painter.draw(state)) if is_shown else ("The depth image", depths)
        title = "The things seen so far, and where the mug may be"
        surface, left, right = side_by_side(
            first, (title, self._overhead(scene, is_shown)), _TILE + 34
        )
        self._map = pygame.Rect((0, 0), size).move_to(centerx=right.centerx, bottom=right.top - 12)

        tiles = {
            "depth": depth_picture(state.depths),
            "table, things, unexplained": surface_of(notes.explained),
        }
        for index, (name, tile) in enumerate(tiles.items()):
            corner = left.left + 20 + 190 * index, left.top
            place = surface.blit(pygame.transform.scale(tile, (_TILE, _TILE)), corner)
            write(surface, name, 13, FAINT, topleft=place.move(0, 3).bottomleft)
        supports = [support for _, support in notes.things]
        on_table, floating = supports.count(TABLE), supports.count(None)
        stacked = len(supports) - on_table - floating
        lines = [
            f"{on_table} on the table, {stacked} on another, {floating} floating",
            "Blue: the mug's middle and handle, in the belief",
            "Green: the next view, and your grasp",
        ]
        for row, line in enumerate(lines):
            write(
                surface,
                line,
                15,
                FAINT if row else INK,
                topleft=(right.left + 20, right.top + 24 * row),
            )
        return surface

    def _overhead(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        surface = pygame.Surface(self.painter.size)
        surface.fill(PAPER)

        def at(x: float, y: float) -> tuple[float, float]:
            return surface.width / 2 + _SCALE * float(x), surface.height / 2 - _SCALE * float(y)

        def mug(pose: Pose, colour: tuple[int, int, int]) -> None:
            pygame.draw.aacircle(surface, colour, at(*pose[:2]), 0.04 * _SCALE, 2)
            pygame.draw.line(
                surface, colour, at(*pose.transform(0.04, 0)), at(*pose.transform(0.075, 0)), 4
            )

        pygame.draw.aacircle(surface, blend(PAPER, INK, 0.07), at(0, 0), (REACH + 0.12) * _SCALE)
        for index, (points, _) in enumerate(scene.notes.things):
            for x, y, z in points[np.argsort(points[:, 2])]:
                colour = blend(PAPER, tuple(_TINTS[index % len(_TINTS)]), min(1, 0.5 + 2 * abs(z)))
                surface.fill(colour, pygame.Rect(0, 0, 6, 6).move_to(center=at(x, y)))
        for pose in map(
            Pose._make, [] if scene.samples is None else zip(*scene.samples, strict=True)
        ):
            inner, outer = (at(*pose.transform(reach, 0)) for reach in (0.04, 0.07))
            pygame.draw.aaline(surface, blend(PAPER, BELIEF, 0.5), inner, outer)
            pygame.draw.aacircle(surface, BELIEF, at(*pose[:2]), 2)
        bearing, sideways = self._viewpoint
        for edge in (sideways - 0.22, sideways + 0.22):
            near, far = [at(*Pose(0, 0, bearing).transform(edge, ahead)) for ahead in (-0.5, -0.25)]
            pygame.draw.line(surface, GOOD, near, far, 2)
        if shows_truth:
            mug(scene.state.scene.target, TRUTH)
        if scene.has_ended or not shows_truth:
            mug(scene.state.grasp if scene.has_ended else self._grasp, GOOD)
        return surface
