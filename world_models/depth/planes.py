"""The few large planes in a depth frame, and the sensor's noise.

Across a plane, inverse depth is linear in the ray, so planes are fitted to that.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from .frames import Frame

MOST_PLANES = 8
_TRIES, _REFITS = 400, 3
_LEAST_SHARE, _LEAST_PIXELS = 0.012, 12
_LEAST_NOISE = 0.0015
"""In inverse metres. Readings that come in steps would otherwise seem to have none."""
_WARP = 0.003
"""The share of its range by which a real sensor bends a plane."""
_FITTED, _EXPLAINED = 1.3, 2.5
"""How many times the noise and the warp together a pixel may lie from its plane. The first is
narrow, so that a sharp plane beats a slanting one that passes through much clutter."""
_LOWER_QUARTILE = 0.3186
"""Of the size of a standard normal number."""


class Noise(NamedTuple):
    """The standard deviation of inverse depth, at a few inverse depths."""

    inverse_depths: Float[np.ndarray, " knots"]
    levels: Float[np.ndarray, " knots"]

    def at(self, inverse_depths: np.ndarray) -> np.ndarray:
        return np.interp(inverse_depths, *self).astype(np.float32)


class Plane(NamedTuple):
    slopes: Float[np.ndarray, "3"]
    """Their product with a ray is the inverse depth."""
    share: float
    """Of the frame's readings."""
    doubt: float
    """Radians by which the normal may be out."""

    @property
    def distance(self) -> float:
        return float(1 / np.linalg.norm(self.slopes))

    @property
    def normal(self) -> Float[np.ndarray, "3"]:
        """Towards the camera."""
        return -self.slopes * self.distance

    def inverse_depths(self, frame: Frame) -> Float[np.ndarray, "rows columns"]:
        (right, down), slopes = frame.slants(), self.slopes.astype(np.float32)
        return slopes[0] * right + (slopes[1] * down + slopes[2])

    def explains(self, frame: Frame, noise: Noise) -> Bool[np.ndarray, "rows columns"]:
        expected = self.inverse_depths(frame)
        bands = _EXPLAINED * (noise.at(expected[:, ::8]) + _WARP / self.distance)
        return np.abs(1 / frame.depths - expected) < bands.repeat(8, 1)[:, : expected.shape[1]]


def noise_of(frame: Frame) -> Noise:
    """From how three pixels in a row bend, which on a plane is by noise alone."""
    inverse = 1 / frame.depths
    bends = np.abs(np.diff(inverse, 2, axis=1)).ravel() / np.sqrt(6)
    middles, bends = inverse[:, 1:-1].ravel()[np.isfinite(bends)], bends[np.isfinite(bends)]
    if len(bends) < 4 * _LEAST_PIXELS:
        return Noise(np.ones(1), np.full(1, _LEAST_NOISE))
    parts = np.array_split(np.argsort(middles), 4)
    levels = [np.quantile(bends[part], 0.25) / _LOWER_QUARTILE for part in parts]
    knots = [middles[part[len(part) // 2]] for part in parts]
    return Noise(np.array(knots), np.maximum(levels, _LEAST_NOISE))


def find_planes(frame: Frame, noise: Noise, rng: np.random.Generator) -> list[Plane]:
    """Largest first, by RANSAC: each takes its pixels from those that the others left."""
    rays, inverse = frame.rays(), (1 / frame.depths).astype(np.float32)
    is_left, levels = np.isfinite(inverse), noise.at(inverse)
    readings = int(is_left.sum())
    least = max(_LEAST_PIXELS, _LEAST_SHARE * readings)
    if readings < least:
        return []

    def sides(slopes: Float[np.ndarray, "planes 3"]) -> tuple[np.ndarray, np.ndarray]:
        """For each plane, the pixels that are on it, and those that are just behind it."""
        misses = (slopes.astype(np.float32) @ rays.reshape(-1, 3).T).reshape(-1, *inverse.shape)
        warps = (_WARP * np.linalg.norm(slopes, axis=1)).astype(np.float32)
        misses -= inverse
        misses /= levels + warps[:, None, None]
        is_off = (misses > _FITTED) | (misses < -_FITTED)
        is_on = ~is_off & np.isfinite(inverse)
        # Its neighbours must agree, or a plane would gain pixels wherever it cuts a surface.
        is_on[:, 1:] &= ~is_off[:, :-1]
        is_on[:, :, 1:] &= ~is_off[:, :, :-1]
        return is_on, (misses > _FITTED) & (misses < 4 * _FITTED)

    tries, planes = _through_triples(rays, inverse, rng), []
    packed = np.packbits(np.reshape(sides(tries), (2, len(tries), inverse.size)), axis=-1)
    for _ in range(MOST_PLANES if len(tries) else 0):
        on, behind = np.bitwise_count(packed & np.packbits(is_left)).sum(-1, int)
        best = np.argmax(on - 0.7 * behind)
        slopes, packed[0, best], is_on = tries[best], 0, is_left
        for _ in range(_REFITS):
            is_on = sides(slopes[None])[0][0] & is_left
            weighed = rays[is_on].astype(float) / levels[is_on, None]
            slopes = np.linalg.lstsq(weighed, inverse[is_on] / levels[is_on])[0]
        is_own = is_left & Plane(slopes, 0, 0).explains(frame, noise) if is_on.any() else is_on
        if is_on.sum() < least / 2 or (count := is_own.sum()) < least:
            continue
        # Errors go together across a plane, so its narrowest extent counts, and not its pixels.
        extent = np.sqrt(max(np.linalg.eigvalsh(np.cov(rays[is_on, :2].T))[0], 1e-8))
        doubt = 0.3 * np.median(levels[is_on]) / np.linalg.norm(slopes) / extent
        planes.append(Plane(slopes, count / readings, float(min(doubt, 0.3))))
        is_left &= ~is_own
    return sorted(planes, key=lambda plane: -plane.share)


def _through_triples(
    rays: np.ndarray, inverse: np.ndarray, rng: np.random.Generator
) -> Float[np.ndarray, "tries 3"]:
    """Planes through three pixels that are near each other, so that small ones are met too."""
    first = rng.choice(np.argwhere(np.isfinite(inverse)), (3 * _TRIES, 1))
    reach = max(inverse.shape) * rng.choice([0.04, 0.08, 0.2], (3 * _TRIES, 1, 1))
    others = first + np.round(reach * rng.normal(size=(3 * _TRIES, 2, 2))).astype(int)
    triples = np.concatenate([first, others], 1).clip(0, np.subtract(inverse.shape, 1))
    corners, values = (part[triples[..., 0], triples[..., 1]] for part in (rays, inverse))
    is_sound = np.isfinite(values).all(1) & (np.abs(np.linalg.det(corners)) > 1e-6)
    return np.linalg.solve(corners[is_sound], values[is_sound, :, None])[:_TRIES, :, 0]
