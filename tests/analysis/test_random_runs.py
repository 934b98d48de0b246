"""`include_noise=True` with a learned law of the noise."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq

INPUTS = suq.Inputs({"x": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 20, random_state=0).repeat(10, axis=0)
x, GRID = X[:, 0], (np.arange(1000) + 0.5) / 1000


def fitted(X, y, **options):
    model = suq.GaussianProcessSurrogate(INPUTS, transforms=False, random_state=0, **options)
    return model.fit(X, y)


def noisy(model, seed=0, **options):
    options |= {"n_samples": 8192, "random_state": seed}
    return suq.propagate(model, INPUTS, include_noise=True, **options)


def test_counts_stay_whole_and_bounded_beside_a_deterministic_output(assert_coverage):
    def study(seed):
        y = pd.DataFrame({"hits": np.random.default_rng(seed).binomial(10, x), "exact": 2 * x})
        result = noisy(fitted(X, y, bounds={"hits": (0, 10)}), seed)
        hits = result["hits"]
        assert set(np.unique(hits.sample(2000, random_state=0))) == set(range(11))
        assert hits.probability(above=10).high == 0
        assert result["exact"].quantile(0.75).value == pytest.approx(1.5, abs=1e-3)
        return hits.probability(above=8.5)

    assert_coverage(study, 2 / 11, seeds=5)  # uniform on 0 to 10


@pytest.mark.filterwarnings("ignore::surrogate_uq.PoorSurrogateWarning")
def test_the_error_of_the_noise_s_size_is_in_the_interval(assert_coverage):
    def study(seed):
        y = np.random.default_rng(seed).normal(size=len(x))
        return noisy(fitted(X, y), seed).std()

    width = np.median([found.high - found.low for found in assert_coverage(study, 1, seeds=5)])
    exact = np.ptp(np.sqrt(199 / stats.chi2.ppf([0.025, 0.975], 199)))
    assert 0.8 * exact < width < 2 * exact


@pytest.mark.filterwarnings("ignore:The scatter of")
def test_unexplained_scatter_gets_a_law_when_it_is_asked_for(assert_coverage):
    def study(seed):
        X = suq.design(INPUTS, 200, random_state=seed)
        y = np.random.default_rng(seed).exponential(1 + 3 * X[:, 0])
        with pytest.warns(suq.PoorSurrogateWarning, match='noise="random"'):
            result = noisy(fitted(X, y), seed)
        return [result.probability(above=8), result.quantile([0.01, 0.05])]

    found = assert_coverage(study, [np.exp(-8 / (1 + 3 * GRID)).mean(), [0.0217, 0.112]], seeds=5)
    assert np.median([tail.high for tail, _ in found]) < 0.12
    assert np.median([quantiles.value[0] for _, quantiles in found]) > 0


@pytest.mark.slow
def test_a_foreign_regressor_takes_the_noise_of_its_runs_and_a_model_error(assert_coverage):
    def study(seed):
        y = 10 * x + np.random.default_rng(seed).normal(0, 0.1 + 2 * x)
        options = {"runs": (X, y), "model_error": suq.normal(mean=1, std=1)}
        return noisy(LinearRegression().fit(X, y), seed, **options).probability(above=12)

    truth = stats.norm.sf(12, 10 * GRID + 1, np.hypot(0.1 + 2 * GRID, 1)).mean()
    assert_coverage(study, truth, seeds=4)


def test_scatter_that_is_not_known_to_be_noise_is_included_with_a_warning():
    rows = suq.design(INPUTS, 60, random_state=0)
    y = np.random.default_rng(0).normal(10 * rows[:, 0], 0.5)
    with pytest.warns(suq.TrustWarning, match="may be noise or the fit's own error"):
        noisy(model := fitted(rows, y))
    assert noisy(fitted(rows, y, noise="random")).trusted
    options = {"over": INPUTS.names[0], "values": [0.3, 0.6], "n_samples": 1024, "random_state": 0}
    with pytest.warns(suq.TrustWarning, match="may be noise or the fit's own error"):
        assert not suq.sweep(model, INPUTS, suq.Std(), include_noise=True, **options).trusted


def test_a_counts_quantiles_have_no_negative_end():
    model = fitted(X, np.random.default_rng(0).poisson(1 + 6 * x), noise="random")
    table = noisy(model).to_frame([suq.Quantile(p) for p in (0.08, 0.1, 0.15, 0.5, 0.95)])
    ends = table[["value", "low", "high"]].to_numpy()
    assert ends.min() == 0


def test_a_failure_probability_says_that_it_leaves_the_noise_out():
    model = fitted(X, np.random.default_rng(0).normal(x, 0.1))
    found = suq.failure_probability(model, INPUTS, above=0.9, n_samples=1024, random_state=0)
    assert "Noise: left out" in str(found)


def test_what_is_added_to_the_outputs_is_no_part_of_the_surrogates_error():
    model = fitted(X, np.sin(3 * x))
    options = {"n_samples": 4096, "random_state": 0}
    wide = suq.propagate(model, INPUTS, model_error=suq.normal(mean=1, std=2), **options)
    for figure in (wide.mean(), wide.std(), wide.quantile(0.95)):
        assert figure.surrogate_error < 1e-2 and figure.high - figure.low < 0.5
