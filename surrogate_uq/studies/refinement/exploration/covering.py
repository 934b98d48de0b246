"""The search for unseen regions: a greedy set cover of the candidate limit states by runs.

A run that fails rules nothing out: the boundary before it may lie much nearer than the fit has it.
So only safe runs count, and those on the predicted boundary. For a probability above a half,
the two outcomes change places.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from ....analysis.engine.response import Response
from ....core.arrays import Array
from ..sites import FURTHEST, Sites
from ..target_estimate import TargetEstimate
from .candidates import CANDIDATES, CandidateLimitStates, unit

ON_EDGE = 0.15  # in normal scores: a run this near to a boundary settles where it is
_STARTS = 48
_LEAST_GAIN = 0.015  # the least share of the candidates that a run must rule out
_CAP = 0.12  # the share of oblique directions that one run is placed to see
_BEYOND = 0.75  # how far past `max_beta` a single input may go, in normal scores


@dataclass(frozen=True)
class RegionSearch:
    """Points are in the normal scores of the inputs that vary.

    `rare` marks the rows for which the rarer outcome is predicted. The other fields are those of a
    `TargetEstimate`.
    """

    sites: Sites
    response: Response
    rare: Callable[[Array], Array]
    max_beta: float
    cautious_beta: float

    @staticmethod
    def of(target: TargetEstimate, sites: Sites) -> "RegionSearch":
        def rare(X: Array) -> Array:
            if target.margin is None:
                return np.zeros(len(X), dtype=bool)
            return np.asarray((target.margin(X) < 0) != (target.estimate.value > 0.5))

        return RegionSearch(sites, target.response, rare, target.max_beta, target.cautious_beta)

    def runs(self) -> Array:
        """Rows that cover the candidates which no run has ruled out; often none."""
        max_beta, cautious = self.max_beta, self.cautious_beta
        if cautious == max_beta:
            return self._cover(max_beta, most=CANDIDATES)
        if not len(self._cover(max_beta, most=1)):
            return self.sites.X[:0]
        # Search at the larger radius, so that a small change in the estimate needs no new search.
        rows = self._cover(cautious, most=CANDIDATES)
        return rows if len(rows) else self._cover(max_beta, most=CANDIDATES)

    def unseen_share(self) -> float:
        """The share of the candidates that no successful run has ruled out."""
        return len(self._uncovered(self.max_beta, self.sites.scores[:0])) / CANDIDATES

    def unseen_probability(self) -> float:
        """A 95% upper bound on the probability of an unseen failure region.

        Each candidate is moved until it touches a safe run. Its probability there, outside the
        predicted regions, is Φ(-β) / √(1 + κ β) times its share outside them. This is the 95%
        quantile of those: 1.3e-3 if 5% of flat candidates reach β = 3 or nearer.
        """
        candidates = CandidateLimitStates.beyond(self.max_beta, self._tried.shape[1])
        return float(np.quantile(candidates.largest_probabilities(self._tried, self._rest), 0.95))

    @cached_property
    def _tried(self) -> Array:
        good = self.sites.scores[~self.sites.failed]
        return np.asarray(good[self._informative(good)])

    def _rest(self, points: Array) -> tuple[Array, Array]:
        """The points as discrete inputs allow them, and which are clear of predicted failure."""
        clear = ~self._fails(points, ON_EDGE)
        if any(marginal.discrete for marginal in self.sites.space.inputs.laws):
            points = self.sites.scores_of(self.sites.rows_at(points.clip(-FURTHEST, FURTHEST)))
        return points, clear

    def _fails(self, points: Array, outwards: float = 0.0) -> Array:
        """Whether the rarer outcome is predicted so much further out than the points."""
        if not len(points):
            return np.zeros(0, dtype=bool)
        moved = (points + outwards * unit(points)).clip(-FURTHEST, FURTHEST)
        return self.rare(self.sites.rows_at(moved))

    def _informative(self, points: Array) -> Array:
        """Which points can rule out a candidate: all but those deep inside a predicted region."""
        return ~(self._fails(points) & self._fails(points, -ON_EDGE))

    def _uncovered(self, max_beta: float, untriable: Array) -> CandidateLimitStates:
        """The candidates that hold no safe run and no `untriable` point."""
        tried = np.vstack([untriable, self._tried])
        candidates = CandidateLimitStates.beyond(max_beta, tried.shape[1]).without(tried)
        return candidates.restricted_to(self._rest).without(tried)

    def _cover(self, max_beta: float, most: int) -> Array:
        sites, rng = self.sites, np.random.default_rng(len(self.sites.X))
        unseen, picked = self._uncovered(max_beta, sites.scores[sites.failed]), sites.X[:0]
        while len(unseen) >= _LEAST_GAIN * CANDIDATES and len(picked) < most:
            X = sites.rows_at(self._on_safe_side(_far_points(unseen, max_beta, rng)))
            scores = sites.scores_of(X)
            usable = sites.is_new(X) & (self.response.crash_chance(X) <= 0.5)
            counts = (unseen.depths(scores) >= 0).sum(1) * usable * self._informative(scores)
            if counts[best := int(counts.argmax())] < _LEAST_GAIN * CANDIDATES:
                break
            picked, unseen = np.vstack([picked, X[best]]), unseen.without(scores[[best]])
        return picked

    def _on_safe_side(self, points: Array) -> Array:
        """The points, with those predicted to fail moved inwards to the boundary, by bisection."""
        failing = self._fails(points)
        safe, far = 0 * points[failing], points[failing]
        for _ in range(8):
            fails = self._fails(middle := (safe + far) / 2)[:, None]
            safe, far = np.where(fails, safe, middle), np.where(fails, middle, far)
        return np.vstack([points[~failing], safe])


def _far_points(unseen: CandidateLimitStates, max_beta: float, rng: np.random.Generator) -> Array:
    """Far points that each lie in many of the candidate regions."""
    d = unseen.normals.shape[1]
    cosine = np.sqrt(stats.beta.isf(2 * _CAP, 0.5, (d - 1) / 2)) if d > 1 else 1.0
    radius, limit = max_beta * max(1.25, 1 / cosine), min(max_beta + _BEYOND, FURTHEST)

    def placed(sums: Array) -> Array:
        return np.asarray((radius * unit(sums)).clip(-limit, limit))

    starts = rng.integers(len(unseen), size=(_STARTS, max(d // 2, 1)))
    tries = [placed(unseen.normals[starts].sum(1))]
    for _ in range(5):  # move towards the candidates whose boundary is near
        near = np.exp(-2 * unseen.depths(tries[-1]) ** 2)
        tries.append(placed(tries[-1] + 0.25 * placed(near @ unseen.normals)))
    return np.vstack(tries)
