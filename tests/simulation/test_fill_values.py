"""A solver's fill value gives the same runs from `run`, from its store and from a table."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_uq as suq
from surrogate_uq.simulation.stored import stored_runs
from surrogate_uq.tables import TableWarning

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 20, random_state=0)


def solver(fill):
    def solve(X):
        a, b = X[0]
        return {"y": np.nan if b > 0.9 else fill if a > 0.85 else 1 + np.sin(9 * a) ** 2 + b}

    return solve


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("fill", "missing"), [(-9999, None), (1e20, None), (7, ["y=7"])])
def test_a_fill_value_is_a_failed_run_as_in_a_table(tmp_path, fill, missing):
    store, table = tmp_path / "runs.sqlite", tmp_path / "runs.csv"
    with pytest.warns(suq.FailedRunsWarning):
        runs = suq.run(solver(fill), X, INPUTS, store=store, missing=missing)
    raw = stored_runs(store, missing=[])
    assert len(runs) < len(raw) == (X[:, 1] <= 0.9).sum()
    assert ["missing value" in each for each in runs.reasons] == list(runs.failed.b <= 0.9)
    raw.to_frame().to_csv(table, index=False)
    for other in (
        suq.read_runs(table, "y", missing=missing),
        stored_runs(store, missing=missing),
    ):
        assert_array_equal(other.y, runs.y)
        assert_array_equal(other.failed, runs.failed)


@pytest.mark.parametrize("shape", [(), (5,)])
def test_a_negative_code_among_large_positive_results_or_curves_is_a_failed_run(shape):
    def solve(a, b):
        values = np.full(shape, -9999.0 if a > 0.85 else 400 + b) + (a <= 0.85) * a
        return {"y": pd.Series(values) if shape else float(values)}

    with pytest.warns(suq.FailedRunsWarning, match="-9999"):
        runs = suq.run(suq.from_function(solve), X, INPUTS)
    assert_array_equal(runs.failed, X[X[:, 0] > 0.85])


def test_an_unclear_number_is_kept_with_a_warning():
    with pytest.warns(suq.FailedRunsWarning, match="9999 in 'y', in row"):
        runs = suq.run(solver(9999), X[X[:, 1] <= 0.9], INPUTS)
    assert runs.failed.empty and runs.y["y"].max() == 9999


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_refine_finds_a_fill_value_in_a_batch_of_one():
    own = {"surrogate": suq.GaussianProcessSurrogate(), "max_runs": 14, "random_state": 0}
    start = X[(X < 0.85).all(1)][:10]
    runs = start, [solver(0)([row])["y"] for row in start]
    found = suq.refine(solver(-9999), INPUTS, target=suq.Mean(), rtol=1e-4, runs=runs, **own).runs
    assert found.y.min().item() > 0 and any("-9999" in each for each in found.reasons)


def test_a_curve_that_is_partly_filled_is_a_failed_run():
    def solve(a, b):
        t = np.linspace(0, 1, 9)
        return {"y": a, "u": pd.Series(np.where(a * t > 0.7, -9999, np.sin(3 * t + b)), t)}

    with pytest.warns(suq.FailedRunsWarning, match="'u' holds -9999"):
        runs = suq.run(suq.from_function(solve), X, INPUTS)
    assert_array_equal(runs.failed, X[X[:, 0] > 0.7])
    assert len(suq.run(suq.from_function(solve), X, INPUTS, missing=[])) == len(X)


@pytest.mark.parametrize("levels", [(-99, 1, 2), (1, 1e3, 1e20)])
def test_a_level_that_is_taken_for_a_fill_value_is_named_with_the_way_to_keep_it(levels):
    def solve(X):
        return levels[int(3 * X[0, 0])]

    with pytest.warns(suq.FailedRunsWarning, match=r"'y' holds (-99|1e\+20).*missing=\[\] keeps"):
        suq.run(solve, X, INPUTS)
    assert set(suq.run(solve, X, INPUTS, missing=[]).y["y"]) == set(levels)


def test_a_fill_value_in_the_curve_of_a_command_is_stored_as_it_came(tmp_path):
    script = "open('u.csv', 'w').write('t,u\\n0,1\\n1,2\\n2,{last}')"
    command = suq.Command([sys.executable, "-c", script], curves={"u": "u.csv"})
    with pytest.warns(suq.FailedRunsWarning, match="'u' holds -99,"):
        suq.run(command, pd.DataFrame({"last": [-99, 1]}), store=tmp_path / "runs.sqlite")
    assert stored_runs(tmp_path / "runs.sqlite", missing=[]).y["u"][0].tolist() == [1, 2, -99]


@pytest.mark.parametrize(
    ("missing", "made"), [(["yy=7"], 1), ({"y": 7}, 0), (["y>7"], 0), (["stalled"], 0), ([[7]], 0)]
)
def test_an_entry_of_missing_that_can_mark_nothing_is_refused_at_once(missing, made):
    rows = []
    with pytest.raises(ValueError, match=r"missing= (lists|takes)"):
        suq.run(lambda X: rows.append(X) or 1.0, X, INPUTS, missing=missing)
    assert len(rows) == made


def test_the_names_in_the_missing_of_a_commands_curve_are_checked():
    def command(mark):
        curve = {"file": "u.csv", "column": "volts", "missing": [mark]}
        return suq.Command(["solver"], curves={"u": curve})

    for mark in ("Volts=0", "volts [V]=0", "v*=0", 0, "stalled"):
        command(mark)
    for mark in ("volt=0", "u=0", "volts>9"):
        with pytest.raises(ValueError, match=r"curves: 'u': missing= (lists|takes)"):
            command(mark)


TIME = np.linspace(0, 1, 30)


@pytest.mark.parametrize(
    "curve",
    [
        lambda a: 999 * np.exp(-a * TIME),
        lambda a: -999 + 500 * a * TIME**2,
        lambda a: 1e20 * np.exp(-50 * a * TIME**2),
        lambda a: np.where(abs(TIME - 0.5) < 0.2, 5 + a * TIME / 10, 0),
    ],
)
def test_an_initial_value_or_a_rest_at_zero_is_no_fill_value(tmp_path, curve):
    simulator = suq.from_function(lambda a, b: {"u": pd.Series(curve(a), TIME)})
    runs = suq.run(simulator, X, INPUTS)
    assert len(runs) == len(X) and not runs.notes
    runs.X.to_csv(tmp_path / "design.csv", index=False)
    for row, own in runs.y["u"].items():
        own.to_csv(tmp_path / f"run{row}.csv", index_label="time")
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        read = suq.read_runs(tmp_path / "design.csv", "u", outputs_path=tmp_path / "run*.csv")
    assert_allclose([*read.y["u"]], [*runs.y["u"]])


def test_a_curve_that_opens_with_a_fill_value_is_a_failed_run():
    def solve(a, b):
        return {"u": pd.Series(np.where(a - 0.8 > TIME, -999, 1000 * np.sin(TIME + b)), TIME)}

    with pytest.warns(suq.FailedRunsWarning, match="'u' holds -999"):
        runs = suq.run(suq.from_function(solve), X, INPUTS)
    assert_array_equal(runs.failed, X[X[:, 0] > 0.8])


def test_a_value_in_the_missing_of_a_commands_curve_is_not_reported_as_nan():
    script = "open('u.csv', 'w').write('t,u\\n0,1\\n1,2\\n2,{last}')"
    curves = {"u": {"file": "u.csv", "missing": ["u=7"]}}
    command = suq.Command([sys.executable, "-c", script], curves=curves, keep="none")
    with pytest.warns(suq.FailedRunsWarning, match="no value at 2.*the curve's missing= lists"):
        assert len(suq.run(command, pd.DataFrame({"last": [7, 3]}))) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_entry_that_is_advised_for_a_runs_file_is_accepted(tmp_path):
    (design := tmp_path / "design.csv").write_text("a\n0.5\n0.7\n")
    for run, last in enumerate([9999, 3], 1):
        (tmp_path / f"run{run}.csv").write_text(f"t,u [mm]\n0,1\n1,2\n2,{last}\n")
    files = tmp_path / "run*.csv"
    with pytest.raises(ValueError, match="as 'u=9999'"):
        suq.read_runs(design, "u", "a", outputs_path=files)
    runs = suq.read_runs(design, "u", "a", outputs_path=files, missing=["u=9999"])
    assert_array_equal(runs.y["u"].iloc[0], [1, 2, np.nan])
