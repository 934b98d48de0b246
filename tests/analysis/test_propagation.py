"""`propagate` on true functions, against closed forms and scipy."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.analysis.engine import sample

NORMAL = suq.Inputs({"x": stats.norm()})
PAIR = suq.Inputs({"u": stats.uniform(), "z": stats.norm()})


def first(X):
    return X[:, 0]


def holds(estimate, value, confidence=0.999):
    low, high = estimate.interval(confidence)
    return np.all((low <= value) & (value <= high))


@pytest.mark.parametrize("method", ["sobol", "halton", "lhs", "random"])
def test_every_statistic_of_a_gamma_law(method):
    law = stats.gamma(5, loc=1e6)
    result = suq.propagate(first, {"x": law}, method=method, n_samples=2**15, random_state=0)
    found = [result.mean(), result.variance(), result.skewness(), result.kurtosis(), result.std()]
    found += [result.median(), result.mode(), result.estimate(stats.iqr)]
    exact = [*law.stats("mvsk"), law.std(), law.median(), 1e6 + 4, law.ppf(0.75) - law.ppf(0.25)]
    for estimate, value in zip(found, exact):
        assert holds(estimate, value) and estimate.high - estimate.low < 2
        assert estimate.surrogate_error == 0
    assert holds(result.quantile([0.01, 0.99]), law.ppf([0.01, 0.99]))
    assert holds(
        result.probability(above=1e6 + 3, below=1e6 + 6), np.ptp(law.cdf([1e6 + 3, 1e6 + 6]))
    )
    assert result.trusted and result.nominal == pytest.approx(1e6 + 5)


@pytest.mark.parametrize("method", ["sobol", "random"])
def test_sampling_intervals_hold_as_often_as_they_say(method, assert_coverage):
    def study(seed):
        result = suq.propagate(
            lambda X: X[:, 1] + X[:, 2],
            dict.fromkeys("abc", stats.norm()),
            n_samples=2048,
            method=method,
            random_state=seed,
        )
        return [result.mean(), result.std(), result.quantile(0.9), result.probability(above=4)]

    exact = [0, 2**0.5, stats.norm.ppf(0.9) * 2**0.5, stats.norm.sf(4 / 2**0.5)]
    assert_coverage(study, exact, seeds=200)


@pytest.mark.parametrize("n", [2, 17, 1000, 70_001])
def test_a_function_gets_exactly_n_samples_rows(n):
    rows = []
    result = suq.propagate(lambda X: rows.append(len(X)) or X[:, 0], NORMAL, n_samples=n)
    assert "Distribution of y" in str(result) and sum(rows) == n


def test_a_thinned_stream_gives_the_same_figures(monkeypatch):
    monkeypatch.setattr(sample, "KEPT_VALUES", 2**13)
    result = suq.propagate(lambda X: X, PAIR, n_samples=2**19, random_state=0)
    assert len(result.estimator.whole.sample.marginals.components) < 2**13
    assert holds(result.mean(), [0.5, 0]) and holds(result.std(), [12**-0.5, 1])
    tail = result[1].quantile(0.9999)
    assert holds(tail, stats.norm.ppf(0.9999)) and tail.high - tail.low < 0.2
    assert holds(result.probability(where=lambda y: (y[:, 0] < 0.5) & (y[:, 1] > 0)), 0.25)
    assert result.convergence.history["samples"].max() == 2**19


def test_certain_and_impossible_events():
    result = suq.propagate(first, NORMAL, random_state=0)
    never = result.probability(above=100)
    assert result.probability(below=100).value == 1 and never.value == 0 == never.low
    assert never.interval(0.95, side="upper")[1] == pytest.approx(3 / result.n_samples, rel=0.01)


def test_a_quantile_beyond_the_sample_has_no_upper_bound():
    assert suq.propagate(first, NORMAL, n_samples=100).quantile(0.999).high == np.inf


def test_a_constant_output():
    result = suq.propagate(lambda X: np.full(len(X), 7.0), NORMAL)
    assert result.to_frame()["value"].tolist() == [7, 0, 7, 7, 7] and result.mode().value == 7
    assert np.isfinite(result.to_frame()).all(axis=None) and result.plot() is not None


def test_the_log_of_a_lognormal():
    result = suq.propagate(np.log, {"x": suq.lognormal(mean=500, std=270)}, random_state=0)[0]
    found = [result.mean().value, result.std().value, result.skewness().value]
    assert found == pytest.approx([6.0867, 0.5058, 0], abs=2e-3)


def test_correlated_inputs():
    inputs = suq.Inputs({"a": stats.norm(), "b": stats.norm()}, {("a", "b"): 0.4826})
    assert suq.propagate(lambda X: X.sum(1), inputs).variance().value == pytest.approx(3, abs=3e-3)


def test_failed_samples_are_counted_and_could_go_either_way():
    with pytest.warns(suq.FailedRunsWarning, match="10%"):
        result = suq.propagate(
            lambda X: np.where(X[:, 0] > 0.9, np.nan, X[:, 0]), PAIR, random_state=0
        )
    assert result.failed_fraction == pytest.approx(0.1, abs=1e-3) and not result.trusted
    above = result.probability(above=0.5)
    assert (above.low, above.high) == pytest.approx((0.4, 0.5), abs=2e-3)
    assert holds(result.median(), 0.5) and np.isfinite(result.sample(5000)).all()


@pytest.mark.parametrize(
    "law", [stats.uniform(), stats.expon(), stats.lognorm(1), stats.norm(), stats.t(5)]
)
def test_the_density_respects_bounds_and_skew(law):
    result = suq.propagate(first, {"x": law}, random_state=0)
    y = law.ppf([0.01, 0.2, 0.5, 0.9, 0.99])
    np.testing.assert_allclose(result.pdf(y), law.pdf(y), rtol=0.06)
    np.testing.assert_allclose(result.cdf(y), law.cdf(y), atol=1e-3)
    assert result.pdf(max(law.support()[0], -1e9) - 1e-6) == 0


def test_named_outputs_joint_samples_and_chaining():
    def model(u, z):
        return {"sum": u + z, "z": z}

    result = suq.propagate(
        suq.from_function(model),
        {"z": stats.norm(), "u": stats.uniform()},
        n_samples=2**14,
        random_state=0,
    )
    rows = result.sample(500, random_state=0)
    assert np.ptp(rows[:, 0] - rows[:, 1]) < 1 and holds(result["sum"].mean(), 0.5)
    chained = suq.propagate(lambda X: X[:, 0] ** 2, {"z": result["z"].distribution()})
    assert chained.mean().value == pytest.approx(1, abs=0.01)
    with pytest.raises(ValueError, match=r"result\['sum'\]"):
        result.probability(above=0)
    assert result.plot_joint().get_ylabel() == "z" and len(result.plot_cdf()) == 2


@pytest.mark.parametrize(
    ("law", "text"), [(stats.cauchy(), "mean and variance"), (stats.pareto(1.7), "The variance")]
)
def test_heavy_tails_are_flagged(law, text):
    with pytest.warns(suq.TrustWarning, match=text):
        result = suq.propagate(first, {"x": law}, random_state=0)
    assert result.convergence.heavy_tails == ["y"] and result.std().high == np.inf
    assert holds(result.median(), law.median())


@pytest.mark.parametrize(("method", "rates"), [("random", (0.4, 0.6)), ("sobol", (0.8, 1.6))])
def test_the_observed_rate(method, rates):
    convergence = suq.propagate(
        lambda X: X.prod(1), PAIR, method=method, random_state=0
    ).convergence
    assert rates[0] < convergence.rate["y", "mean"] < rates[1]
    assert "more samples" in convergence.verdict and convergence.plot().get_xlabel() == "samples"


def test_model_error_as_a_law_and_as_an_interval():
    random = suq.propagate(first, NORMAL, model_error=suq.normal(mean=1, std=0.5), random_state=0)
    assert holds(random.mean(), 1) and holds(random.variance(), 1.25)
    assert random.model_error_share == pytest.approx(0.2, abs=0.01) and "Model error" in str(random)
    bounded = suq.propagate(first, NORMAL, model_error=suq.Interval(0, 1), random_state=0)
    for tail in (bounded.probability(above=2), bounded.probability(where=lambda y: y > 2)):
        assert (tail.low, tail.high) == pytest.approx(stats.norm.sf([2, 1]), abs=1e-3)
    assert (bounded.mean().low, bounded.mean().high) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_n_jobs_does_not_change_the_numbers(backend):
    X = suq.design(PAIR, 20, random_state=0)
    model = suq.GaussianProcessSurrogate(PAIR, random_state=0).fit(X, np.sin(X.sum(1)))
    alone = suq.propagate(model, PAIR, n_jobs=1, random_state=0).to_frame()
    with parallel_config(backend=backend):
        pd.testing.assert_frame_equal(
            suq.propagate(model, PAIR, n_jobs=2, random_state=0).to_frame(), alone, check_exact=True
        )


@pytest.mark.filterwarnings("ignore:.*do not converge for 'y1'")  # process numbers have no law
@pytest.mark.slow
def test_propagate_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")

    def where_it_ran(X):
        return np.column_stack([X[:, 0], np.full(len(X), __import__("os").getpid())])

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options), parallel_config(backend="dask"):
        spread = suq.propagate(where_it_ran, NORMAL, n_samples=4096, random_state=0)
    local = suq.propagate(where_it_ran, NORMAL, n_samples=4096, random_state=0)
    assert spread[0].std().value == local[0].std().value
    assert spread[1].median().value != local[1].median().value


def test_names_stay_text():
    name = "<b>$\\bad{$"
    result = suq.propagate(lambda X: pd.Series(X[:, 0], name=name), NORMAL, n_samples=1000)
    assert name not in result._repr_html_()
    suq.plot_results({"$\\bad{$": result, "_other": result}).figure.canvas.draw()


@pytest.mark.parametrize(
    ("model", "inputs", "options", "message"),
    [
        (first, {"x": suq.Interval(0, 1)}, {}, "probability_box"),
        (first, NORMAL, {"outside": "clip"}, "needs to know the support"),
        (first, NORMAL, {"n_samples": 0.5}, "whole number"),
        (first, NORMAL, {"method": "magic"}, "method must be one of"),
        (np.sum, NORMAL, {}, "from_function"),
        (lambda X: X * np.nan, NORMAL, {}, "in every sample"),
    ],
)
def test_mistakes_name_their_cause(model, inputs, options, message):
    with pytest.raises(ValueError, match=message):
        suq.propagate(model, inputs, **options)


def test_the_model_error_is_at_most_all_of_the_variance():
    inputs, error = {"a": suq.normal(mean=0, std=1e-3)}, suq.normal(mean=0, std=1)
    for seed in range(4):
        few = {"n_samples": 256, "random_state": seed}
        result = suq.propagate(lambda X: X[:, 0], inputs, model_error=error, **few)
        assert 0.9 < result.model_error_share <= 1
