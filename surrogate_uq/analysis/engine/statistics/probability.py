"""The probability of an event, and the error of a share of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ....core.arrays import Array, unmasked
from ....core.estimate import Estimate
from ....core.figure import Figure
from ....sampling.half_widths import HalfWidths, binomial_half_widths, student_half_widths
from ....sampling.weighted import Weighted
from .base import Statistic
from .predicates import Outputs, expression

FEW = 30  # with fewer points in a tail, the replicates cannot tell its error


def share_error(share: Array, error: Array, freedom: int, n: Array) -> tuple[Array, HalfWidths]:
    """The error of a share of points: from the replicates, or binomial in a thin tail."""
    few = np.minimum(share, 1 - share) * n < FEW
    error = np.where(few, np.sqrt(share * (1 - share) / n), np.maximum(error, 0.5 / n))
    usual, exact = student_half_widths(error, freedom), binomial_half_widths(share[few], n[few])

    def half_widths(z: float) -> tuple[Array, Array]:
        down, up = (np.array(distance) for distance in usual(z))
        if few.any():
            down[few], up[few] = exact(z)
        return down, up

    return error, half_widths


@dataclass(frozen=True, kw_only=True)
class Probability(Statistic):
    """The chance that the output is `above` a value, `below` one, or between both.

    `where` gives any other set: a function from the outputs `(n, m)` to `n` booleans. It can
    take an output by its name, as `y["stress"]`.

    Examples
    --------
    >>> Probability(above=6).label
    'P(> 6)'
    """

    above: float | None = None
    below: float | None = None
    where: Callable[[Array], Any] | None = None
    names: tuple[str, ...] = field(default=(), repr=False)
    limits, quick = (0.0, 1.0), True

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.above, self.below) if bound is not None]
        if bool(bounds) == (self.where is not None):
            raise ValueError("A probability needs above=, below= or both; or else where=.")
        if any(not isinstance(bound, Real) or np.isnan(bound) for bound in bounds):
            raise ValueError(f"above= and below= must be single numbers, got {bounds}.")
        if len(bounds) == 2 and not bounds[0] < bounds[1]:
            raise ValueError(
                f"above={self.above} with below={self.below} means between them, which is empty. "
                "For the two tails together, use where=."
            )

    @property
    def label(self) -> str:
        if self.above is not None and self.below is not None:
            return f"P({self.above:.10g} to {self.below:.10g})"
        if self.above is not None:
            return f"P(> {self.above:.10g})"
        return f"P({self.describe()})" if self.below is None else f"P(< {self.below:.10g})"

    def describe(self) -> str:
        """The event, as in "stress > 300"."""
        if self.where is not None:
            return expression(self.where, self.names)
        name = self.names[0] if self.names else "y"
        if self.below is None:
            return f"{name} > {self.above:.10g}"
        return (
            "" if self.above is None else f"{self.above:.10g} < "
        ) + f"{name} < {self.below:.10g}"

    def figure(self, output: str, estimate: Estimate) -> Figure:
        words = f"chance that {(self if self.joint else self.named([output])).describe()}"
        return Figure(output, self.label, estimate, words, 0, True, threshold=not self.joint)

    @property
    def joint(self) -> bool:
        return self.where is not None

    def named(self, names: Sequence[str]) -> Self:
        return replace(self, names=tuple(names))

    def read(self, outputs: Array) -> Array:
        return self.marks(outputs)[..., None] if self.joint else outputs

    @property
    def bounds(self) -> tuple[float, float]:
        """The open range of values that count. For `where` the values are its 0 and 1."""
        if self.where is not None:
            return 0.5, np.inf
        return (
            -np.inf if self.above is None else self.above,
            np.inf if self.below is None else self.below,
        )

    def limits_within(self, bounds: Array | None) -> Any:
        """Exactly 0 or 1 where the output's bounds settle it."""
        if bounds is None or self.joint:
            return self.limits
        (least, most), (low, high) = bounds, self.bounds
        return 1.0 * ((low < least) & (most < high)), 1.0 * ((low < most) & (least < high))

    def holds(self, values: Array, margin: Array | float = 0.0) -> Array:
        return np.asarray((values > self.bounds[0] - margin) & (values < self.bounds[1] + margin))

    def marks(self, outputs: Array) -> Array:
        """For outputs `(..., m)`: 1 in the set, 0 outside, and NaN for a row that is not finite."""
        if self.where is None:
            return np.where(np.isfinite(outputs).all(-1), self.holds(outputs[..., 0]), np.nan)
        # A copy, by columns: numpy is slow along short rows.
        columns = np.moveaxis(outputs, -1, 0).copy().reshape(outputs.shape[-1], -1)
        finite, marks = np.isfinite(columns).all(0), np.full(outputs.shape[:-1], np.nan)
        rows = Outputs.of((columns if finite.all() else columns[:, finite]).T, self.names)
        found = np.asarray(unmasked(self.where(rows)))
        if found.dtype != bool or found.shape not in ((len(rows),), (len(rows), 1)):
            raise ValueError(
                f"where= must map outputs {rows.shape} to one boolean per row, "
                f"got {found.dtype} of shape {found.shape}."
            )
        marks[finite.reshape(marks.shape)] = found.ravel()
        return marks

    def value(self, sample: Weighted) -> Array:
        hits = self.holds(sample.values)
        return np.where(hits.all(1), 1.0, np.minimum(sample.average(hits), 1.0))

    def influence(self, sample: Weighted, value: Array) -> Array:
        return np.asarray(self.holds(sample.values) - value[:, None])

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, HalfWidths]:
        return share_error(value, error, freedom, n)

    def reliance(self, sample: Weighted) -> Array:
        hits = self.holds(sample.values)
        return np.asarray(1.0 * (hits ^ (sample.average(hits) > 0.5)[:, None]))

    def without(self, sample: Weighted, value: Array, failed: Array) -> tuple[Array, Array]:
        return failed * value, failed * (1 - value)

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        least, most = (
            sample.average(self.holds(sample.values, s * bound[:, None])) for s in (-1, 1)
        )
        return np.maximum(value - least, 0), np.maximum(most - value, 0)
