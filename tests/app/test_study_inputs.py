import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_uq as suq
from surrogate_uq.app.study.file import Study

TEXT = """
    [inputs]
    p = { samples = "posterior.csv", unit = "m" }
    a = { law = "normal", mean = 0, std = 1, description = "the load" }
    E = { field = "mesh.csv", coordinates = ["x"], mean = "m", std = 2, length = 0.5, modes = 2 }
    s = { data = "coupons.csv", column = "u", law = "normal" }
    b = { law = "uniform", low = 0, high = 1 }
    t = { data = "coupons.csv", column = "v", law = "normal", high = 20 }
    q = { samples = "./posterior.csv" }
    [correlation]
    copula = "student"
    degrees_of_freedom = 3
    a.b = 0.5
"""


@pytest.fixture
def tables(folder):
    u, v = np.random.default_rng(0).normal(size=(2, 200))
    pd.DataFrame({"p": u, "q": u**2}).to_csv("posterior.csv", index=False)
    pd.DataFrame({"u": u, "v": u + v / 2})[:20].to_csv("coupons.csv", index=False)
    pd.DataFrame({"x": np.arange(9) / 8, "m": np.arange(9.0)}).to_csv("mesh.csv", index=False)


def test_every_kind_of_input_in_one_study_and_in_its_saved_model(write, tables):
    study = Study.read(write(TEXT))
    inputs = study.inputs
    assert inputs.names == ["p", "a", "E_1", "E_2", "s", "b", "t", "q"]
    assert inputs.units == {"p": "m"} and inputs.descriptions["a"] == "the load"
    assert inputs.measured == ["p", "s", "t", "q"] and inputs["t"].support()[1] == 20
    assert "student (3 degrees" in repr(inputs.copula) and inputs.correlation[1, 5] == 0.5
    assert {path.name for path in study.files} >= {"posterior.csv", "coupons.csv", "mesh.csv"}
    assert_allclose(study.fields["E"]([0, 0]), np.arange(9))
    X = suq.design(inputs, 30, random_state=0)
    assert_allclose(X[:, 7], X[:, 0] ** 2, atol=1e-9)
    model = suq.from_function(study.with_fields(lambda p, a, E, s, b, t, q: E[3] + a))
    assert_allclose(model(inputs.to_frame(X)), study.fields["E"](X, inputs)[:, 3] + X[:, 1])

    suq.save(suq.PolynomialChaosSurrogate(inputs, degree=1).fit(X, X.sum(1)), "model.suq")
    loaded = suq.load("model.suq").inputs
    assert (loaded.units, loaded.descriptions) == (inputs.units, inputs.descriptions)
    assert_array_equal(suq.design(loaded, 30, random_state=0), X)
    first, second = (each.plausible(1, np.random.default_rng(0))[0] for each in (inputs, loaded))
    assert_array_equal(first.sample(5, random_state=0), second.sample(5, random_state=0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a.b =", "a.p =", "'p' is a field or comes from a table"),
        ("a.b = 0.5", "a = 0.5", r"\[correlation\].*expected a table"),
        ("a.b = 0.5", 'a.b = "high"', r"\[correlation\] a.b: expected a number"),
        ('"student"', '"t"', r"\[correlation\] copula: expected"),
        ('"student"', '"frank"', r"\[correlation\]: degrees_of_freedom applies only"),
        ('column = "u", ', "", r"\[inputs\] .*no column.*Name the column"),
        ("length = 0.5", "length = -1", r"\[inputs\] E: length must be"),
        ("q = {", "E_1 = 2\n    q = {", "its mode is called 'E_1'"),
    ],
)
def test_mistakes(write, tables, old, new, message):
    with pytest.raises(ValueError, match=message):
        Study.read(write(TEXT.replace(old, new))).inputs  # noqa: B018


@pytest.mark.slow
def test_a_posterior_with_two_modes_is_saved_with_a_model(folder):
    prior = suq.Inputs(dict.fromkeys("ab", suq.normal(mean=0, std=1)))
    posterior = suq.calibrate(
        lambda X: (X[:, 0] + X[:, 1]) ** 2, prior, observations=[4.0], noise=0.5, random_state=0
    ).inputs
    inputs = posterior | suq.Inputs(
        dict.fromkeys("cd", prior["a"]), {("c", "d"): -0.5}, copula="frank"
    )
    X = suq.design(inputs, 20, random_state=0)
    suq.save(suq.PolynomialChaosSurrogate(inputs, degree=1).fit(X, X.sum(1)), "model.suq")
    assert_array_equal(suq.design(suq.load("model.suq").inputs, 20, random_state=0), X)


def test_a_sample_takes_a_column_of_weights(write, folder):
    x = np.linspace(0, 1, 401)
    pd.DataFrame({"a": x, "b": -x, "w": x}).to_csv("draws.csv", index=False)
    text = '[inputs]\na = { samples = "draws.csv", weights = "w" }\nb = { samples = "draws.csv" }'
    assert_allclose(Study.read(write(text)).inputs.nominal, [2 / 3, -2 / 3], atol=0.005)
