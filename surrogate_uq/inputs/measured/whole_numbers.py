"""Whether whole numbers are counts, or continuous values that were rounded."""

import numpy as np
from scipy.special import expit, logsumexp, ndtr
from scipy.stats import norm, skew

from ...core.arrays import Array
from ...core.estimate import Z95

_RISK = 0.02  # the chance of a missed interval that a wrong reading may add


class AmbiguousCountsError(ValueError):
    """Whole numbers may be counts or rounded values, and it matters which."""


def are_counts(values: Array) -> bool:
    """The likelier reading of whole `values` with repeats; an error where the doubt matters."""
    if values.min() < 0 or values.max() >= 2**53 or np.gcd.reduce(values.astype(np.int64)) > 1:
        return False
    if values.max() == 1:
        return True
    chance = _chance_of_counts(values)
    # At the median the readings' CDFs differ by half of one value's probability, 0.2 / std. That
    # is `bias` times the standard error 0.5 / sqrt(n).
    bias = 0.4 * np.sqrt(len(values)) / values.std(ddof=1)
    missed = ndtr(bias - Z95) + ndtr(-bias - Z95) - 0.05
    if min(chance, 1 - chance) * missed > _RISK:
        raise AmbiguousCountsError(
            f"These whole numbers from {values.min():g} to {values.max():g} may be counts, or "
            "measurements rounded to the nearest 1, and probabilities differ between the two. "
            "Give integer=True for counts, or integer=False for rounded values."
        )
    return chance > 0.5


def _chance_of_counts(values: Array) -> float:
    """By Bayes' rule from even odds, with normal priors on the logarithms of mean and variance.

    Counts are small, and their variance is tied to their mean: equal to it (Poisson), greater
    (negative binomial) or less (binomial). A measured quantity scatters by a few percent
    of its mean, and its gauge is chosen to resolve that in a few steps.
    """
    mean, variance = np.log(values.mean()), np.log(values.var(ddof=1))
    noise = np.sqrt(2 / (len(values) - 1))  # of the logarithm of a sample's variance
    ratio = variance - mean
    # A binomial's ratio is log(1 - p). A uniform p gives the density e^ratio, before the noise.
    binomial = ratio + noise**2 / 2 + norm.logcdf(-ratio / noise - noise)
    dispersion = [*norm.logpdf(ratio, [0, 1], np.hypot(noise, [0, 1])), binomial]
    counts = norm.logpdf(mean, np.log(5), 1.5) + logsumexp(dispersion, b=[0.6, 0.3, 0.1])
    rounded = norm.logpdf(variance / 2 - mean, np.log(0.05), 1)
    rounded += norm.logpdf(variance, np.log(3**2), 2.5)
    # All three kinds of counts have the skewness (2 variance / mean - 1) / std.
    expected = (2 * np.exp(variance - mean) - 1) / np.exp(variance / 2)
    error = np.sqrt(6 / len(values)) * (1 + expected**2)
    counts += norm.logpdf(skew(values), expected, np.hypot(error, 0.1))
    rounded += norm.logpdf(skew(values), 0, np.hypot(error, 0.5))
    return float(expit(counts - rounded))
