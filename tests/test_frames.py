"""Tables of other libraries than pandas are matched by name."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=1, high=3)})
X = suq.design(INPUTS, 16, random_state=0)
A, B = X.T
Y = A + 2 * B


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def frame(request):
    return lambda **columns: request.param(columns)


def chaos(inputs=INPUTS, **options):
    return suq.PolynomialChaosSurrogate(inputs, random_state=0, **options)


@pytest.mark.parametrize("inputs", [INPUTS, None])
def test_fit_and_predict(frame, inputs):
    model = chaos(inputs).fit(frame(b=B, a=A), frame(sum=Y, b=B))
    assert model.validation_.names == ["sum", "b"]
    for rows in (frame(a=[0.5], b=[2.0]), frame(b=[2.0], a=[0.5])):
        assert_allclose(model.predict(rows), [[4.5, 2]])
        assert_allclose(model.sample_functions(1)(rows), [[[4.5, 2]]], atol=1e-3)
        assert model.support_.contains(rows).all()
    with pytest.raises(ValueError, match=r"missing \['b'\]; unexpected \['c'\]"):
        model.predict(frame(a=[0.5], c=[2.0]))


def test_failed_runs(frame):
    good = A < 0.7
    model = chaos().fit(X[good], Y[good], failed=frame(b=B[~good], a=A[~good]))
    plain = chaos().fit(X[good], Y[good], failed=X[~good])
    assert_array_equal(model.failures_.probability(X), plain.failures_.probability(X))


def test_noise_by_output(frame):
    y, ones = frame(p=Y, q=B), np.ones(len(X))
    model = chaos().fit(X, y, noise_std=frame(q=0.2 * ones, p=0.1 * ones))
    assert_allclose(model.noise_std_, [0.1, 0.2])
    assert_allclose(chaos(noise=pd.Series({"q": 0.2, "p": 0.1})).fit(X, y).noise_std_, [0.1, 0.2])
    with pytest.raises(ValueError, match="Name each column after its output"):
        chaos().fit(X, y, noise_std=frame(q_std=ones, p_std=ones))


def test_correlation(frame):
    laws = dict.fromkeys("abc", INPUTS["a"])
    columns = {"c": [1.0, 0.5, 0], "a": [0.5, 1, 0.0], "b": [0.0, 0, 1]}
    for table in (frame(**columns), frame(input=["c", "a", "b"], **columns)):
        assert suq.Inputs(laws, table).correlation[0].tolist() == [1, 0, 0.5]


def test_observed_values_and_tolerance_bounds(frame):
    assert suq.observed(frame(load=[9.5, 10.0, 11.1]), "empirical").mean() == pytest.approx(10.2)
    assert suq.tolerance_bound(frame(p=np.arange(99.0), q=np.ones(99))).names == ["p", "q"]


def test_designs(frame):
    extended = suq.design(INPUTS, 3, extend=frame(b=B, a=A), random_state=0)
    assert_array_equal(extended, suq.design(INPUTS, 3, extend=X, random_state=0))


@pytest.mark.parametrize("inputs", [INPUTS, None])
def test_run(frame, inputs):
    model = suq.from_function(lambda a, b: frame(sum=[a + 2 * b]))
    assert_allclose(suq.run(model, frame(b=B, a=A), inputs).y["sum"], Y)
    assert_allclose(model(frame(b=B, a=A))["sum"], Y)


def test_a_callable_that_returns_a_frame(frame):
    def model(X):
        columns = [("p", X[:, 0]), ("q", X[:, 1])]
        return frame(**dict(columns if X[0, 0] < 0.5 else columns[::-1]))

    assert_array_equal(suq.run(model, X, INPUTS).y[["p", "q"]], X)
    result = suq.propagate(model, INPUTS, n_samples=1024, random_state=0)
    assert_allclose([result[name].mean().value for name in "pq"], [0.5, 2], atol=1e-3)


def test_the_runs_of_a_regressor(frame):
    model = LinearRegression().fit(pd.DataFrame({"b": B, "a": A}), Y)
    runs = suq.Runs(frame(a=A, b=B), frame(sum=Y))
    result = suq.propagate(model, INPUTS, runs=runs, n_samples=1024, random_state=0)
    assert result.names == ["sum"]
    assert result.mean().value == pytest.approx(4.5, abs=1e-3)


def test_a_learning_curve(frame):
    options = {"sizes": [12, 16], "repeats": 1, "statistics": [suq.Mean()], "random_state": 0}
    curve = suq.learning_curve(chaos(None), frame(b=B, a=A), frame(sum=Y), INPUTS, **options)
    assert_allclose(curve.history["value"], 4.5, atol=1e-3)


def test_refine_takes_up_runs():
    runs = pl.DataFrame({"b": B, "a": A}), pl.Series("sum", Y)
    options = {"runs": runs, "surrogate": chaos(), "max_runs": 30, "random_state": 0}
    result = suq.refine(lambda X: X @ [1, 2], INPUTS, target=suq.Mean(), **options)
    assert result.estimate.value == pytest.approx(4.5, abs=1e-3)


def test_labels_and_levels_without_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import numpy as np, polars as pl, surrogate_uq as suq
from surrogate_uq.surrogates.multifidelity.levels import level_numbers
x, metal = np.linspace(0, 1, 12), ["tin", "lead"] * 6
for kind in (pl.String, pl.Categorical, pl.Enum(["tin", "lead"])):
    X = pl.DataFrame({"x": x, "metal": pl.Series(metal, dtype=kind)})
    model = suq.PolynomialChaosSurrogate().fit(X, X["x"] + 3 * (X["metal"] == "lead").cast(float))
    assert abs(model.predict(pl.DataFrame({"metal": ["lead"], "x": [0.5]}))[0] - 3.5) < 1e-6
assert level_numbers(X["metal"], X)[1] == ["tin", "lead"]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_list_of_named_rows_is_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["a", "b"])
    y = [pd.Series({"p": a, "q": 100 + b})[:: (-1) ** k] for k, (a, b) in enumerate(X.to_numpy())]
    model = suq.PolynomialChaosSurrogate(degree=1).fit(X, y)
    assert model.validation_.names == ["p", "q"]
    assert np.allclose(model.predict([pd.Series({"b": 0.75, "a": 0.25})]), [[0.25, 100.75]])
