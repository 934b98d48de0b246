"""Counts reach a Python function as integers, and other numbers as floats."""

import numpy as np
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.app.study.keys.distributions import Fixed

UNIT = suq.uniform(low=0, high=1)


@pytest.mark.parametrize(
    ("law", "kind"),
    [
        (stats.poisson(3), int),
        (stats.randint(0, 10**9), int),
        (stats.Binomial(n=3, p=0.5), int),
        (suq.observed([1, 1, 2, 4], "empirical"), int),
        (suq.Categorical({4: 0.5, 6: 0.5}), int),
        (suq.Categorical({True: 0.5, False: 0.5}), bool),
        (100, int),
        (np.int64(100), int),
        (300.0, float),
        (stats.rv_discrete(values=([0.5, 1.0], [0.5, 0.5]))(), float),
        (stats.poisson(3, loc=0.5), float),
    ],
)
@pytest.mark.parametrize("by_name", [True, False])
def test_the_type_of_an_argument(law, kind, by_name):
    function = (lambda n, x: type(n) is kind) if by_name else lambda *row: type(row[0]) is kind
    result = suq.propagate(suq.from_function(function), {"n": law, "x": UNIT}, n_samples=64)
    assert result.mean().value == 1


def test_a_function_that_loops():
    model, inputs = suq.from_function(lambda n: sum(range(n))), {"n": stats.randint(1, 5)}
    assert suq.propagate(model, inputs, n_samples=1024).mean().value == pytest.approx(2.5)
    assert suq.approximate_moments(model, inputs, "quadrature").mean == pytest.approx([2.5])
    frame = suq.design(inputs, 4, method="factorial", as_frame=True)
    assert model(frame).tolist() == [0, 1, 3, 6]


def test_a_count_in_a_dependent_chaospy_joint(chaospy):
    count = chaospy.DiscreteUniform(1, 4)
    model = suq.from_function(lambda x0, x1: sum(range(x0)))
    result = suq.propagate(model, chaospy.J(count, chaospy.Normal(count, 1)), n_samples=1024)
    assert result.mean().value == pytest.approx(2.5)


def test_a_constant_of_a_study_file_keeps_its_type(tmp_path):
    assert [Fixed(value=v).build("n", tmp_path).integer for v in (100, 100.0)] == [True, False]


def test_a_saved_constant_keeps_its_type(tmp_path):
    inputs = suq.Inputs({"steps": 100, "heat": 300.0, "x": UNIT})
    X = suq.design(inputs, 8, random_state=0)
    suq.save(suq.PolynomialChaosSurrogate(inputs).fit(X, X[:, 2]), tmp_path / "model.suq")
    assert suq.load(tmp_path / "model.suq").inputs.integers == ["steps"]
