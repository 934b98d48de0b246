"""Dependence, names and the figure of `Inputs`."""

import copy
import pickle

import numpy as np
import openturns as ot
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import surrogate_uq as suq

STANDARD = suq.normal(mean=0, std=1)
LAWS = {"a": suq.lognormal(mean=5, std=3), "b": suq.uniform(low=0, high=1), "c": STANDARD}
RANKS = np.array([[1, 0.7, -0.3], [0.7, 1, 0], [-0.3, 0, 1]])


def even(inputs):
    return suq.design(inputs, 2**13, method="sobol", random_state=0)


def test_the_sample_has_the_rank_correlation_and_the_marginals():
    X = even(suq.Inputs(LAWS, RANKS))
    assert_allclose(stats.spearmanr(X).statistic, RANKS, atol=0.005)
    assert_allclose(X.mean(0), [5, 0.5, 0], atol=0.01)


def test_the_map_is_openturns_inverse_rosenblatt_map():
    linear = ot.NormalCopula.GetCorrelationFromSpearmanCorrelation(ot.CorrelationMatrix(RANKS))
    marginals = [ot.LogNormalMuSigma(5, 3).getDistribution(), ot.Uniform(0, 1), ot.Normal()]
    peer = ot.JointDistribution(marginals, ot.NormalCopula(linear))
    inputs, z = suq.Inputs(LAWS, RANKS), np.random.default_rng(0).normal(size=(50, 3))
    X = inputs.from_normal(z)
    assert_allclose(X, peer.getInverseIsoProbabilisticTransformation()(z), atol=1e-8)
    assert_allclose(inputs.to_normal(X), z, atol=1e-9)
    assert_allclose(inputs.from_unit(inputs.to_unit(X)), X, atol=1e-9)


def test_a_sum_of_correlated_normals_has_variance_three():
    inputs = suq.Inputs({"a": STANDARD, "b": STANDARD}, {("a", "b"): 0.4826})
    assert not inputs.independent
    assert even(inputs).sum(1).var() == pytest.approx(3, abs=0.01)


def test_far_correlated_scores_come_back():
    inputs = suq.Inputs({"a": STANDARD, "b": STANDARD}, {("a", "b"): 0.8})
    z = np.array([[7.0, 7.0], [-12.0, 1.0]])
    assert_allclose(inputs.to_normal(inputs.from_normal(z)), z)


def test_pairs_and_labelled_tables_are_matched_by_name():
    table = pd.DataFrame(RANKS, index=list("abc"), columns=list("abc")).loc[
        list("bca"), list("cab")
    ]
    for given in (table, {("b", "a"): 0.7, ("a", "c"): -0.3}):
        assert_array_equal(suq.Inputs(LAWS, given).correlation, RANKS)
    assert suq.Inputs(LAWS, np.eye(3)).independent


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        ({("a", "b"): 0.9, ("a", "c"): 0.9, ("b", "c"): -0.9}, r"definite.*\['a', 'b', 'c'\]"),
        ({("a", "b"): 1.0}, "'a' and 'b' must lie strictly"),
        ({("a", "b"): np.nan}, "'a' and 'b' must lie strictly"),
        ({("a", "b"): 0.1, ("b", "a"): 0.2}, "same both ways"),
        ({("a", "z"): 0.1}, "not a pair of the inputs"),
        (np.eye(2), "must be 3 x 3"),
        (2 * np.eye(3), "must be 1"),
    ],
)
def test_a_faulty_correlation_is_refused_by_name(correlation, message):
    with pytest.raises(ValueError, match=message):
        suq.Inputs(LAWS, correlation)


@pytest.mark.parametrize("value", [suq.Interval(0, 1), suq.Categorical({"p": 0.5, "q": 0.5})])
def test_what_has_no_ranks_cannot_be_correlated(value):
    with pytest.raises(ValueError, match=r"Input 'b'.*no rank correlation"):
        suq.Inputs({"a": STANDARD, "b": value}, {("a", "b"): 0.5})


def test_an_independent_chaospy_joint(chaospy):
    inputs = suq.Inputs(chaospy.J(chaospy.Normal(0, 1), chaospy.Binomial(2, 0.5)))
    total = even(inputs).sum(1)
    assert inputs.independent
    assert inputs.names == ["x0", "x1"]
    assert_allclose([total.mean(), total.var()], [1, 1.5], atol=0.005)


def test_a_dependent_chaospy_joint(chaospy):
    joint = chaospy.MvNormal([0, 1], [[1, 0.5], [0.5, 2]])
    inputs = suq.Inputs(joint)
    X = even(inputs)
    assert not inputs.independent
    assert_allclose(np.cov(X.T), [[1, 0.5], [0.5, 2]], atol=0.01)
    assert_allclose(inputs.nominal, [0, 1], atol=0.001)
    assert_allclose(inputs.from_unit(inputs.to_unit(X)), X, atol=1e-8)
    for twin in (copy.deepcopy(inputs), pickle.loads(pickle.dumps(inputs))):
        assert_array_equal(even(twin), X)
    with pytest.raises(ValueError, match="its own dependence"):
        suq.Inputs(joint, np.eye(2))


def test_counts_stay_whole_in_a_dependent_chaospy_joint(chaospy):
    count = chaospy.DiscreteUniform(0, 2)
    X = suq.Inputs(chaospy.J(count, chaospy.Normal(count, 1))).sample(99, random_state=0)
    assert set(X[:, 0]) == {0, 1, 2}


def test_frames_hold_labels_and_are_matched_by_name():
    inputs = suq.Inputs({"x": STANDARD, "metal": suq.Categorical({"tin": 0.3, "lead": 0.7})})
    frame = inputs.sample(20, random_state=1, as_frame=True)
    assert set(frame["metal"]) == {"tin", "lead"}
    assert_array_equal(inputs.to_array(frame[["metal", "x"]]), inputs.sample(20, random_state=1))
    assert inputs.nominal.tolist() == [0, 1]


def test_the_figure_shows_each_law_and_the_support():
    inputs = suq.Inputs(
        {
            "$x^$": STANDARD,
            "metal": suq.Categorical({"tin": 0.3, "$_$": 0.7}),
            "count": stats.poisson(3),
            "fixed": 7,
            "range": suq.Interval(0, 1),
            "vague": suq.normal(mean=suq.Interval(0, 1), std=1),
            "seen": suq.observed([0.1, 0.4, 0.5, 0.9], "empirical"),
        }
    )
    figure, X = Figure(), suq.design(inputs, 10, random_state=0)
    grid = inputs.plot(X, ax=figure.subplots(1, 7))
    figure.draw_without_rendering()
    x, density = grid[0].lines[0].get_data()
    assert_allclose(density, stats.norm.pdf(x), atol=1e-5)
    assert grid[0].patches[0].get_x() == X[:, 0].min()
    assert [bar.get_height() for bar in grid[1].patches] == [0.3, 0.7]
    with pytest.raises(ValueError, match=r"support names \['typo'\]"):
        inputs.plot({"typo": (0, 1)})


@pytest.mark.parametrize(
    "second",
    [
        lambda cp, a: a,
        lambda cp, a: 2 * a,
        lambda cp, a: a**2,
        lambda cp, a: a + cp.Normal(),
        lambda cp, a: cp.Normal(a, 1),
    ],
)
def test_chaospy_marginals_that_share_a_variable_are_refused(chaospy, second):
    a = chaospy.Uniform(1, 2)
    with pytest.raises(ValueError, match=r"'a' and 'b' share .* Inputs\(chaospy.J"):
        suq.Inputs({"a": a, "c": STANDARD, "b": second(chaospy, a)})


def test_parts_of_a_chaospy_joint(chaospy):
    linked = chaospy.MvNormal([0, 0], [[1, 0.5], [0.5, 1]])
    with pytest.raises(ValueError, match="share a chaospy variable"):
        suq.Inputs({"a": linked[0], "b": linked[1]})
    apart = chaospy.Iid(chaospy.Normal(), 2)
    assert suq.Inputs({"a": apart[0], "b": apart[1], "c": chaospy.Normal()}).independent


def test_a_chaospy_joint_keeps_a_shared_variable(chaospy):
    a = chaospy.Normal()
    joint = chaospy.J(a, a + chaospy.Normal())
    result = suq.propagate(lambda X: X[:, 1] - X[:, 0], joint, n_samples=4096, random_state=0)
    assert result.std().value == pytest.approx(1, abs=0.01)
