"""Playing `slam-room`: the truth on the left, and on the right the map as it grows."""

import numpy as np

from ..agents.slam_room.updater import MapBelief
from ..envs.canvas import BELIEF, FAINT, GOOD, INK, PAPER, TRUTH, blend, pygame, write
from ..envs.slam_room.painter import SlamRoomPainter
from ..world_models.planar.geometry import Pose, mean_pose
from ..world_models.slam.keyframes import Keyframes
from ..world_models.slam_room.building import CELL
from ..world_models.trees import take
from .planar import DRIVING_KEYS, DrivingViewer, draw_quality
from .viewer import Scene


class SlamRoomViewer(DrivingViewer):
    painter: SlamRoomPainter
    keys = DRIVING_KEYS | {"Space": "park, once you have the goal"}
    samples = 256

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        surface, left, right = self.panels(scene, shows_truth, foot=112)
        errand = (
            "Bring it back, and park inside the ring."
            if scene.state.is_carrying
            else "Find the green goal, and drive onto it."
        )
        write(surface, errand, topleft=(left.left + 44, left.top))
        legend = [
            "On the map, darker cells are likelier to be walls, and green",
            "dots are places where the goal may be. Blue darts are the",
            "poses that the robot thinks possible; the line is its path.",
        ]
        for row, line in enumerate(legend):
            write(surface, line, 14, FAINT, topleft=(left.left + 44, left.top + 30 + 20 * row))
        believed = None if scene.samples is None else scene.samples.robot.quality
        true = scene.state.site.robot.quality if shows_truth else None
        draw_quality(surface, right.inflate(-88, 0), believed, true)
        return surface

    def _senses(self, scene: Scene) -> pygame.Surface:
        """The scan alone, with the robot in the middle and facing up."""
        view, surface = self.painter.view, self._blank()
        middle = Pose(*view.middle, np.pi / 2)
        self.painter.draw_robot(surface, middle, scene.state, TRUTH)
        ahead, left, is_seen = scene.observation["sighting"].tolist()
        if is_seen:
            view.disc(surface, *middle.transform(ahead, left), 0.2, GOOD)
        return surface

    def _belief(self, scene: Scene) -> pygame.Surface:
        view, surface, sites = self.painter.view, self._blank(), scene.samples
        if sites is None:
            return surface
        even = np.full(self.samples, 1 / self.samples)
        darkness = sites.walls.mean(0)[..., None]
        corner = mean_pose(sites.frame, even)[:2]
        view.cells(surface, PAPER + darkness * np.subtract(INK, PAPER), CELL, corner)
        if isinstance(scene.belief, MapBelief):
            self._draw_path(surface, scene.belief.slam.keyframes)
        self.painter.draw_home(surface, scene.state.home)
        if not scene.state.is_carrying:
            for spot in view.pixels(*sites.goal.T):
                pygame.draw.aacircle(surface, GOOD, spot, 2)
        self.painter.draw_robot(surface, mean_pose(sites.robot.pose, even), scene.state, BELIEF)
        view.cloud(surface, take(sites.robot.pose, slice(96)), BELIEF)
        return surface

    def _draw_path(self, surface: pygame.Surface, keyframes: Keyframes) -> None:
        in_order = np.argsort(keyframes.numbers)[np.sum(~keyframes.is_used) :]
        points = self.painter.view.pixels(*take(keyframes.poses, in_order)[:2])
        points.append(self.painter.view.pixels(*keyframes.pose[:2]))
        pygame.draw.aalines(surface, blend(PAPER, BELIEF, 0.7), False, points)

    def _blank(self) -> pygame.Surface:
        surface = pygame.Surface(self.painter.size)
        surface.fill(PAPER)
        return surface
