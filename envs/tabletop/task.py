"""The `tabletop` task: pay for views until the mug's pose is known well enough to grasp it."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.planar.geometry import Pose, squared_distance, wrap_angle
from ...world_models.tabletop.model import (
    FARTHEST,
    MOST_OTHERS,
    PIXELS,
    REACH,
    SIDEWAYS,
    Scene,
    TabletopModel,
    Viewpoint,
    camera_at,
)
from ..task import Outcome, Task
from .options import TabletopOptions

GRASP_DISTANCE, GRASP_ANGLE = 0.01, math.radians(20)
"""How far out a grasp may be, and the fingers still close round the handle."""
GRASP_REWARD = 1.0
"""A miss knocks the mug over, and costs as much."""

_VIEW_SCALES = np.array([math.pi, SIDEWAYS], np.float32)
_GRASP_SCALES = np.array([REACH, REACH, math.pi], np.float32)


class TabletopState(NamedTuple):
    scene: Scene
    view: Float[Array, "2"]
    """The viewpoint, as an action gives it."""
    depths: Float[Array, "rows columns"]
    grasp: Pose
    has_grasped: Bool[Array, ""]

    @property
    def viewpoint(self) -> Viewpoint:
        return self.view * _VIEW_SCALES

    @property
    def observation(self) -> dict[str, Array]:
        return {"depths": self.depths, "view": self.view}


def as_action(grasps: Array | bool, viewpoint: Viewpoint, pose: Pose) -> Float[Array, "6"]:
    grasp = jnp.stack([pose.x, pose.y, wrap_angle(pose.theta)]) / _GRASP_SCALES
    trigger = jnp.where(grasps, 1.0, -1.0)[None]
    return jnp.concatenate([trigger, viewpoint / _VIEW_SCALES, grasp]).clip(-1, 1)


def holds(grasp: Pose, target: Pose) -> Bool[Array, "*batch"]:
    is_near = squared_distance(grasp, target) < GRASP_DISTANCE**2
    return is_near & (jnp.abs(wrap_angle(grasp.theta - target.theta)) < GRASP_ANGLE)


class TabletopTask(Task):
    """See docs/tabletop.md."""

    model: TabletopModel
    view_cost: float

    is_heavy = True

    @property
    def observation_space(self) -> spaces.Dict:
        return spaces.Dict(
            depths=spaces.Box(0, FARTHEST, (PIXELS, PIXELS)), view=spaces.Box(-1, 1, (2,))
        )

    @property
    def action_space(self) -> spaces.Box:
        return spaces.Box(-1, 1, (6,))

    def reset(self, key: PRNGKeyArray) -> tuple[TabletopState, dict[str, Array]]:
        scene_key, picture_key = jax.random.split(key)
        scene, view = self.model.sample_scene(scene_key), jnp.zeros(2, jnp.float32)
        depths = self.model.photograph(picture_key, scene, camera_at(view))
        state = TabletopState(scene, view, depths, Pose(*jnp.zeros(3)), jnp.array(False))
        return state, state.observation

    def step(self, key: PRNGKeyArray, state: TabletopState, action: Float[Array, "6"]) -> Outcome:
        grasps, grasp = action[0] > 0, Pose(*action[3:] * _GRASP_SCALES)
        view = jnp.where(grasps, state.view, action[1:3])
        depths = self.model.photograph(key, state.scene, camera_at(view * _VIEW_SCALES))
        after = TabletopState(state.scene, view, depths, grasp, grasps)
        outcome = jnp.where(holds(grasp, state.scene.target), GRASP_REWARD, -GRASP_REWARD)
        return Outcome(
            after, after.observation, jnp.where(grasps, outcome, -self.view_cost), grasps
        )

    def hidden(self, state: TabletopState) -> Pose:
        return state.scene.target

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        return Evidence(observation["view"] * _VIEW_SCALES, observation["depths"])

    def shifted(self, shift: str) -> Self:
        changes = {
            "shapes": {"other_share": 1.0},
            "dropout": {"dropout": 0.6},
            "clutter": {"others": min(self.model.others + 7, MOST_OTHERS)},
        }
        return self.replace(model=self.model.replace(**changes[shift]))


def make_task(options: TabletopOptions) -> TabletopTask:
    model = TabletopModel(int(options.others))
    return TabletopTask(model, int(options.horizon), float(options.view_cost))
