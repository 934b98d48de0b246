"""A nonparametric distribution, whose tails are fitted apart from its bulk.

The body follows the Bayesian bootstrap (Rubin 1981). Each tail is a generalised Pareto distribution
of the values beyond a threshold, which is the limit of nearly every tail (Pickands 1975).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp

from ...core.arrays import Array
from .cells import FAR, Cells, score, scores_between
from .posterior import adapt_proposal

_MOST_BINS = 200
_PRIOR = np.array([1.0, 1.0])


@np.errstate(all="ignore")
def _pareto(parameters: Array, excess: Array) -> Array:
    """The normal scores of excesses, in units of their median. The variance is finite."""
    log_scale, shape = parameters.T[:, :, None]
    index = 0.5 - 0.4 * np.exp(0.7 * shape)  # about 0.1, as Martins and Stedinger (2000) advise
    growth = np.expm1(index * np.log(2)) * excess / np.exp(log_scale)
    return np.asarray(-ndtri_exp(-np.log1p(np.maximum(growth, -1)) / index))


@dataclass(frozen=True)
class Tail:
    """Draws of the distribution of the distance beyond a threshold, which is at most `limit`."""

    parameters: Array
    unit: float
    limit: float

    @staticmethod
    def of(excesses: Cells, n: int, rng: np.random.Generator) -> "Tail":
        unit = float(excesses.sigma_points[1])

        def likelihood(parameters: Array) -> Array:
            return excesses.log_likelihood(_pareto(parameters, excesses.edges / unit))

        found = adapt_proposal(likelihood, _PRIOR).next_round(2048)
        return Tail(rng.permutation(found.draw(n)), unit, excesses.high)

    def beyond(self, excess: Array) -> Array:
        """The share `(n, points)` of the tail that lies further out."""
        shares = ndtr(-_pareto(self.parameters, np.r_[excess, self.limit] / self.unit))
        return np.asarray((shares[:, :-1] - shares[:, -1:]).clip(0) / (1 - shares[:, -1:]))


@dataclass(frozen=True)
class FreeForm:
    """Posterior draws: their normal scores `levels` at the body's `edges`, and their two tails."""

    edges: Array
    levels: Array
    tails: tuple[Tail, Tail]

    @staticmethod
    def of(cells: Cells, n: int, rng: np.random.Generator) -> "FreeForm":
        starts, ends, counts, size = cells.starts, cells.ends, cells.counts, len(cells.counts)
        share = min(2 / np.sqrt(cells.n), 1 / 3)  # of the values, in each tail
        first = min(cells.at_ranks(np.array([share]))[0], size // 2 - 1)
        last = max(cells.at_ranks(np.array([1 - share]))[0], first + 1)
        # The edges are order statistics at even steps of the normal score. A gap that is wide
        # beside the values' spread gets edges of its own, and so does a value that many share.
        bins = min(int(np.sqrt(cells.n) * (1 - 2 * share) / 1.5), _MOST_BINS)
        ranked = cells.at_ranks(ndtr(np.linspace(-1, 1, bins + 1) * ndtri(share)))
        gaps = np.flatnonzero(starts[1:] - ends[:-1] > 4 * cells.spread / np.sqrt(cells.n))
        shared = np.flatnonzero(counts > np.sqrt(cells.n) / 2 + 1)
        inner, opened = np.r_[ranked[1:-1], gaps, shared], np.r_[gaps + 1, shared]
        inner = np.r_[first, inner[(first < inner) & (inner < last)]]
        opened = np.r_[opened[(first < opened) & (opened < last)], last]
        totals = np.cumsum(counts)
        edges, place = np.unique(np.r_[ends[inner], starts[opened]], return_index=True)
        below = np.maximum.accumulate(np.r_[totals[inner], totals[opened - 1]][place])
        held = np.diff(np.r_[0, below, cells.n])
        # An empty bin's Dirichlet parameter is its width over the spread, at most Jeffreys' 1/2.
        unseen = np.r_[0, np.minimum(np.diff(edges) / cells.spread, 0.5), 0]
        shares = cells.bootstrap(edges, held, unseen, n, rng)
        left = cells.excesses(first, -1, edges, shares.mean(0))
        right = cells.excesses(last, 1, edges, shares.mean(0))
        tails = Tail.of(left, n, rng), Tail.of(right, n, rng)
        return FreeForm(edges, scores_between(shares), tails)

    def __call__(self, x: Array) -> Array:
        """The normal scores `(n, points)`."""
        scores = np.array([np.interp(x, self.edges, row) for row in self.levels])
        for end, sign, tail in zip((0, -1), (-1, 1), self.tails):
            excess = sign * (x - self.edges[end])
            outer = ndtr(-sign * self.levels[:, [end]]) * tail.beyond(excess[excess > 0])
            scores[:, excess > 0] = sign * score(1 - outer, outer)
        return np.asarray(scores.clip(-FAR, FAR))
