"""`sweep` against closed forms and brute force."""

import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq

FAILS = suq.Probability(below=0)
INPUTS = suq.Inputs(
    {"t": suq.Interval(1, 4), "strength": stats.norm(10, 1), "load": stats.norm(12, 2)}
)


def margin(X):
    return X[:, 0] * X[:, 1] - X[:, 2]


def law(t):
    return stats.norm(10 * t - 12, np.hypot(t, 2))


def holds(estimate, truth, confidence=0.999):
    low, high = estimate.interval(confidence)
    return np.all((low <= truth) & (truth <= high))


def swept(statistic, model=margin, inputs=INPUTS, **options):
    return suq.sweep(model, inputs, statistic, over="t", **{"random_state": 0, **options})


@pytest.fixture(scope="module")
def failures():
    return swept(FAILS)


@pytest.fixture(scope="module")
def model():
    X = suq.design(INPUTS, 16, random_state=0)
    return suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0).fit(X, margin(X))


def test_a_probability_is_accurate_from_common_to_rare(failures):
    truth = law(failures.values).cdf(0)
    assert truth.max() > 0.5 and truth.min() < 1e-9 and failures.trusted
    assert failures.estimate.value == pytest.approx(truth, rel=0.05)
    assert holds(failures.estimate, truth)
    assert failures.at(2.9).value == pytest.approx(law(2.9).cdf(0), rel=0.03)


@pytest.mark.parametrize("level", [0.5, 1e-3, 1e-6])
def test_solve_finds_the_value_for_a_probability(failures, level):
    beta = stats.norm.isf(level)
    truth = np.roots([100 - beta**2, -240, 144 - 4 * beta**2]).real.max()
    found = failures.solve(level)
    assert holds(found, truth) and found.high - found.low < 0.01 * truth


@pytest.mark.parametrize(
    ("statistic", "truth"),
    [
        (suq.Mean(), lambda t: law(t).mean()),
        (suq.Std(), lambda t: law(t).std()),
        (suq.Quantile(0.01), lambda t: law(t).ppf(0.01)),
        (suq.ExpectedShortfall(0.05), lambda t: law(t).mean() - 2.062713 * law(t).std()),
        (np.median, lambda t: law(t).mean()),
    ],
)
def test_any_statistic(statistic, truth):
    curve = swept(statistic, n_samples=4096)
    assert holds(curve.at([1.3, 3.7]), truth(np.array([1.3, 3.7])))
    found = curve.solve(truth(2.2))
    others = (swept(statistic, n_samples=4096, random_state=s).solve(truth(2.2)) for s in range(5))
    assert holds(found, 2.2) and np.median([each.high - each.low for each in others]) < 0.1


def test_the_solution_carries_the_surrogates_error_as_its_draws_do():
    X = suq.design(INPUTS, 16, random_state=0)
    y = margin(X) + np.sin(X[:, 2] - 12)  # which adds nothing to the mean
    model = suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0).fit(X, y)
    found = swept(suq.Mean(), model).solve(10)
    X, grid = suq.design(INPUTS, 256, method="sobol", random_state=1), np.linspace(2, 2.4, 5)
    draws = model.sample_functions(400, random_state=1)
    means = np.transpose([draws(np.c_[np.full(len(X), t), X[:, 1:]]).mean(1) for t in grid])
    low, high = np.quantile([np.interp(10, each, grid) for each in means], [0.025, 0.975])
    assert holds(found, 2.2) and found.surrogate_error > found.sampling_error
    assert found.high - found.low == pytest.approx(high - low, rel=0.35)


def test_a_fragility_curve_is_over_an_input_with_a_distribution():
    inputs = {"t": stats.lognorm(0.5), "capacity": stats.lognorm(0.4, scale=1.2)}
    curve = swept(FAILS, lambda X: X[:, 1] - X[:, 0], inputs)
    assert curve.values[[0, -1]] == pytest.approx(inputs["t"].ppf([0.01, 0.99]))
    assert holds(curve.solve(0.5), 1.2)
    assert holds(curve.at(4.0), inputs["capacity"].cdf(4.0))


def test_no_crossing_and_several_are_said():
    def resonance(X):  # the peak lies between two of the nine even values
        return np.exp(-(((X[:, 0] - 2.3) / 0.05) ** 2)) + 0.01 * X[:, 1]

    curve = swept(suq.Mean(), resonance, n_samples=1024)
    with pytest.raises(ValueError, match=r"does not cross 2 .* stays below"):
        curve.solve(2)
    with pytest.raises(ValueError, match=r"2 times, near t = 2\.2\d*, 2\.3"):
        curve.solve(0.6)
    assert holds(curve.solve(0.6, between=(2.3, 9)), 2.3 + 0.05 * np.sqrt(np.log(2)))


def test_a_jump_is_found_where_it_is():
    curve = swept(suq.Mean(), lambda X: (X[:, 0] > 2.345) + 1e-3 * X[:, 1], n_samples=256)
    found = curve.solve(0.02)
    assert holds(found, 2.345) and found.high - found.low < 1e-5


def test_where_failure_is_impossible_a_small_level_is_ruled_out():
    inputs = {"t": suq.Interval(1, 3), "a": stats.uniform(), "b": stats.uniform()}
    curve = swept(FAILS, lambda X: X[:, 0] - X[:, 1] - X[:, 2], inputs, values=[1, 1.9, 3])
    assert curve.at(3).value == 0 and curve.at(3).high == pytest.approx(3.69 / 2**14, rel=0.01)
    found = curve.solve(1e-5)
    assert holds(found, 2 - np.sqrt(2e-5)) and found.high - found.low < 1e-3


def test_an_interval_that_reaches_the_end_of_the_range_is_open():
    curve = swept(suq.Quantile(0.01), values=[1, 2])
    end = curve.at(2)
    with pytest.warns(suq.TrustWarning, match="may lie beyond"):
        found = curve.solve((9 * end.value + end.low) / 10)
    assert found.high == np.inf and 1.9 < found.low < found.value < 2


def test_several_outputs():
    def both(X):
        return {"margin": margin(X), "mass": 3 * X[:, 0]}

    curve = swept(suq.Mean(), both, n_samples=1024)
    assert curve.at(2).value == pytest.approx([8, 6], abs=0.02)
    assert curve["mass"].solve(7.5).value == pytest.approx(2.5)
    assert curve.to_frame().index.names == ["t", "output"] and "mass" in repr(curve)
    assert len(curve.plot()) == 2
    with pytest.raises(ValueError, match="needs one output"):
        curve.solve(7.5)
    with pytest.raises(ValueError, match="needs one output"):
        swept(FAILS, both)
    assert swept(suq.Mean(), both, output="mass", values=[1, 2]).at(2).value == pytest.approx(6)
    either = suq.Probability(where=lambda Y: (Y[:, 0] < 0) | (Y[:, 1] > 10))
    assert holds(swept(either, both, values=[1, 2, 4]).estimate, [*law(np.r_[1, 2]).cdf(0), 1])
    plt.close("all")


def test_a_range_beyond_the_runs_is_warned_of(model):
    with pytest.warns(suq.ExtrapolationWarning):
        curve = swept(suq.Mean(), model, values=[2, 3, 7, 8])
    assert curve.support.inputs_at_fault == ["t"] and "At t = 7, 8" in curve.warnings[-1]
    with pytest.warns(suq.ExtrapolationWarning, match="At t = 7.5"):
        assert holds(curve.at(7.5), 63)
    assert holds(curve.at(2.5), 13)


def test_a_regressor_without_runs_has_no_interval():
    X = suq.design(INPUTS, 20, random_state=0)
    with pytest.warns(suq.TrustWarning, match="error is unknown"):
        found = swept(suq.Mean(), LinearRegression().fit(X, X.sum(1))).solve(24.5)
    assert found.value == pytest.approx(2.5, abs=1e-3) and np.isnan(found.low)


def test_a_count_is_swept_over_its_values():
    inputs = {"t": stats.randint(1, 5), "strength": INPUTS["strength"], "load": INPUTS["load"]}
    curve = swept(suq.Mean(), inputs=inputs)
    assert curve.values.tolist() == [1, 2, 3, 4] and holds(curve.estimate, [-2, 8, 18, 28])
    with pytest.raises(ValueError, match="discrete"):
        curve.solve(10)
    with pytest.raises(ValueError, match="whole"):
        curve.at(1.5)


def test_the_numbers_do_not_depend_on_what_was_asked_before(model):
    one, other = (swept(suq.Std(), model, values=[1.5, 3.5]) for _ in range(2))
    other.at([2.1, 2.3])
    assert repr(one.solve(3)) == repr(pickle.loads(pickle.dumps(other)).solve(3))


def test_the_plot_marks_the_solution(failures):
    ax = failures.plot(level=1e-3)
    assert ax.get_yscale() == "log" and ax.get_xlabel() == "t"
    assert f"t = {failures.solve(1e-3)}" in ax.get_legend_handles_labels()[1]
    assert failures.plot().get_yscale() == "linear"
    plt.close("all")


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        ({"x": 1.0}, "not an input"),
        ({"t": 2.0, "x": stats.norm()}, "one value only"),
        ({"t": suq.Categorical({"a": 0.5, "b": 0.5})}, "category"),
        ({"t": suq.Interval(0, 1), "x": suq.Interval(0, 1)}, r"Apart from 't'.*\['x'\]"),
        (suq.Inputs({"t": stats.norm(), "x": stats.norm()}, {("t", "x"): 0.5}), "depends on"),
    ],
)
def test_inputs_that_cannot_be_swept_are_refused(laws, message):
    with pytest.raises(ValueError, match=message):
        swept(suq.Mean(), inputs=laws)


def test_bad_questions_are_refused(failures):
    for call, message in [
        (lambda: failures.at(9), "from 1 to 4"),
        (lambda: failures.at(np.nan), "from 1 to 4"),
        (lambda: failures.solve(0), "strictly between"),
        (lambda: failures.solve(0.1, between=(5, 6)), "overlap"),
        (lambda: failures.solve(0.1, between=(1, 2, 3)), "overlap"),
        (lambda: swept(FAILS, values=[1]), "2 to 1000"),
        (lambda: swept(FAILS, n_samples=10**9), "limited"),
        (lambda: swept(suq.Quantile(1e-9)), "Probability"),
        (lambda: swept(suq.Mean), "Expected a statistic"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@pytest.mark.parametrize("statistic", [suq.Quantile(0.1), FAILS])
def test_the_solution_for_a_measured_input_is_the_textbook_tolerance_limit(statistic):
    loads = 12 + 2 * stats.norm.ppf((np.arange(20) + 0.5) / 20)
    inputs = {"t": suq.Interval(10, 26), "load": suq.observed(loads, law="normal")}
    p, level = (0.01, 0.01) if statistic is FAILS else (0.1, 0)
    curve = swept(statistic, lambda X: X[:, 0] - X[:, 1], inputs, values=[12, 15, 18, 22])
    factors = stats.nct(19, stats.norm.isf(p) * np.sqrt(20)).ppf([0.025, 0.975]) / np.sqrt(20)
    found, limits = curve.solve(level), 12 + factors * loads.std(ddof=1)
    assert [found.low, found.high] == pytest.approx(limits, abs=0.15 * np.ptp(limits))
    assert found.input_error > 5 * found.sampling_error and curve.at(15).input_error > 0


def test_noise_is_included_where_asked():
    inputs = {"t": INPUTS["t"], "load": INPUTS["load"]}
    X = suq.design(inputs, 80, random_state=0)
    y = 5 * X[:, 0] - X[:, 1] + np.random.default_rng(0).normal(0, 3, len(X))
    noisy = suq.PolynomialChaosSurrogate(inputs, noise=3.0, random_state=0).fit(X, y)
    with warnings.catch_warnings(action="ignore", category=suq.PoorSurrogateWarning):
        curve = swept(suq.Std(), noisy, inputs, values=[2, 3], include_noise=True)
    assert holds(curve.estimate, np.hypot(2, 3)) and (curve.estimate.low > 3).all()


def test_a_reliability_is_solved_as_closely_as_its_failure_probability():
    survives = suq.Probability(above=0)
    found = suq.sweep(margin, INPUTS, survives, over="t", random_state=0).solve(1 - 1e-6)
    assert law(found.low).cdf(0) < 1.05e-6 and law(found.high).cdf(0) > 0.95e-6
    assert law(found.value).cdf(0) == pytest.approx(1e-6, rel=0.05)
    with pytest.raises(ValueError, match="opposite event, failure, with level=1e-06"):
        suq.Crossing(survives, over="t", level=1 - 1e-6)


def test_a_deep_tail_beyond_the_inputs_laws_does_not_count_against_the_curve():
    inputs = suq.Inputs({"t": suq.Interval(0, 8), "x": stats.norm()})
    inputs["x"].rarest = 1e-9  # as a posterior states it
    curve = suq.sweep(lambda X: X[:, 0] - X[:, 1], inputs, FAILS, over="t", random_state=0)
    assert curve.trusted
    with pytest.warns(suq.TrustWarning, match="only down to"):
        curve.at(8)


def test_a_shortfall_over_nearly_all_outputs_needs_no_large_sample():
    nearly_all = suq.ExpectedShortfall(1 - 1e-7, tail="lower")
    curve = suq.sweep(margin, INPUTS, nearly_all, over="t", values=[1, 2], random_state=0)
    assert holds(curve.at(2), 8) and curve.curve.n == 2**14


@pytest.mark.parametrize("over", ["R", "R.mean"])
def test_a_toleranced_part_keeps_its_tolerance(over):
    inputs = {"R": suq.normal(mean=suq.Interval(90, 110), std=3), "S": stats.norm(90, 1.2)}
    curve = suq.sweep(lambda X: X[:, 0] - X[:, 1], inputs, FAILS, over=over, random_state=0)
    assert curve.values[[0, -1]].tolist() == [90, 110]
    assert holds(curve.solve(1e-3), 90 + stats.norm.isf(1e-3) * np.hypot(3, 1.2))


def test_a_tolerance_is_swept_and_sought_too():
    inputs = {"R": suq.normal(mean=100, std=suq.Interval(1, 6)), "S": stats.norm(90, 1.2)}
    truth = np.sqrt((10 / stats.norm.isf(0.01)) ** 2 - 1.2**2)
    target = suq.Crossing(suq.Quantile(0.01), over="R", level=0)
    options = {"surrogate": suq.PolynomialChaosSurrogate(), "random_state": 0}
    found = suq.refine(lambda X: X[:, 0] - X[:, 1], inputs, target=target, **options)
    assert found.converged and found.estimate.value == pytest.approx(truth, rel=0.02)
    both = {"R": suq.normal(mean=suq.Interval(90, 110), std=suq.Interval(1, 6))}
    with pytest.raises(ValueError, match=r"\['R.mean', 'R.std'\]"):
        suq.sweep(lambda X: X[:, 0], both, suq.Mean(), over="R")


@pytest.mark.parametrize(("sign", "slope"), [(1, 0), (-1, 0), (1, 20)])
@pytest.mark.parametrize("centre", [1.507, 2.3456, 3.71])
def test_a_resonance_is_climbed_to_its_peak(centre, sign, slope):
    def gain(X):
        ratio = X[:, 0] / centre
        return sign / np.hypot(1 - ratio**2, 0.01 * ratio) + slope * (X[:, 0] - centre)

    curve = swept(suq.Mean(), gain, n_samples=256)
    assert (sign * curve.estimate.value).max() == pytest.approx(100, rel=0.01)
    with pytest.raises(ValueError, match="2 times"):
        curve.solve(sign * 80)


def test_a_curve_among_the_outputs_has_its_own_figures():
    def simulator(X):
        return {"first": 100 + X[:, 0], "u": X[:, :1] * np.arange(1, 4), "last": -X[:, 0]}

    inputs, few = {"a": suq.Interval(1, 2)}, {"values": [1, 2], "n_samples": 256, "random_state": 0}
    u = suq.sweep(simulator, inputs, suq.Mean(), over="a", **few)["u"]
    assert u.at(2).value == pytest.approx([2, 4, 6])
    assert u.estimate.value == pytest.approx(np.outer([1, 2], [1, 2, 3]))
    assert u.to_frame().loc[(2, "u[0]"), "value"] == pytest.approx(2)
    event = suq.Probability(where=lambda y: y["last"] < -1.5)
    with pytest.raises(ValueError, match="joins all outputs"):
        suq.sweep(simulator, inputs, event, over="a", **few)["u"]
