"""The polynomial chaos against closed forms, plain numpy and chaospy."""

import sys

import numpy as np
import pytest
from scipy import integrate, stats

import surrogate_uq as suq
from surrogate_uq.surrogates.chaos.expansion import Basis
from surrogate_uq.surrogates.chaos.polynomials import Polynomials
from surrogate_uq.surrogates.data.table import RunTable


def polynomials(inputs, degree):
    X, rows = suq.design(inputs, 50, random_state=0), np.arange(50)
    table = RunTable(X, rows, 0 * rows, True, rows, rows, np.zeros(len(inputs), int), inputs.laws)
    return Polynomials.of(table, degree)


def fit(laws, f, n=60, seed=0, **options):
    inputs = suq.Inputs(dict(zip("abcdef", laws)))
    X = suq.design(inputs, n, random_state=seed)
    return suq.PolynomialChaosSurrogate(inputs, random_state=0, **options).fit(X, f(*X.T)), inputs


@pytest.mark.parametrize(
    "law",
    [stats.uniform(159999, 2), stats.norm(1e6, 0.1), stats.gumbel_r(5, 2), stats.beta(2, 5)],
    ids=lambda law: law.dist.name,
)
def test_polynomials_are_orthonormal_to_the_law(law):
    family = polynomials(suq.Inputs({"x": law}), 4)
    x = np.linspace(law.ppf(1e-18), law.isf(1e-18), 40_001)
    values = family.values(x[:, None])[:, 0]
    gram = integrate.simpson(values[:, None] * values * law.pdf(x), x=x)
    np.testing.assert_allclose(gram, np.eye(5), atol=1e-5)


def test_compiled_sum_matches_numpy():
    inputs, rng = suq.Inputs({name: stats.gamma(3) for name in "abcde"}), np.random.default_rng(0)
    basis = Basis(polynomials(inputs, 5), rng.integers(0, 6, (40, 5)) * (rng.random((40, 5)) < 0.5))
    X, coefficients = inputs.sample(700, random_state=1), rng.normal(size=40)
    np.testing.assert_allclose(
        basis.combine(X, coefficients), basis.matrix(X) @ coefficients, rtol=1e-9
    )


def test_ishigami_moments_come_from_the_coefficients():
    model, _ = fit(
        [stats.uniform(-np.pi, 2 * np.pi)] * 3,
        lambda a, b, c: np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a),
        n=100,
    )
    assert model.mean_ == pytest.approx(3.5, rel=1e-6)
    assert model.variance_ == pytest.approx(
        49 / 8 + np.pi**4 / 50 + np.pi**8 / 1800 + 0.5, rel=1e-6
    )


def test_a_large_offset_costs_no_precision():
    model, _ = fit([suq.normal(mean=1e6, std=0.1)], lambda a: a, degree=8)
    assert np.sqrt(model.variance_) == pytest.approx(0.1, rel=1e-7)


def test_a_discrete_input():
    model, _ = fit([stats.norm(), stats.binom(2, 0.5)], lambda a, b: a + b, degree=5)
    assert (model.mean_, model.variance_) == pytest.approx((1, 1.5))


@pytest.mark.slow
def test_truncation_error_enters_the_interval(assert_coverage):
    def study(seed):
        model, inputs = fit([stats.uniform(-1, 2)] * 2, lambda a, b: a + b**2, 500, seed, degree=1)
        assert model.indices_.sum(1).max() == 1
        with pytest.warns(suq.PoorSurrogateWarning):
            return suq.propagate(model, inputs, n_samples=2**13, random_state=seed).std()

    assert np.median([std.value for std in assert_coverage(study, 0.6498, seeds=5)]) < 0.6


def test_to_chaospy_predicts_and_has_the_same_moments(chaospy):
    model, inputs = fit([stats.norm(2, 0.5), stats.uniform(1, 2)], lambda a, b: a**2 * b + b**3)
    polynomial, X = model.to_chaospy(), inputs.sample(20, random_state=0)
    np.testing.assert_allclose(polynomial(*X.T), model.predict(X), rtol=1e-10)
    joint = chaospy.J(chaospy.Normal(2, 0.5), chaospy.Uniform(1, 3))
    assert chaospy.Var(polynomial, joint) == pytest.approx(model.variance_, rel=1e-8)


def test_without_inputs_the_basis_is_the_data_s():
    x = np.random.default_rng(0).exponential(size=(80, 1))
    model = suq.PolynomialChaosSurrogate().fit(x, x[:, 0] ** 3)
    assert (model.mean_, model.variance_) == pytest.approx(((x**3).mean(), (x**3).var()))


def test_to_chaospy_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "chaospy", None)
    X = np.linspace(0, 1, 8)[:, None]
    with pytest.raises(ImportError, match=r"surrogate_uq\[chaospy\]"):
        suq.PolynomialChaosSurrogate().fit(X, X[:, 0]).to_chaospy()
