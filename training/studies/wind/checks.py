"""Telling from a log's own numbers that it is in the wrong units or frames."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from beliefgym.errors import InputError

from ....world_models.blocks.boxes import GRAVITY
from .flights import Log

_LONGEST_STEP, _FASTEST, _LONGEST_FLIGHT = 2.0, 150.0, 86_400
_CLEAR_CHANGE = 0.3
"""Velocity that changes by less than this a second, in m/s, cannot be checked against the force."""
_FRAMES = "The quaternion must turn forward-left-up into east-north-up."


def check_log(log: Log) -> None:
    for find in _problem_with_sizes, _problem_with_motion, _problem_with_climb, _problem_with_drag:
        if problem := find(log):
            raise InputError(f"In {log.name}, {problem}")


def _problem_with_sizes(log: Log) -> str | None:
    step, span = np.median(np.diff(log.time)), log.time[-1] - log.time[0]
    if step > _LONGEST_STEP:
        return f"rows are {step:g} apart in time. It must be in seconds, and at most 2 s a row."
    if span > _LONGEST_FLIGHT:
        return f"time spans {span:g} seconds, which is over the limit of a day."
    lengths = np.linalg.norm(np.clip(log.quaternions, -1e9, 1e9), axis=1)
    if (is_wrong := np.abs(lengths - 1) > 0.1).any():
        return f"qw, qx, qy, qz at time {log.time[is_wrong][0]:g} is no unit quaternion."
    if np.abs(log.force).max() > 1e3 * GRAVITY or not 0.7 < _size(log.force) / GRAVITY < 1.5:
        return (
            f"ax, ay, az is about {_size(log.force):.3g} in size, or has wild values. It must be "
            "specific force in m/s², gravity included: 9.8 at rest, where in g it would be 1."
        )
    if np.median(log.force[:, 2]) < 0.6 * GRAVITY:
        return f"az is about {np.median(log.force[:, 2]):.1f}. The body's z must point up."
    if np.median(log.attitude.apply(log.force)[:, 2]) < 0.6 * GRAVITY:
        return f"the drone is mostly not upright. {_FRAMES} Is qw really the scalar part?"
    if np.abs(log.velocity).max() > _FASTEST:
        return f"the velocity reaches {np.abs(log.velocity).max():.0f}. It must be in m/s."
    if log.mass is not None and not ((log.mass > 0) & (log.mass < 1e5)).all():
        return "mass must be a positive number of kilograms."
    return None


def _size(vectors: Float[np.ndarray, "rows 3"]) -> float:
    return float(np.median(np.linalg.norm(np.clip(vectors, -1e9, 1e9), axis=1)))


def _problem_with_motion(log: Log) -> str | None:
    """The force, turned into the world's frame, must add up to the changes in velocity."""
    seen, felt = _changes(log, log.velocity, log.attitude)
    if len(seen) < 5 or min(_spread(seen), 3 * _spread(felt)) < _CLEAR_CHANGE:
        return _problem_with_scale(seen, felt)
    if (misfit := _misfit(seen, felt)) < 0.45:
        return None
    guesses = {
        "vx, vy, vz seem to be in the body's frame. They must be east, north and up.": _changes(
            log, log.attitude.apply(log.velocity), log.attitude
        ),
        "vx and vy seem to be north and east. They must be east and north.": (seen[:, ::-1], felt),
        f"the quaternion seems to be inverted. {_FRAMES}": _changes(
            log, log.velocity, log.attitude.inv()
        ),
    }
    guess = min(guesses, key=lambda words: _misfit(*guesses[words]))
    if _misfit(*guesses[guess]) < 0.6 * misfit:
        return guess
    unexplained = f"the velocity does not follow from the force and the attitude. {_FRAMES}"
    return _problem_with_scale(seen, felt) or (unexplained if misfit > 1 else None)


def _problem_with_scale(seen: np.ndarray, felt: np.ndarray) -> str | None:
    if len(seen) < 5 or not _spread(seen) or not _spread(felt):
        return None
    ratio = _spread(seen) / _spread(felt)
    if _misfit(seen, ratio * felt) < 0.6 and not 0.6 < ratio < 1.6:
        return (
            f"the velocity changes {ratio:.3g} times as much as the force would make it. "
            "Velocity must be in m/s, and time in seconds."
        )
    return None


def _problem_with_climb(log: Log) -> str | None:
    seen, felt = _changes(log, log.velocity, log.attitude, axes=[2])
    if len(seen) >= 5 and _spread(seen) > _CLEAR_CHANGE / 3 and _misfit(seen, -felt) < 0.6:
        return "vz seems to be positive downwards. It must be positive upwards."
    return None


def _changes(
    log: Log, velocity: np.ndarray, attitude: Rotation, axes: Sequence[int] = (0, 1)
) -> tuple[np.ndarray, np.ndarray]:
    """The change in velocity from second to second: as logged, and as felt."""
    acceleration = attitude.apply(log.force) - [0, 0, GRAVITY]
    felt = cumulative_trapezoid(acceleration, log.time, axis=0, initial=0)
    seconds, means = log.by_second(np.hstack([velocity[:, axes], felt[:, axes]]))
    changes = np.diff(means, axis=0)[np.diff(seconds) <= _LONGEST_STEP]
    seen, felt = np.split(changes - changes.sum(0) / max(len(changes), 1), 2, axis=1)
    return seen, felt


def _spread(changes: np.ndarray) -> float:
    return float(np.sqrt(np.mean(changes**2)))


def _misfit(seen: np.ndarray, felt: np.ndarray) -> float:
    return _spread(seen - felt) / max(_spread(seen), 1e-9)


def _problem_with_drag(log: Log) -> str | None:
    """Sideways force must oppose motion, in each direction in which the speed clearly varies."""
    in_body = log.attitude.inv().apply(log.velocity)
    _, means = log.by_second(np.hstack([in_body[:, :2], log.force[:, :2]]), log.is_airborne())
    if len(means) < 30:
        return None
    covariance = np.cov(means.T)
    variances, directions = np.linalg.eigh(covariance[:2, :2])
    for variance, direction in zip(variances, directions.T, strict=True):
        answer = covariance[2:, :2] @ direction
        is_clear = variance > 1 and answer @ answer > 0.4 * variance * np.trace(covariance[2:, 2:])
        if is_clear and -answer @ direction < 0.5 * np.linalg.norm(answer):
            return (
                "ax and ay do not oppose the motion, as drag must. They must be forward and left."
            )
    return None
