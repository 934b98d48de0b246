"""A result for one output carries that output's warnings, and those that concern all."""

import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")

INPUTS = {"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=0, high=1)}
X = suq.design(INPUTS, 40, random_state=0)
Y = np.c_[X.sum(1), np.random.default_rng(0).normal(size=40)]
ANALYSES = [suq.propagate, suq.probability_box, suq.sobol_indices, suq.shapley_effects]


@pytest.fixture(scope="module")
def model():
    return suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(X, Y)


def assert_only_the_second(result, text):
    assert result[0].warnings == result["y0"][0].warnings == []
    assert "WARNING" not in repr(result[0])
    for doubted in (result, result[1], result[-1]):
        assert text in " ".join(doubted.warnings)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_poor_fit(analysis, model):
    result = analysis(model, INPUTS, random_state=0)
    assert_only_the_second(pickle.loads(pickle.dumps(result)), "predicts unseen runs poorly")


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(
    ("second", "text"),
    [(lambda a: np.where(a < 0.1, np.nan, a), "NaN"), (lambda a: a**-2.0, "heavy tails")],
)
def test_an_odd_output(analysis, second, text):
    result = analysis(lambda X: np.c_[X.sum(1), second(X[:, 0])], INPUTS, random_state=0)
    assert_only_the_second(result, text)


def test_a_regressor():
    regressor = LinearRegression().fit(X, Y)
    result = suq.propagate(regressor, INPUTS, runs=(X, Y), n_samples=1024, random_state=0)
    assert_only_the_second(result, "predicts unseen runs poorly")


@pytest.mark.parametrize("analysis", ANALYSES)
def test_leaving_the_runs_concerns_every_output(analysis, model):
    result = analysis(model, INPUTS | {"a": suq.uniform(low=0, high=3)}, random_state=0)
    assert ["leave the support" in text for text in result[0].warnings] == [True]


def test_an_output_that_is_chosen_in_the_call(model):
    for output, trusted in [(0, True), (1, False)]:
        options = {"output": output, "random_state": 0}
        assert suq.failure_probability(model, INPUTS, above=0.5, **options).trusted == trusted
        assert suq.importance_mean(model, INPUTS, **options).trusted == trusted


def test_refining_one_output():
    def simulator(X):
        return np.c_[X.sum(1), np.sin(1e4 * X.prod(1))]

    options = {"surrogate": suq.PolynomialChaosSurrogate(), "max_runs": 40, "random_state": 0}
    assert suq.refine(simulator, INPUTS, target=suq.Mean(), output=0, **options).warnings == []


def test_a_forecast_has_the_warnings_of_its_own_output(model):
    result = suq.calibrate(model, INPUTS, observations={"y0": 1.0}, noise=0.1, random_state=0)
    forecast = result.predict()
    assert forecast["y0"].trusted and not forecast["y1"].trusted and not forecast.trusted


def test_a_region_without_an_output_counts_where_the_conditions_lie():
    lacking = np.c_[X[:, 0], np.where(X[:, 1] > 0.75, np.nan, X.sum(1))]
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, lacking)
    seen = {"observations": {"y1": [0.7]}, "noise": 0.05, "random_state": 0}

    def lacks(result):
        return "missing_region" in [each.kind for each in result.warnings]

    result = suq.calibrate(model, INPUTS, conditions={"b": [0.2]}, **seen)
    assert not lacks(result) and not lacks(result.predict())
    assert lacks(result.predict({"b": [0.9]})["y1"])
    in_service = INPUTS | {"b": suq.uniform(low=0, high=0.5)}
    assert lacks(suq.history_match(model, in_service, conditions={"b": [0.9]}, **seen))


@pytest.mark.parametrize(
    "analysis",
    [
        partial(suq.parameter_effects, statistic=suq.Mean(output="y0"), n_samples=1024),
        partial(suq.calibrate, observations={"y0": 1.0}, noise=0.1),
        partial(suq.history_match, observations={"y0": 1.0}, noise=0.1),
        lambda model, inputs, **options: suq.optimize(
            model,
            inputs | {"a": suq.Interval(0.2, 0.8)},
            over=["a"],
            minimize=lambda design: design["a"],
            subject_to=[suq.Mean(output="y0") >= 1],
            **options,
        ),
    ],
)
def test_the_notes_are_of_the_outputs_that_were_read(analysis, model):
    text = " ".join(str(analysis(model, INPUTS, random_state=0)).split())
    assert "Q² on unseen runs 1.0" in text and "Scatter" not in text


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_deviation_that_rests_on_values_beyond_the_runs_is_not_trusted():
    inputs = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "abcdef"})

    def simulator(X):
        return {"life": np.exp(2 * (X**2).sum(1)), "mass": X.sum(1)}

    X = suq.design(inputs, 30, random_state=0)
    model = suq.AutoSurrogate(inputs, random_state=0).fit(X, simulator(X))
    result = suq.propagate(model, inputs, random_state=0)
    assert any("comes close" in str(each) for each in result["life"].std().warnings)
    assert result["life"].quantile(0.5).trusted and result["mass"].std().trusted


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_crash_region_concerns_the_figures_that_it_may_change():
    box = {name: suq.uniform(low=-8, high=8) for name in "ab"}
    inputs = {name: suq.normal(mean=0, std=1) for name in "ab"}
    X = suq.design(box, 100, random_state=0)

    def result(crashed):
        model = suq.PolynomialChaosSurrogate(box, degree=1, random_state=0)
        model.fit(X[~crashed], X[~crashed, 1], failed=X[crashed])
        return suq.propagate(model, inputs, n_samples=4096, random_state=0)

    distant = result(X[:, 0] > 5.5)  # with a probability of 2e-8
    assert distant.mean().trusted and distant.probability(above=1).trusted
    assert "crash_region" in [w.kind for w in distant.probability(above=5).warnings]
    assert not result(X[:, 0] > 2.5).mean().trusted
    assert not result((X[:, 0] > 5.5) | (np.arange(100) % 25 == 0)).mean().trusted
