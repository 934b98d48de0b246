"""What must hold for any study, from the runs to the figures, on seeded random problems."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")
FAMILIES = [suq.normal, suq.lognormal, suq.gumbel, suq.gamma, suq.logistic]


class Problem:
    """Three random laws, a random smooth simulator, and 30 of its runs."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.families = dict(zip("abc", rng.choice(FAMILIES, 3)))
        self.means = dict(zip("abc", rng.uniform(1, 2, 3)))
        self.slopes, self.waves = rng.normal(size=(2, 3))
        self.X = suq.design(self.inputs(), 30, random_state=seed, as_frame=True)
        self.y = pd.Series(self.simulator(self.X.to_numpy()), name="y")

    def inputs(self, units=(1, 1, 1), **means):
        means = {**self.means, **means}
        return suq.Inputs(
            {
                name: family(mean=means[name] if unit == 1 else means[name] * unit, std=0.3 * unit)
                for (name, family), unit in zip(self.families.items(), units)
            }
        )

    def simulator(self, X):
        return X @ self.slopes + np.sin(X @ self.waves)


@pytest.fixture(scope="module", params=range(3))
def problem(request):
    return Problem(request.param)


def propagated(inputs, X, y, n_jobs=1):
    model = suq.GaussianProcessSurrogate(inputs, n_jobs=n_jobs, random_state=0).fit(X, y)
    return suq.propagate(model, inputs, n_samples=4096, n_jobs=n_jobs, random_state=0)


def figures(result):
    return result.to_frame()[["value", "low", "high"]].to_numpy()


@pytest.fixture(scope="module")
def result(problem):
    return propagated(problem.inputs(), problem.X, problem.y)


def test_units_change_only_the_units(problem, result):
    units = np.array([1e-6, 1e3, 1e9])
    scaled = figures(propagated(problem.inputs(units), problem.X * units, problem.y * 1e-8)) * 1e8
    plain = figures(result)
    assert (abs(scaled - plain) <= 0.01 * (plain[:, 2:] - plain[:, 1:2])).all()


def test_the_order_of_the_rows_changes_nothing(problem, result):
    rows = np.random.default_rng(0).permutation(len(problem.X))
    shuffled = propagated(problem.inputs(), problem.X.iloc[rows], problem.y.iloc[rows])
    assert_array_equal(figures(shuffled), figures(result))


def test_the_order_of_named_columns_changes_nothing(problem, result):
    swapped = propagated(problem.inputs(), problem.X[["c", "a", "b"]], problem.y)
    assert_array_equal(figures(swapped), figures(result))


def test_the_number_of_jobs_changes_nothing(problem, result):
    shared = propagated(problem.inputs(), problem.X, problem.y, n_jobs=2)
    assert_array_equal(figures(shared), figures(result))


def test_a_saved_model_gives_the_same_figures(problem, result, tmp_path):
    model = suq.GaussianProcessSurrogate(problem.inputs(), random_state=0).fit(problem.X, problem.y)
    suq.save(model, tmp_path / "model.suq")
    loaded = suq.load(tmp_path / "model.suq")
    again = suq.propagate(loaded, loaded.inputs, n_samples=4096, random_state=0)
    assert_array_equal(figures(again), figures(result))


def test_a_cdf_rises_from_0_to_1_and_quantiles_invert_it(result):
    y = result.mean().value + result.std().value * np.linspace(-30, 30, 2001)
    for cdf in result.cdf(y), result.distribution().cdf(y):
        assert (np.diff(cdf) >= 0).all() and (cdf[0], cdf[-1]) == (0, 1)
    assert (result.pdf(y) >= 0).all()
    levels = np.linspace(0.01, 0.99, 15)
    quantiles = result.quantile(levels).value
    assert (np.diff(quantiles) > 0).all()
    assert_allclose(result.cdf(quantiles), levels, atol=1 / 4096)
    central = [result.probability(below=q).value for q in quantiles[1:-1]]
    assert_allclose(central, levels[1:-1], atol=1 / 4096)
    for k in (0, -1):  # a tail gets its own, better sample
        found = result.probability(below=quantiles[k]).value
        assert abs(found - levels[k]) < 3 * np.sqrt(0.01 * 0.99 / 4096)


def test_a_probability_box_rises_and_holds_its_members(problem):
    vague = problem.inputs(a=suq.Interval(1, 2), b=suq.Interval(1, 2))
    box = suq.probability_box(
        problem.simulator, vague, n_epistemic=16, n_aleatory=2048, random_state=0
    )
    curves = box.curves()
    assert (curves[["probability", "lower", "upper"]].diff()[1:] >= 0).all(axis=None)
    assert (curves["lower"] <= curves["upper"]).all()
    threshold = float(box.pooled.ppf(0.5))
    statistics = [suq.Mean(), suq.Std(), suq.Quantile(0.9), suq.Probability(above=threshold)]
    bounds = [box.estimate(statistic).interval(0.999) for statistic in statistics]
    for a, b in [(1, 1), (1, 2), (2, 1), (2, 2), *np.random.default_rng(0).uniform(1, 2, (4, 2))]:
        member = suq.propagate(
            problem.simulator, problem.inputs(a=a, b=b), n_samples=2**15, random_state=1
        )
        for statistic, (low, high) in zip(statistics, bounds):
            assert low <= member.estimate(statistic).value <= high


def test_every_result_selects_an_output_alike():
    def pair(X):
        return pd.DataFrame({"p": X[:, 0], "q": X.sum(1)})

    inputs = {name: suq.normal(mean=0, std=1) for name in "ab"}
    for result in (
        suq.propagate(pair, inputs, n_samples=1024, random_state=0),
        suq.probability_box(pair, inputs, n_aleatory=1024, random_state=0),
        suq.sobol_indices(pair, inputs, n_samples=1024, random_state=0),
    ):
        assert repr(result["q"]) == repr(result[1]) == repr(result[-1]) != repr(result[0])
        for wrong, error in ("r", KeyError), (2, IndexError), (slice(1), TypeError):
            with pytest.raises(error, match="output"):
                result[wrong]
