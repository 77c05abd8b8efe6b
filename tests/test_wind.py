"""`infer wind`, on flights simulated here and on real ones."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

from beliefgym import InputError
from beliefgym.cli.main import main
from beliefgym.training.studies import tables
from beliefgym.training.studies.wind import fit
from beliefgym.training.studies.wind.checks import check_log
from beliefgym.training.studies.wind.flights import ATTITUDE, FORCE, VELOCITY, Log, read_flight


def simulated(wind, seed=0, speed=6.0, drag=0.45, slope=0.0, sway=0.0):
    """Stand, climb, fly a wandering loop, come down and stand. The drag is linear."""
    rng = np.random.default_rng(seed)
    time = np.cumsum(rng.uniform(0.05, 0.15, 1000))

    def bump(start, end):
        return (np.tanh(time - start) - np.tanh(time - end)) / 2

    way = np.exp(1j * time / 6) * speed * (1 + 0.4 * np.sin(time / 2)) * bump(22, 78)
    velocity = np.column_stack([way.real, way.imag, 2 * (bump(10, 18) - bump(82, 90))])
    force = np.gradient(velocity, time, axis=0) + np.array([0, 0, 9.81])
    up = force + drag * (velocity - [*wind, 0] + sway * np.sin(time)[:, None])
    is_grounded = (time < 9) | (time > 91)
    up[is_grounded] = [slope, 0, 1]
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    tilt = Rotation.from_quat(np.column_stack([-up[:, 1], up[:, 0], 0 * time, 1 + up[:, 2]]))
    attitude = tilt * Rotation.from_euler("z", (seed + speed / 60 * time * bump(22, 78))[:, None])
    felt = attitude.inv().apply(force) + rng.normal([0.05, -0.1, 0], 0.1, force.shape)
    columns = [time, attitude.as_quat(scalar_first=True), velocity, felt]
    return pd.DataFrame(np.column_stack(columns), columns=["time", *ATTITUDE, *VELOCITY, *FORCE])


def log_of(table):
    return Log.from_table("a.csv", table)


def test_the_command_finds_each_flights_wind_with_no_drag_given(tmp_path):
    winds = {"=a.csv": (3, -1), "b.csv": (-2, 4)}
    for seed, (name, wind) in enumerate(winds.items()):
        simulated(wind, seed, slope=0.2).to_csv(tmp_path / name, index=False)
    main(["infer", "wind", *(str(tmp_path / name) for name in winds), "--out", str(tmp_path / "o")])
    table = pd.read_csv(tmp_path / "o" / "wind.csv")
    assert list(table) == ["file", "east", "north", "sd_east", "sd_north"]
    assert list(table["file"]) == ["'=a.csv", "b.csv"]
    np.testing.assert_allclose(table[["east", "north"]], list(winds.values()), atol=0.2)
    assert table[["sd_east", "sd_north"]].max(axis=None) < 0.4
    assert pd.read_csv(tmp_path / "o" / "wind_over_time.csv")["time"].between(9, 92).all()


def test_a_flight_that_cannot_tell_wind_from_drag_gets_a_wide_posterior():
    hover = simulated((4, 0), speed=0.0, sway=0.3).query("22 < time < 78")
    east, _, sd_east, _ = fit.infer_winds([log_of(hover)]).flights[0]
    assert sd_east > 1.2
    assert abs(east - 4) < 2 * sd_east
    parked = log_of(simulated((4, 0), slope=0.1).query("time < 6"))
    assert fit.infer_winds([parked]).flights[0, 2] > 3


def test_a_hover_counts_as_flight_and_standing_does_not_however_brief_the_climb():
    table = simulated((4, 0), speed=0.0, sway=0.3)
    table["vz"] = 1.0 * table["time"].between(9, 10.5)
    is_airborne = log_of(table).is_airborne()
    assert is_airborne[table["time"].between(13, 87)].all()
    assert not is_airborne[~table["time"].between(9, 91)].any()


def test_a_log_that_numpy_saved_is_read(tmp_path):
    np.savetxt(tmp_path / "a.txt", SHORT, header=" ".join(SHORT))
    np.testing.assert_allclose(read_flight(tmp_path / "a.txt").force, SHORT[FORCE])


def test_the_banded_algebra_is_the_dense_gaussians():
    logs = [log_of(simulated((1, 2), seed).query("20 < time < 45")) for seed in (0, 1)]
    seconds, guess = fit._by_second(logs), np.array([[1.0, 2.0], [0.0, 1.0]])
    traits = fit.Traits(0.4, 3.0, 0.6, 5.0, 0.05, 0.04, 0.1, 1.0, 0.5, 1.2, 1.02, 0.9)
    owner, eye = seconds.flight, np.eye(2)
    in_no_wind, slopes = fit._drag_about(seconds, traits, guess[owner])
    is_same, gust = owner[:, None] == owner, 0.6 + 0.1 * np.linalg.norm(guess, axis=1)[owner]
    gusts = np.outer(gust, gust) * np.exp(-np.abs(seconds.time[:, None] - seconds.time) / 5)
    slope, winds = block_diag(*slopes), np.kron(is_same * (9 + gusts), eye)
    errors = np.kron(0.3**2 + is_same * 0.04**2 + 0.05**2 * np.eye(len(owner)), eye)
    covariance, data = slope @ winds @ slope.T + errors, (seconds.force - in_no_wind).ravel()

    posterior = fit._Linear(seconds, traits, guess)
    assert posterior.log_evidence == pytest.approx(multivariate_normal.logpdf(data, cov=covariance))
    gain = winds @ slope.T @ np.linalg.inv(covariance)
    drawn = posterior.draw(np.random.default_rng(0), 2000)[1].reshape(len(data), -1)
    np.testing.assert_allclose(drawn.mean(1), gain @ data, atol=1e-6)
    np.testing.assert_allclose(drawn.var(1), np.diag(winds - gain @ slope @ winds), rtol=0.15)


def turned(table):
    return Rotation.from_quat(np.array(table[ATTITUDE]), scalar_first=True)


MISTAKES = {
    "in g": (FORCE, lambda t: t[FORCE] / 9.81, "m/s²"),
    "no gravity": ("az", lambda t: t["az"] - 9.81, "gravity included"),
    "z down": (FORCE, lambda t: t[FORCE] * [1, -1, -1], "must point up"),
    "milliseconds": ("time", lambda t: t["time"] * 1000, "in seconds"),
    "km/h": (VELOCITY, lambda t: t[VELOCITY] * 3.6, "m/s"),
    "knots": (VELOCITY, lambda t: t[VELOCITY] * 1.94, "m/s"),
    "cm/s": (VELOCITY, lambda t: t[VELOCITY] * 100, "m/s"),
    "north first": (VELOCITY, lambda t: t[["vy", "vx", "vz"]] * [1, 1, -1], "east and north"),
    "vz down": ("vz", lambda t: -t["vz"], "positive upwards"),
    "body": (VELOCITY, lambda t: turned(t).inv().apply(np.array(t[VELOCITY])), "body's frame"),
    "inverse": (ATTITUDE, lambda t: t[ATTITUDE] * [1, -1, -1, -1], "quaternion"),
    "scalar last": (ATTITUDE, lambda t: t[["qx", "qy", "qz", "qw"]], "quaternion"),
    "angles": (ATTITUDE, lambda t: t[ATTITUDE] * 57, "unit quaternion"),
    "y right": ("ay", lambda t: -t["ay"], "forward and left|does not follow"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_wrong_units_and_frames_are_named(mistake):
    table, (columns, wrong, cause) = simulated((2, 1), seed=1), MISTAKES[mistake]
    check_log(log_of(table))
    table[columns] = np.array(wrong(table))
    with pytest.raises(InputError, match=cause):
        check_log(log_of(table))


SHORT = simulated((1, 1)).iloc[300:320].round(4)


@given(
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(list(SHORT)),
    st.sampled_from(["", "\ufeff", "Flight 7, by time\n\n", "# a note\n"]),
    st.booleans(),
)
def test_a_log_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, ending, order, above, is_zipped
):
    table = SHORT[order].rename(columns=str.upper).assign(note="x")
    text = table.to_csv(sep=separator, index=False, decimal="," if separator == ";" else ".")
    text = (above + text + "\n" + separator * 3 + "\n# the end\n").replace("\n", ending)
    path = tmp_path_factory.mktemp("log") / ("a.csv.gz" if is_zipped else "a.csv")
    path.write_bytes((gzip.compress if is_zipped else bytes)(text.encode()))
    for got, wanted in zip(read_flight(path)[1:5], log_of(SHORT)[1:5], strict=True):
        np.testing.assert_allclose(got, wanted)


@given(st.data())
def test_a_damaged_log_is_read_or_refused_by_name(tmp_path_factory, data):
    raw = SHORT.to_csv(index=False).encode()
    cut, length = data.draw(st.integers(0, len(raw))), data.draw(st.integers(0, 2000))
    junk = data.draw(
        st.binary(max_size=4) | st.sampled_from([b'"', b",,", b"1e999", b"nan", b"\n"])
    )
    path = tmp_path_factory.mktemp("log") / "a.csv"
    path.write_bytes(raw[:cut] + junk + raw[cut + length :])
    try:
        check_log(log := read_flight(path))
        assert np.isfinite(np.column_stack(log[1:5])).all()
    except InputError as error:
        assert "a.csv" in str(error)


def test_a_table_past_the_limit_is_refused_even_if_it_is_compressed(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 1000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0" * 2000))
    with pytest.raises(InputError, match="limit"):
        read_flight(tmp_path / "a.gz")


@pytest.mark.slow
def test_real_flights_beat_least_squares(data, tmp_path):
    main(["replicate", "wind", "--data", str(data / "drone-cmu-m100"), "--out", str(tmp_path)])
    errors = pd.read_csv(tmp_path / "errors.csv", index_col="estimate")
    assert list(errors.loc["least squares"]) == pytest.approx([1.31, 0.69], abs=0.01)
    assert (errors.loc["bayes"] < [1.3, 0.55]).all()
