"""Flying the drone, and making trouble for an agent that flies it."""

import math
from collections.abc import Set
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, Float

from ..agents.drone.autopilot import steer
from ..agents.drone.planner import Plan, mean_of
from ..envs.canvas import (
    BAD,
    BELIEF,
    FAINT,
    GOOD,
    INK,
    PAPER,
    TRUTH,
    blend,
    pygame,
    surface_of,
    write,
)
from ..envs.drone.drawing import FieldMap, yaw_of
from ..envs.drone.painter import DronePainter
from ..envs.drone.task import DroneTask, FlightState
from ..world_models.drone.flight import Flight
from ..world_models.drone.sensors import FIELD_OF_VIEW, REACH
from ..world_models.drone.state import Drone
from ..world_models.drone.triples import Triple
from ..world_models.drone.wind import wind_at
from .viewer import Scene, Viewer, side_by_side

_GRID = np.array([[x, y, 1.2] for x in range(-5, 6, 2) for y in range(-5, 6, 2)], np.float32)
_ARROW = 0.22
"""Metres on the map for each m/s of wind."""
_GUST, _SPEED, _CLIMB, _TURN = 4.0, 2.0, 1.0, 2.0
_THROWS = {pygame.K_j: (0, 1), pygame.K_l: (0, -1), pygame.K_i: (1, 0), pygame.K_k: (-1, 0)}
"""Forward and left, as the chase view has them."""
_MOTORS = pygame.K_1, pygame.K_2, pygame.K_3, pygame.K_4


@jax.jit
def _held(flight: Flight, samples: Drone, velocity: Array, yaw_rate: float) -> Array:
    """The action that makes for a velocity, by the belief."""
    mean = mean_of(samples)
    return steer(flight, mean, Triple.of(3 * (velocity - mean.velocity)), yaw_rate)


@jax.jit
def _winds(drones: Drone) -> tuple[Float[Array, "*drones places 3"], Float[Array, "*drones 3"]]:
    """All over the field, and at the drone."""
    air = jax.tree.map(lambda leaf: leaf[..., None, :], drones.air)
    return wind_at(air, Triple.of(_GRID)).array, drones.wind


class DroneViewer(Viewer):
    painter: DronePainter
    nominal_task: DroneTask

    keys: ClassVar = {"arrows": "fly", "W S": "climb", "A D": "turn"}
    meddling_keys: ClassVar = {"I J K L": "gust", "1 to 4": "chip a rotor", "M": "load"}
    options_for_people: ClassVar = {"horizon": 5000}
    samples = 64
    steps_a_second = 25
    window_size = 1236, 656

    _scene: Scene | None = None

    def action(self, held: Set[int], pressed: Set[int]) -> Any | None:
        """The autopilot holds the attitude and the speed. The flight waits for a first key."""
        if (scene := self._scene) is None or not (scene.step or held):
            return None

        def axis(more: int, less: int) -> int:
            return (more in held) - (less in held)

        level = _SPEED * complex(
            axis(pygame.K_UP, pygame.K_DOWN), axis(pygame.K_LEFT, pygame.K_RIGHT)
        )
        level *= np.exp(1j * yaw_of(scene.state.drone))
        velocity = np.array([level.real, level.imag, _CLIMB * axis(pygame.K_w, pygame.K_s)], "f4")
        turn = _TURN * axis(pygame.K_a, pygame.K_d)
        return np.asarray(_held(self.nominal_task.model.flight, scene.samples, velocity, turn))

    def meddle(self, state: FlightState, pressed: Set[int]) -> FlightState | None:
        if not pressed & {*_THROWS, *_MOTORS, pygame.K_m}:
            return None
        drone = state.drone
        throw = sum(complex(*way) for key, way in _THROWS.items() if key in pressed)
        throw *= _GUST * np.exp(1j * yaw_of(drone))
        chips = np.array([key in pressed for key in _MOTORS]) * math.log(0.8)
        load = (pygame.K_m in pressed) * math.log(1.25) * (-1 if drone.log_mass[0] > 0.12 else 1)
        return state._replace(
            drone=drone._replace(
                gusts=drone.gusts + np.array([throw.real, throw.imag, 0, 0, 0], np.float32),
                log_health=drone.log_health + chips.astype(np.float32),
                log_mass=drone.log_mass + np.float32(load),
            )
        )

    def take_notes(self, scene: Scene, notes: Any, action: Any) -> Any:
        """The last few seconds of the trail."""
        self._scene = scene
        return np.vstack([*([] if notes is None else [notes[-150:]]), scene.state.drone.position])

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        chase, field = self.painter.chase(scene.state), FieldMap(self.nominal_task.model.obstacles)
        true_winds = jax.device_get(_winds(scene.state.drone))
        winds = None if scene.samples is None else jax.device_get(_winds(scene.samples))
        if shows_truth:
            field.arrows(_GRID, _ARROW * true_winds[0], blend(TRUTH, PAPER, 0.35))
        if winds is not None:
            field.arrows(_GRID, _ARROW * winds[0].mean(0), blend(BELIEF, PAPER, 0.35))
        path, points, radius = self.painter.ahead(scene.state)
        field.line(path, GOOD)
        field.dots(points[1:], blend(GOOD, PAPER, 0.6), radius, 1)
        field.dots(points[:1], GOOD, radius, 2)
        if isinstance(scene.plan, Plan) and scene.samples is not None:
            for rank, imagined in reversed(list(enumerate(scene.plan.imagined.swapaxes(0, 1)))):
                imagined = np.vstack([scene.samples.position.mean(0), imagined])
                colour = blend(BELIEF, PAPER, 0.55 if rank else 0.0)
                chase.line(imagined, colour, 1 if rank else 2)
                field.line(imagined, colour, 1 if rank else 2)
        if scene.samples is not None:
            field.dots(scene.samples.position, BELIEF, 0.035)
        if shows_truth:
            self._draw_drone(field, scene)

        surface, left, right = side_by_side(
            ("The flight, and the paths that the planner imagines", chase.finished()),
            ("The wind and the place: true, and inferred", field.finished()),
            foot=100,
        )
        self._draw_senses(surface, left, scene)
        self._draw_body(surface, right, scene, (true_winds[1], winds and winds[1]), shows_truth)
        return surface

    def _draw_drone(self, field: FieldMap, scene: Scene) -> None:
        drone = scene.state.drone
        field.line(scene.notes, TRUTH)
        sides = yaw_of(drone) + np.array([-0.5, 0, 0.5]) * FIELD_OF_VIEW
        edges = np.column_stack([np.cos(sides), np.sin(sides)]) * [[0.8], [0], [0.8]]
        field.line(drone.position[:2] + edges, FAINT, 0.5)
        field.dots(
            drone.position[None], TRUTH, self.nominal_task.model.flight.vehicle.radius + 0.04, 2
        )

    def _draw_senses(self, surface: pygame.Surface, space: pygame.Rect, scene: Scene) -> None:
        left, drone = space.left, scene.state.drone
        if "depth" in scene.observation:
            nearness = 1 - np.clip(scene.observation["depth"] / REACH, 0, 1)[..., None]
            image = surface_of((PAPER + nearness * np.subtract(INK, PAPER)).astype(np.uint8))
            left = surface.blit(pygame.transform.scale(image, (96, 96)), space.topleft).right + 12
        has_signal = bool(scene.state.has_signal)
        lines = [
            (
                "what the depth camera sees" if "depth" in scene.observation else "motion capture",
                FAINT,
            ),
            (
                "position fixes are coming" if has_signal else "no position fix",
                GOOD if has_signal else BAD,
            ),
            (f"{np.linalg.norm(drone.velocity):.1f} m/s, {drone.position[2]:.1f} m up", INK),
        ]
        for row, (text, colour) in enumerate(lines):
            write(surface, text, 14, colour, topleft=(left, space.top + 22 * row))

    def _draw_body(
        self,
        surface: pygame.Surface,
        space: pygame.Rect,
        scene: Scene,
        winds: Any,
        shows_truth: bool,
    ) -> None:
        """Each hidden number: its middle 90% in the belief as a bar, and the truth as a tick."""

        def numbers(drones: Drone, wind: np.ndarray) -> np.ndarray:
            factors = np.exp(
                np.concatenate([drones.log_mass, drones.log_drag, drones.log_health], -1)
            )
            return np.concatenate([wind[..., :2], factors], -1)

        names = ["wind east", "wind north", "mass", "drag", *(f"rotor {n}" for n in range(1, 5))]
        truth = numbers(scene.state.drone, winds[0])
        drawn = None if scene.samples is None else numbers(scene.samples, winds[1])
        for index, name in enumerate(names):
            corner = space.left + 300 * (index // 4), space.top + 24 * (index % 4)
            scale = pygame.Rect(corner[0] + 84, corner[1], 200, 16)
            limits = (-8, 8) if index < 2 else (0.5, 1.5)
            write(surface, name, 14, FAINT, topleft=corner)
            pygame.draw.rect(surface, PAPER, scale)
            pygame.draw.line(surface, blend(FAINT, PAPER, 0.6), scale.midtop, scale.midbottom)
            if drawn is not None:
                ends = np.percentile(drawn[:, index], [5, 95])
                low, high = np.interp(ends, limits, (scale.left, scale.right))
                pygame.draw.rect(surface, BELIEF, (low, scale.top + 3, max(high - low, 2), 10))
            if shows_truth:
                at = float(np.interp(truth[index], limits, (scale.left, scale.right)))
                pygame.draw.line(surface, TRUTH, (at, scale.top), (at, scale.bottom), 3)
