"""The copulas against the closed forms of the multivariate normal distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import surrogate_uq as suq

LINEAR = np.array([[1, 0, 0.6, 0], [0, 1, 0, 0], [0.6, 0, 1, -0.3], [0, 0, -0.3, 1]])
MEAN, STD = np.arange(4.0), np.array([1, 2, 0.5, 3])


@pytest.fixture(params=[np.eye(4), LINEAR], ids=["independent", "gaussian"])
def case(request):
    laws = {name: suq.normal(mean=m, std=s) for name, m, s in zip("abcd", MEAN, STD)}
    return suq.Inputs(laws, 6 / np.pi * np.arcsin(request.param / 2)), request.param


def test_density_covariance_and_dependence(case):
    inputs, linear = case
    covariance, X = linear * np.outer(STD, STD), inputs.sample(20, random_state=0)
    assert_allclose(inputs.log_density(X), stats.multivariate_normal(MEAN, covariance).logpdf(X))
    assert_allclose(inputs.copula.covariance(inputs.laws, MEAN, STD), covariance, atol=1e-9)
    assert_array_equal(inputs.dependent, (linear != np.eye(4)).any(0))


def test_conditional_draws_are_a_regression_on_the_exchanged_scores(case):
    (inputs, linear), rng = case, np.random.default_rng(0)
    a, b = rng.standard_normal((2, 6, 4))
    turns = rng.random((6, 4)).argsort(1)
    scores = inputs.copula.exchange(a, b, turns, 4)
    for step, row in np.ndindex(4, 6):
        done = turns[row] < step
        shift = linear[:, done] @ np.linalg.solve(linear[np.ix_(done, done)], (b - a)[row, done])
        assert_allclose(scores[:, step, row], [a[row] + shift, b[row] - shift], atol=1e-12)


@pytest.mark.parametrize("copula", ["gaussian", "student"])
def test_the_ranks_of_parts_and_their_sum_take_the_nearest_copula(copula):
    parts = np.random.default_rng(0).uniform(size=(2000, 3))
    ranks = stats.spearmanr(np.c_[parts, parts.sum(1)]).statistic
    with pytest.warns(UserWarning, match="nearest was taken"):
        inputs = suq.Inputs(dict.fromkeys("abcd", suq.normal(mean=0, std=1)), ranks, copula=copula)
    drawn = stats.spearmanr(inputs.sample(20_000, random_state=0)).statistic
    assert_allclose(drawn, inputs.correlation, atol=0.02)
    assert_allclose(inputs.correlation, ranks, atol=0.03)
    assert len(inputs.inferred) == 1


def test_ranks_that_no_table_can_have_are_refused_however_close():
    pairs = {("a", "b"): 0.6, ("a", "c"): 0.6, ("b", "c"): -0.3}
    with pytest.raises(ValueError, match="contradict each other"):
        suq.Inputs(dict.fromkeys("abc", suq.normal(mean=0, std=1)), pairs)
