"""ROS 1 and ROS 2 bags, written here with a known robot in them."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from beliefgym import InputError
from beliefgym.envs.planar.logs import read_log

RANGES = [1.0, np.inf, np.nan, 0.01, 2.0, 9.0]
ANGLES = -np.pi + np.pi / 3 * np.arange(6)


def write_bag(path, odometry="topic", roll=0.0, range_max=5.0, topics=("/scan",), clock=0):
    """A robot slides along x at 1 m/s, turning at 2 rad/s. Its laser is 0.3 m ahead facing left."""
    is_first = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_first else Stores.LATEST)
    if is_first:
        store.register(
            get_types_from_msg(
                "geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"
            )
        )

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def header(time, frame):
        stamp = make("builtin_interfaces/Time", int(time), round(time % 1 * 1e9))
        return make("std_msgs/Header", *[0][:is_first], stamp, frame)

    def placed(kind, vector, x, yaw, roll=0.0):
        quaternion = make(
            "geometry_msgs/Quaternion", *Rotation.from_euler("xz", [roll, yaw]).as_quat()
        )
        return make(f"geometry_msgs/{kind}", make(f"geometry_msgs/{vector}", x, 0, 0), quaternion)

    def transform(time, parent, child, *place):
        stamped = make(
            "geometry_msgs/TransformStamped",
            header(time, parent),
            child,
            placed("Transform", "Vector3", *place),
        )
        return make("tf2_msgs/TFMessage", [stamped])

    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
    messages = [
        ("/tf_static", transform(0, "base_link", "mast", 0.1, 0)),
        ("/tf_static", transform(0, "/mast", "laser", 0.2, np.pi / 2, roll)),
    ]
    for second in range(3):
        time = 100 + second + clock
        pose = make(
            "geometry_msgs/PoseWithCovariance",
            placed("Pose", "Point", second, 2 * second),
            np.zeros(36),
        )
        twist = make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
        if odometry == "topic":
            messages.append(
                ("/odom", make("nav_msgs/Odometry", header(time, "odom"), "base_link", pose, twist))
            )
        elif odometry == "tf":
            messages.append(("/tf", transform(time, "odom", "base_link", second, 2 * second)))
    for time in (100.5, 101.75):
        fields = (
            -np.pi,
            ANGLES[-1],
            np.pi / 3,
            0,
            0,
            0.05,
            range_max,
            np.float32(RANGES),
            np.float32([]),
        )
        messages += [
            (topic, make("sensor_msgs/LaserScan", header(time, "/laser"), *fields))
            for topic in topics
        ]

    serialize = store.serialize_ros1 if is_first else store.serialize_cdr
    with rosbag1.Writer(path) if is_first else rosbag2.Writer(path, version=9) as bag:
        kinds = {topic: message.__msgtype__ for topic, message in messages}
        connections = {
            topic: bag.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()
        }
        for order, (topic, message) in enumerate(messages):
            bag.write(connections[topic], 1 + order, serialize(message, kinds[topic]))
    return path


@pytest.mark.parametrize("odometry", ["topic", "tf"])
@pytest.mark.parametrize("name", ["first.bag", "second"])
def test_scans_get_the_lasers_pose_at_their_own_time(tmp_path, name, odometry):
    log = read_log(write_bag(tmp_path / name, odometry))
    seconds = np.array([0.5, 1.75])
    assert log.timestamps == pytest.approx(100 + seconds)
    assert log.odometry.x == pytest.approx(seconds + 0.3 * np.cos(2 * seconds))
    assert log.odometry.y == pytest.approx(0.3 * np.sin(2 * seconds))
    assert np.exp(1j * log.odometry.theta) == pytest.approx(np.exp(1j * (2 * seconds + np.pi / 2)))
    assert log.angles == pytest.approx(ANGLES, abs=1e-4)
    np.testing.assert_array_equal(log.ranges[0], [1, np.nan, np.nan, np.nan, 2, np.nan])


def test_an_upside_down_laser_sweeps_the_other_way(tmp_path):
    upright, hanging = (
        read_log(write_bag(tmp_path / f"{roll}.bag", roll=roll)) for roll in (0, np.pi)
    )
    assert hanging.angles == pytest.approx(-upright.angles)
    np.testing.assert_allclose(hanging.odometry, upright.odometry)


def test_a_range_max_of_zero_sets_no_limit(tmp_path):
    assert read_log(write_bag(tmp_path / "a.bag", range_max=0.0)).ranges[0, -1] == 9


def test_one_of_two_lasers_can_be_chosen(tmp_path):
    assert len(read_log(write_bag(tmp_path / "a.bag", topics=("/front", "/rear")), "rear")) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"odometry": None}, "no odometry"),
        ({"topics": ()}, "no LaserScan"),
        ({"topics": ("/front", "/rear")}, "Choose one with --topic"),
        ({"roll": 1.0}, "tilted"),
        ({"clock": 500}, "share a clock"),
    ],
)
def test_an_unusable_bag_is_refused_with_its_cause(tmp_path, fault, cause):
    with pytest.raises(InputError, match=cause):
        read_log(write_bag(tmp_path / "a.bag", **fault))


@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.97])
@pytest.mark.parametrize("name", ["first.bag", "second"])
def test_a_cut_off_bag_is_refused(tmp_path, name, share):
    path = write_bag(tmp_path / name)
    file = path if path.is_file() else next(path.glob("*.db3"))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        read_log(path)


@pytest.mark.parametrize("share", np.linspace(0.3, 0.8, 11))
def test_a_bag_that_is_damaged_in_the_middle_is_read_or_refused(tmp_path, share):
    content = bytearray((path := write_bag(tmp_path / "a.bag")).read_bytes())
    content[int(share * len(content)) : int(share * len(content)) + 60] = bytes(60)
    path.write_bytes(content)
    with suppress(InputError):
        assert np.isfinite(read_log(path).odometry).all()


def test_a_real_bag_without_odometry_is_refused(data, tmp_path):
    packed = data / "slam-ros-bag" / "stationary-scanner.bag.gz"
    with pytest.raises(InputError, match="Unzip"):
        read_log(packed)
    (tmp_path / "a.bag").write_bytes(gzip.decompress(packed.read_bytes()))
    with pytest.raises(InputError, match="no odometry"):
        read_log(tmp_path / "a.bag")
