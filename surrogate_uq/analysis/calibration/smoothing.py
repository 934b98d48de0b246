"""A Gaussian mixture that follows the posterior's density far into its tails.

A sample says nothing of events rarer than one draw, and a mixture fitted to it has tails of its own
making. But the density is known at any point. So the mixture is fitted to the density's logarithm
on points that reach six standard deviations out, and is then checked against it on fresh ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from ...core.arrays import Array
from .mixture import NormalMixture

_LEVELS = 10.0 ** -np.arange(1, 7)  # the probabilities down to which the tails are checked
_SIZES = (1, 4, 12, 32)
_MOST_VALUES = 130  # parts times inputs, which the time is proportional to
_POINTS = 4096
_ROUNDS = 3
_DIRECTIONS = 12
# Relative errors: at which the search stops, and up to which a tail counts as right. From 1e-3 on,
# the latter is less than a sample's.
_GOOD, _USABLE = 0.1, 0.25


@dataclass(frozen=True)
class Smooth:
    """`error` is the largest relative error found in a probability of at least `rarest`."""

    mixture: NormalMixture
    rarest: float
    error: float


def smooth(
    log_density: Callable[[Array], Array], draws: Array, rng: np.random.Generator
) -> Smooth | None:
    """From `draws` of an unnormalised density. None where no mixture does better than they do."""
    known, d, found = log_density(draws), draws.shape[1], []
    if not np.isfinite(known).all():
        return None
    for size in (k for k in _SIZES if k == 1 or k * d <= _MOST_VALUES):
        if (mixture := _fitted(log_density, draws, known, size, rng)) is None:
            continue
        errors = _tail_errors(mixture, log_density, draws, rng)
        if (last := np.count_nonzero(errors < _USABLE) - 1) >= 2 and errors[0] < _GOOD / 2:
            found.append(Smooth(mixture, float(_LEVELS[last]), float(errors[last])))
        if errors[-1] < _GOOD / 2 or (errors[-1] < _GOOD and size > _SIZES[1]):
            break
    return min(found, key=lambda each: (each.rarest, each.error), default=None)


def _fitted(
    log_density: Callable[[Array], Array],
    draws: Array,
    known: Array,
    size: int,
    rng: np.random.Generator,
) -> NormalMixture | None:
    """Each round adds points from the last fit's tails. None once it misses the draws' density."""
    mixture, points, values = NormalMixture.fitted(draws, size, rng), draws, known
    for _ in range(_ROUNDS):
        more = _reaching(mixture).draw(_POINTS, rng)
        points, values = np.r_[points, more], np.r_[values, log_density(more)]
        mixture = _regressed(mixture, points, values, known)
        errors = mixture.log_density(draws) - known
        if not np.mean(abs(errors - np.median(errors))) < _GOOD:
            return None
    return mixture


def _reaching(mixture: NormalMixture) -> NormalMixture:
    """Widened, so that squared distances grow by 8 and by 24, as at 3 and 5 standard deviations."""
    factors = np.sqrt(1 + np.array([0, 8, 24]) / mixture.means.shape[1])
    return NormalMixture.joined(*((1, mixture.widened(factor)) for factor in factors))


def _regressed(start: NormalMixture, points: Array, values: Array, known: Array) -> NormalMixture:
    """Robust least squares of the log density, whose values at its own draws are `known`.

    Part k is exp(h - |A w - b|² / 2) in its starting scores w, with A lower triangular. Both sides
    are floored at a density too low to matter.
    """
    white, (k, d) = start.whitened(points), start.means.shape
    level = np.median(known - start.log_density(points[: len(known)]))
    floor = np.quantile(known, 0.01) - level + np.log(_LEVELS[-1])
    target, lower = np.logaddexp(values - level, floor), np.tri(d)
    weights = np.where(np.arange(len(points)) < len(known), 3.0, 1.0)

    def unpacked(x: Array) -> tuple[Array, Array, Array]:
        h, b, A = np.split(x, [k, k + k * d])
        return h, b.reshape(k, 1, d), A.reshape(k, d, d) * lower

    def loss(x: Array) -> tuple[float, Array]:
        h, b, A = unpacked(x)
        u = white @ A.swapaxes(1, 2).copy() - b
        logs = h[:, None] - np.einsum("kij,kij->ki", u, u) / 2
        peak = np.maximum(logs.max(0), floor)
        parts = np.exp(np.maximum(logs - peak, -60))
        total = parts.sum(0) + np.exp(floor - peak)
        error = peak + np.log(total) - target
        huber = np.hypot(error, 0.3)
        pull = parts * (weights * error / huber / total)
        u *= pull[..., None]
        slopes = pull.sum(1), np.ones(len(points)) @ u, -(u.swapaxes(1, 2) @ white) * lower
        return float(weights @ (huber - 0.3)), np.concatenate([each.ravel() for each in slopes])

    x = np.r_[start.log_heights, np.zeros(k * d), np.tile(np.eye(d).ravel(), k)]
    h, b, A = unpacked(
        minimize(loss, x, jac=True, method="L-BFGS-B", options={"maxfun": 100, "ftol": 1e-5}).x
    )
    roots = start.roots @ np.linalg.inv(A)
    means = start.means + (roots @ b.swapaxes(1, 2))[..., 0]
    diagonal = np.einsum("kii->ki", roots)
    shares = softmax(h + np.log(abs(diagonal)).sum(1))
    kept = shares > _LEVELS[-1] ** 2
    return NormalMixture(shares[kept], means[kept], (roots * np.sign(diagonal)[:, None])[kept])


def _tail_errors(
    mixture: NormalMixture,
    log_density: Callable[[Array], Array],
    draws: Array,
    rng: np.random.Generator,
) -> Array:
    """The worst down to each level, in the tails of each input and of random combinations."""
    source, d = _reaching(mixture), draws.shape[1]
    points = source.draw(8 * _POINTS, rng)
    logs = np.array([mixture.log_density(points), log_density(points)])
    weights = softmax(logs - source.log_density(points), axis=1)
    root = NormalMixture.fitted(draws, 1, rng).roots[0]
    axes = np.vstack([np.eye(d), rng.standard_normal((_DIRECTIONS, d)) @ np.linalg.inv(root)])
    worst = np.zeros(len(_LEVELS))
    for order in np.argsort(axes @ points.T, axis=1):
        for side in (order, order[::-1]):
            own, exact = weights[:, side].cumsum(1)
            larger = np.maximum(own, exact).clip(1e-300)
            onward = np.maximum.accumulate((abs(own - exact) / larger)[::-1])[::-1]
            worst = np.maximum(worst, onward[np.searchsorted(larger, _LEVELS)])
    return worst
