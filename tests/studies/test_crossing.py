"""`Crossing` and `ExpectedShortfall` as targets, and error that only measurements can remove."""

import numpy as np
import pytest
from scipy import stats

import surrogate_uq as suq

INPUTS = suq.Inputs(
    {"t": suq.Interval(1, 4), "strength": stats.norm(10, 1), "load": stats.norm(12, 2)}
)
MEAN_OF_10 = suq.Crossing(suq.Mean(), over="t", level=10)


def margin(X):
    return X[:, 0] * X[:, 1] - X[:, 2]


def refined(target, simulator=margin, inputs=INPUTS, **options):
    quick = suq.GaussianProcessSurrogate(kernel="matern52", transforms=False)
    return suq.refine(simulator, inputs, target=target, surrogate=quick, random_state=0, **options)


def holds(estimate, truth):
    low, high = estimate.interval(0.999)
    return low <= truth <= high


@pytest.mark.slow
def test_the_value_for_a_small_probability_is_found_to_a_per_cent():
    level = stats.norm.cdf(0, 10 * 2.2 - 12, np.hypot(2.2, 2))
    result = refined(suq.Crossing(suq.Probability(below=0), over="t", level=level))
    found = result.estimate
    assert result.converged and result.trusted and result.new_runs <= 60
    assert holds(found, 2.2) and found.high - found.low <= 0.02 * found.value
    assert result.unseen_share < 0.1


def test_an_expected_shortfall_is_a_target():
    inputs = {"t": 2.0, "strength": INPUTS["strength"], "load": INPUTS["load"]}
    result = refined(suq.ExpectedShortfall(0.95), inputs=inputs)
    assert result.converged and holds(result.estimate, 8 + 2.062713 * np.sqrt(8))


@pytest.mark.parametrize(
    ("simulator", "message"),
    [
        (lambda X: margin(X) + 50, "does not cross"),
        (lambda X: 20 * (X[:, 0] - 2.5) ** 2, "2 times"),
    ],
)
@pytest.mark.slow
def test_no_crossing_and_several_stop_the_study_without_a_figure(simulator, message):
    X = suq.design(INPUTS, 24, random_state=0)
    with pytest.warns(suq.TrustWarning, match=message):
        result = refined(MEAN_OF_10, simulator, runs=(X, simulator(X)))
    assert not result.converged and result.new_runs < 20 and np.isnan(result.estimate.value)


@pytest.mark.slow
def test_a_spent_budget_keeps_the_truth_inside():
    level = stats.norm.cdf(0, 10 * 2.2 - 12, np.hypot(2.2, 2))
    with pytest.warns(suq.TrustWarning) as caught:
        result = refined(suq.Crossing(suq.Probability(below=0), over="t", level=level), max_runs=8)
    assert "budget" in str(caught[0].message) and "atol" not in str(caught[0].message)
    assert not result.converged and holds(result.estimate, 2.2)


def test_suggest_puts_the_runs_at_the_crossing():
    X = suq.design(INPUTS, 20, random_state=0)
    model = suq.GaussianProcessSurrogate(INPUTS, transforms=False).fit(X, margin(X))
    rows = suq.suggest(model, INPUTS, 6, target=MEAN_OF_10, random_state=0)
    assert rows[:, 0] == pytest.approx(2.2, abs=0.1) and len(np.unique(rows, axis=0)) == 6


def test_bad_targets_are_refused_before_any_run():
    def never(X):
        pytest.fail("The simulator ran.")

    with pytest.raises(ValueError, match="strictly between"):
        suq.Crossing(suq.Probability(below=0), over="t", level=3)
    with pytest.raises(TypeError, match="needs a statistic"):
        suq.Crossing(suq.Mean, over="t", level=3)
    with pytest.raises(ValueError, match="not an input"):
        refined(suq.Crossing(suq.Mean(), over="width", level=3), never)
    with pytest.raises(ValueError, match="known only as intervals"):
        refined([MEAN_OF_10, suq.Std()], never)
    with pytest.raises(ValueError, match="discrete"):
        refined(MEAN_OF_10, never, {"t": stats.randint(1, 5), "x": stats.norm()})


def test_one_of_several_outputs_is_named():
    def both(X):
        return {"mass": 3 * X[:, 0], "margin": margin(X)}

    with pytest.raises(ValueError, match="needs one output"):
        refined(MEAN_OF_10, both)
    result = refined({"margin": MEAN_OF_10}, both)
    assert holds(result.estimates["t for mean = 10 of margin"], 2.2)


def measured(n):
    loads = 12 + 2 * stats.norm.ppf((np.arange(n) + 0.5) / n)
    return {"load": suq.observed(loads, law="normal")}


@pytest.mark.parametrize(("target", "t"), [(suq.Mean(), 2.2), (MEAN_OF_10, suq.Interval(1, 4))])
def test_no_runs_are_spent_on_error_that_only_measurements_can_remove(target, t):
    with pytest.warns(suq.TrustWarning, match="further measurements of 'load' are what is needed"):
        result = refined(target, inputs=INPUTS | measured(15) | {"t": t})
    found, slope = result.estimate, 1 if t == 2.2 else 10
    assert not result.converged and result.new_runs < 30
    assert found.surrogate_error < 0.3 * found.input_error
    t_interval = stats.t.isf(0.025, 14) * 2 / np.sqrt(15)
    assert (found.high - found.low) / 2 == pytest.approx(t_interval / slope, rel=0.25)


def test_enough_measurements_let_a_study_converge():
    result = refined(suq.Mean(), inputs=INPUTS | measured(200) | {"t": 2.2}, rtol=0.05)
    assert result.converged and result.estimate.input_error > 0
