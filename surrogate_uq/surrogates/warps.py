"""Transforms of inputs and outputs. Each is defined on the whole real line."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import copysign

import numpy as np

from ..core.arrays import Array
from .compiling import compiled
from .data.table import RunTable
from .simd import WIDTH, exp, load, log_ratio, store, zeros

_LONGEST_TAIL = 7.0  # in standard deviations of the runs' logarithms
_ACCURATE = 0.05  # a latent error, in standard deviations


def quantised(values: Array, bits: int = 33) -> Array:
    """Values of order one on a grid of 2^-bits.

    A change of units moves standardised values in their last digits, and an optimiser can amplify
    that into another fit. On this grid, far finer than any fit's error, they agree bit for bit.
    """
    return np.asarray(np.round(np.multiply(values, 2.0**bits)) / 2.0**bits)


def box_cox(t: Array, amount: Array | float) -> Array:
    """(exp(a t) - 1) / a, which is t at a = 0. Of a logarithm, this is the Box-Cox transform."""
    amount = np.where(np.abs(amount) < 1e-100, 1e-100, amount)
    return np.expm1(np.minimum(amount * t, 60.0)) / amount


def log_floors(table: RunTable, *, any_tail: bool = False) -> Array:
    """For each input, the value below which its logarithm goes on as a straight line.

    NaN where the input stays as it is: where it is not positive or, unless `any_tail`, where the
    logarithm would stretch the lower tail of its distribution far beyond the runs.
    """
    least = table.X.min(0)
    usable = (least > 0) & (table.levels == 0) & (table.X.max(0) > least)
    floors = least * 1e-9
    for j in np.flatnonzero(usable & (not any_tail)).tolist():
        logs = np.log(table.X[:, j])
        rare = table.rare_values[j] if table.marginals else _rare_value(table.X[:, j])
        usable[j] = rare > np.exp(logs.mean() - _LONGEST_TAIL * logs.std())
        floors[j] = min(least[j], rare) / 30
    return np.where(usable, floors, np.nan)


def _rare_value(x: Array) -> float:
    """A low quantile, extrapolated from the lowest runs on the less skewed of two scales."""
    lowest = np.unique(x)[:6]
    if _skewness(np.log(x / x.min())) < _skewness(x) - 1:
        return float(lowest[0] * np.sqrt(lowest[0] / lowest[-1]))
    return float(lowest[0] - (lowest[-1] - lowest[0]) / 2)


def _skewness(x: Array) -> float:
    """Its absolute value. scipy's function takes twenty times as long, for every input and fold."""
    centred = (x - x.min()) / np.ptp(x)
    centred -= centred.mean()
    return float(abs(centred**2 @ centred) * np.sqrt(len(x)) / (centred @ centred) ** 1.5)


def describe_inputs(floors: Array) -> str:
    return "logs of positive inputs" if np.isfinite(floors).any() else "the inputs as given"


@compiled(finite=False, allocates=False)
def _standardise(columns: Array, constants: Array) -> None:
    for c in range(len(columns)):
        floor, pivot, centre, scale = constants[:, c]
        for at in range(0, columns.shape[1], WIDTH):
            x = load(columns[c], at)
            t = (
                log_ratio(max(x, floor), pivot) + min(x - floor, 0) / floor
                if floor > 0
                else x - pivot
            )
            store(columns[c], at, (t - centre) / scale)


def standardised(
    columns: Array,
    floors: Array,
    pivots: Array,
    centre: Array | float = 0.0,
    scale: Array | float = 1.0,
) -> Array:
    """(t - centre) / scale for each row of `(d, n)`, which it may overwrite.

    t is x - pivot. Where the row has a floor it is log(x / pivot), and a straight line below that.
    """
    columns, zero = np.ascontiguousarray(columns, float), 0 * pivots
    _standardise(columns, np.array([floors, pivots, zero + centre, zero + scale]))
    return columns


@compiled(finite=False, allocates=False)
def _fill_inverse(
    latent: Array, pivot: float, scale: float, power: float, top: float, slope: float, out: Array
) -> None:
    """With v = latent · scale: pivot (1 + power v)^(1 / power) up to `top`, then a line."""
    for at in range(0, len(out), WIDTH):
        v = load(latent, at) * scale
        t, base = max(min(v, top), -1e150), zeros() + 1
        if abs(power) >= 1e-9:
            shift = power * t
            base = 1 + shift
            size = max(abs(base), 1e-300)
            lost = max(shift, -2 - shift) - (size - 1)  # the digits that rounding took from `size`
            t = (log_ratio(size, 1.0) + lost / max(size, 1)) * (1 / power)
        ratio = copysign(exp(min(max(t, -700.0), 300.0), 1.0), base)
        store(out, at, pivot * (ratio + max(v - top, 0) * slope))


@dataclass(frozen=True)
class Coordinates:
    """Inputs as standardised coordinates: logs where asked, a column per category, no constants."""

    floors: Array
    pivots: Array
    source: Array  # the input behind each coordinate
    label: Array  # the category that a coordinate marks, or -1
    centre: Array
    scale: Array

    @staticmethod
    def of(table: RunTable, *, logs: bool = False) -> "Coordinates":
        X = table.X
        floors = log_floors(table) if logs else np.full(X.shape[1], np.nan)
        pairs = [
            (int(j), label)
            for j in np.flatnonzero(np.ptp(X, axis=0) > 0)
            for label in (np.unique(X[:, j]) if table.levels[j] > 2 else [-1])
        ]
        source, label = np.array(pairs or [(0, -1)], dtype=int).T
        pivots = np.where(table.levels > 0, 0.0, np.median(X, axis=0))
        raw = Coordinates(floors, pivots, source, label, 0.0 * label, 1.0 + 0 * label)(X)
        scale = np.where(label >= 0, 0.7, raw.std(1))
        return Coordinates(floors, pivots, source, label, raw.mean(1), np.where(scale, scale, 1.0))

    def __call__(self, X: Array) -> Array:
        """Coordinates as rows: `(coordinates, n)`."""
        columns = X.T[source := self.source]
        for k in np.flatnonzero(self.label >= 0):
            columns[k] = columns[k] == self.label[k]
        return standardised(
            columns, self.floors[source], self.pivots[source], self.centre, self.scale
        )

    @property
    def logged(self) -> Array:
        """Which coordinates are logarithms."""
        return np.isfinite(self.floors[self.source])

    def describe(self) -> str:
        return describe_inputs(self.floors)


@dataclass(frozen=True)
class OutputWarp:
    """y to a latent value of order one: affine where `power` is None, else Box-Cox of y / pivot.

    With a positive power the inverse passes through zero, so an output may change sign beyond the
    runs. Above `ceiling`, a log-ratio, it continues as a straight line, which cannot blow up.
    `margin` is how far that lies above the greatest run.
    """

    pivot: float
    scale: float
    power: float | None = None
    ceiling: float = 300.0
    margin: float = 0.0

    @staticmethod
    def possible(table: RunTable) -> bool:
        """Whether the output has one sign, by 5 standard deviations of its noise."""
        margin = 5 * np.sqrt(table.noise)
        return bool((table.y > margin).all() or (table.y < -margin).all())

    @staticmethod
    def of(y: Array, power: float | None = None) -> "OutputWarp":
        if power is None:
            return OutputWarp(float(np.median(y)), float((y - y[0]).std()) or 1.0)
        pivot = float(np.sign(y[0]) * np.exp(np.log(abs(y)).mean()))
        t = OutputWarp(pivot, 1.0, power).log_ratio(y)
        ceiling = float(t.max() + max(t.max(), 2 * t.std()))
        return OutputWarp(pivot, float(t.std()) or 1.0, power, ceiling)

    def tempered(self, y: Array, error: float) -> "OutputWarp":
        """With a ceiling that falls to the greatest `y` as the fit's relative `error` grows.

        The inverse magnifies a latent error e, so only an accurate fit may extrapolate along it.
        The ceiling's margin over the runs is multiplied by exp(-e / 0.05) + log₁₀(1 + 0.001 / e).
        """
        if self.power is None:
            return self
        top = float(self.log_ratio(y).max())
        growth = np.exp(-error / _ACCURATE) + np.log10(1 + 1e-3 / max(error, 1e-30))
        margin = (self.ceiling - top) * growth
        return replace(self, ceiling=min(top + margin, 300.0), margin=margin)

    def raised(self, factor: float) -> "OutputWarp":
        """With so many times the margin."""
        ceiling = min(self.ceiling + (factor - 1) * self.margin, 300.0)
        return replace(self, ceiling=ceiling, margin=self.margin + ceiling - self.ceiling)

    def log_ratio(self, y: Array) -> Array:
        ratio = y / self.pivot
        near = np.log1p(np.maximum((y - self.pivot) / self.pivot, -0.5))
        return np.where(ratio > 0.5, near, np.log(ratio))

    def forward(self, y: Array) -> Array:
        if self.power is None:
            return (y - self.pivot) / self.scale
        return box_cox(self.log_ratio(y), self.power) / self.scale

    def slope(self, y: Array) -> Array:
        """|d latent / dy|."""
        if self.power is None:
            return np.full(len(y), 1 / self.scale)
        return (y / self.pivot) ** (self.power - 1) / abs(self.pivot * self.scale)

    def inverse(self, latent: Array) -> Array:
        if self.power is None:
            return self.pivot + latent * self.scale
        flat, out = np.ascontiguousarray(latent, float).reshape(-1), np.empty(latent.size)
        _fill_inverse(flat, *self._constants, out)
        return out.reshape(latent.shape)

    @cached_property
    def _constants(self) -> tuple[float, ...]:
        """For `_fill_inverse`. The line must start before the pole of a negative power.

        Near that pole the tangent is so steep that a draw which passes it would be absurd. So the
        line is no steeper than the tangent at the greatest run or, if that is more, a logarithm's.
        """
        power = self.power or 0.0
        ceiling = min(self.ceiling, 30 / abs(power)) if power else self.ceiling
        greatest = min(self.ceiling - self.margin, ceiling)
        log_slope = min((1 - power) * ceiling, max((1 - power) * greatest, ceiling))
        top, slope = box_cox(np.array(ceiling), power), np.exp(min(log_slope, 300.0))
        return tuple(np.array([self.pivot, self.scale, power, top, slope]).tolist())

    def without_units(self, table: RunTable) -> tuple["OutputWarp", RunTable, float]:
        """A warp and a table with the same latent values in any units of y, and the unit."""
        if self.power is None:
            warp, y, unit = OutputWarp(0.0, 1.0), quantised(self.forward(table.y)), self.scale
        else:
            warp = OutputWarp(1.0, float(np.float32(self.scale)), self.power)
            y = np.exp(quantised(self.log_ratio(table.y) / self.scale) * warp.scale)
            unit = abs(self.pivot)
        noise = (table.noise / unit / unit).astype(np.float32).astype(float)
        return warp, replace(table, y=y, noise=noise), unit

    def describe(self) -> str:
        if self.power is None:
            return "the output as given"
        return f"the output to the power {self.power:.2g}" if self.power else "the output's log"
