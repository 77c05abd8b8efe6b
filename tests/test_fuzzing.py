"""Every reader, given a damaged file, reads it or says what is wrong."""

import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefgym import InputError
from beliefgym.envs.blocks.scenes import read_scenes
from beliefgym.envs.campus.maps import load_map
from beliefgym.envs.drone.vehicles import find_vehicle
from beliefgym.envs.food_truck_observer.walks import read_walk
from beliefgym.training.studies.boxes import read_boxes
from beliefgym.training.studies.concepts.features import read_things
from beliefgym.training.studies.tables import read_table

VEHICLE = """mass: 0.03
roll_inertia: 14.3e-6
pitch_inertia: 14.3e-6
yaw_inertia: 28.9e-6
arm: 0.043
max_thrust: 0.144
torque_ratio: 0.007
motor_lag: 0.072
drag: 0.4
axial_drag: 0.3
"""
SCENE = {"id": "a", "half_sizes": [[1, 1, 1]], "positions": [[0, 0, 1]], "masses": [2]}
SCENE |= {"quaternions": [[1, 0, 0, 0]], "friction": 0.5}
WALK = "map: |\n  K..\n  @#L\npath: [[0, 0], [0, 1]]\nkinds: [Korean, Lebanese]\neats: true\n"

READERS = {
    "vehicle.yaml": (VEHICLE, find_vehicle),
    "walk.yaml": (WALK, read_walk),
    "moves.yaml": ("map: |\n  K..\n  @#L\npath: up right right down eat\n", read_walk),
    "campus.txt": ("K..\n@#?\n", lambda path: load_map(path, None)),
    "scenes.jsonl": (json.dumps(SCENE) + "\n", read_scenes),
    "boxes.txt": (
        "1,-1,9,9,3,8,0.9,person\n2,-1,9,9,3,2,1,bag\n",
        lambda path: read_boxes(path, {}),
    ),
    "things.csv": ("name,x,y\na,1.5,\nb,2,1\nc,0,3\n", lambda path: read_things(path)[:2]),
    "table.csv": ("name,x\na,1.5\nb,2\n", lambda path: read_table(path, ["x"], ["name"])),
}
"""By a file's name: a sound content, and its reader."""
_SPLINTERS = [*"0189.-e :;,[]{}#@*&!|'\"\n\t\0é", "nan", "1e999", "null", "9" * 30, "\ufeff"]


def edits(text):
    splice = st.lists(st.sampled_from(_SPLINTERS), max_size=4).map("".join)
    return st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 9), splice), max_size=3)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=150, deadline=2000)
@given(st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, data):
    text, read = READERS[name]
    for at, cut, splice in data.draw(edits(text)):
        text = text[:at] + splice + text[at + cut :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data.draw(st.just(text.encode()) | st.just(text.encode()) | st.binary()))
    with suppress(InputError):
        assert read(path) is not None


@pytest.mark.parametrize("name", READERS)
def test_a_file_reads_alike_with_a_byte_order_mark_and_other_line_ends(tmp_path, name):
    text, read = READERS[name]
    (tmp_path / name).write_text(text)
    clean = repr(read(tmp_path / name))
    (tmp_path / name).write_bytes(("\ufeff\n" + text + "\n").replace("\n", "\r\n").encode())
    assert repr(read(tmp_path / name)) == clean
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    assert repr(read(tmp_path / f"{name}.gz")) == clean


def test_yaml_that_would_fill_the_memory_is_refused(tmp_path):
    doubling = ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(60))
    (tmp_path / "a.yaml").write_text(VEHICLE.replace("0.03", f"[&a0 1, {doubling}]", 1))
    with pytest.raises(InputError, match="aliases"):
        find_vehicle(tmp_path / "a.yaml")


def test_a_field_that_is_given_twice_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text(VEHICLE + "Mass: 0.04\n")
    with pytest.raises(InputError, match="mass more than once"):
        find_vehicle(tmp_path / "a.yaml")


def test_a_decimal_comma_among_commas_is_not_cut_off(tmp_path):
    (tmp_path / "a.csv").write_text("name,x\n# one, two, three\na,1.5,\n")
    assert read_table(tmp_path / "a.csv", ["x"])["x"].tolist() == [1.5]
    (tmp_path / "a.csv").write_text("name,x\na,1,5\n")
    with pytest.raises(InputError, match="more cells"):
        read_table(tmp_path / "a.csv", ["x"])


def test_a_quoted_separator_and_the_name_na_are_only_text(tmp_path):
    (tmp_path / "a.csv").write_text('"lat, lon",name,x\n"1, 2",NA,30\n')
    assert read_table(tmp_path / "a.csv", ["x"], ["name"]).values.tolist() == [["NA", 30]]


def test_a_long_table_is_read_whole(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 300)
    assert read_table(tmp_path / "a.csv", ["y"])["y"].sum() == 600


def test_a_total_and_a_note_under_a_table_are_no_things(tmp_path):
    (tmp_path / "a.csv").write_text("name,x\na,1\nb,2\nc,3\nTotal,6\n\nSource: a survey\n")
    names, features, _ = read_things(tmp_path / "a.csv")
    assert (names, features.tolist()) == (["a", "b", "c"], [[1], [2], [3]])


def test_scenes_may_be_one_list_or_have_comments(tmp_path):
    scenes = [SCENE, SCENE | {"id": "b"}]
    (tmp_path / "a.json").write_text(json.dumps(scenes, indent=1))
    (tmp_path / "a.jsonl").write_text("// two\n" + "\n".join(map(json.dumps, scenes)))
    for name in ("a.json", "a.jsonl"):
        read = [(scene.name, scene.masses.tolist()) for scene in read_scenes(tmp_path / name)]
        assert read == [("a", [2]), ("b", [2])]
