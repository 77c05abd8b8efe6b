"""The generative model of `tabletop`. The state that is inferred is the pose of the target.

The other things are drawn with it, but inference knows only that they keep out of its footprint.
So the likelihood takes any depth that the table and the target do not explain as coming from
something unknown, unless it lies within that footprint or behind the target. With nothing else on
the table, it is the density of the readings.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from ..blocks import Camera, orbit_camera
from ..model import Evidence, WorldModel
from ..planar.geometry import Pose
from ..queries import Continuous, Query
from ..trees import concatenate, map_in_chunks, repeat, take
from ..xla import computed_once
from .forms import MUG, Form, crossing, depths_to, sample_form

PIXELS, MOST_OTHERS = 48, 18
REACH, SIDEWAYS = 0.36, 0.25
"""How far from the middle of the table a thing's axis may be, and the camera may aim, in metres."""
DISTANCE, ELEVATION, FIELD_OF_VIEW = 1.4, math.radians(20), 0.318
NEAREST, FARTHEST = 0.5, 3.0
"""Of a stray reading. Zero is no reading."""
_CROP = 24
"""Pixels a side, which hold the target from anywhere."""
_CACHED_POSES = 384
_CLEARANCE, _PLACINGS = 0.01, 32
_UNKNOWN_FIT = 0.6
"""The nats by which something unknown explains a pixel less well than a known surface does."""

Viewpoint = Float[Array, "2"]
"""The camera's bearing in radians, and how far to its right of the middle it aims, in metres."""


class Scene(NamedTuple):
    """The target comes first. A thing that is not there has no size."""

    forms: Form
    poses: Pose

    @property
    def target(self) -> Pose:
        return take(self.poses, 0)

    def depths(self, camera: Camera) -> Float[Array, "things rows columns"]:
        columns, rows = camera.pixels
        forms, poses = take(self, (slice(None), None, None))
        return depths_to(forms, poses, camera, columns, rows)


def camera_at(viewpoint: Viewpoint) -> Camera:
    bearing, sideways = viewpoint
    aim = jnp.stack([sideways * jnp.cos(bearing), sideways * jnp.sin(bearing), 0.02])
    return orbit_camera(aim, DISTANCE, bearing, ELEVATION, FIELD_OF_VIEW, PIXELS, PIXELS)


def table_depths(camera: Camera) -> Float[Array, "rows columns"]:
    return -camera.position[2] / camera.rays(*camera.pixels)[2]


def has_company(depths: Float[Array, "rows columns"]) -> Bool[Array, "rows columns"]:
    """Whether a neighbour's reading is close, as a stray's seldom is."""
    padded, side = jnp.pad(depths, 1), len(depths)
    beside = [padded[r : r + side, c : c + side] for r, c in ((0, 1), (2, 1), (1, 0), (1, 2))]
    return (depths > 0) & (jnp.abs(jnp.stack(beside) - depths) < 0.025).any(0)


def _sample_poses(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Pose:
    share, bearing, yaw = jax.random.uniform(key, (3, *shape), jnp.float32)
    radius, bearing = REACH * jnp.sqrt(share), 2 * math.pi * bearing
    return Pose(radius * jnp.cos(bearing), radius * jnp.sin(bearing), math.pi * (2 * yaw - 1))


class TabletopModel(WorldModel):
    others: int
    """How many other things are put down, if there is room."""
    other_share: float = 0.0
    """Of those, the share that are of kinds that training never sees."""
    noise: float = 0.004
    stray_share: float = 0.01
    dropout: float = 0.03
    target: Form = MUG

    def sample_prior(self, key: PRNGKeyArray, given: Viewpoint | None) -> Pose:
        return _sample_poses(key)

    def prior_log_density(self, state: Pose, given: Viewpoint | None) -> Float[Array, ""]:
        is_on = jnp.hypot(state.x, state.y) <= REACH
        return jnp.where(is_on, -math.log(2 * (math.pi * REACH) ** 2), -jnp.inf)

    def alone(self, target: Pose) -> Scene:
        return repeat(Scene(jax.tree.map(jnp.float32, self.target), target), 1)

    def sample_scene(self, key: PRNGKeyArray) -> Scene:
        """Each other thing takes the first of a few places that is free."""
        target_key, form_key, place_key = jax.random.split(key, 3)
        keys = jax.random.split(form_key, MOST_OTHERS)
        forms = jax.vmap(sample_form, (0, None))(keys, self.other_share)
        tries = _sample_poses(place_key, (MOST_OTHERS, _PLACINGS))
        first = self.alone(self.sample_prior(target_key, None))
        scene = concatenate(first, Scene(forms, jax.tree.map(lambda part: part[:, 0], tries)))
        reaches = scene.forms.reach

        def place(index: Array, carry: tuple[Pose, Array]) -> tuple[Pose, Array]:
            (poses, is_there), own = carry, take(tries, index - 1)
            gaps = jnp.hypot(own.x[:, None] - poses.x, own.y[:, None] - poses.y) - reaches
            is_free = jnp.all(gaps > reaches[index] + _CLEARANCE, 1, where=is_there)
            chosen = take(own, is_free.argmax())
            poses = jax.tree.map(lambda all_, one: all_.at[index].set(one), poses, chosen)
            return poses, is_there.at[index].set(is_free.any() & (index <= self.others))

        start = scene.poses, jnp.arange(1 + MOST_OTHERS) == 0
        poses, is_there = jax.lax.fori_loop(1, 1 + MOST_OTHERS, place, start)
        return Scene(jax.tree.map(lambda part: (part.T * is_there).T, scene.forms), poses)

    def sample_reading(self, key: PRNGKeyArray, state: Pose, given: Viewpoint) -> Array:
        """Of the target alone."""
        return self.photograph(key, self.alone(state), camera_at(given))

    def photograph(self, key: PRNGKeyArray, scene: Scene, camera: Camera) -> Array:
        noise_key, luck_key = jax.random.split(key)
        depths = jnp.minimum(scene.depths(camera).min(0), table_depths(camera))
        dropping, straying, stray = jax.random.uniform(luck_key, (3, *depths.shape))
        depths += self.noise * jax.random.normal(noise_key, depths.shape)
        depths = jnp.where(
            straying < self.stray_share, NEAREST + (FARTHEST - NEAREST) * stray, depths
        )
        return jnp.where(dropping < self.dropout, 0.0, jnp.minimum(depths, FARTHEST))

    def log_likelihood(self, state: Pose, evidence: Evidence) -> Float[Array, ""]:
        return self.log_likelihoods(repeat(state, 1), evidence)[0]

    def log_likelihoods(self, states: Pose, evidence: Evidence) -> Float[Array, " states"]:
        return self.log_ratios(states, evidence) + self.log_background(evidence)

    def log_background(self, evidence: Evidence) -> Float[Array, ""]:
        """Of the picture, if the target is nowhere in it."""
        read = jnp.log((1 - self.dropout) * self._background(evidence)[0])
        return jnp.where(evidence.reading > 0, read, jnp.log(self.dropout)).sum()

    def log_ratios(self, states: Pose, evidence: Evidence) -> Float[Array, " states"]:
        """Against that. Only the pixels round each pose can differ."""
        return map_in_chunks(lambda some: self._log_ratios(some, evidence), states, _CACHED_POSES)

    def _log_ratios(self, states: Pose, evidence: Evidence) -> Float[Array, " states"]:
        camera = camera_at(evidence.given)
        column, row, _ = camera.project([states.x, states.y, self.target.height / 2])  # type: ignore[operator]
        left, top = (
            jnp.clip(jnp.round(at - (_CROP - 1) / 2), 0, PIXELS - _CROP).astype(jnp.int32)
            for at in (column, row)
        )

        def crop(image: Array) -> Float[Array, "states crop crop"]:
            return jax.vmap(lambda *at: jax.lax.dynamic_slice(image, at, (_CROP, _CROP)))(top, left)

        layers = (evidence.reading, *self._background(evidence))
        read, background, bare = computed_once(lambda: tuple(map(crop, layers)))
        steps, poses = np.arange(_CROP, dtype=np.float32), take(states, (slice(None), None, None))
        columns, rows = left[:, None, None] + steps, top[:, None, None] + steps[:, None]
        expected = depths_to(self.target, poses, camera, columns, rows)

        passing, gap, pace = crossing(camera, camera.rays(columns, rows), poses)
        is_within = gap + pace * (read - passing) ** 2 < self.target.reach**2
        is_hit = expected < -camera.position[2] / camera.rays(columns, rows)[2]
        is_own = (read > 0) & (is_within | (is_hit & (read > passing)))
        own = jnp.where(is_hit, self._density(read - expected), bare)
        return computed_once(lambda: jnp.where(is_own, jnp.log(own / background), 0.0)).sum((1, 2))

    def _density(self, misses: ArrayLike) -> Array:
        near = jnp.exp(-0.5 * (misses / self.noise) ** 2) / (math.sqrt(2 * math.pi) * self.noise)  # type: ignore[operator]
        return (1 - self.stray_share) * near + self.stray_share / (FARTHEST - NEAREST)

    def _background(self, evidence: Evidence) -> tuple[Array, Array]:
        """Each pixel's density if unknown things may stand anywhere, and on a bare table."""
        misses = evidence.reading - table_depths(camera_at(evidence.given))
        is_raised = (misses < -3 * self.noise) & has_company(evidence.reading)
        unknown = self._density(0.0) * math.exp(-0.5 - _UNKNOWN_FIT)
        return jnp.where(is_raised, unknown, self._density(misses)), self._density(misses)

    @property
    def queries(self) -> Mapping[str, Query]:
        return {
            "place": Continuous(lambda pose: jnp.stack(pose[:2]), (0.005,) * 2, math.pi * REACH**2),
            "handle": Continuous(lambda pose: pose.theta[None], (0.1,), 2 * math.pi, (0,)),
        }
