"""`infer mind` and `replicate food-trucks`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from beliefgym import InputError
from beliefgym.cli.main import main
from beliefgym.envs.campus.maps import MAPS
from beliefgym.envs.food_truck_observer.walks import read_walk
from beliefgym.training.studies.food_trucks import settings
from beliefgym.training.studies.food_trucks.data import RATINGS, read_experiment
from beliefgym.training.studies.food_trucks.priors import Candidates, Variant, correlations

CLASSIC = MAPS["classic"].replace("?", "L")


def infer(folder, campus, path, *options):
    folder.mkdir(exist_ok=True)
    (folder / "walk.yaml").write_text(
        f"map: |{campus}\npath: {path}\nkinds: [Korean, Lebanese, Mexican]"
    )
    main(["infer", "mind", str(folder / "walk.yaml"), "--out", str(folder), *options])
    return pd.read_csv(folder / "mind.csv")


def test_a_student_who_looks_and_comes_back_wants_the_truck_that_is_not_there(tmp_path, capsys):
    table = infer(tmp_path, CLASSIC, "west north north south south south eat")
    first, last = table.iloc[0], table.iloc[-1]
    assert last["favourite_Mexican"] > 0.9
    assert last["rank_Mexican"] < last["rank_Korean"] < last["rank_Lebanese"]
    assert last["belief_14_4_Mexican"] > 1.5 * first["belief_14_4_Mexican"]
    assert last["belief_0_0_Korean"] == 1
    assert "The favourite: Mexican" in capsys.readouterr().out
    assert Image.open(tmp_path / "mind.png").width > 500


def test_the_same_steps_mean_another_goal_when_the_wall_has_no_gap(tmp_path):
    def after(name):
        return infer(
            tmp_path / name,
            MAPS[name],
            "east east east down east east east east east",
            "--informed",
        ).iloc[-1]

    assert after("gap")["favourite_Mexican"] > 0.9
    assert after("no-gap")["favourite_Lebanese"] == pytest.approx(0.5, abs=0.1)


def test_a_walker_who_may_change_goal_is_followed_through_the_change(tmp_path):
    path = "down " + "east " * 14 + "west " * 9 + "up " * 4
    table = infer(tmp_path, MAPS["gap"], path, "--informed", "--change-rate", "0.05")
    assert table["favourite_Korean"][15] < 0.1
    assert table["favourite_Korean"].iloc[-1] > 0.9


@given(st.lists(st.sampled_from(["west", "east", "stay", "up", "DOWN"]), min_size=1, max_size=4))
def test_a_path_of_cells_reads_as_its_moves_do(tmp_path_factory, words):
    file, rows = tmp_path_factory.mktemp("walk") / "w.yaml", ["K........", *["." * 9] * 8]
    offsets = {"west": (-1, 0), "east": (1, 0), "stay": (0, 0), "up": (0, 1), "DOWN": (0, -1)}
    cells = np.cumsum([(4, 4), *(offsets[word] for word in words)], 0).tolist()
    file.write_text(f"Map: {rows}\r\nPath: {cells}\r\neats: false")
    by_cells = read_walk(file).moves.tolist()
    rows[4] = "....@...."
    file.write_text(f"map: {rows}\npath: {', '.join(words)}")
    assert read_walk(file).moves.tolist() == by_cells
    assert len(by_cells) == len(words)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("path: east east north", r"Step 3 of the path goes into a building, at \[3, 2\]"),
        ("path: west west", "Step 2 of the path goes off the map"),
        ("path: [[1, 1], [2, 1], [4, 1]]", "Step 2 .* not beside it"),
        ("path: [[0, 1], [1, 1]]", "the @ is at"),
        ("path: [[1, 1], [1.5, 1]]", "two whole numbers"),
        ("path: west nroth", "step 2.*Did you mean 'north'"),
        ("path: eat west", "Step 1 of the path is a meal"),
        ("path: west eat", r"meal at \[0, 1\], where there is no truck"),
        ("path: west\nmap:\n  K.\n  .@", "map more than once"),
        ("path: []", "from 1 to"),
        ("path: west\nkinds: [Korean, Kenyan]", "a letter of its own"),
        ("path: west\npaht: 1", "Unknown field"),
        ("", "lacks path"),
    ],
)
def test_a_bad_walk_is_refused_by_its_cause(rest, cause, tmp_path):
    (tmp_path / "w.yaml").write_text(f"map: |{CLASSIC}\n{rest}")
    with pytest.raises(InputError, match=cause):
        read_walk(tmp_path / "w.yaml")


@pytest.fixture(scope="module")
def experiment(data):
    return read_experiment(data / "foodtruck-baker2017")


def test_the_observer_gives_the_authors_predictions(data, experiment):
    theirs = pd.read_csv(data / "foodtruck-baker2017" / "model_predictions.csv", index_col="model")
    for name, setting in settings.MODELS.items():
        ours = settings.ratings_of(
            settings.posteriors(experiment, setting, [setting.rationality])[0]
        )
        compared = slice(3 if setting.is_informed else 6)
        np.testing.assert_allclose(
            ours[:, compared], theirs.loc[name, RATINGS[compared]], atol=1e-3
        )


def test_a_groups_own_ratings_have_no_say_in_its_held_out_prediction(experiment):
    rng = np.random.default_rng(0)
    variants = [Variant(1.0, {pair: float(n)}) for pair in "ab" for n in range(20)]
    candidates = Candidates(variants, rng.normal(experiment.people, 1.0, (40, 78, 6)))
    is_held = np.array([s.group == experiment.scenarios[0].group for s in experiment.scenarios])
    altered = experiment._replace(
        people=np.where(is_held[:, None], 9 * candidates.ratings[3], experiment.people)
    )
    before, after = (candidates.cross_validated(each)[0] for each in (experiment, altered))
    assert (before == after)[is_held].all()
    assert (before != after)[~is_held].any()
    expected = np.corrcoef(before[:, :3].ravel(), experiment.people[:, :3].ravel())[0, 1]
    assert correlations(before, experiment.people)[0] == pytest.approx(expected)


@pytest.mark.thorough
def test_replicate_writes_its_tables_and_plots(data, tmp_path):
    folder = data / "foodtruck-baker2017"
    main(
        [
            "replicate",
            "food-trucks",
            "--data",
            str(folder),
            "--out",
            str(tmp_path),
            "--network-rounds",
            "150",
        ]
    )
    ours, theirs = (
        pd.read_csv(tmp_path / "predictions.csv"),
        pd.read_csv(folder / "model_predictions.csv"),
    )
    pd.testing.assert_frame_equal(ours, theirs[: len(ours)], atol=1e-3)
    scores = pd.read_csv(tmp_path / "correlations.csv", index_col="model")
    assert (scores.loc["Fitted priors, cross-validated", ["desire", "belief"]] > [0.91, 0.8]).all()
    assert scores.at["Network", "desire"] > 0.5
    assert Image.open(tmp_path / "scatter.png").width > 500


def test_a_map_that_yaml_has_joined_into_one_line_is_refused(tmp_path):
    (tmp_path / "w.yaml").write_text("path: west\nmap:\n  K.\n  .@")
    with pytest.raises(InputError, match="Begin it with"):
        read_walk(tmp_path / "w.yaml")
