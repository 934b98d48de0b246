"""`observed`: the distribution of an input, from its measurements."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import CensoredData

from ...core.arrays import Array, choice, unmasked
from ...core.frames import as_pandas
from ..marginal import Marginal
from ..tabulated import Tabulated, empirical
from .averaging import Measured, learn
from .candidates import CANDIDATES
from .cells import Cells
from .censored import CensoredCells, as_intervals, midpoints
from .whole_numbers import are_counts

FEWEST_VALUES = 5  # with fewer values, the tails would be the prior's alone
_POINT_MASS = 5  # times as many repeats as any other value has
_NEIGHBOURS = 20  # values next to an end, which show how often rounding makes ties there


def observed(
    values: Any,
    law: str = "auto",
    *,
    low: float | None = None,
    high: float | None = None,
    integer: bool | None = None,
    cumulative: Any = None,
) -> Marginal:
    """The distribution of an input from its measurements, with their statistical uncertainty.

    Analyses carry that uncertainty into their intervals, as `Estimate.input_error`.

    Parameters
    ----------
    values : array (n,) or scipy.stats.CensoredData
        At least five independent measurements; masked ones are left out. `CensoredData` also holds
        those known only to lie above a limit (run-outs), below one, or between two.
    law : str
        "auto" averages over the families that the values allow. A name, such as "lognormal", takes
        that family as known. "empirical" takes the values as the whole population: its CDF is
        interpolated between them, never leaves their range, and has no uncertainty.
    low, high : float, optional
        Bounds that the input cannot pass, such as `low=0` for a strength.
    integer : bool, optional
        Whether whole numbers are counts, or else rounded values. By default the likelier is taken,
        and an error asks where the doubt matters.
    cumulative : array (n,), optional
        The probability at or below each value, where the table is a known CDF and not a sample.

    Returns
    -------
    Distribution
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
    options: dict[str, Any] = {"law": law, "low": low, "high": high, "integer": integer}
    if isinstance(values, CensoredData):
        if values.num_censored():
            return _from_censored(as_intervals(values), options, cumulative)
        values = as_intervals(values)[:, 0]
    if np.ma.isMaskedArray(values) and cumulative is None and np.squeeze(values).ndim == 1:
        values = values.compressed()
    values, given = _column(values), np.asarray(unmasked(as_pandas(values)))
    if given.dtype == bool and law != "empirical":
        low, high = 0, 1
        options |= {"low": low, "high": high}
    least, most = _bounds(values, low, high)
    if cumulative is not None:
        if law not in ("auto", "empirical"):
            raise ValueError(f"cumulative= states the distribution itself; drop law={law!r}.")
        return _from_cdf(values, np.asarray(unmasked(cumulative), dtype=float))
    if integer and (broken := values[values % 1 != 0]).size:
        raise ValueError(f"integer=True needs whole numbers, got {broken[0]:g}.")
    if law == "empirical":
        return empirical(values, np.ones(len(values)), integer)
    if len(values) < FEWEST_VALUES:
        raise ValueError(
            f"observed needs at least {FEWEST_VALUES} values to learn from, got {len(values)}. "
            "State a distribution or an Interval; or, if these are all that can occur, pass "
            'law="empirical".'
        )
    distinct, counts = np.unique(values, return_counts=True)
    whole, inferred = bool(integer), ""
    if integer is None and 1 < len(distinct) < len(values) and not (values % 1).any():
        whole = are_counts(values)
        if given.dtype != bool:
            reading = "counts" if whole else "rounded values"
            inferred = (
                f"its whole numbers were taken as {reading}; if not, give integer={not whole}."
            )
    if whole:
        least = 0.0 if low is None and distinct[0] >= 0 else float(np.ceil(least))
        most = float(np.floor(most))
    found = learn(Cells.of(values, least, most, whole), options, values)
    fault = ("" if whole else _point_mass(distinct, counts)) or found.fault
    return replace(found, low=least, high=most, whole=whole, fault=fault, inferred=inferred)


def _from_censored(intervals: Array, options: dict[str, Any], cumulative: Any) -> Measured:
    if options["law"] == "empirical" or options["integer"] or cumulative is not None:
        raise ValueError(
            'Censored values need a fitted, continuous distribution; drop law="empirical", '
            "integer=True and cumulative=."
        )
    if (closed := np.isfinite(intervals).all(1).sum()) < FEWEST_VALUES:
        raise ValueError(
            f"observed needs at least {FEWEST_VALUES} values that are exact or lie between two "
            f"limits, got {closed} of {len(intervals)}. State a distribution or an Interval."
        )
    values = _column(midpoints(intervals))
    cells = CensoredCells.of_intervals(intervals, *_bounds(values, options["low"], options["high"]))
    return replace(learn(cells, options, values), intervals=intervals)


def _point_mass(distinct: Array, counts: Array) -> str:
    """Where more values are equal than rounding explains."""
    remedy = (
        "If that value truly recurs, use one input for whether it occurs, observed(values == it), "
        "and another for the other values."
    )
    for end, side, near in (-1, "right", counts[-2::-1]), (0, "left", counts[1:]):
        near = near[:_NEIGHBOURS]
        tie = (near.sum() - len(near) + 0.5) / (near.sum() + 1)  # the chance of one more repeat
        if counts[end] >= 3 * near.max() and tie ** (counts[end] - 1) < 1e-3:
            return (
                f"{counts[end]} of the {counts.sum()} values are exactly {distinct[end]:g}, at one "
                "end. If they are censored, as run-outs or at a detection limit, pass "
                f"scipy.stats.CensoredData.{side}_censored(values, values == it), or censored = "
                f"{{ {side} = {distinct[end]:.12g} }} in a study file. {remedy}"
            )
    second, most = np.sort(counts)[-2:]
    if most < _POINT_MASS * second or np.sum(counts == 1) < max(_POINT_MASS, len(counts) / 2):
        return ""
    return (
        f"{most} of the {counts.sum()} values are exactly {distinct[counts.argmax()]:g}, but the "
        f"distribution is continuous and spreads them out. {remedy}"
    )


def _column(values: Any) -> Array:
    try:
        column = np.squeeze(np.array(unmasked(as_pandas(values)), dtype=float))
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
        raise ValueError(
            f"low and high must be numbers, with low below high; got {low!r} and {high!r}."
        )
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
