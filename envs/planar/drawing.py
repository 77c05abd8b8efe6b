"""Drawing a floor plan, and robots and scans on it."""

import numpy as np
from jaxtyping import Float
from PIL import Image

from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FREE, OCCUPIED, FloorPlan
from ..canvas import BACKDROP, INK, PAPER, TRUTH, Colour, blend, pygame


class TopView:
    """The mapping from metres to the pixels of a picture from above, and things to draw in it."""

    def __init__(self, size: tuple[int, int], scale: float, left: float, top: float) -> None:
        """`scale` is in pixels a metre."""
        self.size, self.scale, self._left, self._top = size, scale, left, top
        self.middle = left + size[0] / 2 / scale, top - size[1] / 2 / scale

    def pixels(self, x: object, y: object) -> list:
        """Pixel coordinates, as a pair for one point and as a list of pairs for several."""
        offsets = np.stack(
            [np.asarray(x, float) - self._left, self._top - np.asarray(y, float)], -1
        )
        return (self.scale * offsets).tolist()

    def disc(
        self,
        surface: pygame.Surface,
        x: float,
        y: float,
        radius: float,
        colour: Colour,
        rim: int = 0,
    ) -> None:
        pygame.draw.aacircle(surface, colour, self.pixels(x, y), max(radius * self.scale, 4), rim)

    def cells(
        self,
        surface: pygame.Surface,
        colours: Float[np.ndarray, "rows columns 3"],
        spacing: float,
        corner: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """A grid of colours whose first cell's lower-left corner is at `corner`."""
        image = pygame.surfarray.make_surface(colours[::-1].swapaxes(0, 1).astype(np.uint8))
        image = pygame.transform.scale_by(image, spacing * self.scale)
        surface.blit(image, image.get_rect(bottomleft=self.pixels(*corner)))

    def robot(self, surface: pygame.Surface, pose: Pose, radius: float, colour: Colour) -> None:
        radius = max(radius, 5 / self.scale)
        self.disc(surface, pose.x, pose.y, radius, colour)
        nose = pose.transform(
            radius * np.array([0.85, -0.3, -0.3]), radius * np.array([0, 0.45, -0.45])
        )
        pygame.draw.polygon(surface, PAPER, self.pixels(*nose))

    def scan(
        self,
        surface: pygame.Surface,
        pose: Pose,
        angles: Float[np.ndarray, " beams"],
        ranges: Float[np.ndarray, " beams"],
        max_range: float,
    ) -> None:
        """Each beam as it was read, with a dot where it came back."""
        ends = self.pixels(*pose.transform(ranges * np.cos(angles), ranges * np.sin(angles)))
        for end, came_back in zip(ends, ranges < max_range, strict=True):
            shade = blend(PAPER, TRUTH, 0.45 if came_back else 0.15)
            pygame.draw.aaline(surface, shade, self.pixels(pose.x, pose.y), end)
            if came_back:
                pygame.draw.aacircle(surface, TRUTH, end, 2.5)

    def cloud(self, surface: pygame.Surface, poses: Pose, colour: Colour) -> None:
        """Samples of a pose as translucent darts, which add up where the belief is dense."""
        dart = pygame.Surface((7, 7), pygame.SRCALPHA)
        pygame.draw.aacircle(dart, (*colour, 60), (3, 3), 3)
        starts = self.pixels(poses.x, poses.y)
        tips = self.pixels(*poses.transform(14 / self.scale, 0.0))
        for start, tip in zip(starts[::4], tips[::4], strict=True):
            pygame.draw.aaline(surface, blend(PAPER, colour, 0.45), start, tip)
        surface.fblits([(dart, (x - 3, y - 3)) for x, y in starts])


class PlanView(TopView):
    """A view of the known part of a plan, in the plan frame."""

    def __init__(self, plan: FloorPlan, largest: tuple[int, int]) -> None:
        rows, columns = plan.known_bounds(margin=0.3)
        cells = plan.cells[rows, columns][::-1]
        zoom = min(largest[0] / cells.shape[1], largest[1] / cells.shape[0])
        width, height = (max(2, 2 * round(zoom * side / 2)) for side in cells.shape[::-1])
        corner = columns.start * plan.resolution, rows.stop * plan.resolution
        super().__init__((width, height), zoom / plan.resolution, *corner)

        colours = np.full((*cells.shape, 3), BACKDROP, np.uint8)
        colours[cells == FREE], colours[cells == OCCUPIED] = PAPER, INK
        picture = Image.fromarray(colours).resize(self.size, Image.Resampling.BOX)
        self._background = pygame.image.frombytes(picture.tobytes(), self.size, "RGB")

    def blank(self) -> pygame.Surface:
        return self._background.copy()
