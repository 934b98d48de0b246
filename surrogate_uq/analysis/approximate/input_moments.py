"""The moments of the inputs themselves, which every rule must reproduce."""

from itertools import product

import numpy as np
from scipy.special import ndtri, roots_hermitenorm
from scipy.stats import qmc

from ...core.arrays import Array
from ...inputs.joint import Inputs
from ...inputs.law import EDGE, Law

_TERMS = 400


def measure(law: Law) -> tuple[Array, Array]:
    """Points and weights that integrate against a law; for a discrete one, its very atoms."""
    x, weights = law.nodes
    if law.discrete:
        x = np.unique(x)
        weights = np.diff(np.r_[0, law.cdf(x[:-1]), 1])
    return x[weights > 0], weights[weights > 0]


def mean_and_covariance(inputs: Inputs) -> tuple[Array, Array]:
    """The covariance is Pearson's, which for other laws than normal is not the copula's."""
    if inputs.joint is not None:
        return _of_joint(inputs)
    mean, std = np.array([_mean_and_std(*pair) for pair in zip(inputs.names, inputs.laws)]).T
    correlation = np.eye(len(inputs))
    if inputs.factor is not None:
        # Mehler's formula: with Hermite coefficients c, the covariance is Σ ρᵏ c_k c'_k.
        rho = inputs.factor @ inputs.factor.T
        linked = np.flatnonzero((np.count_nonzero(rho, axis=0) > 1) & (std > 0))
        z, block = np.linspace(-9, 9, 18_001), np.ix_(linked, linked)
        root = np.exp(-(z**2) / 4) / np.sqrt(np.exp(-(z**2) / 2).sum())
        values = np.array([(inputs.laws[j].from_normal(z) - mean[j]) / std[j] for j in linked])
        values, before, hermite = values.reshape(-1, len(z)) * root, 0 * z, root
        correlation[block] = 0
        for k in range(1, _TERMS):
            before, hermite = hermite, (z * hermite - np.sqrt(k - 1) * before) / np.sqrt(k)
            correlation[block] += rho[block] ** k * np.outer(*[values @ hermite] * 2)
        np.fill_diagonal(correlation, 1.0)
    return mean, correlation * np.outer(std, std)


def _mean_and_std(name: str, law: Law) -> tuple[float, float]:
    if not np.isfinite(law.std()):
        raise ValueError(
            f"Input {name!r} has no finite variance, so moments cannot be propagated. Truncate its "
            "law, or take quantiles from propagate."
        )
    if not law.discrete:
        return law.mean(), law.std()
    x, weights = measure(law)
    mean = x[0] + weights @ (x - x[0])
    return float(mean), float(np.sqrt(weights @ (x - mean) ** 2))


def _of_joint(inputs: Inputs) -> tuple[Array, Array]:
    """For a dependent chaospy law: a dense Gauss rule in its scores, or Sobol points in many."""
    d = len(inputs)
    if (order := min(int(2 ** (16 / d)), 20)) >= 4:
        z, own = roots_hermitenorm(order)
        index = np.array(list(product(range(order), repeat=d)))
        scores, weights = z[index], (own / own.sum())[index].prod(1)
    else:
        scores = ndtri(qmc.Sobol(d, rng=0).random_base2(16).clip(EDGE, 1 - EDGE))
        weights = np.full(len(scores), 1 / len(scores))
    X = inputs.from_normal(scores)
    mean = X[0] + weights @ (X - X[0])
    return mean, (X - mean).T * weights @ (X - mean)
