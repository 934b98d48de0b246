"""The surrogates as scikit-learn regressors."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import surrogate_uq as suq

QUICK = {
    "gp": suq.GaussianProcessSurrogate,
    "chaos": suq.PolynomialChaosSurrogate,
    "mlp": lambda *a, **k: suq.MLPSurrogate(*a, n_members=4, alpha=1e-3, max_iter=200, **k),
    "auto": suq.AutoSurrogate,
}
families = pytest.mark.parametrize("make", QUICK.values(), ids=QUICK)
INPUTS = suq.Inputs({"a": suq.uniform(low=1, high=3), "b": suq.normal(mean=0, std=1)})
X = suq.design(INPUTS, 30, random_state=0)
NEW = INPUTS.sample(200, random_state=1)


def truth(X):
    return np.exp(X[:, 0] / 2) + np.sin(X[:, 1]) * X[:, 0]


@pytest.mark.filterwarnings("ignore::surrogate_uq.PoorSurrogateWarning")
@pytest.mark.filterwarnings("ignore:sample_weight divides")
@parametrize_with_checks([make() for make in QUICK.values()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_search_and_cross_validation():
    pipeline = make_pipeline(StandardScaler(), suq.GaussianProcessSurrogate(random_state=0))
    grid = {"gaussianprocesssurrogate__kernel": ["exponential", "squared_exponential"]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, truth(X))
    assert search.best_estimator_[-1].kernel == "squared_exponential"
    assert search.best_estimator_.predict(NEW, return_std=True)[1].shape == (200,)
    assert cross_val_score(suq.PolynomialChaosSurrogate(INPUTS), X, truth(X), cv=5).mean() > 0.98


@families
def test_columns_are_matched_by_name(make):
    frame, new = INPUTS.to_frame(X), INPUTS.to_frame(NEW)
    model = make(INPUTS, random_state=0).fit(frame[["b", "a"]], truth(X))
    np.testing.assert_array_equal(model.predict(new[["b", "a"]]), model.predict(new))
    assert model.score(new, truth(NEW)) > 0.95
    with pytest.raises(ValueError, match=r"missing \['b'\]; unexpected \['c'\]"):
        model.predict(new.rename(columns={"b": "c"}))


@families
def test_functions_match_the_claimed_error(make):
    model = make(INPUTS, random_state=0).fit(X, np.column_stack([truth(X), 1000 * truth(X)]))
    functions = model.sample_functions(600, random_state=0)
    values, (mean, std) = functions(NEW), model.predict(NEW, return_std=True)
    assert values.shape == (600, 200, 2)
    np.testing.assert_allclose(functions[3](NEW[:7]), values[3, :7], rtol=1e-6)
    assert 0.8 < np.median(np.sqrt(np.mean((values - mean) ** 2, axis=0)) / std) < 1.5
    assert np.mean(abs(mean[:, 0] - truth(NEW)) < 1.96 * std[:, 0]) > 0.8
    assert mean[:, 1].std() / mean[:, 0].std() == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("name", QUICK)
def test_units_order_and_threads_change_nothing(name):
    def fitted(X, y, new, **options):
        return QUICK[name](random_state=0, **options).fit(X, y).predict(new, return_std=True)

    y, rows, units = truth(X), np.random.default_rng(0).permutation(30), np.array([1e-9, 1e7])
    mean, std = fitted(X, y, NEW)
    np.testing.assert_array_equal(fitted(X[rows], y[rows], NEW, n_jobs=1), (mean, std))
    scaled = np.array(fitted(X * units, 1e12 * y, NEW * units)) / 1e12
    assert (abs(scaled[0] - mean) <= 0.01 * std + 1e-12).all()
    np.testing.assert_allclose(scaled[1], std, rtol=0.01)
    # Another order of the columns rounds sums differently, and may tune another, equal fit.
    swapped = fitted(X[:, ::-1], y, NEW[:, ::-1])[0]
    assert np.mean(abs(swapped - mean) <= std + 1e-9) > 0.9


def test_pickle_keeps_predictions_and_functions():
    model = suq.AutoSurrogate(INPUTS, random_state=0).fit(X, truth(X))
    pair = model, pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(*(m.sample_functions(3, random_state=0)(NEW) for m in pair))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": (X - X.mean(0)) * [1e4, 1]}, "Input 'a' runs from"),
        ({"y": np.r_[np.nan, truth(X)[1:]]}, "failed="),
        ({"y": truth(X)[1:]}, "30 rows but y has 29"),
        ({"noise_std": [1, 2]}, "per run"),
        ({"X": np.vstack([[np.inf, 0], X[1:]])}, "input 'a', row 0"),
        ({"X": INPUTS.to_frame(X), "y": pd.Series(truth(X))[::-1]}, "another order"),
        ({"X": INPUTS.to_frame(X).assign(a="steel")}, "'a' holds text"),
    ],
)
def test_bad_tables_name_their_fault(change, message):
    with pytest.raises(ValueError, match=message):
        suq.GaussianProcessSurrogate(INPUTS).fit(**{"X": X, "y": truth(X), **change})


def test_a_family_past_its_limit_names_the_alternative():
    rows = np.random.default_rng(0).random((6001, 2))
    with pytest.raises(ValueError, match="Use AutoSurrogate"):
        suq.GaussianProcessSurrogate().fit(rows, rows[:, 0])


def test_the_main_job_loads_neither_matplotlib_nor_chaospy():
    code = (
        "import sys, surrogate_uq as suq; suq.propagate;"
        "assert not {'matplotlib', 'chaospy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
