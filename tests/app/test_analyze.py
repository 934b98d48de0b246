import html
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.app.study.analysis import analyze
from surrogate_uq.app.study.file import Study

Y = stats.norm(25, np.sqrt(8))
SENSITIVITY = {"sensitivity = false": ""}


def near(figure, truth, rel=0.01):
    assert figure["low"] <= figure["value"] <= figure["high"]
    assert figure["value"] == pytest.approx(truth, rel=rel)


def test_json_holds_the_closed_form_and_repeats(linear, analysed):
    linear({"above = 28": "above = 28, quantiles = [0.99]", **SENSITIVITY})
    found = analysed()
    assert list(found) == ["outputs", "warnings"] and found["warnings"] == []
    y = found["outputs"]["y"]
    assert list(y["mean"]) == ["value", "low", "high"]
    near(y["mean"], 25)
    near(y["std"], Y.std())
    near(y["quantiles"]["0.99"], Y.ppf(0.99))
    near(y["probability"], Y.sf(28), 0.02)
    near(y["sensitivity"]["total"]["a"], 0.5)
    assert analysed() == found
    linear({"[inputs]": "seed = 1\n[inputs]"})
    assert analysed()["outputs"]["y"]["median"] != y["median"]


def test_a_figure_that_is_not_finite_is_null(linear, table, analysed):
    table.assign(flat=1.0).to_csv("runs.csv", index=False)
    linear({"[runs]": "flat = {}\n[runs]", **SENSITIVITY})
    assert analysed()["outputs"]["flat"]["sensitivity"]["total"]["a"]["value"] is None


def test_failed_runs_reach_the_fit(linear, table, analysed, cli):
    table.assign(y=table.y.where(table.a < 12)).to_csv("runs.csv", index=False)
    linear()
    failed = (table.a >= 12).sum()
    assert any(f"failed in {failed} of 40 runs" in text for text in analysed()["warnings"])
    assert "Not trusted" in cli("analyze study.toml --strict --json", status=3).stderr


def test_a_rare_threshold_gets_a_rare_event_method(linear, analysed):
    linear({"above = 28": "above = 38"})
    chance = analysed()["outputs"]["y"]["probability"]
    assert chance["method"] == "importance"
    near(chance, Y.sf(38), 0.05)


@pytest.mark.slow
def test_failures_gives_the_design_point_of_a_rare_threshold(linear):
    linear({"above = 28": "above = 38", "[analysis]": "[analysis]\nfailures = true"})
    rare = analyze(Study.read("study.toml")).further["Rare event: P(> 38) of y"]
    assert rare.reliability_index.value == pytest.approx(13 / Y.std(), abs=0.02)
    np.testing.assert_allclose(rare.failure_points.iloc[0], [13.25, 11.5], rtol=0.02)


def test_model_error_is_never_dropped_for_a_rare_threshold(linear, analysed):
    error = 'model_error = { law = "normal", mean = 0, std = 3 }'
    linear({"above = 28": f"above = 35, {error}"})
    y = analysed()["outputs"]["y"]
    near(y["std"], np.sqrt(17), 0.02)
    near(y["probability"], stats.norm.sf(10 / np.sqrt(17)), 0.3)


def test_correlated_inputs_get_shapley_effects(linear, analysed):
    linear({"[runs]": "[correlation]\na.b = 0.5\n[runs]", **SENSITIVITY})
    y = analysed()["outputs"]["y"]
    near(y["std"], np.sqrt(8 + 16 * np.sin(np.pi / 12)))
    near(y["sensitivity"]["shapley"]["b"], 0.5, 0.03)


def test_intervals_get_a_probability_box(linear, analysed, cli):
    changes = {'law = "normal", mean = 5, std = 2': "interval = [3, 7]"}
    linear({**changes, "n_samples = 16384": "n_samples = 4096\nn_epistemic = 8"})
    y = analysed()["outputs"]["y"]
    near(y["mean"]["lower"], 23)
    near(y["mean"]["upper"], 27)
    near(y["probability"]["upper"], stats.norm.sf(0.5), 0.02)
    cli("analyze study.toml --report r.html")
    assert "Probability box" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "noise", ["2", '{ column = "spread" }', '{ column = "share", relative = true }']
)
def test_declared_noise_can_be_included(linear, table, analysed, noise):
    y = table.y + np.random.default_rng(1).normal(0, 2, 40)
    table.assign(y=y, spread=2.0, share=2 / y.abs()).to_csv("runs.csv", index=False)
    linear({"above = 28": f"noise = {noise}"})
    plain = analysed()["outputs"]
    linear({"above = 28": f"noise = {noise}", "[analysis]": "[analysis]\ninclude_noise = true"})
    assert list(plain) == ["y"]
    near(analysed()["outputs"]["y"]["std"], np.hypot(plain["y"]["std"]["value"], 2), 0.02)


def test_outside_and_support(linear, analysed, refused):
    linear({"[analysis]": '[analysis]\noutside = "clip"\nsupport = { a = [10, 20] }'})
    near(analysed()["outputs"]["y"]["mean"], 25 + 2 * stats.norm.pdf(0))
    linear({"[analysis]": '[analysis]\noutside = "raise"\nsupport = { a = [10, 20] }'})
    assert "outside the support" in refused("analyze study.toml")


def test_a_field_by_pattern(linear, table):
    field = {f"u{k}": k * table.a + table.b for k in range(14)}
    table.assign(**field).to_csv("runs.csv", index=False)
    linear({"y = { above = 28 }": '"u*" = {}\nu2 = { above = 28 }'})
    findings = analyze(Study.read("study.toml"))
    found = json.loads(findings.to_json())["outputs"]
    assert list(found) == list(field)
    near(found["u13"]["mean"], 135)
    near(found["u2"]["probability"], Y.sf(28), 0.02)
    assert "14 outputs (6 shown" in str(findings)


def test_a_fidelity_column(linear, table, analysed, refused):
    fine = table[:8].assign(mesh="fine", size=0.1)
    coarse = table.assign(y=0.8 * table.y - 3, mesh="coarse", size=0.4)
    pd.concat([fine, coarse]).to_csv("runs.csv", index=False)
    kind = {'kind = "chaos"\ndegree = 2': 'kind = "gaussian_process"'}
    linear({**kind, "[runs]": '[runs]\nfidelity = "mesh"\nlevels = ["coarse", "fine"]'})
    near(analysed()["outputs"]["y"]["mean"], 25)
    for column in ("mesh", "size"):
        linear({**kind, "[runs]": f'[runs]\nfidelity = "{column}"'})
        assert "levels = [...]" in refused("analyze study.toml")


def test_predict_from_a_study_or_a_saved_model(linear, cli, refused):
    linear()
    Path("points.csv").write_text("B;A\n5,5;10\n5;40\n")
    first = cli("predict study.toml points.csv")
    rows = pd.read_csv(io.StringIO(first.stdout))
    np.testing.assert_allclose(rows["y"], [25.5, 85])
    assert (rows.y_low <= rows.y_high).all() and rows.outside_support.tolist() == [False, True]
    assert "line(s) 3" in first.stderr
    cli("analyze study.toml --save model.suq")
    assert cli("predict model.suq points.csv").stdout == first.stdout
    assert "own files" in refused("predict model.suq points.csv -o points.csv --force")
    assert "not a model" in refused("predict runs.csv points.csv")


@pytest.mark.parametrize("unit, warns", [("N/mm²", False), ("Pa", True)])
def test_a_header_in_another_unit_than_the_study_states_is_reported(unit, warns, cli):
    load = np.linspace(1, 2, 12)
    pd.DataFrame({"load [k N]": load, f"stress ({unit})": 3 * load}).to_csv("runs.csv", index=False)
    Path("study.toml").write_text(
        '[inputs]\nload = { law = "uniform", low = 1, high = 2, unit = "kN" }\n'
        '[outputs]\nstress = { unit = "N/mm2" }\n[runs]\ntable = "runs.csv"\n'
    )
    done = cli("analyze study.toml --save model.suq")
    assert ("stated in N/mm2" in done.stderr) == ("stated in N/mm2" in done.stdout) == warns
    assert "stated in kN" not in done.output
    Path("points.csv").write_text("load(N)\n1.5\n")
    assert "stated in kN" in cli("predict model.suq points.csv").output


def test_predict_refuses_to_write_two_columns_of_one_name(refused):
    X = pd.DataFrame({"T_high": np.linspace(300, 400, 12)})
    suq.save(suq.PolynomialChaosSurrogate().fit(X, X["T_high"].rename("T") / 2), "model.suq")
    X.to_csv("points.csv", index=False)
    assert "'T_high' occurs twice" in refused("predict model.suq points.csv")


@pytest.mark.parametrize("true, false", [("TRUE", "FALSE"), ("true", "false"), ("True", "False")])
def test_predict_reads_booleans_as_other_programs_write_them(true, false, cli):
    inputs = {"a": suq.uniform(low=0, high=1), "on": suq.Categorical({True: 0.5, False: 0.5})}
    X = pd.DataFrame({"a": np.linspace(0, 1, 12), "on": [True, False] * 6})
    model = suq.PolynomialChaosSurrogate(inputs, random_state=0).fit(X, X["a"] + X["on"])
    suq.save(model, "model.suq")
    Path("points.csv").write_text(f"a,on\n0.5,{true}\n0.5,{false}\n")
    rows = pd.read_csv(io.StringIO(cli("predict model.suq points.csv").stdout))
    np.testing.assert_allclose(rows["y"], [1.5, 0.5])


def test_outputs_never_replace_other_files(linear, refused):
    linear()
    Path("notes.html").write_text("mine")
    assert "own files" in refused("analyze study.toml --report runs.csv --force")
    assert "--force" in refused("analyze study.toml --report notes.html")
    assert "--force" in refused("analyze study.toml --save notes.html")
    assert "folder" in refused("analyze study.toml --report nowhere/r.html")


def test_suggest_aims_at_the_threshold(linear, table, cli):
    table.assign(y=table.y + np.sin(table.a))[:12].to_csv("runs.csv", index=False)
    linear({'kind = "chaos"\ndegree = 2': 'kind = "gaussian_process"'})
    cli("suggest study.toml -n 4 -o next.csv")
    rows = pd.read_csv("next.csv")
    assert list(rows) == ["a", "b"] and len(rows.drop_duplicates()) == 4
    assert (abs(2 * rows.a + rows.b + np.sin(rows.a) - 28) < 1.5).sum() >= 2


def test_an_outlier_is_named_on_the_terminal_and_in_the_report(linear, table, cli):
    table.loc[6, "y"] *= 1.3
    table.to_csv("runs.csv", index=False)
    linear({'"chaos"\ndegree = 2': '"auto"'})
    shown = " ".join(cli("analyze study.toml --report r.html").stdout.split())
    for text in (shown, html.unescape(Path("r.html").read_text(encoding="utf-8"))):
        assert "Run 'line 8' is an outlier" in text
