"""The surrogates inside scikit-learn's own tools, with frames and several outputs."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.PoorSurrogateWarning")
families = pytest.mark.parametrize(
    "make",
    [
        lambda *a: suq.GaussianProcessSurrogate(*a, kernel="cauchy", transforms=False),
        suq.PolynomialChaosSurrogate,
        lambda *a: suq.MLPSurrogate(*a, n_members=4, alpha=1e-3, max_iter=100, random_state=0),
        suq.AutoSurrogate,
        suq.MultiFidelitySurrogate,
    ],
    ids=["gp", "chaos", "mlp", "auto", "levels"],
)
INPUTS = suq.Inputs(
    {
        "a": suq.uniform(low=1, high=3),
        "b": suq.normal(mean=0, std=1),
        "grade": suq.Categorical({"steel": 0.5, "alloy": 0.5}),
    }
)
X = suq.design(INPUTS, 60, random_state=0, as_frame=True).set_axis(np.arange(60) * 2 + 7)
Y = pd.DataFrame({"p": 6 * X.a + X.b, "q": X.a + (X.grade == "steel")})


@families
def test_inspection_of_several_outputs(make):
    model = make(INPUTS).fit(X, Y)
    assert model.score(X, Y[["q", "p"]]) == model.score(X, Y) > 0.99
    found = permutation_importance(model, X, Y, n_repeats=2, random_state=0).importances_mean
    assert found.argmax() == 0 and found.argmin() == 1
    shown = PartialDependenceDisplay.from_estimator(
        model, X, ["a", "grade"], categorical_features=["grade"], target=1, grid_resolution=5
    )
    along, grades = shown.pd_results
    assert_allclose(np.diff(along.average[1]), np.diff(along.grid_values[0]), atol=0.1)
    assert np.ptp(grades.average[1]) == pytest.approx(1, abs=0.1)
    plt.close("all")


@families
def test_cross_validation_and_search_with_weights(make):
    weights = pd.Series(np.arange(60) % 3, X.index)
    spoiled = Y.p + 100 * (weights == 0)
    held = cross_val_predict(make(INPUTS), X, spoiled, cv=2, params={"sample_weight": weights})
    assert np.median(abs(held - Y.p)) < 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        scaler = (
            StandardScaler().set_output(transform="pandas").set_fit_request(sample_weight=False)
        )
        pipeline = make_pipeline(scaler, model)
        search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__bounds": [None]}, cv=2)
        search.fit(X[["a", "b"]], spoiled, sample_weight=weights)
    assert search.best_score_ > 0.95
