"""The search for unseen regions: runs that leave no simple region of weight untried.

A run that fails rules nothing out: the boundary before it may lie much nearer than the fit has it.
So only safe runs count, and those on the predicted boundary. For a probability above a half,
the two outcomes change places.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from ....core.arrays import Array
from ..reading import Reading
from ..sites import FURTHEST, Sites
from .hiding import SUSPECTS, HidingPlaces, unit

ON_EDGE = 0.15  # in normal scores: a run this near to a boundary settles where it is
_STARTS = 48
_WORTH = 0.015  # the least share of the hiding places that a run must rule out
_CAP = 0.12  # the share of oblique directions that one run is placed to see
_BEYOND = 0.75  # how far past the frontier a single input may go, in normal scores


@dataclass(frozen=True)
class Search:
    """For one goal. Points are in the normal scores of the inputs that vary."""

    reading: Reading
    sites: Sites

    def runs(self) -> Array:
        """A greedy cover of the hiding places that are still open; often no row."""
        frontier, cautious = self.reading.frontier, self.reading.cautious_frontier
        if cautious == frontier:
            return self._cover(frontier, most=SUSPECTS)
        if not len(self._cover(frontier, most=1)):
            return self.sites.X[:0]
        # A frontier that moves out a little must not call for the whole search again.
        rows = self._cover(cautious, most=SUSPECTS)
        return rows if len(rows) else self._cover(frontier, most=SUSPECTS)

    def unseen_share(self) -> float:
        """The share of the hiding places that no successful run has ruled out."""
        return len(self._open(self.reading.frontier, self.sites.scores[:0])) / SUSPECTS

    def room(self) -> float:
        """The most that 95% of the simple regions which agree with the runs could add."""
        places = HidingPlaces.beyond(self.reading.frontier, len(self.sites.space.varying))
        return float(np.quantile(places.room(self._tried, self._rest), 0.95))

    @cached_property
    def _tried(self) -> Array:
        good = self.sites.scores[~self.sites.failed]
        return np.asarray(good[self._telling(good)])

    def _rest(self, points: Array) -> tuple[Array, Array]:
        """The points as discrete inputs allow them, and which are clear of predicted failure."""
        clear = ~self._fails(points, ON_EDGE)
        if any(law.discrete for law in self.sites.space.inputs.laws):
            points = self.sites.scores_of(self.sites.rows_at(points.clip(-FURTHEST, FURTHEST)))
        return points, clear

    def _fails(self, points: Array, outwards: float = 0.0) -> Array:
        """Whether the rarer outcome is predicted so much further out than the points."""
        margin = self.reading.margin
        if margin is None or not len(points):
            return np.zeros(len(points), dtype=bool)
        moved = (points + outwards * unit(points)).clip(-FURTHEST, FURTHEST)
        failing = np.asarray(margin(self.sites.rows_at(moved)) < 0)
        return ~failing if self.reading.estimate.value > 0.5 else failing

    def _telling(self, points: Array) -> Array:
        return ~(self._fails(points) & self._fails(points, -ON_EDGE))

    def _open(self, frontier: float, untriable: Array) -> HidingPlaces:
        tried = np.vstack([untriable, self._tried])
        places = HidingPlaces.beyond(frontier, tried.shape[1]).without(tried)
        return places.beside(self._rest).without(tried)

    def _cover(self, frontier: float, most: int) -> Array:
        sites, rng = self.sites, np.random.default_rng(len(self.sites.X))
        unseen, picked = self._open(frontier, sites.scores[sites.failed]), sites.X[:0]
        while len(unseen) >= _WORTH * SUSPECTS and len(picked) < most:
            X = sites.rows_at(self._drawn_back(_tries(unseen, frontier, rng)))
            scores = sites.scores_of(X)
            counts = (unseen.depths(scores) >= 0).sum(1) * sites.is_new(X) * self._telling(scores)
            counts *= self.reading.response.crash_chance(X) <= 0.5
            if counts[best := int(counts.argmax())] < _WORTH * SUSPECTS:
                break
            picked, unseen = np.vstack([picked, X[best]]), unseen.without(scores[[best]])
        return picked

    def _drawn_back(self, points: Array) -> Array:
        """Those predicted to fail move towards the medians, to the boundary."""
        failing = self._fails(points)
        safe, far = 0 * points[failing], points[failing]
        for _ in range(8):
            fails = self._fails(middle := (safe + far) / 2)[:, None]
            safe, far = np.where(fails, safe, middle), np.where(fails, middle, far)
        return np.vstack([points[~failing], safe])


def _tries(unseen: HidingPlaces, frontier: float, rng: np.random.Generator) -> Array:
    """Far points that each lie in many of the places."""
    d = unseen.normals.shape[1]
    cosine = np.sqrt(stats.beta.isf(2 * _CAP, 0.5, (d - 1) / 2)) if d > 1 else 1.0
    radius, limit = frontier * max(1.25, 1 / cosine), min(frontier + _BEYOND, FURTHEST)

    def placed(sums: Array) -> Array:
        return np.asarray((radius * unit(sums)).clip(-limit, limit))

    starts = rng.integers(len(unseen), size=(_STARTS, max(d // 2, 1)))
    tries = [placed(unseen.normals[starts].sum(1))]
    for _ in range(5):  # towards the places that it nearly sees
        near = np.exp(-2 * unseen.depths(tries[-1]) ** 2)
        tries.append(placed(tries[-1] + 0.25 * placed(near @ unseen.normals)))
    return np.vstack(tries)
