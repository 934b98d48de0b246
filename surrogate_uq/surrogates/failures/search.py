"""Forward selection of crash regions by minimum description length.

A region is kept if it lowers the loss by more than the log of the number of regions like it, which
corrects for having searched them all, plus a margin that sets the rate of false alarms.
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from math import comb, log

import numpy as np
from scipy.special import expit, xlogy

from ...core.arrays import Array
from .noisy_or import NoisyOr, Shape

_MARGIN = 1.2  # in nats; `benchmarks/crashes.py random` measures the false alarms
_PER_TERM = 1.0  # in nats, for each term after a region's first (Akaike 1974)
_MOST_REGIONS = 8
_MOST_CUTS = 4
_LINEAR, _QUADRATIC = (2, 3, 4, 6, 9, 14), (2, 3, 4)  # the numbers of columns in one edge
_RIDGE, _NEWTON_STEPS = 0.01, 10  # of a logistic regression, whose classes may not overlap


Proposals = Callable[[Array, Array], Iterator[tuple[Shape, float]]]


def select(Z: Array, crashed: Array) -> NoisyOr:
    """`Z` is `(columns, rows)`, standardised but for a first column of ones."""
    # A greedy search would take one curved region for two boxes, so it starts from each box count.
    starts = _grow(NoisyOr.fit((), Z, crashed), Z, crashed, [_boxes])
    ends = (_grow(start, Z, crashed, [_boxes, _polynomials])[-1] for start in starts)
    return min(ends, key=_length)


def _grow(start: NoisyOr, Z: Array, crashed: Array, kinds: list[Proposals]) -> list[NoisyOr]:
    """The start, and each step of adding the best region while that shortens the description."""
    # A region has a rate and a size, and each costs half the log of the count (Schwarz 1978).
    margin, path = _MARGIN + np.log1p(crashed.sum()), [start]
    while len((last := path[-1]).shapes) < _MOST_REGIONS:
        outside = np.ones(len(crashed), dtype=bool)
        for shape in last.shapes:
            outside &= shape.inside(Z) < 0.5
        if len(np.unique(crashed[outside])) < 2:
            break
        trials = (
            NoisyOr.fit((*last.shapes, shape), Z, crashed, last.cost + cost + margin)
            for kind in kinds
            for shape, cost in kind(Z[:, outside], crashed[outside])
        )
        if (best := min([last, *trials], key=_length)) is last:
            break
        path.append(best)
    return path


def _length(mixture: NoisyOr) -> float:
    return mixture.loss + mixture.cost


def _boxes(Z: Array, crashed: Array) -> Iterator[tuple[Shape, float]]:
    """Ever smaller boxes, each cut where the likelihood ratio is highest (Kulldorff 1997)."""
    inside, terms, weights, shrunk = np.ones(len(crashed), dtype=bool), [], [], []
    n, total, signed = len(crashed), crashed.sum(), np.vstack([Z[1:], -Z[1:]])
    for cuts in range(1, _MOST_CUTS + 1):
        if inside.sum() < 2 or crashed[inside].min() == 1:
            return
        order = np.argsort(-signed[:, inside], axis=1)
        values = np.take_along_axis(signed[:, inside], order, axis=1)
        hits, size = crashed[inside][order].cumsum(1)[:, :-1], np.arange(1, inside.sum())
        valid = (values[:, :-1] > values[:, 1:]) & (hits * n > total * size)
        if not valid.any():
            return
        fit = np.where(valid, _binomial(hits, size) + _binomial(total - hits, n - size), -np.inf)
        # Of cuts that part the runs alike, take that with the widest gap.
        fit += 1e-6 * (values[:, :-1] - values[:, 1:])
        j, k = divmod(int(fit.argmax()), len(size))
        cut = values[j, k : k + 2].mean()
        # In a column of two values, a soft edge is not identifiable from the background rate.
        soft = len(np.unique(values[j])) > 2
        shrunk += [False, soft]
        slope = (4 if soft else 40) / (
            values[j, k // 2] - values[j, min(k + k // 2 + 1, len(size))]
        )
        terms += [(0, 0), (0, 1 + j % (len(Z) - 1))]
        weights += [-slope * cut, slope if j < len(Z) - 1 else -slope]
        inside &= signed[j] > cut
        shape = Shape(
            np.array(terms), np.arange(cuts).repeat(2), np.array(weights), np.array(shrunk)
        )
        yield shape, cuts * log(len(signed)) + (cuts - 1) * _PER_TERM


def _binomial(hits: Array, size: Array) -> Array:
    """The highest log likelihood of so many hits."""
    rate = (hits / size).clip(0, 1)
    return np.asarray(size * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate)))


def _polynomials(Z: Array, crashed: Array) -> Iterator[tuple[Shape, float]]:
    """Oblique and curved edges, in the columns that say most about the crashes."""
    d, residual = len(Z) - 1, crashed - crashed.mean()
    linear, square = ((F @ residual) ** 2 / (F.var(1) + 1e-12) for F in (Z[1:], Z[1:] ** 2))
    orders = _stepwise(Z, crashed, min(d, max(_LINEAR))), 1 + np.argsort(-linear - square)
    for degree, sizes, order in zip((1, 2), (_LINEAR, _QUADRATIC), orders):
        for size in sorted({min(size, d) for size in sizes} - {1}):
            columns = [0, *np.sort(order[:size])]
            pairs = np.array(list(combinations_with_replacement(columns, 2)))
            terms = pairs if degree == 2 else pairs[: size + 1]
            cost = log(2 * comb(d, size)) + (len(terms) - 2) * _PER_TERM
            if cost + _MARGIN > -_binomial(crashed.sum(), np.array(len(crashed))):
                continue  # even a perfect fit would gain less than it costs
            design = Z[terms[:, 0]] * Z[terms[:, 1]]
            # Linear discriminant analysis, as a start.
            weights = np.linalg.lstsq(design.T, residual / crashed.var(), rcond=1e-6)[0]
            weights[0] += np.log(crashed.mean() / (1 - crashed.mean()))
            yield Shape(terms, np.zeros(len(terms), dtype=int), weights, terms[:, 1] > 0), cost


def _stepwise(Z: Array, crashed: Array, count: int) -> Array:
    """Columns in the order of their entry into a logistic regression, by Rao's score test.

    An input that only tilts an edge shows in the residuals, though hardly in the crashes.
    """
    chosen, weights = [0], np.array([np.log(crashed.mean() / (1 - crashed.mean()))])
    while len(chosen) <= count:
        A = Z[chosen]
        for _ in range(_NEWTON_STEPS):
            p = expit(weights @ A)
            weighted = A * p * (1 - p)
            hessian = weighted @ A.T + _RIDGE * np.eye(len(A))
            step = np.linalg.solve(hessian, A @ (crashed - p) - _RIDGE * weights)
            weights = weights + step / max(1.0, abs(step).max() / 2)
        rest = Z - np.linalg.solve(hessian, weighted @ Z.T).T @ A
        scores = (rest @ (crashed - p)) ** 2 / (rest**2 @ (p * (1 - p)) + _RIDGE)
        scores[chosen] = -1
        chosen, weights = [*chosen, int(scores.argmax())], np.r_[weights, 0]
    return np.array(chosen[1:])
