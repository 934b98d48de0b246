"""From the draws' shifts and a sampling error to an interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from ....core.arrays import Array
from ....core.estimate import Z95, Estimate
from ..sampling import REPLICATES
from ..sampling_error import Reach, student_reach


def estimate(
    value: Any,
    sampling_error: Any,
    shifts: Array | None,
    *,
    input_shifts: Array | None = None,
    reach: Reach | None = None,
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
    reach = reach or student_reach(sampling_error, REPLICATES - 1)
    parts = [np.zeros((1, *value.shape)) if s is None else s for s in (shifts, input_shifts)]
    drawn = parts[0] if input_shifts is None else parts[0] + parts[1]
    bias = np.median(drawn, axis=0)
    error = standard_error(parts[0])
    input_error = 0.0 if input_shifts is None else standard_error(input_shifts)
    rounding = 8 * np.finfo(float).eps * abs(value) * (sampling_error + error > 0)

    def ends(z: float) -> Any:
        down, up = (np.hypot(*pair) + rounding for pair in zip(reach(z), _spread(drawn, bias, z)))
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
    reach: Reach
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

    def less(self, other: "Terms", sampling_error: Any, reach: Reach) -> "Terms":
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
    bias = np.median(shifts, axis=0)
    return np.asarray(np.sqrt(bias**2 + np.mean(_spread(shifts, bias, Z95) ** 2, axis=0) / Z95**2))


def _spread(shifts: Array, median: Array, z: float) -> Array:
    """Down and up from the median. Past 95% the draws are too few, and it grows as z does."""
    tail = ndtr(-min(z, Z95))
    ends = np.quantile(shifts, [tail, 1 - tail], axis=0, method="weibull")
    return np.asarray(abs(ends - median) * max(z / Z95, 1))
