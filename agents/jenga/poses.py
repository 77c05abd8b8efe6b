"""Where the blocks are: a Kalman filter over every slot, fed by render-and-compare or by poses.

Its axes are those of the first view, to the right and away, and then yaw. A picture tells only of
the one that lies across it, so the three stay independent.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models.jenga.model import (
    BUILT_PLAY,
    BUILT_SPREAD,
    BUILT_TURN,
    HAND_SPREAD,
    HAND_TURN,
    aim,
)
from ...world_models.jenga.sight import (
    FINE,
    FIRST_AZIMUTH,
    PIXEL,
    POSE_NOISE,
    coarsened,
    fine_picture,
    layer_rows,
)
from ...world_models.jenga.tower import HEIGHT, Tower, level_lie, neat_tower, open_layer
from ...world_models.xla import unbatched

_COS, _SIN = math.cos(FIRST_AZIMUTH), math.sin(FIRST_AZIMUTH)
_TO_AXES = np.array([[_COS, _SIN, 0], [-_SIN, _COS, 0], [0, 0, 1]], np.float32)
_UNITS = np.array([1e-3, 1e-3, 1e-2], np.float32)
"""In which the filter counts, so that its matrices are near one."""
_FACE_TILT, _ROCKING = 2e-3, 3e-4
"""The slope that uneven thickness gives a layer, and how much any move changes it."""
_SLIDE = np.array([6.0, 6.0, 15.0], np.float32)
"""How far what lies above may go when a pull drags it, in those units."""
_SHIFTS = np.arange(-7, 8)
"""Of a layer, in rays, that are tried against a picture."""
_PICTURE_ERROR = 0.6
"""Of a layer's place as read from a picture, in millimetres."""


class Poses(NamedTuple):
    mean: Float[Array, "3 slots"]
    covariance: Float[Array, "3 slots slots"]

    @classmethod
    def of_new_tower(cls, is_present: Bool[Array, "layers 3"]) -> "Poses":
        neat, layer = neat_tower(is_present), np.arange(is_present.size) // 3
        own, steps = np.eye(len(layer)) / 3, 1 + np.minimum(layer, layer[:, None])
        place = 1e6 * (BUILT_PLAY**2 * own + BUILT_SPREAD**2 * steps) + _bending(
            len(is_present), _FACE_TILT
        )
        covariance = np.stack([place, place, 1e4 * BUILT_TURN**2 * own])
        return cls(
            _on_axes(jnp.stack([neat.x, neat.y, neat.yaw]).reshape(3, -1)),
            jnp.asarray(covariance, float),
        )

    def tower(self, is_present: Bool[Array, "layers 3"], poses: Array | None = None) -> Tower:
        """Of even blocks, at the mean unless other `poses` are given."""
        x, y, yaw = _TO_AXES.T @ (_UNITS[:, None] * (self.mean if poses is None else poses))
        return neat_tower(is_present)._replace(
            x=x.reshape(-1, 3), y=y.reshape(-1, 3), yaw=yaw.reshape(-1, 3)
        )

    def sample(self, key: PRNGKeyArray, count: int) -> Float[Array, "count 3 slots"]:
        root = jax.vmap(unbatched(jnp.linalg.cholesky))(
            self.covariance + 1e-2 * np.eye(self.mean.shape[1])
        )
        noise = jax.random.normal(key, (*self.mean.shape, count))
        return self.mean + (root @ noise).transpose(2, 0, 1)

    def after_pull(self, slot: Int[Array, ""], load_share: Float[Array, ""]) -> "Poses":
        """`load_share` is of the weight above, as judged by the force that the pull took."""
        layers = self.mean.shape[1] // 3
        above = jnp.maximum(np.arange(3 * layers) // 3 - slot // 3, 0)
        tilt = 1e3 * HEIGHT * above * 2 * _FACE_TILT * jnp.minimum(0.2 + 4 * load_share, 1.5)
        slide = _SLIDE[:, None] * (above > 0) * jax.nn.sigmoid((load_share - 0.3) / 0.05)
        rocking = jnp.outer(tilt, tilt) + _bending(layers, _ROCKING)
        added = slide[:, None] * slide[:, :, None] + np.array([1, 1, 0])[:, None, None] * rocking
        return self._replace(covariance=self.covariance + added)

    def after_placing(self, before: Bool[Array, "layers 3"], slot: Int[Array, ""]) -> "Poses":
        """The block lands square on the layer below, so it shares that layer's doubt."""
        layer, is_new = np.arange(before.size) // 3, np.arange(before.size) == slot
        below = (layer == open_layer(before) - 1) / 3
        copy = jnp.where(is_new[:, None], below, np.eye(before.size))
        hand = (np.array([HAND_SPREAD, HAND_SPREAD, HAND_TURN]) / _UNITS) ** 2
        covariance = copy @ self.covariance @ copy.T + hand[:, None, None] * jnp.diag(is_new)
        aimed = _on_axes(aim(self.tower(before), slot % 3)[:, None])
        return Poses(jnp.where(is_new, aimed, self.mean), covariance)

    def given_poses(
        self, is_present: Bool[Array, "layers 3"], seen: Float[Array, "layers 3 3"]
    ) -> "Poses":
        which = jnp.diag(is_present.ravel()).astype(float)
        misses = _on_axes(seen.reshape(-1, 3).T) - self.mean
        variances = jnp.broadcast_to(((POSE_NOISE / _UNITS) ** 2)[:, None], misses.shape)
        return Poses(*jax.vmap(_corrected, (0, 0, None, 0, 0))(*self, which, misses, variances))

    def given_picture(
        self, is_present: Bool[Array, "layers 3"], side: Array, picture: Array, blocks: int
    ) -> "Poses":
        """Draw the tower as believed, and find the sideways shift at which each layer fits best."""
        layers, axis = len(is_present), side % 2
        drawn = fine_picture(self.tower(is_present), level_lie(layers), side, blocks)[
            ..., 0
        ].astype(float)
        errors = jnp.stack(
            [
                ((coarsened(jnp.roll(drawn, shift, 1)) - picture[..., 0]) ** 2).sum(1)
                for shift in _SHIFTS
            ]
        )
        rows = np.abs(np.arange(len(picture))[:, None] - layer_rows(layers)) < 0.4 * HEIGHT / PIXEL
        by_layer = errors @ rows.astype(np.float32)

        # An edge that is out of place costs in proportion to the distance, so the fit is a V.
        best = jnp.clip(by_layer.argmin(0), 1, len(_SHIFTS) - 2)
        left, middle, right = jnp.take_along_axis(by_layer, best + np.arange(-1, 2)[:, None], 0)
        between = jnp.clip((left - right) / (2 * (jnp.maximum(left, right) - middle) + 1e-3), -1, 1)
        shift = (_SHIFTS[0] + best + between) * (1e3 * PIXEL / FINE) * jnp.where(side < 2, 1, -1)

        shares = is_present / is_present.sum(1, keepdims=True).clip(1)
        which = (shares * np.eye(layers)[..., None]).reshape(layers, -1)
        variances = _PICTURE_ERROR**2 + (0.15 * shift) ** 2
        corrected = _corrected(self.mean[axis], self.covariance[axis], which, shift, variances)
        return Poses(*(old.at[axis].set(new) for old, new in zip(self, corrected, strict=True)))


def _on_axes(poses: Float[Array, "3 slots"]) -> Float[Array, "3 slots"]:
    return jnp.matmul(_TO_AXES, poses) / _UNITS[:, None]


def _bending(layers: int, tilt: float) -> Float[np.ndarray, "slots slots"]:
    """The covariance of places, in mm², if each layer tilts what is above it at random."""
    levers = 1e3 * HEIGHT * np.maximum(np.arange(3 * layers)[:, None] // 3 - np.arange(layers), 0)
    return tilt**2 * levers @ levers.T


def _corrected(
    mean: Array, covariance: Array, which: Array, misses: Array, variances: Array
) -> tuple[Array, Array]:
    """Kalman's update, for readings of `which @ mean` that came out greater by `misses`."""
    shared = which @ covariance
    solve = unbatched(lambda a, b: jax.scipy.linalg.solve(a, b, assume_a="pos"))
    gain = solve(shared @ which.T + jnp.diag(variances), shared).T
    narrowed = covariance - gain @ shared
    return mean + gain @ misses, (narrowed + narrowed.T) / 2
