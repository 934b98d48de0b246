"""The posterior of a few parameters, by adaptive importance sampling (Cappé and others 2008)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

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

    `next_round(size)` samples again, from a proposal that is fitted to these.
    """

    parameters: Array
    weights: Array
    evidence: float
    next_round: Callable[[int], "ParameterPosterior"]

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


def adapt_proposal(log_likelihood: Callable[[Array], Array], prior: Array) -> ParameterPosterior:
    """Small rounds, until the proposal covers the posterior.

    The priors are independent and normal, with the standard deviations `prior`.
    """

    def sample(centre: Array, root: Array, size: int) -> ParameterPosterior:
        """One round, from the proposal with this mean and Cholesky factor."""
        points, log_density = _proposal(size, len(prior))
        drawn = centre + points @ root.T
        logs = log_likelihood(drawn) - log_density - ((drawn / prior) ** 2).sum(1) / 2
        logs += np.log(np.diag(root) / prior / np.sqrt(2 * np.pi)).sum()
        if np.isinf(logs).all():
            wider = partial(sample, centre, 2 * root)
            return ParameterPosterior(drawn, np.full(size, 1 / size), -np.inf, wider)
        # Uneven weights are tempered, so that the next proposal does not collapse on a few points.
        even, evidence = tempered(logs, size / 10), float(logsumexp(logs) - np.log(size))
        offsets = drawn - (centre := even @ drawn)
        root = np.linalg.cholesky(offsets.T * even @ offsets + 0.02 * root @ root.T)
        return ParameterPosterior(drawn, softmax(logs), evidence, partial(sample, centre, root))

    found = sample(0 * prior, np.diag(np.where(prior > 1, 0.4, prior)), _PILOT)
    for k in range(_ROUNDS - 1):
        if found.evidence > -np.inf and effective_size(found.weights) > _PILOT / (3 + k):
            break
        found = found.next_round(_PILOT)
    return found
