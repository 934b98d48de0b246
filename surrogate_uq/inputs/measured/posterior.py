"""The posterior of a few parameters, by adaptive importance sampling (Cappé and others 2008)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtri, softmax

from ...core.arrays import Array
from ...sampling.resampling import effective_size, resample, tempered

_FREEDOM = 5  # of the Student proposal, whose tails must be heavier than the posterior's
_PILOT = 256
_ROUNDS = 40


@dataclass(frozen=True)
class ParameterPosterior:
    """Weighted `parameters` `(k, d)`, and the logarithm of the marginal likelihood.

    `centre` and `root` are the mean and Cholesky factor of the next proposal.
    """

    parameters: Array
    weights: Array
    evidence: float
    centre: Array
    root: Array

    def draw(self, n: int) -> Array:
        """Systematic resampling along the first parameter."""
        order = np.argsort(self.parameters[:, 0])
        return np.asarray(self.parameters[order[resample(self.weights[order], n)]])


@cache
def _proposal(size: int, d: int) -> tuple[Array, Array]:
    """Evenly spread points of a standard Student distribution, and their log densities."""
    unit = stats.qmc.Sobol(d + 1, rng=0).random(size) + 2.0**-31
    points = ndtri(unit[:, :d]) * np.sqrt(_FREEDOM / stats.chi2.ppf(unit[:, d:], _FREEDOM))
    return points, stats.multivariate_t(np.zeros(d), df=_FREEDOM).logpdf(points)


def importance_sample(
    log_likelihood: Callable[[Array], Array], prior: Array, centre: Array, root: Array, size: int
) -> ParameterPosterior:
    """One round, under independent normal priors with the standard deviations `prior`."""
    points, log_density = _proposal(size, len(prior))
    parameters = centre + points @ root.T
    logs = log_likelihood(parameters) - log_density - ((parameters / prior) ** 2).sum(1) / 2
    logs += np.log(np.diag(root) / prior / np.sqrt(2 * np.pi)).sum()
    if np.isinf(logs).all():
        return ParameterPosterior(parameters, np.full(size, 1 / size), -np.inf, centre, 2 * root)
    # Uneven weights are tempered, so that the next proposal does not collapse on a few points.
    weights, even = softmax(logs), tempered(logs, size / 10)
    centre = even @ parameters
    offsets = parameters - centre
    root = np.linalg.cholesky(offsets.T * even @ offsets + 0.02 * root @ root.T)
    return ParameterPosterior(
        parameters, weights, float(logsumexp(logs) - np.log(size)), centre, root
    )


def adapt_proposal(log_likelihood: Callable[[Array], Array], prior: Array) -> ParameterPosterior:
    """Small rounds, until the proposal covers the posterior."""
    centre, root = 0 * prior, np.diag(np.where(prior > 1, 0.4, prior))
    for k in range(_ROUNDS):
        found = importance_sample(log_likelihood, prior, centre, root, _PILOT)
        if found.evidence > -np.inf and effective_size(found.weights) > _PILOT / (3 + k):
            break
        centre, root = found.centre, found.root
    return found
