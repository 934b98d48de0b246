"""Errors that a small probe, or a constant table of runs, does not show by itself."""

import numpy as np
import pytest
from scipy.special import ndtr

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
EVEN = suq.uniform(low=-1, high=1)
LAWS = {"a": EVEN, "b": EVEN}
RANGES = {"a": EVEN, "b": suq.Interval(-1, 1)}


def plane(X):
    return np.asarray(X) @ [1, 0.5]


class Rough:
    """A regressor whose error is large at each row, and nearly cancels over many."""

    def predict(self, X):
        a, b = np.asarray(X).T
        return plane(X) + 0.008 + 0.15 * np.sin(9973 * a * a + 3 * b)


@pytest.fixture
def runs(monkeypatch):
    monkeypatch.setattr(
        "surrogate_uq.analysis.engine.models.fitted.AutoSurrogate", suq.GaussianProcessSurrogate
    )
    X = suq.design(LAWS, 15, random_state=0)
    return X, plane(X)


def test_a_regressors_indices_hold_the_probes_sampling_error(runs, assert_coverage):
    def study(seed):
        options = {"runs": runs, "n_samples": 2**18, "random_state": seed}
        first = suq.sobol_indices(Rough(), LAWS, **options).first
        return [first, suq.shapley_effects(Rough(), LAWS, **options).effects]

    assert_coverage(study, [[0.8, 0.2]] * 2, seeds=8)


def test_a_regressors_bounds_hold_the_probes_sampling_error(runs, assert_coverage):
    def study(seed):
        box = suq.probability_box(Rough(), RANGES, n_epistemic=4, runs=runs, random_state=seed)
        return list(box.mean())

    assert_coverage(study, [-0.5, 0.5], seeds=8)


def test_an_error_finer_than_the_probe_is_still_told():
    inputs = suq.Inputs({"x": suq.normal(mean=0, std=1)})
    X = np.linspace(-4, 4, 14)[:, None]
    model = suq.GaussianProcessSurrogate(inputs).fit(X, np.exp(X[:, 0] / 3))
    result = suq.failure_probability(model, inputs, above=np.e, n_samples=4096, random_state=0)
    moved = model.predict(np.array([[3.0]]), return_std=True)[1][0] / (np.e / 3)
    assert 0.3 < result.surrogate_error / (ndtr(moved - 3) - ndtr(-3)) < 10


def test_runs_that_all_agree_rule_out_little():
    model = suq.GaussianProcessSurrogate().fit(suq.design(LAWS, 15, random_state=0), np.zeros(15))
    result = suq.failure_probability(model, LAWS, above=0.5, n_samples=4096, random_state=0)
    assert result.high == pytest.approx(1 - 0.025 ** (1 / 15), abs=0.01)
    box = suq.probability_box(model, RANGES, n_epistemic=4, n_aleatory=256, random_state=0)
    assert box.probability(above=0.5).upper.high == pytest.approx(1)
