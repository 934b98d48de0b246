"""The families that may have given the measurements.

A family is a function that gives the normal scores Φ⁻¹(F(x)) of points `x`, for columns of
parameters. The first two shift and stretch it, in units of the measurements' own spread, so that
one vague prior serves all families and cancels between them (Berger, Pericchi and Varshavsky
1998). Any further parameter is standard normal beforehand.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, expit, gammainc, gammaincc, ndtr, ndtri_exp

from ...core.arrays import Array
from .cells import Cells, score

Link = Callable[[Array], Array]
_VAGUE = (10.0, 3.0)  # the prior standard deviations of the shift and of the stretch's logarithm


@dataclass(frozen=True)
class Family:
    """`weight` is its share of the prior; one with none is used only by name."""

    formula: Callable[..., Array]
    weight: float
    shapes: int = 0
    positive: bool = False

    @property
    def prior(self) -> Array:
        """The standard deviation of each parameter."""
        return np.r_[_VAGUE, np.ones(self.shapes)]

    def scores(self, cells: Cells, parameters: Array, x: Array) -> Array:
        """`(k, points)`, for `(k, parameters)`. Not yet cut to the bounds."""
        with np.errstate(all="ignore"):
            found = self.formula(x, cells, *parameters.T[:, :, None])
        return np.where(np.isinf(x), x, found)

    def allows(self, cells: Cells) -> bool:
        return not self.positive or origin(cells) > -np.inf


def origin(cells: Cells) -> float:
    """Where the families of positive values begin: at `low`, or else at 0 if all are above it."""
    return 0.0 if np.isinf(cells.low) and cells.starts[0] + cells.ends[0] > 0 else cells.low


def _standard(x: Array, cells: Cells, shift: Array, stretch: Array, link: Link = np.array) -> Array:
    left, centre, right = (link(mark) for mark in cells.landmarks)
    return np.asarray(((link(x) - centre) / (right - left) * 2 - shift) / np.exp(stretch))


def _log(x: Array) -> Array:
    return np.asarray(np.log(np.maximum(x, 0)))


def _gap(cells: Cells, shape: Array) -> Array:
    """How far an unknown bound lies beyond the values. Its prior is flat near 0."""
    return np.asarray(2 * cells.spread * ndtr(shape) / ndtr(-shape))


def _largest(u: Array) -> Array:
    """Gumbel's law of maxima, with about the normal's median and quartiles."""
    return np.asarray(ndtri_exp(-np.log(2) * np.exp(-1.17 * u)))


def _normal(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    return _standard(x, cells, shift, stretch)


def _gumbel(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    return _largest(_standard(x, cells, shift, stretch))


def _logistic(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    u = 1.67 * _standard(x, cells, shift, stretch)
    return score(expit(u), expit(-u))


def _laplace(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    u = _standard(x, cells, shift, stretch)
    return np.asarray(-np.sign(u) * ndtri_exp(-abs(u) - np.log(2)))


def _across(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    """From 0 to 1 across a range that starts out a little wider than the values'."""
    first, last = cells.starts[0], cells.ends[-1]
    u = (2 * (x - first) / (last - first) - 1 - shift) / np.exp(stretch) / 1.2
    return np.asarray(np.clip((u + 1) / 2, 0, 1))


def _uniform(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    v = _across(x, cells, shift, stretch)
    return np.where(v % 1 == 0, (v - 0.5) * np.inf, score(v, 1 - v))


def _triangular(x: Array, cells: Cells, shift: Array, stretch: Array, peak: Array) -> Array:
    v, mode = _across(x, cells, shift, stretch), ndtr(peak)
    below = np.where(v < mode, v**2 / mode, 1 - (1 - v) ** 2 / (1 - mode))
    return np.where(v % 1 == 0, (v - 0.5) * np.inf, score(below, 1 - below))


def _lognormal(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    return _standard(x, cells, shift, stretch, lambda x: _log(x - origin(cells)))


def _weibull(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    return -_largest(-_lognormal(x, cells, shift, stretch))


def _relative(x: Array, cells: Cells, shift: Array, stretch: Array) -> tuple[Array, Array]:
    """A positive value over its law's mean, and the mean over the standard deviation."""
    left, centre, right = cells.landmarks - origin(cells)
    unit = np.tanh(np.log(right / left) / 2)
    ratio = np.maximum(x - origin(cells), 0) / centre / np.exp(shift * unit)
    return ratio, np.exp(-stretch) / unit


def _gamma(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    ratio, root = _relative(x, cells, shift, stretch)
    shape, point = np.broadcast_arrays(root**2, root**2 * ratio)
    below = gammainc(shape, point)
    above, far = 1 - below, below > 0.999
    above[far] = gammaincc(shape[far], point[far])
    return score(below, above)


def _wald(x: Array, cells: Cells, shift: Array, stretch: Array) -> Array:
    ratio, root = _relative(x, cells, shift, stretch)
    a, b = (root * (ratio + side) / np.sqrt(ratio) for side in (-1, 1))
    second = np.exp(-(a**2) / 2) * erfcx(b / np.sqrt(2)) / 2
    return score(ndtr(a) + second, np.maximum(ndtr(-a) - second, 0))


def _free_tails(x: Array, cells: Cells, shift: Array, stretch: Array, *shape: Array) -> Array:
    """Jones and Pewsey's (2009) sinh-arcsinh law, with a power for each tail; 1 is normal."""
    w, (both, skew) = np.arcsinh(_standard(x, cells, shift, stretch)), shape
    right, left = (np.exp(0.4 * both + side * skew - 0.15) for side in (-0.35, 0.35))
    return np.asarray((np.exp(right * w) - np.exp(-left * w)) / (right + left))


def _power_tails(x: Array, cells: Cells, shift: Array, stretch: Array, *shape: Array) -> Array:
    """Wallace's (1959) form of Student's t, skewed, with a finite variance."""
    u, freedom = _standard(x, cells, shift, stretch), 2 + 2 * np.exp(shape[0])
    u = u + np.tanh(0.4 * shape[1]) * (np.hypot(1, u) - 1)
    return np.asarray(np.sign(u) * np.sqrt(freedom * np.log1p(u**2 / freedom)))


def _extreme_value(x: Array, cells: Cells, shift: Array, stretch: Array, shape: Array) -> Array:
    """The generalised extreme value law, with a finite variance."""
    u, index = _standard(x, cells, shift, stretch), 0.5 * np.tanh(0.2 + 0.7 * shape)
    return _largest(np.log1p(np.maximum(index * u, -1)) / index)


def _floor(x: Array, cells: Cells, shift: Array, stretch: Array, shape: Array) -> Array:
    """Weibull's law of three parameters."""
    start = cells.starts[0] - _gap(cells, shape)
    return -_largest(-_standard(x, cells, shift, stretch, lambda x: _log(x - start)))


def _ceiling(x: Array, cells: Cells, shift: Array, stretch: Array, shape: Array) -> Array:
    """Its mirror image."""
    end = cells.ends[-1] + _gap(cells, shape)
    return _largest(_standard(x, cells, shift, stretch, lambda x: -_log(end - x)))


def _bounded(x: Array, cells: Cells, shift: Array, stretch: Array, *shape: Array) -> Array:
    """Johnson's (1949) bounded law."""
    start, end = cells.starts[0] - _gap(cells, shape[0]), cells.ends[-1] + _gap(cells, shape[1])
    return _standard(x, cells, shift, stretch, lambda x: _log(x - start) - _log(end - x))


# The families with free shapes have most of the prior: measurements seldom follow a textbook law
# far into its tails.
CANDIDATES = {
    "normal": Family(_normal, 2),
    "lognormal": Family(_lognormal, 1, positive=True),
    "weibull": Family(_weibull, 0.5, positive=True),
    "gamma": Family(_gamma, 0.5, positive=True),
    "gumbel": Family(_gumbel, 0.5),
    "logistic": Family(_logistic, 0),
    "laplace": Family(_laplace, 0),
    "wald": Family(_wald, 0, positive=True),
    "uniform": Family(_uniform, 0),
    "triangular": Family(_triangular, 0, 1),
    "sinh-arcsinh": Family(_free_tails, 3, 2),
    "power tails": Family(_power_tails, 3, 2),
    "extreme value": Family(_extreme_value, 1, 1),
    "bounded below": Family(_floor, 0.5, 1),
    "bounded above": Family(_ceiling, 0.5, 1),
    "bounded": Family(_bounded, 1, 2),
}
