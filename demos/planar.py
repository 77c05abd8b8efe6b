"""What the viewers of the wheeled-robot worlds share: driving keys and the sensor's heat map."""

from collections.abc import Set

import numpy as np
from scipy.ndimage import gaussian_filter

from ..envs.canvas import BELIEF, FAINT, INK, PAPER, TRUTH, pygame, write
from ..world_models.planar.sensor import Quality, quality_of
from .viewer import Scene, Viewer, side_by_side

DRIVING_KEYS = {"↑ ↓": "drive", "← →": "turn"}

_LOWEST, _HIGHEST = np.array(quality_of(0.01, 0.005)), np.array(quality_of(1.0, 0.95))
_BINS = (48, 96)


class DrivingViewer(Viewer):
    def action(self, held: Set[int], pressed: Set[int]) -> np.ndarray | None:
        """Speed and turn from the arrow keys, gentle enough to steer through a door; and Space."""
        speed = (pygame.K_UP in held) - (pygame.K_DOWN in held)
        turn = (pygame.K_LEFT in held) - (pygame.K_RIGHT in held)
        action = np.array([0.5 * speed, 0.35 * turn, pygame.K_SPACE in pressed], np.float32)
        return action if action.any() else None

    def panels(
        self, scene: Scene, shows_truth: bool, foot: int
    ) -> tuple[pygame.Surface, pygame.Rect, pygame.Rect]:
        truth = self.painter.draw(scene.state) if shows_truth else self._senses(scene)
        title = "The truth" if shows_truth else "What the robot senses"
        return side_by_side((title, truth), ("What the robot believes", self._belief(scene)), foot)

    def _senses(self, scene: Scene) -> pygame.Surface:
        raise NotImplementedError

    def _belief(self, scene: Scene) -> pygame.Surface:
        raise NotImplementedError


def draw_quality(
    surface: pygame.Surface, place: pygame.Rect, believed: Quality | None, true: Quality | None
) -> None:
    """The posterior over outlier share (across) and noise (up), with the truth ringed."""
    place = pygame.Rect(place.left + 50, place.top, place.width - 50, place.height - 18)

    def shares(quality: Quality) -> np.ndarray:
        return ((np.array(quality).T - _LOWEST) / (_HIGHEST - _LOWEST)).clip(0, 1)

    def pixel(quality: Quality) -> tuple[float, float]:
        up, across = shares(quality).tolist()
        return place.left + across * place.width, place.bottom - up * place.height

    surface.fill(PAPER, place)
    if believed is not None:
        counts = np.histogramdd(shares(believed), _BINS, [(0, 1), (0, 1)])[0]
        density = gaussian_filter(counts, 1.6)[::-1].T[..., None]
        colours = PAPER + np.sqrt(density / density.max()) * np.subtract(BELIEF, PAPER)
        heat = pygame.surfarray.make_surface(colours.astype(np.uint8))
        surface.blit(pygame.transform.smoothscale(heat, place.size), place)
    if true is not None:
        pygame.draw.aacircle(surface, TRUTH, pixel(true), 6, 2)

    for share in (0.01, 0.05, 0.2, 0.5, 0.9):
        across = pixel(quality_of(0.1, share))[0]
        write(surface, f"{share:.0%}", 12, FAINT, midtop=(across, place.bottom + 2))
    for noise in (0.03, 0.1, 0.3):
        up = pixel(quality_of(noise, 0.5))[1]
        write(surface, f"{noise:g} m", 12, FAINT, midright=(place.left - 4, up))
    write(
        surface,
        "lidar noise, against share of outliers",
        13,
        INK,
        topleft=(place.left + 6, place.top + 3),
    )
