"""The values that a random output can take, and the scales on which it may be nearly normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ...core.arrays import Array

_TIED = 3  # runs at an extreme value, from which it may be a floor or a cap
_FAR = 8  # a limit this many noise standard deviations from every run does not shape the noise
_TINY = 1e-300


@dataclass(frozen=True)
class ValueSet:
    """From `low` to `high`, which may be infinite; `step` is what it is rounded to, or 0."""

    low: float
    high: float
    step: float
    whole: bool

    @staticmethod
    def of(y: Array, bounds: Array) -> "ValueSet":
        """Within the stated `bounds`, and within an extreme value on which the runs pile up."""
        values, counts = np.unique(y, return_counts=True)
        whole = bool((values % 1 == 0).all()) and len(values) < len(y)
        low, high = bounds
        if whole:
            low, high = np.ceil(low), np.floor(high)
        if _piled(counts, values[0]):
            low = values[0]
        elif whole and values[0] >= 0:
            low = max(low, 0.0)
        if _piled(counts[::-1], values[-1]):
            high = values[-1]
        step = np.diff(values).min() if (counts[1:-1] > 1).any() else 0.0
        return ValueSet(float(low), float(high), float(step), whole)

    def cells(self, y: Array) -> tuple[Array, Array]:
        """The ends of the range of values that are recorded as each `y`."""
        half = 0.5 if self.whole else np.maximum(self.step / 2, 1e-11 * abs(y))
        low = np.where(y <= self.low, -np.inf, y - half)
        return low, np.where(y >= self.high, np.inf, y + half)

    def __call__(self, y: Array) -> Array:
        """`y` as it would be recorded."""
        return np.asarray((np.rint(y) if self.whole else y).clip(self.low, self.high) + 0.0)


def _piled(counts: Array, first: float) -> bool:
    """Whether more runs share the `first` value than rounding explains. A 0 counts as one tie."""
    rounded = len(counts) > 2 and counts[1:-1].mean() > 1.1
    clear = counts[0] - counts[1] > 3 * np.sqrt(counts[0] + counts[1])  # a sign test
    return bool(clear if rounded else counts[0] + (first == 0) >= _TIED)


@dataclass(frozen=True)
class Scale:
    """A rising transform of v = (y - origin) / unit: "plain", "root", "log" or "logit".

    A negative `unit` measures from an upper limit. Past v = 1 the logarithm goes on as a straight
    line, so that draws have no lognormal tail far beyond the runs.
    """

    kind: str
    origin: float
    unit: float

    def forward(self, y: Array) -> Array:
        v = (y - self.origin) / self.unit
        if self.kind == "root":
            v = np.sqrt(np.maximum(v, 0))
        elif self.kind == "log":
            v = np.log(v.clip(_TINY, 1)) + np.maximum(v - 1, 0)
        elif self.kind == "logit":
            v = logit(v.clip(_TINY, 1 - 1e-16))
        return np.where(np.isfinite(y), np.sign(self.unit) * v, y)

    def inverse(self, t: Array) -> Array:
        v = t if self.unit > 0 else -t
        if self.kind == "root":
            v = np.maximum(v, 0) ** 2
        elif self.kind == "log":
            v = np.exp(np.minimum(v, 0)) + np.maximum(v, 0)
        elif self.kind == "logit":
            v = expit(v)
        return np.asarray(self.origin + self.unit * v)

    def inside(self, y: Array, span: Array) -> Array:
        """`y`, kept off the transform's poles: no nearer to one than the runs' `span` comes."""
        poles = {"plain": [], "logit": [0, 1]}.get(self.kind, [int(self.unit < 0)])
        return y.clip(span[0] if 0 in poles else -np.inf, span[1] if 1 in poles else np.inf)


def scales_of(y: Array, values: ValueSet, noise: float) -> list[Scale]:
    """The plain scale, and those with a pole at a nearby limit: 0 for an output of one sign."""
    low = max(values.low, 0.0) if y.min() >= 0 else values.low
    high = min(values.high, 0.0) if y.max() <= 0 else values.high
    scales, poles = [Scale("plain", 0.0, noise)], []
    for limit, inward in ((low, 1), (high, -1)):
        distance = inward * (y - limit)
        if distance.min() < _FAR * noise:
            # A value that runs take must lie inside the pole.
            margin = 1.0 if values.whole else 0.0
            if not values.whole and distance.min() <= values.step / 2:
                margin = float(np.quantile(distance[distance > 0], 0.1))
            poles.append(float(limit - inward * margin))
            unit = float(2 * inward * (distance.max() + margin))
            scales += [Scale(kind, poles[-1], unit) for kind in ("root", "log")]
    if len(poles) == 2:
        scales.append(Scale("logit", poles[0], poles[1] - poles[0]))
    return scales
