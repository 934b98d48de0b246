"""Runs that look for what the surrogate does not suspect.

A fit to runs on one branch of a simulator can be exact there, and claim no error anywhere. So these
runs are placed by geometry alone: they try the places where a region that matters could still hide.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ...analysis.response import Response
from ...core.arrays import Array
from ...surrogates.distances import squared_distances
from .reading import Reading
from .sites import FURTHEST, Sites

_SUSPECTS = 1536
_CANDIDATES = 512
_WORTH = 0.04  # the least share of the hiding places that a run must rule out
_CAP = 0.08  # the share of oblique directions that one run is placed to see
_BEYOND = 0.75  # how far past the frontier a single input may go, in normal scores


def probing_runs(response: Response, readings: Sequence[Reading], sites: Sites) -> Array:
    """The runs still owed before the goals' intervals can be believed; often none."""
    if not sites.space.varying:
        return sites.X[:0]
    frontier = max(reading.frontier for reading in readings)
    X = _behind_planes(response, sites, frontier)
    for reading in readings:
        for landmark in reading.landmarks:
            X = np.vstack([X, _witness(response, sites.adding(X), landmark)])
    return X


def unseen_share(sites: Sites, frontier: float) -> float:
    """The share of flat boundaries at this distance that have no successful run behind them."""
    if not sites.space.varying:
        return 0.0
    normals = _directions(len(sites.space.varying))
    return float(((normals @ sites.scores[~sites.failed].T).max(1) < frontier).mean())


def _directions(d: int) -> Array:
    """Normals of boundaries: a third along one input, a third along a few, a third along all."""
    rng = np.random.default_rng(0)
    sizes = np.resize([1, 2, d, 1, 3, d], _SUSPECTS)
    used = rng.random((_SUSPECTS, d)).argsort(1) < sizes[:, None]
    normals = rng.standard_normal((_SUSPECTS, d)) * used
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def _behind_planes(response: Response, sites: Sites, frontier: float) -> Array:
    """A greedy cover of the half-spaces beyond the frontier that hold no run yet."""
    d = len(sites.space.varying)
    normals = _directions(d)
    unseen = normals[(normals @ sites.scores.T).max(1, initial=0) < frontier]
    if len(unseen) < _WORTH * _SUSPECTS:
        return sites.X[:0]
    cosine = np.sqrt(stats.beta.isf(2 * _CAP, 0.5, (d - 1) / 2)) if d > 1 else 1.0
    radius, limit = frontier * max(1.25, 1 / cosine), min(frontier + _BEYOND, FURTHEST)
    rng = np.random.default_rng(len(sites.X))
    sums = unseen[rng.integers(len(unseen), size=(_CANDIDATES, max(d // 2, 1)))].sum(1)
    scores = radius * sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
    X = sites.rows_at(scores.clip(-limit, limit))
    X = X[response.failure_chance(X) <= 0.5]
    sees, picked = sites.scores_of(X) @ unseen.T >= frontier, []
    while len(X) and (counts := sees.sum(1)).max() >= _WORTH * _SUSPECTS:
        picked.append(best := int(counts.argmax()))
        sees = sees[:, ~sees[best]]
    return np.asarray(X[picked])


def _witness(response: Response, sites: Sites, landmark: Array) -> Array:
    """A run in the middle of a predicted failure region, unless one is near."""
    X = sites.space.inputs.from_normal(landmark[None])
    point = sites.scores_of(X)
    direction = point[0] / max(float(np.linalg.norm(point)), 1e-9)
    along = (sites.scores - point) @ direction
    across = squared_distances(sites.scores, point)[:, 0] - along**2
    near = (abs(along) < 0.75) & (across <= 2 * (len(direction) - 1) + 0.1)
    return X[:0] if near.any() or response.failure_chance(X)[0] > 0.5 else X
