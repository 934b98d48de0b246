"""Indices of events, of skewed outputs and of measured inputs, and how much is sampled."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import surrogate_uq as suq

NORMAL = suq.normal(mean=0, std=1)
PAIR, TRIPLE = (suq.Inputs(dict.fromkeys(names, NORMAL)) for names in ("ab", "abc"))
WEIGHTS = np.array([3, 2, 1]) / np.sqrt(14)


def sobol(model, inputs, **options):
    return suq.sobol_indices(model, inputs, **{"random_state": 0, "n_samples": 2**16, **options})


def both(result):
    return suq.Estimate.join([result.first, result.total], np.concatenate)


def holds(estimate, truth, confidence=0.999):
    low, high = estimate.interval(confidence)
    return bool(np.all((low <= truth) & (truth <= high)))


def widest(estimate):
    return np.max(estimate.high - estimate.low)


def plane(X):
    return X @ WEIGHTS


def closed(share, beta):
    """The closed index of z > beta for inputs that explain this share of z (Plackett 1954)."""
    covariance = integrate.quad(lambda t: np.exp(-(beta**2) / (1 + np.sin(t))), 0, np.arcsin(share))
    return covariance[0] / (2 * np.pi * stats.norm.sf(beta) * stats.norm.cdf(beta))


def of_plane(beta):
    return np.array([[closed(s, beta), 1 - closed(1 - s, beta)] for s in WEIGHTS**2]).T.ravel()


@pytest.mark.parametrize("beta", [0.5, 3.1, -3.1, 5.0])
def test_an_event_common_rare_or_nearly_certain(beta):
    found = sobol(plane, TRIPLE, above=beta)
    assert holds(both(found), of_plane(beta)) and widest(both(found)) < 0.07 and found.trusted
    assert holds(found.probability, stats.norm.sf(beta))
    pair = closed(13 / 14, beta) - closed(9 / 14, beta) - closed(4 / 14, beta)
    assert holds(found.second[0, 1], pair)
    assert f"of y > {beta:g}" in repr(found) and "The event has probability" in repr(found)


def test_an_event_of_two_regions_and_of_several_outputs():
    def model(X):
        return pd.DataFrame({"left": X[:, 0], "right": X[:, 1]})

    p, q = stats.norm.sf([3.2, 3.6])
    first = np.array([p * (1 - q), q * (1 - p), 0]) / (p + q - p * q)
    found = sobol(model, TRIPLE, where=lambda Y: (Y[:, 0] > 3.2) | (Y[:, 1] < -3.6))
    assert holds(found.first, first) and widest(found.first) < 0.05
    one = sobol(model, TRIPLE, above=3, below=4, output="right")
    assert one.outputs == ["3 < right < 4"]
    assert_allclose(one.total.value, [0, 1, 0], atol=1e-9)
    assert "3 < right < 4" in one.plot().get_xlabel()
    plt.close("all")


def test_an_event_agrees_with_openturns():
    ot = pytest.importorskip("openturns")

    def model(X):
        return X[:, 0] * np.exp(X[:, 1] / 2) + X[:, 2]

    ot.RandomGenerator.SetSeed(0)
    X = ot.SobolIndicesExperiment(ot.Normal(3), 100_000).generate()
    marks = 1.0 * (model(np.array(X)) > 3.5)
    theirs = ot.MartinezSensitivityAlgorithm(X, marks[:, None], 100_000)
    indices = np.r_[theirs.getFirstOrderIndices(), theirs.getTotalOrderIndices()]
    assert_allclose(both(sobol(model, TRIPLE, above=3.5)).value, indices, atol=0.04)


def test_an_event_through_a_surrogate():
    X = suq.design(TRIPLE, 60, widen=1.5, random_state=0)
    y = plane(X) + 0.3 * np.sin(plane(X))
    model = suq.GaussianProcessSurrogate(TRIPLE, kernel="cauchy", transforms=False, random_state=0)
    found = sobol(model.fit(X, y), TRIPLE, above=3.1 + 0.3 * np.sin(3.1))
    assert holds(both(found), of_plane(3.1)) and found.total.surrogate_error.all()
    assert pickle.loads(pickle.dumps(found)).to_frame().equals(found.to_frame())


def test_shapley_effects_of_a_rare_event_of_correlated_inputs():
    inputs = suq.Inputs(dict.fromkeys("abc", NORMAL), correlation={("a", "b"): 0.786})
    linear = 2 * np.sin(np.pi * 0.786 / 6)
    found = suq.shapley_effects(lambda X: X[:, 0], inputs, above=4, n_samples=2**16, random_state=0)
    share = closed(linear**2, 4) / 2
    assert holds(found.effects, [1 - share, share, 0]) and widest(found.effects) < 0.05


def test_events_without_an_answer_say_why():
    with pytest.warns(suq.TrustWarning, match="No sample has y > 2"):
        assert sobol(lambda X: np.sin(X[:, 0]), PAIR, above=2).undefined == ["y > 2"]
    with pytest.raises(ValueError, match="needs one output"):
        sobol(lambda X: X, PAIR, above=2)
    with pytest.raises(ValueError, match="needs above="):
        sobol(lambda X: X, PAIR, output=0)
    with pytest.raises(ValueError, match="sweep"):
        sobol(plane, TRIPLE, above=0).main_effect("a")


def of_product(means, squares):
    ratios = np.array(squares) / np.square(means)
    return np.r_[ratios - 1, (ratios - 1) * ratios.prod() / ratios] / (ratios.prod() - 1)


def test_a_skewed_output_gets_narrow_intervals_within_its_budget():
    laws, rows = {"u": stats.lognorm(0.35), "v": stats.uniform(0.05, 0.6)}, []
    truth = of_product(
        *([laws["u"].moment(3 * k), laws["v"].expect(lambda v, k=k: v ** (-2 * k))] for k in (1, 2))
    )
    found = sobol(lambda X: rows.append(len(X)) or X[:, 0] ** 3 / X[:, 1] ** 2, laws)
    assert found.trusted and holds(both(found), truth) and widest(both(found)) < 0.02
    assert holds(found.second[0, 1], 1 - truth[:2].sum()) and sum(rows[2:]) <= 2**16
    shapley = suq.shapley_effects(lambda X: X[:, 0] ** 3 / X[:, 1] ** 2, laws, random_state=0)
    assert holds(shapley.effects, truth.reshape(2, 2).mean(0)) and widest(shapley.effects) < 0.02


def test_only_an_infinite_variance_is_warned_of():
    def model(X):
        return pd.DataFrame({"sum": X.sum(1), "tame": X[:, 1]})

    finite = sobol(model, {"a": stats.t(3), "b": NORMAL})
    assert finite.trusted and holds(finite["sum"].first, [0.75, 0.25])
    assert widest(finite.first) < 0.03
    with pytest.warns(suq.TrustWarning, match="not converge for 'sum':"):
        infinite = sobol(model, {"a": stats.t(2), "b": NORMAL})
    assert widest(infinite["sum"].first) == 1 and infinite["tame"].trusted


def test_a_model_may_fail_where_only_a_biased_sample_goes():
    def model(X):
        return np.where(X[:, 0] > 5.3, np.nan, np.exp(X[:, 0] + X[:, 1] / 2))

    truth = of_product(np.exp([1 / 2, 1 / 8]), np.exp([2, 1 / 2]))
    assert_allclose(both(sobol(model, PAIR)).value, truth, atol=0.01)


def test_measured_inputs_carry_the_error_of_their_laws():
    def result(n):
        values = stats.norm.ppf((np.arange(n) + 0.5) / n)
        return sobol(lambda X: X.sum(1), {"a": suq.observed(values, law="normal"), "b": NORMAL})

    # The share is s² / (s² + 1), and s² has a relative error of √(2 / n).
    for n in 25, 400:
        first = result(n).first
        assert_allclose(first.input_error, np.sqrt(2 / n) / 4, rtol=0.3)
        assert holds(first, 0.5, 0.95) and not first.surrogate_error.any()
    assert result(25).main_effect("b").mean.input_error == pytest.approx(0.2, rel=0.4)
    assert not sobol(plane, TRIPLE).first.input_error.any()


def test_a_measured_correlation_widens_shapley_effects():
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 60)
    inputs = suq.Inputs.from_data(pd.DataFrame(values, columns=["a", "b"]))
    found = suq.shapley_effects(lambda X: X[:, 0], inputs, random_state=0).effects
    assert holds(found, [0.82, 0.18]) and 0.025 < found.input_error[0] < 0.1


@pytest.mark.filterwarnings("ignore::surrogate_uq.PoorSurrogateWarning")
def test_a_rough_surrogate_is_sampled_until_its_own_error_prevails():
    inputs = suq.Inputs({f"x{j}": suq.uniform(low=0, high=1) for j in range(6)})
    X = suq.design(inputs, 30, random_state=0)
    y = abs(3 * X[:, 0] - 1) + np.sin(5 * X[:, 1]) * X[:, 2]
    model = suq.GaussianProcessSurrogate(inputs, transforms=False, random_state=0).fit(X, y)
    found = sobol(model, inputs, n_samples=None)
    total = found.total
    assert found.n_samples < 2**17 and not total.low[3:].any()
    assert (total.sampling_error <= np.maximum(total.surrogate_error / 5, 1e-3)).all()
    theirs = stats.sobol_indices(
        func=lambda Z: model.predict(Z.T), n=2**13, dists=[stats.uniform()] * 6, rng=0
    )
    assert_allclose(total.value, theirs.total_order, atol=0.02)
    threaded = sobol(model, inputs, n_samples=None, n_jobs=2)
    assert threaded.to_frame().equals(found.to_frame())


def test_an_output_that_is_mostly_zero_is_followed_too():
    found = sobol(lambda X: 1.0 * (plane(X) > 3), TRIPLE, n_samples=None)
    assert holds(both(found), of_plane(3)) and widest(both(found)) < 0.03


def test_a_model_that_always_fails_has_no_indices():
    with pytest.warns(suq.FailedRunsWarning, match="100% of the samples"):
        assert sobol(lambda X: np.nan * X[:, 0], PAIR).undefined == ["y"]
