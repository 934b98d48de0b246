"""What one output's residuals may be: noise alone, correlated noise, or noise and a discrepancy.

The discrepancy is a Gaussian process over the output's coordinates and the conditions (Kennedy and
O'Hagan 2001). Its kernel, length and size, and the size of unknown noise, lie on a grid of
hypotheses. The likelihood sums over them, so each has the weight of its evidence.

The inputs take up much of a discrepancy's constant and linear parts, so the residuals show only the
rest, and the prior decides how much lies unseen. It therefore has a trend and favours long lengths.
"""

from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from ....core.arrays import Array
from ....inputs.random_field import KERNELS
from ..data.observations import Group

# Prior odds against noise alone; benchmarks/calibration.py shows what they cost a sound study.
DISCREPANT, _CORRELATED = 0.8, 0.1
_TREND = 1.5  # the standard deviation of the trend's coefficients, over that of the rest
_SHORT = 0.1  # a length's prior weight is itself plus this: about uniform, as the grid is geometric
_LENGTHS = {
    "exponential": (1e-3, 0.03, 0.2),
    "matern52": (0.04, 0.1, 0.25, 0.6, 1.5),
}  # of the range
_SHARED = 0.15  # scales the conditions, for a discrepancy that is nearly the same under all
_SEPARATE = 1e4  # scales them for noise, which is new in each test
STEP, _STEP_IF_LEARNED = 1.7, 2.4  # between sizes
_MOST_OVER_LEARNED = 200  # a discrepancy's size over that of unknown noise
_WHITE = (0.02, 0.4)  # the shares of correlated noise that are independent
_TELLING = 20.0  # the Kullback-Leibler divergence from plain noise at which a pattern shows
_THINNED = 3
_NOISE_NODES = np.linspace(-4, 4, 17)


@dataclass(frozen=True)
class DiscrepancyKernel:
    """Distances count in the observations' range, those between conditions `across` times.

    With a `trend`, a constant and slopes are added, as in universal kriging. The variance is
    1 on average over the sites.
    """

    name: str
    length: float
    across: float = 1.0
    white: float = 0.0
    trend: float = 0.0

    def __call__(self, group: Group, others: Array | None = None) -> Array:
        """The covariances of `others`, by default the group's own sites, with its sites."""
        own = self._scaled(group, group.coordinates)
        at = own if others is None else self._scaled(group, others)
        matrix = KERNELS[self.name](cdist(at, own) / self.length)
        if self.trend:
            seen = (abs(at[:, ~group.varying]) < 1).all(1, keepdims=True)
            matrix += (seen * self._terms(group, at)) @ self._terms(group, own).T
            matrix /= 1 + (self._terms(group, own) ** 2).sum(1).mean()
        return (1 - self.white) * matrix + self.white * np.eye(*matrix.shape)

    def diagonal(self, group: Group, others: Array) -> Array:
        """The variances at `others`. With a trend they grow beyond the sites."""
        there, here = (
            1 + (self._terms(group, self._scaled(group, each)) ** 2).sum(1)
            for each in (others, group.coordinates)
        )
        return np.asarray(there / here.mean())

    def _scaled(self, group: Group, at: Array) -> Array:
        own = group.coordinates
        # A single value says nothing of any other.
        span = np.where(group.varying, np.ptp(own, axis=0), 1e-6 * abs(own[0]) + 1e-30)
        across = np.where(np.arange(own.shape[1]) >= group.axes, self.across, 1)
        return np.asarray((at - (own.min(0) + own.max(0)) / 2) * across / span)

    def _terms(self, group: Group, scaled: Array) -> Array:
        """The trend's regressors: 1, and each coordinate from -1 to 1."""
        return np.asarray(self.trend * np.c_[np.ones(len(scaled)), 2 * scaled[:, group.varying]])


def reference(group: Group) -> Array:
    """A correlation matrix whose eigenvectors are close to those of every kernel here."""
    parts = product((("matern52", 0.6, 0.5), ("exponential", 0.3, 5e-4)), (1, _SHARED))
    return np.asarray(
        sum(w * DiscrepancyKernel(name, length, a)(group) for (name, length, w), a in parts)
    )


def visibility(excess: Array) -> Array:
    """From 0 to 1, for the `(hypotheses, modes)` variances that the residuals have beyond 1."""
    divergence = (excess - np.log1p(excess)).sum(1) / 2
    return np.asarray(-np.expm1(-divergence.clip(0) / _TELLING))


@dataclass(frozen=True)
class Hypotheses:
    """For each: its prior probability, the factor on the `noise`, the discrepancy's `size`, and
    which of the `kernels` it has. With a size of 0 the kernel is the noise's; -1 is none."""

    kernels: list[DiscrepancyKernel]
    prior: Array
    noise: Array
    size: Array
    kernel: Array

    @staticmethod
    def of(
        group: Group, std: float, scale: float, stated: float | None, log_std: float, first: bool
    ) -> "Hypotheses":
        """`std` is that of a site's noise, and `log_std` that of its logarithm if it is learned.
        No discrepancy is much larger than the `scale` on which the model varies. The `first`
        pilot needs only some of the kernels if the noise is learned."""
        n = group.places
        both = group.axes and group.varying[group.axes :].any()
        kernels = [
            DiscrepancyKernel(name, length, across)
            for name, lengths in _LENGTHS.items()
            for length, across in product(lengths, (1.0, _SHARED) if both else (1.0,))
        ]
        thinned = _THINNED if first and group.learned else 1
        kernels, rows = kernels[::thinned], [(1.0, 0.0, -1)]
        if stated:
            kernels = [each for each in kernels if each.length >= 0.1]
            rows = [(1 / len(kernels), stated, k) for k in range(len(kernels))]
        elif stated is None and group.patterned:
            step = _STEP_IF_LEARNED if group.learned else STEP
            most = _MOST_OVER_LEARNED if group.learned else max(scale / std, 8)
            sizes = std * np.exp(np.arange(np.log(2 / np.sqrt(n)), np.log(most), np.log(step)))
            kernels = [replace(each, trend=_TREND * (each.length >= _SHORT)) for each in kernels]
            shares = np.array([each.length + _SHORT for each in kernels])
            shares *= DISCREPANT / len(sizes) / shares.sum()
            rows += [(share, size, k) for size in sizes for k, share in enumerate(shares)]
            if group.independent:
                lengths = 0.6 / 2.2 ** np.arange(np.log(n) / np.log(2.2), step=thinned)
                for length, white in product(lengths, _WHITE):
                    rows.append((_CORRELATED / len(lengths) / len(_WHITE), 0.0, len(kernels)))
                    kernels.append(
                        DiscrepancyKernel("exponential", length, _SEPARATE if both else 1, white)
                    )
        prior, size, kernel = np.transpose(rows)
        noise = np.exp(log_std * _NOISE_NODES) if group.learned else np.ones(1)
        h, noise = np.tile(np.arange(len(rows)), len(noise)), noise.repeat(len(rows))
        size = size[h] * (1 if stated else noise)
        return Hypotheses(kernels, prior[h], noise, size, kernel[h].astype(int))

    @property
    def correlated(self) -> Array:
        return np.asarray((self.kernel >= 0) & (self.size == 0))

    def take(self, rows: Array) -> "Hypotheses":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)[1:]})

    def covariance(self, h: int, group: Group, noise: Array) -> Array:
        """Of the sites under the h-th hypothesis, where the stated `noise` has this one."""
        if self.kernel[h] < 0:
            return np.asarray(self.noise[h] ** 2 * noise)
        kernel, stds = self.kernels[self.kernel[h]](group), np.sqrt(noise.diagonal())
        noise = noise if self.size[h] else kernel * np.outer(stds, stds)
        return np.asarray(self.noise[h] ** 2 * noise + self.size[h] ** 2 * kernel)

    def variances(self, group: Group, basis: Array, stds: Array) -> Array:
        """`(hypotheses, modes)` along a `basis` in which noise of the sites' `stds` is white."""
        spectra = np.ones((len(self.kernels) + 1, basis.shape[1]))
        for k, kernel in enumerate(self.kernels):
            if k in self.kernel:
                own = basis * stds[:, None] if kernel.white else basis
                spectra[k] = (own * (kernel(group) @ own)).sum(0)
                spectra[k] /= (own**2).sum(0) if kernel.white else 1
        spectra = spectra[self.kernel]
        noise = np.where(self.correlated[:, None], spectra, 1) * self.noise[:, None] ** 2
        return np.asarray(noise + self.size[:, None] ** 2 * spectra)

    def testable(self, variances: Array, free: Array, misfit: float, learned: bool) -> "Hypotheses":
        """With a non-local prior: a pattern counts as far as the residuals could show it.

        `free` is the share of each mode that no change of the inputs can take up. A pattern that
        the inputs take up whole is never refuted, and would widen every sound study.

        `misfit` is the least χ². Where it is small, noise that is merely smaller than stated
        explains it as well as correlated noise does, and takes its Bayes factor from the latter.
        """
        excess = free * (variances / self.noise[:, None] ** 2 - 1)
        prior = self.prior * np.where(self.kernel < 0, 1, visibility(excess))
        if not learned and (n := free.sum()) > 1:
            ratio = np.clip(misfit / n, 1e-8, 1)
            evidence = n / 2 * (ratio - 1 - np.log(ratio)) - np.log(2 * np.sqrt(n))
            prior = prior * np.exp(-np.logaddexp(0, evidence) * self.correlated)
        return replace(self, prior=prior)
