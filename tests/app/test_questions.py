"""Under the laws of `linear`, y = 2a + b is normal(25, √8), so each answer has a closed form."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

RUNS = "[runs]"
SWEEP = '[[sweep]]\nover = "a"\nlevel = 1e-3\n'
RANGE = {'{ law = "normal", mean = 10, std = 1 }': '{ interval = [8, 13], unit = "mm" }'}
SIZE = (28 - 5 - 2 * stats.norm.isf(1e-3)) / 2


def adding(text):
    return {RUNS: f"{text}\n{RUNS}"}


def holds(figure, truth, width):
    assert figure["low"] - 1e-9 <= truth <= figure["high"] + 1e-9
    assert figure["high"] - figure["low"] < width


def test_a_sweep_solves_for_its_level_and_the_figures_are_those_at_a_value(linear, analysed):
    linear(RANGE | adding(SWEEP) | {"[analysis]": "[analysis]\nat = { a = 11 }"})
    found = analysed()
    (curve,) = found["sweeps"]
    assert curve["solution"]["value"] == pytest.approx(SIZE, abs=0.01)
    for point in curve["curve"]:
        truth = stats.norm.sf(28, 2 * point["at"] + 5, 2)
        assert point["value"] == pytest.approx(truth, rel=0.03)
    assert found["outputs"]["y"]["mean"]["value"] == pytest.approx(27, abs=0.01)


def test_a_level_that_is_never_met_is_a_warning(linear, cli):
    linear(adding('[sweep]\nover = "a"\nstatistic = "mean"\nlevel = 100'))
    assert "not found" in cli("analyze study.toml --strict", status=3).stdout


def test_suggest_aims_at_the_crossing(linear, cli):
    linear(RANGE | adding(SWEEP))
    rows = pd.read_csv(io.StringIO(cli("suggest study.toml -n 2").stdout))
    assert rows.shape == (2, 2) and rows["a"].between(8, 13).all()


def test_an_alternative_gives_each_change(linear, analysed):
    other = '[alternatives.lighter]\nb = { law = "normal", mean = 4, std = 2 }'
    linear(adding(other) | {"above = 28": "above = 28, shortfalls = [0.95]"})
    found = analysed()
    change = found["alternatives"]["lighter"]["y"]
    assert change["mean"]["change"]["value"] == pytest.approx(-1, abs=1e-3)
    assert change["shortfalls"]["0.95"]["change"]["value"] == pytest.approx(-1, abs=1e-3)
    before, after = stats.norm.sf(28, [25, 24], np.sqrt(8))
    assert change["probability"]["change"]["value"] == pytest.approx(after - before, abs=2e-3)
    shortfall = 25 + np.sqrt(8) * stats.norm.pdf(stats.norm.ppf(0.95)) / 0.05
    assert found["outputs"]["y"]["shortfalls"]["0.95"]["value"] == pytest.approx(
        shortfall, abs=0.03
    )


@pytest.mark.parametrize(
    "entries",
    [
        "observations = { y = [28, 30] }\nnoise = 2",
        'observations = "tests.csv"\nnoise = 2',
        'observations = "tests.csv"\nnoise = { y = { column = "sd" } }',
    ],
)
def test_later_figures_use_the_posterior_and_free_what_the_test_held(entries, linear, analysed):
    Path("tests.csv").write_text("rig;y;sd\nA;28,0;2\nB;30,0;2\n")
    linear(adding(f"[calibration]\n{entries}\nat = {{ b = 7 }}\nn_samples = 8192"))
    found = analysed()
    # The test shows a = 11 with variance 1/2, and the prior has 10 with variance 1.
    mean, variance = (10 + 2 * 11) / 3, 1 / 3
    assert list(found["calibration"]["inputs"]) == ["a"]
    assert found["calibration"]["inputs"]["a"]["value"] == pytest.approx(mean, abs=0.02)
    y = found["outputs"]["y"]
    assert y["mean"]["value"] == pytest.approx(2 * mean + 5, abs=0.04)
    assert y["std"]["value"] == pytest.approx(np.sqrt(4 * variance + 4), rel=0.02)


@pytest.mark.slow
def test_observations_that_no_input_explains_fail_strict(linear, cli):
    linear(adding("[calibration]\nobservations = { y = 80 }\nnoise = 0.5\nn_samples = 4096"))
    cli("analyze study.toml --strict --report r.html", status=3)
    assert not re.search(r">\s*Yes\s*<", Path("r.html").read_text(encoding="utf-8"))


def test_the_report_answers_every_question(linear, cli):
    other = '[alternatives."<new>"]\nb = { law = "normal", mean = 4, std = 2 }'
    settings = {"[analysis]": "[analysis]\nat = { a = 11 }\nfailures = true"}
    linear(RANGE | adding(SWEEP + other) | settings | {"28": '28, unit = "kN"'})
    text = cli("analyze study.toml --report r.html").stdout
    page = Path("r.html").read_text(encoding="utf-8")
    assert "kN" in text and "What drives P(> 28) of y" in text
    assert "a at which P(&gt; 28) of y is 0.001" in page and "What if: &lt;new&gt;" in page
    assert "<new>" not in page and "y at a = 11 mm" in page
    assert re.search(r">\s*Yes\s*<", page)


def test_the_report_says_what_rests_on_a_posterior(linear, cli):
    test = "[calibration]\nobservations = { y = [28, 30] }\nnoise = 2\nn_samples = 8192\n"
    other = '[alternatives.lighter]\nb = { law = "normal", mean = 4, std = 2 }\n'
    curve = '[[sweep]]\nover = "b"\nvalues = [0, 7]\n'
    linear(adding(f"{test}at = {{ b = 7 }}\n{other}{curve}"))
    assert "probabilities only down to" in cli("analyze study.toml --report r.html").stdout
    opening, sections = Path("r.html").read_text(encoding="utf-8").split("</header>")
    assert "The figures use the posterior" in opening
    assert re.search(r"Change in the chance that y &gt; 28.*?>-[\d.]+%<", opening, re.DOTALL)
    assert "probabilities only down to" in opening
    assert "probabilities only down to" in sections


def test_a_rare_threshold_keeps_the_error_of_a_measured_input(linear, analysed):
    values = (5 + 2 * stats.norm.ppf((np.arange(30) + 0.5) / 30)).round(3).tolist()
    measured = {'law = "normal", mean = 5, std = 2': f'observed = {values}, law = "normal"'}
    linear(measured | {"above = 28": "above = 35"})
    chance = analysed()["outputs"]["y"]["probability"]
    assert chance["method"] != "sampling" and chance["input_error"] > chance["value"] / 4
    holds(chance, stats.norm.sf(35, 25, np.sqrt(8)), 0.01)


def test_a_run_of_weight_zero_is_left_out(linear, table, analysed):
    table.assign(y=table["y"].mask(table.index == 3, 900), w=1.0 * (table.index != 3)).to_csv(
        "runs.csv", index=False
    )
    linear({RUNS: '[runs]\nweight = "w"'})
    assert analysed()["outputs"]["y"]["mean"]["value"] == pytest.approx(25, abs=0.01)


@pytest.mark.parametrize("values", ["[4.0, 5.5, 6.0]", "[5, 5, 5, 5, 5, 5]"])
def test_values_that_give_no_law_stand_for_themselves_with_a_warning(values, linear, analysed):
    linear({'law = "normal", mean = 5, std = 2': f"observed = {values}"})
    taken = analysed()
    linear({'law = "normal", mean = 5, std = 2': f'observed = {values}, law = "empirical"'})
    stated = analysed()
    assert taken["outputs"] == stated["outputs"]
    assert 'law = "empirical"' in taken["warnings"][0]
    assert taken["warnings"][1:] == stated["warnings"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (adding('[[sweep]]\nover = "A"'), "no input 'A'. Did you mean 'a'?"),
        (adding(SWEEP + SWEEP + "levl = 3"), "[sweep] number 2: unknown key 'levl'"),
        (adding(SWEEP + 'statistic = "quantile"'), "p = 0.99 go together"),
        (adding(SWEEP + 'output = "z"'), "no output 'z'"),
        (adding('[[sweep]]\nover = "a"\nlevel = 2'), "[sweep] number 1"),
        (adding(SWEEP) | {"above = 28": ""}, "needs above or below"),
        (adding(SWEEP) | {"[analysis]": '[analysis]\noutside = "clip"'}, "cannot take outside"),
        (adding("[alternatives.x]\nc = 1"), "[alternatives] x: no input 'c'"),
        (adding('[alternatives.x]\na = { categories = ["p"] }'), "a distribution of numbers"),
        (RANGE | adding("[alternatives.x]\nb = 1"), "at = { a = ... }"),
        (RANGE | adding('[alternatives.x]\na = { value = 1, unit = "m" }'), "state 'a' in mm"),
        (adding("[calibration]\nobservations = { z = 1 }\nnoise = 1"), "no output 'z'"),
        (adding("[calibration]\nobservations = { y = 1 }\nnoise = 0"), "greater than 0"),
        (adding("[calibration]\nobservations = { y = [] }\nnoise = 1"), "observations of 'y'"),
        (RANGE | adding("[calibration]\nobservations = { y = 1 }\nnoise = 1"), "in the test"),
        ({"[analysis]": '[analysis]\nat = { a = "thick" }'}, "expected a number for 'a'"),
        ({"[analysis]": "[analysis]\nfailures = true", "above = 28": ""}, "needs above or below"),
    ],
)
def test_a_mistake_is_named_before_the_fit(changes, message, linear, refused, monkeypatch):
    monkeypatch.setattr("surrogate_uq.app.study.analysis.fit_runs", None)
    linear(changes)
    assert message in refused("analyze study.toml")


def test_failures_gives_the_event_s_inputs_and_what_drives_it(linear, analysed):
    linear({"[analysis]": "[analysis]\nfailures = true"})
    output = analysed()["outputs"]["y"]
    found = output["failures"]
    assert all(found[key] == output["probability"][key] for key in ("value", "low", "high"))
    beyond = stats.truncnorm(3 / np.sqrt(8), np.inf, 25, np.sqrt(8)).mean()
    assert found["means"]["y"]["value"] == pytest.approx(beyond, abs=0.03)
    assert found["inputs"]["a"]["given"] > 11 > found["inputs"]["a"]["usual"]
    total = found["sensitivity"]["total"]  # 2a and b have the same variance
    assert total["a"]["value"] == pytest.approx(total["b"]["value"], abs=0.03)


def test_a_calibration_may_take_each_observation_as_a_noisy_run(linear, analysed):
    table = "[calibration]\nobservations = { y = 25 }\nnoise = 0.01\nn_samples = 4096\n"
    linear(adding(table + "include_noise = true") | {"degree = 2": "degree = 1\nnoise = 2"})
    # The variance of a falls from 1 by cov(a, y)² / (var(y) + 2²).
    spread = analysed()["calibration"]["inputs"]["a"]["std"]
    assert spread == pytest.approx(np.sqrt(1 - 4 / 12), abs=0.03)
