"""The control variate of a surrogate's sensitivity indices."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

import surrogate_uq as suq
from surrogate_uq.analysis.sensitivity import decomposition
from surrogate_uq.analysis.sensitivity.control import ControlVariate
from surrogate_uq.sampling.stream import Stream

INPUTS = suq.Inputs(
    {
        "a": suq.uniform(low=1, high=2),
        "b": suq.normal(mean=0, std=1),
        "c": suq.lognormal(mean=1, std=0.2),
        "d": suq.uniform(low=-1, high=1),
        "e": suq.uniform(low=0, high=1),
    }
)


def scalar(X):
    return X[:, 0] * X[:, 1] + X[:, 2] ** 2 + np.sin(2 * X[:, 3]) * X[:, 0] + abs(X[:, 4] - 0.4)


def curve(X):
    return scalar(X)[:, None] + np.outer(X[:, 2] * X[:, 3], np.linspace(0, 3, 40))


def fitted(function):
    X = suq.design(INPUTS, 60, random_state=0)
    return suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, function(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "analysis", "options"),
    [
        (scalar, suq.sobol_indices, {}),
        (scalar, suq.sobol_indices, {"groups": {"pair": ["a", "d"]}}),
        (scalar, suq.shapley_effects, {}),
        (curve, suq.sobol_indices, {}),
    ],
)
def test_the_sampling_error_is_that_against_a_long_plain_sample(function, analysis, options):
    model = fitted(function)
    plain = analysis(model, INPUTS, n_samples=2**20, random_state=99, **options).shares.estimate
    scores = []
    for seed in range(5):
        found = analysis(model, INPUTS, random_state=seed, **options).shares.estimate
        error = np.hypot(found.sampling_error, plain.sampling_error) + 1e-9
        scores.append((found.value - plain.value) / error)
    assert 0.4 < np.sqrt(np.nanmean(np.square(scores))) < 1.5


def test_it_narrows_the_sampling_error_and_a_wrong_one_does_no_harm(monkeypatch):
    model, fit = fitted(scalar), ControlVariate.of
    monkeypatch.setattr(decomposition, "_sample_enough", lambda *_: None)

    def first(factor):
        def scaled(*sample):
            control = fit(*sample)
            return replace(control, coefficients=factor * control.coefficients)

        monkeypatch.setattr(ControlVariate, "of", scaled)
        return suq.sobol_indices(model, INPUTS, random_state=0).first

    plain, controlled, wrong = map(first, (0, 1, 30))
    assert controlled.sampling_error.max() < plain.sampling_error.max() / 4
    assert_allclose(wrong.value, plain.value)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_to_a_kink_holds_no_variance_beyond_the_sample(seed):
    scores = ndtri(Stream("sobol", 3, np.random.default_rng(seed)).take(4096))
    values = abs(scores[:, :1] - scores[:, 1:2])
    control = ControlVariate.of(scores, scores, values)
    assert (control.coefficients**2).sum() == pytest.approx(control(scores).var(), rel=0.1)


def test_a_polynomial_is_recovered_with_its_variances():
    scores = np.random.default_rng(0).standard_normal((4096, 2))
    values = (2 * scores[:, 0] + scores[:, 0] * scores[:, 1] ** 2)[:, None]
    control = ControlVariate.of(scores, scores, values)
    variances = dict(zip(map(tuple, control.indices.tolist()), control.coefficients[:, 0] ** 2))
    assert_allclose([variances[1, 0], variances[1, 2], sum(variances.values())], [9, 2, 11])
