"""Validation against nested folds, and draws that carry all of a surrogate's error."""

import pickle

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import gmean, qmc
from sklearn.model_selection import cross_val_predict

import surrogate_uq as suq
from surrogate_uq.analysis.engine.interval import Terms
from surrogate_uq.surrogates.error.heteroscedasticity import variance_trend
from surrogate_uq.surrogates.error.systematic import interpolation, rectifier, systematic_errors
from surrogate_uq.surrogates.member import latent_paths

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
INPUTS = suq.Inputs({name: suq.normal(mean=0, std=1) for name in "abcd"})
X = suq.design(INPUTS, 60, random_state=0)
POINTS = INPUTS.from_unit(qmc.Sobol(4, rng=1).random(2**13))


def kinked(X):
    return np.maximum(X[:, 0] + X[:, 1], X[:, 2]) + np.sin(X[:, 3])


@pytest.fixture(scope="module")
def model():
    return suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, kinked(X))


@pytest.mark.parametrize("family", [suq.AutoSurrogate, suq.GaussianProcessSurrogate])
@pytest.mark.slow
def test_validation_matches_the_test_error_with_few_runs_for_each_input(family):
    inputs = suq.Inputs({f"x{j}": suq.normal(mean=0, std=1) for j in range(12)})
    new, ratios = inputs.sample(2000, random_state=9), []
    for seed in range(24):  # one ratio is only known to a factor of 1.5
        rows = inputs.sample(50, random_state=seed)
        fit = family(inputs, random_state=seed).fit(rows, kinked(rows))
        ratios.append(fit.validation_.rmse / np.std(fit.predict(new) - kinked(new)))
    assert 0.8 < gmean(ratios) < 1.3


@pytest.mark.slow
def test_a_search_finds_nothing_in_noise_as_nested_folds_do():
    rng = np.random.default_rng(0)
    rows, y, auto = rng.random((40, 8)), rng.normal(size=40), suq.AutoSurrogate(random_state=0)
    nested = np.sqrt(np.mean((cross_val_predict(auto, rows, y) - y) ** 2))
    validation = auto.fit(rows, y).validation_
    assert validation.q2 < 0.1 and 0.8 < validation.rmse / nested < 1.3


@pytest.mark.parametrize("shift", [0.0, 2.5])
def test_the_draws_give_the_intervals_of_propagate(model, shift):
    inputs = suq.Inputs({**dict(zip("abcd", INPUTS.laws)), "a": suq.normal(mean=shift, std=1)})
    values = model.sample_functions(1000, inputs=inputs, random_state=1)(
        POINTS + shift * np.eye(4)[0]
    )
    results = [suq.propagate(model, inputs, n_samples=2**14, random_state=k) for k in range(4)]
    for statistic, drawn in (
        (suq.Mean(), values.mean(1)),
        (suq.Std(), values.std(1)),
        (suq.Quantile(0.9), np.quantile(values, 0.9, axis=1)),
        (suq.Probability(above=2), (values > 2).mean(1)),
    ):
        direct = np.quantile(drawn, [0.025, 0.975])
        found = np.mean([statistic(result).interval() for result in results], axis=0)
        np.testing.assert_allclose(found, direct, atol=0.12 * np.ptp(direct))


def test_the_draws_pickle_and_outlive_a_refit():
    fit = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, kinked(X))
    draws = fit.sample_functions(5)
    values = draws(POINTS[:9])
    fit.fit(X, -kinked(X))
    for part, rows in ((draws, slice(None)), (draws[1:4], slice(1, 4)), (draws[-2], 3)):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(part))(POINTS[:9]), values[rows])
    assert len(list(draws)) == 5


def test_a_bias_that_the_residuals_show_is_taken_up_and_noise_is_not():
    held_out, noise = np.random.default_rng(0).normal(size=(2, 400))
    assert abs(rectifier(held_out, noise, 400)).max() < 0.02
    found = rectifier(held_out, noise + 0.5 * held_out, 400)  # at scores -3.5 to 3.5
    np.testing.assert_allclose(found[[10, 14, 18]], [-0.5, 0, 0.5], atol=0.2)


@pytest.mark.parametrize("runs", [30, 1000])
def test_the_systematic_error_of_a_mean_is_that_of_the_runs_mean_residual(runs):
    held_out, new = (ndtri((np.arange(n) + 0.5) / n) for n in (runs, 2000))
    drawn = systematic_errors(held_out[None], [runs], None, 2000, np.random.default_rng(0))
    biases = drawn[0] @ interpolation(new, held_out)
    assert biases.mean(1).std() == pytest.approx(runs**-0.5, rel=0.1)
    assert biases[:, -1].std() > 1.5 * biases[:, 1000].std()


def test_the_variance_trend_is_found_where_there_is_one_and_not_elsewhere():
    rng, found = np.random.default_rng(0), []
    for slope in (1.0, 0.0):
        scores = rng.standard_normal((20, 200))
        squares = rng.chisquare(1, scores.shape) * np.exp(slope * scores)
        trends = [variance_trend(u, s / s.mean(), 200)[1:] for u, s in zip(scores, squares)]
        found.append(np.array(trends))
    assert found[0].mean(0) == pytest.approx([1, 0], abs=0.1)
    assert np.median(abs(found[1])) < 0.01


def test_a_chaos_of_a_skewed_output_is_less_sure_in_the_long_tail():
    def skewed(X):
        return np.exp(X[:, 0] + 0.5 * abs(X[:, 1]))

    rows = suq.design(INPUTS, 150, random_state=0)
    fit = suq.PolynomialChaosSurrogate(INPUTS, random_state=0).fit(rows, skewed(rows))
    mean, std = fit.predict(POINTS, return_std=True)
    low, high = np.array_split(np.argsort(mean), 4)[::3]
    assert np.median(std[high]) > 1.5 * np.median(std[low])


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_power_law_is_followed_far_beyond_the_runs(seed):
    inputs = suq.Inputs({"u": suq.lognormal(mean=1, std=0.4), "v": suq.uniform(low=0.1, high=0.7)})
    rows = suq.design(inputs, 30, random_state=seed)
    fit = suq.AutoSurrogate(inputs, random_state=seed).fit(rows, rows[:, 0] ** 3 / rows[:, 1] ** 2)
    far = inputs.from_normal(np.array([[4.0, -2.5], [7.0, -4.0]]))
    assert fit.predict(far) == pytest.approx(far[:, 0] ** 3 / far[:, 1] ** 2, rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_draws_allow_for_growth_far_beyond_the_runs(seed):
    inputs = suq.Inputs({"a": suq.normal(mean=0, std=1), "b": suq.normal(mean=0, std=1)})

    def life(X):
        return np.exp(2.5 * X[:, 0] + 0.1 * np.sin(3 * X[:, 1]))

    rows, far = suq.design(inputs, 16, random_state=seed), np.array([[5.0, 0.0]])
    fit = suq.AutoSurrogate(inputs, random_state=seed).fit(rows, life(rows))
    draws = fit.sample_functions(200, random_state=seed)(far)
    assert np.quantile(draws, 0.975) > 0.9 * life(far)


@pytest.mark.parametrize("seed", range(4))
def test_draws_past_the_pole_of_a_negative_power_keep_a_resonance_bounded(seed):
    inputs = suq.Inputs(
        {
            "ratio": suq.uniform(low=0.3, high=1.6),
            "damping": suq.uniform(low=0.02, high=0.1),
            "force": suq.normal(mean=1, std=0.1),
        }
    )

    def amplitude(X):
        return X[:, 2] / np.hypot(1 - X[:, 0] ** 2, 2 * X[:, 0] * X[:, 1])

    rows = suq.design(inputs, 40, random_state=seed)
    fit = suq.AutoSurrogate(inputs, random_state=seed).fit(rows, amplitude(rows))
    mean = suq.propagate(fit, inputs, n_samples=8192, random_state=seed).mean()
    assert 2.2 < mean.low < mean.high < 3  # the truth is 2.502


def test_the_shared_paths_agree_with_each_part_alone(model):
    latent, rows = model.fitted_.blends[0].members[0].latent, POINTS[:50]
    (found,) = latent_paths([latent], [5], np.random.default_rng(0))(rows)
    alone = latent.errors(5, np.random.default_rng(0))(rows)
    np.testing.assert_allclose(found[:2], [latent.mean(rows), latent.variance(rows)], rtol=1e-7)
    np.testing.assert_allclose(found[2], alone, rtol=1e-7)


@pytest.mark.parametrize("order", [1, -1])
def test_processes_that_share_paths_keep_their_own_variance_and_independent_errors(order):
    X = np.random.default_rng(0).random((30, 2))
    y, rows = np.sin(3 * X[:, 0]) + X[:, 1] ** 2, np.random.default_rng(1).random((40, 2))
    fits = [
        suq.GaussianProcessSurrogate(kernel=kernel).fit(X, y)
        for kernel in ("squared_exponential", "matern32")[::order]
    ]
    latents = [fit.fitted_.blends[0].members[0].latent for fit in fits]
    found = latent_paths(latents, [4000, 4000], np.random.default_rng(0))(rows)
    for latent, (_, _, errors) in zip(latents, found):
        np.testing.assert_allclose(errors.std(0), np.sqrt(latent.variance(rows)), rtol=0.06)
    assert abs(np.corrcoef(found[0][2][:, 0], found[1][2][:, 0])[0, 1]) < 0.06


@pytest.mark.parametrize("n", [1, 2, 7, 200])
def test_intervals_take_numpys_quantiles_of_the_shifts(n):
    shifts = np.random.default_rng(n).standard_normal((n, 3))
    shifts[0, 2] = np.nan
    low, high = np.quantile(shifts, [0.025, 0.975], axis=0, method="weibull")
    found = Terms(np.zeros(3), np.zeros(3), shifts).estimate()
    np.testing.assert_allclose([found.low, found.high], [low.clip(max=0), high.clip(0)], atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_correlated_outputs_keep_their_own_systematic_errors(sign):
    held_out = np.linspace(0, 1, 50) * np.array([[1], [sign]])
    root = np.array([[np.cos(0.6), np.sin(0.6)], [np.sin(0.6), np.cos(0.6)]])
    joint, apart = (
        systematic_errors(held_out, [50, 50], each, 4000, np.random.default_rng(0))
        for each in (root, None)
    )
    np.testing.assert_allclose(joint.std(1), apart.std(1), rtol=0.08)
    at_runs = [g @ interpolation(own, own) for g, own in zip(joint, held_out)]
    for run in (0, 25, 49):
        found = np.corrcoef(at_runs[0][:, run], at_runs[1][:, run])[0, 1]
        assert found == pytest.approx(np.sin(1.2), abs=0.02)
