"""The families that may have given the measurements.

A family is a function that gives the normal scores Φ⁻¹(F(x)) of points `x`, for columns of
parameters. The first two are its location and log scale, in units of the measurements' spread, so
that one vague prior serves all families and cancels between them (Berger, Pericchi and Varshavsky
1998). Any further parameter is standard normal a priori.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammainc, gammaincc, ndtr, ndtri_exp

from ...core.arrays import Array
from ..continuous import wald_tails
from .cells import Cells, score

Link = Callable[[Array], Array]
_VAGUE_PRIOR = (10.0, 3.0)  # the standard deviations of the location and the log scale


@dataclass(frozen=True)
class ParametricFamily:
    """`weight` is its share of the prior; one with none is used only by name."""

    formula: Callable[..., Array]
    weight: float
    shapes: int = 0
    positive: bool = False

    @property
    def prior(self) -> Array:
        """The standard deviation of each parameter."""
        return np.r_[_VAGUE_PRIOR, np.ones(self.shapes)]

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


def _standard(
    x: Array, cells: Cells, location: Array, log_scale: Array, link: Link = np.array
) -> Array:
    left, centre, right = (link(mark) for mark in cells.sigma_points)
    return np.asarray(((link(x) - centre) / (right - left) * 2 - location) / np.exp(log_scale))


def _log(x: Array) -> Array:
    return np.asarray(np.log(np.maximum(x, 0)))


def _gap(cells: Cells, shape: Array) -> Array:
    """How far an unknown bound lies beyond the values. Its prior is flat near 0."""
    return np.asarray(2 * cells.spread * ndtr(shape) / ndtr(-shape))


def _gumbel_scores(u: Array) -> Array:
    """Gumbel's distribution of maxima, with about the normal's median and quartiles."""
    return np.asarray(ndtri_exp(-np.log(2) * np.exp(-1.17 * u)))


def _gumbel(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    return _gumbel_scores(_standard(x, cells, location, log_scale))


def _logistic(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    u = 1.67 * _standard(x, cells, location, log_scale)
    return score(expit(u), expit(-u))


def _laplace(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    u = _standard(x, cells, location, log_scale)
    return np.asarray(-np.sign(u) * ndtri_exp(-abs(u) - np.log(2)))


def _unit_range(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    """From 0 to 1 across a range that starts out a little wider than the values'."""
    first, last = cells.starts[0], cells.ends[-1]
    u = (2 * (x - first) / (last - first) - 1 - location) / np.exp(log_scale) / 1.2
    return np.asarray(np.clip((u + 1) / 2, 0, 1))


def _uniform(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    v = _unit_range(x, cells, location, log_scale)
    return np.where(v % 1 == 0, (v - 0.5) * np.inf, score(v, 1 - v))


def _triangular(x: Array, cells: Cells, location: Array, log_scale: Array, peak: Array) -> Array:
    v, mode = _unit_range(x, cells, location, log_scale), ndtr(peak)
    below = np.where(v < mode, v**2 / mode, 1 - (1 - v) ** 2 / (1 - mode))
    return np.where(v % 1 == 0, (v - 0.5) * np.inf, score(below, 1 - below))


def _lognormal(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    return _standard(x, cells, location, log_scale, lambda x: _log(x - origin(cells)))


def _weibull(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    return -_gumbel_scores(-_lognormal(x, cells, location, log_scale))


def _relative(x: Array, cells: Cells, location: Array, log_scale: Array) -> tuple[Array, Array]:
    """A positive value over its distribution's mean, and the mean over the standard deviation."""
    left, centre, right = cells.sigma_points - origin(cells)
    unit = np.tanh(np.log(right / left) / 2)
    ratio = np.maximum(x - origin(cells), 0) / centre / np.exp(location * unit)
    return ratio, np.exp(-log_scale) / unit


def _gamma(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    ratio, root = _relative(x, cells, location, log_scale)
    shape, point = np.broadcast_arrays(root**2, root**2 * ratio)
    below = gammainc(shape, point)
    above, far = 1 - below, below > 0.999
    above[far] = gammaincc(shape[far], point[far])
    return score(below, above)


def _wald(x: Array, cells: Cells, location: Array, log_scale: Array) -> Array:
    ratio, root = _relative(x, cells, location, log_scale)
    return score(*wald_tails(np.log(ratio), root))


def _sinh_arcsinh(
    x: Array, cells: Cells, location: Array, log_scale: Array, *shape: Array
) -> Array:
    """Jones and Pewsey's (2009) sinh-arcsinh family, with a power for each tail; 1 is normal."""
    w, (both, skew) = np.arcsinh(_standard(x, cells, location, log_scale)), shape
    right, left = (np.exp(0.4 * both + side * skew - 0.15) for side in (-0.35, 0.35))
    return np.asarray((np.exp(right * w) - np.exp(-left * w)) / (right + left))


def _skewed_t(x: Array, cells: Cells, location: Array, log_scale: Array, *shape: Array) -> Array:
    """Wallace's (1959) form of Student's t, skewed, with a finite variance."""
    u, freedom = _standard(x, cells, location, log_scale), 2 + 2 * np.exp(shape[0])
    u = u + np.tanh(0.4 * shape[1]) * (np.hypot(1, u) - 1)
    return np.asarray(np.sign(u) * np.sqrt(freedom * np.log1p(u**2 / freedom)))


def _extreme_value(
    x: Array, cells: Cells, location: Array, log_scale: Array, shape: Array
) -> Array:
    """The generalised extreme value distribution, with a finite variance."""
    u, index = _standard(x, cells, location, log_scale), 0.5 * np.tanh(0.2 + 0.7 * shape)
    return _gumbel_scores(np.log1p(np.maximum(index * u, -1)) / index)


def _bounded_below(
    x: Array, cells: Cells, location: Array, log_scale: Array, shape: Array
) -> Array:
    """Weibull's distribution of three parameters."""
    start = cells.starts[0] - _gap(cells, shape)
    return -_gumbel_scores(-_standard(x, cells, location, log_scale, lambda x: _log(x - start)))


def _bounded_above(
    x: Array, cells: Cells, location: Array, log_scale: Array, shape: Array
) -> Array:
    """Weibull's distribution of three parameters, reflected."""
    end = cells.ends[-1] + _gap(cells, shape)
    return _gumbel_scores(_standard(x, cells, location, log_scale, lambda x: -_log(end - x)))


def _bounded(x: Array, cells: Cells, location: Array, log_scale: Array, *shape: Array) -> Array:
    """Johnson's (1949) bounded distribution."""
    start, end = cells.starts[0] - _gap(cells, shape[0]), cells.ends[-1] + _gap(cells, shape[1])
    return _standard(x, cells, location, log_scale, lambda x: _log(x - start) - _log(end - x))


# The families with free shapes have most of the prior: measurements seldom follow a textbook
# distribution far into its tails.
CANDIDATES = {
    "normal": ParametricFamily(_standard, 2),
    "lognormal": ParametricFamily(_lognormal, 1, positive=True),
    "weibull": ParametricFamily(_weibull, 0.5, positive=True),
    "gamma": ParametricFamily(_gamma, 0.5, positive=True),
    "gumbel": ParametricFamily(_gumbel, 0.5),
    "logistic": ParametricFamily(_logistic, 0),
    "laplace": ParametricFamily(_laplace, 0),
    "wald": ParametricFamily(_wald, 0, positive=True),
    "uniform": ParametricFamily(_uniform, 0),
    "triangular": ParametricFamily(_triangular, 0, 1),
    "sinh-arcsinh": ParametricFamily(_sinh_arcsinh, 3, 2),
    "power tails": ParametricFamily(_skewed_t, 3, 2),
    "extreme value": ParametricFamily(_extreme_value, 1, 1),
    "bounded below": ParametricFamily(_bounded_below, 0.5, 1),
    "bounded above": ParametricFamily(_bounded_above, 0.5, 1),
    "bounded": ParametricFamily(_bounded, 1, 2),
}
