"""A depth camera's height and tilt over a floor or a table, from frame to frame."""

import math
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray
from scipy.ndimage import uniform_filter
from scipy.special import logit

from ..inference import Particles, Sampler
from ..model import Evidence
from ..noise import make_key
from .frames import Frame
from .planes import MOST_PLANES, Noise, Plane, find_planes, noise_of
from .upright import Directions, FromDirections, UprightModel

_PIXELS, _PARTICLES = 4800, 4096
_PARALLEL = math.cos(math.radians(12))
_ONE_SIGMA, _SURE = 0.683, 0.6
_PULL, _TURN = 4.0, 0.6
_KEPT, _SAME_DISTANCE = 0.998, 0.15
"""The share of a verdict that lasts a frame, and the share by which its plane may have moved."""
_USUAL_HEIGHT, _HEIGHT_SPREAD, _HEIGHT_STEP = 1.2, 0.7, 0.15
"""Metres: before any level surface is seen, and between two frames."""


class Level(NamedTuple):
    """Each spread is the distance from the estimate that holds 68% of the posterior."""

    height: float
    """Metres above the supporting plane. If none is in view, the last that was known."""
    up: Float[np.ndarray, "3"]
    height_spread: float
    up_spread: float
    """Radians."""
    support_chance: float
    """The probability that the supporting plane is in view."""
    ceiling: float
    """Metres above the camera, or NaN."""
    noise: float
    """The standard deviation of a depth on the support, in metres, or NaN."""
    outlier_share: float
    """Of the readings in the midst of the support, or NaN."""
    is_explained: Bool[np.ndarray, "rows columns"]
    """By the support or the ceiling."""

    @property
    def has_support(self) -> bool:
        return self.support_chance > _SURE


@jax.jit
def _posterior(key: PRNGKeyArray, turn: int, seen: Directions) -> Particles:
    sampler = Sampler(FromDirections(), _PARTICLES, resample_below=0.0)
    return sampler.run(UprightModel(), jax.random.fold_in(key, turn), None, Evidence(None, seen))[0]


class Leveller:
    """Call `see` on each frame in turn."""

    def __init__(self, seed: int = 0) -> None:
        self._key, self._rng, self._frames = make_key(seed), np.random.default_rng(seed), 0
        self._verdicts: list[tuple[Plane, float]] = []
        """The last frame's planes, each with the log-odds that it is level."""
        self._up = np.zeros(3)
        self._height, self._height_spread = _USUAL_HEIGHT, _HEIGHT_SPREAD

    def planes_in(self, frame: Frame) -> tuple[Noise, list[Plane]]:
        """The costly half of `see`, which another thread may do a frame ahead."""
        noise = noise_of(few := frame.thinned(_PIXELS))
        return noise, find_planes(few, noise, self._rng)

    def see(self, frame: Frame, found: tuple[Noise, list[Plane]] | None = None) -> Level:
        few, (noise, planes) = frame.thinned(_PIXELS), found or self.planes_in(frame)
        belief = _posterior(self._key, self._frames, _directions(planes))
        ups, log_weights = jax.device_get(belief)
        self._frames += 1

        # Even frames that are a second apart are seldom a right angle apart.
        nearness = 1 + _PULL * np.exp((ups @ self._up - 1) / _TURN**2) * self._up.any()
        weights = np.exp(log_weights, dtype=float) * nearness
        weights = self._remembering(ups, weights / weights.sum(), planes)
        up = self._up = _best_up(ups, weights, planes)
        spread = np.quantile(
            np.arccos((ups @ up).clip(-1, 1)), _ONE_SIGMA, weights=weights, method="inverted_cdf"
        )
        below = [plane for plane in planes if plane.normal @ up > _PARALLEL]
        above = [plane for plane in planes if plane.normal @ up < -_PARALLEL][:1]
        # A table does not give way to the floor beside it until that is much the larger.
        below = sorted(below, key=lambda plane: -plane.share * (1 + 2 * self._is_last(plane)))[:1]
        chance = sum(weights @ (ups @ plane.normal > _PARALLEL) for plane in below)

        is_explained, quality = np.zeros(frame.depths.shape, bool), (math.nan, math.nan)
        for plane in (*below, *above):
            is_explained |= plane.explains(frame, noise)
        self._height_spread = min(math.hypot(self._height_spread, _HEIGHT_STEP), _HEIGHT_SPREAD)
        for support in below:
            self._height = support.distance
            if chance > _ONE_SIGMA:
                middle = np.median(few.depths[support.explains(few, noise)])
                self._height_spread = float(spread * middle)
            quality = _quality(few, support, support.explains(few, noise))
        ceiling = above[0].distance if above else math.nan
        spreads = self._height_spread, float(spread)
        return Level(self._height, up, *spreads, float(chance), ceiling, *quality, is_explained)

    def _remembering(self, ups: np.ndarray, weights: np.ndarray, planes: list[Plane]) -> np.ndarray:
        """The largest plane keeps the surest verdict that it has had while it stayed in view.

        A second look at a plane is no new evidence. To multiply, as a filter would, turns any wall
        into a floor in a few frames.
        """

        def log_odds(plane: Plane) -> float:
            return logit(np.clip(weights @ (ups @ plane.normal > _PARALLEL), 1e-4, 1 - 1e-4))

        for plane in planes[:1]:
            now = log_odds(plane)
            earlier = [
                _KEPT * odds
                for last, odds in self._verdicts
                if plane.normal @ last.normal > _PARALLEL
                and abs(math.log(plane.distance / last.distance)) < _SAME_DISTANCE
            ]
            gain = max([now, *earlier], key=abs) - now
            weights = weights * np.exp(gain * (ups @ plane.normal > _PARALLEL))
            weights /= weights.sum()
        self._verdicts = [(plane, log_odds(plane)) for plane in planes]
        return weights

    def _is_last(self, plane: Plane) -> bool:
        return self._frames > 1 and abs(plane.distance - self._height) < _HEIGHT_STEP


def _directions(planes: list[Plane]) -> Directions:
    leaders: list[Plane] = []
    for plane in planes:
        # A small plane at a slight slope to a large one is something that lies on it.
        parallel = _PARALLEL if plane.share > 0.05 else math.cos(math.radians(35))
        if all(abs(plane.normal @ other.normal) < parallel for other in leaders):
            leaders.append(plane)
    rows = np.tile(np.array([0, 0, -1, 0.1, 0, 1, 0], np.float32), (MOST_PLANES, 1))
    for row, leader in zip(rows, leaders, strict=False):
        is_opposed = any(leader.normal @ plane.normal < -_PARALLEL for plane in planes)
        nearest = min(
            plane.distance for plane in planes if leader.normal @ plane.normal > _PARALLEL
        )
        row[:] = *leader.normal, leader.doubt, leader.share, nearest, is_opposed
    return Directions(rows[:, :3], *rows[:, 3:].T)  # type: ignore[arg-type]


def _best_up(ups: np.ndarray, weights: np.ndarray, planes: list[Plane]) -> Float[np.ndarray, "3"]:
    """The mean if a plane is probably level, or else that of the cases in which none is."""
    normals = np.reshape([sign * plane.normal for plane in planes for sign in (1, -1)], (-1, 3))
    is_level = normals @ ups.T > _PARALLEL
    chances = is_level @ weights
    is_counted = is_level[chances.argmax()] if chances.max(initial=0) > _SURE else ~is_level.any(0)
    # Two planes may each be level, and leave nothing to the case that neither is.
    if weights @ is_counted < 0.05:
        is_counted = is_level[chances.argmax()]
    mean = (weights * is_counted) @ ups.astype(float)
    return mean / np.linalg.norm(mean)


def _quality(frame: Frame, plane: Plane, is_on: np.ndarray) -> tuple[float, float]:
    """Noise and outliers, among the pixels most of whose neighbours are on the plane."""
    is_read = np.isfinite(frame.depths)
    on, read = (9 * uniform_filter(mask.astype(float), 3) - mask for mask in (is_on, is_read))
    is_amid = is_read & (on > np.maximum(0.7 * read, 2.5))
    if not (is_amid & is_on).any():
        return math.nan, math.nan
    misses = frame.depths[is_amid & is_on] - 1 / plane.inverse_depths(frame)[is_amid & is_on]
    return 1.4826 * float(np.median(np.abs(misses))), 1 - float(is_on[is_amid].mean())
