"""The picture of a flight."""

import jax
import numpy as np

from ...world_models.drone.field import PAD
from ..canvas import GOOD, PAPER, Painter, blend, pygame
from .drawing import CHASE_SIZE, ChaseView, Points
from .goals import WAYPOINT_RADIUS, Path
from .task import DroneTask, FlightState


class DronePainter(Painter):
    task: DroneTask
    size = CHASE_SIZE

    def __init__(self, task: DroneTask) -> None:
        super().__init__(task)
        self._goal = jax.device_get(task.goal)

    def ahead(self, state: FlightState) -> tuple[Points, Points, float]:
        """The path that lies ahead, the points to reach, and their radius."""
        if not isinstance(path := self._goal, Path):
            waypoints = state.progress.route[state.progress.passed + 1 :]
            return waypoints[:0], waypoints, WAYPOINT_RADIUS
        seconds = state.steps * self.task.model.flight.period + np.arange(0, 6.3, 0.05)[:, None]
        points = PAD + np.asarray(path.amplitudes) * np.sin(
            path.frequencies * seconds + path.phases
        )
        return points, points[:1], 0.02

    def chase(self, state: FlightState) -> ChaseView:
        model = self.task.model
        view = ChaseView(model.obstacles, model.flight.vehicle, state.drone)
        path, points, radius = self.ahead(state)
        view.line(path, GOOD, 1)
        for point, colour in list(zip(points, (GOOD, blend(GOOD, PAPER, 0.6)), strict=False))[::-1]:
            view.ball(point, radius, colour)
        return view

    def draw(self, state: FlightState) -> pygame.Surface:
        return self.chase(state).finished()
