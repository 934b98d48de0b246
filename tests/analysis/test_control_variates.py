import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from surrogate_uq import (
    Estimate,
    FailedRunsWarning,
    GaussianProcessSurrogate,
    Inputs,
    Interval,
    from_function,
    multifidelity_moments,
    uniform,
)
from surrogate_uq.analysis.control_variates.allocation import split_budget

INPUTS = Inputs({"a": uniform(low=0, high=1), "b": uniform(low=0, high=1)})
MEAN = np.e - 1 + 0.1
VARIANCE = (np.e**2 - 1) / 2 - (np.e - 1) ** 2 + 0.04 / 12


def fine(X):
    return np.exp(X[:, 0]) + 0.2 * X[:, 1]


def coarse(X):
    return 5 - 3 * X[:, 0]


def useless(X):
    return np.sin(1e4 * X[:, 1])


def estimate(models=(fine, coarse), costs=(1, 0.01), budget=200, random_state=0, **options):
    return multifidelity_moments(
        models, INPUTS, costs=costs, budget=budget, random_state=random_state, **options
    )


def near(found, truth):
    return np.all(abs(found.value - truth) < 4 * found.sampling_error)


def test_unbiased_covering_and_better_than_plain_monte_carlo():
    models = [fine, lambda X: np.exp(X[:, 0]), coarse]
    results = [estimate(models, [1, 0.05, 0.005], 100, seed) for seed in range(400)]
    y = fine(INPUTS.sample(200_000, random_state=0)).reshape(-1, 100)
    for name, truth, plain in (("mean", MEAN, y.mean(1)), ("variance", VARIANCE, y.var(1, ddof=1))):
        found = Estimate.join([getattr(result, name) for result in results])
        assert abs(found.value.mean() - truth) < 3 * found.value.std() / 20
        assert 0.92 < np.mean((found.low <= truth) & (truth <= found.high)) < 0.985
        assert found.sampling_error.mean() == pytest.approx(found.value.std(), rel=0.15)
        gain = plain.var() / found.value.var()
        assert gain > 3
        if name == "mean":
            assert np.median([result.gain for result in results]) == pytest.approx(gain, rel=0.3)


def test_split_is_the_published_optimum():
    explained, costs = np.array([1, 0.99, 0.9]), np.array([1, 0.05, 0.001])
    used, sizes = split_budget(explained, costs, 0, 1e4, 10**7)
    ratios = np.sqrt(np.array([0.01, 0.09, 0.9]) / costs / 0.01)
    assert used == [0, 1, 2]
    np.testing.assert_allclose(sizes, 1e4 * ratios / (costs @ ratios), rtol=0.01)
    assert split_budget(np.array([1, 0.9, 0.95]), costs, 0, 1e4, 10**7)[0] == [0, 2]
    assert split_budget(np.array([1, 0.5]), np.array([1, 0.8]), 0, 1e4, 10**7)[0] == [0]


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("budget", [14, 14.7, 21, 57.3, 1000])
def test_budget_covers_every_run(budget):
    rows, costs = np.zeros(3, dtype=int), [0.1, 1, 0.003]

    def counted(k, model):
        def run(X):
            rows[k] += len(X)
            return model(X)

        return run

    models = [counted(k, f) for k, f in enumerate([lambda X: np.exp(X[:, 0]), fine, coarse])]
    result = estimate(models, costs, budget)
    assert list(rows) == list(result.n_runs)
    assert budget - 1 < rows @ costs <= budget and result.cost == pytest.approx(rows @ costs)


def test_useless_and_constant_levels_are_dropped():
    result = estimate([fine, useless, coarse, lambda X: 0 * X[:, 0] + 0.1], [1, 1e-3, 0.01, 1e-4])
    assert list(result.levels["used"]) == [True, False, True, False]
    assert result.n_runs[1] == result.n_pilot and "dropped" in repr(result)


def test_order_is_set_by_cost():
    named = estimate({"coarse": coarse, "fine": fine}, {"fine": 1, "coarse": 0.01})
    assert (
        named.mean.value == estimate().mean.value == estimate([coarse, fine], [0.01, 1]).mean.value
    )
    assert isinstance(named.mean.value, float) and near(named.mean, MEAN)


def test_outputs_are_matched_by_name_and_units_do_not_matter():
    def costly(X):
        return pd.DataFrame({"y": fine(X), "far": 1e8 + fine(X), "tiny": 1e-60 * fine(X), "c": 7.0})

    def cheap(X):
        return pd.DataFrame({"c": X[:, 1], "tiny": coarse(X), "far": coarse(X), "y": coarse(X)})

    result, alone = estimate([costly, cheap]), estimate()
    np.testing.assert_allclose(result.variance.value, alone.variance.value * np.r_[1, 1, 1e-120, 0])
    np.testing.assert_allclose(result.variance.high, alone.variance.high * np.r_[1, 1, 1e-120, 0])
    assert result.mean.low[3] == result.mean.high[3] == 7 and result.trusted
    assert result.to_frame().loc[("mean", "y"), "value"] == pytest.approx(alone.mean.value)


def test_scalar_functions_and_regressors():
    X = INPUTS.sample(30, random_state=0, as_frame=True)
    regressor = LinearRegression().fit(X[["b", "a"]], fine(X.to_numpy()))
    result = estimate([from_function(lambda b, a: np.exp(a) + 0.2 * b), regressor])
    assert near(result.mean, MEAN) and result.gain > 5
    with pytest.raises(ValueError, match="Use propagate"):
        estimate([regressor, coarse])


def test_a_surrogate_behind_a_function_is_not_taken_as_exact():
    X = INPUTS.sample(12, random_state=0)
    model = GaussianProcessSurrogate(random_state=0).fit(X, fine(X))
    with pytest.raises(ValueError, match="Use propagate"):
        estimate([lambda X: model.predict(X), coarse])


def test_failed_cheap_runs_leave_no_bias():
    with pytest.warns(FailedRunsWarning, match="does not bias"):
        result = estimate(
            [fine, lambda X: np.where(X[:, 0] > 0.95, np.nan, coarse(X))], budget=3000
        )
    assert result.levels["used"].all()
    assert near(result.mean, MEAN) and near(result.variance, VARIANCE)


def test_failed_costly_runs_are_reported():
    with pytest.warns(FailedRunsWarning, match="only the runs that succeeded"):
        result = estimate([lambda X: np.where(X[:, 0] > 0.9, np.nan, X[:, 0]), coarse], budget=2000)
    assert result.failed_fraction == pytest.approx(0.1, abs=0.03) and not result.trusted
    assert near(result.mean, 0.45)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"budget": 10}, "more than 13.08"),
        ({"budget": np.inf}, "budget must be"),
        ({"costs": [1, 1]}, "highest cost"),
        ({"costs": [1, 0]}, "positive"),
        ({"costs": [1]}, "one positive number for each"),
        ({"costs": {"a": 1, "b": 2}}, "in the same form"),
        ({"n_pilot": 2}, "n_pilot"),
        ({"models": [fine, lambda X: X]}, "2 outputs; expected 1"),
        ({"models": [fine, lambda X: 1.0]}, r"must map \d+ rows(.|\n)*models\[1\]"),
        ({"models": [lambda X: np.nan * X[:, 0], coarse]}, "no finite"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        estimate(**change)


def test_intervals_are_refused():
    with pytest.raises(ValueError, match="probability_box"):
        multifidelity_moments([fine, coarse], {"a": Interval(0, 1)}, costs=[1, 0.1], budget=100)


def test_plot_shows_the_whole_cost():
    result = estimate()
    ax = result.plot(ax=Figure().subplots())
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(result.cost)


def test_an_output_is_selected_by_its_name():
    def level(function):
        return lambda X: {"p": function(X), "u": function(X)[:, None] * [2, 3]}

    models = [level(fine), level(lambda X: X[:, 0])]
    result = multifidelity_moments(models, INPUTS, costs=[1, 0.01], budget=300, random_state=0)
    assert result["p"].mean.value == result[0]["p"].mean.value == result.mean.value[0]
    assert result["u"].variance.value == pytest.approx([4 * VARIANCE, 9 * VARIANCE], rel=0.1)
    assert [figure.output for figure in result["u"][1].figures()] == ["u[1]"] * 2
    assert "u[0]" in repr(result["u"])
