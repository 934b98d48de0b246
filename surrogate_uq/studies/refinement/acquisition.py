"""The runs that narrow the intervals most, by the surrogate's own account."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.arrays import Array
from ...sampling.distances import squared_distances
from .reading import Reading
from .sites import Sites

_CANDIDATES = 640
_BATCH = 64  # are chosen from one set of candidates
_DRAWS = 400
_MOST_GOALS = 4
_NUGGET = 0.02  # no run is trusted to settle its neighbours' error wholly
_BESIDE_CRASH = 0.05  # a run's worth where the nearest run failed, as in a region not yet proven
_APART = 0.15  # in normal scores: a run nearer than this to another tells little


def narrowing_runs(
    readings: Sequence[Reading], sites: Sites, n: int, rng: np.random.Generator
) -> Array:
    """Up to `n` new rows, each of which explains most of the error that those before it leave.

    This is integrated variance reduction (Sacks et al. 1989), weighted by each row's part in the
    target's error. The correlations come from the surrogate's draws, so any surrogate serves.
    """
    readings = sorted(readings, key=lambda reading: -reading.open_ratio)[:_MOST_GOALS]
    X = sites.X[:0]
    while len(X) < n:
        if not len(more := _batch(readings, sites.adding(X), min(n - len(X), _BATCH), rng)):
            break
        X = np.vstack([X, more])
    return X


def _batch(readings: Sequence[Reading], sites: Sites, n: int, rng: np.random.Generator) -> Array:
    urgency = np.array([np.clip(reading.open_ratio, 0.1, 10) ** 2 for reading in readings])
    response = readings[0].response
    drawn = [
        _candidates(reading, sites, int(np.ceil(_CANDIDATES * share)), rng)
        for reading, share in zip(readings, urgency / urgency.sum())
    ]
    X = np.vstack([rows for rows, _ in drawn])
    owner = np.concatenate([np.full(len(rows), k) for k, (rows, _) in enumerate(drawn)])
    mass = np.concatenate([mass for _, mass in drawn])
    if not len(X):
        return X
    scores = sites.scores_of(X)
    gaps = squared_distances(scores, scores)
    masses, covariances = [], []
    for k, reading in enumerate(readings):
        for C in _correlations(reading, X, gaps / max(scores.shape[1], 1), rng):
            covariances.append(C)
            masses.append(mass * (owner == k))

    worth = (1 - response.crash_chance(X)) ** 3
    worth *= -np.expm1(-sites.gaps(scores) / _APART**2) + 1e-6
    worth *= np.where(sites.beside_crash(X), _BESIDE_CRASH, 1)
    picked: list[int] = []
    while len(picked) < n and worth.any():
        gain = sum(
            weights @ C**2 / (np.maximum(np.diag(C), 0) + _NUGGET)
            for weights, C in zip(masses, covariances)
        )
        picked.append(best := int(np.argmax(worth * (gain + 1e-300))))
        worth *= (-np.expm1(-gaps[best] / _APART**2) + 1e-6) * (X[best] != X).any(1)
        for C in covariances:
            C -= np.outer(C[best], C[best] / (C[best, best] + _NUGGET))
    return X[picked]


def _candidates(
    reading: Reading, sites: Sites, n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most `n` new rows that should run, drawn by their part in the error; and that part."""
    new = sites.is_new(reading.X) & (reading.response.crash_chance(reading.X) <= 0.5)
    X, contributions = reading.X[new], reading.contributions[new]
    if not len(X):
        return X, contributions
    contributions = contributions * np.maximum(1 - 2 * reading.response.crash_chance(X), 1e-9)
    contributions = contributions / (contributions.sum() or 1.0)
    chances = 0.9 * contributions + 0.1 / len(X)  # a little of every row, which a large batch needs
    levels = np.cumsum(chances)
    rows = np.unique(np.searchsorted(levels, levels[-1] * (np.arange(n) + rng.random()) / n))
    return X[rows], n * contributions[rows] / np.minimum(n * chances[rows], 1)


def _correlations(
    reading: Reading, X: Array, gaps: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Of the errors of the goal's output, or of a few for a predicate on all.

    A little goes by plain distance, for a fit that claims no error.
    """
    response, draws = reading.response, reading.response.reseeded(rng).errors(_DRAWS)
    moves, few = (
        draws(X, response.components(X)),
        np.unique(np.linspace(0, len(response.names) - 1, 4).astype(int)),
    )
    for column in few if reading.column is None else [reading.column]:
        errors = response.decoder.linear(moves, slice(column, column + 1))[..., 0]
        errors = errors / np.maximum(abs(errors).max(0), 1e-300)
        # One wild draw must not decide them.
        errors = errors / np.maximum(np.sqrt((errors**2).mean(1, keepdims=True)), 1e-150)
        errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-150)
        yield 0.95 * errors.T @ errors + 0.05 * np.exp(-gaps)
