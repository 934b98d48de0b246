"""Runs that look for what the surrogate does not suspect.

A fit to runs on one branch of a simulator can be exact there, and claim no error anywhere. So these
runs are placed by geometry alone: they try the places where a region that matters could still hide.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ...analysis.response import Response
from ...core.arrays import Array
from ...inputs.tabulated import Categorical
from ...surrogates.distances import squared_distances
from .reading import Reading
from .sites import FURTHEST, Sites
from .strays import following_runs

_SUSPECTS = 1536
_STARTS = 48
_WORTH = 0.015  # the least share of the hiding places that a run must rule out
_CAP = 0.12  # the share of oblique directions that one run is placed to see
_DECISIVE = 16  # the rows of most doubt, among which a label's second run is chosen
_SAME = 0.3  # in normal scores
_BEYOND = 0.75  # how far past the frontier a single input may go, in normal scores


def probing_runs(readings: Sequence[Reading], sites: Sites) -> Array:
    """The runs still owed before the goals' intervals can be believed; often none."""
    if not sites.space.varying:
        return sites.X[:0]
    response, frontier = readings[0].response, max(reading.frontier for reading in readings)
    X = _untried_labels(max(readings, key=lambda reading: reading.frontier), sites)
    X = np.vstack([X, _behind_planes(response, sites.adding(X), frontier)])
    for reading in readings:
        X = np.vstack([X, following_runs(reading, sites)])
        for landmark in reading.landmarks:
            middle = sites.space.inputs.from_normal(landmark[None])
            X = np.vstack([X, _witness(response, sites.adding(X), middle)])
        for row in _before_far_failures(reading, sites):
            X = np.vstack([X, _witness(response, sites.adding(X), row[None])])
        if reading.blind_ratio > 0.5:
            X = np.vstack([X, _crash_edge(response, sites.adding(X), reading.X)])
    return X


def unseen_share(sites: Sites, frontier: float) -> float:
    """The share of flat boundaries at this distance that have no successful run behind them."""
    if not sites.space.varying:
        return 0.0
    normals = _directions(len(sites.space.varying))
    return float(((normals @ sites.scores[~sites.failed].T).max(1) < frontier).mean())


def _untried_labels(reading: Reading, sites: Sites) -> Array:
    """Rows that give each label two runs. Labels have no order, so no plane finds them.

    A fit takes a label's only run for a plain shift of the others, so the second is made where the
    goal is decided, and as far from the first as that allows.
    """
    inputs, picked = sites.space.inputs, sites.X[:0]
    for j, law in enumerate(inputs.laws):
        for label in np.flatnonzero(law.probabilities) if isinstance(law, Categorical) else []:
            known = sites.adding(picked)
            if len(tried := known.X[known.X[:, j] == label]) > 1:
                continue
            X = reading.X[np.argsort(-reading.doubt)[:_DECISIVE]]
            if not len(tried) or not len(X):
                X = inputs.sample(_DECISIVE, random_state=len(known.X))
            X[:, j] = label
            X = X[known.is_new(X)]
            if len(tried) and len(X):
                gaps = squared_distances(sites.scores_of(X), sites.scores_of(tried))[:, 0]
                X = X[np.argsort(-gaps)]
            picked = np.vstack([picked, X[:1]])
    return picked


def _directions(d: int) -> Array:
    """Normals of boundaries: a third along one input, a third along a few, a third along all."""
    rng = np.random.default_rng(0)
    sizes = np.resize([1, 2, d, 1, 3, d], _SUSPECTS)
    used = rng.random((_SUSPECTS, d)).argsort(1) < sizes[:, None]
    normals = rng.standard_normal((_SUSPECTS, d)) * used
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def _behind_planes(response: Response, sites: Sites, frontier: float) -> Array:
    """A greedy cover of the half-spaces beyond the frontier that hold no run yet."""
    d, rng = len(sites.space.varying), np.random.default_rng(len(sites.X))
    normals = _directions(d)
    unseen = normals[(normals @ sites.scores.T).max(1, initial=0) < frontier]
    cosine = np.sqrt(stats.beta.isf(2 * _CAP, 0.5, (d - 1) / 2)) if d > 1 else 1.0
    radius, limit = frontier * max(1.25, 1 / cosine), min(frontier + _BEYOND, FURTHEST)

    def placed(sums: Array) -> Array:
        lengths = np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
        return np.asarray((radius * sums / lengths).clip(-limit, limit))

    picked = [sites.X[:0]]
    while len(unseen) >= _WORTH * _SUSPECTS:
        tries = [placed(unseen[rng.integers(len(unseen), size=(_STARTS, max(d // 2, 1)))].sum(1))]
        for _ in range(5):  # towards the boundaries that it nearly sees
            near = np.exp(-2 * (tries[-1] @ unseen.T - frontier) ** 2)
            tries.append(placed(tries[-1] + 0.25 * placed(near @ unseen)))
        X = sites.rows_at(np.vstack(tries))
        sees = sites.scores_of(X) @ unseen.T >= frontier
        counts = sees.sum(1) * (response.failure_chance(X) <= 0.5)
        if counts[best := int(counts.argmax())] < _WORTH * _SUSPECTS:
            break
        picked.append(X[[best]])
        unseen = unseen[~sees[best]]
    return np.vstack(picked)


def _crash_edge(response: Response, sites: Sites, X: Array) -> Array:
    """The likeliest of the rows that are expected to crash, unless one about as likely did.

    A few crashes far out are learned as a region that reaches halfway to the good runs.
    """
    X = X[(response.failure_chance(X) > 0.5) & sites.is_new(X)]
    if not len(X) or not sites.failed.any():
        return X[:0]
    distances = np.linalg.norm(sites.scores_of(X), axis=1)
    nearest = X[[distances.argmin()]]
    proven = np.linalg.norm(sites.scores[sites.failed], axis=1).min() < distances.min() + _SAME
    return X[:0] if proven or sites.gaps(sites.scores_of(nearest))[0] < _SAME**2 else nearest


def _before_far_failures(reading: Reading, sites: Sites) -> Array:
    """Rows at the frontier, on the way to each run that fails beyond it, that are predicted safe.

    Such a run shows that a boundary lies somewhere before it, and only a guess says where. A curved
    one can come much nearer between two safe runs, where no flat one could.
    """
    if reading.margin is None or reading.estimate.value > 0.5 or sites.failed.all():
        return sites.X[:0]
    scores = sites.scores[~sites.failed][reading.margin(sites.X[~sites.failed]) < 0]
    radii = np.linalg.norm(scores, axis=1, keepdims=True)
    far = radii[:, 0] > reading.frontier + 1
    if not far.any():
        return sites.X[:0]
    X = sites.rows_at(reading.frontier * scores[far] / radii[far])
    return np.asarray(X[reading.margin(X) >= 0])


def _witness(response: Response, sites: Sites, X: Array) -> Array:
    """The one row `X`, unless a run is near it."""
    point = sites.scores_of(X)
    direction = point[0] / max(float(np.linalg.norm(point)), 1e-9)
    along = (sites.scores - point) @ direction
    across = squared_distances(sites.scores, point)[:, 0] - along**2
    near = (abs(along) < 0.75) & (across <= 2 * (len(direction) - 1) + 0.1)
    return X[:0] if near.any() or response.failure_chance(X)[0] > 0.5 else X
