"""Logs and maps as people really save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from beliefgym import InputError
from beliefgym.envs.planar import carmen
from beliefgym.envs.planar.carmen import read_carmen
from beliefgym.envs.planar.rosmap import read_map, write_map
from beliefgym.world_models.planar.geometry import Pose
from beliefgym.world_models.planar.plan import FREE, OCCUPIED, UNKNOWN, FloorPlan

LOG = """# a comment
PARAM robot_front_laser_max 50.0 nohost 0
ODOM 0 0 0 0 0 0 1.0 host 1.0
FLASER 4 1.5 2.5 81.83 0 9 9 9 1.0 2.0 0.5 976052890.244111 host 0.0
FLASER 4 1.25 nan 60 3 9 9 9 1.5 2.0 1.0 976052889.000001 host 0.1
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="file"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        LOG,
        gzip.compress(LOG.encode()),
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        LOG.replace("\n", "\n\n  \n").replace(" ", "\t "),
        LOG.lower().rstrip(),
        "\ufeff" + LOG.removeprefix("# a comment\n"),
        "Büro, 2nd floor\n".encode("latin-1") + LOG.encode(),
        LOG.replace(" host 0.0", "").replace(" host 0.1", ""),
    ],
    ids=range(9),
)
def test_a_log_reads_the_same_however_it_was_saved(saved, content):
    log = read_carmen(saved(content))
    assert log.timestamps.tolist() == [976052890.244111, 976052889.000001]
    np.testing.assert_allclose(log.odometry, [[1, 1.5], [2, 2], [0.5, 1]])
    np.testing.assert_array_equal(
        log.ranges, [[1.5, 2.5, np.nan, np.nan], [1.25, np.nan, np.nan, 3]]
    )


@pytest.mark.parametrize(
    ("beams", "sweep", "first", "last"),
    [
        (180, None, -90, 89),
        (181, None, -90, 90),
        (360, None, -90, 89.5),
        (361, None, -90, 90),
        (541, 270, -135, 135),
    ],
)
def test_an_odd_count_of_beams_reaches_both_ends(saved, beams, sweep, first, last):
    log = read_carmen(saved(f"FLASER {beams} {'2 ' * beams} 0 0 0 0 0 0 1 host 1"), sweep)
    assert np.degrees(log.angles[[0, -1]]) == pytest.approx([first, last])


@pytest.mark.parametrize(("beams", "param", "step"), [(541, 1, 0.5), (401, 0, 0.25), (101, 2, 2)])
def test_a_lasers_step_is_known_by_its_beams_or_by_a_param(saved, beams, param, step):
    ranges = " ".join(map(str, np.linspace(1, 2, beams)))
    text = f"PARAM laser_front_laser_resolution {param}\nFLASER {beams} {ranges} 0 0 0 0 0 0 1"
    assert np.degrees(np.diff(read_carmen(saved(text)).angles)) == pytest.approx(step)


def test_robotlaser_lines_bring_their_own_geometry(saved):
    line = (
        "ROBOTLASER1 0 -1.0 2.0 1.0 5.6 0.01 0 3 1 5.6 2 2 7 7 1.1 2 0.5 1 2 0.5 0 0 0 0 0 12.5 h 0"
    )
    log = read_carmen(saved(line))
    assert (log.angles.tolist(), log.timestamps.tolist()) == ([-1, 0, 1], [12.5])
    np.testing.assert_array_equal(log.ranges, [[1, np.nan, 2]])
    np.testing.assert_allclose(np.ravel(log.odometry), [1.1, 2, 0.5])


def test_an_undeclared_code_for_no_return_is_recognised(saved):
    ranges = [*np.linspace(1, 7, 80).round(3), *[8.183] * 20]
    log = read_carmen(saved(f"FLASER 100 {' '.join(map(str, ranges))} 0 0 0 0 0 0 1 host 1"))
    assert np.isnan(log.ranges[0]).tolist() == [False] * 80 + [True] * 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no FLASER"),
        (LOG[:-40], "line 5: the line is cut off"),
        (LOG.replace("2.5", "2,5"), "line 4: .*'2,5'"),
        (LOG.replace("FLASER 4 1.25", "FLASER 3"), "line 5: 3 beams, where the first scan has 4"),
        (LOG.replace("FLASER 4 1.5", "FLASER 4 1.5 1.5"), "line 4: the line has 5 ranges"),
        (LOG.replace("1.0 2.0 0.5", "1.0 nan 0.5"), "line 4: expected finite numbers"),
        (LOG.replace("1.5 2.0 1.0", "1500 2.0 1.0"), "odometry jumps"),
        ("FLASER 2 1500 2500 0 0 0 0 0 0 1 host 1", "must be in metres"),
        ("FLASER 99999999999 1", "over the limit"),
        ("x" * 500_000, "too long"),
        (gzip.compress(LOG.encode())[:-20], "cut off or damaged"),
    ],
    ids=range(11),
)
def test_a_bad_log_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_carmen(saved(content))


def test_the_size_limit_counts_a_log_as_unpacked(saved, monkeypatch):
    monkeypatch.setattr(carmen, "MAX_LOG_BYTES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        read_carmen(saved(gzip.compress(LOG.encode() * 100)))


def damaged(text):
    return st.tuples(
        st.integers(0, len(text)), st.integers(0, 12), st.text("0189.-e :[n#\n", max_size=6)
    ).map(lambda edit: text[: edit[0]] + edit[2] + text[edit[0] + edit[1] :])


@given(damaged(LOG) | st.binary(max_size=200))
def test_a_damaged_log_is_sound_or_refused(saved, content):
    try:
        log = read_carmen(saved(content))
    except InputError as error:
        assert "file" in str(error)
    else:
        assert np.isfinite([*log.odometry, log.timestamps]).all()


YAML = """image: map.png
resolution: 0.5
origin: [10, 20, 1.5]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
GREY = np.array([[0, 205, 254], [254, 254, 60]], np.uint8)
CELLS = [[FREE, FREE, OCCUPIED], [OCCUPIED, UNKNOWN, FREE]]


@pytest.mark.parametrize(
    ("text", "image"),
    [
        (YAML, Image.fromarray(GREY)),
        ("\ufeff" + YAML.replace("\n", "\r\n"), Image.fromarray(GREY).convert("RGB")),
        (YAML.replace("resolution: 0.5", "Resolution: 5e-1"), Image.fromarray(GREY).convert("P")),
        (YAML.replace("negate: 0", "negate: true"), Image.fromarray(255 - GREY)),
        (YAML + "mode: scale", Image.fromarray(GREY.astype(np.uint16) * 257)),
        (YAML + "mode: raw", Image.fromarray(np.array([[100, 255, 0], [0, 0, 90]], np.uint8))),
        (
            YAML,
            Image.fromarray(
                np.dstack([np.where(GREY == 205, 0, GREY), (GREY != 205) * 255]).astype(np.uint8)
            ),
        ),
    ],
    ids=range(7),
)
def test_a_map_reads_the_same_however_it_was_saved(saved, text, image):
    path = saved(text, "map.yaml")
    image.save(path.with_name("map.png"))
    assert read_map(path) == FloorPlan(np.array(CELLS, np.int8), 0.5, Pose(10, 20, 1.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (YAML.replace("resolution: 0.5\n", ""), "lacks resolution"),
        (YAML.replace("0.5", "0,5"), "resolution must be a number, not '0,5'"),
        (YAML.replace("0.5", "-1"), "resolution must be"),
        (YAML.replace(", 1.5", ""), "origin must be"),
        (YAML.replace("0.196", "0.9"), "thresholds"),
        (YAML.replace("0.196", "0"), "no pixel is free"),
        (YAML.replace("map.png", "gone.png"), "gone.png"),
        (YAML.replace("map.png", "map.yaml"), "Cannot read the map's image"),
        (YAML + "mode: fancy", "fancy"),
        ("image: [", "not valid YAML"),
        ("- a list", "holds no named fields"),
    ],
    ids=range(11),
)
def test_a_bad_map_is_refused_with_its_cause(saved, text, cause):
    path = saved(text, "map.yaml")
    Image.fromarray(GREY).save(path.with_name("map.png"))
    with pytest.raises(InputError, match=cause):
        read_map(path)


@given(damaged(YAML))
def test_a_damaged_map_is_sound_or_refused(saved, text):
    path = saved(text, "map.yaml")
    Image.fromarray(GREY).save(path.with_name("map.png"))
    try:
        plan = read_map(path)
    except InputError as error:
        assert str(path.parent) in str(error)
    else:
        assert np.isfinite([plan.resolution, *plan.origin]).all()


@given(arrays(np.int8, (4, 5), elements=st.integers(-1, 1)), st.floats(0.01, 1), st.floats(-3, 3))
def test_a_written_map_reads_back_unchanged(saved, cells, resolution, yaw):
    cells[0, :2] = FREE, OCCUPIED
    plan, path = FloorPlan(cells, resolution, Pose(4e6, -2.5, yaw)), saved("", "written.yaml")
    write_map(plan, path)
    assert read_map(path) == plan


def test_real_maps_have_their_documented_cells(data):
    def counts(name):
        cells = read_map(data / "slam-ros-maps" / name).cells
        return [int((cells == kind).sum()) for kind in (OCCUPIED, FREE, UNKNOWN)]

    assert counts("tb3_sandbox.yaml") == [870, 7903, 138683]
    assert counts("depot.yaml")[2] == 0
    assert read_map(data / "slam-ros-maps" / "basement_fixed.map.yaml").origin == (25.9, 48.5, 3.14)


def test_real_logs_have_their_documented_scans(data):
    intel = read_carmen(data / "slam-intel-lab" / "intel-keyframes-odometry.clf.gz")
    assert intel.ranges.shape == (910, 180)
    assert np.flatnonzero(np.diff(intel.timestamps) < 0).tolist() == [294, 600, 626, 724]
    assert np.nanmax(intel.ranges) == pytest.approx(25.38)
    freiburg = read_carmen(data / "slam-freiburg-101" / "freiburg-101-corrected.log.gz")
    assert freiburg.ranges.shape == (292, 360)
    assert np.isnan(freiburg.ranges).mean() == pytest.approx(0.12, abs=0.01)
