"""Laws given by a table: constants, counts, observations."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..core.arrays import Array, choice
from ..core.frames import as_pandas
from .law import Law
from .measured.averaging import Measured, learn
from .measured.candidates import CANDIDATES
from .measured.cells import Cells

FEWEST_VALUES = 5  # with fewer values, the tails would be the prior's alone
_HEAP = 5  # times as many repeats as any other value has


@dataclass(eq=False, repr=False)
class Atoms(Law):
    """Finitely many rising `values`, with their `probabilities`."""

    values: Array
    probabilities: Array
    text: str = ""
    discrete = True

    def ppf(self, u: Any) -> Array:
        possible = self.probabilities > 0
        steps = np.cumsum(self.probabilities[possible])[:-1]
        return self.values[possible][np.searchsorted(steps, u)]

    def cdf(self, x: Any) -> Array:
        steps = np.r_[0.0, np.cumsum(self.probabilities)[:-1], 1.0]
        return steps[np.searchsorted(self.values, x, side="right")]

    def pdf(self, x: Any) -> Array:
        return self.cdf(x) - self._below(x)

    @property
    def nodes(self) -> tuple[Array, Array]:
        return self.values, self.probabilities

    @property
    def integer(self) -> bool:
        return len(self.values) > 1 and bool((self.values % 1 == 0).all())

    def __repr__(self) -> str:
        low, high = self.support()
        if low == high:
            return f"{low:.12g}"
        return self.text or f"{len(self.values)} values from {low:g} to {high:g}"


class IntegerConstant(Atoms):
    """A constant that was given as an integer: 100, but not 100.0."""

    integer = True


def constant(value: float) -> Atoms:
    """The law of an input that does not vary."""
    if not np.isfinite(float(value)):
        raise ValueError(f"a constant must be finite, got {value}.")
    kind = IntegerConstant if isinstance(value, int) else Atoms
    return kind(np.array([float(value)]), np.ones(1))


@dataclass(eq=False, repr=False)
class Tabulated(Law):
    """The CDF that joins rising `values` and their `cumulative` probabilities by straight lines."""

    values: Array
    cumulative: Array
    mixed = True

    def ppf(self, u: Any) -> Array:
        return np.asarray(np.interp(u, self.cumulative, self.values))

    def cdf(self, x: Any) -> Array:
        inside = np.interp(x, self.values, self.cumulative, left=0.0)
        return np.where(np.greater_equal(x, self.values[-1]), 1.0, inside)

    @property
    def nodes(self) -> tuple[Array, Array]:
        levels = np.union1d(self.cumulative, np.linspace(0, 1, 257))
        points, weights = np.polynomial.legendre.leggauss(2)
        widths = np.diff(levels)[:, None] / 2
        x = self.ppf(levels[:-1, None] + widths * (1 + points))
        return x.ravel(), (widths * weights).ravel()

    def __repr__(self) -> str:
        return f"tabulated from {self.values[0]:g} to {self.values[-1]:g}"


def empirical(values: Array, weights: Array, integer: bool | None = None) -> Law:
    """The distribution of exactly these values; interpolated, unless they are whole and repeat."""
    distinct, owner = np.unique(values, return_inverse=True)
    if integer is None:
        integer = len(distinct) < len(values) and not (distinct % 1).any()
    if integer or len(distinct) == 1:
        return Atoms(distinct, np.bincount(owner, weights) / weights.sum())
    order = np.argsort(values)
    return Tabulated(values[order], (weights[order].cumsum() - weights[order] / 2) / weights.sum())


def observed(
    values: Any,
    law: str = "auto",
    *,
    low: float | None = None,
    high: float | None = None,
    integer: bool | None = None,
    cumulative: Any = None,
) -> Law:
    """The law of an input that is known from measurements, with the uncertainty that they leave.

    Analyses carry that uncertainty into their intervals, as `Estimate.input_error`.

    Parameters
    ----------
    values : array (n,)
        At least five independent measurements.
    law : str
        "auto" averages over the families that the values allow. A name, such as "lognormal", takes
        that family as known. "empirical" takes the values as the whole population: its CDF is
        interpolated between them, never leaves their range, and has no uncertainty.
    low, high : float, optional
        Bounds that the input cannot pass, such as `low=0` for a strength.
    integer : bool, optional
        Whether the input is a count. By default it is if the values are whole and some repeat.
    cumulative : array (n,), optional
        The probability at or below each value, where the table is a known CDF and not a sample.

    Returns
    -------
    Law
        A learned one has the probability of each family as `families`, and draws of itself as
        `plausible(n, rng)`.

    Examples
    --------
    >>> strength = observed([412.5, 398.0, 430.2, 405.1, 421.7, 409.3, 416.0], low=0)
    >>> strength.measurements, bool(strength.cdf(390) > 0.01)
    (7, True)
    >>> round(observed([9.5, 10.0, 11.1], law="empirical").mean(), 6)
    10.2
    """
    choice("law", law, ("auto", "empirical", *CANDIDATES))
    values, given = _column(values), np.asarray(as_pandas(values))
    if given.dtype == bool and law != "empirical":
        low, high = 0, 1
    least, most = _bounds(values, low, high)
    if cumulative is not None:
        if law not in ("auto", "empirical"):
            raise ValueError(f"cumulative= states the law itself; drop law={law!r}.")
        return _from_cdf(values, np.asarray(cumulative, dtype=float))
    distinct, counts = np.unique(values, return_counts=True)
    if integer and (broken := values[values % 1 != 0]).size:
        raise ValueError(f"integer=True needs whole numbers, got {broken[0]:g}.")
    whole = bool(not (values % 1).any() and counts.max() > 1 if integer is None else integer)
    if law == "empirical":
        return empirical(values, np.ones(len(values)), integer)
    if len(values) < FEWEST_VALUES:
        raise ValueError(
            f"observed needs at least {FEWEST_VALUES} values to learn a law, got {len(values)}. "
            "State a law or an Interval; or, if these are all that can occur, pass "
            'law="empirical".'
        )
    if whole:
        least = 0.0 if low is None and distinct[0] >= 0 else float(np.ceil(least))
        most = float(np.floor(most))
    knots, scores, members, families, fault = learn(Cells.of(values, least, most, whole), law)
    fault = fault or ("" if whole else _point_mass(distinct, counts))
    options = {"law": law, "low": low, "high": high, "integer": integer}
    return Measured(knots, scores, least, most, whole, values, options, families, members, fault)


def _point_mass(distinct: Array, counts: Array) -> str:
    """Where one value is shared by many, and the rest are too varied for that to be rounding."""
    second, most = np.sort(counts)[-2:]
    if most < _HEAP * second or np.sum(counts == 1) < max(_HEAP, len(counts) / 2):
        return ""
    return (
        f"{most} of the {counts.sum()} values are exactly {distinct[counts.argmax()]:g}, but the "
        "law is continuous and spreads them out. Use one input for whether that value "
        "occurs, observed(values == it), and another for the other values."
    )


def _column(values: Any) -> Array:
    try:
        column = np.squeeze(np.array(as_pandas(values), dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"observed needs numbers ({error}). For labels use Categorical.") from None
    if column.ndim != 1 or len(column) < 2 or not np.isfinite(column).all():
        raise ValueError(
            "observed needs one column of at least two finite values, got shape "
            f"{column.shape} with {np.sum(~np.isfinite(column))} missing or infinite."
        )
    return column


def _bounds(values: Array, low: Any, high: Any) -> tuple[float, float]:
    least, most = -np.inf if low is None else low, np.inf if high is None else high
    if not (isinstance(least, Real) and isinstance(most, Real) and float(least) < float(most)):
        raise ValueError(f"low and high must be numbers, low the lesser; got {low!r} and {high!r}.")
    if (beyond := values[(values < float(least)) | (values > float(most))]).size:
        raise ValueError(
            f"{len(beyond)} of the {len(values)} values, such as {beyond[0]:.12g}, lie outside the "
            f"bounds from {least:g} to {most:g}. Correct the values, or widen low= and high=."
        )
    return float(least), float(most)


def _from_cdf(values: Array, cumulative: Array) -> Tabulated:
    if cumulative.shape != values.shape:
        raise ValueError(f"Got {len(values)} values but {cumulative.size} probabilities.")
    order = np.lexsort((cumulative, values))
    values, cumulative = values[order], cumulative[order]
    if not (cumulative[0] >= 0 and (np.diff(cumulative) >= 0).all()):
        raise ValueError("Cumulative probabilities must start at 0 or above, and never fall.")
    if abs(cumulative[-1] - 1) > 1e-6:
        raise ValueError(f"Cumulative probabilities must end at 1, got {cumulative[-1]:g}.")
    return Tabulated(values, cumulative / cumulative[-1])
