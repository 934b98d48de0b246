"""Functions of surrogates keep their error, and one question has one answer by every route."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
INPUTS = suq.Inputs({"a": stats.norm(), "b": stats.norm()})
ROWS = suq.design(INPUTS, 2**13, method="sobol", random_state=1)
FEW = {"n_samples": 4096, "random_state": 0}


def wavy(X):
    return X[:, 0] + np.sin(2 * X[:, 1])


def fitted(function=wavy, n=12, inputs=INPUTS, seed=0, widen=1.5, **options):
    X = suq.design(inputs, n, widen=widen, random_state=seed)
    model = suq.GaussianProcessSurrogate(inputs, transforms=False, random_state=seed, **options)
    return model.fit(X, function(X))


@pytest.fixture(scope="module")
def model():
    return fitted()


def ends(found):
    return np.array([found.value, found.low, found.high])


def width(found):
    return found.high - found.low


@pytest.mark.parametrize(
    "ask",
    [
        lambda m: suq.propagate(m, INPUTS, **FEW).quantile(0.9),
        lambda m: suq.failure_probability(m, INPUTS, above=3.5, **FEW),
        lambda m: suq.propagate(m, INPUTS, **FEW).given(above=2).mean(),
        lambda m: suq.importance_mean(m, INPUTS, **FEW),
        lambda m: suq.sobol_indices(m, INPUTS, second_order=True, **FEW).first,
        lambda m: suq.sweep(m, INPUTS, suq.Std(), over="a", values=[0, 1], **FEW).estimate,
        lambda m: suq.difference(m, INPUTS, INPUTS | {"b": 0.5}, suq.Mean(), **FEW),
        lambda m: suq.approximate_moments(m, INPUTS, random_state=0).intervals["mean"],
        lambda m: (
            suq.probability_box(
                m, INPUTS | {"b": suq.Interval(0, 1)}, n_epistemic=8, n_aleatory=256, random_state=0
            )
            .mean()
            .upper
        ),
    ],
)
def test_a_wrapped_surrogate_gives_what_the_surrogate_gives(model, ask):
    direct, wrapped = ask(model), ask(lambda X: model.predict(X))
    assert np.all(direct.surrogate_error > 0) and direct.trusted == wrapped.trusted
    np.testing.assert_allclose(wrapped.surrogate_error, direct.surrogate_error, rtol=0.2)
    allowed = np.max(0.1 * width(direct) + 2 * wrapped.sampling_error)
    np.testing.assert_allclose(ends(wrapped), ends(direct), atol=allowed)


def test_the_interval_is_that_of_the_function_of_each_draw(model):
    found = [
        suq.propagate(
            lambda X: abs(model.predict(X)) ** 1.5, INPUTS, n_samples=4096, random_state=s
        )
        .mean()
        .interval()
        for s in range(5)
    ]
    drawn = (abs(model.sample_functions(400, random_state=1)(ROWS)) ** 1.5).mean(1)
    expected = np.quantile(drawn, [0.025, 0.975])
    np.testing.assert_allclose(np.median(found, axis=0), expected, atol=0.25 * np.ptp(expected))


def test_two_calls_see_the_same_draw_and_two_surrogates_their_own(model):
    twin = fitted(seed=1)
    same, apart = (
        suq.propagate(lambda X, other=other: model.predict(X) - other.predict(X), INPUTS, **FEW)
        for other in (pickle.loads(pickle.dumps(model)), twin)
    )
    assert width(same.mean()) == 0 and len(same.surrogates) == 1
    own = [suq.propagate(each, INPUTS, **FEW).mean().surrogate_error for each in (model, twin)]
    assert apart.mean().surrogate_error == pytest.approx(np.hypot(*own), rel=0.3)
    assert "a function of 2 surrogates" in str(apart) and len(apart.surrogates) == 2


@pytest.mark.slow
def test_a_chain_agrees_with_chaining_the_draws_by_hand(model):
    second = fitted(lambda X: np.sin(X[:, 0]) + X[:, 0], 8, {"u": stats.norm(0, 1.5)})
    more = INPUTS | {"gain": stats.uniform(1, 1)}  # which no surrogate saw

    def chain(X):
        return X[:, 2] * second.predict(model.predict(X[:, :2])[:, None])

    found, X = suq.propagate(chain, more, **FEW).std(), suq.design(more, 512, random_state=0)
    inner = model.sample_functions(100, random_state=1)(X[:, :2])
    outer = second.sample_functions(100, random_state=2)
    drawn = [(X[:, 2] * f(u[:, None])).std() for f, u in zip(outer, inner)]
    assert width(found) == pytest.approx(np.ptp(np.quantile(drawn, [0.025, 0.975])), rel=0.4)


@pytest.mark.slow
def test_masks_and_single_rows(model):
    def masked(X):
        y, high = np.zeros(len(X)), model.predict(X) > 0
        y[high] = model.predict(X[high])
        return y

    whole, *others = (
        suq.propagate(f, INPUTS, n_samples=64, random_state=0).mean()
        for f in (
            lambda X: model.predict(X).clip(0),
            masked,
            suq.from_function(lambda a, b: max(model.predict([[a, b]])[0], 0)),
        )
    )
    for found in others:
        assert found.surrogate_error == pytest.approx(whole.surrogate_error, rel=0.15)


def test_support_crashes_and_warnings_are_those_of_what_is_used():
    X = suq.design(INPUTS, 40, random_state=0)
    y = pd.DataFrame({"good": X.sum(1), "poor": np.random.default_rng(0).normal(size=40)})
    both = suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(X, y)
    result = suq.propagate(lambda X: both.predict(X) @ [[1, 1], [0, 1]], INPUTS, **FEW)
    assert result[0].trusted and [w.kind for w in result[1].warnings] == ["poor_fit"]
    assert result.mean()[0].trusted and not result.mean().trusted
    moved = suq.propagate(lambda X: both.predict(X + np.array([3, 0]))[:, 0], INPUTS, **FEW)
    assert moved.support.inputs_at_fault == ["a"] and not moved.mean().trusted
    crashed = X[:, 0] > 1
    partial = suq.GaussianProcessSurrogate(INPUTS, random_state=0)
    partial.fit(X[~crashed], X[~crashed, 1], failed=X[crashed])
    found = suq.propagate(lambda X: 2 * partial.predict(X), INPUTS, **FEW).probability(above=0)
    assert width(found) > 0.1 and "crash_region" in [w.kind for w in found.warnings]


def test_a_difference_of_two_calls_keeps_the_faults_of_both():
    def step(model):
        return suq.propagate(lambda X: model.predict(X + 0.01) - model.predict(X), INPUTS, **FEW)

    poor = step(fitted(lambda X: np.sin(9 * X[:, 0]) * X[:, 1]))
    assert "poor_fit" in [w.kind for w in poor.std().warnings]
    X = suq.design(INPUTS, 40, random_state=0)
    crashed = X[:, 0] > 1
    partial = suq.GaussianProcessSurrogate(INPUTS, random_state=0)
    partial.fit(X[~crashed], wavy(X[~crashed]), failed=X[crashed])
    direct = suq.propagate(partial, INPUTS, **FEW).failed_fraction
    assert step(partial).failed_fraction == pytest.approx(direct, abs=0.02) and direct > 0.1


def test_a_function_is_described_by_the_outputs_that_it_uses():
    X, noise = suq.design(INPUTS, 30, random_state=0), np.random.default_rng(0).normal(size=30)
    y = pd.DataFrame({"good": X.sum(1), "poor": noise})
    both = suq.PolynomialChaosSurrogate(INPUTS, noise={"good": 0, "poor": 0.5}).fit(X, y)
    direct = suq.propagate(both, INPUTS, **FEW)
    swapped = suq.propagate(lambda X: both.predict(X)[:, ::-1], INPUTS, **FEW)
    for own, wrapped in zip(direct, [swapped[1], swapped[0]]):
        assert re.search("Q² on.*", str(own))[0] in str(wrapped)
    assert "Noise" in str(swapped[0]) and "Noise" not in str(swapped[1])


def test_stated_bounds_replace_only_the_range_of_the_inputs_that_they_name(model):
    wide = suq.Inputs({"a": stats.uniform(-12, 24), "b": stats.norm(5), "c": stats.norm()})

    def faults(**bounds):
        result = suq.propagate(lambda X: model.predict(X[:, :2]), wide, support=bounds, **FEW)
        return {name.split()[0] for name in result.support.inputs_at_fault}

    assert faults(c=(-9, 9)) == {"a", "b"} and faults(a=(-12, 12)) == {"b"}
    assert faults(a=(-12, 12), b=(0, 10)) == set() and faults(a=(-12, 12), c=(0, 1)) == {"b", "c"}


@pytest.mark.parametrize("wrapped", [False, True])
def test_stated_bounds_pass_through_a_change_of_units(wrapped):
    X = suq.design(INPUTS, 20, random_state=0)
    wide = suq.Inputs({"a": stats.uniform(-12, 24), "b": stats.norm(5)})

    def faults(step, **bounds):
        pipeline = make_pipeline(step, suq.PolynomialChaosSurrogate(degree=1)).fit(X, X.sum(1))
        model = pipeline.predict if wrapped else pipeline
        return len(suq.propagate(model, wide, support=bounds, **FEW).support.faults)

    assert faults(StandardScaler(), a=(-12, 12)) == 1
    assert faults(StandardScaler(), a=(-12, 12), b=(0, 10)) == 0
    assert faults(PCA(), a=(-12, 12)) > 0
    assert wrapped or faults(PCA(), a=(-12, 12), b=(0, 10)) == 0


def test_bounds_do_not_pass_through_a_function_that_turns_between_them(model):
    inputs = INPUTS | {"a": stats.uniform(0.1, 0.8)}

    def squared(X):
        return model.predict(np.c_[X[:, 0] ** 2, X[:, 1]])

    assert not suq.propagate(squared, inputs, support={"a": (-1, 1)}, **FEW).support.faults


def test_a_fault_of_a_whole_surrogate_marks_only_the_outputs_that_use_it(model):
    few = fitted(n=4)
    result = suq.propagate(lambda X: np.c_[model.predict(X), few.predict(X)], INPUTS, **FEW)
    kinds = [{w.kind for w in each.std().warnings} for each in result]
    assert "few_runs" in kinds[1] - kinds[0]


@pytest.fixture(scope="module", params=["crash_region", "outside_support"])
def faulty(request):
    X = suq.design(INPUTS, 40, random_state=0)
    own, crashed = suq.GaussianProcessSurrogate(INPUTS, random_state=0), X[:, 0] > 1
    if request.param == "crash_region":
        return request.param, own.fit(X[~crashed], X[~crashed, 1], failed=X[crashed])
    return request.param, own.fit(0.3 * X, X[:, 1])


def test_an_output_is_judged_by_the_surrogates_that_it_depends_on(faulty):
    (kind, other), good = faulty, fitted(n=30, widen=2)

    def function(X):
        y, z = good.predict(X), other.predict(X)
        return {"y": y, "z": z, "sum": y + z, "excess": np.maximum(z - 30, 0)}

    alone = suq.propagate(lambda X: good.predict(X), INPUTS, **FEW)
    result = suq.propagate(function, INPUTS, **FEW)
    assert result["y"].trusted and not result.trusted
    for ask in (lambda r: r.mean(), lambda r: r.quantile(0.99), lambda r: r.probability(above=3)):
        assert ask(result["y"]).trusted
        assert width(ask(result["y"])) == pytest.approx(width(ask(alone)), rel=0.3)
    assert result.mean()[0].trusted
    event = result.probability(where=lambda y: y["y"] > 1)
    assert event.trusted and width(event) < 2 * width(alone.probability(above=1))
    for found in (
        *(result[name].mean() for name in ("z", "sum", "excess")),
        result.probability(where=lambda y: (y["y"] > 1) | (y["excess"] > 5)),
        result.given(above=0, output="z")["y"].mean(),
    ):
        assert kind in [w.kind for w in found.warnings]


def test_a_surrogate_that_matters_only_together_with_another_marks_the_output():
    X = suq.design(INPUTS, 40, random_state=0)
    own = [suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(0.3 * X, y) for y in X.T]

    def function(X):
        y, z = (each.predict(X) for each in own)
        return {"a": X[:, 0], "y": y, "z": z, "both": np.maximum(np.minimum(y, z) - 15, 0)}

    result = suq.propagate(function, INPUTS, **FEW)
    assert result["a"].mean().trusted
    assert "outside_support" in [w.kind for w in result["both"].mean().warnings]


def test_other_questions_judge_an_output_by_its_own_surrogates(faulty):
    other, good = faulty[1], fitted(n=30, widen=2)

    def function(X):
        return np.c_[good.predict(X), other.predict(X)]

    indices = suq.sobol_indices(function, INPUTS, **FEW)
    assert indices[0].first.trusted and not indices[1].first.trusted
    assert suq.failure_probability(function, INPUTS, above=3, output=0, **FEW).trusted
    if faulty[0] == "crash_region":  # removing its rows changes the inputs of every output
        assert not suq.propagate(function, INPUTS, outside="redraw", **FEW)[0].trusted


def test_a_large_offset_hides_no_poor_fit():
    poor = fitted(lambda X: np.sin(9 * X[:, 0]) * X[:, 1])
    found = suq.propagate(lambda X: 1e11 + poor.predict(X), INPUTS, **FEW).std()
    assert "poor_fit" in [w.kind for w in found.warnings]


def test_given_refuses_a_function_whose_surrogate_was_fitted_anew():
    own = fitted()
    result = suq.propagate(lambda X: own.predict(X), INPUTS, **FEW)
    own.fit(ROWS[:12], wavy(ROWS[:12]) + 5)
    with pytest.raises(ValueError, match="propagate again"):
        result.given(above=2)


def test_the_foot_of_a_wrapped_peak_has_no_heavy_tail():
    t = np.linspace(0, 1, 40)
    peak = fitted(lambda X: np.exp(-(((t - 0.5 - 0.08 * X[:, :1]) / 0.1) ** 2)), 30, widen=1.8)
    direct, wrapped = (suq.propagate(m, INPUTS, **FEW)[2].mean() for m in (peak, peak.predict))
    assert direct.trusted and wrapped.trusted
    np.testing.assert_allclose(ends(wrapped), ends(direct), rtol=0.05)


def test_a_wrapped_count_rules_out_the_same_inputs():
    counts = fitted(lambda X: np.round(wavy(X)), 40)
    direct, wrapped = (
        suq.history_match(m, INPUTS, observations=[2], noise=0.05, random_state=0).fraction.value
        for m in (counts, counts.predict)
    )
    assert wrapped == pytest.approx(direct, abs=0.01)


def test_each_call_is_one_run_of_a_random_simulator():
    noise = np.random.default_rng(0).normal(0, 0.5, 60)
    noisy = fitted(lambda X: X[:, 0] + noise, 60, noise=0.5)
    result = suq.propagate(
        lambda X: noisy.predict(X) - noisy.predict(X), INPUTS, include_noise=True, **FEW
    )
    assert result.std().value == pytest.approx(0.5 * np.sqrt(2), rel=0.02)


def test_a_function_that_has_changed_is_not_called_again(model):
    limit = 1.0
    result = suq.propagate(lambda X: model.predict(X) - limit, INPUTS, random_state=0)
    limit = 0.0
    direct = suq.propagate(model, INPUTS, random_state=0).probability(above=4)
    assert result.probability(above=3).value == pytest.approx(direct.value, rel=0.2)


@pytest.mark.slow
def test_a_transformed_target_and_a_calibration(model):
    X = suq.design(INPUTS, 20, widen=1.5, random_state=0)
    logs = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)
    assert suq.propagate(logs.fit(X, np.exp(wavy(X))), INPUTS, **FEW).median().surrogate_error > 0
    rough, prior = fitted(n=8), INPUTS | {"b": 0.5}
    direct, wrapped = (
        suq.calibrate(m, prior, observations=[1.0], noise=0.01, **FEW).inputs["a"].std()
        for m in (rough, lambda X: rough.predict(X))
    )
    assert direct > 0.05 and wrapped == pytest.approx(direct, rel=0.4)


@pytest.mark.parametrize(
    ("limit", "widen"),
    [
        (3.0, 1),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(0.5, 1), (7.0, 1), (-4.0, 1), (2.5, 2), (3.5, 2), (7.0, 2)]
        ),
    ],
)
def test_one_question_has_one_answer(limit, widen):
    model, event = fitted(n=14, widen=widen), suq.Probability(above=limit)
    first = suq.propagate(model, INPUTS, random_state=0).estimate(event)
    second = suq.failure_probability(model, INPUTS, above=limit, random_state=0)
    assert (ends(first) == ends(second)).all() and first.warnings == second.warnings
    more = INPUTS | {"t": suq.Interval(0, 1)}
    for found in (
        suq.difference(
            model, INPUTS, INPUTS | {"a": stats.norm(0.1)}, event, random_state=0
        ).before,
        suq.sweep(
            lambda X: model.predict(X[:, :2]), more, event, over="t", values=[0, 1], random_state=0
        ).at(0),
    ):
        assert found.trusted == first.trusted
        assert width(found) == pytest.approx(width(first), rel=0.5, abs=3e-4)


def test_a_poor_tail_does_not_taint_the_mean():
    result = suq.propagate(fitted(n=30, widen=1), INPUTS, random_state=0)
    with pytest.warns(suq.ExtrapolationWarning):
        assert not result.probability(above=6).trusted
    levels = result.quantile([0.5, 0.99999])
    assert result.trusted and result.mean().trusted and levels[0].trusted and not levels.trusted
    heavy = suq.propagate(lambda X: X[:, 0] / X[:, 1], INPUTS, random_state=0)
    assert heavy.median().trusted and not heavy.std().trusted


@pytest.mark.parametrize("function", [lambda x: expit(30 * (x - 3)), lambda x: ndtr(5 * (x - 3.3))])
def test_a_bounded_function_has_no_heavy_tail(function):
    assert suq.propagate(lambda X: function(X[:, 0]), INPUTS, random_state=0).trusted


def test_fewer_samples_do_not_change_the_verdict():
    X = suq.design(INPUTS, 40, widen=2, random_state=0)
    model = suq.AutoSurrogate(INPUTS, random_state=0).fit(X, np.exp(1.1 * X[:, 0]))
    assert all(
        suq.propagate(model, INPUTS, n_samples=8192, random_state=s).trusted for s in range(8)
    )


def named(X):
    return {"stress": X[:, 0], "mass": 2 * X[:, 1]}


def test_outputs_by_name():
    result = suq.propagate(named, INPUTS, random_state=0)
    event = suq.Probability(where=lambda y: (y["stress"] > 1) & (y[:, 1] > 0))
    assert result.estimate(event).value == pytest.approx(ndtr(-1) / 2, abs=1e-3)
    table = result.to_frame([suq.Std(output="mass"), event, suq.Probability(above=0, output=0)])
    assert sorted(table.index) == [
        ("mass", "std"),
        ("stress", "P(> 0)"),
        ("stress, mass", "P((stress > 1) & (mass > 0))"),
    ]
    assert result.quantile(0.9, output="mass").value == result["mass"].quantile(0.9).value
    swept = suq.sweep(named, INPUTS, suq.Mean(output="mass"), over="b", values=[0, 1], **FEW)
    assert swept.at(1).value == 2
    with pytest.raises(KeyError, match="no output 'stres'"):
        result.probability(where=lambda y: y["stres"] > 1)
    with pytest.raises(ValueError, match="contradicts"):
        suq.difference(named, INPUTS, INPUTS, suq.Mean(output="mass"), output="stress")


@pytest.mark.parametrize(
    "analysis",
    [
        suq.sobol_indices,
        suq.shapley_effects,
        suq.probability_box,
        suq.approximate_moments,
        lambda f, inputs: suq.difference(f, inputs, inputs, suq.Mean()),
        lambda f, inputs: suq.failure_probability(f, inputs, above=4, method="subset"),
        lambda f, inputs: suq.calibrate(f, inputs, observations=[0.0], noise=0.1),
    ],
)
def test_a_random_function_is_refused_where_calls_are_compared(analysis):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="a different 'y' at each call"):
        analysis(lambda X: X[:, 0] + rng.normal(size=len(X)), INPUTS)
    with pytest.raises(ValueError, match="a different 'y' at each call"):  # seeded at each call
        analysis(lambda X: X[:, 0] + np.random.default_rng(0).normal(size=len(X)), INPUTS)


def test_a_function_that_is_seldom_random_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="a different 'y' at each call"):
        suq.sobol_indices(lambda X: X[:, 0] + 8 * (rng.random(len(X)) < 0.005), INPUTS)


@pytest.mark.parametrize("wrapped", [False, True])
def test_spread_and_quantiles_that_rest_on_extrapolation_are_not_trusted(wrapped):
    narrow = fitted(lambda X: np.exp(X[:, 0]), 8, {"a": stats.uniform(0.9, 0.2)}, widen=1)
    function = (lambda X: narrow.predict(X)) if wrapped else narrow
    result = suq.propagate(function, {"a": stats.norm(1, 0.3)}, **FEW)
    assert not result.support.faults  # eight runs may leave this much outside by chance
    true = stats.lognorm(0.3, scale=np.e)
    for found, value in [(result.std(), true.std()), (result.quantile(0.05), true.ppf(0.05))]:
        assert not found.trusted
        assert found.low <= value <= found.high
    assert result.median().trusted


@pytest.mark.parametrize("cap, factor", [(1.0, 1), (0.0, 0)])
def test_a_tail_of_tied_values_is_no_extrapolation(cap, factor):
    model = fitted(n=30)
    result = suq.propagate(lambda X: np.minimum(factor * model.predict(X), cap), INPUTS, **FEW)
    found = result.estimate(suq.ExpectedShortfall(0.99))
    assert found.value == pytest.approx(cap)
    assert found.trusted


@pytest.mark.parametrize("calls", [2, 4])
@pytest.mark.parametrize("shifted", ["a", "b"])
@pytest.mark.parametrize("mean", [-3, 3])
def test_the_support_check_does_not_depend_on_the_number_of_calls(model, calls, shifted, mean):
    inputs = INPUTS | {shifted: stats.norm(mean)}
    once = suq.propagate(model, inputs, **FEW).support
    found = suq.propagate(lambda X: sum(model.predict(X) for _ in range(calls)), inputs, **FEW)
    assert shifted in found.support.faults
    np.testing.assert_allclose(found.support.to_frame(), once.to_frame(), atol=0.02)


def test_a_surrogate_that_only_a_rare_branch_calls(model):
    def function(X):
        y, rare = X[:, 0].copy(), X[:, 0] > 3.5
        if rare.any():
            y[rare] += model.predict(X[rare])
        return y

    found = suq.propagate(function, INPUTS, random_state=0).probability(above=5)
    assert found.surrogate_error > 0


@pytest.mark.parametrize("masked", [False, True])
def test_a_poor_fit_in_a_rare_branch_marks_the_events_there(masked):
    good = fitted(lambda X: X[:, 0], 40, widen=2.5)
    poor = fitted(lambda X: np.sin(9 * X[:, 0] * X[:, 1]), 40, widen=2.5)

    def function(X):
        y, rare = good.predict(X), X[:, 0] > 4.4
        if not masked:
            return np.c_[y + rare * (z := poor.predict(X)), z]
        if rare.any():
            y[rare] += poor.predict(X[rare])
        return y

    found = suq.failure_probability(function, INPUTS, above=4.6, output=0, **FEW)
    assert "poor_fit" in [w.kind for w in found.warnings]
