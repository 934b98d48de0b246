"""A study file whose outputs are curves and maps."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import surrogate_uq as suq
from surrogate_uq.app.study.analysis import analyze
from surrogate_uq.app.study.file import Study

STUDY = """
[inputs]
a = { law = "uniform", low = 1, high = 2 }
b = { law = "uniform", low = 0, high = 1 }
[outputs]
u = { unit = "mm", above = 2.2 }
[coordinates]
time = { unit = "s" }
[derived]
peak = "max(u)"
rise = "crossing(u, b + 0.5)"
[runs]
table = "design.csv"
outputs_table = "out/run_*.txt"
[surrogate]
kind = "chaos"
degree = 2
[analysis]
n_samples = 1024
sensitivity = false
"""
SCALARS = '[derived]\npeak = "max(u)"\nrise = "crossing(u, b + 0.5)"\n'
TIMES = np.linspace(0, 1, 6)


@pytest.fixture
def design(folder):
    """A file for each run of u = a t + b."""
    inputs = {"a": suq.uniform(low=1, high=2), "b": suq.uniform(low=0, high=1)}
    X = suq.design(inputs, 16, random_state=0, as_frame=True)
    X.to_csv("design.csv", index=False)
    Path("out").mkdir()
    for k, (a, b) in enumerate(X.to_numpy(), 1):
        np.savetxt(f"out/run_{k}.txt", np.c_[TIMES, a * TIMES + b], header="time u")
    return X


def test_a_file_for_each_run_gives_the_curve_and_what_is_derived(design, write, analysed, cli):
    write(STUDY)
    found = analysed()
    assert found["outputs"]["peak"]["mean"]["value"] == pytest.approx(2, abs=1e-3)
    assert found["outputs"]["rise"]["mean"]["value"] == pytest.approx(np.log(2) / 2, abs=1e-3)
    curve = found["curves"]["u"]
    np.testing.assert_allclose(curve["coordinates"]["time"], TIMES)
    np.testing.assert_allclose(curve["mean"]["value"], 1.5 * TIMES + 0.5, atol=1e-3)
    assert curve["probability"]["value"][-1] == pytest.approx(0.8**2 / 2, abs=0.01)
    cli("predict study.toml design.csv -o predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    np.testing.assert_allclose(predicted["u[0.4]"], 0.4 * design.a + design.b, atol=1e-6)
    np.testing.assert_allclose(predicted["peak"], design.a + design.b, atol=1e-6)


def test_a_derived_output_has_the_unit_of_what_it_reads(design, write, analysed):
    more = 'area = "integral(u)"\nswing = "peak - at(u, 0)"\nmetres = "peak / 1000"\n'
    write(STUDY, {SCALARS: SCALARS + more})
    expected = {"peak": "mm", "rise": "s", "area": "mm·s", "swing": "mm", "metres": None}
    units = analysed()["units"]
    assert {name: units.get(name) for name in expected} == expected


def test_init_writes_a_study_for_such_files_and_a_missing_one_is_named(design, cli, refused):
    cli("init design.csv --outputs u --outputs-table out/run_*.txt")
    cli("status study.toml -o all.csv")
    np.testing.assert_allclose(pd.read_csv("all.csv")["u[0]"], design.b)
    Path("out/run_12.txt").unlink()
    assert "run(s) 12" in refused("analyze study.toml")


@pytest.mark.slow
def test_a_map_alone_makes_a_report(design, write, cli, analysed):
    values = design.to_numpy() @ np.arange(24.0).reshape(2, 12)
    values[:, 0] = np.nan
    maps = xr.DataArray(values.reshape(-1, 3, 4), dims=("run", "y", "time"), name="u")
    maps.to_netcdf("maps.nc")
    write(STUDY, {"out/run_*.txt": "maps.nc", SCALARS: "", "sensitivity = false": ""})
    found = analysed()
    assert found["curves"]["u"]["mean"]["value"][0][:2] == [None, pytest.approx(8, abs=0.01)]
    assert found["outputs"]["u"]["sensitivity"]["total"]["b"]["value"] > 0.8
    assert "band of u" in cli("analyze study.toml --report page.html").stdout
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Mean and spread of u" in page and "Predicted against actual u" in page


@pytest.mark.slow
def test_runs_are_refined_for_a_number_that_is_read_off_a_curve(write, cli, analysed):
    source = """
        import numpy as np, pandas as pd
        def solve(a, b):
            t = pd.Index(np.linspace(0, a, int(20 * a)), name="time")
            return {"u": pd.Series(t + b, t)}
    """
    write(source, name="solver.py")
    files = '[runs]\ntable = "design.csv"\noutputs_table = "out/run_*.txt"\n'
    solver = '[simulator]\nfunction = "solver.py:solve"\n[refine]\nrtol = 0.05\noutput = "peak"\n'
    write(STUDY, {files: solver, ", above = 2.2": ""})
    cli("run study.toml -n 24")
    found = analysed()["outputs"]
    assert found["peak"]["mean"]["value"] == pytest.approx(2, abs=0.01)
    assert found["u.end"]["mean"]["value"] == pytest.approx(1.5, abs=0.01)


def filter_yield(X):
    """Of the example's specifications, from the circuit's transfer function."""
    f = np.geomspace(100, 1e4, 121)
    R1, R2, Rf, Rg, C1, C2, GBW = X.T[..., None]
    s, K = 2e-9j * np.pi * f, 1 / (Rg / (Rf + Rg) + 1e-3j * f / GBW)
    dB = 20 * np.log10(
        abs(K / (1 + s * (C2 * (R1 + R2) + R1 * C1 * (1 - K)) + s**2 * R1 * R2 * C1 * C2))
    )
    gain, rows = dB[:, 0], np.arange(len(X))
    k = (dB < gain[:, None] - 3).argmax(1)
    share = (dB[rows, k - 1] - gain + 3) / (dB[rows, k - 1] - dB[rows, k])
    cutoff = f[k - 1] + share * (f[k] - f[k - 1])
    return 1.0 * ((gain > 5.9) & (dB.max(1) - gain < 1.7) & (cutoff > 2450) & (cutoff < 2690))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_filter_example_gives_the_yield_of_its_transfer_function(cli, analysed):
    shutil.copytree(Path(__file__).parents[2] / "examples/filter", ".", dirs_exist_ok=True)
    cli("run study.toml -n 40")
    found = analysed()["outputs"]["in_spec"]["probability"]
    true = suq.propagate(filter_yield, Study.read("study.toml").inputs, random_state=0).mean()
    assert found["low"] <= true.high and true.low <= found["high"] < found["low"] + 0.02


def test_a_figure_along_a_curve_that_is_not_trusted_gives_the_study_its_warning(design, write):
    for k, (a, b) in enumerate(design.to_numpy(), 1):
        np.savetxt(f"out/run_{k}.txt", np.c_[TIMES, a * TIMES + np.exp(b)], header="time u")
    normal = {'"uniform", low = 0, high = 1': '"normal", mean = 0.5, std = 0.12', SCALARS: ""}
    for asked, trusted in [("", True), (", above = 6", False)]:
        write(STUDY, normal | {", above = 2.2": asked})
        found = analyze(Study.read(Path("study.toml")))
        assert found.trusted == trusted == (not json.loads(found.to_json())["warnings"])
    (row,) = found.summary().figures
    assert row.label == "greatest P(> 6), at u[1]" and not row.estimate.trusted


@pytest.mark.slow
def test_the_text_and_the_report_give_what_a_curve_asks_for_at_its_extreme(design, write, cli):
    write(STUDY, {"above = 2.2": "above = 2.2, quantiles = [0.01, 0.99]"})
    rows = analyze(Study.read(Path("study.toml"))).to_frame().loc["u", "value"]
    expected = {
        "least 1% quantile, at u[0]": 0.01,
        "greatest 99% quantile, at u[1]": 3 - 0.02**0.5,
        "greatest P(> 2.2), at u[1]": 0.8**2 / 2,
    }
    assert rows.to_dict() == pytest.approx(expected, abs=0.02)
    text = cli("analyze study.toml --report page.html").stdout
    assert all(label in text for label in expected)
    assert Path("page.html").read_text(encoding="utf-8").count(" along u: ") == 3


def test_a_probability_box_says_that_it_leaves_out_a_curve(design, write, cli):
    ranged = {'law = "uniform", low = 0, high = 1': "interval = [0.1, 0.9]"}
    write(STUDY, ranged | {"sensitivity = false": "n_epistemic = 16"})
    assert "'u': not computed, since an input is an interval" in cli("analyze study.toml").stdout
