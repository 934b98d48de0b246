"""Following up runs that fail away from every known failure region.

A surrogate takes such a run for a small island far out. But it may lie behind a flat boundary that
comes much nearer. Each further run halves the boundaries that agree with all runs, until none is
left or the surrogate has the region too.
"""

import numpy as np
from scipy.special import betaincc, betainccinv

from ....core.arrays import Array
from ..reading import Reading
from ..sites import Sites
from .hiding import unit

_SUSPECTS = 16_384
_FEWEST = 16  # so a stray costs about ten runs at most
_DEEP = 0.1  # of the runs' spread: a smaller failure lies on a boundary that is known
_MOST_STRAYS = 8


def following_runs(reading: Reading, sites: Sites) -> Array:
    """At most two runs, each for another stray."""
    picked, margin = [sites.X[:0]], reading.margin
    if margin is None or reading.estimate.value > 0.5 or sites.failed.all():
        return picked[0]
    scores, margins = sites.scores[~sites.failed], margin(sites.X[~sites.failed])
    order = np.argsort(margins)
    deep = scores[order][margins[order] < -_DEEP * np.median(abs(margins))]
    strays = deep[~_joined(reading, sites, deep)]
    for _ in range(_MOST_STRAYS):
        if not len(strays) or len(picked) > 2:
            break
        normals, distances, held = _boundaries(strays, scores[margins >= 0], reading.frontier)
        strays = strays[~held]
        if len(normals) < _FEWEST:
            continue
        normals, distances = normals[:512], distances[:512]
        nearest = sites.rows_at(normals * (distances[:, None] + 0.3))
        if np.mean(margin(nearest) < 0) < 0.25:
            picked.append(_halving(reading, sites, normals, distances))
    return np.vstack(picked)


def _joined(reading: Reading, sites: Sites, points: Array) -> Array:
    """Which points the surrogate links to a weighty failure region by a straight line."""
    assert reading.margin is not None
    joined, steps = np.zeros(len(points), dtype=bool), np.linspace(0.15, 0.85, 6)[:, None, None]
    for landmark in reading.landmarks if len(points) else []:
        line = points + steps * (1.1 * landmark[sites.space.varying] - points)
        margins = reading.margin(sites.rows_at(line.reshape(-1, points.shape[1])))
        joined |= (margins.reshape(len(steps), -1) < 0).all(0)
    return joined


def _boundaries(strays: Array, safe: Array, frontier: float) -> tuple[Array, Array, Array]:
    """Planes within the frontier, with the first stray behind them and no safe run.

    Gives those that hold most of the other strays too: their normals and distances, and the strays.
    """
    rng, d = np.random.default_rng(0), strays.shape[1]
    radius = max(float(np.linalg.norm(strays[0])), 1e-9)
    axis, held = strays[0] / radius, np.arange(len(strays)) == 0
    distances = min(frontier, radius) * rng.uniform(0.8, 1, _SUSPECTS)
    normals = np.tile(axis, (_SUSPECTS, 1))
    if d > 1:
        shape = 0.5, (d - 1) / 2  # of the beta law of a random direction's squared cosine
        tails = rng.random(_SUSPECTS) * betaincc(*shape, (distances / radius) ** 2)
        squares = betainccinv(*shape, tails)[:, None]
        across = rng.standard_normal(normals.shape)
        across -= np.outer(across @ axis, axis)
        normals = np.sqrt(squares) * normals + np.sqrt(1 - squares) * unit(across)
    kept = (normals @ safe.T < distances[:, None]).all(1)
    for k, stray in enumerate(strays):
        if (also := kept & (normals @ stray >= distances)).sum() >= _FEWEST:
            kept, held[k] = also, True
    return normals[kept], distances[kept], held


def _halving(reading: Reading, sites: Sites, normals: Array, distances: Array) -> Array:
    """The row nearest to the medians that lies behind about half of the planes."""
    centre = normals.mean(0) / np.linalg.norm(normals.mean(0))
    limit = reading.frontier + 1
    radii = np.linspace(distances.min(), 3 * distances.max(), 60)[:, None]
    X = sites.rows_at((radii * centre).clip(-limit, limit))
    shares = (sites.scores_of(X) @ normals.T >= distances).mean(1)
    X = X[shares >= 0.5][:1]
    assert reading.margin is not None
    # A run that is expected to fail would rule out none of the planes.
    if not len(X) or reading.response.crash_chance(X)[0] > 0.5 or reading.margin(X)[0] < 0:
        return X[:0]
    return X if sites.gaps(sites.scores_of(X))[0] > 0.3**2 else X[:0]
