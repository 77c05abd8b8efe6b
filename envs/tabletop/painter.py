"""The table from behind and above the camera, with the picture that an agent is given."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from ...world_models.blocks import Camera, orbit_camera
from ...world_models.blocks.vectors import cross, dot, unit
from ...world_models.tabletop.model import DISTANCE, REACH, camera_at, table_depths
from ..canvas import BAD, GOOD, INK, TRUTH, Painter, pygame, surface_of, write
from .task import TabletopState, TabletopTask, holds

_INSET = 144
_WOOD, _FLOOR = (222, 205, 175), (228, 231, 235)
_PAINTS = np.array([TRUTH, *[(150, 170, 190), (170, 185, 165), (190, 175, 195)] * 6], np.float32)
_RAMP = np.array([(253, 231, 37), (53, 183, 121), (49, 104, 142), (68, 1, 84)])


class TabletopPainter(Painter):
    task: TabletopTask
    size = (560, 460)

    def draw(self, state: TabletopState) -> pygame.Surface:
        surface = surface_of(np.asarray(_portrait(state, self.size)))
        inset = pygame.transform.scale(depth_picture(state.depths), (_INSET, _INSET))
        place = surface.blit(inset, inset.get_rect(topright=(surface.width - 8, 8)))
        write(surface, "an agent's view", 13, INK, midtop=place.move(0, 3).midbottom)
        if state.has_grasped:
            is_held = holds(state.grasp, state.scene.target)
            verdict, colour = ("Grasped", GOOD) if is_held else ("Missed", BAD)
            write(surface, verdict, 22, colour, topleft=(12, 8))
        return surface


def depth_picture(depths: Float[Array | np.ndarray, "rows columns"]) -> pygame.Surface:
    """Near is yellow, far is purple, and no reading is black."""
    knots, depths = DISTANCE + np.linspace(-0.45, 0.6, len(_RAMP)), np.asarray(depths)
    colours = np.stack([np.interp(depths, knots, part) * (depths > 0) for part in _RAMP.T], -1)
    return surface_of(colours.astype(np.uint8))


@jax.jit(static_argnames="size")
def _portrait(state: TabletopState, size: tuple[int, int]) -> UInt8[Array, "rows columns 3"]:
    camera = orbit_camera((0.0, 0.0, 0.16), 2.2, state.viewpoint[0], 0.72, 0.46, *size)
    of_things, of_table = state.scene.depths(camera), table_depths(camera)
    depths = jnp.minimum(of_things.min(0), of_table)
    points = jnp.stack(camera.points_at(depths))
    ground = jnp.where(
        (jnp.hypot(*points[:2]) < REACH + 0.12)[..., None], *np.array([_WOOD, _FLOOR])
    )
    colours = jnp.where(
        (depths < of_table)[..., None], jnp.asarray(_PAINTS)[of_things.argmin(0)], ground
    )

    def slope(axis: int) -> Array:
        """Towards the nearer neighbour, so that a face's shade stops at its edge."""
        ahead, behind = jnp.roll(points, -1, axis) - points, points - jnp.roll(points, 1, axis)
        return jnp.where(dot(ahead, ahead) < dot(behind, behind), ahead, behind)

    lamp = unit(jnp.array([0, 0, 1.4]) - 0.7 * camera.axes[0] - 0.5 * camera.axes[2])
    shade = 0.55 + 0.5 * jnp.maximum(dot(unit(cross(slope(1), slope(2))), lamp), 0)
    is_edge = (depths - jnp.roll(depths, 1, 0) > 0.02) | (depths - jnp.roll(depths, 1, 1) > 0.02)
    is_edge |= (depths - jnp.roll(depths, -1, 0) > 0.02) | (depths - jnp.roll(depths, -1, 1) > 0.02)
    shade *= jnp.where(is_edge, 0.75, 1) * jnp.where(
        _is_framed(camera_at(state.viewpoint), points), 1, 0.86
    )
    return (colours * shade[..., None]).clip(0, 255).astype(jnp.uint8)


def _is_framed(camera: Camera, points: Array) -> Array:
    column, row, _ = camera.project(points)
    return (
        (column > -0.5) & (column < camera.width - 0.5) & (row > -0.5) & (row < camera.height - 0.5)
    )
