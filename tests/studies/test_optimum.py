"""`Optimum` as a target, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

import surrogate_uq as suq
from surrogate_uq import Interval, Mean, Probability

INPUTS = {"a": Interval(1, 6), "b": Interval(1, 6), "load": suq.normal(mean=4, std=0.5)}
QUICK = {"surrogate": suq.GaussianProcessSurrogate(), "random_state": 0}
LOAD = 4 + 0.5 * stats.norm.isf(0.01)


def margin(X):
    """The weaker of two members counts, so the optimum lies on a kink."""
    a, b, load = X.T
    return pd.Series(np.minimum(a * b**0.5, b * a**0.5) - load, name="margin")


def cost(design):
    return design["a"] + design["b"]


def target(level=0.01, **changes):
    safe = Probability(below=0, output="margin") <= level
    return suq.Optimum(**{"over": ["a", "b"], "minimize": cost, "subject_to": safe} | changes)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_design_on_a_kink_is_safe_and_nearly_the_cheapest():
    result = suq.refine(margin, INPUTS, target=target(), batch_size=4, rtol=0.02, **QUICK)
    design = result.optimum.design
    assert result.converged and result.new_runs % 4 == 0 and result.new_runs <= 60
    assert margin(np.array([[design["a"], design["b"], LOAD]]))[0] >= -0.01
    assert cost(design) <= 1.04 * 2 * LOAD ** (2 / 3)
    assert "Best design: a = " in str(result).splitlines()[0] and result.plot() is not None


@pytest.mark.slow
@pytest.mark.parametrize("sense", ["minimize", "maximize"])
def test_the_best_objective_holds_the_truth_where_the_surrogate_is_exact(sense):
    inputs = {"w": Interval(1, 8), "a": stats.norm(), "b": stats.norm()}
    sign = 1 if sense == "minimize" else -1
    goal = suq.Optimum(
        over="w", subject_to=Probability(below=0) <= 3e-3, **{sense: lambda x: sign * x["w"]}
    )
    truth, held = sign * stats.norm.isf(3e-3) * np.sqrt(1.25), []
    for seed in range(4):
        options = QUICK | {"random_state": seed}
        found = suq.refine(lambda X: X @ [1, -1, -0.5], inputs, target=goal, **options).estimate
        held.append(found.low <= truth <= found.high)
        assert found.high - found.low < 0.01 * abs(truth)
    assert sum(held) >= 3


@pytest.mark.slow
def test_a_mean_as_the_objective():
    def loss(X):
        return 1 + (X[:, 0] - 2) ** 2 + np.sin(2 * X[:, 0])

    def mean(x):
        return 1 + (x - 2) ** 2 + 0.09 + np.sin(2 * x) * np.exp(-0.18)

    inputs = {"x": suq.normal(mean=Interval(0, 5), std=0.3)}
    result = suq.refine(loss, inputs, target=suq.Optimum(over="x", minimize=Mean()), **QUICK)
    least = minimize_scalar(mean, bounds=(0, 5)).fun
    assert result.converged and mean(result.optimum.design["x"]) < 1.01 * least


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_it_stops_where_no_design_is_feasible():
    inputs = INPUTS | {"a": Interval(1, 2), "b": Interval(1, 2)}
    result = suq.refine(margin, inputs, target=target(), max_runs=40, **QUICK)
    assert not (result.converged or result.optimum.feasible) and 24 <= result.new_runs < 40
    assert "no design meets the requirements" in result.warnings[0]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"over": ["a"]}, {}, "does not name"),
        ({"subject_to": []}, {}, "needs no runs"),
        ({"minimize": lambda design: design["c"]}, {}, "gets a dict with the keys"),
        ({}, {"output": 0}, "names its own outputs"),
        ({}, {"rtol": 2}, "fraction below 1"),
    ],
)
def test_mistakes_are_found_before_any_run(changes, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        suq.refine(lambda X: pytest.fail("ran"), INPUTS, target=target(**changes), **options)


def two_modes(X):
    """Runs near the medians see only the first mode, which they fit exactly."""
    w, a, b = X.T
    return np.minimum(w - a, 30 * (b + 1.5 + 0.3 * w))


TWO_MODES = {"w": Interval(1, 5), "a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)}
LEAST_W = suq.Optimum(
    over="w", minimize=lambda design: design["w"], subject_to=Probability(below=0) <= 3e-3
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("seed", range(3))
def test_an_exact_fit_to_one_way_to_fail_does_not_end_the_study(seed):
    X = suq.design(TWO_MODES, 8, random_state=seed)
    assert (two_modes(X) == X[:, 0] - X[:, 1]).all()
    options = QUICK | {"runs": (X, two_modes(X)), "max_runs": 20, "batch_size": 4}
    result = suq.refine(two_modes, TWO_MODES, target=LEAST_W, **options)
    runs = result.runs.X
    assert not result.converged and (result.runs.y["y"] < runs["w"] - runs["a"] - 1).any()


def test_suggest_explores_at_a_settled_design():
    X = suq.design(TWO_MODES, 12, random_state=0)
    model = suq.AutoSurrogate(TWO_MODES).fit(X, X[:, 0] - X[:, 1])
    rows = suq.suggest(model, TWO_MODES, 6, target=LEAST_W, random_state=0)
    assert rows.shape == (6, 3) and rows[:, 0] == pytest.approx(stats.norm.isf(3e-3), rel=0.02)
    assert rows[:, 2].min() < -2.5 and rows[:, 2].max() > 2.5


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_design_is_not_trusted_before_the_search_for_other_ways_to_fail():
    X = suq.design(TWO_MODES, 8, random_state=0)
    options = QUICK | {"runs": (X, two_modes(X)), "max_runs": 8}
    best = suq.refine(two_modes, TWO_MODES, target=LEAST_W, **options).optimum
    for part in (best, best.objective, *best.requirements):
        assert "tolerance_not_met" in [warning.kind for warning in part.warnings]
    assert best.requirements[0].binding and "WARNING: The budget" in str(best)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_skewed_load_does_not_keep_an_exact_fit_from_converging():
    inputs = TWO_MODES | {"a": (load := stats.lognorm(0.5))}
    result = suq.refine(lambda X: X[:, 0] - X[:, 1], inputs, target=LEAST_W, max_runs=24, **QUICK)
    assert result.converged
    assert result.optimum.design["w"] == pytest.approx(load.isf(3e-3), rel=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_it_stops_where_crashes_are_likelier_than_failures_may_be():
    def margin(X):
        return np.where(X[:, 2] < -1.5, np.nan, X[:, 0] - X[:, 1])

    result = suq.refine(margin, TWO_MODES, target=LEAST_W, max_runs=60, **QUICK)
    assert result.new_runs < 40 and "gives no output" in result.warnings[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_designs_at_which_the_simulator_crashes_are_no_rivals():
    def margin(X):
        return np.where(X[:, 0] < 2.5, np.nan, X[:, 0] - X[:, 1] - 0.5 * X[:, 2])

    inputs = TWO_MODES | {"w": Interval(1, 8)}
    result = suq.refine(margin, inputs, target=LEAST_W, max_runs=40, **QUICK)
    least = 1.25**0.5 * stats.norm.isf(3e-3)
    assert result.converged and result.optimum.design["w"] == pytest.approx(least, rel=0.01)


def crashing_below(w, **options):
    def margin(X):
        return np.where(X[:, 0] < w, np.nan, X[:, 0] - X[:, 1] - 0.5 * X[:, 2])

    inputs = TWO_MODES | {"w": Interval(1, 8)}
    X = suq.design(inputs, 24, random_state=0)
    return suq.refine(margin, inputs, target=LEAST_W, runs=(X, margin(X)), **options, **QUICK)


def test_a_design_far_from_every_crash_is_trusted():
    result = crashing_below(2)
    assert result.converged and result.surrogate.failures_.parts and result.optimum.trusted


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_it_stops_where_the_better_designs_crash():
    result = crashing_below(4, max_runs=60)
    assert result.new_runs < 20 and "may be better" in result.warnings[0]
    assert result.optimum.design["w"] == pytest.approx(4, rel=0.05) and not result.optimum.trusted
