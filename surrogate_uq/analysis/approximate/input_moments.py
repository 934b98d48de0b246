"""The moments of the inputs themselves, which every rule must reproduce."""

import numpy as np
from scipy.special import ndtri, roots_hermitenorm

from ...core.arrays import Array
from ...inputs.joint import Inputs
from ...inputs.marginal import Marginal
from ...sampling.cube import grid, unit_points


def measure(marginal: Marginal) -> tuple[Array, Array]:
    """Points and weights that integrate against a distribution; if it is discrete, its atoms."""
    x, weights = marginal.nodes
    if marginal.discrete:
        x = np.unique(x)
        weights = np.diff(np.r_[0, marginal.cdf(x[:-1]), 1])
    return x[weights > 0], weights[weights > 0]


def mean_and_covariance(inputs: Inputs) -> tuple[Array, Array]:
    """The covariance is Pearson's, which is the copula's only for normal marginals."""
    if inputs.copula is None:
        return _of_joint(inputs)
    mean, std = np.array([_mean_and_std(*pair) for pair in inputs.items()]).T
    return mean, inputs.copula.covariance(inputs.laws, mean, std)


def _mean_and_std(name: str, marginal: Marginal) -> tuple[float, float]:
    if not np.isfinite(marginal.std()):
        raise ValueError(
            f"Input {name!r} has no finite variance, so moments cannot be propagated. Truncate its "
            "distribution, or take quantiles from propagate."
        )
    if not marginal.discrete:
        return marginal.mean(), marginal.std()
    x, weights = measure(marginal)
    mean = x[0] + weights @ (x - x[0])
    return float(mean), float(np.sqrt(weights @ (x - mean) ** 2))


def _of_joint(inputs: Inputs) -> tuple[Array, Array]:
    """Without a copula: a dense Gauss rule in its scores, or Sobol points in many."""
    d = len(inputs)
    if (order := min(int(2 ** (16 / d)), 20)) >= 4:
        z, own = roots_hermitenorm(order)
        scores, weights = grid([z] * d), grid([own / own.sum()] * d).prod(1)
    else:
        scores = ndtri(unit_points("sobol", 2**16, d, np.random.default_rng(0)))
        weights = np.full(len(scores), 1 / len(scores))
    X = inputs.from_normal(scores)
    mean = X[0] + weights @ (X - X[0])
    return mean, (X - mean).T * weights @ (X - mean)
