"""Bands, peaks, crossings, integrals and indices of curves and maps, against known values."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import chi2, norm

import surrogate_uq as suq

INPUTS = suq.Inputs({"a": suq.uniform(low=1, high=2), "b": suq.uniform(low=0.3, high=0.7)})
T, LAT, LON = np.linspace(0, 1, 41), np.array([20.0, 10, 0]), np.arange(4.0)
FEW = {"n_samples": 4096, "random_state": 0}


def outputs(X):
    a, b = X[:, :1], X[:, 1:]
    area = a[..., None] * LAT[:, None] + b[..., None] * LON
    area[:, 0, 0] = np.nan
    return {"sum": X.sum(1), "hill": a - (T - b) ** 2, "ramp": a * T, "area": area}


def holds(estimate, true, slack=1e-4):
    return np.all((estimate.low - slack <= true) & (true <= estimate.high + slack))


@pytest.fixture(scope="module")
def model():
    X = suq.design(INPUTS, 20, random_state=0)
    own = suq.GaussianProcessSurrogate(INPUTS, units={"hill": "m", "ramp": "m"}, random_state=0)
    return own.fit(X, outputs(X), coordinates={"time": (T, "s"), "lat": LAT, "lon": LON})


@pytest.fixture(scope="module")
def result(model):
    return suq.propagate(model, INPUTS, **FEW)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.slow
def test_a_name_gives_the_whole_curve_and_at_one_point(result):
    ramp = result["ramp"]
    np.testing.assert_allclose(ramp.mean().value, 1.5 * T, atol=1e-3)
    assert ramp.at(0.5).mean().value == ramp.mean().value[20]
    assert holds(ramp.at(0.51).quantile(0.9), 0.51 * 1.9)
    assert holds(ramp.at([0.11, 0.52]).mean(), 1.5 * np.array([0.11, 0.52]))
    with pytest.warns(suq.ExtrapolationWarning):  # at the start, no run comes near
        chance = ramp.probability(above=1.2).value
    np.testing.assert_allclose(chance, (2 - 1.2 / T.clip(1e-9)).clip(0, 1), atol=5e-3)
    with pytest.raises(ValueError, match="runs from time = 0 to 1, got 3"):
        ramp.at(3)
    with pytest.raises(ValueError, match=r"Select it first, as in result\['hill'\]"):
        result.max()


def test_a_map_has_figures_in_its_own_shape(result):
    area, true = result["area"], outputs(np.array([[1.5, 0.5]]))["area"][0]
    np.testing.assert_allclose(area.mean().value, true, atol=0.01)
    assert area.quantile([0.1, 0.9]).low.shape == (2, 3, 4) and area.sample(2).shape == (2, 3, 4)
    assert holds(area.at(11, 2.2).mean(), 16) and holds(area.max().mean(), 31.5)
    weights = np.outer([5, 10, 5], [0.5, 1, 1, 0.5])
    assert area.integral().mean().value == pytest.approx(np.nansum(weights * true), rel=1e-3)
    with pytest.raises(ValueError, match="No run has a value"):
        area.at(20, 0)


def test_what_is_read_off_a_curve_has_its_distribution_and_unit(result):
    hill, ramp = result["hill"], result["ramp"]
    assert holds(hill.max().quantile(0.9), 1.9, 2e-4) and hill.max().mean().surrogate_error > 0
    assert holds(hill.argmax().mean(), 0.5) and holds(ramp.min().mean(), 0)
    assert holds(ramp.crossing(0.5).mean(), 0.5 * np.log(2))
    area = pickle.loads(pickle.dumps(ramp.integral()))
    assert holds(area.std(), 0.5 / np.sqrt(12))
    assert area.glossary.label(area.names[0]) == "integral(ramp) (m·s)"


@pytest.mark.slow
def test_it_agrees_with_a_function_of_the_surrogate(model, result):
    function = suq.propagate(lambda X: model.predict(X)["hill"].max(1), INPUTS, **FEW)
    ours, theirs = result["hill"].max().quantile(0.95), function.quantile(0.95)
    assert ours.value == pytest.approx(theirs.value)
    assert ours.surrogate_error == pytest.approx(theirs.surrogate_error, rel=0.05)
    whole = result.probability(where=lambda y: y["hill"].max(1) > 1.8)
    assert whole.value == pytest.approx(result["hill"].max().probability(above=1.8).value)


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("sign", [1, -1])
def test_what_is_read_off_a_curve_keeps_its_sign(sign):
    X = suq.design(INPUTS, 8, random_state=0)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0)
    model.fit(X, Y := sign * X[:, :1] * np.exp(-(15 * X[:, 1:] - 2.5) * T), coordinates=T)
    result = suq.propagate(model, INPUTS, n_samples=512, random_state=0)
    for own in (
        result.min() if sign > 0 else result.max(),
        result.at(0.91),
        result.at([0.8, 0.91]),
    ):
        found = own.quantile([0.05, 0.2, 0.8, 0.95])
        assert np.min(sign * np.array([found.low, found.high])) >= 0
    beyond = {"below" if sign > 0 else "above": 0}
    assert result.integral().probability(**beyond).value == 0
    model.set_params(bounds=(0, None) if sign > 0 else (None, 0)).fit(X, Y, coordinates=T)
    stated = suq.propagate(model, INPUTS, n_samples=512, random_state=0)
    assert stated.integral().probability(**beyond).high == 0


def test_a_chance_that_only_an_inferred_sign_rules_out_is_not_trusted():
    X = suq.design(INPUTS, 12, random_state=0)
    margin = {"u": 2.2 / (X[:, :1] * (0.01 + np.sin(3 * T) ** 2)) - 1}
    inferred, stated = (
        suq.propagate(
            suq.PolynomialChaosSurrogate(INPUTS, bounds=bounds).fit(X, margin), INPUTS, **FEW
        )
        for bounds in (None, {"u": (0, None)})
    )
    for own in (inferred.min(), inferred.at(20)):
        with pytest.warns(suq.TrustWarning):
            assert [each.kind for each in own.probability(below=0).warnings] == ["inferred_sign"]
    assert inferred.min().probability(below=0.4).trusted
    assert stated.min().probability(below=0).trusted


def test_a_function_or_a_predicate_of_a_curve_with_an_inferred_sign_is_not_trusted():
    X = suq.design(INPUTS, 12, random_state=0)
    decay = X[:, :1] * np.exp(-(5 + 2 * X[:, 1:]) * T / T[-1])
    margin = decay - 0.999 * decay.min()
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, {"u": margin})
    wrapped = suq.propagate(lambda X: model.predict(X)["u"].min(1), INPUTS, **FEW)
    for result in (wrapped, suq.propagate(model, INPUTS, **FEW).min()):
        with pytest.warns(suq.TrustWarning):
            found = result.probability(where=lambda y: y < 0)
        assert found.value == 0 and "inferred_sign" in [each.kind for each in found.warnings]
        assert result.probability(above=np.median(margin.min(1))).trusted


def test_a_curve_that_may_never_cross_says_so(result):
    with pytest.warns(suq.FailedRunsWarning):
        crossing = result["ramp"].crossing(1.25)
    assert crossing.failed_fraction == pytest.approx(0.25, abs=0.01) and not crossing.trusted
    early = crossing.probability(below=0.8)  # a > 1.25 / 0.8
    assert holds(early, 2 - 1.25 / 0.8) and early.high - early.low < 0.02 and early.trusted
    assert holds(crossing.probability(above=1), 0.25)
    assert crossing.to_frame([suq.Probability(below=0.8)])["value"].item() == early.value
    with pytest.raises(ValueError, match="never meets the level"):
        result["ramp"].crossing(50)
    with pytest.raises(KeyError, match=r"\['hill', 'ramp', 'area', 'sum'\]"):
        result["Ramp"]


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("by_function", [False, True])
def test_draws_that_never_cross_are_not_left_out_silently(by_function):
    X = suq.design(INPUTS, 12, random_state=0)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0)
    model.fit(X, (X[:, :1] + 0.3 * np.sin(14 * X[:, 1:])) * (1 - np.exp(-3 * T)), coordinates=T)

    def first_time(X):
        return np.where(model.predict(X) > 0.66, T, np.inf).min(1)

    result = suq.propagate(first_time if by_function else model, INPUTS, **FEW)
    time = result if by_function else result.crossing(0.66)
    assert time.failed_fraction == 0 and time.median().trusted
    assert [each.kind for each in time.mean().warnings] == ["no_value_in_draws"]
    assert time.quantile(0.999).high == np.inf


@pytest.mark.slow
def test_the_tail_of_a_moving_pulse_has_a_finite_mean():
    inputs = suq.Inputs({"at": suq.normal(mean=0.4, std=0.04), "size": suq.uniform(low=1, high=2)})
    X = suq.design(inputs, 30, random_state=0)
    Y = X[:, 1:] * np.exp(-(((T - X[:, :1]) / 0.08) ** 2))
    model = suq.GaussianProcessSurrogate(inputs, random_state=0).fit(X, Y, coordinates=T)
    mean = suq.propagate(model, inputs, **FEW).mean()
    assert np.isfinite(mean.high).all()
    indices = suq.sobol_indices(model, inputs, **FEW)
    assert not [each for each in indices.warnings if each.kind == "heavy_tails"]


def test_an_exact_model_is_not_run_again_and_a_wide_table_has_its_curves():
    rows = []

    def wide(X):
        rows.append(len(X))
        return pd.DataFrame(X[:, :1] * T, columns=[f"u_{t:g}" for t in T]).assign(b=X[:, 1])

    result = suq.propagate(wide, INPUTS, **FEW)
    assert holds(result["u"].crossing(0.5).mean(), 0.5 * np.log(2)) and sum(rows) == 4096


@pytest.mark.slow
def test_a_rare_peak_gets_importance_sampling():
    inputs = {"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)}
    X = suq.design(inputs, 20, widen=2.5, random_state=0)
    model = suq.PolynomialChaosSurrogate(inputs, random_state=0)
    model.fit(X, X.sum(1)[:, None] * T, coordinates=T)
    chance = suq.propagate(model, inputs, random_state=0).max().probability(above=6)
    assert chance.value == pytest.approx(norm.sf(6 / np.sqrt(2)), rel=0.05)


def test_the_simultaneous_band_of_a_random_harmonic_is_scheffes():
    inputs = {"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)}
    waves = np.array([np.cos(np.pi * T), np.sin(np.pi * T)])
    result = suq.propagate(lambda X: X @ waves, inputs, n_samples=16384, random_state=0)
    np.testing.assert_allclose(result.band(0.9).upper.value, norm.ppf(0.95), rtol=0.01)
    band = result.band(0.9, simultaneous=True)
    np.testing.assert_allclose(band.lower.value, -np.sqrt(chi2.ppf(0.9, 2)), rtol=0.015)
    assert band.to_frame().shape == (41, 9) and "Simultaneous 90% band" in str(band)


def test_curves_with_their_own_ends_are_read_on_their_own_coordinates():
    def discharge(a, b):
        t = np.linspace(0, a, int(40 * a))
        return {"volts": pd.Series(b * (1 - t / a), t)}

    X = suq.design(INPUTS, 20, random_state=0, as_frame=True)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0)
    model.fit(X, suq.from_function(discharge)(X))
    for each in (model, suq.from_function(discharge)):
        result = suq.propagate(each, INPUTS, n_samples=512, random_state=0)
        assert holds(result["volts.end"].mean(), 1.5)
        assert holds(result["volts"].integral().mean(), 0.375)
        assert holds(result["volts"].at(0.5).mean(), 0.5 * (1 - 0.5 * np.log(2)))


@pytest.mark.parametrize("exact", [True, False])
def test_sobol_indices_along_a_curve_and_of_it_whole(exact):
    t = np.linspace(0, 1, 60) ** 2  # the whole is an integral, so an uneven grid must not matter

    def both(X):
        return {"u": X[:, :1] * t + 2.5 * X[:, 1:], "large": 100 * X[:, 0]}

    X = suq.design(INPUTS, 16, random_state=0)
    model = suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(X, both(X), coordinates=t)
    indices = suq.sobol_indices((lambda X: both(X)) if exact else model, INPUTS, **FEW)
    np.testing.assert_allclose(indices["u"].first.value[:, 0], t**2 / (1 + t**2), atol=0.02)
    squares = np.mean(t**2) if exact else 1 / 3  # a function's array has no coordinates
    assert holds(indices["u"].aggregated.total[0], squares / (1 + squares), 0.01)
    assert (
        indices["u"].aggregated.outputs == ["u"] and indices["u"][3].outputs == indices.outputs[3:4]
    )
    assert list(indices.summary().table.index.unique("output")) == ["u", "large"]


def test_each_curve_has_its_own_axes_and_each_map_its_images(model, result):
    grid = result.plot(threshold=1.5)
    labels = [(ax.get_xlabel(), ax.get_ylabel()) for ax in grid[1:4]]
    assert labels == [("time (s)", "hill (m)"), ("time (s)", "ramp (m)"), ("lon", "lat")]
    assert [ax.get_title() for ax in grid[3:]] == ["mean", "std", "P(> 1.5)"]
    best, _, worst = model.validation_.plot("hill")
    assert f"worst ({model.validation_.worst(1, 'hill').index[0]})" in worst.get_title()
    assert best.get_xlabel() == "time (s)"
    assert list(model.validation_.summary().table.index) == ["sum", "hill", "ramp", "area"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
def test_the_intervals_of_what_is_read_off_hold(assert_coverage):
    def response(X):
        return X[:, :1] * T * np.exp(-4 * X[:, 1:] * T)

    def figures(result):
        edge = result.band(simultaneous=True).upper[30]
        crossing, area = result.crossing(0.05).mean(), result.integral().std()
        return [result.max().quantile(0.9), crossing, area, edge]

    def study(seed):
        X = suq.design(INPUTS, 10, random_state=seed)
        model = suq.GaussianProcessSurrogate(INPUTS, random_state=seed)
        model.fit(X, response(X), coordinates=T)
        return figures(suq.propagate(model, INPUTS, n_samples=1024, random_state=seed))

    exact = suq.propagate(
        lambda X: xr.DataArray(response(X), {"t": T}, ("run", "t")), INPUTS, random_state=0
    )
    assert_coverage(study, [each.value for each in figures(exact)])


@pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
@pytest.mark.parametrize("by_function", [False, True])
def test_the_interval_of_a_chance_covers_a_change_of_the_inferred_sign(by_function):
    def margin(X):
        return X[:, :1] * np.exp(-(5 + 2 * X[:, 1:]) * T / T[-1]) - least

    X, least = suq.design(INPUTS, 20, random_state=0), 0
    least = 0.999 * margin(X).min()
    truth = np.mean(margin(INPUTS.sample(2**16, random_state=0)).min(1) < 0)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, {"u": margin(X)})
    if by_function:
        result = suq.propagate(lambda X: model.predict(X)["u"].min(1), INPUTS, random_state=0)
    else:
        result = suq.propagate(model, INPUTS, random_state=0).min()
    found = result.probability(below=0)
    assert found.value == 0 and found.high == pytest.approx(truth, rel=0.2) and not found.trusted


def test_a_sweep_and_a_box_of_a_map_have_its_shape():
    grid = np.array([[np.nan, 1, 2], [3, 4, 5]])
    inputs = suq.Inputs({"a": suq.uniform(low=1, high=2), "b": suq.uniform(low=0, high=1)})
    X = suq.design(inputs, 12, random_state=0)
    y = {"total": X.sum(1), "map": X.sum(1)[:, None, None] * grid}
    model = suq.PolynomialChaosSurrogate(inputs, degree=1).fit(X, y)
    curve = suq.sweep(model, inputs, suq.Mean(), over="b", n_samples=256, random_state=0)["map"]
    np.testing.assert_allclose(curve.at(0.5).value, 2 * grid, rtol=1e-2)
    expected = (1.5 + curve.values)[:, None, None] * grid
    np.testing.assert_allclose(curve.estimate.value, expected, rtol=1e-2)
    ranged = inputs | {"b": suq.Interval(0.2, 0.8)}
    box = suq.probability_box(model, ranged, n_aleatory=256, n_epistemic=16, random_state=0)
    bounds = box["map"].mean()
    np.testing.assert_allclose(bounds.lower.value, 1.7 * grid, rtol=1e-2)
    np.testing.assert_allclose(bounds.upper_at["b"], 0.8 + 0 * grid, rtol=1e-2)
    assert bounds[1, 2].upper.value == pytest.approx(2.3 * 5, rel=1e-2)
    assert box["map"].quantile([0.1, 0.9]).upper.value.shape == (2, 2, 3)


def test_the_model_error_of_a_point_replaces_that_of_its_curve():
    errors = {"u": suq.normal(mean=1, std=3), "u[1]": suq.normal(mean=2, std=4)}
    inputs, options = {"a": suq.normal(mean=0, std=1)}, {"n_samples": 4096, "random_state": 0}
    found = suq.propagate(lambda X: {"u": X * [0, 0, 0]}, inputs, model_error=errors, **options)
    assert np.allclose([found.mean().value, found.std().value], [[1, 2, 1], [3, 4, 3]], rtol=0.01)
