"""The acquisition function: the runs that most reduce the surrogate's error in the targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...analysis.engine.response import Response
from ...core.arrays import Array
from ...sampling.distances import squared_distances
from ...sampling.resampling import resample
from .sites import Sites
from .target_estimate import TargetEstimate

_CANDIDATES = 640
_BATCH = 64  # runs that are chosen from one set of candidates
_DRAWS = 400
_MOST_GOALS = 4
_NUGGET = 0.02  # added to the correlations, so that no run removes all of its neighbours' error
_BESIDE_CRASH = 0.05  # the factor on the gain of a row whose nearest run crashed
_APART = 0.15  # in normal scores: the gain falls to 0 within about this of another run


@dataclass(frozen=True)
class ErrorRows:
    """The rows that a figure's error comes from; the fields are those of a `TargetEstimate`."""

    response: Response
    X: Array
    contributions: Array
    column: int | None
    reducible_ratio: float


Source = ErrorRows | TargetEstimate


def narrowing_runs(
    targets: Sequence[Source], sites: Sites, n: int, rng: np.random.Generator
) -> Array:
    """Up to `n` new rows, chosen greedily: each most reduces the error that is left.

    This is integrated variance reduction (Sacks et al. 1989), weighted by each row's part in the
    target's error. The correlations come from the surrogate's draws, so any surrogate serves.
    """
    targets = sorted(targets, key=lambda target: -target.reducible_ratio)[:_MOST_GOALS]
    X = sites.X[:0]
    while len(X) < n:
        if not len(more := _batch(targets, sites.adding(X), min(n - len(X), _BATCH), rng)):
            break
        X = np.vstack([X, more])
    return X


def _batch(targets: Sequence[Source], sites: Sites, n: int, rng: np.random.Generator) -> Array:
    priority = np.array([np.clip(target.reducible_ratio, 0.1, 10) ** 2 for target in targets])
    response = targets[0].response
    drawn = [
        _candidates(target, sites, int(np.ceil(_CANDIDATES * share)), rng)
        for target, share in zip(targets, priority / priority.sum())
    ]
    X = np.vstack([rows for rows, _ in drawn])
    owner = np.concatenate([np.full(len(rows), k) for k, (rows, _) in enumerate(drawn)])
    mass = np.concatenate([mass for _, mass in drawn])
    if not len(X):
        return X
    scores = sites.scores_of(X)
    gaps = squared_distances(scores, scores)
    masses, covariances = [], []
    for k, target in enumerate(targets):
        for C in _correlations(target, X, gaps / max(scores.shape[1], 1), rng):
            covariances.append(C)
            masses.append(mass * (owner == k))

    discount = (1 - response.crash_chance(X)) ** 3
    discount *= -np.expm1(-sites.gaps(scores) / _APART**2) + 1e-6
    discount *= np.where(sites.beside_crash(X), _BESIDE_CRASH, 1)
    picked: list[int] = []
    while len(picked) < n and discount.any():
        gain = sum(map(_gain, masses, covariances))
        picked.append(best := int(np.argmax(discount * (gain + 1e-300))))
        discount *= (-np.expm1(-gaps[best] / _APART**2) + 1e-6) * (X[best] != X).any(1)
        for C in covariances:
            C -= np.outer(C[best], C[best] / (C[best, best] + _NUGGET))
    return X[picked]


def _gain(weights: Array, C: Array) -> Array:
    """What a run at each row takes from the rows' variances, and from that of their weighted sum.

    A statistic's error is about such a sum. Alone it would gather the runs at the centre, where
    they cannot check the fit, so both count, each relative to its own size.
    """
    variances, with_sum = np.maximum(np.diag(C), 0), weights @ C
    scale = weights @ variances / max(with_sum @ weights, 1e-300)
    return np.asarray((weights @ C**2 + 2 * scale * with_sum**2) / (variances + _NUGGET))


def _candidates(
    target: Source, sites: Sites, n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """An importance sample of up to `n` new rows, by their part in the error, and its weights."""
    new = sites.is_new(target.X) & (target.response.crash_chance(target.X) <= 0.5)
    X, contributions = target.X[new], target.contributions[new]
    if not len(X):
        return X, contributions
    contributions = contributions * np.maximum(1 - 2 * target.response.crash_chance(X), 1e-9)
    contributions = contributions / (contributions.sum() or 1.0)
    chances = 0.9 * contributions + 0.1 / len(X)  # a defensive mixture, which a large batch needs
    rows = np.unique(resample(chances, n, rng.random()))
    return X[rows], n * contributions[rows] / np.minimum(n * chances[rows], 1)


def _correlations(
    target: Source, X: Array, gaps: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """The correlation matrix of the errors at `X`: of the goal's output, or of up to 4 outputs.

    5% of it is a Gaussian kernel, so that the runs still spread out where the fit has no error.
    """
    response, draws = target.response, target.response.reseeded(rng).errors(_DRAWS)
    moves = draws(X, own := response.components(X))
    few = np.unique(np.linspace(0, len(response.names) - 1, 4).astype(int))
    for column in few if target.column is None else [target.column]:
        smooth, one = response.decoder.smooth, slice(column, column + 1)
        errors = (smooth(own, one, moves) - smooth(own, one))[..., 0]
        errors = errors / np.maximum(abs(errors).max(0), 1e-300)
        # Each draw is scaled to unit RMS, so that no outlier dominates the correlations.
        errors = errors / np.maximum(np.sqrt((errors**2).mean(1, keepdims=True)), 1e-150)
        errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-150)
        yield 0.95 * errors.T @ errors + 0.05 * np.exp(-gaps)
