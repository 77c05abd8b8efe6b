"""Laser scans and odometry from ROS 1 and ROS 2 bags, read with `rosbags`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from posixpath import commonpath
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from beliefgym.errors import InputError, require_choice

from ...world_models.planar.geometry import Pose, wrap_angle
from .scans import MAX_BEAMS, ScanLog, assemble_log

MAX_READINGS, MAX_POSES = 500_000_000, 10_000_000
_SCAN, _ODOMETRY = "sensor_msgs/msg/LaserScan", "nav_msgs/msg/Odometry"
_TRANSFORMS = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_ODOMETRY_GAP = 0.5
"""Seconds by which a scan may come before the first odometry, or after the last."""
_MAX_TILT = np.radians(20)


class _Link(NamedTuple):
    """Where a frame lies in its parent at some time."""

    time: float
    parent: str
    position: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]


class _Scan(NamedTuple):
    time: float
    frame: str
    geometry: tuple[float, float, int]
    """First angle, angular step and number of beams."""
    ranges: Float[np.ndarray, " beams"]

    def at(self, angles: Float[np.ndarray, " wanted"]) -> Float[np.ndarray, " wanted"]:
        first, step, beams = self.geometry
        nearest = np.nan_to_num(np.rint((angles - first) / (step or np.nan)), nan=-1)
        return np.append(self.ranges, np.float32("nan"))[nearest.clip(-1, beams).astype(int)]


def read_bag(path: Path, topic: str | None = None) -> ScanLog:
    """Read the scans of `topic`, which need be named only if the bag has several lasers.

    Odometry comes from a `nav_msgs/Odometry` topic, or else from transforms of the frame `odom`.
    """
    scans: list[_Scan] = []
    odometry: dict[str, list[_Link]] = defaultdict(list)
    links: dict[str, list[_Link]] = defaultdict(list)
    for kind, message in _messages(path, topic):
        if kind == _SCAN:
            scans.append(_scan(message))
            if len(message.ranges) > MAX_BEAMS or len(scans) * len(message.ranges) > MAX_READINGS:
                limits = f"{MAX_BEAMS:,} beams or {MAX_READINGS:,} readings"
                raise InputError(f"{path} is over the limit of {limits}.")
        elif kind == _ODOMETRY:
            pose = message.pose.pose
            odometry[_name(message.child_frame_id)] += _link(
                message, pose.position, pose.orientation
            )
        else:
            for each in message.transforms:
                link = _link(each, each.transform.translation, each.transform.rotation)
                seen = links[_name(each.child_frame_id)]
                # Of a mount, as in tf2, only the latest counts.
                if link and "odom" not in link[0].parent:
                    seen.clear()
                seen += link
        if sum(map(len, (*odometry.values(), *links.values()))) > MAX_POSES:
            raise InputError(f"{path} is over the limit of {MAX_POSES:,} poses.")

    if not (scans := [scan for scan in scans if len(scan.ranges)]):
        raise InputError(f"{path} has no LaserScan message.")
    links = {frame: seen for frame, seen in links.items() if seen}
    # The laser's own ancestors come first, since a bag may hold several robots.
    frames = [frame for frame in (*_ancestry(links, scans[0].frame), *links) if frame in links]
    in_odom = {frame: links[frame] for frame in frames if "odom" in links[frame][0].parent}
    if not (tracks := {frame: seen for frame, seen in odometry.items() if seen} or in_odom):
        raise InputError(
            f"{path} has no odometry: no Odometry message and no transform from `odom`."
        )
    base, track = next(iter(tracks.items()))

    scans = _during(path, scans, track := sorted(track))
    times = np.array([scan.time for scan in scans])
    position, rotation = _mount(
        path, links, base or next(iter(in_odom), "base_link"), scans[0].frame
    )
    (ahead_x, ahead_y, _), _, (_, _, up) = rotation.as_matrix().T
    if abs(up) < np.cos(_MAX_TILT):
        raise InputError(
            f"{path}: the laser {scans[0].frame!r} is tilted, and must be about level."
        )
    laser = _poses_at(track, times).compose(
        Pose(position[0], position[1], np.arctan2(ahead_y, ahead_x))
    )
    # Some spinning lasers give a few beams more or fewer at each turn.
    first_angle, step, beams = Counter(scan.geometry for scan in scans).most_common(1)[0][0]
    angles = first_angle + step * np.arange(beams)
    ranges = np.stack([scan.at(angles) for scan in scans])
    # Seen from above, a laser that hangs upside down sweeps the other way.
    return assemble_log(path, times, laser, ranges, np.sign(up) * angles, np.inf)


def _messages(path: Path, topic: str | None) -> Iterator[tuple[str, Any]]:
    """The type and content of the chosen scans, the odometry and the transforms."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError("Reading a ROS bag needs `pip install rosbags`.") from None

    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            lasers, wheels = (
                sorted({each.topic for each in bag.connections if each.msgtype == kind}, key=len)
                for kind in (_SCAN, _ODOMETRY)
            )
            if topic is not None:
                require_choice(
                    "scan topic", topic := "/" + _name(topic), ["/" + _name(t) for t in lasers]
                )
                lasers = [name for name in lasers if _name(name) == _name(topic)]
            elif len(lasers) > 1:
                raise InputError(
                    f"{path} has scans on {', '.join(lasers)}. Choose one with --topic."
                )
            wanted = {*lasers, *sorted(wheels, key=lambda name: _unlikeness(name, lasers))[:1]}
            chosen = [c for c in bag.connections if c.topic in wanted or c.msgtype in _TRANSFORMS]
            for connection, _, raw in bag.messages(chosen) if lasers else ():
                yield connection.msgtype, bag.deserialize(raw, connection.msgtype)
    except InputError:
        raise
    except Exception as error:  # each kind of storage and of compression has errors of its own
        cause = f"which may be cut off or damaged: {error}"
        raise InputError(f"Cannot read the bag {path}, {cause}") from None


def _unlikeness(topic: str, lasers: list[str]) -> tuple[int, bool, int, str]:
    """The wheels' topic is beside the laser's, and plainly named: /odom, not /odom/visual."""
    shared = commonpath([_name(each) for each in (topic, *lasers)])
    return -len(shared), "odom" not in topic, len(topic), topic


def _name(frame: str) -> str:
    return frame.removeprefix("/")


def _seconds(message: Any) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


def _scan(message: Any) -> _Scan:
    ranges = message.ranges
    # Some drivers leave range_max at zero, which can only mean that they did not fill it in.
    is_valid = (ranges >= message.range_min) & (ranges < (message.range_max or np.inf))
    geometry = round(message.angle_min, 4), round(message.angle_increment, 7), len(ranges)
    return _Scan(
        _seconds(message),
        _name(message.header.frame_id),
        geometry,
        np.where(is_valid, ranges, np.nan),
    )


def _link(message: Any, at: Any, turn: Any) -> list[_Link]:
    """None, as in tf2, for a pose that is NaN or has no rotation."""
    position, quaternion = (at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w)
    is_sound = math.isfinite(sum(position + quaternion)) and math.hypot(*quaternion) > 1e-6
    return [
        _Link(_seconds(message), _name(message.header.frame_id), position, quaternion)
    ] * is_sound


def _ancestry(links: dict[str, list[_Link]], frame: str) -> dict[str, tuple[np.ndarray, Rotation]]:
    """A frame's position and rotation in itself, and in each frame above it."""
    position, rotation, found = np.zeros(3), Rotation.identity(), {}
    while frame not in found:
        found[frame] = position, rotation
        if frame in links:
            _, frame, offset, quaternion = links[frame][-1]
            turn = Rotation.from_quat(quaternion)
            position, rotation = turn.apply(position) + offset, turn * rotation
    return found


def _mount(
    path: Path, links: dict[str, list[_Link]], base: str, laser: str
) -> tuple[Float[np.ndarray, "3"], Rotation]:
    """The laser's position and rotation on the robot: none, if no transform names it."""
    of_laser, of_base = _ancestry(links, laser), _ancestry(links, base)
    for shared in (frame for frame in of_laser if frame in of_base):
        (position, rotation), (origin, turn) = of_laser[shared], of_base[shared]
        return turn.inv().apply(position - origin), turn.inv() * rotation
    if laser in links:
        raise InputError(
            f"{path}: no chain of transforms leads from {base!r} to the laser {laser!r}."
        )
    return of_laser[laser]


def _during(path: Path, scans: list[_Scan], track: list[_Link]) -> list[_Scan]:
    """The scans for which there is odometry."""
    first, last = track[0].time, track[-1].time
    kept = [scan for scan in scans if first - _ODOMETRY_GAP < scan.time < last + _ODOMETRY_GAP]
    if len(kept) < len(scans) / 2:
        raise InputError(
            f"{path}: odometry is stamped {first:.1f} to {last:.1f} s, but scans "
            f"{scans[0].time:.1f} to {scans[-1].time:.1f} s. They must share a clock."
        )
    return kept


def _poses_at(track: list[_Link], times: Float[np.ndarray, " scans"]) -> Pose:
    x, y, _ = np.transpose([link.position for link in track])
    ahead = Rotation.from_quat([link.quaternion for link in track]).apply([1.0, 0.0, 0.0])
    heading = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    known = [link.time for link in track]
    x, y, heading = (np.interp(times, known, part) for part in (x, y, heading))
    return Pose(x, y, wrap_angle(heading))
