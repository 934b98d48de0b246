"""Fits with gradients, and the gradients of fits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import surrogate_uq as suq
from surrogate_uq.surrogates.data.table import RunTable
from surrogate_uq.surrogates.gaussian import enhanced
from surrogate_uq.surrogates.gaussian.fitting import Specification
from surrogate_uq.surrogates.gaussian.gradients import Corrected

pytestmark = pytest.mark.filterwarnings("error::surrogate_uq.GradientWarning")
NAMES = ["a", "b", "c", "d"]
RNG = np.random.default_rng(0)
X, TEST = RNG.uniform(-1, 1, (24, 4)), RNG.uniform(-1, 1, (400, 4))


def function(X):
    a, b, c, d = X.T
    return np.sin(a + b / 2) + c * np.exp(d / 3) + a


def gradient(X):
    a, b, c, d = X.T
    wave, growth = np.cos(a + b / 2), np.exp(d / 3)
    return np.column_stack([wave + 1, wave / 2, growth, c * growth / 3])


Y, G = function(X), gradient(X)
FRAME, SLOPES = pd.DataFrame(X, columns=NAMES), pd.DataFrame(G, columns=NAMES)


def fit(X=X, y=Y, gradients=None, **options):
    model = suq.GaussianProcessSurrogate(random_state=0, **options)
    return model.fit(X, y, gradients=gradients)


def error(model):
    return np.sqrt(np.mean((model.predict(TEST) - function(TEST)) ** 2))


def table_of(X, y):
    rows = np.arange(len(y))
    return RunTable(X, y, 0 * y, True, rows, rows % 5, np.zeros(X.shape[1], dtype=int))


@pytest.fixture(scope="module")
def plain():
    return fit()


@pytest.fixture(scope="module")
def model():
    return fit(gradients=G)


@pytest.mark.parametrize("family", [suq.AutoSurrogate, suq.GaussianProcessSurrogate])
def test_three_runs_per_input_with_gradients_have_a_third_of_the_error(family):
    without, with_them = (
        family(random_state=0).fit(X[:12], Y[:12], gradients=given) for given in (None, G[:12])
    )
    assert error(with_them) < error(without) / 3
    assert "48 of 48 derivatives" in with_them.description_


def test_the_points_give_what_the_kernels_own_derivatives_do(monkeypatch):
    """Direct gradient-enhanced kriging, by one linear solve, is the limit of a short step."""
    monkeypatch.setattr(enhanced, "_STEP", 3e-3)
    runs, (n, d), inverse_length = X[:8], X[:8].shape, 0.8
    points = enhanced.Points.of(table_of(runs, Y[:8]), G[:8], 1000)
    found = enhanced.EnhancedFit.start(Specification("squared_exponential"), points)
    settings = found.tuned.settings
    settings.kernels[0].inverse_lengths[:] = inverse_length * settings.coordinates.scale
    found = enhanced.EnhancedFit(found.tuned, np.array([1e-12, 1e-14]))
    state = found.given(points)
    latent = enhanced._member(found, state, points.runs, [], "").latent

    def with_runs(A):
        gaps = inverse_length**2 * (A[:, None] - runs)
        k = np.exp(-(gaps**2).sum(2) / inverse_length**2 / 2)
        return gaps, k, np.hstack([k, (k[..., None] * gaps).reshape(len(A), -1)])

    gaps, k, top = with_runs(runs)
    second = k[..., None, None] * (
        inverse_length**2 * np.eye(d) - gaps[..., None] * gaps[:, :, None]
    )
    K = np.vstack([top, np.hstack([top[:, n:].T, second.swapaxes(1, 2).reshape(n * d, -1)])])
    data, ones, cross = np.r_[Y[:8], G[:8].ravel()], np.arange(len(K)) < n, with_runs(TEST)[2]
    unit, weights = np.linalg.solve(K, ones), np.linalg.solve(K, cross.T)
    constant = unit @ data / (unit @ ones)
    mean = constant + (data - constant * ones) @ weights
    variance = 1 - (cross.T * weights).sum(0) + (1 - ones @ weights) ** 2 / (unit @ ones)
    assert settings.warp.inverse(latent.mean(TEST)) == pytest.approx(mean, abs=0.01)
    assert latent.variance(TEST) / state.settings.variance == pytest.approx(variance, rel=0.05)


def test_a_pilot_removes_the_error_of_the_tangent():
    plain, piloted = (
        enhanced.Points.of(table_of(X, Y), G, 1000, pilot).table for pilot in (None, function)
    )
    assert abs(plain.y - function(plain.X)).max() > 1e-5
    assert piloted.y == pytest.approx(function(piloted.X), abs=1e-7)


def test_an_output_near_zero_keeps_its_sign_at_the_added_points():
    y = Y - Y.min() + 1e-9
    for pilot in None, lambda X: -1e6 * (X**2).sum(1):
        assert enhanced.Points.of(table_of(X, y), G, 1000, pilot).table.y.min() > 0


@pytest.mark.parametrize("most", [600, 40], ids=["five folds", "halves"])
def test_a_held_out_run_lends_neither_its_value_nor_its_gradient(most, monkeypatch):
    monkeypatch.setattr(enhanced, "TUNING_RUNS", most)
    monkeypatch.setattr(enhanced, "_FINALISTS", 5)
    y, slopes = Y.copy(), G.copy()
    y[0], slopes[0] = y[0] + 0.2, -slopes[0]
    before, after = (
        sorted(member.held_mean[0] for member in enhanced.fit_enhanced(table_of(X, v), g))
        for v, g in ((Y, G), (y, slopes))
    )
    assert after == pytest.approx(before, abs=2e-3)


def test_the_intervals_hold(assert_coverage):
    inputs, held = suq.Inputs(dict.fromkeys(NAMES, suq.uniform(low=-1, high=1))), []

    def study(seed):
        rows = suq.design(inputs, 24, random_state=seed)
        model = fit(rows, function(rows), gradient(rows))
        mean, std = model.predict(TEST, return_std=True)
        held.append(np.mean(abs(mean - function(TEST)) < 1.96 * std))
        return suq.propagate(model, inputs, n_samples=2**14, random_state=seed).mean()

    found = assert_coverage(study, 0, seeds=5)  # the function is odd in (a, b) and in c
    assert np.mean(held) > 0.85 and all(mean.high - mean.low < 0.01 for mean in found)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (-G, "about -1 times"),
        (G / 1000, "about 0.001 times"),
        (G * [1, 1000, 1, 1], "most of all in 'x1'\\."),
        (G[:, [1, 0, 2, 3]], "most of all in 'x[01]', 'x[01]'\\."),
        (RNG.standard_normal(G.shape), "disagree"),
    ],
)
def test_wrong_gradients_are_named_and_do_no_harm(plain, wrong, said):
    with pytest.warns(suq.GradientWarning, match=said):
        assert error(fit(gradients=wrong)) <= 1.05 * error(plain)


@pytest.mark.slow
def test_biased_gradients_are_corrected_by_the_values(tmp_path):
    rng = np.random.default_rng(1)
    rows, slope = rng.uniform(-1, 1, (230, 12)), rng.uniform(0.5, 1, 12)
    y, slopes = rows @ slope + (rows**2).sum(1), slope + 2 * rows
    with warnings.catch_warnings(action="ignore"):
        plain, model = (fit(rows[:30], y[:30], g) for g in (None, 0.8 * slopes[:30]))
    assert isinstance(model.fitted_.blends[0].members[0].latent, Corrected)
    assert 1 - model.score(rows[30:], y[30:]) < (1 - plain.score(rows[30:], y[30:])) / 9
    suq.save(model, tmp_path / "model.suq")
    first, second = (
        each.sample_functions(3, random_state=0)(rows)
        for each in (model, suq.load(tmp_path / "model.suq"))
    )
    assert np.array_equal(first, second)


def test_some_derivatives_suffice_and_none_change_nothing(plain):
    some = np.where(np.arange(G.size).reshape(G.shape) % 3, G, np.nan)
    assert error(fit(gradients=some)) < error(plain) / 3
    with pytest.warns(suq.GradientWarning, match="No derivative"):
        assert np.array_equal(fit(gradients=np.nan * G).predict(TEST), plain.predict(TEST))


def test_beyond_the_limit_a_sample_of_the_derivatives_is_used(plain, monkeypatch):
    monkeypatch.setattr(enhanced, "MOST_POINTS", 84)
    model = fit(gradients=G)
    assert "60 of 96 derivatives" in model.description_
    assert error(model) < error(plain) / 3


def test_noisy_values_are_smoothed():
    noisy = Y + 0.1 * RNG.standard_normal(len(Y))
    assert error(fit(y=noisy, gradients=G, noise=0.1)) < 0.05
    assert fit(y=noisy, gradients=G).scatter_std_ == pytest.approx(0.1, rel=0.5)


def test_frames_are_matched_by_name_and_arrays_follow_x(model):
    inputs = suq.Inputs(dict.fromkeys(NAMES, suq.uniform(low=-1, high=1)))
    backwards, y = FRAME[NAMES[::-1]], pd.Series(Y, name="f")
    for given in (SLOPES, G[:, ::-1], {"f": SLOPES}, pd.concat({"f": SLOPES}, axis=1)):
        found = fit(backwards, y, given, inputs=inputs)
        assert found.predict(TEST) == pytest.approx(model.predict(TEST), abs=1e-9)
    assert found.predict_gradient(backwards) == pytest.approx(G[:, ::-1], abs=0.01)


@pytest.mark.parametrize(
    ("shift", "offset", "noise"),
    [(0, 0, None), (2, 0, None), (0, 5, None), (0, 0, np.linspace(1e-4, 1e-3, 24))],
    ids=["plain", "positive inputs", "positive output", "known noise"],
)
def test_units_change_nothing_but_the_units(shift, offset, noise):
    def predicted(units, unit):
        model = suq.GaussianProcessSurrogate(random_state=0)
        given = {
            "gradients": unit * G / units,
            "noise_std": None if noise is None else unit * noise,
        }
        model.fit((X + shift) * units, unit * (Y + offset), **given)
        return model.predict((TEST + shift) * units) / unit

    scaled = predicted(np.array([1e-6, 1, 1e4, 3]), 1e9)
    assert scaled == pytest.approx(predicted(1, 1), abs=1e-5)  # the fit's own error is up to 2e-3


def test_repeats_categories_and_constant_inputs(plain):
    rows = FRAME.assign(kind=["x", "y"] * 12, fixed=2.0).iloc[[*range(24), 0]]
    found = fit(rows, np.r_[Y, Y[0]], np.c_[np.r_[G, G[:1]], np.ones((25, 2))])
    assert "96 of 96 derivatives" in found.description_
    slopes = found.predict_gradient(rows[:24])
    assert slopes[:, :4] == pytest.approx(G, abs=0.01)
    assert np.isnan(slopes[:, 4]).all()


@pytest.mark.parametrize("m", [2, 20], ids=["apart", "field"])
def test_several_outputs(m):
    mix = np.array([np.linspace(1, 2, m), np.linspace(-1, 1, m) ** 3])

    def outputs(X):
        return np.c_[function(X), function(X[:, ::-1])] @ mix

    slopes = np.einsum("knd,km->nmd", [G, gradient(X[:, ::-1])[:, ::-1]], mix)
    without, found = (fit(y=outputs(X), gradients=given) for given in (None, slopes))
    misses = [np.linalg.norm(each.predict(TEST) - outputs(TEST)) for each in (without, found)]
    assert misses[1] < misses[0] / 3
    assert found.predict_gradient(X) == pytest.approx(slopes, abs=0.05)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (G.T, r"shape \(runs, inputs\) = \(24, 4\); got \(4, 24\)"),
        (SLOPES.rename(columns={"a": "A"}), r"columns \['A'\], but the inputs"),
        ({"z": G}, r"names \['z'\], but the outputs"),
        (SLOPES[::-1], "another order"),
        (SLOPES.assign(b="steep"), "must be numbers"),
        (SLOPES.assign(b=np.inf), "in 'b' is infinite in run 0"),
    ],
)
def test_mistakes_are_explained(given, said):
    with pytest.raises(ValueError, match=said):
        fit(FRAME, gradients=given)


def test_too_many_runs_are_refused():
    rows = RNG.uniform(size=(1501, 4))
    with pytest.raises(ValueError, match="up to 1,500 distinct runs"):
        fit(rows, function(rows), gradient(rows))


@pytest.mark.parametrize(
    "other",
    [
        suq.PolynomialChaosSurrogate(),
        suq.MLPSurrogate(n_members=2, max_iter=50),
        suq.MultiFidelitySurrogate(family="gaussian"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_families_refuse_gradients_but_predict_them(other):
    with pytest.raises(ValueError, match="cannot use gradients"):
        other.fit(X, Y, gradients=G)
    fitted, steps = clone(other).set_params(random_state=0).fit(X, Y), 1e-4 * np.eye(4)
    slopes = [(fitted.predict(TEST + h) - fitted.predict(TEST - h)) / 2e-4 for h in steps]
    assert fitted.predict_gradient(TEST) == pytest.approx(np.transpose(slopes), abs=1e-3)


def test_the_gradient_of_a_polynomial_is_exact_and_zero_at_a_bound():
    model = suq.PolynomialChaosSurrogate(bounds=(None, 5)).fit(X, X[:, 0] ** 2 + 3 * X[:, 1])
    slopes = model.predict_gradient([[0.5, 0, 0, 0], [0, 2, 0, 0]])
    assert slopes == pytest.approx(np.array([[1, 3, 0, 0], [0, 0, 0, 0]]), abs=1e-7)


def test_rounding_in_the_fit_is_not_magnified_where_an_input_passes_zero(model):
    rows = TEST * [1, 0, 1, 1]
    misses = [abs(model.predict_gradient(at) - gradient(at))[:, 1].mean() for at in (rows, TEST)]
    assert misses[0] < 2 * misses[1]
