"""[optimize] on y = 2a + b, with b normal(5, 2): the greatest safe a has a closed form."""

import io
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

SIZE = (28 - 5 - 2 * stats.norm.isf(1e-3)) / 2
RANGE = {'{ law = "normal", mean = 10, std = 1 }': '{ interval = [6, 13], unit = "mm" }'}
PROBLEM = """[optimize]
over = ["a"]
maximize = "3 * a"
subject_to = [{ output = "y", at_most = 1e-3 }, { expression = "a ** 2", at_least = 4 }]
"""


def asking(problem=PROBLEM):
    return RANGE | {"[runs]": f"{problem}\n[runs]"}


def test_the_other_figures_are_those_at_the_best_design(linear, analysed):
    linear(asking() | {"[analysis]": "[analysis]\nparameter_effects = true"})
    found = analysed()
    best = found["optimum"]
    assert best["design"] == pytest.approx({"a": SIZE}, abs=0.02) and best["feasible"]
    assert [each["binding"] for each in best["requirements"]] == [True, False]
    assert found["outputs"]["y"]["mean"]["value"] == pytest.approx(2 * SIZE + 5, abs=0.04)
    tighter = stats.norm.sf(stats.norm.isf(1e-3) / 0.9) - 1e-3
    assert found["parameter_effects"]["y"]["std"]["b"]["value"] == pytest.approx(tighter, rel=0.1)


@pytest.mark.slow
def test_the_text_the_report_and_the_suggested_runs(linear, cli):
    linear(asking())
    assert "Best design: a = 8.4" in cli("analyze study.toml --report page.html").stdout
    assert "met, and binding" in Path("page.html").read_text(encoding="utf-8")
    rows = pd.read_csv(io.StringIO(cli("suggest study.toml -n 2").stdout))
    assert rows["a"].tolist() == pytest.approx([SIZE] * 2, abs=0.1)


@pytest.mark.slow
def test_run_refines_for_the_design_and_resumes_from_its_store(linear, cli):
    Path("line.py").write_text("def line(a, b):\n    return {'y': 2 * a + b}\n")
    simulator = '[simulator]\nfunction = "line.py:line"\n[refine]\nrtol = 0.01\nbatch_size = 2'
    linear(asking() | {'[runs]\ntable = "runs.csv"': simulator, "degree = 2": "degree = 1"})
    first = cli("run study.toml").stdout.splitlines()[0]
    assert first.startswith("Converged after") and "a = 8.4" in first
    assert cli("run study.toml").stdout.splitlines()[0] == first


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["a"]', '["c"]', "[optimize] over: no input 'c'"),
        ('["a"]', '["a", "a"]', "names a variable twice"),
        ("3 * a", "3 * b", "no design variable has this name"),
        ("maximize", 'minimize = "a"\nmaximize', "exactly one of the keys minimize and maximize"),
        (", at_most = 1e-3", "", "subject_to.number 1: a requirement needs at_most"),
        ("1e-3", "5", "strictly between 0 and 1"),
        ("1e-3", "250", 'To limit the output itself, add statistic = "mean"'),
        ('["a"]', '["a", "b"]', "remove its scatter"),
        ('"y"', '"z"', "no output 'z'"),
    ],
)
def test_mistakes_are_named(old, new, message, linear, refused):
    linear(asking(PROBLEM.replace(old, new)))
    assert message in refused("analyze study.toml")


def test_an_output_to_aim_at_is_not_ignored_for_the_design(linear, refused):
    linear(asking(f'{PROBLEM}[refine]\noutput = "y"\n'))
    assert "the best design names its own outputs" in refused("suggest study.toml -n 2")
