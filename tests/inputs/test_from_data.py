import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_uq as suq

N = suq.normal(mean=0, std=1)
KNOWN = {"a": N, "b": N}


def sample(family, n, rank=0.6):
    inputs = suq.Inputs(KNOWN, {("a", "b"): rank}, copula=family)
    return inputs.sample(n, random_state=0, as_frame=True)


@pytest.mark.parametrize("family", ["student", "clayton", "gumbel", "frank"])
def test_many_rows_show_the_family(family):
    inputs = suq.Inputs.from_data(sample(family, 2000), KNOWN)
    assert repr(inputs.copula).startswith(family) and not inputs.faults
    assert inputs.correlation[0, 1] == pytest.approx(0.6, abs=0.05)


def test_opposed_tails_and_an_unrelated_column():
    table = sample("clayton", 1000).assign(b=lambda t: -t.b, c=N.rvs(1000, random_state=1))
    inputs = suq.Inputs.from_data(table, KNOWN | {"c": N})
    assert repr(inputs.copula).startswith("rotated clayton")
    assert_allclose(inputs.correlation[0], [1, -0.6, 0], atol=0.06)


def test_draws_of_the_correlation_spread_as_fishers_rule_says():
    inputs, rng = suq.Inputs.from_data(sample("gaussian", 100), KNOWN), np.random.default_rng(0)
    ranks = [draw.correlation[0, 1] for draw in inputs.plausible(300, rng)]
    assert np.std(np.arctanh(ranks)) == pytest.approx(np.sqrt(1.06 / 97), rel=0.25)
    alone = inputs.plausible(2, rng, ["a"])
    assert_array_equal(alone[0].correlation, alone[1].correlation)


def test_marginals_are_learned_and_plotted_against_the_data():
    table = np.exp(sample("gumbel", 30))
    laws = {"a": "lognormal", "b": {"law": "gamma", "low": 0}}
    inputs = suq.Inputs.from_data(table, laws, units={"a": "m"}) | {"c": N}
    assert inputs.measured == ["a", "b"] and inputs["b"].support()[0] == 0
    assert [each.get_xlabel() for each in inputs.plot_fit()] == ["a (m)", "b", "a (m)"]


def test_a_curve_is_told_of():
    a, noise = np.random.default_rng(0).normal(size=(2, 200))
    with pytest.warns(suq.TrustWarning, match="how 'a' and 'b' depend"):
        suq.Inputs.from_data({"a": a, "b": a**2 + 0.3 * noise}, KNOWN)


@pytest.mark.parametrize(
    ("table", "laws", "message"),
    [
        (np.eye(4), None, "at least 5 rows"),
        (np.eye(6), None, "three more rows"),
        ({"a": [1.0] * 9}, None, "same in every row"),
        ({"a": [*"uv"] * 9}, None, "holds labels"),
        ({"a": range(9)}, {"z": "normal"}, r"laws names \['z'\]"),
        ({"a": range(9)}, {"a": {"low": 3}}, "Input 'a': .* outside the bounds"),
    ],
)
def test_bad_data(table, laws, message):
    with pytest.raises(ValueError, match=message):
        suq.Inputs.from_data(table, laws)


def test_columns_of_identical_ranks():
    inputs = suq.Inputs.from_data({"a": np.arange(8.0), "b": np.arange(8.0) ** 2}, KNOWN)
    ranks = [draw.correlation[0, 1] for draw in inputs.plausible(50, np.random.default_rng(0))]
    assert 0.9 < np.median(ranks) <= 1


def test_the_means_of_correlated_columns_err_together():
    inputs = suq.Inputs.from_data(sample("gaussian", 30, rank=0.8), "normal")
    draws = inputs.plausible(200, np.random.default_rng(0))
    means = np.array([[law.mean() for law in draw.laws] for draw in draws])
    assert np.corrcoef(means.T)[0, 1] == pytest.approx(inputs.correlation[0, 1], abs=0.1)


@pytest.mark.slow
def test_many_normal_columns_are_not_given_one_heavy_tail():
    # Eight columns with a correlation of 0.7: their mean is normal, so its tails are alike.
    root, truth = np.linalg.cholesky(0.3 * np.eye(8) + 0.7), 2.326 * np.sqrt(0.7 + 0.3 / 8)
    scores, held = np.random.default_rng(0).normal(size=(1500, 8)), []
    scores = (scores - scores.mean(0)) / scores.std(0)
    for rng in np.random.default_rng(1).spawn(8):
        laws = dict.fromkeys((f"x{j}" for j in range(8)), N)
        inputs = suq.Inputs.from_data(rng.normal(size=(25, 8)) @ root.T, laws)
        means = [draw.copula.to_marginal(scores).mean(1) for draw in inputs.plausible(40, rng)]
        tails = abs(np.quantile(means, [0.01, 0.99], axis=1))
        held += list((tails.min(1) < truth) & (truth < tails.max(1)))
    assert np.mean(held) > 0.8


def test_a_measurement_outside_a_known_law_is_refused():
    with pytest.raises(ValueError, match=r"'a' was measured as .* uniform"):
        suq.Inputs.from_data(sample("frank", 20), {"a": suq.uniform(low=0, high=1)})


def test_under_a_stated_copula_values_of_the_same_specimens_err_together():
    rows = sample("gaussian", 40, rank=0.9)

    def correlation_of_means(a, b):
        laws = {"a": suq.observed(a, "normal"), "b": suq.observed(b, "normal")}
        draws = suq.Inputs(laws, {("a", "b"): 0.9}).plausible(200, np.random.default_rng(0))
        return np.corrcoef([draw.nominal for draw in draws], rowvar=False)[0, 1]

    assert correlation_of_means(rows.a, rows.b) > 0.8
    assert abs(correlation_of_means(rows.a, rows.b[::-1])) < 0.25
    assert abs(correlation_of_means(rows.a, rows.b[:30])) < 0.25
