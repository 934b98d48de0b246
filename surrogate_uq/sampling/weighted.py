"""Weighted samples, several at a time, and ways to thin them."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Array

T = TypeVar("T")
_BODY = 1 / 64  # a row with more than this probability beyond it is in no tail


def _cached(method: Callable[[Any], T]) -> "cached_property[T]":
    """Python 3.11 locks a `cached_property` for all instances, so threads would sort in turn."""
    vars(own := cached_property(method))["lock"] = nullcontext()
    return own


@dataclass(frozen=True)
class Weighted:
    """`values` is `(samples, rows)`. `weights` is the same or `(1, rows)`; each row sums to 1."""

    values: Array
    weights: Array

    @staticmethod
    def of(values: Array, weights: Array | None = None) -> "Weighted":
        """Values that are not finite get no weight."""
        weights = np.atleast_2d(np.ones(values.shape[1]) if weights is None else weights)
        if not (finite := np.isfinite(values)).all():
            stand_in = np.take_along_axis(values, finite.argmax(1)[:, None], axis=1)
            values, weights = np.where(finite, values, stand_in), weights * finite
        with np.errstate(invalid="ignore"):
            return Weighted(np.ascontiguousarray(values), weights / weights.sum(1, keepdims=True))

    def average(self, terms: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", *np.broadcast_arrays(terms, self.weights)))

    @_cached
    def mean(self) -> Array:
        origin = self.values[:, self.values.shape[1] // 2]  # so that an offset costs no digits
        return np.asarray(origin + self.average(self.values - origin[:, None]))

    @property
    def centred(self) -> Array:
        return np.asarray(self.values - self.mean[:, None])

    @_cached
    def variance(self) -> Array:
        return self.average(self.centred**2)

    @_cached
    def std(self) -> Array:
        """Right even where the variance is too large or too small for a float."""
        centred = self.centred
        unit = np.ldexp(1.0, np.frexp(abs(centred).max(1))[1] - 1)
        return np.asarray(unit * np.sqrt(self.average((centred / unit[:, None]) ** 2)))

    @_cached
    def ordered(self) -> tuple[Array, Array]:
        """The sorted values, and the probability up to the middle of each."""
        if len(self.weights) == 1 and np.ptp(self.weights) == 0:
            rows = self.values.shape[1]
            levels = np.broadcast_to((np.arange(rows) + 0.5) / rows, self.values.shape)
            return np.sort(self.values, axis=1), levels
        values, order = _sorted(self.values)
        weights = self.weights.take(order + _starts(order) if len(self.weights) > 1 else order)
        levels = np.cumsum(weights, 1)
        levels -= np.divide(weights, 2, out=weights)
        return values, levels

    def quantile(self, p: Array | float) -> Array:
        """One level for all samples, or one for each."""
        values, levels = self.ordered
        return _interpolate(np.broadcast_to(p, len(values)), levels, values)

    def smooth_cdf(self, y: float) -> Array:
        """The CDF drawn straight between the values, which moves as soon as they do."""
        values, levels = self.ordered
        inside = _interpolate(np.full(len(values), y), values, levels)
        return np.where(y < values[:, 0], 0.0, np.where(y >= values[:, -1], 1.0, inside))


def _starts(rows: Array) -> Array:
    """Where each row begins in the flat array, for `take`, which is the fastest gather."""
    return np.asarray(rows.shape[1] * np.arange(len(rows))[:, None])


def _sorted(values: Array) -> tuple[Array, Array]:
    """Each row in order, and that order.

    `sort` takes a third of the time of `argsort`, so each value carries its place in its last bits.
    The rows in which those bits mattered are sorted again.
    """
    values = np.ascontiguousarray(values, float)
    low = 2 ** values.shape[1].bit_length() - 1
    order = values.view(np.int64) & ~low
    order |= np.arange(values.shape[1])
    order.view(float).sort(axis=1)
    order &= low
    found = values.take(order + _starts(order), mode="clip")  # an infinity loses its place
    again = ~(found[:, 1:] >= found[:, :-1]).all(1) | ~np.isfinite(values).all(1)
    order[again] = np.argsort(values[again], axis=1)
    found[again] = np.take_along_axis(values[again], order[again], 1)
    return found, order


def _interpolate(x: Array, knots: Array, heights: Array) -> Array:
    """`np.interp` for each row, which neither overflows nor copies the rows."""
    rows, size = np.arange(len(x)), knots.shape[1]
    beyond = knots > x[:, None]  # quicker than a search in each row, for the many short ones
    passed = np.where(beyond[:, -1], beyond.argmax(1), size)
    right = passed.clip(min(1, size - 1), size - 1)
    left = np.maximum(right - 1, 0)
    width = knots[rows, right] - knots[rows, left]
    share = np.clip((x - knots[rows, left]) / np.where(width > 0, width, np.inf), 0, 1)
    return np.asarray(heights[rows, left] + share * (heights[rows, right] - heights[rows, left]))


def _chances(tails: Array, size: float) -> Array:
    """Chances of being kept that sum to `size`, and rise to 1 as the tail probability falls."""
    priority, factor = tails**-0.6, 0.0
    for _ in range(8):
        sure = factor * priority >= 1
        factor = (size - sure.sum()) / max(priority[~sure].sum(), 1e-300)
    return np.asarray(np.minimum(factor * priority, 1))


def _tails(n: int) -> Array:
    return np.asarray(np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5)


def thin_rows(values: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `size` rows of `(rows, columns)` and their weights; every column keeps its tails.

    The rows are taken evenly along the first column's order.
    """
    n = len(values)
    if size >= n:
        return np.arange(n), np.ones(n)
    orders, tails = np.argsort(values, axis=0).T, np.full(n, np.inf)
    for order in orders:
        tails[order] = np.minimum(tails[order], _tails(n))
    chances = _chances(tails[orders[0]], size)
    taken = np.diff(np.floor(np.r_[0, np.cumsum(chances)] + rng.random())) > 0
    return orders[0][taken], 1 / chances[taken]


def thin_to_prefix(values: Array, size: int) -> tuple[Array, Array]:
    """As `thin_rows`, for rows of a Sobol sequence that are to be weighted by their inputs.

    Rows picked by their outputs lose the sequence's balance in the inputs, and such weights then
    add noise. The first `size` rows keep it. The tails, as they thin, get longer prefixes.
    """
    n = len(values)
    tails = _tails(n)[np.argsort(np.argsort(values, axis=0), axis=0)].min(1) / n
    doublings = np.ceil(np.log2(_BODY / tails)).clip(0)
    lengths = np.minimum(size * 2**doublings, n)
    rows = np.flatnonzero(np.arange(n) < lengths)
    return rows, n / lengths[rows]


def rank_strata(n: int, size: int) -> Array:
    """Where each of about `size` strata of `n` ranks begins. They narrow to one in the tails."""
    if size >= n:
        return np.arange(n)
    marks = np.floor(np.cumsum(_chances(_tails(n), max(size, 2))) - 1e-6)
    return np.flatnonzero(np.diff(marks, prepend=-np.inf))


def thin_columns(values: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `size` values of each column on its own, one per rank stratum, and their weights."""
    n = len(values)
    if size >= n:
        return values, np.ones(n)
    starts = rank_strata(n, size)
    widths = np.diff(starts, append=n)
    return np.sort(values, axis=0)[starts + rng.integers(widths)], widths.astype(float)
