"""Following up isolated failures: runs that fail away from every known failure region.

A surrogate takes such a run for a small island far out. But it may lie behind a flat boundary that
comes much nearer. Each further run halves the boundaries that agree with all runs, until none is
left or the surrogate has the region too.
"""

import numpy as np
from scipy.special import betaincc, betainccinv

from ....core.arrays import Array
from ..sites import Sites
from ..target_estimate import TargetEstimate
from .candidates import unit

_PLANES = 16_384
_FEWEST = 16  # so a failure costs at most log₂(16,384 / 16) = 10 runs
_DEEP = 0.1  # of the runs' spread: a smaller failure lies on a boundary that is known
_MOST_FAILURES = 8


def bisecting_runs(target: TargetEstimate, sites: Sites) -> Array:
    """At most two runs, each for another isolated failure."""
    picked, margin = [sites.X[:0]], target.margin
    if margin is None or target.estimate.value > 0.5 or sites.failed.all():
        return picked[0]
    scores, margins = sites.scores[~sites.failed], margin(sites.X[~sites.failed])
    order = np.argsort(margins)
    deep = scores[order][margins[order] < -_DEEP * np.median(abs(margins))]
    isolated = deep[~_joined(target, sites, deep)]
    for _ in range(_MOST_FAILURES):
        if not len(isolated) or len(picked) > 2:
            break
        normals, distances, held = _boundaries(isolated, scores[margins >= 0], target.max_beta)
        isolated = isolated[~held]
        if len(normals) < _FEWEST:
            continue
        normals, distances = normals[:512], distances[:512]
        nearest = sites.rows_at(normals * (distances[:, None] + 0.3))
        if np.mean(margin(nearest) < 0) < 0.25:
            picked.append(_halving(target, sites, normals, distances))
    return np.vstack(picked)


def _joined(target: TargetEstimate, sites: Sites, points: Array) -> Array:
    """Which points the surrogate links to a main failure region by a straight line."""
    assert target.margin is not None
    joined, steps = np.zeros(len(points), dtype=bool), np.linspace(0.15, 0.85, 6)[:, None, None]
    for centre in target.centres if len(points) else []:
        line = points + steps * (1.1 * centre[sites.space.varying] - points)
        margins = target.margin(sites.rows_at(line.reshape(-1, points.shape[1])))
        joined |= (margins.reshape(len(steps), -1) < 0).all(0)
    return joined


def _boundaries(isolated: Array, safe: Array, max_beta: float) -> tuple[Array, Array, Array]:
    """Random planes within `max_beta`, with the first failure behind them and no safe run.

    Gives the normals and distances of those that hold most other failures too, and which ones.
    """
    rng, d = np.random.default_rng(0), isolated.shape[1]
    radius = max(float(np.linalg.norm(isolated[0])), 1e-9)
    axis, held = isolated[0] / radius, np.arange(len(isolated)) == 0
    distances = min(max_beta, radius) * rng.uniform(0.8, 1, _PLANES)
    normals = np.tile(axis, (_PLANES, 1))
    if d > 1:
        shape = 0.5, (d - 1) / 2  # of the beta distribution of a random direction's squared cosine
        tails = rng.random(_PLANES) * betaincc(*shape, (distances / radius) ** 2)
        squares = betainccinv(*shape, tails)[:, None]
        across = rng.standard_normal(normals.shape)
        across -= np.outer(across @ axis, axis)
        normals = np.sqrt(squares) * normals + np.sqrt(1 - squares) * unit(across)
    kept = (normals @ safe.T < distances[:, None]).all(1)
    for k, failure in enumerate(isolated):
        if (also := kept & (normals @ failure >= distances)).sum() >= _FEWEST:
            kept, held[k] = also, True
    return normals[kept], distances[kept], held


def _halving(target: TargetEstimate, sites: Sites, normals: Array, distances: Array) -> Array:
    """The row nearest to the medians that lies behind about half of the planes."""
    centre = normals.mean(0) / np.linalg.norm(normals.mean(0))
    limit = target.max_beta + 1
    radii = np.linspace(distances.min(), 3 * distances.max(), 60)[:, None]
    X = sites.rows_at((radii * centre).clip(-limit, limit))
    shares = (sites.scores_of(X) @ normals.T >= distances).mean(1)
    X = X[shares >= 0.5][:1]
    assert target.margin is not None
    # A run that is expected to fail would rule out none of the planes.
    if not len(X) or target.response.crash_chance(X)[0] > 0.5 or target.margin(X)[0] < 0:
        return X[:0]
    return X if sites.gaps(sites.scores_of(X))[0] > 0.3**2 else X[:0]
