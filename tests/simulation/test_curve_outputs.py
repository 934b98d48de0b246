"""A simulator gives curves, and the store keeps them."""

import sys

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.simulation.outcome import call
from surrogate_uq.simulation.storage.store import StoreError
from surrogate_uq.simulation.stored import stored_runs

SOLVER = """
import sys
a = float(sys.argv[1])
print(2 * a)
times = [0, 2, 1] if a == 7 else range(int(a) + 1)
if a != 9:
    rows = [f"{k};{t};{a * t}" for k, t in enumerate(times)]
    open("out.csv", "w").write("\\n".join(["step;time;v(out)", *rows]))
"""


def command(column="v(out)"):
    curves = {"v": {"file": "out.csv", "column": column, "coordinate": "time"}}
    argv = [sys.executable, "-c", SOLVER, "{a}"]
    return suq.Command(argv, outputs=["twice"], curves=curves, literal=["k", "t"], keep="none")


def test_a_command_reads_a_curve_and_the_store_keeps_it(tmp_path):
    X, store = pd.DataFrame({"a": [2.0, 7, 3, 9]}), tmp_path / "runs.sqlite"
    with pytest.warns(suq.FailedRunsWarning, match="Row 1: out.csv: the curve 'v.out.' goes back"):
        runs = suq.run(command(), X, store=store)
    assert runs.reasons[1] == "the simulator wrote no file out.csv"
    for each in (runs, stored_runs(store, command())):
        assert each.y["twice"].tolist() == [4, 6]
        assert each.y["v"][2].to_dict() == {0: 0, 1: 3, 2: 6, 3: 9}
        assert each.y["v"][2].index.name == "time"
    with pytest.raises(StoreError, match="the curves"):
        suq.run(command("step"), X, store=store)


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_function_gives_a_curve_in_a_dict(tmp_path, wrapped):
    def decay(rate):
        t = np.linspace(0, 3 / rate, 5)
        return {"u": pd.Series(np.exp(-rate * t), t), "half": np.log(2) / rate}

    simulator = suq.from_function(decay) if wrapped else lambda X: decay(X[0, 0])
    suq.run(simulator, pd.DataFrame({"rate": [1.0, 2.0]}), store=tmp_path / "runs.sqlite")
    y = stored_runs(tmp_path / "runs.sqlite").y
    pd.testing.assert_series_equal(y["u"][1], decay(2.0)["u"], check_names=False)
    assert y["half"].dtype == float


def test_a_curve_that_diverges_fails_its_run():
    with pytest.warns(suq.FailedRunsWarning, match="output 'u' is NaN at 0.5"):
        suq.run(lambda X: {"u": pd.Series([1, 2, np.nan], [0, 0.2, 0.5])}, [[1.0]])


def test_the_store_keeps_a_map_with_its_axes(tmp_path):
    xarray = pytest.importorskip("xarray")
    axes = [("day", pd.date_range("2020-01-01", periods=2)), ("z", [0.5, 1, 2], {"units": "m"})]
    heat = xarray.DataArray(np.arange(6.0).reshape(2, 3), axes, name="heat", attrs={"units": "K"})
    with pytest.warns(suq.FailedRunsWarning, match=r"output 'heat' is NaN at \[1, 2\]"):
        suq.run(
            lambda X: {"heat": heat.where(heat < X[0, 0])}, [[9.0], [5.0]], store=tmp_path / "runs"
        )
    (found,) = stored_runs(tmp_path / "runs").y["heat"]
    xarray.testing.assert_equal(found, heat)
    assert (found.attrs["units"], found["z"].attrs["units"]) == ("K", "m")


def test_a_map_alone_keeps_its_axes_through_from_function():
    xarray = pytest.importorskip("xarray")
    heat = xarray.DataArray(np.ones((2, 3)), [("x", [0, 5.0]), ("z", [0, 1, 2.0])], name="heat")
    simulator = suq.from_function(lambda a: a * heat)
    (found,) = suq.run(simulator, pd.DataFrame({"a": [3.0]})).y.iloc[:, 0]
    xarray.testing.assert_equal(found, 3 * heat)
    result = suq.propagate(
        simulator, {"a": suq.uniform(low=1, high=3)}, n_samples=64, random_state=0
    )
    assert result.integral().mean().value == pytest.approx(2 * 5 * 2, rel=0.02)


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_curve_from_xarray_keeps_its_coordinate(wrapped):
    xarray = pytest.importorskip("xarray")

    def ramp(a):
        return {"u": xarray.DataArray([0, a, 2 * a], [("time", [0, 10, 20], {"units": "s"})])}

    simulator = suq.from_function(ramp) if wrapped else lambda X: ramp(X[0, 0])
    inputs = {"a": suq.uniform(low=1, high=3)}
    runs = suq.run(simulator, suq.design(inputs, 8, random_state=0), inputs)
    model = suq.PolynomialChaosSurrogate(inputs, degree=1, random_state=0).fit(runs.X, runs.y)
    result = suq.propagate(model, inputs, n_samples=1024, random_state=0)
    assert result["u"].integral().mean().value == pytest.approx(40, rel=0.01)


def test_a_table_among_the_outputs_is_not_taken_for_a_map():
    table = pd.DataFrame({"time": [0, 1, 2], "volts": [3, 4, 5]})
    outcome = call(lambda X: {"trace": table}, np.zeros(1))
    assert "'trace' is a table" in outcome.reason
