"""Gradients from a table's columns and from a simulator, and bounds in the study file."""

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.app.study.file import Study
from surrogate_uq.app.study.fitting import fit_study

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TableWarning")
STUDY = """
[inputs]
b = { law = "uniform", low = 0, high = 2 }
a = { law = "uniform", low = 0, high = 2 }
[outputs]
y = { gradients = "dy_d{input}" }
[runs]
table = "runs.csv"
[surrogate]
kind = "gaussian_process"
[analysis]
n_samples = 4096
sensitivity = false
"""
MODEL = """
from math import cos, sin

def model(a, b):
    return {"y": sin(a * b) + a, "dy_da": b * cos(a * b) + 1, "dy_db": a * cos(a * b)}
"""


@pytest.fixture
def runs(folder):
    a, b = np.random.default_rng(0).uniform(0, 2, (2, 14))
    slopes = {"dy_da": b * np.cos(a * b) + 1, "dy_db": a * np.cos(a * b)}
    frame = pd.DataFrame({"a": a, "b": b, "y": np.sin(a * b) + a, **slopes})
    frame.loc[3, "dy_db"] = np.nan
    frame.to_csv("runs.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "stated", ["d{output}_d{input}", "dy*", {"y": "dy*"}, {"y": {"a": "dy_da", "b": "dy_db"}}]
)
def test_a_table_gives_gradients_and_an_empty_cell_fails_no_run(runs, stated):
    found = suq.read_runs("runs.csv", "y", ["b", "a"], gradients=stated)
    assert len(found) == 14 and not found.notes
    slopes = found.gradients["y"][["a", "b"]]
    np.testing.assert_allclose(slopes, runs[["dy_da", "dy_db"]])


@pytest.mark.parametrize(
    ("inputs", "stated", "said"),
    [
        (None, "dy*", "name the inputs too"),
        (["a", "b"], ["dy_da", "dy_db"], "which input each column belongs to; got a list"),
        (["a", "b"], {"y": ["dy_da", "dy_db"]}, "got a list"),
        (["a"], "dy*", r"fit 2 column\(s\), but there are 1"),
        (["a", "b"], "dz_d{input}", "no column 'dz_da'"),
        (["a", "b"], {"y": {"c": "dy_da"}}, "name 'c', but the numeric inputs"),
        (["a", "b"], {"y": {"a": "b"}}, "cannot be both 'b' and the derivative"),
    ],
)
def test_mistakes_in_naming_the_columns(runs, inputs, stated, said):
    with pytest.raises(ValueError, match=said):
        suq.read_runs("runs.csv", "y", inputs, gradients=stated)


def test_a_study_pools_the_gradients_of_its_table_and_its_simulator(runs, write, cli):
    write(MODEL, name="model.py")
    path = write(STUDY + '[simulator]\nfunction = "model.py:model"')
    cli("run study.toml -n 18")
    assert "35 of 35 derivatives" in fit_study(Study.read(path)).model.description_


def test_init_writes_them_into_the_study(runs, cli):
    cli("init runs.csv --inputs a,b --outputs y --gradients dy_d{input}")
    assert Study.read("study.toml").outputs["y"].gradients == "dy_d{input}"


def test_wrong_gradients_reach_the_findings(runs, write, cli):
    runs.assign(dy_da=-runs.dy_da, dy_db=-runs.dy_db).to_csv("runs.csv", index=False)
    write(STUDY)
    assert "disagree with its values" in " ".join(cli("analyze study.toml").stdout.split())


def test_what_cannot_use_gradients_says_so(runs, write, refused):
    write(STUDY, {'"gaussian_process"': '"chaos"'})
    assert "cannot use gradients" in refused("analyze study.toml")
    write(STUDY + '[simulator]\nfunction = "model.py:model"\n[refine]\nrtol = 0.1')
    assert "cannot use gradients" in refused("run study.toml")


def test_bounds(runs, write, refused):
    stated = 'gradients = "dy_d{input}"'
    model = fit_study(Study.read(write(STUDY, {stated: "bounds = { low = 0 }"}))).model
    assert model.bounds == {"y": (0, None)}
    write(STUDY, {stated: "bounds = { high = 1 }"})
    assert "Run line 2 has y" in refused("analyze study.toml")
    write(STUDY, {stated: "bounds = { low = 2, high = 1 }"})
    assert "y.bounds: expected low below high" in refused("analyze study.toml")


def test_the_interval_of_a_prediction_keeps_to_the_bounds(runs, write, cli):
    runs.assign(y=np.maximum(runs["y"] - 1, 0)).to_csv("runs.csv", index=False)
    write(STUDY, {'gradients = "dy_d{input}"': "bounds = { low = 0 }"})
    pd.DataFrame({"a": np.linspace(0.2, 1.8, 30), "b": 0.5}).to_csv("points.csv", index=False)
    cli("predict study.toml points.csv -o predicted.csv")
    found = pd.read_csv("predicted.csv")
    assert found["y_low"].min() == 0 and (found["y_high"] > found["y"]).all()


def test_the_interval_of_a_prediction_follows_a_count_and_a_floor(cli):
    X = pd.DataFrame(np.random.default_rng(0).random((450, 2)), columns=["a", "b"])
    smooth = np.sin(4 * X.a * X.b) + X.b
    Y = pd.DataFrame({"count": np.round(5 * smooth), "gap": np.maximum(smooth - 1, 0)})
    suq.save(suq.GaussianProcessSurrogate(random_state=0).fit(X[:50], Y[:50]), "model.suq")
    X[50:].to_csv("points.csv", index=False)
    cli("predict model.suq points.csv -o predicted.csv")
    found, truth = pd.read_csv("predicted.csv"), Y["count"][50:].to_numpy()
    assert ((found["count_low"] <= truth) & (truth <= found["count_high"])).mean() >= 0.95
    assert found["gap_low"].min() == 0
