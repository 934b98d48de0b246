"""From the draws' shifts and a sampling error to an interval."""

from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np
from scipy.special import ndtr

from ....core.arrays import Array
from ....core.estimate import Z95, Estimate
from ....sampling.half_widths import HalfWidths, student_half_widths
from ....sampling.stream import REPLICATES


def estimate(
    value: Any,
    sampling_error: Any,
    shifts: Array | None,
    *,
    input_shifts: Array | None = None,
    reach: HalfWidths | None = None,
    limits: Any = (-np.inf, np.inf),
    undetermined: Any = (0.0, 0.0),
) -> Estimate:
    """The central interval of the draws' figures, with the sampling error added in quadrature.

    Parameters
    ----------
    value, sampling_error
        The figure of the model, which the interval always includes, and its standard error.
    shifts : array (n, ...) or None
        Each draw's figure less the model's. None for an exact model; NaN where the error is
        unknown, which gives no interval.
    input_shifts : array (n, ...) or None
        The figure under each draw of the inputs' laws, less that under the inputs. Each is added
        to its row of `shifts`.
    reach
        The sampling error's way down and up; by default Student's t over the replicates.
    limits
        What the figure cannot pass, such as (0, 1).
    undetermined
        How far down and up it may lie because some outputs are not known at all, as where the
        simulator fails. These bounds hold at any confidence (Manski 2003).
    """
    value, sampling_error = np.asarray(value, dtype=float), np.asarray(sampling_error)
    reach = reach or student_half_widths(sampling_error, REPLICATES - 1)
    drawn = np.zeros((1, *value.shape)) if shifts is None else shifts
    ordered = _ordered(drawn)
    error, input_error = _standard_error(ordered), np.zeros(())
    if input_shifts is not None:
        ordered, input_error = _ordered(drawn + input_shifts), standard_error(input_shifts)
    bias = _quantile(ordered, 0.5)
    rounding = 8 * np.finfo(float).eps * abs(value) * (sampling_error + error > 0)

    def ends(z: float) -> Any:
        down, up = (np.hypot(*pair) + rounding for pair in zip(reach(z), _spread(ordered, z)))
        low, high = np.minimum(bias - down, 0), np.maximum(bias + up, 0)
        return np.clip([value + low - undetermined[0], value + high + undetermined[1]], *limits)

    return Estimate.from_ends(value, ends, sampling_error, error, input_error)


@dataclass(frozen=True)
class Terms:
    """The arguments of `estimate`, kept so that two figures can be compared draw by draw."""

    value: Any
    sampling_error: Any
    shifts: Array | None
    input_shifts: Array | None
    reach: HalfWidths
    limits: Any
    undetermined: Any

    def estimate(self) -> Estimate:
        return estimate(**vars(self))

    def complement(self) -> "Terms":
        """One less this probability."""
        shifts, input_shifts = (None if s is None else -s for s in (self.shifts, self.input_shifts))
        return Terms(
            1 - self.value,
            self.sampling_error,
            shifts,
            input_shifts,
            lambda z: self.reach(z)[::-1],
            1 - np.asarray(self.limits)[::-1],
            self.undetermined[::-1],
        )

    def less(self, other: "Terms", sampling_error: Any, reach: HalfWidths) -> "Terms":
        """This figure less another on the same draws, given the difference's sampling error."""
        shifts, input_shifts = (
            None if a is b is None else np.subtract(0 if a is None else a, 0 if b is None else b)
            for a, b in [(self.shifts, other.shifts), (self.input_shifts, other.input_shifts)]
        )
        (low, high), (least, most) = self.limits, other.limits
        room = np.add(self.undetermined, other.undetermined[::-1])
        change, limits = self.value - other.value, (low - most, high - least)
        return Terms(change, sampling_error, shifts, input_shifts, reach, limits, room)


def standard_error(shifts: Array) -> Array:
    """Of a normal error with the shifts' median and about their central 95%."""
    return _standard_error(_ordered(shifts))


def _standard_error(ordered: Array) -> Array:
    spread = np.mean(_spread(ordered, Z95) ** 2, axis=0) / Z95**2
    return np.asarray(np.sqrt(_quantile(ordered, 0.5) ** 2 + spread))


def _spread(ordered: Array, z: float) -> Array:
    """Down and up from the median. Past 95% the draws are too few, and it grows as z does."""
    tail = ndtr(-min(z, Z95))
    ends = np.array([_quantile(ordered, tail), _quantile(ordered, 1 - tail)])
    return np.asarray(abs(ends - _quantile(ordered, 0.5)) * max(z / Z95, 1))


def _ordered(shifts: Array) -> Array:
    """Sorted once for all quantiles. One NaN makes a figure's shifts all NaN."""
    ordered = np.sort(shifts, axis=0)
    return np.where(np.isnan(ordered[-1]), np.nan, ordered)


def _quantile(ordered: Array, p: float) -> Array:
    """The k-th of n values stands at k / (n + 1), the chance that one more draw lies below it."""
    place = min(max(p * (len(ordered) + 1) - 1, 0), len(ordered) - 1)
    below, above = ordered[floor(place)], ordered[ceil(place)]
    return np.asarray(below + place % 1 * (above - below))
