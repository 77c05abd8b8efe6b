"""Laser scans and odometry from ROS 1 and ROS 2 bags, read with `rosbags`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from beliefgym.errors import InputError, require_choice

from ...world_models.planar.geometry import Pose, wrap_angle
from .scans import MAX_BEAMS, ScanLog, assemble_log

MAX_READINGS = 500_000_000
_SCAN, _ODOMETRY = "sensor_msgs/msg/LaserScan", "nav_msgs/msg/Odometry"
_TRANSFORMS = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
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
            odometry[_name(message.child_frame_id)].append(
                _link(message, pose.position, pose.orientation)
            )
        else:
            for each in message.transforms:
                link = _link(each, each.transform.translation, each.transform.rotation)
                links[_name(each.child_frame_id)].append(link)

    if not scans:
        raise InputError(f"{path} has no LaserScan message.")
    if odd := next(
        (index for index, scan in enumerate(scans) if scan.geometry != scans[0].geometry), 0
    ):
        raise InputError(f"{path}: scan {odd + 1} has other angles than the first.")
    in_odom = {frame: seen for frame, seen in links.items() if seen[0].parent.endswith("odom")}
    if not (tracks := odometry or in_odom):
        raise InputError(
            f"{path} has no odometry: no Odometry message and no transform from `odom`."
        )
    base, track = next(iter(tracks.items()))

    times = np.array([scan.time for scan in scans])
    position, rotation = _mount(
        path, links, base or next(iter(in_odom), "base_link"), scans[0].frame
    )
    (ahead_x, ahead_y, _), _, (_, _, up) = rotation.as_matrix().T
    if abs(up) < np.cos(_MAX_TILT):
        raise InputError(
            f"{path}: the laser {scans[0].frame!r} is tilted, and must be about level."
        )
    laser = _poses_at(path, track, times).compose(
        Pose(position[0], position[1], np.arctan2(ahead_y, ahead_x))
    )
    first_angle, step, beams = scans[0].geometry
    # Seen from above, a laser that hangs upside down sweeps the other way.
    angles = np.sign(up) * (first_angle + step * np.arange(beams))
    return assemble_log(
        path, times, laser, np.stack([scan.ranges for scan in scans]), angles, np.inf
    )


def _messages(path: Path, topic: str | None) -> Iterator[tuple[str, Any]]:
    """The type and content of the chosen scans, the odometry and the transforms."""
    try:
        from apsw import Error as SqliteError
        from rosbags.highlevel import AnyReader, AnyReaderError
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
            # The plainest name is usually the wheels', as in /odom beside /odom/visual.
            wanted = {*lasers, *wheels[:1]}
            chosen = [c for c in bag.connections if c.topic in wanted or c.msgtype in _TRANSFORMS]
            for connection, _, raw in bag.messages(chosen) if lasers else ():
                yield connection.msgtype, bag.deserialize(raw, connection.msgtype)
    except (AnyReaderError, SqliteError, OSError) as error:
        raise InputError(f"Cannot read the bag {path}, which may be cut off: {error}") from None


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


def _link(message: Any, at: Any, turn: Any) -> _Link:
    parent = _name(message.header.frame_id)
    return _Link(_seconds(message), parent, (at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w))


def _rotations(path: Path, links: list[_Link]) -> Rotation:
    numbers = np.array([(*link.position, *link.quaternion) for link in links])
    if not (np.isfinite(numbers).all() and numbers[:, 3:].any(1).all()):
        raise InputError(
            f"{path}: a pose in the frame {links[0].parent!r} is NaN or has no rotation."
        )
    return Rotation.from_quat(numbers[:, 3:])


def _mount(
    path: Path, links: dict[str, list[_Link]], base: str, laser: str
) -> tuple[Float[np.ndarray, "3"], Rotation]:
    """The laser's position and rotation on the robot: none, if no transform names it."""
    position, rotation, frame = np.zeros(3), Rotation.identity(), laser
    for _ in range(len(links)):
        if frame == base or frame not in links:
            break
        link, turn = links[frame][0], _rotations(path, links[frame][:1])[0]
        position, rotation, frame = (
            turn.apply(position) + link.position,
            turn * rotation,
            link.parent,
        )
    if frame != base and laser in links:
        raise InputError(
            f"{path}: no chain of transforms leads from {base!r} to the laser {laser!r}."
        )
    return position, rotation


def _poses_at(path: Path, track: list[_Link], times: Float[np.ndarray, " scans"]) -> Pose:
    track = sorted(track)
    known = np.array([link.time for link in track])
    if np.mean((times > known[0] - 1) & (times < known[-1] + 1)) < 0.5:
        raise InputError(
            f"{path}: odometry is stamped {known[0]:.1f} to {known[-1]:.1f} s, but scans "
            f"{times.min():.1f} to {times.max():.1f} s. They must share a clock."
        )
    x, y, _ = np.transpose([link.position for link in track])
    ahead = _rotations(path, track).apply([1.0, 0.0, 0.0])
    heading = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    return Pose(
        np.interp(times, known, x),
        np.interp(times, known, y),
        wrap_angle(np.interp(times, known, heading)),
    )
