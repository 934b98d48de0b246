"""`propagate` through surrogates, pipelines and foreign regressors, and the support check."""

import numpy as np
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("error::surrogate_uq.TrustWarning")
CANNON = suq.Inputs({"speed": suq.normal(mean=150, std=5), "angle": suq.uniform(low=40, high=50)})
X = suq.design(CANNON, 30, random_state=0)
FAMILIES = [
    suq.AutoSurrogate,
    suq.GaussianProcessSurrogate,
    suq.PolynomialChaosSurrogate,
    suq.MLPSurrogate,
]


def cannon(X):
    return X[:, 0] ** 2 * np.sin(np.radians(2 * X[:, 1])) / 9.8


def changed(**laws):
    return suq.Inputs({**dict(zip(CANNON.names, CANNON.laws)), **laws})


def near(estimate, value, digits):
    """Whether the 99.9% interval holds a value that is known to so many decimals."""
    low, high = estimate.interval(0.999)
    return low - 10.0**-digits <= value <= high + 10.0**-digits


@pytest.fixture(scope="module")
def model():
    return suq.GaussianProcessSurrogate(CANNON, random_state=0).fit(X, cannon(X))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_cannon(family):
    result = suq.propagate(family(CANNON, random_state=0).fit(X, cannon(X)), CANNON, random_state=0)
    assert near(result.mean(), 2286.82, 2) and near(result.std(), 152.68, 2)
    assert near(result.quantile(0.95), 2542.3, 1) and result.trusted
    assert result.nominal == pytest.approx(2296, abs=2)
    beyond = result.probability(above=2500)
    assert near(beyond, 0.0836, 4) and beyond.runs_passed == (cannon(X) > 2500).sum()
    assert "leave out errors of the simulator" in str(result)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize(
    "model",
    [
        *(family(CANNON, random_state=0) for family in FAMILIES),
        make_pipeline(StandardScaler(), SVR(C=300)),
        GradientBoostingRegressor(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_cannons_intervals_hold_over_designs(model, assert_coverage):
    def figures(result):
        tails = [result.quantile([0.05, 0.95]), result.probability(above=2500)]
        return [result.mean(), result.std(), *tails]

    def study(seed):
        X = suq.design(CANNON, 30, random_state=seed)
        options = {"runs": (X, cannon(X)), "n_samples": 2**14, "random_state": seed}
        return figures(suq.propagate(model.fit(X, cannon(X)), CANNON, **options))

    exact = suq.propagate(cannon, CANNON, n_samples=2**22, random_state=0)
    assert_coverage(study, [figure.value for figure in figures(exact)])


def test_inputs_are_matched_by_name_through_pipelines_and_searches():
    frame, swapped = (
        CANNON.to_frame(X),
        suq.Inputs({"angle": CANNON["angle"], "speed": CANNON["speed"]}),
    )
    scaler = make_column_transformer((StandardScaler(), ["angle"]), remainder="passthrough")
    pipeline = make_pipeline(scaler, suq.GaussianProcessSurrogate(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianprocesssurrogate__trend": ["linear"]}, cv=2)
    for fitted in (
        search.fit(frame, cannon(X)),
        suq.PolynomialChaosSurrogate().fit(frame, cannon(X)),
    ):
        mean = suq.propagate(fitted, swapped, n_samples=2**14, random_state=0).mean()
        assert near(mean, 2286.82, 2) and 0 < mean.surrogate_error < 1
    with pytest.raises(ValueError, match="names do not match"):
        suq.propagate(search, {"v": CANNON["speed"], "angle": CANNON["angle"]})


@pytest.mark.parametrize("regressor", [SVR(C=300), GradientBoostingRegressor(random_state=0)])
def test_a_foreign_regressor_is_judged_by_its_runs(regressor):
    fitted = make_pipeline(StandardScaler(), regressor).fit(X, cannon(X))
    with pytest.warns(suq.TrustWarning, match="runs="):
        blind = suq.propagate(fitted, CANNON, n_samples=2**14, random_state=0)
    result = suq.propagate(fitted, CANNON, runs=(X, cannon(X)), n_samples=2**14, random_state=0)
    assert np.isnan([blind.std().low, blind.std().surrogate_error]).all()
    assert result.std().value == blind.std().value and near(result.std(), 152.68, 2)
    assert near(result.quantile(0.05), 2040.1, 1) and near(
        result.probability(above=2500), 0.0836, 4
    )


def test_a_poor_surrogate_is_called_so():
    y = np.random.default_rng(0).normal(size=30)
    for fitted, runs in (
        (suq.AutoSurrogate(CANNON).fit(X, y), None),
        (SVR().fit(X, cannon(X)), (X, cannon(X))),
    ):
        with pytest.warns(suq.PoorSurrogateWarning):
            assert not suq.propagate(fitted, CANNON, runs=runs, n_samples=4096).trusted


def test_a_shifted_input_is_named_and_widens_the_intervals():
    exact = suq.AutoSurrogate(CANNON, random_state=0).fit(X, X[:, 0] ** 2 + X[:, 1])
    with pytest.warns(suq.ExtrapolationWarning, match="'speed'"):
        result = suq.propagate(exact, changed(speed=suq.normal(mean=160, std=5)), random_state=0)
    assert result.support.inputs_at_fault == ["speed"] and result.mean().surrogate_error > 50
    assert result.support.shares.loc["q95", "y"] == 1 > result.support.shares.loc["q05", "y"]
    assert "at fault" in result.support.plot().get_yticklabels()[0].get_text()


def test_an_input_that_does_not_matter_may_shift():
    fitted = suq.GaussianProcessSurrogate(CANNON).fit(X, np.sin(X[:, 1] / 5))
    assert suq.propagate(fitted, changed(speed=suq.normal(mean=160, std=5))).trusted


@pytest.mark.parametrize("shape", ["diagonal", "hole", "constant"])
def test_the_support_is_more_than_a_box(shape):
    square = suq.Inputs({"a": stats.uniform(), "b": stats.uniform()})
    runs = suq.design(square, 150, random_state=0)
    if shape == "hole":
        runs = runs[np.hypot(*(runs - 0.5).T) > 0.33]
    else:
        runs[:, 1] = 0.95 * runs[:, 0] + 0.05 * runs[:, 1] if shape == "diagonal" else 0.5
    fitted = suq.GaussianProcessSurrogate(square).fit(runs, np.sin(runs.sum(1)))
    with pytest.warns(suq.ExtrapolationWarning):
        support = suq.propagate(fitted, square, n_samples=4096).support
    assert support.fraction_outside > (0.1 if shape == "hole" else 0.6)


def test_stated_bounds_and_the_policies(model):
    bounds = {"speed": (145, 155), "angle": (40, 50)}
    results = {}
    for policy in ("use", "clip", "redraw"):
        with pytest.warns(suq.ExtrapolationWarning):
            results[policy] = suq.propagate(
                model, CANNON, support=bounds, outside=policy, random_state=0
            )
        assert results[policy].support.fraction_outside == pytest.approx(0.3173, abs=2e-3)
    assert [r.support.moved for r in results.values()] == pytest.approx(
        [0, 0.3173, 0.3173], abs=3e-3
    )
    cut = suq.propagate(cannon, changed(speed=suq.normal(mean=150, std=5, low=145, high=155)))
    clipped = suq.propagate(lambda X: cannon(X.clip([145, 0], 155)), CANNON)
    assert results["redraw"].std().value == pytest.approx(cut.std().value, rel=2e-3)
    assert results["clip"].std().value == pytest.approx(clipped.std().value, rel=2e-3)
    with pytest.raises(suq.OutsideSupportError, match="speed"):
        suq.propagate(model, CANNON, support=bounds, outside="raise")


def test_raise_passes_narrower_laws_and_redraw_ends(model):
    narrow = changed(speed=suq.uniform(low=146, high=154), angle=suq.uniform(low=42, high=48))
    assert suq.propagate(model, narrow, outside="raise").support.fraction_outside == 0
    with pytest.raises(suq.OutsideSupportError, match="Only 0 of"):
        suq.propagate(model, changed(speed=suq.normal(mean=300, std=1)), outside="redraw")


def test_a_regressors_runs_without_outputs_have_failed():
    inputs = suq.Inputs({"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)})
    X = inputs.to_frame(suq.design(inputs, 40, random_state=0))
    y = X.sum(axis=1).where(good := X["a"] < 1)
    regressor = LinearRegression().fit(X[good], y[good])
    stated = suq.Runs(X[good], y[good].to_frame("y"), X[~good])
    with pytest.warns(suq.TrustWarning):
        found, expected = (
            suq.propagate(regressor, inputs, runs=runs, n_samples=1024, random_state=0)
            for runs in ((X.to_numpy(), y.to_numpy()), stated)
        )
        assert found.mean().interval() == expected.mean().interval()
    assert found.failed_fraction == expected.failed_fraction > 0.1
