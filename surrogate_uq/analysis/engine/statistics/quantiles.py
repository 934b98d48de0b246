"""A quantile, and the mean beyond one."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from ....core.arrays import Array, choice
from ....sampling.half_widths import HalfWidths, student_half_widths
from ....sampling.tails import tail_index
from ....sampling.weighted import Weighted
from .base import Statistic
from .probability import FEW, share_error


@dataclass(frozen=True)
class Quantile(Statistic):
    """The value that the output stays below with probability `p`.

    Examples
    --------
    >>> Quantile(0.99).label
    'q99'
    """

    p: float
    power, location, quick = 1, True, True

    def __post_init__(self) -> None:
        if not 0 < self.p < 1:
            raise ValueError(f"A quantile's p must lie strictly between 0 and 1, got {self.p!r}.")

    @property
    def label(self) -> str:
        return "median" if self.p == 0.5 else f"q{100 * self.p:02.10g}"

    @property
    def title(self) -> str:
        return "median" if self.p == 0.5 else f"{100 * self.p:.10g}% quantile"

    @property
    def tail_probability(self) -> float:
        return min(self.p, 1 - self.p)

    def value(self, sample: Weighted) -> Array:
        return sample.quantile(self.p)

    def influence(self, sample: Weighted, value: Array) -> Array:
        """On the scale of probability; `sampling` maps it back (Woodruff 1952)."""
        below = (sample.values < value[:, None]) + 0.5 * (sample.values == value[:, None])
        return np.asarray(below - sample.average(below)[:, None])

    def _distances(
        self, sample: Weighted, value: Array, down: Array, up: Array
    ) -> tuple[Array, Array]:
        low = np.where(self.p - down > 0, sample.quantile(self.p - down), -np.inf)
        high = np.where(self.p + up < 1, sample.quantile(self.p + up), np.inf)
        varies = sample.ordered[0][:, 0] < sample.ordered[0][:, -1]
        return np.where(varies, value - low, 0.0), np.where(varies, high - value, 0.0)

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, HalfWidths]:
        error, in_probability = share_error(np.full(len(value), self.p), error, freedom, n)

        def half_widths(z: float) -> tuple[Array, Array]:
            down, up = in_probability(z)
            # The sample's extreme bounds the quantile only if it is likely to lie beyond it.
            tail = np.log(max(ndtr(-z), 1e-300))
            down = np.where(
                n * np.log1p(-self.p) > tail, 1.0, np.minimum(down, self.p * (1 - 1e-9))
            )
            up = np.where(n * np.log(self.p) > tail, 1.0, np.minimum(up, (1 - self.p) * (1 - 1e-9)))
            return self._distances(sample, value, down, up)

        return (
            sample.quantile(self.p + 2 * error) - sample.quantile(self.p - 2 * error)
        ) / 4, half_widths

    def reliance(self, sample: Weighted) -> Array:
        near = min(self.tail_probability, 0.1) / 3
        low, high = (sample.quantile(self.p + side)[:, None] for side in (-near, near))
        return np.asarray(1.0 * ((low <= sample.values) & (sample.values <= high)))

    def without(self, sample: Weighted, value: Array, failed: Array) -> tuple[Array, Array]:
        odds = failed / (1 - failed)
        return self._distances(sample, value, (1 - self.p) * odds, self.p * odds)


@dataclass(frozen=True)
class ExpectedShortfall(Statistic):
    """The mean of the outputs beyond the `p` quantile: the conditional value at risk (CVaR).

    Parameters
    ----------
    p : float
        The quantile's level. 0.99 gives the mean of the highest 1%, and 0.01 of the lowest 1%.
    tail : "upper" or "lower", optional
        By default the smaller one: upper from `p=0.5` on.

    Examples
    --------
    >>> ExpectedShortfall(0.99).label, ExpectedShortfall(0.05).label
    ('mean above q99', 'mean below q05')

    References
    ----------
    Rockafellar and Uryasev (2002), Conditional value-at-risk for general loss distributions.
    """

    p: float
    tail: str | None = field(default=None, kw_only=True)
    power, location, quick = 1, True, True

    def __post_init__(self) -> None:
        if not (isinstance(self.p, Real) and 0 < self.p < 1):
            raise ValueError(
                f"An expected shortfall's p must lie strictly between 0 and 1, got {self.p!r}."
            )
        if self.tail is None:
            object.__setattr__(self, "tail", "upper" if self.p >= 0.5 else "lower")
        choice("tail", str(self.tail), ("upper", "lower"))

    @property
    def label(self) -> str:
        return f"mean {'above' if self.tail == 'upper' else 'below'} {Quantile(self.p).label}"

    @property
    def tail_probability(self) -> float:
        return 1 - self.p if self.tail == "upper" else self.p

    def _excess(self, sample: Weighted, p: float) -> Array:
        """How far each value lies beyond the `p` quantile: 0, or negative in a lower tail."""
        beyond = np.maximum if self.tail == "upper" else np.minimum
        return np.asarray(beyond(sample.values - sample.quantile(p)[:, None], 0))

    def value(self, sample: Weighted) -> Array:
        return (
            sample.quantile(self.p)
            + sample.average(self._excess(sample, self.p)) / self.tail_probability
        )

    def influence(self, sample: Weighted, value: Array) -> Array:
        excess = self._excess(sample, self.p)
        return np.asarray(excess - sample.average(excess)[:, None]) / self.tail_probability

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, HalfWidths]:
        """A thin tail has its quantile's error, and that of a mean of exponential excesses.

        A tail so heavy that it may have no mean has no far end.
        """
        points, quantile = n * self.tail_probability, Quantile(self.p)
        few, usual = points < FEW, student_half_widths(error, freedom)
        cut = quantile.value(sample)
        of_cut = quantile.sampling(sample, cut, 0 * n, freedom, n)[1]
        endless = tail_index(Weighted(self._excess(sample, 0.5), sample.weights), n) < 1
        order = slice(None, None, 1 if self.tail == "upper" else -1)

        def half_widths(z: float) -> tuple[Array, Array]:
            # The mean of k exponential excesses is a gamma variable of shape k.
            k, chance = np.maximum(points, 1), ndtr(-z)
            ratios = k / np.array([gammainccinv(k, chance), gammaincinv(k, chance)])
            thin = np.hypot(of_cut(z)[order], (value - cut) * (ratios - 1))
            near, far = np.maximum(usual(z), np.where(few, thin, 0))
            return (near, np.where(endless, np.inf, far))[order]  # type: ignore[return-value]

        return error, half_widths

    def reliance(self, sample: Weighted) -> Array:
        return np.asarray(1.0 * (self._excess(sample, self.p) != 0))
