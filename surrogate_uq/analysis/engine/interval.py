"""From the draws' deviations and a sampling error to an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Z95, Estimate
from ...sampling.half_widths import HalfWidths, student_half_widths
from ...sampling.stream import REPLICATES


@dataclass(frozen=True)
class Terms:
    """A figure and its errors, kept apart so that two figures can be compared draw by draw.

    Attributes
    ----------
    value, sampling_error
        The figure of the model, and its standard error.
    deviations : array (n, ...) or None
        Each draw's figure less the model's. None for an exact model; NaN where the error is
        unknown, which gives no interval.
    input_deviations : array (n, ...) or None
        The figure under each draw of the inputs' distribution, less that under the inputs. Each is
        added to its row of `deviations`.
    half_widths
        Of the sampling error; by default Student's t over the replicates.
    limits
        What the figure cannot pass, such as (0, 1).
    undetermined
        How far down and up it may lie because some outputs are not known at all, as where the
        simulator fails. These bounds hold at any confidence (Manski 2003).
    names, diagnostics
        The output of each figure along the first axis, and what speaks against any of them.
    """

    value: Any
    sampling_error: Any
    deviations: Array | None
    input_deviations: Array | None = None
    half_widths: HalfWidths | None = None
    limits: Any = (-np.inf, np.inf)
    undetermined: Any = (0.0, 0.0)
    names: Sequence[str] = ()
    diagnostics: Sequence[Diagnostic] = ()

    def estimate(self) -> Estimate:
        """The central interval of the draws' figures, with the sampling error added in quadrature.

        It always includes the value.
        """
        value, sampling = np.asarray(self.value, dtype=float), np.asarray(self.sampling_error)
        half_widths = self.half_widths or student_half_widths(sampling, REPLICATES - 1)
        drawn = np.zeros((1, *value.shape)) if self.deviations is None else self.deviations
        ordered, of_inputs = _ordered(drawn), self.input_deviations
        error, input_error = _standard_error(ordered), np.zeros(())
        if of_inputs is not None:
            ordered, input_error = _ordered(drawn + of_inputs), standard_error(of_inputs)
        bias, (below, above) = _quantile(ordered, 0.5), self.undetermined
        rounding = 8 * np.finfo(float).eps * abs(value) * (sampling + error > 0)

        def ends(z: float) -> Any:
            pairs = zip(half_widths(z), _spread(ordered, z))
            down, up = (np.hypot(*pair) + rounding for pair in pairs)
            low, high = np.minimum(bias - down, 0), np.maximum(bias + up, 0)
            return np.clip([value + low - below, value + high + above], *self.limits)

        found = Estimate.from_ends(value, ends, sampling, error, input_error)
        return found.flagged(self.diagnostics, self.names if len(self.names) > 1 else ())

    def less(self, other: "Terms", sampling_error: Any, half_widths: HalfWidths) -> "Terms":
        """This figure less another on the same draws, given the difference's sampling error."""
        pairs = (self.deviations, other.deviations), (self.input_deviations, other.input_deviations)
        deviations, of_inputs = (
            None if a is b is None else np.subtract(0 if a is None else a, 0 if b is None else b)
            for a, b in pairs
        )
        (low, high), (least, most) = self.limits, other.limits
        undetermined = np.add(self.undetermined, other.undetermined[::-1])
        change, limits = self.value - other.value, (low - most, high - least)
        own = deviations, of_inputs, half_widths, limits, undetermined, self.names
        return Terms(change, sampling_error, *own)


def proportional(deviations: Array, value: Any, subsampled: Any) -> Array:
    """A probability's deviations, scaled so that a draw with no event in a subsample has exactly 0.

    The model's probability is `value` on the whole sample, and `subsampled` on the subsample.
    """
    if np.mean(value) > 0.5:
        return -proportional(-deviations, np.minimum(1 - value, 0.5), 1 - subsampled)
    shares = np.maximum(deviations / np.maximum(subsampled, 1e-300), -1)
    return np.where(deviations < 0, shares * value, deviations)


def standard_error(deviations: Array) -> Array:
    """Of a normal error with the deviations' median and about their central 95%."""
    return _standard_error(_ordered(deviations))


def _standard_error(ordered: Array) -> Array:
    spread = np.mean(_spread(ordered, Z95) ** 2, axis=0) / Z95**2
    return np.asarray(np.sqrt(_quantile(ordered, 0.5) ** 2 + spread))


def _spread(ordered: Array, z: float) -> Array:
    """Down and up from the median. Past 95% the draws are too few, and it grows as z does."""
    tail = ndtr(-min(z, Z95))
    ends = np.array([_quantile(ordered, tail), _quantile(ordered, 1 - tail)])
    return np.asarray(abs(ends - _quantile(ordered, 0.5)) * max(z / Z95, 1))


def _ordered(deviations: Array) -> Array:
    """Sorted once for all quantiles. One NaN makes a figure's deviations all NaN."""
    ordered = np.sort(deviations, axis=0)
    return np.where(np.isnan(ordered[-1]), np.nan, ordered)


def _quantile(ordered: Array, p: float) -> Array:
    """The k-th of n values stands at k / (n + 1), the chance that one more draw lies below it."""
    place = min(max(p * (len(ordered) + 1) - 1, 0), len(ordered) - 1)
    below, above = ordered[floor(place)], ordered[ceil(place)]
    return np.asarray(below + place % 1 * (above - below))
