"""Playing `localize`: the truth on the left and the belief on the right."""

import numpy as np

from ..envs.canvas import BELIEF, FAINT, GOOD, PAPER, TRUTH, pygame, write
from ..envs.localize.painter import LocalizePainter
from ..envs.localize.task import PARCELS
from ..world_models.localize import HINT_NOISE
from ..world_models.planar.geometry import Pose
from .planar import DRIVING_KEYS, DrivingViewer, draw_quality
from .viewer import Scene

_SAME_PLACE = 1.0
"""Metres within which samples are counted as one place."""


class LocalizeViewer(DrivingViewer):
    painter: LocalizePainter
    keys = DRIVING_KEYS | {"Space": "leave a parcel"}

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        surface, left, right = self.panels(scene, shows_truth, foot=126)
        left, top = left.topleft
        label = write(surface, "Parcels on board", topleft=(left, top))
        for index in range(PARCELS):
            box = pygame.Rect(label.right + 14 + 24 * index, top, 18, 18)
            pygame.draw.rect(surface, GOOD, box, 0 if index < scene.state.parcels else 1, 3)
        write(
            surface,
            "Leave each inside the green ring. The robot is not told if you did.",
            14,
            FAINT,
            topleft=(left, top + 30),
        )
        believed = None if scene.samples is None else scene.samples.quality
        true = scene.state.robot.quality if shows_truth else None
        draw_quality(surface, right, believed, true)
        return surface

    def _senses(self, scene: Scene) -> pygame.Surface:
        """The scan alone, with the robot in the middle and facing up."""
        view, surface = self.painter.view, pygame.Surface(self.painter.size)
        surface.fill(PAPER)
        middle = Pose(*view.middle, np.pi / 2)
        self.painter.draw_scan(surface, middle, scene.state)
        view.robot(surface, middle, 0.2, TRUTH)
        return surface

    def _belief(self, scene: Scene) -> pygame.Surface:
        view, surface = self.painter.view, self.painter.draw_known(scene.state)
        hint_x, hint_y, is_told = scene.observation["hint"].tolist()
        if is_told:
            view.disc(surface, hint_x, hint_y, 2 * HINT_NOISE, FAINT, rim=1)
        if scene.samples is None:
            return surface
        poses = scene.samples.pose
        view.cloud(surface, poses, BELIEF)

        is_near = np.hypot(poses.x[:, None] - poses.x, poses.y[:, None] - poses.y) < _SAME_PLACE
        while (counts := is_near.sum(1)).max() >= 0.03 * len(counts):
            members = is_near[counts.argmax()].copy()
            x, y = view.pixels(poses.x[members].mean(), poses.y[members].mean())
            write(
                surface,
                f"{members.mean():.0%}",
                13,
                BELIEF,
                backing=PAPER,
                midbottom=(x, max(y - 14, 16)),
            )
            is_near[members], is_near[:, members] = False, False
        return surface
