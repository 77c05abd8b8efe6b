"""The true state of `slam-room`, from above."""

import numpy as np

from ...world_models.planar.body import ROBOT_RADIUS
from ...world_models.planar.geometry import Pose
from ...world_models.slam_room.building import CELL
from ..canvas import BAD, FAINT, GOOD, INK, PAPER, TRUTH, Colour, Painter, pygame, write
from ..planar.drawing import TopView
from ..planar.driving import GOAL_RADIUS
from .task import SlamRoomState, SlamRoomTask

_SIDE = 512


class SlamRoomPainter(Painter):
    task: SlamRoomTask
    size = (_SIDE, _SIDE)

    def __init__(self, task: SlamRoomTask) -> None:
        super().__init__(task)
        self.view = TopView(self.size, _SIDE / task.model.side, 0.0, task.model.side)
        self._angles = np.asarray(task.model.lidar.angles)

    def draw(self, state: SlamRoomState) -> pygame.Surface:
        site, surface = state.site, pygame.Surface(self.size)
        surface.fill(INK)
        self.view.cells(surface, np.where(site.walls[..., None], INK, PAPER), CELL, site.frame[:2])
        self.draw_home(surface, state.home)
        if not state.is_carrying:
            self.view.disc(surface, site.goal[0].item(), site.goal[1].item(), 0.2, GOOD)
        self.draw_robot(surface, site.robot.pose, state, BAD if site.robot.bumped else TRUTH)
        return surface

    def draw_home(self, surface: pygame.Surface, home: Pose) -> None:
        self.view.disc(surface, home.x, home.y, GOAL_RADIUS, FAINT, rim=2)
        write(surface, "home", 12, FAINT, midtop=self.view.pixels(home.x, home.y - GOAL_RADIUS))

    def draw_robot(
        self, surface: pygame.Surface, pose: Pose, state: SlamRoomState, colour: Colour
    ) -> None:
        """With its last scan, and the goal if it has it."""
        ranges = np.asarray(state.ranges)
        self.view.scan(surface, pose, self._angles, ranges, self.task.model.lidar.max_range)
        if state.is_carrying:
            self.view.disc(surface, pose.x, pose.y, 1.5 * ROBOT_RADIUS, GOOD)
        self.view.robot(surface, pose, ROBOT_RADIUS, colour)
