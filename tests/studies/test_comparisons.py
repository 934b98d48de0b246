import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogate_uq as suq
from surrogate_uq import compare_designs, compare_surrogates

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=3), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 30, random_state=0)
PROCESS = suq.GaussianProcessSurrogate(random_state=0)
quiet = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")


def model(X):
    return np.sin(X[:, 0]) + X[:, 1] ** 2


class Broken(LinearRegression):
    def fit(self, X, y):
        raise RuntimeError("no\nlicence")


def test_ranking_statistics_and_a_crash():
    candidates = {"broken": Broken(), "line": LinearRegression(), "kriging": PROCESS}
    frame = INPUTS.to_frame(X)[["b", "a"]]
    with pytest.warns(suq.TrustWarning, match="'broken' failed. RuntimeError: no licence"):
        result = compare_surrogates(candidates, frame, model(X), INPUTS, cv=3, random_state=0)
    table = result.to_frame()
    assert list(table.index) == ["kriging", "line", "broken"] and result.best == "kriging"
    assert table["coverage"].notna().tolist() == [True, False, False]
    assert (table["fit_time"][:2] > 0).all() and not hasattr(PROCESS, "fitted_")
    means, truth = result.statistics.query("statistic == 'mean'"), (2 - np.cos(3)) / 3
    assert ((means["low"] < truth) & (truth < means["high"])).tolist() == [True, True]
    assert table.loc["kriging", "mean"] == pytest.approx(truth, abs=0.01)
    assert len(result.plot(ax=Figure().subplots(2, 2))) == 4 and "q95" in repr(result)


@quiet
def test_errors_are_those_of_scikit_learn():
    Y = np.column_stack([model(X), 1e6 * X[:, 0] ** 2, np.full(30, 7.0)])
    result = compare_surrogates([LinearRegression()], X, Y, cv=KFold(4))
    misses = cross_val_predict(LinearRegression(), X, Y, cv=KFold(4)) - Y
    expected = np.sqrt(np.mean((misses[:, :2] / Y[:, :2].std(0)) ** 2))
    assert result.table.loc["LinearRegression", "error"] == pytest.approx(expected)


@quiet
def test_related_rows_do_not_flatter():
    rng = np.random.default_rng(0)
    rows, y = np.repeat(rng.random((20, 3)), 4, axis=0), np.repeat(rng.normal(size=20), 4)
    rows[::2, 0] += 1e-5
    nearest = [KNeighborsRegressor(1)]
    assert compare_surrogates(nearest, rows, y, random_state=0).table["q2"].iloc[0] < 0
    mixed = KFold(10, shuffle=True, random_state=0)
    assert compare_surrogates(nearest, rows, y, cv=mixed).table["q2"].iloc[0] > 0.9


def test_pipelines_equal_names_and_threads():
    candidates = [make_pipeline(StandardScaler(), PROCESS), PROCESS]
    one, two = (
        compare_surrogates(candidates, X, model(X), cv=2, n_jobs=n, random_state=0).table
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one[["error", "coverage"]], two[["error", "coverage"]])
    assert len(one) == 2 and one["coverage"].notna().all()


@quiet
def test_all_candidates_fail():
    result = compare_surrogates([Broken()], X, model(X), INPUTS)
    assert "no licence" in repr(result)
    with pytest.raises(ValueError, match="Every candidate failed"):
        _ = result.best


@pytest.mark.parametrize(
    "change, message",
    [
        ({"candidates": PROCESS}, "list or a dict"),
        ({"candidates": [LinearRegression]}, "must be a regressor"),
        ({"y": np.r_[np.nan, np.ones(29)]}, "NaN"),
        ({"y": np.ones(29)}, "30 rows"),
        ({"cv": 31}, "Lower cv"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "training rows"),
        ({"statistics": [suq.Mean()]}, "needs inputs"),
        ({"statistics": ["mean"], "inputs": INPUTS}, "such as"),
    ],
)
def test_bad_comparison(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_surrogates(**{"candidates": [PROCESS], "X": X, "y": model(X), **change})


def test_random_designs_follow_the_square_root_law():
    options = {"methods": ["random", "sobol"], "sizes": [16, 256], "surrogate": False}
    result = compare_designs(model, INPUTS, **options, repeats=100, random_state=0)
    errors = result.to_frame().set_index(["method", "runs"])["mean_error"]
    assert errors["random"].tolist() == pytest.approx([1 / 4, 1 / 16], rel=0.2)
    assert errors["sobol", 256] < errors["random", 256] / 10


def test_surrogate_error_falls_and_an_impossible_design_is_a_row():
    options = {"methods": ["lhs", "factorial"], "sizes": [9, 24], "repeats": 2}
    with pytest.warns(suq.TrustWarning, match="'factorial' with 24 runs failed"):
        result = compare_designs(model, INPUTS, **options, random_state=0)
    errors = result.to_frame()["error"]
    assert errors[1] < errors[0] / 3 and errors.isna().tolist() == [False, False, False, True]
    assert len(result.plot(ax=Figure().subplots()).lines) == 2 and "lhs" in repr(result)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"methods": ["latin"]}, "one of"),
        ({"sizes": [1]}, "at least 2"),
        ({"sizes": []}, "at least one"),
        ({"model": lambda X: 0 * X[:, 0]}, "do not vary"),
        ({"model": lambda X: np.nan * X[:, 0]}, "NaN"),
    ],
)
def test_bad_design_comparison(change, message):
    with pytest.raises(ValueError, match=message):
        compare_designs(**{"model": model, "inputs": INPUTS, **change})


def test_a_value_that_a_run_lacks_is_left_out_of_the_error():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    Y = X + rng.normal(0, 0.03, X.shape)
    model = suq.PolynomialChaosSurrogate(degree=1)
    whole = suq.compare_surrogates([model], X, Y, random_state=0).table
    Y[[3, 17], 1] = np.nan
    partial = suq.compare_surrogates([model], X, Y, random_state=0).table
    columns = ["error", "rmse", "coverage"]
    assert partial[columns].to_numpy() == pytest.approx(whole[columns].to_numpy(), rel=0.05)
