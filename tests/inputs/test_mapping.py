import copy
import pickle
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.base import clone

import surrogate_uq as suq

N = suq.normal(mean=0, std=1)


def linked(names, rank=0.6, **options):
    pairs = {(a, b): rank for a in names for b in names if a < b}
    return suq.Inputs(dict.fromkeys(names, N), pairs, **options)


def test_inputs_are_a_mapping_that_compares_by_identity():
    inputs = linked("ab")
    assert isinstance(inputs, Mapping) and dict(inputs) == {"a": N, "b": N}
    assert "a" in inputs and "c" not in inputs and inputs.get("c") is None
    assert inputs != suq.Inputs(dict(inputs)) and len({inputs, inputs}) == 1


def test_joining_keeps_the_dependence_of_each_side():
    joined = {"e": N} | linked("ab", copula="clayton") | linked("cd", -0.4) | {"f": 3}
    assert joined.names == list("eabcdf") and repr(joined.copula) == "clayton, gaussian"
    ranks = spearmanr(joined.sample(20_000, random_state=0)[:, :5]).statistic
    assert_allclose(ranks, joined.correlation[:5, :5], atol=0.03)
    assert joined.correlation[1, 2] == 0.6 and joined.correlation[3, 4] == -0.4


def test_a_name_in_both_takes_the_right_side():
    wider, inputs = suq.normal(mean=0, std=2), linked("abc")
    changed = inputs | {"a": wider}
    assert changed["a"] is wider and inputs["a"] is N
    assert_array_equal(changed.correlation, inputs.correlation)
    for unranked in (1.5, suq.Interval(0, 1)):
        assert (inputs | {"a": unranked}).dependent.tolist() == [False, True, True]
    with pytest.warns(UserWarning, match="'c' .* no longer depends on 'a'"):
        relinked = inputs | linked("cd", 0.2)
    assert_allclose(relinked.correlation[[0, 0, 2], [1, 2, 3]], [0.6, 0, 0.2])
    with pytest.raises(TypeError):
        inputs | 3


def test_units_and_dependence_survive_joins_and_copies():
    inputs = linked("ab", units={"a": "m"}, descriptions={"b": "load"})
    inputs |= suq.Inputs({"c": N}, units={"c": "s"})
    cloned = clone(suq.GaussianProcessSurrogate(inputs)).inputs
    for each in (suq.Inputs(inputs), copy.copy(inputs), pickle.loads(pickle.dumps(inputs)), cloned):
        assert each.units == {"a": "m", "c": "s"} and each.descriptions == {"b": "load"}
        assert_array_equal(each.sample(5, random_state=0), inputs.sample(5, random_state=0))
    with pytest.raises(ValueError, match=r"units names \['z'\]"):
        linked("ab", units={"z": "m"})


@pytest.mark.parametrize("d", [2, 30])
def test_a_sample_keeps_a_thin_shell_and_its_own_statistics(d, assert_coverage):
    X = np.random.default_rng(0).normal(size=(3001, d))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    inputs = suq.Inputs.from_samples(X)
    drawn = inputs.sample(2000, random_state=0)
    assert_allclose(np.linalg.norm(drawn, axis=1), 1, atol=1e-9)
    assert_allclose(inputs.from_normal(inputs.to_normal(X[:200])), X[:200], atol=1e-9)

    def function(X):
        return X[:, 0] * X[:, -1] + X[:, 1]

    def study(seed):
        return suq.propagate(function, inputs, n_samples=2**13, random_state=seed).mean()

    assert_coverage(study, function(X).mean(), seeds=4)


def test_a_sample_keeps_labels_counts_constants_and_repeated_rows():
    rng = np.random.default_rng(0)
    k = rng.integers(3, size=200)
    table = pd.DataFrame({"x": k + rng.random(200), "k": k, "c": 2.5, "t": np.array([*"uvw"])[k]})
    table = table.loc[table.index.repeat(1 + 2 * k)]
    drawn = suq.Inputs.from_samples(table).sample(20_000, random_state=0, as_frame=True)
    assert (drawn.x // 1 == drawn.k).all() and (drawn.t == np.array([*"uvw"])[drawn.k]).all()
    assert (drawn.c == 2.5).all() and drawn.k.mean() == pytest.approx(table.k.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones((20, 2)), "at least 100 rows.*from_data"),
        (np.ones((4, 200, 2)), "a row for each sample"),
        ({"a": np.r_[np.ones(200), np.nan]}, "'a' is nan in row 200"),
        ({"id": [f"run {i}" for i in range(200)]}, "200 different labels"),
    ],
)
def test_bad_samples(table, message):
    with pytest.raises(ValueError, match=message):
        suq.Inputs.from_samples(table)


def test_shapley_effects_of_a_curved_sample():
    a, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    inputs = suq.Inputs.from_samples({"a": a, "b": a**2 + noise})
    effects = suq.shapley_effects(lambda X: X[:, 1], inputs, n_samples=2**15, random_state=0)
    # a explains 2/3 of b alone, and nothing beside it.
    assert_allclose(effects.to_frame().iloc[:, 0], [1 / 3, 2 / 3], atol=0.03)
    wide = suq.Inputs.from_samples(noise.reshape(-1, 5))
    with pytest.raises(ValueError, match=r"up to 4 inputs.*groups="):
        suq.shapley_effects(lambda X: X[:, 1], wide, n_samples=1024)


def test_a_latin_design_takes_no_row_of_a_sample_twice():
    inputs = suq.Inputs.from_samples(np.random.default_rng(0).normal(size=(200, 3)))
    X = suq.design(inputs, 50, widen=1.5, random_state=0)
    assert len(np.unique(np.r_[X, suq.design(inputs, 30, extend=X, random_state=0)], axis=0)) == 80


def test_a_new_correlation_warns_of_the_dependence_that_it_drops():
    inputs = suq.Inputs({"a": N, "b": N}, {("a", "b"): 0.5}) | {"c": N, "d": N}
    with pytest.warns(UserWarning, match="'a' no longer depends on 'b'"):
        suq.Inputs(inputs, {("c", "d"): 0.5})


def test_a_column_of_a_sample_takes_no_measured_law():
    x = np.random.default_rng(0).normal(size=200)
    sample = suq.Inputs.from_samples({"a": x, "b": x**2})
    with pytest.raises(ValueError, match=r"'a' is a column of Inputs\.from_samples"):
        sample | {"a": suq.observed(x[:20], "normal")}
    assert (sample | {"c": suq.observed(x[:20], "normal")}).measured == ["a", "b", "c"]
