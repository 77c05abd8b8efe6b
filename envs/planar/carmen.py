"""Laser logs in CARMEN's text form, plain or gzipped.

    FLASER n range... x y theta odom_x odom_y odom_theta timestamp host logger_timestamp
    ROBOTLASER1 type start_angle field step max_range accuracy remission_mode n range...
        m remission... laser_pose robot_pose tv rv forward side turn_axis timestamp host ...

Other lines are passed over, apart from the `PARAM`s that describe the front laser.
"""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from beliefgym.errors import InputError

from ...world_models.planar.geometry import Pose
from .scans import MAX_BEAMS, MAX_LOG_BYTES, ScanLog, assemble_log

_MAX_LINE_CHARACTERS = 40 * MAX_BEAMS
_SICK_MAX_RANGE = 80.0
"""The lasers of most such logs write 81.83 or 81.91 for no return, and the log does not say so."""
_DEGREES_A_STEP = {180: 1, 360: 0.5, 400: 0.25, 540: 0.5, 682: 360 / 1024, 768: 360 / 1024}
"""Of well-known lasers, by their steps, as CARMEN and GMapping take them."""
_MOUNT = [f"robot_frontlaser_{part}offset" for part in ("", "side_", "angular_")]


class _Scan(NamedTuple):
    line: int
    timestamp: float
    ranges: Float[np.ndarray, " beams"]
    poses: Float[np.ndarray, "2 3"]
    """The laser's pose, then the robot's."""
    geometry: tuple[float, float, float] | None = None
    """First angle, angular step and greatest range, where the line gives them."""


def read_carmen(path: Path, field_of_view: float | None = None) -> ScanLog:
    """Read the front laser's scans in file order, which is the order of travel.

    `field_of_view`, in degrees, is for FLASER lines from a laser that does not sweep 180.
    """
    scans: dict[str, list[_Scan]] = {"FLASER": [], "ROBOTLASER1": []}
    settings = {"robot_front_laser_max": _SICK_MAX_RANGE, "laser_front_laser_resolution": 0.0}
    settings |= dict.fromkeys(_MOUNT, 0.0)
    for number, words in _lines(path):
        kind = words[0].upper()
        try:
            if kind in scans:
                parse = _parse_flaser if kind == "FLASER" else _parse_robotlaser
                scans[kind].append(parse(number, words))
            elif kind == "PARAM" and len(words) > 2 and words[1].lower() in settings:
                settings[words[1].lower()] = _finite(words[2:3]).item()
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from None

    # A log with both kinds of line holds each scan twice.
    found = max(scans["ROBOTLASER1"], scans["FLASER"], key=len)
    if not found:
        raise InputError(f"{path} has no FLASER or ROBOTLASER1 line. Is it a CARMEN log?")
    beams = len(found[0].ranges)
    if odd := next((scan for scan in found if len(scan.ranges) != beams), None):
        raise InputError(
            f"{path}, line {odd.line}: {len(odd.ranges)} beams, where the first scan has {beams}."
        )

    laser, robot = (Pose(*part.T) for part in np.stack([scan.poses for scan in found], axis=1))
    if geometry := found[0].geometry:
        if field_of_view is not None:
            raise InputError(f"{path} gives its laser's angles itself. Leave out --field-of-view.")
        first_angle, step, max_range = geometry
    else:
        # An odd count reaches both ends of the sweep; an even one stops a step short.
        steps = max(beams - beams % 2, 1)
        usual = _DEGREES_A_STEP.get(steps, settings["laser_front_laser_resolution"]) * steps
        sweep = math.radians(field_of_view or usual or 180.0)
        first_angle, step = -sweep / 2, sweep / steps
        max_range = settings["robot_front_laser_max"]
        # The first pose may have been corrected by some SLAM, so the second is used if it moves.
        if np.ptp(robot, axis=1).any():
            laser = robot.compose(Pose(*(settings[name] for name in _MOUNT)))
    return assemble_log(
        path,
        timestamps=np.array([scan.timestamp for scan in found]),
        odometry=laser,
        ranges=np.stack([scan.ranges for scan in found]),
        angles=first_angle + step * np.arange(beams),
        max_range=max_range,
    )


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that has any."""
    too_long = InputError(f"{path} is over the limit of {MAX_LOG_BYTES:,} bytes of text.")
    try:
        if path.stat().st_size > MAX_LOG_BYTES:
            raise too_long
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as text:
            read = 0
            for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == _MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}, line {number}: too long to be part of a CARMEN log.")
                if (read := read + len(line)) > MAX_LOG_BYTES:
                    raise too_long
                if words := line.split():
                    yield number, words
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a gzip file that is cut off or damaged.") from None
    except OSError as error:
        raise InputError(f"Cannot read the log {path}: {error.strerror}.") from None


def _parse_flaser(line: int, words: list[str]) -> _Scan:
    ranges, rest = _counted(words[1:], at_least_after=7)
    if not len(ranges) or len(rest) > 9:
        raise ValueError(f"the line has {len(words) - 11} ranges, but says it has {len(ranges)}")
    return _Scan(line, _finite(rest[6:7]).item(), ranges, _finite(rest[:6]).reshape(2, 3))


def _parse_robotlaser(line: int, words: list[str]) -> _Scan:
    ranges, rest = _counted(words[8:], at_least_after=13)
    _, rest = _counted(rest, at_least_after=12)
    first_angle, _, step, max_range = _finite(words[2:6]).tolist()
    poses = _finite(rest[:6]).reshape(2, 3)
    return _Scan(line, _finite(rest[11:12]).item(), ranges, poses, (first_angle, step, max_range))


def _counted(words: list[str], at_least_after: int) -> tuple[np.ndarray, list[str]]:
    """The numbers of a list that begins with its length, and the words after it."""
    if not words or not words[0].isdecimal():
        raise ValueError(f"expected a count of readings, found {(words or ['nothing'])[0][:20]!r}")
    count = int(words[0])
    if count > MAX_BEAMS:
        raise ValueError(f"{count:,} beams is over the limit of {MAX_BEAMS:,}")
    if len(words) - 1 < count + at_least_after:
        raise ValueError(f"the line is cut off: it is too short for {count} readings and a pose")
    with np.errstate(over="ignore"):
        return np.array(words[1 : 1 + count], np.float32), words[1 + count :]


def _finite(words: list[str]) -> np.ndarray:
    numbers = np.array(words, float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"expected finite numbers, found {' '.join(words)[:80]!r}")
    return numbers
