"""Gaussian mixtures with full covariances, as proposals and as the posterior's smooth form."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from ...core.arrays import Array


@dataclass(frozen=True)
class NormalMixture:
    """`shares` `(k,)`, `means` `(k, d)`, and the covariances' Cholesky factors `(k, d, d)`."""

    shares: Array
    means: Array
    roots: Array

    @staticmethod
    def fitted(points: Array, size: int, rng: np.random.Generator) -> "NormalMixture":
        """By expectation-maximisation, less the parts that hold too few points for a covariance."""
        (n, d), centre = points.shape, points.mean(0)
        spread = np.atleast_2d(np.cov(points.T, bias=True))
        root = np.linalg.cholesky(spread + (1e-14 * spread.trace() + 1e-24) * np.eye(d))
        if size == 1:
            return NormalMixture(np.ones(1), centre[None], root[None])
        seed = int(rng.integers(2**31))
        fit = GaussianMixture(size, reg_covar=1e-9, max_iter=30, tol=3e-3, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit.fit(np.linalg.solve(root, (points - centre).T).T)
        kept = fit.weights_ * n > d + 1
        return NormalMixture(
            fit.weights_[kept] / fit.weights_[kept].sum(),
            centre + fit.means_[kept] @ root.T,
            root @ np.linalg.cholesky(fit.covariances_[kept]),
        )

    @staticmethod
    def joined(*pairs: "tuple[float, NormalMixture]") -> "NormalMixture":
        """Mixtures in these proportions."""
        shares = np.concatenate([share * each.shares for share, each in pairs])
        means, roots = zip(*((each.means, each.roots) for _, each in pairs))
        return NormalMixture(shares / shares.sum(), np.concatenate(means), np.concatenate(roots))

    def widened(self, factor: float) -> "NormalMixture":
        return NormalMixture(self.shares, self.means, factor * self.roots)

    @property
    def covariances(self) -> Array:
        return np.asarray(self.roots @ self.roots.swapaxes(1, 2))

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.roots).swapaxes(1, 2).copy()

    @property
    @np.errstate(divide="ignore")  # a part may have lost all its share
    def log_heights(self) -> Array:
        """`(k,)`: each part's share times its density at its mean."""
        widths = np.sqrt(2 * np.pi) * np.einsum("kii->ki", self.roots)
        return np.asarray(np.log(self.shares) - np.log(widths).sum(1))

    def whitened(self, points: Array) -> Array:
        """`(k, rows, d)`: the points as standard normal scores of each part."""
        return np.asarray((points - self.means[:, None]) @ self._inverses)

    def log_parts(self, points: Array) -> Array:
        """`(k, rows)`: each part's share times its density."""
        white = self.whitened(points)
        return np.asarray(self.log_heights[:, None] - np.einsum("kij,kij->ki", white, white) / 2)

    def log_density(self, points: Array) -> Array:
        blocks = np.array_split(points, len(points) // 4096 + 1)
        return np.concatenate([logsumexp(self.log_parts(block), axis=0) for block in blocks])

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        parts = zip(rng.multinomial(n, self.shares), self.means, self.roots)
        return np.vstack([m + rng.standard_normal((k, len(m))) @ root.T for k, m, root in parts])
