import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import surrogate_uq as suq

RNG = np.random.default_rng
VALUES = RNG(0).normal(10, 2, 25)
MEAN, STD = VALUES.mean(), VALUES.std(ddof=1)
T_INTERVAL = stats.t.interval(0.95, 24, MEAN, stats.sem(VALUES))


@pytest.fixture(scope="module")
def law():
    return suq.observed(VALUES, "normal")


def first(X):
    return X[:, 0]


def tolerance_limits(z):
    """The noncentral t interval of the quantile at the normal score z."""
    return MEAN + STD * stats.nct.ppf([0.025, 0.975], 24, z * 5) / 5


def test_a_function_gets_the_classical_intervals_at_no_further_run(law):
    rows = []
    result = suq.propagate(
        lambda X: rows.append(len(X)) or X[:, 0], {"x": law}, n_samples=2**14, random_state=0
    )
    mean, quantile = result.mean(), result.quantile(stats.norm.cdf(2))
    assert_allclose(mean.interval(), T_INTERVAL, atol=0.06 * STD)
    others = (
        suq.propagate(first, {"x": law}, n_samples=2**14, random_state=s) for s in range(1, 5)
    )
    limits = [
        quantile.interval(),
        *(each.quantile(stats.norm.cdf(2)).interval() for each in others),
    ]
    assert_allclose(np.mean(limits, axis=0), tolerance_limits(2), atol=0.15 * STD)
    assert mean.input_error == pytest.approx(stats.sem(VALUES), rel=0.15)
    assert mean.surrogate_error == 0
    limit = tolerance_limits(2.5)[1]
    assert result.probability(above=limit).high == pytest.approx(stats.norm.sf(2.5), rel=0.4)
    assert result.probability(where=lambda y: y[:, 0] > limit).high > 0.004
    assert "input_error" in repr(result) and result.trusted
    assert sum(rows) == 2**14


@pytest.mark.parametrize("side", ["above", "below"])
def test_a_probability_far_beyond_the_values_has_the_classical_bound(law, side):
    z = stats.norm.isf(1e-6)
    event = {side: tolerance_limits(z)[1]}
    result = suq.failure_probability(first, {"x": law}, **event, n_samples=2**13, random_state=0)
    if side == "above":
        assert -stats.norm.ppf(result.high) == pytest.approx(z, abs=0.25)
        assert result.low < 1e-8 and result.reliability_index.input_error > 0
        assert "further measurements of 'x' (25 so far) would help more" in repr(result)
    else:
        assert 0.99 < result.low < 1 - 3e-7


def test_a_likely_failure_mirrors_its_opposite(law):
    above, below = (
        suq.failure_probability(first, {"x": law}, **{side: 13}, n_samples=2**13, random_state=0)
        for side in ("above", "below")
    )
    assert_allclose(1 - np.array(below.interval())[::-1], above.interval(), atol=0.01)


def test_reweighting_agrees_with_running_each_draw_of_dependent_inputs():
    laws = {"a": suq.observed(VALUES), "b": suq.observed(RNG(1).gamma(9, size=40), low=0)}
    inputs = suq.Inputs({**laws, "c": suq.normal(mean=0, std=3)}, {("a", "c"): 0.6})

    def model(X):
        return X[:, 0] * np.sqrt(X[:, 1]) + X[:, 2]

    result = suq.propagate(model, inputs, n_samples=2**14, random_state=0)
    unit = stats.qmc.Sobol(3, rng=0).random(2048)
    direct = np.array([model(draw.from_unit(unit)) for draw in result.estimator.draws.inputs.draws])
    for found, figures in (
        (result.mean(), direct.mean(1)),
        (result.quantile(0.9), np.quantile(direct, 0.9, axis=1)),
        (result.probability(above=40), (direct > 40).mean(1)),
    ):
        ends = np.quantile(figures, [0.025, 0.975], method="weibull")
        assert_allclose(found.interval(), ends, atol=0.1 * np.ptp(ends))


def test_a_result_names_what_would_narrow_it(law):
    inputs = suq.Inputs({"few": law, "many": suq.observed(RNG(1).normal(10, 2, 400), "normal")})
    result = suq.propagate(lambda X: X[:, 0] + X[:, 1], inputs, n_samples=4096, random_state=0)
    assert_allclose(result.input_errors([suq.Mean()]).iloc[0], [STD / 5, 0.1], rtol=0.2)
    assert "further measurements of 'few' (25 so far) would help more" in repr(result)
    assert set(result.convergence.table["narrowed_by"]) == {"more measurements"}

    inputs = suq.Inputs({"many": inputs["many"], "known": suq.uniform(low=0, high=9)})
    X = suq.design(inputs, 10, random_state=0)
    model = suq.GaussianProcessSurrogate(inputs, transforms=False, random_state=0)
    model.fit(X, X[:, 0] + 20 * np.sin(3 * X[:, 1]))
    with pytest.warns(suq.TrustWarning):
        result = suq.propagate(model, inputs, n_samples=4096, random_state=0)
    assert "further runs would help more than further measurements of 'many'" in repr(result)
    assert pickle.loads(pickle.dumps(result)).std().input_error == result.std().input_error > 0


def test_a_good_surrogate_gives_the_functions_failure_interval(law):
    inputs = suq.Inputs({"x": law})
    X = np.linspace(0, 25, 12)[:, None]
    model = suq.GaussianProcessSurrogate(inputs, transforms=False, random_state=0).fit(X, X[:, 0])
    result = suq.failure_probability(
        model, inputs, above=tolerance_limits(3)[1], n_samples=2**12, random_state=0
    )
    assert -stats.norm.ppf(result.high) == pytest.approx(3, abs=0.2)
    assert result.input_error > 10 * result.surrogate_error


def test_importance_and_multifidelity_means_carry_it(law):
    models = [first, lambda X: X[:, 0] + 0.01 * X[:, 0] ** 2]
    for mean in (
        suq.importance_mean(first, {"x": law}, n_samples=2**13, random_state=0),
        suq.multifidelity_moments(
            models, {"x": law}, costs=[1, 0.001], budget=2000, random_state=0
        ).mean,
    ):
        assert_allclose(mean.interval(), T_INTERVAL, atol=0.1 * STD)
        assert "input_error" in mean.to_frame()


@pytest.mark.parametrize(
    "analyse",
    [
        lambda law: suq.approximate_moments(first, {"x": law}),
        lambda law: suq.evolve_density(lambda x, t: -x, {"x": law}, [0.1]),
        lambda law: suq.propagate(first, {"e": 1.0}, n_samples=64, model_error=law),
    ],
)
def test_an_analysis_that_leaves_it_out_says_so(law, analyse):
    with pytest.warns(suq.TrustWarning, match="known only from measurements.*propagate"):
        assert not analyse(law).trusted


def test_a_named_law_that_the_values_refute_is_not_trusted():
    inputs = {"x": suq.observed(RNG(0).exponential(size=200), "normal")}
    with pytest.warns(
        suq.TrustWarning, match="'x': The values do not follow a normal distribution"
    ):
        assert not suq.propagate(first, inputs, n_samples=1024, random_state=0).trusted


def test_known_laws_show_no_input_error():
    inputs = {"x": suq.observed(VALUES, "empirical")}
    result = suq.propagate(first, inputs, n_samples=1024, random_state=0)
    assert result.mean().input_error == 0 and result.estimator.draws.inputs is None
    assert "input_error" not in repr(result) + repr(result.mean())


def test_too_many_laws_of_few_values_are_not_trusted():
    law = suq.observed(VALUES[:10])
    inputs = {f"x{j}": law for j in range(20)}
    with pytest.warns(suq.TrustWarning, match="20 inputs rest on so few measurements"):
        suq.propagate(first, inputs, n_samples=1024, random_state=0)


def test_an_event_that_no_sample_reached_allows_for_the_longer_tails():
    inputs = suq.Inputs({"x": suq.observed(VALUES)})
    result = suq.propagate(first, inputs, n_samples=4096, random_state=0)
    limit = result.estimator.whole.sample.components.max()
    direct = [draw.sf(limit) for draw in inputs["x"].plausible(1000, RNG(0))]
    assert result.probability(above=limit).value == 0
    assert np.quantile(direct, 0.975) < result.probability(above=limit).high < 0.05


def test_quadrature_stays_near_the_values():
    with pytest.warns(suq.TrustWarning, match="known only from measurements"):
        result = suq.approximate_moments(first, {"x": suq.observed(VALUES)}, "quadrature")
    assert abs(result.X - MEAN).max() < 5 * STD
    assert_allclose([result.mean[0], result.std[0]], [MEAN, STD], atol=0.15 * STD)


def test_an_input_that_is_ignored_leaves_next_to_no_error(law):
    inputs = {"x": suq.normal(mean=0, std=1), "idle": law}
    result = suq.propagate(first, inputs, random_state=0)
    assert result.mean().input_error < 0.002 and result.median().input_error < 0.002


def test_a_probability_box_includes_it(law):
    inputs = {"x": law, "e": suq.Interval(0, 1)}
    box = suq.probability_box(first, inputs, n_epistemic=4, n_aleatory=2048, random_state=0)
    assert box.trusted
    assert box.mean().upper.input_error == pytest.approx(stats.sem(VALUES), rel=0.2)


def test_a_tail_probability_under_drawn_laws_keeps_the_surrogates_small_error():
    loads = [9.1, 10.4, 10.9, 9.7, 8.8, 10.1, 11.3, 9.9, 10.2, 9.5, 10.6, 9.3]
    inputs = suq.Inputs(
        {"E": suq.lognormal(mean=194, std=7), "load": suq.observed(loads, "normal")}
    )
    X = suq.design(inputs, 20, widen=2.5, random_state=0)
    model = suq.GaussianProcessSurrogate(inputs, random_state=0).fit(X, 101.8 * X[:, 1] / X[:, 0])
    result = suq.propagate(model, inputs, random_state=0)
    with pytest.warns(suq.ExtrapolationWarning):
        assert result.probability(below=3).high < 0.05
    for limit in np.arange(3.4, 3.8, 0.1):
        found = result.probability(below=limit)
        assert found.high < 0.05 and found.surrogate_error < 0.02 * found.input_error


@pytest.mark.parametrize("seed", range(3))
def test_an_input_that_is_ignored_is_not_advised_to_be_measured(law, seed):
    inputs = {"a": suq.normal(mean=0, std=1), "x": law}
    options = {"n_samples": 2**13, "random_state": seed}
    for slope, advised in [(0, False), (0.1, True)]:

        def model(X, slope=slope):
            return X[:, 0] + slope * (X[:, 1] - 10)

        for result in (
            suq.propagate(model, inputs, **options),
            suq.failure_probability(model, inputs, above=3, **options),
        ):
            assert ("measurements of 'x' (25 so far) would help" in repr(result)) == advised


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_a_dozen_runs_are_enough_for_a_note_on_the_measurements(law):
    options = {"costs": [1, 0.01], "budget": 14, "random_state": 0}
    assert "Measured inputs" in repr(suq.multifidelity_moments([first] * 2, {"x": law}, **options))
