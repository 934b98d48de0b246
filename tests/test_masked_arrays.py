"""A masked value is a missing one, wherever an array comes in. The value under it is never read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_uq as suq

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=40), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 20, random_state=0)
Y = X[:, 0] + X[:, 1]


def hidden(values, where=3, dtype=float):
    """`values` with a masked fill value at one place."""
    values = np.ma.array(values, dtype=dtype, copy=True)
    values[where] = 99
    values[where] = np.ma.masked
    return values


@pytest.fixture(scope="module")
def model():
    return suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(X, Y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": hidden(X, (3, 1))}, "X contains NaN.*'b', row 3"),
        ({"X": list(hidden(X, (3, 1)))}, "X contains NaN.*'b', row 3"),
        ({"y": hidden(Y)}, "y contains NaN.*row 3"),
        ({"y": hidden(Y, dtype=int)}, "y contains NaN.*row 3"),
        ({"sample_weight": hidden(np.ones(20))}, "sample_weight must hold"),
        ({"noise_std": hidden(np.ones(20))}, "noise_std must be"),
        ({"failed": hidden(X[:4], (3, 0))}, "NaN.*'a', row 3"),
    ],
)
def test_a_fit_refuses_a_masked_value_as_it_does_nan(given, message):
    with pytest.raises(ValueError, match=message):
        suq.PolynomialChaosSurrogate(INPUTS).fit(**{"X": X, "y": Y} | given)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.predict(hidden(X)),
        lambda model: model.score(X, hidden(Y)),
        lambda model: model.score(X, Y, hidden(np.ones(20))),
        lambda model: suq.run(lambda X: X[:, 0], hidden(X), INPUTS),
        lambda model: suq.design(INPUTS, 2, extend=hidden(X)),
        lambda model: suq.sweep(model, INPUTS, suq.Mean(), over="a", values=hidden([1, 2, 3, 4])),
        lambda model: suq.compare_surrogates([model], X, hidden(Y), INPUTS),
    ],
)
def test_other_calls_refuse_it_too(model, call):
    with pytest.raises(ValueError, match=r"(?i)nan|finite"):
        call(model)


def test_a_mask_that_hides_nothing_changes_nothing(model):
    again = suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(np.ma.array(X), np.ma.array(Y))
    assert_array_equal(again.predict(np.ma.array(X)), model.predict(X))


def test_a_masked_derivative_is_unknown():
    gradients = hidden(np.ones((20, 2)), (3, 1))
    fits = [
        suq.GaussianProcessSurrogate(random_state=0).fit(X, Y, gradients=given).predict(X / 2)
        for given in (gradients, gradients.filled(np.nan))
    ]
    assert_array_equal(*fits)


def partly(X):
    return np.ma.masked_equal(np.where(X[:, 0] > 30, -99, X[:, 0]), -99)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize(
    "function",
    [
        partly,
        lambda X: {"y": partly(X)},
        lambda X: list(partly(X)[:, None]),
        suq.from_function(lambda a, b: partly(np.array([[a]]))),
        suq.from_function(lambda a, b: {"y": partly(np.array([[a]]))[0]}),
    ],
)
def test_a_masked_output_is_a_failed_run(function):
    result = suq.propagate(function, INPUTS, n_samples=1024, random_state=0)
    assert_allclose(result.mean().value, 15, atol=0.2)
    assert not result.trusted
    runs = suq.run(function, X, INPUTS)
    assert len(runs.failed) == 5
    assert_allclose(runs.y.iloc[:, 0], runs.X["a"])


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("wrap", [lambda y: y, list, lambda y: {"y": y}])
def test_a_masked_run_lies_beyond_a_tolerance_bound(wrap):
    y = hidden(np.arange(100.0) / 100)
    bound = suq.tolerance_bound(wrap(y), side="lower")
    assert bound.lower == suq.tolerance_bound(y.filled(np.nan), side="lower").lower == 0


def test_runs_hold_nan_for_a_masked_value():
    assert np.isnan(suq.Runs(pd.DataFrame(X), hidden(Y)).y[3])


def twice(X):
    return np.column_stack([X[:, 0], X[:, 0]])


MEASURED = np.ma.masked_equal([[19, -99], [-99, -99], [21, 20], [-99, 20]], -99)


@pytest.mark.parametrize(
    ("observations", "noise", "count"),
    [
        (MEASURED, 1, 4),
        (list(MEASURED), [1, 1], 4),
        (MEASURED, np.ma.array(np.where(MEASURED.mask, 1e-3, 1), mask=MEASURED.mask), 4),
        ({"y0": MEASURED[:, 0]}, 1, 2),
        (MEASURED[3:], [100, 1], 1),
    ],
)
def test_calibrate_leaves_out_what_was_not_measured(observations, noise, count):
    prior = {"a": INPUTS["a"]}
    result = suq.calibrate(twice, prior, observations=observations, noise=noise, random_state=0)
    assert result.samples["a"].mean() == pytest.approx(20, abs=0.1)
    assert result.samples["a"].std() == pytest.approx(count**-0.5, rel=0.1)


@pytest.mark.parametrize(
    ("observations", "noise", "message"),
    [(MEASURED[1:2], 1, "Every observation"), (MEASURED, hidden([1, 1], 0), "noise of 'y0'")],
)
def test_calibrate_needs_a_value_and_its_noise(observations, noise, message):
    with pytest.raises(ValueError, match=message):
        suq.calibrate(twice, INPUTS, observations=observations, noise=noise)


@pytest.mark.parametrize("transform", [INPUTS.from_unit, INPUTS.from_normal])
def test_a_masked_point_maps_to_nan(transform):
    assert_array_equal(np.argwhere(np.isnan(transform(hidden(X / 40, (3, 1))))), [[3, 1]])


def test_a_table_with_named_fields_keeps_its_mask():
    lines = ["a,b", *(f"{a},{b}" for a, b in X)]
    options = {"delimiter": ",", "names": True, "usemask": True}
    assert suq.Inputs.from_data(np.genfromtxt(lines, **options)).names == INPUTS.names
    with pytest.raises(ValueError, match="'b' is nan in row 20"):
        suq.Inputs.from_data(np.genfromtxt([*lines, "1,"], **options))
