"""Exploration runs, which look for failure regions that the surrogate does not predict.

A fit to runs on one branch of a simulator can be exact there, and predict no error anywhere. So
these runs are placed by geometry alone, where a region of significant probability could still lie.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space

from ....analysis.engine.response import Response
from ....core.arrays import Array
from ....inputs.categorical import Categorical
from ....sampling.distances import squared_distances
from ..sites import Sites
from ..target_estimate import TargetEstimate
from .candidates import unit
from .covering import ON_EDGE, RegionSearch

_DECISIVE = 16  # the most uncertain rows, among which a label's second run is chosen
_SAME = 0.3  # in normal scores
_NEAR, _FLANK = 0.75, 1.2  # in normal scores
_FEW = 3  # up to so many inputs, a region is also tried at its flanks


def probing_runs(targets: Sequence[TargetEstimate], sites: Sites) -> Array:
    """The exploration runs that are pending before the intervals can be trusted; often none."""
    X = _pending([each for each in targets if not each.section], sites)
    for crossing in (each for each in targets if each.section):
        section, near = crossing.searched(sites.adding(X))
        X = np.vstack([X, _pending([section], near)])
    return X


def _pending(targets: Sequence[TargetEstimate], sites: Sites) -> Array:
    if not targets or not sites.space.varying:
        return sites.X[:0]
    targets = sorted(targets, key=lambda target: -target.max_beta)
    response, X = targets[0].response, _untried_labels(targets[0], sites)
    for target in targets:
        X = np.vstack([X, RegionSearch.of(target, sites.adding(X)).runs()])
    for target in targets:
        for centre in target.centres:
            for point in _with_flanks(centre[sites.space.varying]):
                X = np.vstack([X, _boundary_run(target, sites.adding(X), point)])
        if target.margin is not None:
            row = _before_crash(sites.adding(X), target.max_beta)
            X = np.vstack([X, row[response.crash_chance(row) <= 0.5]])
        if target.crash_ratio > 0.5:
            X = np.vstack([X, _crash_edge(response, sites.adding(X), target.X)])
    # Rows beside a crash are tried one at a time, since the first may show a region to keep out of.
    return np.delete(X, np.flatnonzero(sites.beside_crash(X))[1:], axis=0)


def _untried_labels(target: TargetEstimate, sites: Sites) -> Array:
    """Rows that give each label two runs. Labels have no order, so no plane finds them.

    One run identifies only a label's offset, so the second is made where the goal's error is
    largest, and as far from the first as that allows.
    """
    inputs, picked = sites.space.inputs, sites.X[:0]
    for j, marginal in enumerate(inputs.laws):
        for label in (
            marginal.values[marginal.probabilities > 0] if isinstance(marginal, Categorical) else []
        ):
            known = sites.adding(picked)
            if len(tried := known.X[known.X[:, j] == label]) > 1:
                continue
            X = target.X[np.argsort(-target.contributions)[:_DECISIVE]]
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


def _before_crash(sites: Sites, max_beta: float) -> Array:
    """A row halfway from the good runs to the nearest crash that lies beyond all of them.

    The crash model takes one far crash for chance, yet it may belong to a probable region.
    """
    crashes, good = sites.scores[sites.failed], sites.scores[~sites.failed]
    for crash in sorted(crashes, key=np.linalg.norm):
        direction = unit(crash)
        reached, radius = (good @ direction).max(initial=0), crash @ direction
        row = sites.rows_at(min((reached + radius) / 2, max_beta + 0.01) * direction[None])
        if reached < min(radius - ON_EDGE, max_beta) and sites.is_new(row)[0]:
            return row
        if reached < min(radius, max_beta):  # the crashes are known to start within the radius
            break
    return sites.X[:0]


def _with_flanks(middle: Array) -> Array:
    """A region's middle and, in few inputs, a point to each side of it."""
    if len(middle) > _FEW:
        return middle[None]
    sides = _FLANK * null_space(middle[None]).T
    return np.vstack([middle, middle + sides, middle - sides])


def _boundary_run(target: TargetEstimate, sites: Sites, middle: Array) -> Array:
    """The row at which the line from the medians enters a predicted region, unless a run is near.

    Only a run on the boundary counts: one deep inside does not locate it.
    """
    assert target.margin is not None
    way = sites.rows_at(np.linspace(0, 1, 200)[:, None] * middle)
    safe = np.flatnonzero(target.margin(way) >= 0)
    if not len(safe) or safe[-1] == len(way) - 1:
        return _unless_run_near(target.response, sites, way[-1:])
    row, step = way[[safe[-1] + 1]], ON_EDGE * unit(middle)
    before, behind = (target.margin(sites.rows_at(sites.scores + s)) < 0 for s in (-step, step))
    return _unless_run_near(target.response, sites, row, before != behind)


def _unless_run_near(
    response: Response, sites: Sites, X: Array, counted: Array | bool = True
) -> Array:
    """The one row `X`, unless a run is near it: at its very radius, or one of the `counted`."""
    point = sites.scores_of(X)
    direction = unit(point[0])
    along = (sites.scores - point) @ direction
    across = squared_distances(sites.scores, point)[:, 0] - along**2
    beside = across <= max(2 * len(direction) - 3, 0.1)
    near = beside & (abs(along) < np.where(counted, _NEAR, ON_EDGE))
    return X[:0] if near.any() or response.crash_chance(X)[0] > 0.5 else X
