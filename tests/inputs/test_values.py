"""Every kind of value that `Inputs` takes."""

import copy
import pickle
import subprocess
import sys
from inspect import isfunction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import surrogate_uq as suq

MIDDLES = (np.arange(4000) + 0.5)[:, None] / 4000
TABLE = stats.rv_discrete(values=([0.1, 0.7, 2.5], [0, 0.5, 0.5]))
NORMALS = [stats.Normal(mu=-3, sigma=1), stats.Normal(mu=3, sigma=1)]
HALF = np.sqrt(2 / np.pi)

# The value, its mean, its variance, and whether it is discrete.
KINDS = {
    "ours": (suq.wald(mean=3, std=1), 3, 1, False),
    "ours, truncated": (suq.normal(mean=0, std=1, low=0), HALF, 1 - HALF**2, False),
    "frozen": (stats.beta(2, 3), 0.4, 0.04, False),
    "unfrozen": (stats.expon, 1, 1, False),
    "histogram": (stats.rv_histogram(([1, 1], [0, 1, 2]), density=False), 1, 1 / 3, False),
    "frozen discrete": (stats.binom(2, 0.5), 1, 0.5, True),
    "shifted discrete": (stats.poisson(3, loc=0.1), 3.1, 3, True),
    "shifted by position": (stats.poisson(3, 0.1), 3.1, 3, True),
    "wide discrete": (stats.randint(0, 10**9), (10**9 - 1) / 2, (10**18 - 1) / 12, True),
    "scipy table": (TABLE(loc=0.3), 1.9, 0.81, True),
    "new": (stats.Normal(mu=5, sigma=2), 5, 4, False),
    "new, uniform": (stats.Uniform(a=2, b=5), 3.5, 0.75, False),
    "new, transformed": (2 * stats.Normal(mu=1, sigma=3) + 1, 3, 36, False),
    "new, truncated": (
        stats.truncate(stats.Normal(mu=1e4, sigma=1), lb=1e4), 1e4 + HALF, 1 - HALF**2, False,
    ),
    "new, discrete": (stats.Binomial(n=3, p=0.5), 1.5, 0.75, True),
    "mixture": (stats.Mixture(NORMALS, weights=[0.3, 0.7]), 1.2, 8.56, False),
    "chaospy": (lambda cp: cp.Gamma(2, 3), 6, 18, False),
    "chaospy, narrow": (lambda cp: cp.Uniform(159999, 160001), 160000, 1 / 3, False),
    "chaospy binomial": (lambda cp: cp.Binomial(2, 0.5), 1, 0.5, True),
    "chaospy die": (lambda cp: cp.DiscreteUniform(1, 6), 3.5, 35 / 12, True),
    "constant": (7, 7, 0, True),
    "category": (suq.Categorical({"a": 0.25, "never": 0, "c": 0.75}), 1.5, 0.75, True),
    "numbers as labels": (suq.Categorical({8: 0.2, 4: 0.5, 6: 0.3}), 5.4, 2.44, True),
    "booleans": (suq.Categorical({True: 0.1, False: 0.9}), 0.1, 0.09, True),
    "counts": (suq.observed([1, 1, 2, 4], "empirical"), 2, 1.5, True),
    "measured": (suq.observed([2.5, 0.5], "empirical"), 1.5, 2 / 3, False),
    "cdf": (suq.observed([0, 1, 2], cumulative=[0, 0.5, 1]), 1, 1 / 3, False),
    "interval": (suq.Interval(9, 11), 10, 1 / 3, False),
}  # fmt: skip


@pytest.fixture
def built(request):
    """A value itself. One of chaospy's is given as a function of that module."""
    return lambda v: v(request.getfixturevalue("chaospy")) if isfunction(v) else v


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_moments_quantiles_and_round_trip(kind, built):
    value, mean, variance, discrete = KINDS[kind]
    inputs = suq.Inputs({"x": built(value)})
    law, X, std = inputs["x"], inputs.from_unit(MIDDLES), np.sqrt(variance)
    points, weights = law.nodes
    assert law.discrete == discrete
    assert_allclose([law.mean() - mean, law.std()], [0, std], atol=1e-6 * std)
    assert_allclose([X.mean() - mean, X.std()], [0, std], atol=3e-3 * std)
    assert_allclose(weights @ points - mean, 0, atol=1e-4 * std)
    assert_allclose(inputs.from_unit(inputs.to_unit(X)), X, rtol=0, atol=1e-6 * std)
    assert abs(inputs.to_normal(X)).max() < 4
    low, high = law.support()
    assert low <= law.ppf(0.0) <= X.min() <= X.max() <= high


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_the_same_law(kind, clone, built):
    inputs, unit = suq.Inputs({"x": built(KINDS[kind][0])}), MIDDLES[::400]
    twin = clone(inputs)
    assert_array_equal(twin.from_unit(unit), inputs.from_unit(unit))
    assert_array_equal(twin["x"].ppf(unit[:, 0]), inputs["x"].ppf(unit[:, 0]))
    assert repr(twin) == repr(inputs)


def test_a_normal_that_was_copied_before_it_came_keeps_its_parameters():
    # scikit-learn's clone does this to a plain dict given as inputs=.
    laws = copy.deepcopy({"a": stats.Normal(mu=5, sigma=2), "b": stats.Normal()})
    assert suq.Inputs(laws).from_normal(np.ones((1, 2)))[0] == pytest.approx([7, 1])


@pytest.mark.parametrize("value", [stats.binom(2, 0.5), stats.Binomial(n=2, p=0.5)])
def test_a_discrete_law_has_steps(value):
    law = suq.Inputs({"x": value})["x"]
    assert_allclose(law.cdf([-0.5, 0, 0.5, 1, 2]), [0, 0.25, 0.25, 0.75, 1])
    assert_allclose(law.pdf([0, 0.5, 1]), [0.25, 0, 0.5])


def test_a_law_without_a_mean_is_nominal_at_its_median():
    new = stats.make_distribution(stats.cauchy)() + 2
    inputs = suq.Inputs({"a": stats.cauchy(3), "b": new})
    assert not np.isfinite([law.mean() for law in inputs.laws]).any()
    assert_allclose(inputs.nominal, [3, 2])


def test_observations_keep_their_mean_and_range():
    values = np.random.default_rng(0).gamma(2, size=50).round(1)
    law = suq.observed(values, "empirical")
    assert law.mean() == pytest.approx(values.mean())
    assert law.support() == (values.min(), values.max())


def test_an_imprecise_law_spans_its_members_and_cannot_be_sampled():
    inputs = pickle.loads(
        pickle.dumps(suq.Inputs({"x": suq.normal(mean=suq.Interval(0, 4), std=1)}))
    )
    law = inputs["x"]
    assert law.at(3).mean() == 3
    assert law.support() == (-np.inf, np.inf)
    assert_allclose(law.ppf([0.001, 0.5, 0.999]), [-3.09, 2, 7.09], atol=0.01)
    assert_allclose(inputs.to_unit(inputs.from_unit(MIDDLES)), MIDDLES, atol=1e-4)
    with pytest.raises(ValueError, match=r"\['x'\] are known only as intervals"):
        inputs.sample(3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (stats.norm(0, -1), "not one valid distribution"),
        (stats.norm([0, 1]), "not one valid distribution"),
        (stats.poisson(-1), "not one valid distribution"),
        (stats.Normal(mu=0, sigma=-1), "not one valid distribution"),
        (stats.beta, "needs its parameters"),
        (stats.Normal, "call it with its parameters"),
        (np.nan, "must be finite"),
        ([1, 2], "got list"),
        ("normal", "got str"),
        (lambda cp: cp.Iid(cp.Normal(), 2), "whole of Inputs"),
        (lambda cp: cp.Normal(cp.Uniform(), 1), "chaospy cannot sample"),
        (lambda cp: cp.DiscreteUniform(0, 10**9), "at most 1,048,576 values"),
    ],
)
def test_a_faulty_value_is_refused_by_name(value, message, built):
    value = built(value)
    with pytest.raises((TypeError, ValueError), match=f"Input 'load': .*{message}"):
        suq.Inputs({"load": value})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: suq.Interval(2, 1), "low <= high"),
        (lambda: suq.Interval("a", 1), "finite numbers"),
        (lambda: suq.Categorical({"a": 0.5, "b": 0.6}), "sum 1.1"),
        (lambda: suq.Categorical(["a"]), "label: probability"),
        (lambda: suq.observed([1, np.nan, 2]), "1 missing"),
        (lambda: suq.observed([1, 2], cumulative=[0.9, 0.1]), "never fall"),
        (lambda: suq.observed([1, 2], cumulative=[0, 100]), "end at 1"),
    ],
)
def test_a_faulty_table_or_range_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_chaospy_loads_late_and_leaves_logging_alone(chaospy):
    program = """
import logging, sys, surrogate_uq
from surrogate_uq.inputs.chaospy_import import import_chaospy
surrogate_uq.design({"x": surrogate_uq.normal(mean=0, std=1)}, 4)
assert not {"chaospy", "matplotlib"} & set(sys.modules)
import_chaospy()
assert (logging.root.handlers, logging.root.level) == ([], logging.WARNING)
logging.getLogger("user").warning("heard")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "heard\n")
