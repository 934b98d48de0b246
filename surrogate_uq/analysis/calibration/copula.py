"""The marginals and the copula of a Gaussian mixture."""

from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import qmc

from ...core.arrays import Array
from ...inputs.copula import Copula, Rosenblatt
from ...inputs.measured.cells import score
from ...sampling.mixture import Mixture

_BLOCK_VALUES = 2**21


def marginal_table(mixture: Mixture, j: int) -> tuple[Array, Array]:
    """Rising knots of one coordinate, and their rising normal scores."""
    means, stds = mixture.means[:, j, None], np.sqrt(mixture.covariances[:, j, j, None])
    knots = np.unique(means + stds * np.linspace(-9, 9, max(2000 // len(means), 120)))
    scores = _score(mixture.shares[:, None], (knots - means) / stds)
    # The CDF is flat between separate modes, and could not be inverted there.
    rises = np.diff(np.maximum.accumulate(scores), prepend=-np.inf) > 1e-13
    return knots[rises], scores[rises]


def _score(shares: Array, standard: Array) -> Array:
    """The normal score of a point that has these `standard` scores `(k, rows)` in the parts."""
    tails = ndtr(-abs(standard))
    below = np.where(standard < 0, tails, 1 - tails)
    above = np.where(standard < 0, 1 - tails, tails)
    return score((shares * below).sum(0), (shares * above).sum(0))


def _quantile(shares: Array, means: Array, stds: Array, scores: Array) -> Array:
    """The inverse of `_score`. It lies between the parts' own quantiles."""

    def gap(x: Array, rows: Array) -> Array:
        return np.asarray(
            _score(shares[:, rows], (x - means[:, rows]) / stds[:, rows]) - scores[rows]
        )

    ends = means + stds * scores
    bracket = (ends - 1e-3 * stds).min(0), (ends + 1e-3 * stds).max(0)
    found = find_root(gap, bracket, args=(np.arange(len(scores)),), tolerances={"fatol": 1e-7})
    return np.asarray(found.x)


class MixtureCopula(Rosenblatt):
    """Given some coordinates, the next is again a mixture, whose CDF gives its score."""

    name = "a Gaussian mixture"

    def __init__(self, mixture: Mixture) -> None:
        super().__init__(d := mixture.means.shape[1])
        self.mixture, self._tables = mixture, [marginal_table(mixture, j) for j in range(d)]

    @cached_property
    def ranks(self) -> Array:  # type: ignore[override]
        unit = qmc.Sobol(len(self.pairs), rng=0).random(4096).clip(1e-12)
        return np.corrcoef(ndtr(self.to_marginal(ndtri(unit))).T)

    def take(self, columns: Array) -> Copula:
        roots = np.linalg.cholesky(self.mixture.covariances[:, columns[:, None], columns])
        return MixtureCopula(Mixture.of(self.mixture.shares, self.mixture.means[:, columns], roots))

    def to_marginal(self, independent: Array, order: Array | None = None) -> Array:
        points = self._conditioned(independent.clip(-30, 30), order, inverse=True)
        return self._interpolated(points, order, 1)

    def to_independent(self, marginal: Array, order: Array | None = None) -> Array:
        return self._conditioned(self._interpolated(marginal, order, -1), order, inverse=False)

    def log_density(self, marginal: Array) -> Array:
        points = self._interpolated(marginal, None, -1)
        total, stds = self.mixture.log_density(points), np.linalg.norm(self.mixture.roots, axis=2)
        for x, means, std in zip(points.T, self.mixture.means.T, stds.T):
            alone = Mixture.of(self.mixture.shares, means[:, None], std[:, None, None])
            total -= alone.log_density(x[:, None])
        return total

    def _interpolated(self, values: Array, order: Array | None, way: int) -> Array:
        """Through the marginals' tables: from points to scores, or for -1 back."""
        read = np.empty(values.shape)
        for j, table in enumerate(self._tables):
            own = np.s_[:, j] if order is None else order == j
            source, target = table[::way]
            read[own] = np.interp(values[own], source, target)
        return read

    def _conditioned(self, given: Array, order: Array | None, *, inverse: bool) -> Array:
        """The Rosenblatt transform of the mixture's points to normal scores, or its `inverse`."""
        mixture, found = self.mixture, np.empty(given.shape)
        size = max(_BLOCK_VALUES // mixture.roots.size, 4096 if order is None else 1)
        for rows in (slice(k, k + size) for k in range(0, len(given), size)):
            means, roots = mixture.means[:, None], mixture.roots[:, None]
            if order is not None:
                own = order[rows]
                means = mixture.means[:, own]
                roots = np.linalg.cholesky(mixture.covariances[:, own[:, :, None], own[:, None]])
            white = np.zeros((len(mixture.shares), *given[rows].shape))
            logs = np.log(mixture.shares)[:, None] + white[..., 0]
            for j, column in enumerate(given[rows].T):
                centres = means[..., j] + np.einsum("kni,kni->kn", roots[:, :, j], white)
                stds, shares = np.broadcast_to(roots[..., j, j], logs.shape), softmax(logs, axis=0)
                x = _quantile(shares, centres, stds, column) if inverse else column
                white[..., j] = standard = (x - centres) / stds
                found[rows, j] = x if inverse else _score(shares, standard)
                logs -= standard**2 / 2 + np.log(stds)
        return found
