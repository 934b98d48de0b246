"""Runs that look for what the surrogate does not suspect.

A fit to runs on one branch of a simulator can be exact there, and claim no error anywhere. So these
runs are placed by geometry alone: they try the places where a region that matters could still hide.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space

from ....analysis.engine.response import Response
from ....core.arrays import Array
from ....inputs.categorical import Categorical
from ....sampling.distances import squared_distances
from ..reading import Reading
from ..sites import Sites
from .covering import ON_EDGE, Search
from .hiding import unit
from .strays import following_runs

_DECISIVE = 16  # the most uncertain rows, among which a label's second run is chosen
_SAME = 0.3  # in normal scores
_NEAR, _FLANK = 0.75, 1.2  # in normal scores
_FEW = 3  # up to so many inputs, a region is also tried at its flanks


def probing_runs(readings: Sequence[Reading], sites: Sites) -> Array:
    """The runs still owed before the goals' intervals can be believed; often none."""
    X = _owed([each for each in readings if not each.section], sites)
    for crossing in (each for each in readings if each.section):
        section, near = crossing.searched(sites.adding(X))
        X = np.vstack([X, _owed([section], near)])
    return X


def _owed(readings: Sequence[Reading], sites: Sites) -> Array:
    if not readings or not sites.space.varying:
        return sites.X[:0]
    readings = sorted(readings, key=lambda reading: -reading.frontier)
    response, X = readings[0].response, _untried_labels(readings[0], sites)
    for reading in readings:
        X = np.vstack([X, Search(reading, sites.adding(X)).runs()])
    for reading in readings:
        X = np.vstack([X, following_runs(reading, sites)])
        for landmark in reading.landmarks:
            for point in _with_flanks(landmark[sites.space.varying]):
                X = np.vstack([X, _edge_witness(reading, sites.adding(X), point)])
        if reading.margin is not None:
            row = _before_crash(sites.adding(X), reading.frontier)
            X = np.vstack([X, row[response.crash_chance(row) <= 0.5]])
        if reading.blind_ratio > 0.5:
            X = np.vstack([X, _crash_edge(response, sites.adding(X), reading.X)])
    # Rows beside a crash are tried one at a time, since the first may show a region to keep out of.
    return np.delete(X, np.flatnonzero(sites.beside_crash(X))[1:], axis=0)


def _untried_labels(reading: Reading, sites: Sites) -> Array:
    """Rows that give each label two runs. Labels have no order, so no plane finds them.

    A fit takes a label's only run for a plain shift of the others, so the second is made where the
    goal is decided, and as far from the first as that allows.
    """
    inputs, picked = sites.space.inputs, sites.X[:0]
    for j, law in enumerate(inputs.laws):
        for label in law.values[law.probabilities > 0] if isinstance(law, Categorical) else []:
            known = sites.adding(picked)
            if len(tried := known.X[known.X[:, j] == label]) > 1:
                continue
            X = reading.X[np.argsort(-reading.contributions)[:_DECISIVE]]
            if not len(tried) or not len(X):
                X = inputs.sample(_DECISIVE, random_state=len(known.X))
            X[:, j] = label
            X = X[known.is_new(X)]
            if len(tried) and len(X):
                gaps = squared_distances(sites.scores_of(X), sites.scores_of(tried))[:, 0]
                X = X[np.argsort(-gaps)]
            picked = np.vstack([picked, X[:1]])
    return picked


def _crash_edge(response: Response, sites: Sites, X: Array) -> Array:
    """The likeliest of the rows that are expected to crash, unless one about as likely did.

    A few crashes far out are learned as a region that reaches halfway to the good runs.
    """
    X = X[(response.crash_chance(X) > 0.5) & sites.is_new(X)]
    if not len(X) or not sites.failed.any():
        return X[:0]
    distances = np.linalg.norm(sites.scores_of(X), axis=1)
    nearest = X[[distances.argmin()]]
    proven = np.linalg.norm(sites.scores[sites.failed], axis=1).min() < distances.min() + _SAME
    return X[:0] if proven or sites.gaps(sites.scores_of(nearest))[0] < _SAME**2 else nearest


def _before_crash(sites: Sites, frontier: float) -> Array:
    """A row halfway from the good runs to the nearest crash that lies beyond all of them.

    One crash far out is taken for chance, yet it may be the sign of a region that matters.
    """
    crashes, good = sites.scores[sites.failed], sites.scores[~sites.failed]
    for crash in sorted(crashes, key=np.linalg.norm):
        direction = unit(crash)
        reached, radius = (good @ direction).max(initial=0), crash @ direction
        row = sites.rows_at(min((reached + radius) / 2, frontier + 0.01) * direction[None])
        if reached < min(radius - ON_EDGE, frontier) and sites.is_new(row)[0]:
            return row
        if reached < min(radius, frontier):  # a region that matters is known, and no run mends it
            break
    return sites.X[:0]


def _with_flanks(middle: Array) -> Array:
    """A region's middle and, in few inputs, a point to each side of it."""
    if len(middle) > _FEW:
        return middle[None]
    sides = _FLANK * null_space(middle[None]).T
    return np.vstack([middle, middle + sides, middle - sides])


def _edge_witness(reading: Reading, sites: Sites, middle: Array) -> Array:
    """The row at which the way from the medians enters a predicted region, unless a run near it
    lies on the boundary. One further in leaves the region's probability to the fit's guess."""
    assert reading.margin is not None
    way = sites.rows_at(np.linspace(0, 1, 200)[:, None] * middle)
    safe = np.flatnonzero(reading.margin(way) >= 0)
    if not len(safe) or safe[-1] == len(way) - 1:
        return _witness(reading.response, sites, way[-1:])
    row, step = way[[safe[-1] + 1]], ON_EDGE * unit(middle)
    before, behind = (reading.margin(sites.rows_at(sites.scores + s)) < 0 for s in (-step, step))
    return _witness(reading.response, sites, row, before != behind)


def _witness(response: Response, sites: Sites, X: Array, counted: Array | bool = True) -> Array:
    """The one row `X`, unless a run is near it: at its very depth, or one of the `counted`."""
    point = sites.scores_of(X)
    direction = unit(point[0])
    along = (sites.scores - point) @ direction
    across = squared_distances(sites.scores, point)[:, 0] - along**2
    beside = across <= max(2 * len(direction) - 3, 0.1)
    near = beside & (abs(along) < np.where(counted, _NEAR, ON_EDGE))
    return X[:0] if near.any() or response.crash_chance(X)[0] > 0.5 else X
