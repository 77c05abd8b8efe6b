"""The true state of `localize`, from above."""

import numpy as np

from ...world_models.planar.body import ROBOT_RADIUS
from ...world_models.planar.geometry import Pose
from ..canvas import BAD, FAINT, GOOD, PAPER, TRUTH, Painter, blend, pygame
from ..planar.drawing import PlanView
from ..planar.driving import GOAL_RADIUS
from .task import LocalizeState, LocalizeTask


class LocalizePainter(Painter):
    task: LocalizeTask

    def __init__(self, task: LocalizeTask) -> None:
        super().__init__(task)
        self.view = PlanView(task.plan, largest=(600, 520))
        self.size = self.view.size
        self._angles = np.asarray(task.model.lidar.angles)

    def draw(self, state: LocalizeState) -> pygame.Surface:
        surface = self.draw_known(state)
        for x, y, radius in state.clutter.T[state.clutter[2] > 0].tolist():
            self.view.disc(surface, x, y, radius, blend(PAPER, FAINT, 0.6))
        self.draw_scan(surface, state.robot.pose, state)
        self.view.robot(
            surface, state.robot.pose, ROBOT_RADIUS, BAD if state.robot.bumped else TRUTH
        )
        return surface

    def draw_known(self, state: LocalizeState) -> pygame.Surface:
        """What the robot knows for certain: the plan and the goal."""
        surface, (x, y) = self.view.blank(), state.goal.tolist()
        if state.parcels > 0:
            self.view.disc(surface, x, y, GOAL_RADIUS, blend(PAPER, GOOD, 0.3))
            self.view.disc(surface, x, y, GOAL_RADIUS, GOOD, rim=2)
        return surface

    def draw_scan(self, surface: pygame.Surface, pose: Pose, state: LocalizeState) -> None:
        ranges = np.asarray(state.ranges)
        self.view.scan(surface, pose, self._angles, ranges, self.task.model.lidar.max_range)
