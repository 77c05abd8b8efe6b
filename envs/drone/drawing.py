"""The chase view and the map, for people."""

import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from scipy.spatial.transform import Rotation

from ...world_models.blocks import Camera, Light, floor, join, make_boxes, orbit_camera, render
from ...world_models.blocks.vectors import about_z
from ...world_models.drone.field import HALF_WIDTH, Obstacles
from ...world_models.drone.state import Drone
from ...world_models.drone.vehicle import Vehicle
from ...world_models.xla import computed_once
from ..canvas import BAD, FAINT, INK, PAPER, TRUTH, Colour, blend, pygame, surface_of

CHASE_SIZE, MAP_SIZE = (600, 440), 440
_FINER = 2
"""Lines are drawn this many times as large, and shrunk, which smooths them."""
_SKY, _GRASS = (0.8, 0.88, 0.95), (0.66, 0.76, 0.6)
_PILLAR, _WALL = (0.88, 0.86, 0.82), (0.82, 0.62, 0.48)
_SUN = np.array([-0.45, -0.6, 0.66], np.float32)
_DISC = np.array([[math.cos(a), math.sin(a), 0.0] for a in np.radians(range(0, 360, 15))])
_ROTORS = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]]) / math.sqrt(2)
_MAST = np.array([0, 0, 0.2])
"""This and the rotors' places are in lengths of an arm."""

Points = Float[np.ndarray, "points 3"]


def yaw_of(drone: Drone) -> float:
    nose = Rotation.from_quat(np.array(drone.attitude), scalar_first=True).apply([1.0, 0, 0])
    return math.atan2(nose[1], nose[0])


@jax.jit
def _scenery(
    obstacles: Obstacles, target: Array, distance: float, yaw: float
) -> tuple[Camera, UInt8[Array, "height width 3"], Float[Array, "height width"]]:
    width, height = CHASE_SIZE
    camera = orbit_camera(target, distance, yaw - math.pi / 2, 0.33, 1.25, width, height)
    halves = obstacles.sizes * np.array([1, 1, 0.5], np.float32)
    turns = about_z(jnp.arctan2(obstacles.headings[:, 1], obstacles.headings[:, 0])).T
    standing = make_boxes(halves, jnp.column_stack([obstacles.middles, halves[:, 2]]), turns)
    colours = jnp.where(obstacles.sizes[:, 2:] > 2, jnp.array(_PILLAR), jnp.array(_WALL))
    light = Light(camera.axes @ _SUN, 0.72, 0.38)
    picture = render(
        camera, join(floor(), standing), jnp.vstack([jnp.array(_GRASS), colours]), light
    )

    # Squares on the ground show speed, and haze shows distance.
    depths = jnp.minimum(picture.depths, 1e3)
    east, north, _ = camera.points_at(depths)
    is_dark = (jnp.floor(east) + jnp.floor(north)) % 2 > 0
    is_outside = jnp.maximum(jnp.abs(east), jnp.abs(north)) > HALF_WIDTH
    shade = jnp.where(picture.faces < 3, jnp.where(is_outside, 0.8, 1 - 0.07 * is_dark), 1.0)
    clearness = 1 / (1 + (depths / 25) ** 2)
    kept, haze = computed_once(lambda: (shade * clearness, 255 * (1 - clearness)))
    channels = [picture.colours[..., k] * kept + haze * sky for k, sky in enumerate(_SKY)]
    return camera, jnp.stack(channels, -1).astype(jnp.uint8), depths


class ChaseView:
    """The field from behind the drone. What is drawn on it is hidden by what stands in front."""

    def __init__(self, obstacles: Obstacles, vehicle: Vehicle, drone: Drone) -> None:
        self._vehicle, self._drone = vehicle, drone
        target = drone.position + np.array([0, 0, 2 * vehicle.arm], np.float32)
        view = _scenery(obstacles, target, 18 * vehicle.arm, yaw_of(drone))
        self._camera, pixels, self._depths = jax.device_get(view)
        self._surface = pygame.transform.scale_by(surface_of(pixels), _FINER)

    def line(self, points: Points, colour: Colour, width: int = 2) -> None:
        places, is_ahead, is_seen = self._project(points)
        for index in np.flatnonzero(is_ahead[:-1] & is_ahead[1:] & (is_seen[:-1] | is_seen[1:])):
            pygame.draw.lines(
                self._surface, colour, False, places[index : index + 2], _FINER * width
            )

    def ball(self, centre: Float[np.ndarray, "3"], radius: float, colour: Colour) -> None:
        """As a ring, which shows faintly through whatever hides it."""
        ring = centre + radius * _DISC @ np.asarray(self._camera.axes)
        places, is_ahead, _ = self._project(ring)
        if is_ahead.all():
            pygame.draw.lines(self._surface, blend(colour, PAPER, 0.5), True, places, _FINER)
        self.line(np.vstack([ring, ring[:1]]), colour, 3)
        self.line(np.linspace(centre * [1, 1, 0], centre - [0, 0, radius], 8), colour, 1)

    def finished(self) -> pygame.Surface:
        """With the drone in front. A rotor turns red as it weakens."""
        drone, arm = self._drone, self._vehicle.arm
        attitude = Rotation.from_quat(np.array(drone.attitude), scalar_first=True)
        shadow, is_ahead, is_seen = self._project(drone.position * [1, 1, 0] + 1.5 * arm * _DISC)
        if is_ahead.all() and is_seen.all():
            pygame.draw.polygon(self._surface, (118, 138, 110), shadow)

        def on_screen(in_arms: Points) -> list[list[float]]:
            return self._project(drone.position + attitude.apply(arm * in_arms))[0]

        for index, (hub, log_health) in enumerate(zip(_ROTORS, drone.log_health, strict=True)):
            strut = on_screen(np.array([0 * hub, hub, hub + _MAST]))
            pygame.draw.lines(self._surface, INK, False, strut, 4 * _FINER)
            colour = blend(TRUTH if index < 2 else FAINT, BAD, float(log_health < -0.15))
            rim = on_screen(hub + 0.55 * _DISC + _MAST)
            pygame.draw.polygon(self._surface, colour, rim, 0 if log_health < -0.15 else 2 * _FINER)
        pygame.draw.polygon(self._surface, INK, on_screen(0.35 * _DISC))
        return pygame.transform.smoothscale(self._surface, CHASE_SIZE)

    def _project(self, points: Points) -> tuple[list[list[float]], np.ndarray, np.ndarray]:
        with np.errstate(divide="ignore", invalid="ignore"):
            column, row, depth = map(np.asarray, self._camera.project(list(points.T)))
        places = np.clip(np.nan_to_num(np.column_stack([column, row])), -1e4, 1e4)
        across, down = np.clip(places, 0, np.subtract(CHASE_SIZE, 1)).astype(int).T
        return (_FINER * places).tolist(), depth > 0.05, depth < self._depths[down, across] + 0.1


class FieldMap:
    """The field from above, with north up."""

    def __init__(self, obstacles: Obstacles) -> None:
        self._side = _FINER * MAP_SIZE
        self._scale = self._side / (2 * HALF_WIDTH)
        self._surface = pygame.Surface((self._side, self._side))
        self._surface.fill(PAPER)
        corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])
        for middle, (cosine, sine), size in zip(
            *jax.device_get(jax.tree.leaves(obstacles)), strict=True
        ):
            outline = middle + (corners * size[:2]) @ np.array([[cosine, sine], [-sine, cosine]])
            colour = (150, 155, 162) if size[2] > 2 else (214, 170, 138)
            pygame.draw.polygon(self._surface, colour, self._places(outline))

    def line(self, points: np.ndarray, colour: Colour, width: float = 1) -> None:
        if len(points) > 1:
            places = self._places(points)
            pygame.draw.lines(self._surface, colour, False, places, round(_FINER * width))

    def dots(self, points: np.ndarray, colour: Colour, metres: float, width: int = 0) -> None:
        for place in self._places(points):
            pygame.draw.circle(self._surface, colour, place, metres * self._scale, _FINER * width)

    def arrows(self, tails: np.ndarray, vectors: Iterable[np.ndarray], colour: Colour) -> None:
        for tail, (east, north, *_) in zip(tails[:, :2], vectors, strict=True):
            barbs = 1 - 0.25 * np.exp([0.5j, -0.5j])
            path = complex(east, north) * np.array([0, 1, barbs[0], 1, barbs[1]])
            self.line(tail + np.column_stack([path.real, path.imag]), colour)

    def finished(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self._surface, (MAP_SIZE, MAP_SIZE))

    def _places(self, points: np.ndarray) -> list[list[float]]:
        return np.clip(
            self._side / 2 + points[:, :2] * [self._scale, -self._scale], -1e4, 1e4
        ).tolist()
