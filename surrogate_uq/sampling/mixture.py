"""The Gaussian mixture over normal scores, and its fit as an importance density."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, softmax

from ..core.arrays import Array
from .distances import squared_distances
from .resampling import effective_size, tempered
from .stream import Stream

_MOST_PARTS = 24
_FITTED_POINTS = 4096
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class Part:
    """The distribution of mean + root z, for standard normal z.

    `root` is a matrix, or one standard deviation for all directions, which is d times faster.
    """

    mean: Array
    root: Array | float = 1.0

    def place(self, z: Array) -> Array:
        return np.asarray(self.mean + np.dot(z, np.transpose(self.root)))

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.root) if np.ndim(self.root) else np.asarray(1 / self.root)

    def whiten(self, points: Array) -> Array:
        """The z of each point, as columns `(d, rows)`, which is the faster layout for small d."""
        return np.asarray(
            np.dot(self.inverse, np.subtract(points.T, self.mean[:, None], order="C"))
        )

    @cached_property
    def log_peak(self) -> float:
        """The log density at the mean."""
        d, root = len(self.mean), self.root
        log_volume = np.linalg.slogdet(root)[1] if np.ndim(root) else d * np.log(root)
        return float(-log_volume - d * np.log(2 * np.pi) / 2)


@dataclass(frozen=True)
class Mixture:
    """`shares` sum to 1."""

    parts: tuple[Part, ...]
    shares: Array

    @staticmethod
    def of(shares: Array, means: Array, roots: Array) -> "Mixture":
        return Mixture(tuple(map(Part, means, roots)), shares)

    @staticmethod
    def wide(d: int, scales: Sequence[float] = (1.0,)) -> "Mixture":
        """The standard normal distribution, stretched by each scale in turn."""
        parts = tuple(Part(np.zeros(d), scale) for scale in scales)
        return Mixture(parts, np.full(len(parts), 1 / len(parts)))

    @staticmethod
    def join(*pairs: "tuple[float, Mixture | None]") -> "Mixture":
        """Mixtures in these proportions, leaving out any that is None."""
        given = [(share, each) for share, each in pairs if each is not None]
        shares = np.concatenate([share * each.shares for share, each in given])
        return Mixture(tuple(p for _, each in given for p in each.parts), shares / shares.sum())

    def widened(self, factor: float) -> "Mixture":
        return Mixture(tuple(Part(p.mean, factor * p.root) for p in self.parts), self.shares)

    @cached_property
    def means(self) -> Array:
        return np.array([part.mean for part in self.parts])

    @cached_property
    def roots(self) -> Array:
        """`(parts, d, d)`."""
        return np.array([np.dot(part.root, np.eye(len(part.mean))) for part in self.parts])

    @property
    def covariances(self) -> Array:
        return np.asarray(self.roots @ self.roots.swapaxes(1, 2))

    @np.errstate(divide="ignore")  # a share may be 0
    def log_parts(self, points: Array) -> Array:
        """`(parts, rows)`: the logarithm of each part's share times its density."""
        logs = squared_distances(self.means, points)
        for row, part, share in zip(logs, self.parts, np.log(self.shares)):
            if part.inverse.ndim:
                white = part.whiten(points)
                row[:] = np.einsum("ij,ij->j", white, white) / -2
            else:
                row *= part.inverse**2 / -2
            row += share + part.log_peak
        return logs

    def log_density(self, points: Array) -> Array:
        found = []
        for block in np.array_split(points, len(points) * len(self.parts) // _BLOCK_VALUES + 1):
            logs = self.log_parts(block)
            most = logs.max(0)  # by hand, since scipy's logsumexp takes several times as long
            found.append(most + np.log(np.exp(logs - most).sum(0)))
        return np.concatenate(found)

    def log_weights(self, scores: Array) -> Array:
        """The logarithm of the standard normal density over this one."""
        squares, d = np.einsum("ij,ij->i", scores, scores), scores.shape[1]
        return np.asarray(-(squares + d * np.log(2 * np.pi)) / 2 - self.log_density(scores))

    def weights(self, scores: Array) -> Array:
        return np.exp(self.log_weights(scores))

    def _points(self, unit: Array) -> Array:
        owner, scores = np.searchsorted(np.cumsum(self.shares)[:-1], unit[:, 0]), ndtri(unit[:, 1:])
        for k in np.unique(owner):
            rows = np.flatnonzero(owner == k)
            scores[rows] = self.parts[k].place(scores[rows])
        return np.asarray(scores)

    def place(self, unit: Array) -> tuple[Array, Array]:
        """Scores and their weights, from points of a cube with one more column, for the part."""
        return (scores := self._points(unit)), self.weights(scores)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._points(Stream("sobol", self.means.shape[1] + 1, rng).take(n))

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """`n` scores, and weights with which a sum over them is a standard normal expectation."""
        return (scores := self.sample(n, rng)), self.weights(scores) / n


def fit_mixture(
    scores: Array, weights: Array, rng: np.random.Generator, most: int = _MOST_PARTS
) -> Mixture | None:
    """The cross-entropy step: a mixture that follows weighted points; None if none has weight.

    A cluster's share is its weight to the power 3/4, so that small clusters are sampled too.
    """
    rows = np.flatnonzero(weights > 0)
    if not len(rows):
        return None
    rows = rng.permutation(rows)[:_FITTED_POINTS]
    points, d = scores[rows], scores.shape[1]
    weights = tempered(np.log(weights[rows]), min(len(rows) / 4, 30 + 2 * d))
    means = _seeds(points, weights, int(np.clip(effective_size(weights) / (4 + d), 2, most)), rng)
    shares = np.full(len(means), 1 / len(means))
    for _ in range(12):  # expectation-maximisation at unit covariance, where needless parts merge
        owned = softmax(np.log(shares) - squared_distances(points, means) / 2, axis=1)
        owned = owned * weights[:, None]
        owned = owned[:, owned.sum(0) > 1e-5]
        shares = owned.sum(0)
        means = owned.T @ points / shares[:, None]
    groups = _merged(means, owned)
    return Mixture.join(*((own.sum() ** 0.75, _fit_cluster(points, own)) for own in groups))


def _seeds(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """As in k-means++, but with chances of √weight × distance⁶, to catch small remote clusters."""
    seeds: list[Array] = []
    gaps, chances = np.full(len(points), np.inf), weights
    while len(seeds) < k and chances.any():
        seeds.append(points[rng.choice(len(points), p=chances / chances.sum())])
        gaps = np.minimum(gaps, ((points - seeds[-1]) ** 2).sum(1))
        chances = np.sqrt(weights) * gaps**3
    return np.array(seeds)


def _merged(means: Array, owned: Array) -> list[Array]:
    """Each cluster's weights on the points, with clusters that nearly coincide joined."""
    first = (squared_distances(means, means) < 0.5**2).argmax(1)
    return [owned[:, first == k].sum(1) for k in np.unique(first)]


def _fit_cluster(points: Array, weights: Array) -> Mixture:
    """A part of unit covariance, which bounds the weights, and one of the cluster's own shape.

    Of the principal axes only those count that stand out from sampling noise.
    """
    weights = weights / weights.sum()
    mean, size, d = weights @ points, effective_size(weights), points.shape[1]
    # James-Stein shrinkage: the noise in the mean adds about d / size to its squared norm.
    mean = mean * max(1 - max(d - 2, 0) / size / max(mean @ mean, 1e-12), 0.5)
    if size < 4 * d + 4:
        return Mixture((Part(mean),), np.ones(1))
    centred = points - mean
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    noise = 1.3 * np.sqrt(d / size)  # the edge of the Marchenko-Pastur distribution, and a margin
    spreads = np.sqrt(np.maximum(variances, 1e-8))
    clear = abs(spreads - 1) > max(noise, 0.1)
    spreads = np.where(spreads < 1, np.minimum(1.3 * spreads, 1), spreads)
    root = (axes * np.where(clear, spreads, 1)) @ axes.T if clear.any() else 1.0
    return Mixture((Part(mean, root), Part(mean)), np.array([0.65, 0.35]))
