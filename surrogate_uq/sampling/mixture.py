"""Gaussian mixtures over normal scores: the biasing laws of importance sampling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from ..core.arrays import Array
from .distances import squared_distances
from .resampling import effective_size
from .stream import Stream

_MOST_PARTS = 24
_FITTED_POINTS = 4096


@dataclass(frozen=True)
class Part:
    """A normal law with deviations `spreads` along the rows of `axes`, and `scale` elsewhere."""

    mean: Array
    axes: Array
    spreads: Array
    scale: float = 1.0

    @staticmethod
    def round(mean: Array, scale: float = 1.0) -> "Part":
        return Part(mean, np.empty((0, len(mean))), np.empty(0), scale)

    def place(self, z: Array) -> Array:
        along = (z @ self.axes.T) * (self.spreads - self.scale)
        return np.asarray(self.mean + self.scale * z + along @ self.axes)


@dataclass(frozen=True)
class Mixture:
    """`shares` sum to 1."""

    parts: tuple[Part, ...]
    shares: Array

    @staticmethod
    def wide(d: int, scales: Sequence[float] = (1.0,)) -> "Mixture":
        """The inputs' own law, stretched by each scale in turn."""
        parts = tuple(Part.round(np.zeros(d), scale) for scale in scales)
        return Mixture(parts, np.full(len(parts), 1 / len(parts)))

    @staticmethod
    def join(*pairs: "tuple[float, Mixture | None]") -> "Mixture":
        """Mixtures in these proportions, leaving out any that is None."""
        given = [(share, each) for share, each in pairs if each is not None]
        shares = np.concatenate([share * each.shares for share, each in given])
        return Mixture(tuple(p for _, each in given for p in each.parts), shares / shares.sum())

    def weights(self, scores: Array) -> Array:
        """The standard normal density over this one."""
        means, d = np.array([part.mean for part in self.parts]), scores.shape[1]
        logs = squared_distances(means, scores)
        for row, part, share in zip(logs, self.parts, self.shares):
            along = part.axes @ scores.T - (part.axes @ part.mean)[:, None]
            row[:] = -(row / part.scale**2 + (part.spreads**-2 - part.scale**-2) @ along**2) / 2
            row += np.log(share) - np.log(part.spreads / part.scale).sum() - d * np.log(part.scale)
        most = logs.max(0)  # by hand, since scipy's logsumexp takes several times as long
        return np.asarray(np.exp(-(scores**2).sum(1) / 2 - most) / np.exp(logs - most).sum(0))

    def place(self, unit: Array) -> tuple[Array, Array]:
        """Scores and their weights, from points of a cube with one more column, for the part."""
        owner, scores = np.searchsorted(np.cumsum(self.shares)[:-1], unit[:, 0]), ndtri(unit[:, 1:])
        for k in np.unique(owner):
            scores[owner == k] = self.parts[k].place(scores[owner == k])
        return scores, self.weights(scores)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """`n` scores, and weights with which a sum over them is an expectation."""
        scores, weights = self.place(Stream("sobol", len(self.parts[0].mean) + 1, rng).take(n))
        return scores, weights / n


def fit_mixture(
    scores: Array, weights: Array, rng: np.random.Generator, most: int = _MOST_PARTS
) -> Mixture | None:
    """The cross-entropy step: a mixture that follows weighted points; None if none has weight.

    Each cluster gives a part of its own shape and one of unit covariance, which bounds the weights
    in its tails. Small clusters get more than their share, so that they are measured.
    """
    rows = np.flatnonzero(weights > 0)
    if not len(rows):
        return None
    rows = rng.permutation(rows)[:_FITTED_POINTS]
    points, weights, d = scores[rows], weights[rows] / weights[rows].max(), scores.shape[1]
    while effective_size(weights) < min(len(rows) / 4, 30 + 2 * d):
        weights = weights**0.8  # tempering, until the effective sample size is enough
    weights = weights / weights.sum()
    means = _seeds(points, weights, int(np.clip(effective_size(weights) / (4 + d), 2, most)), rng)
    shares = np.full(len(means), 1 / len(means))
    for _ in range(12):  # expectation-maximisation at unit covariance, where needless parts merge
        owned = softmax(np.log(shares) - squared_distances(points, means) / 2, axis=1)
        owned = owned * weights[:, None]
        owned = owned[:, owned.sum(0) > 1e-5]
        shares = owned.sum(0)
        means = owned.T @ points / shares[:, None]
    groups = _merged(means, owned)
    shares = np.array([group.sum() for group in groups]) ** 0.75
    parts = [part for group in groups for part in _parts(points, group / group.sum())]
    return Mixture(tuple(parts), np.outer(shares / shares.sum(), [0.65, 0.35]).ravel())


def _seeds(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """As in k-means++, leaning further towards remote points."""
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


def _parts(points: Array, weights: Array) -> tuple[Part, Part]:
    """Of a cluster's principal axes only those count that stand out from sampling noise."""
    mean, (size, d) = weights @ points, (effective_size(weights), points.shape[1])
    # James and Stein's shrinkage, which many inputs need.
    mean = mean * max(1 - max(d - 2, 0) / size / max(mean @ mean, 1e-12), 0.5)
    if size < 4 * d + 4:
        return Part.round(mean), Part.round(mean)
    centred = points - mean
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    noise = 1.3 * np.sqrt(d / size)  # the edge of Marchenko and Pastur's law, with a margin
    spreads = np.sqrt(np.maximum(variances, 1e-8))
    clear = abs(spreads - 1) > max(noise, 0.1)
    spreads = np.where(spreads < 1, np.minimum(1.3 * spreads, 1), spreads)
    return Part(mean, axes.T[clear], spreads[clear]), Part.round(mean)
