"""The figures that can be asked of an output's distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from ...core.arrays import Array, choice
from ...core.estimate import Estimate
from ...surrogates.reduction import Decoder
from .density import mode
from .sampling_error import Reach, binomial_reach, student_reach
from .tails import tail_index
from .weighted import Weighted

_FEW = 30  # with fewer points in a tail, the replicates cannot tell its error


class Statistic(ABC):
    """A figure of a weighted sample. Called on a result of `propagate`, it gives an `Estimate`."""

    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    moment: ClassVar[int] = 0  # the order of the highest moment that it needs
    location: ClassVar[bool] = False  # whether it lies among the output's values

    def __call__(self, result: Any) -> Estimate:
        return result.estimate(self)

    @property
    def label(self) -> str:
        return type(self).__name__.lower()

    @property
    def tail_probability(self) -> float:
        """The probability of the tail that it rests on; 1 for a figure of the whole sample."""
        return 1.0

    def range(self, decoder: Decoder, columns: slice) -> Any:
        """What the figure cannot pass: the outputs' own bounds, if it is one of their values."""
        if self.location and decoder.bounds is not None:
            return decoder.bounds[:, columns]
        return self.limits

    @abstractmethod
    def value(self, sample: Weighted) -> Array:
        """One figure per sample."""

    def influence(self, sample: Weighted, value: Array) -> Array | None:
        """Each row's first-order share in the figure's error, with mean zero; None if unknown."""
        return None

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, Reach]:
        """The standard error and its reach, from the `error` of the influence over `n` points."""
        return error, student_reach(error, freedom)

    def reliance(self, sample: Weighted) -> Array:
        """How much the figure rests on each row."""
        influence = self.influence(sample, self.value(sample))
        return np.ones(sample.values.shape) if influence is None else abs(influence)

    def sensitive_value(self, sample: Weighted) -> Array:
        """`value`, in a form that answers to the smallest change of the sample."""
        return self.value(sample)

    def without(self, sample: Weighted, value: Array, failed: Array) -> tuple[Array, Array]:
        """How far down and up a `failed` share of unknown outputs can move it, if bounded."""
        return 0 * value, 0 * value

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        """How far down and up it can move if each value is off by up to `bound`."""
        return bound, bound


@dataclass(frozen=True)
class Mean(Statistic):
    """The expected value."""

    moment, location = 1, True

    def value(self, sample: Weighted) -> Array:
        return sample.mean

    def influence(self, sample: Weighted, value: Array) -> Array:
        return sample.centred


@dataclass(frozen=True)
class Std(Statistic):
    """The standard deviation."""

    limits, moment = (0.0, np.inf), 2

    def value(self, sample: Weighted) -> Array:
        return sample.std

    def influence(self, sample: Weighted, value: Array) -> Array:
        z = sample.centred / np.where(value > 0, value, 1.0)[:, None]
        return np.asarray((z * z - 1) * value[:, None] / 2)


@dataclass(frozen=True)
class Variance(Statistic):
    """The variance."""

    limits, moment = (0.0, np.inf), 2

    def value(self, sample: Weighted) -> Array:
        return sample.variance

    def influence(self, sample: Weighted, value: Array) -> Array:
        return np.asarray(sample.centred**2 - value[:, None])

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        std = np.sqrt(value)
        return value - np.maximum(std - bound, 0) ** 2, (std + bound) ** 2 - value


@dataclass(frozen=True)
class Skewness(Statistic):
    """The third standardised moment; NaN for an output that does not vary."""

    moment = 3
    of_normal: ClassVar[int] = 0

    def _standardised(self, sample: Weighted) -> Array:
        return np.asarray(sample.centred / np.where(sample.std > 0, sample.std, np.nan)[:, None])

    def value(self, sample: Weighted) -> Array:
        z = self._standardised(sample)
        return sample.average(z * z * z ** (self.moment - 2)) - self.of_normal

    def influence(self, sample: Weighted, value: Array) -> Array:
        z, k, own = self._standardised(sample), self.moment, value[:, None] + self.of_normal
        lower = z * z * z ** (k - 3)
        return np.asarray(
            z * lower - own - k * sample.average(lower)[:, None] * z - k / 2 * own * (z * z - 1)
        )

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        # To first order, each value moves the figure by the slope of its influence.
        z, k, own = self._standardised(sample), self.moment, value[:, None] + self.of_normal
        slope = k * (z ** (k - 1) - sample.average(z ** (k - 1))[:, None] - own * z)
        distance = sample.average(abs(slope)) * bound / sample.std
        return distance, distance


@dataclass(frozen=True)
class Kurtosis(Skewness):
    """The excess kurtosis."""

    limits, moment, of_normal = (-2.0, np.inf), 4, 3


@dataclass(frozen=True)
class Quantile(Statistic):
    """The value that the output stays below with probability `p`.

    Examples
    --------
    >>> Quantile(0.99).label
    'q99'
    """

    p: float
    location: ClassVar = True

    def __post_init__(self) -> None:
        if not 0 < self.p < 1:
            raise ValueError(f"A quantile's p must lie strictly between 0 and 1, got {self.p!r}.")

    @property
    def label(self) -> str:
        return "median" if self.p == 0.5 else f"q{100 * self.p:02.10g}"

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
    ) -> tuple[Array, Reach]:
        error, in_probability = _share_error(np.full(len(value), self.p), error, freedom, n)

        def reach(z: float) -> tuple[Array, Array]:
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
        ) / 4, reach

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
    location: ClassVar = True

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
    ) -> tuple[Array, Reach]:
        """A thin tail has its quantile's error, and that of a mean of exponential excesses.

        A tail so heavy that it may have no mean has no far end.
        """
        points, quantile = n * self.tail_probability, Quantile(self.p)
        few, usual = points < _FEW, student_reach(error, freedom)
        cut = quantile.value(sample)
        of_cut = quantile.sampling(sample, cut, 0 * n, freedom, n)[1]
        endless = tail_index(Weighted(self._excess(sample, 0.5), sample.weights), n) < 1
        order = slice(None, None, 1 if self.tail == "upper" else -1)

        def reach(z: float) -> tuple[Array, Array]:
            # The mean of k exponential excesses is a gamma variable of shape k.
            k, chance = np.maximum(points, 1), ndtr(-z)
            ratios = k / np.array([gammainccinv(k, chance), gammaincinv(k, chance)])
            thin = np.hypot(of_cut(z)[order], (value - cut) * (ratios - 1))
            near, far = np.maximum(usual(z), np.where(few, thin, 0))
            return (near, np.where(endless, np.inf, far))[order]  # type: ignore[return-value]

        return error, reach

    def reliance(self, sample: Weighted) -> Array:
        return np.asarray(1.0 * (self._excess(sample, self.p) != 0))


def _share_error(share: Array, error: Array, freedom: int, n: Array) -> tuple[Array, Reach]:
    """The error of a share of points: from the replicates, or binomial in a thin tail."""
    few = np.minimum(share, 1 - share) * n < _FEW
    error = np.where(few, np.sqrt(share * (1 - share) / n), np.maximum(error, 0.5 / n))
    usual, exact = student_reach(error, freedom), binomial_reach(share[few], n[few])

    def reach(z: float) -> tuple[Array, Array]:
        down, up = (np.array(distance) for distance in usual(z))
        if few.any():
            down[few], up[few] = exact(z)
        return down, up

    return error, reach


@dataclass(frozen=True, kw_only=True)
class Probability(Statistic):
    """The chance that the output is `above` a value, `below` one, or between both.

    `where` gives any other set: a function from the outputs `(n, m)` to `n` booleans.

    Examples
    --------
    >>> Probability(above=6).label
    'P(> 6)'
    """

    above: float | None = None
    below: float | None = None
    where: Callable[[Array], Any] | None = None
    limits: ClassVar = (0.0, 1.0)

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
        return "P(where)" if self.below is None else f"P(< {self.below:.10g})"

    @property
    def bounds(self) -> tuple[float, float]:
        """The open range of values that count. For `where` the values are its 0 and 1."""
        if self.where is not None:
            return 0.5, np.inf
        return (
            -np.inf if self.above is None else self.above,
            np.inf if self.below is None else self.below,
        )

    def range(self, decoder: Decoder, columns: slice) -> Any:
        """Exactly 0 or 1 where the output's bounds settle it."""
        if decoder.bounds is None or self.where is not None:
            return self.limits
        (least, most), (low, high) = decoder.bounds[:, columns], self.bounds
        return 1.0 * ((low < least) & (most < high)), 1.0 * ((low < most) & (least < high))

    def opposite(self) -> "Probability":
        """The event that holds just where this one does not."""
        if self.where is not None or None not in (self.above, self.below):
            return Probability(where=self._misses)
        if self.above is not None:
            return Probability(below=float(np.nextafter(self.above, np.inf)))
        return Probability(above=float(np.nextafter(self.bounds[1], -np.inf)))

    def _misses(self, outputs: Array) -> Array:
        return np.asarray(self.marks(outputs) == 0)

    def holds(self, values: Array, margin: Array | float = 0.0) -> Array:
        return np.asarray((values > self.bounds[0] - margin) & (values < self.bounds[1] + margin))

    def marks(self, outputs: Array) -> Array:
        """For outputs `(..., m)`: 1 in the set, 0 outside, and NaN for a row that is not finite."""
        finite = np.isfinite(outputs).all(-1)
        if self.where is None:
            return np.where(finite, self.holds(outputs[..., 0]), np.nan)
        found, marks = np.asarray(self.where(outputs[finite])), np.full(finite.shape, np.nan)
        if found.dtype != bool or found.shape not in ((finite.sum(),), (finite.sum(), 1)):
            raise ValueError(
                f"where= must map outputs {outputs[finite].shape} to one boolean per row, "
                f"got {found.dtype} of shape {found.shape}."
            )
        marks[finite] = found.ravel()
        return marks

    def value(self, sample: Weighted) -> Array:
        hits = self.holds(sample.values)
        return np.where(hits.all(1), 1.0, np.minimum(sample.average(hits), 1.0))

    def influence(self, sample: Weighted, value: Array) -> Array:
        return np.asarray(self.holds(sample.values) - value[:, None])

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, Reach]:
        return _share_error(value, error, freedom, n)

    def reliance(self, sample: Weighted) -> Array:
        hits = self.holds(sample.values)
        return np.asarray(1.0 * (hits ^ (sample.average(hits) > 0.5)[:, None]))

    def sensitive_value(self, sample: Weighted) -> Array:
        if self.where is not None:
            return self.value(sample)
        low, high = self.bounds
        under = sample.smooth_cdf(np.nextafter(high, -np.inf)) if high < np.inf else 1.0
        smooth = under - (sample.smooth_cdf(low) if low > -np.inf else 0.0)
        return np.asarray(smooth * self.holds(sample.values).any(1))

    def without(self, sample: Weighted, value: Array, failed: Array) -> tuple[Array, Array]:
        return failed * value, failed * (1 - value)

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        least, most = (
            sample.average(self.holds(sample.values, s * bound[:, None])) for s in (-1, 1)
        )
        return np.maximum(value - least, 0), np.maximum(most - value, 0)


@dataclass(frozen=True)
class Mode(Statistic):
    """The likeliest value."""

    location = True

    def value(self, sample: Weighted) -> Array:
        weights = np.broadcast_to(sample.weights, sample.values.shape)
        return np.array([mode(*pair) for pair in zip(sample.values, weights)])

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, Reach]:
        """Smoothing moves a skewed peak. How far shows in the peak of a sharper density."""
        weights = np.broadcast_to(sample.weights, sample.values.shape)
        sharper = np.array([mode(*pair, 1 / 4.5) for pair in zip(sample.values, weights)])
        error = np.hypot(error, value - sharper)
        return error, student_reach(error, freedom)


@dataclass(frozen=True)
class Custom(Statistic):
    """A user's function of a plain sample. Weighted samples are made plain at even quantiles."""

    function: Callable[[Array], float]

    @property
    def label(self) -> str:
        return str(getattr(self.function, "__name__", "statistic"))

    def value(self, sample: Weighted) -> Array:
        plain = sample.values
        if np.ptp(sample.weights) > 0:
            size = max(plain.shape[1], 16_384)
            grid = (np.arange(size) + 0.5) / size
            plain = np.array(
                [np.interp(grid, levels, values) for values, levels in zip(*sample.ordered)]
            )
        return np.array([float(self.function(values.copy())) for values in plain])


def as_statistic(statistic: Any) -> Statistic:
    """A statistic, from one or from a function of a 1-D sample."""
    if isinstance(statistic, type) or not callable(statistic):
        raise TypeError(f"Expected a statistic such as Mean(), or a function; got {statistic!r}.")
    return statistic if isinstance(statistic, Statistic) else Custom(statistic)
