"""The runs that narrow the intervals most, by the surrogate's own account."""

from collections.abc import Sequence

import numpy as np

from ...analysis.response import Response
from ...core.arrays import Array
from ...surrogates.distances import squared_distances
from .reading import Reading
from .sites import Sites

_CANDIDATES = 640
_FUNCTIONS = 400
_NUGGET = 0.02  # no run is trusted to settle its neighbours' error wholly
_APART = 0.15  # in normal scores: a run nearer than this to another tells little


def narrowing_runs(
    response: Response, readings: Sequence[Reading], sites: Sites, n: int, rng: np.random.Generator
) -> Array:
    """Up to `n` new rows, each of which explains most of the doubt that those before it leave.

    This is integrated variance reduction (Sacks et al. 1989), weighted by each row's part in the
    target's error. The correlations come from the surrogate's functions, so any surrogate serves.
    """
    urgency = np.array([np.clip(reading.open_ratio, 0.1, 10) ** 2 for reading in readings])
    size = max(_CANDIDATES, 4 * n)
    drawn = [
        _by_doubt(response, reading, int(np.ceil(size * share)), rng)
        for reading, share in zip(readings, urgency / urgency.sum())
    ]
    X = np.vstack([rows for rows, _ in drawn])
    owner = np.concatenate([np.full(len(rows), k) for k, (rows, _) in enumerate(drawn)])
    mass = np.concatenate([mass for _, mass in drawn])
    scores = sites.scores_of(X)
    gaps = squared_distances(scores, scores)
    errors = response.errors(_FUNCTIONS, rng)
    assert errors is not None
    moves, decoder = errors(X), response.decoder

    # One covariance for each output that a goal is about.
    masses: dict[int, Array] = {}
    for k, reading in enumerate(readings):
        every = np.unique(np.linspace(0, len(response.names) - 1, 4).astype(int)).tolist()
        columns = every if reading.column is None else [reading.column]
        for column in columns:
            masses[column] = masses.get(column, 0) + mass * (owner == k) / len(columns)
    covariances = []
    for column in masses:
        chosen = slice(column, column + 1)
        own = (decoder(moves, chosen) - decoder(0 * moves[:1], chosen))[..., 0]
        covariances.append(_correlation(own, gaps, scores.shape[1]))

    worth = (1 - response.failure_chance(X)) ** 3 * sites.is_new(X)
    worth *= -np.expm1(-sites.gaps(scores) / _APART**2) + 1e-6
    if sites.failed.any() and response.failure_chance(X).any():
        worth *= -np.expm1(-squared_distances(scores, sites.scores[sites.failed]).min(1))
    picked: list[int] = []
    while len(picked) < n and worth.any():
        gain = sum(
            weights @ C**2 / (np.maximum(np.diag(C), 0) + _NUGGET)
            for weights, C in zip(masses.values(), covariances)
        )
        picked.append(best := int(np.argmax(worth * (gain + 1e-300))))
        worth *= (-np.expm1(-gaps[best] / _APART**2) + 1e-6) * (X[best] != X).any(1)
        for C in covariances:
            C -= np.outer(C[best], C[best] / (C[best, best] + _NUGGET))
    return X[picked]


def _by_doubt(
    response: Response, reading: Reading, n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most `n` distinct rows, drawn by their doubt, and how often each was drawn."""
    doubt = reading.doubt * np.maximum(1 - 2 * response.failure_chance(reading.X), 1e-9)
    # A little of every row, so that a large batch finds enough of them.
    levels = np.cumsum(0.9 * doubt / (doubt.sum() or 1.0) + 0.1 / len(doubt))
    rows = np.unique(np.searchsorted(levels, levels[-1] * (np.arange(n) + rng.random()) / n))
    mass = np.maximum(doubt[rows] / (doubt.sum() or 1.0), 0) / np.minimum(
        np.diff(levels, prepend=0)[rows] * n, 1
    )
    return reading.X[rows], n * mass


def _correlation(errors: Array, gaps: Array, d: int) -> Array:
    """Of errors `(functions, rows)`, with some by plain distance, for a fit that claims none."""
    errors = errors / np.maximum(abs(errors).max(0), 1e-300)
    errors = errors / np.maximum(np.sqrt((errors**2).mean(1, keepdims=True)), 1e-150)
    errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-150)
    return np.asarray(0.95 * errors.T @ errors + 0.05 * np.exp(-gaps / max(d, 1)))
