from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.svm import SVR

import surrogate_uq as suq
from surrogate_uq import approximate_moments

METHODS = ["linear", "unscented", "quadrature"]
SKEWED = {
    "a": suq.lognormal(mean=2, std=1),
    "b": suq.uniform(low=-1, high=3),
    "c": suq.gumbel(mean=1, std=0.5),
}
A = np.array([[1.0, -2, 0.5], [0, 3, 1]])
quiet = pytest.mark.filterwarnings("ignore::surrogate_uq.TrustWarning")


def normals(d):
    return {f"x{j}": suq.normal(mean=0, std=1) for j in range(d)}


@pytest.mark.parametrize("method", METHODS)
def test_linear_models_are_exact_and_runs_are_counted(method):
    rows = []

    def model(X):
        rows.append(len(X))
        return X[:, :3] @ A.T + X[:, 3:]

    result = approximate_moments(model, {**SKEWED, "fixed": 7.0}, method=method)
    np.testing.assert_allclose(result.mean, A @ [2, 1, 1] + 7, rtol=1e-8)
    np.testing.assert_allclose(result.covariance, A * [1, 4 / 3, 0.25] @ A.T, rtol=1e-7)
    assert rows == [result.n_runs, 1]  # one run is repeated, to tell a random function
    assert result.n_runs == (125 if method == "quadrature" else 7)
    assert result.trusted and "Assumes" in repr(result) and not result.intervals


@pytest.mark.parametrize(
    "options", [*({"method": m} for m in METHODS), {"method": "quadrature", "sparse": True}]
)
def test_correlated_inputs_keep_their_closed_form_covariance(options):
    laws = {"a": stats.lognorm(0.5), "b": stats.lognorm(0.3), "u": stats.uniform()}
    inputs = suq.Inputs({**laws, "v": stats.uniform()}, {("a", "b"): 0.6, ("u", "v"): -0.7})
    result = approximate_moments(lambda X: X, inputs, **options)
    expected = np.diag([*(law.var() for law in laws.values()), 1 / 12])
    rho = 2 * np.sin(np.pi * 0.6 / 6)
    expected[0, 1] = expected[1, 0] = np.exp((0.25 + 0.09) / 2) * np.expm1(rho * 0.15)
    expected[2, 3] = expected[3, 2] = -0.7 / 12
    np.testing.assert_allclose(result.covariance, expected, atol=1e-7)
    np.testing.assert_allclose(result.mean, [np.exp(0.125), np.exp(0.045), 0.5, 0.5], atol=1e-7)
    assert (result.X >= 0).all() and (result.X[:, 2:] <= 1).all() and result.trusted


@quiet
@pytest.mark.parametrize("method", METHODS[1:])
def test_product_of_correlated_normals(method):
    inputs = suq.Inputs(normals(2), {("x0", "x1"): 6 / np.pi * np.arcsin(0.25)})
    result = approximate_moments(lambda X: X.prod(1), inputs, method=method)
    assert result.mean[0] == pytest.approx(0.5, abs=1e-7)
    if method == "quadrature":
        assert result.covariance[0, 0] == pytest.approx(1.25, abs=1e-7)


@quiet
def test_sigma_points_are_exact_for_sums_of_squares_and_stay_in_range():
    laws = [stats.expon(), stats.uniform(1, 2), *[stats.norm(1, 2)] * 6]
    inputs = {f"x{j}": law for j, law in enumerate(laws)}
    result = approximate_moments(lambda X: (X**2).sum(1), inputs, method="unscented")
    assert result.mean[0] == pytest.approx(sum(law.moment(2) for law in laws))
    assert result.std[0] ** 2 == pytest.approx(sum(a.moment(4) - a.moment(2) ** 2 for a in laws))
    assert result.X[:, 0].min() > 0 and result.n_runs == 17


@quiet
@pytest.mark.parametrize("sparse", [False, True])
def test_quadrature_integrates_every_monomial_that_it_should(sparse):
    laws = [stats.gumbel_r(1, 0.5), stats.invgauss(0.2), stats.beta(2, 5), stats.poisson(4)]
    powers = np.array([p for p in product(range(6), repeat=4) if not sparse or sum(p) <= 5])
    result = approximate_moments(
        lambda X: (X[:, None] ** powers).prod(2),
        {f"x{j}": law for j, law in enumerate(laws)},
        method="quadrature",
        order=3,
        sparse=sparse,
    )
    moments = np.array([[law.moment(k) for k in range(6)] for law in laws])
    np.testing.assert_allclose(result.mean, moments[range(4), powers].prod(1), rtol=1e-5)


@quiet
@pytest.mark.parametrize("sparse", [False, True])
def test_quadrature_agrees_with_chaospy(sparse, chaospy):
    joint = chaospy.J(chaospy.Normal(0, 1), chaospy.Uniform(-1, 2), chaospy.Gamma(3))
    nodes, weights = chaospy.generate_quadrature(3, joint, rule="gaussian", sparse=sparse)

    def model(X):
        return np.cos(X @ [0.5, 0.7, 0.2])

    result = approximate_moments(model, joint, method="quadrature", order=4, sparse=sparse)
    assert result.mean[0] == pytest.approx(weights @ model(nodes.T), rel=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_dependent_chaospy_law(method, chaospy):
    covariance = [[2, 0.6], [0.6, 1]]
    result = approximate_moments(lambda X: X, chaospy.MvNormal([1, 2], covariance), method)
    np.testing.assert_allclose(result.covariance, covariance, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_offsets_and_units_cost_nothing(method):
    inputs = {"k": suq.uniform(low=159_999, high=160_001), "x": suq.normal(mean=1e6, std=0.1)}
    result = approximate_moments(lambda X: X * [1, 1e-30], inputs, method=method)
    np.testing.assert_allclose(result.std, [3**-0.5, 1e-31], rtol=1e-6)
    assert result.trusted


def test_categories_and_counts_keep_to_their_values():
    inputs = {"kind": suq.Categorical({"p": 0.2, "q": 0.8}), "n": stats.binom(2, 0.5), **normals(1)}
    model = suq.from_function(lambda kind, n, x0: {"p": 0, "q": 10}[kind] + int(n) + x0)
    result = approximate_moments(model, inputs, method="quadrature")
    assert (result.mean[0], result.covariance[0, 0]) == pytest.approx((9, 17.5)) and result.trusted
    with pytest.raises(ValueError, match="categories"):
        approximate_moments(model, inputs)
    with pytest.warns(suq.TrustWarning, match="whole numbers"):
        approximate_moments(lambda X: X[:, 0], {"n": stats.poisson(3)})


@pytest.mark.parametrize(
    "model, method, message",
    [
        (lambda X: X[:, 0] ** 2 + X[:, 1], "linear", "too curved"),
        (lambda X: X.prod(1), "linear", "interactions"),
        (lambda X: X.prod(1), "unscented", "interactions"),
        (lambda X: np.cos(3 * X[:, 0]), "quadrature", "raise order"),
    ],
)
def test_a_strained_assumption_is_said(model, method, message):
    with pytest.warns(suq.TrustWarning, match=message):
        assert not approximate_moments(model, normals(2), method=method).trusted


def test_many_inputs_get_a_sparse_grid():
    result = approximate_moments(lambda X: X.sum(1) + X[:, 0] * X[:, 1], normals(40), "quadrature")
    assert result.covariance[0, 0] == pytest.approx(41) and result.n_runs == 2 * 40 * 41 + 1


@quiet
@pytest.mark.parametrize(
    "model",
    [suq.GaussianProcessSurrogate(random_state=0), pytest.param(SVR(), marks=pytest.mark.slow)],
)
def test_surrogates_and_regressors_carry_their_error(model, assert_coverage):
    inputs = suq.Inputs({"a": suq.uniform(low=0, high=3), "b": suq.uniform(low=0, high=1)})

    def study(seed):
        X = suq.design(inputs, 14, random_state=seed)
        y = np.sin(X[:, 0]) + X[:, 1]
        options = {"runs": (X, y), "random_state": seed}
        return approximate_moments(model.fit(X, y), inputs, "quadrature", **options).intervals[
            "mean"
        ]

    found = assert_coverage(study, (1 - np.cos(3)) / 3 + 0.5, seeds=5)
    assert np.median([mean.high - mean.low for mean in found]) < 0.3
    if isinstance(model, SVR):
        assert np.isnan(approximate_moments(model, inputs).intervals["mean"].low).all()


@pytest.mark.parametrize(
    "inputs, options, message",
    [
        (normals(30), {"method": "quadrature", "sparse": False}, r"10\^14 points.*sparse=True"),
        (normals(200), {"method": "quadrature", "order": 9}, "sparse grid of order 9"),
        (normals(1), {"method": "quadrature", "order": 1}, "order must be"),
        (normals(1), {"order": 3}, "need method"),
        (normals(1), {"method": "taylor"}, "one of"),
        (normals(1), {"step": 0}, "step must be"),
        ({"x": stats.cauchy()}, {}, "'x' has no finite variance"),
        ({"x": suq.Interval(0, 1)}, {}, "probability_box"),
        (normals(1), {}, "NaN or infinity in 1 of 3 runs"),
    ],
)
def test_bad_input(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        approximate_moments(lambda X: np.where(X[:, 0] < 0, np.nan, 1.0), inputs, **options)


@pytest.mark.parametrize("method", METHODS)
def test_constant_inputs_take_one_run(method):
    result = approximate_moments(lambda X: 2 * X[:, 0], {"x": 3.0}, method)
    assert (result.mean[0], result.std[0], result.n_runs) == (6, 0, 1)


def test_plot_and_table():
    result = approximate_moments(lambda X: X[:, 0], SKEWED, method="unscented")
    ax = result.plot(ax=Figure().subplots())
    assert list(ax.lines[-1].get_ydata()) == sorted(result.y[:, 0])
    assert result.to_frame().loc["y"].tolist() == pytest.approx([2, 1])


@quiet
def test_an_output_is_selected_by_its_name_and_has_figures():
    def model(X):
        return {"square": X[:, 0] ** 2, "u": 1 + X[:, :1] * [1, 2, 3]}

    X = suq.design(normals(2), 30, widen=2, random_state=0)
    for own in (model, suq.PolynomialChaosSurrogate(normals(2), degree=2).fit(X, model(X))):
        result = approximate_moments(own, normals(2))
        assert np.allclose(result["u"].covariance, np.outer([1, 2, 3], [1, 2, 3]))
        assert result["u"].trusted and not result["square"].trusted
        mean, std = result["u"]["u[1]"].figures()
        assert (mean.output, std.label) == ("u[1]", "std") and "u[1]" in repr(result[2])
        assert np.allclose([mean.estimate.value, std.estimate.value], [1, 2])
        assert np.isnan(std.estimate.low)
        assert [each.estimate.trusted for each in result.figures()[::2]] == [0, 1, 1, 1]
