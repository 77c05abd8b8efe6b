"""Depth frames: the camera over a plane, and objects learnt on sight."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from depth_scenes import can, carton, procession, track, view_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from beliefgym import InputError
from beliefgym.cli.main import main
from beliefgym.envs.depth.files import read_points
from beliefgym.world_models.depth.frames import Frame, Intrinsics
from beliefgym.world_models.depth.levelling import Leveller
from beliefgym.world_models.depth.memory import SceneMemory
from beliefgym.world_models.depth.shapes import EMPTY, UNKNOWN, in_frame_of, placed
from beliefgym.world_models.tabletop.forms import MUG

pytestmark = pytest.mark.xdist_group("depth")
LENS = Intrinsics(130, 130, 79.5, 59.5)


def room(pitch, roll=0, height=1.0, wall=None, ceiling=None, noise=0.003, strays=0.0, seed=0):
    """A frame of a floor and perhaps a wall ahead and a ceiling; and up, in the camera's axes."""
    rng = np.random.default_rng(seed)
    axes = Rotation.from_euler("XZ", [-90 - pitch, roll], degrees=True).as_matrix()
    _, ahead, rise = np.moveaxis(Frame(np.ones((120, 160)), LENS).rays() @ axes.T, -1, 0)
    hits = np.array([-height / rise, (wall or -1) / ahead.clip(1e-9), (ceiling or 1e9) / rise])
    depths = np.where((hits > 0) & (hits < 8), hits, np.inf).min(0) + rng.normal(
        0, noise, rise.shape
    )
    depths = np.where(rng.random(rise.shape) < strays, rng.uniform(0.3, 6, rise.shape), depths)
    return Frame(np.where(depths < 9, depths, np.nan), LENS), axes[2]


def degrees_between(one, other):
    return np.degrees(np.arccos(np.clip(one @ other, -1, 1)))


@given(st.floats(20, 65), st.floats(-25, 25), st.floats(0.3, 1.6), st.sampled_from([None, 4.0]))
def test_the_camera_is_found_over_a_floor(pitch, roll, height, wall):
    frame, up = room(pitch, roll, height, wall)
    level = Leveller().see(frame)
    assert degrees_between(level.up, up) < 1
    assert level.height == pytest.approx(height, abs=0.01)


@pytest.mark.parametrize(("noise", "strays"), [(0.002, 0.0), (0.015, 0.1)])
def test_the_sensors_noise_and_strays_are_found(noise, strays):
    level = Leveller().see(room(50, noise=noise, strays=strays)[0])
    assert level.noise == pytest.approx(noise, rel=0.2)
    assert level.outlier_share == pytest.approx(strays, abs=0.03)
    assert level.is_explained.mean() == pytest.approx(1 - strays, abs=0.03)


def test_a_ceiling_is_found_too():
    level = Leveller().see(room(0, height=1.0, wall=6.0, ceiling=1.4)[0])
    assert (level.height, level.ceiling) == pytest.approx((1.0, 1.4), abs=0.02)


@pytest.mark.parametrize("pitch", [-3, 0, 15])
def test_a_wall_that_fills_the_view_never_becomes_the_floor(pitch):
    leveller = Leveller()
    for seed in range(12):
        frame, up = room(pitch, height=9.0, wall=1.0, seed=seed)
        level = leveller.see(frame)
        assert not level.has_support
        assert not level.is_explained.any()
        assert level.up_spread > 0.2 < level.height_spread
        assert degrees_between(level.up, up) < 30


def test_a_floor_that_is_followed_stays_the_floor_when_seen_from_straight_above():
    leveller = Leveller()
    for pitch in range(45, 91, 5):
        frame, up = room(pitch)
        assert degrees_between(leveller.see(frame).up, up) < 1


def test_a_frame_with_no_readings_gives_the_prior():
    level = Leveller().see(Frame(np.full((120, 160), np.nan), LENS))
    assert level.up_spread > 0.5
    assert not level.has_support


@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_a_pose_moves_points_as_scipy_does_and_back(pose):
    points, pose = np.eye(3) + 0.5, np.array(pose)
    moved = Rotation.from_euler("z", pose[3]).apply(points) + pose[:3]
    np.testing.assert_allclose(placed(pose, points), moved, atol=1e-5)
    np.testing.assert_allclose(in_frame_of(pose, moved), points, atol=1e-5)


def test_the_inside_of_a_mug_is_unknown_until_it_is_looked_into():
    memory, things = SceneMemory(), [(MUG, (0, 0, 0))]

    def voxel(*place):
        (mug,) = memory.things
        return mug.shape.nearest(in_frame_of(mug.pose, np.array([place])))[1]

    memory.see(view_of(things, elevation=0.35))
    assert [voxel(0, 0, 0.04), voxel(0, 0.055, 0.04), voxel(0, -0.06, 0.04)] == [UNKNOWN] * 2 + [
        EMPTY
    ]
    for bearing in (1.5, 3.0):
        memory.see(view_of(things, bearing, 0.35))
    assert [voxel(0, 0, 0.04), voxel(0, 0.055, 0.04)] == [UNKNOWN, EMPTY]
    memory.see(view_of(things, elevation=1.45))
    assert voxel(0, 0, 0.04) == EMPTY
    assert np.hypot(*memory.things[0].points[:, :2].T).max() < 0.085


def test_things_rest_on_the_table_or_on_each_other_or_float():
    base, top = carton(0.08, 0.07, 0.06), carton(0.03, 0.03, 0.07, bottom=0.06)
    aloft = carton(0.03, 0.03, 0.05, bottom=0.12)
    memory = SceneMemory()
    memory.see(view_of([(base, (-0.1, 0, 0.3)), (top, (-0.1, 0, 1)), (aloft, (0.15, 0, 0.5))]))
    low, middle, high = sorted(memory.things, key=lambda thing: thing.points[:, 2].min())
    supports = {name: contact.support for name, contact in memory.contacts().items()}
    assert supports == {low.name: "table", middle.name: low.name, high.name: None}


def test_a_thing_that_comes_back_elsewhere_is_known_and_a_stranger_is_not():
    memory, box = SceneMemory(), carton(0.06, 0.03, 0.1)
    memory.see(view_of([(box, (-0.2, 0, 0.5))]))
    memory.see(view_of([]))
    memory.see(view_of([(can(0.04, 0.1), (0, -0.1, 0))]))
    assert [thing.status for thing in memory.things] == ["gone", "seen"]
    memory.see(view_of([(can(0.04, 0.1), (0, -0.1, 0)), (box, (0.2, 0.05, 0.9))]))
    assert [thing.status for thing in memory.things] == ["seen", "seen"]


def test_three_things_are_followed_through_a_full_occlusion():
    errors, are_seen, memory = track(list(procession(0)))
    assert (~are_seen[:, 0]).sum() >= 10
    assert are_seen[-1].all()
    assert len(memory.things) == 4
    assert errors[-1].max() < 0.015
    assert errors.max() < 0.06


def run(kind, paths, out, *more, lens=LENS, scale=1000):
    given = "--intrinsics", *lens, "--depth-scale", scale, "--out", out, *more
    main([str(word) for word in ("infer", kind, *paths, *given)])


def saved(path, frame):
    Image.fromarray(np.nan_to_num(1000 * frame.depths).astype(np.uint16)).save(path)
    return path


def test_infer_camera_writes_its_table_and_marks_every_pixel(tmp_path):
    run("camera", [saved(tmp_path / "=a.png", room(35, 10, 1.3, 2.0)[0])], tmp_path / "out")
    (row,) = pd.read_csv(tmp_path / "out/camera.csv").itertuples()
    assert row.file == "'=a.png"
    assert (row.height, row.pitch_degrees, row.roll_degrees) == pytest.approx(
        (1.3, 35, 10), rel=0.03
    )
    marks = np.array(Image.open(tmp_path / "out/explained/00000-=a.png"))
    assert 0.5 < row.explained == pytest.approx(np.mean(marks == 2), abs=1e-4)


@pytest.mark.parametrize(
    ("mode", "scale", "cause"),
    [
        ("L", 1000, "b.png is an 8-bit"),
        ("RGB", 1000, "b.png is a colour"),
        ("I;16", 1, "depth-scale"),
    ],
)
def test_what_is_not_depth_is_refused_by_name(tmp_path, capsys, mode, scale, cause):
    Image.new(mode, (160, 120), 200).save(tmp_path / "b.png")
    with pytest.raises(SystemExit):
        run(
            "camera",
            [saved(tmp_path / "a.png", room(35)[0]), tmp_path / "b.png"],
            tmp_path / "out",
            scale=scale,
        )
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


POINTS = np.random.default_rng(0).uniform(-0.1, 0.1, (60, 3)).round(4)
LINES = "\n".join(" ".join(map(str, point)) for point in POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffA mug\r\n\r\nX,Y,Z\r\n" + LINES.replace(" ", ",").replace("\n", ",255\r\n"),
        "60\n" + LINES.replace(" ", ";").replace(".", ",") + "\n\n# the end",
        pd.DataFrame(POINTS, columns=[*"xyz"])[[*"zxy"]].to_csv(),
        pd.DataFrame(POINTS, columns=[*"xyz"]).to_csv(sep="\t"),
        pd.DataFrame(POINTS, columns=[*"XYZ"]).to_csv(sep="\t", index_label="//id"),
    ],
)
def test_points_read_alike_however_they_were_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    np.testing.assert_allclose(np.sort(read_points(tmp_path / "a.csv"), 0), np.sort(POINTS, 0))


@given(st.integers(0, len(LINES)), st.text("019.,;e-n #\n\0", max_size=6))
def test_damaged_points_are_sound_or_refused(tmp_path_factory, at, splice):
    (path := tmp_path_factory.getbasetemp() / "a.xyz").write_text(
        LINES[:at] + splice + LINES[at + 2 :]
    )
    with suppress(InputError):
        assert np.isfinite(read_points(path)).all()


def test_up_agrees_with_motion_capture_on_real_frames(data, tmp_path):
    folder = data / "depth-tum-fr1-rpy"
    truth, lens = pd.read_csv(folder / "frames.csv"), (517.3, 516.5, 318.6, 255.3)
    run(
        "camera",
        [folder / "depth" / name for name in truth["file"]],
        tmp_path,
        lens=lens,
        scale=5000,
    )
    ups = [
        each[["up_x", "up_y", "up_z"]].to_numpy()
        for each in (pd.read_csv(tmp_path / "camera.csv"), truth)
    ]
    errors = list(map(degrees_between, *ups))
    assert np.median(errors) < 4
    assert max(errors) < 7


def test_real_objects_are_found_on_their_table(data, tmp_path):
    folder = data / "depth-ycbv"
    truth = json.loads((folder / "0000-000001.json").read_text())
    how = {"lens": [truth[name] for name in LENS._fields], "scale": 10_000}
    found = {}
    for name, more in {"blind": (), "told": ("--models", folder / "models")}.items():
        run("scene", [folder / "0000-000001-depth.png"], tmp_path / name, *more, **how)
        found[name] = json.loads((tmp_path / name / "scene.json").read_text())["frames"][0][
            "objects"
        ]
    for true in truth["objects"]:
        (ours,) = (each for each in found["told"] if each["name"] == true["name"])
        points = np.loadtxt(folder / "models" / f"{true['name']}.xyz")
        moves = (np.array(each["model_to_camera"]) for each in (ours, true))
        placed_by_us, truly = (points @ move[:, :3].T + move[:, 3] for move in moves)
        assert KDTree(placed_by_us).query(truly)[0].mean() < 0.005
        (blind,) = (o for o in found["blind"] if np.linalg.norm(o["centre"] - truly.mean(0)) < 0.04)
        assert ours["rests_on"] == blind["rests_on"] == "table"
