"""`calibrate` against closed forms and quadrature."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq
from surrogate_uq.analysis.calibration import posterior
from surrogate_uq.analysis.calibration.checks import sampler_diagnostics
from surrogate_uq.analysis.calibration.copula import MixtureCopula
from surrogate_uq.analysis.calibration.data.observations import Observations
from surrogate_uq.sampling.mixture import Mixture
from surrogate_uq.sampling.tempering import convergence

NORMAL, UNIT = suq.normal(mean=0, std=1), suq.uniform(low=0, high=1)


def first(X):
    return X[:, 0]


def quick(model, prior, observations, noise, **options):
    options = {"n_samples": 8192, "random_state": 0, **options}
    return suq.calibrate(model, prior, observations=observations, noise=noise, **options)


@pytest.fixture
def unsmoothed(monkeypatch):
    """Keeps the posterior as its samples, which is quicker."""
    monkeypatch.setattr(posterior, "smooth", lambda *_, **__: None)


def test_ten_correlated_inputs_match_the_normal_equations_far_into_the_tails():
    rng = np.random.default_rng(0)
    A, noise, y = rng.normal(size=(3, 10)), np.array([0.1, 0.2, 0.05]), [[1, 0, -1], [1.1, 0, -1]]
    prior = suq.Inputs({f"x{j}": NORMAL for j in range(10)}, {("x0", "x1"): 0.6})
    before = np.eye(10)
    before[0, 1] = before[1, 0] = 2 * np.sin(np.pi * 0.6 / 6)
    covariance = np.linalg.inv(np.linalg.inv(before) + 2 * (A.T / noise**2) @ A)
    mean = covariance @ (A.T / noise**2) @ np.sum(y, axis=0)

    result = quick(lambda X: X @ A.T, prior, y, noise)
    assert result.trusted and result.rarest == 1e-6
    assert result.samples.mean().to_numpy() == pytest.approx(mean, abs=0.06)
    assert result.samples.cov().to_numpy() == pytest.approx(covariance, abs=0.08)
    ends = stats.norm(mean[2], np.sqrt(covariance[2, 2])).interval(0.95)
    assert result.estimate("x2").interval() == pytest.approx(ends, abs=1e-3)
    for direction in (np.ones(10), A[0]):
        level = direction @ mean + stats.norm.isf(1e-6) * np.sqrt(
            direction @ covariance @ direction
        )
        found = suq.failure_probability(
            lambda X, a=direction: X @ a,
            result.inputs,
            above=level,
            n_samples=8192,
            random_state=0,
        )
        assert found.value == pytest.approx(1e-6, rel=0.05)


def test_separate_modes_of_unequal_width_keep_their_weights():
    # The modes are at 2 and -0.5, and the second is a quarter as wide.
    result = quick(lambda X: np.maximum(X[:, 0], -4 * X[:, 0]), {"x": NORMAL}, 2, 0.01)
    weight = np.exp(-2) / (np.exp(-2) + np.exp(-1 / 8) / 4)
    assert result.trusted
    assert (result.samples["x"] > 0).mean() == pytest.approx(weight, abs=0.025)
    assert result.inputs["x"].sf([-0.4, 1.9]) == pytest.approx(weight, abs=1e-3)


@pytest.mark.slow
def test_a_curved_posterior_gives_the_failure_probability_of_quadrature():
    def model(X):
        return X[:, 0] + 0.3 * X[:, 1] ** 2

    result = quick(model, {"a": NORMAL, "b": NORMAL}, 1, 0.1)
    b = np.linspace(-7, 7, 14_001)
    density = stats.norm.pdf(b) * stats.norm.pdf(1, 0.3 * b**2, np.hypot(1, 0.1))
    exact = density[b > 3.2].sum() / density.sum()
    found = suq.failure_probability(
        lambda X: X[:, 1], result.inputs, above=3.2, n_samples=4096, random_state=0
    )
    assert result.rarest < exact < 2e-4 and found.value == pytest.approx(exact, rel=0.1)
    spread = suq.propagate(model, result.inputs, n_samples=4096, random_state=0).std()
    assert spread.value == pytest.approx(model(result.samples.to_numpy()).std(), rel=0.05)


def test_inputs_that_the_observations_say_nothing_of_keep_their_laws_and_links():
    strength = suq.observed(np.random.default_rng(0).normal(5, 1, 20))
    laws = {"p": UNIT, "x": NORMAL, "strength": strength, "q": NORMAL, "z": NORMAL, "n": 3}
    prior = suq.Inputs(laws, {("p", "q"): 0.5, ("x", "z"): 0.8})
    result = quick(lambda X: X[:, 1], prior, 1, 0.5)
    assert result.informed == ["x", "z"] and result.inputs.names == prior.names
    assert result.inputs["strength"] is strength and result.inputs.measured == ["strength"]
    assert result.inputs.correlation[0, 3] == pytest.approx(0.5)
    assert result.inputs["z"].mean() == pytest.approx(0.8 * 2 * np.sin(np.pi * 0.8 / 6), abs=1e-3)
    assert "nothing of p, strength, q, left" in repr(result)


@pytest.mark.slow
def test_a_measured_prior_keeps_its_error_as_far_as_the_observations_leave_it_a_say():
    law = suq.observed(np.random.default_rng(0).normal(size=60), "normal")
    prior = suq.Inputs({"x": law, "z": NORMAL})

    def error(inputs):
        return suq.propagate(first, inputs, n_samples=2048, random_state=0).mean().input_error

    # The posterior's mean moves with the prior's by 1 less the gain.
    gain = law.std() ** 2 / (law.std() ** 2 + 1 + 0.3**2)
    result = quick(lambda X: X.sum(1), prior, law.mean(), 0.3)
    assert result.inputs.measured == ["x"]
    assert error(result.inputs) / error(prior) == pytest.approx(1 - gain, rel=0.15)


def test_a_surrogates_extrapolation_does_not_make_an_input_informed(unsmoothed):
    prior = suq.Inputs({"x": NORMAL, "wild": stats.t(3)})
    X = np.asarray(suq.design(prior, 20, random_state=0))
    model = suq.GaussianProcessSurrogate(prior, transforms=False, random_state=0)
    model.fit(X, np.column_stack([np.exp(X[:, 0] / 2), X.sum(1)]))
    assert quick(model, prior, {"y0": 1.2}, 0.05).informed == ["x"]


def test_a_posterior_is_the_prior_of_the_next_observation():
    once = quick(first, {"x": NORMAL}, 1.0, 0.5)
    twice = quick(first, once.inputs, 1.6, 0.5)
    assert (twice.inputs["x"].mean(), twice.inputs["x"].std()) == pytest.approx((10.4 / 9, 1 / 3))


def test_a_probability_rarer_than_the_posterior_resolves_is_not_trusted(unsmoothed):
    result = quick(first, {"x": NORMAL}, 0, 1)
    with pytest.warns(suq.TrustWarning, match="only down to"):
        suq.failure_probability(first, result.inputs, above=3, n_samples=1024, random_state=0)


def test_a_category_keeps_its_labels_and_follows_bayes_rule():
    prior = {"kind": suq.Categorical({"c": 0.2, "a": 0.3, "b": 0.5}), "x": NORMAL}
    result = quick(lambda X: np.array([50, 0, 1])[X[:, 0].astype(int)] + X[:, 1], prior, 0.2, 0.3)
    odds = np.array([0, 0.3, 0.5]) * stats.norm.pdf(0.2, [50, 0, 1], np.hypot(1, 0.3))
    assert result.inputs["kind"].labels == ("c", "a", "b")
    assert result.inputs["kind"].probabilities == pytest.approx(odds / odds.sum(), abs=0.025)
    kinds, x = result.inputs.sample(2000, random_state=0).T
    assert np.std(kinds - 1 + x) == pytest.approx(0.29, abs=0.03)
    assert "kept as its samples" in repr(result) and len(result.plot()) == 3
    plt.close("all")


@pytest.fixture(scope="module")
def rough():
    prior = suq.Inputs({"x": UNIT})
    X = np.asarray(suq.design(prior, 12, random_state=0))
    y = 3 * X[:, 0] + 0.2 * abs(np.sin(9 * X[:, 0]))
    return suq.GaussianProcessSurrogate(prior, transforms=False, random_state=0).fit(X, y), X, y


def test_repeated_observations_do_not_average_the_surrogates_error_away(rough, unsmoothed):
    model, x = rough[0], np.linspace(0, 1, 4001)
    result = quick(model, model.inputs, np.full(10_000, 1.6), 0.05)
    mean, std = model.predict(x[:, None], return_std=True)
    density = stats.norm.pdf(1.6, mean, np.hypot(std, 0.05 / 100))
    exact = np.sqrt(np.cov(x, aweights=density))
    assert result.samples["x"].std() == pytest.approx(exact, rel=0.1)
    assert exact > 20 * 0.05 / 100 / 3 and "runs near the posterior" in repr(result)


def test_a_posterior_beyond_the_runs_is_reported(rough, unsmoothed):
    with pytest.warns(suq.ExtrapolationWarning, match="'x'"):
        assert not quick(rough[0], {"x": suq.uniform(low=0, high=3)}, 5, 0.05).trusted


def test_a_foreign_regressor_without_its_runs_is_not_trusted(rough, unsmoothed):
    with pytest.warns(suq.TrustWarning, match="error is unknown"):
        quick(LinearRegression().fit(*rough[1:]), {"x": UNIT}, 1.6, 0.05)


@pytest.mark.parametrize(
    ("model", "law", "observations", "message"),
    [
        (first, UNIT, 1.5, "No input can explain"),
        (lambda X: X[:, [0, 0]], NORMAL, [[0, 1]], "No input can explain"),
        (first, NORMAL, 6, "No likely input can explain"),
        (first, NORMAL, [0, 1, -1], "scatter 20 times"),
        (lambda X: np.where(X[:, 0] > 0.5, np.nan, X[:, 0]), UNIT, 0.4, "NaN or infinity"),
    ],
)
def test_what_the_model_cannot_account_for_gets_a_warning(
    model, law, observations, message, unsmoothed
):
    with pytest.warns(suq.TrustWarning) as caught:
        result = quick(model, {"x": law}, observations, 0.05, n_samples=2048)
    assert message in str(caught[0].message) and message in repr(result)


def test_groups_that_disagree_fail_the_convergence_check():
    draws = np.random.default_rng(0).normal(size=(16, 1000, 2))
    draws[:4, :, 1] += 1
    effective, r_hat = convergence(draws)
    assert effective[0] > 6000 and effective[1] < 200
    assert "for 'b'" in str(*sampler_diagnostics(r_hat, ["a", "b"]))


def test_observations_and_noise_are_matched_by_name():
    names, table = ["u", "v", "w"], pd.DataFrame({"w": [1.0, 3.0], "u": [5.0, 7.0]})
    for noise in ({"u": 1, "w": 2}, pd.Series({"u": 1, "w": 2}), [2, 1], table * 0 + [2, 1]):
        found = Observations.of(table, noise, names)
        assert (*found.names, *found.mean, *found.noise.diagonal()) == pytest.approx(
            ("w", "u", 2, 6, 2, 0.5)
        )
    found = Observations.of({"v": [0, 5], "u": 1}, {"u": 1, "v": [1, 2]}, names)
    assert (*found.mean, *found.noise.diagonal(), *found.scatter) == pytest.approx(
        (1, 1, 0.8, 1, 5, 0)
    )
    assert Observations.of(table.iloc[0], 1, names).mean.tolist() == [1, 5]


@pytest.mark.parametrize(
    ("observations", "noise", "message"),
    [
        ([1, 2, 3], 1, "a column for each of the 2 outputs"),
        ([[1, np.inf]], 1, "'y1' must be finite"),
        ({"y0": []}, 1, "one number or a list"),
        ({"y0": ["high"]}, 1, "one number or a list"),
        ({"z": 1}, 1, "the outputs are"),
        ([[1, 2]], 0, "above 0"),
        ([[1, 2]], None, "too few to learn their noise"),
        ([[1, 2]], [1, 2, 3], "a column for each"),
        ([[1, 2]], {"y0": 1}, "no entry"),
    ],
)
def test_bad_observations_and_noise_are_refused(observations, noise, message):
    with pytest.raises(ValueError, match=message):
        quick(lambda X: X, {"a": NORMAL, "b": NORMAL}, observations, noise)


def test_priors_and_models_that_cannot_serve_are_refused():
    with pytest.raises(ValueError, match="intervals"):
        quick(first, {"x": suq.Interval(0, 1)}, 1, 1)
    with pytest.raises(ValueError, match="up to 100 inputs"):
        quick(first, {f"x{j}": NORMAL for j in range(101)}, 1, 1)
    with pytest.raises(ValueError, match="NaN or infinity"):
        quick(lambda X: np.nan * X[:, 0], {"x": NORMAL}, 1, 1)


def test_a_seed_gives_the_same_draws_in_any_units():
    one = quick(first, {"$x$": NORMAL}, 1, 0.5)
    other = quick(first, {"$x$": suq.normal(mean=0, std=2.0**40)}, 2.0**40, 2.0**39)
    assert other.samples.to_numpy() / 2**40 == pytest.approx(one.samples.to_numpy())
    assert one.plot().get_xlabel() == r"\$x\$"
    plt.close("all")


def test_a_mixtures_copula_matches_its_own_draws_in_any_order():
    rng = np.random.default_rng(0)
    roots = np.tril(rng.normal(size=(2, 3, 3)), -1) + np.eye(3)
    mixture = Mixture.of(np.array([0.3, 0.7]), 2 * rng.normal(size=(2, 3)), roots)
    copula, z = MixtureCopula(mixture), rng.normal(size=(4000, 3))
    assert copula.ranks == pytest.approx(stats.spearmanr(mixture.sample(40_000, rng))[0], abs=0.02)
    order = rng.permuted(np.tile(np.arange(3), (len(z), 1)), axis=1)
    moved = copula.to_marginal(z, order)
    assert copula.to_independent(moved, order) == pytest.approx(z, abs=1e-4)
    back = np.take_along_axis(moved, order.argsort(1), axis=1)
    assert stats.spearmanr(back)[0] == pytest.approx(copula.ranks, abs=0.05)
    # The density is that of the independent scores, times the Jacobian of the map to them.
    points = copula.to_marginal(z[:20])
    steps = [
        copula.to_independent(points + h) - copula.to_independent(points - h)
        for h in np.eye(3) / 100
    ]
    jacobian = np.linalg.slogdet(np.stack(steps, axis=1) * 50)[1]
    expected = jacobian + (points**2 - z[:20] ** 2).sum(1) / 2
    assert copula.log_density(points) == pytest.approx(expected, abs=0.03)


@pytest.mark.slow
def test_an_observation_of_a_random_simulator_may_be_one_run_or_its_mean():
    rng, prior = np.random.default_rng(0), suq.Inputs({"a": NORMAL})
    X = suq.design(prior, 30, widen=1.5, random_state=0).repeat(10, axis=0)
    model = suq.PolynomialChaosSurrogate(prior, degree=1).fit(X, rng.normal(2 * X[:, 0], 1))
    options = {"observations": [0.0, 2.0], "noise": 0.01, "n_samples": 4096, "random_state": 0}
    runs = suq.calibrate(model, prior, include_noise=True, **options)
    assert runs.trusted  # the precision is 1 + 2 * 2²
    assert (runs.inputs["a"].mean(), runs.inputs["a"].std()) == pytest.approx((4 / 9, 1 / 3), 0.15)
    options["observations"] = 1.0
    with pytest.warns(suq.TrustWarning, match="'y' is random.*include_noise"):
        suq.calibrate(model, prior, **options)
    mean = suq.calibrate(model, prior, include_noise=False, **options)
    assert mean.trusted and mean.inputs["a"].std() < 0.1


def test_a_random_function_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="a different 'y' at each call"):
        suq.calibrate(lambda X: rng.normal(X[:, 0]), {"a": NORMAL}, observations=1, noise=0.1)


def test_a_posterior_on_few_rows_of_a_sample_says_so():
    a = np.random.default_rng(0).normal(size=2000)
    prior = suq.Inputs.from_samples({"a": a, "b": a**2})
    weights = stats.norm.pdf(a, 2, 0.02)
    with pytest.warns(suq.TrustWarning, match="rows of the prior's sample"):
        result = suq.calibrate(
            lambda X: X[:, 0], prior, observations=2, noise=0.02, n_samples=8192, random_state=0
        )
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert result.effective_sample_size["a"] == pytest.approx(kish, rel=0.1)


def test_conditions_at_the_ends_of_the_design_are_no_extrapolation(unsmoothed):
    prior = suq.Inputs({"x": UNIT, "load": suq.uniform(low=1, high=3)})
    X = suq.design(prior, 40, random_state=0)
    model = suq.GaussianProcessSurrogate(prior, random_state=0).fit(X, X.prod(1))

    def calibrated(*loads):
        options = {"conditions": pd.DataFrame({"load": loads}), "discrepancy": False}
        return quick(model, prior, 0.5 * np.array(loads)[:, None], 0.05, **options)

    result = calibrated(1, 2, 3)
    assert result.trusted and result.predict(pd.DataFrame({"load": [1, 3]})).trusted
    with pytest.warns(suq.ExtrapolationWarning, match="'load'"):
        assert not calibrated(1, 2, 4).trusted
