import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import qmc, spearmanr

import surrogate_uq as suq

N = suq.normal(mean=0, std=1)
FAMILIES = ["student", "clayton", "gumbel", "frank"]


def linked(family, d=2, rank=0.6, **options):
    ranks = np.where(np.eye(d), 1, rank)
    return suq.Inputs({f"x{j}": N for j in range(d)}, ranks, copula=family, **options)


def part(inputs):
    return inputs.copula.blocks[0][1]


@pytest.mark.parametrize("family", FAMILIES)
def test_density_and_transform_match_openturns(family):
    ot = pytest.importorskip("openturns")
    own = part(linked(family))
    if family == "student":
        peer = ot.StudentCopula(4.0, ot.CorrelationMatrix(own.linear))
    else:
        peer = getattr(ot, f"{family.title()}Copula")(own.theta)
    u = np.random.default_rng(0).random((50, 2))
    assert_allclose(np.exp(own.log_density(ndtri(u))), np.ravel(peer.computePDF(u)), rtol=1e-7)
    given = [peer.computeConditionalCDF(second, [first]) for first, second in u]
    assert_allclose(ndtr(own.to_independent(ndtri(u))[:, 1]), given, atol=1e-7)


@pytest.mark.parametrize(("family", "rank"), [*((f, 0.6) for f in FAMILIES), ("frank", -0.8)])
def test_the_stated_rank_correlation_is_the_samples(family, rank):
    d = 4 if rank > 0 else 2
    inputs = linked(family, d, rank)
    X = inputs.from_unit(qmc.Sobol(d, rng=0).random_base2(14))
    assert_allclose(spearmanr(X[:, 0], X[:, -1]).statistic, rank, atol=0.002)
    assert_allclose(np.quantile(X[:, -1], [0.1, 0.9]), ndtri([0.1, 0.9]), atol=0.02)
    covariance = inputs.copula.covariance(inputs.laws, np.zeros(d), np.ones(d))
    assert_allclose(covariance, np.cov(X.T), atol=0.01)


@pytest.mark.parametrize("rank", [0.01, 0.6, 0.99])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_transform_inverts_far_in_the_tails_and_its_jacobian_is_the_density(family, rank):
    inputs = linked(family, 5, rank)
    z = np.random.default_rng(0).uniform(-8, 8, (200, 5)) / (2 if family == "student" else 1)
    assert_allclose(inputs.to_normal(inputs.from_normal(z)), z, atol=1e-5)
    z = z[:20] / 3
    X = inputs.from_normal(z)
    slopes = [
        (inputs.from_normal(z + h) - inputs.from_normal(z - h)) / 2e-4 for h in np.eye(5) * 1e-4
    ]
    expected = np.log(N.pdf(z)).sum(1) - np.log(np.einsum("knk->nk", slopes)).sum(1)
    assert_allclose(inputs.log_density(X), expected, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_joint_tails_match_their_closed_forms(family):
    own, z = part(linked(family)), 9.0
    p, sign = ndtr(-z), 1 if family == "gumbel" else -1

    def both(x):  # the first input lies at x, and the second beyond z
        given = own.to_independent(sign * np.array([[x, z]]))[0, 1]
        return N.pdf(x) * ndtr(-sign * given) / p

    if family == "student":
        r = own.linear[0, 1]
        expected = 2 * stdtr(5, -np.sqrt(5 * (1 - r) / (1 + r)))
    else:
        theta = own.theta
        limits = {"clayton": 2 ** (-1 / theta), "gumbel": 2 - 2 ** (1 / theta)}
        expected = limits.get(family, p * theta / -np.expm1(-theta))
    assert quad(both, z, z + 4, epsabs=0)[0] == pytest.approx(expected, rel=1e-5, abs=0)


def test_shapley_effects_of_an_input_that_acts_only_through_its_partner():
    inputs = linked("clayton")
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    weights = weights / weights.sum()
    grid = np.dstack(np.meshgrid(z, z, indexing="ij")).reshape(-1, 2)
    explained = weights @ (inputs.from_normal(grid)[:, 1].reshape(40, 40) @ weights) ** 2
    effects = suq.shapley_effects(lambda X: X[:, 1], inputs, n_samples=4096, random_state=0)
    assert effects.to_frame().iloc[0, 0] == pytest.approx(explained / 2, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"copula": "vine"}, "copula"),
        ({"copula": "clayton", "correlation": None}, "needs the inputs that it joins"),
        ({"copula": "gumbel", "correlation": {("a", "b"): -0.5}}, "negative"),
        ({"copula": "frank", "correlation": {("a", "b"): 0.5, ("b", "c"): 0.5}}, "one parameter"),
        ({"degrees_of_freedom": 3}, "only to"),
        ({"copula": "student", "degrees_of_freedom": 0}, "from 1 to"),
    ],
)
def test_bad_copulas(options, message):
    with pytest.raises(ValueError, match=message):
        suq.Inputs(dict.fromkeys("abc", N), **{"correlation": {("a", "b"): 0.5}} | options)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_density_along_one_input_is_the_density(family):
    laws = dict.fromkeys("abcde", N)
    ranks = {("b", "c"): 0.5, ("b", "d"): 0.5, ("c", "d"): 0.5}
    copula, rng = suq.Inputs(laws, ranks, copula=family).copula, np.random.default_rng(0)
    scores, z = rng.uniform(-9, 9, (50, 5)), rng.uniform(-9, 9, 50)
    for j in range(5):
        moved = np.where(np.arange(5) == j, z[:, None], scores)
        assert_allclose(copula.log_density_along(scores, j)(z), copula.log_density(moved))
