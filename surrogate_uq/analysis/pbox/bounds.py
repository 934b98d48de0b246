"""The least and the greatest value of a statistic, each with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...sampling.stream import REPLICATES
from ...sampling.weighted import Weighted, thin_rows
from ..engine.estimator import Estimator, estimate
from ..engine.statistics import Statistic
from ..propagation.evidence import Replicated
from .extremes import Landscape, is_set, samples_of
from .family import usable
from .nesting import Nesting

_CONTENDERS = 4  # on each side, the best of the sampled points
_PROBE_POINTS = 32
_PROBE_ROWS = 2**13  # for the surrogate's draws, over all points


@dataclass(frozen=True, eq=False, repr=False)
class Bounds:
    """The range of a statistic over all values that the intervals allow.

    Attributes
    ----------
    lower, upper : Estimate
        Each has its own 95% interval, for the sampling and the surrogate's error.
    lower_at, upper_at : dict
        The value of each interval at which the bound is reached.

    Examples
    --------
    >>> bounds = Bounds(Estimate(1.0, 0.9, 1.1, 0.05, 0), Estimate(3.0, 2.8, 3.2, 0.1, 0))
    >>> print(bounds)
    from 1 (95%: 0.9 to 1.1) to 3 (95%: 2.8 to 3.2)
    """

    lower: Estimate
    upper: Estimate
    lower_at: dict[str, Any] | None = None
    upper_at: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[Estimate]:
        return iter((self.lower, self.upper))

    def __getitem__(self, index: Any) -> "Bounds":
        """The bounds of one of several outputs or levels."""
        lower_at, upper_at = (
            at and {name: values[index] for name, values in at.items()}
            for at in (self.lower_at, self.upper_at)
        )
        return Bounds(self.lower[index], self.upper[index], lower_at, upper_at)

    @staticmethod
    def join(parts: "list[Bounds]") -> "Bounds":
        """Several bounds as one, along a new first axis."""
        lower_at, upper_at = (
            {name: np.array([at[name] for at in places]) for name in places[0]}
            for places in zip(*((part.lower_at or {}, part.upper_at or {}) for part in parts))
        )
        lower, upper = (Estimate.join(list(side)) for side in zip(*parts))
        return Bounds(lower, upper, lower_at, upper_at)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """A range that holds both true bounds with this confidence."""
        return self.lower.interval(confidence)[0], self.upper.interval(confidence)[1]

    def to_frame(self) -> pd.DataFrame:
        """The rows of the lower bound, then those of the upper."""
        frames = {"lower": self.lower.to_frame(), "upper": self.upper.to_frame()}
        table = pd.concat(frames, names=["bound", None])
        return table if np.ndim(self.lower.value) else table.droplevel(1)

    def __str__(self) -> str:
        if np.ndim(self.lower.value):
            return str(self.to_frame())
        return f"from {self.lower} to {self.upper}"

    def __repr__(self) -> str:
        return f"Bounds(lower={self.lower!r}, upper={self.upper!r})"


def bound(landscape: Landscape, found: Array, estimator: Estimator) -> Bounds:
    """The bounds of a landscape's one statistic, among the points `found` and the best sampled.

    The bounds of each of the surrogate's draws are taken over points all across the intervals,
    since the truth may have its extreme where the surrogate does not.
    """
    nesting, family, (statistic,) = landscape.nesting, landscape.family, landscape.statistics
    chosen, rough = slice(landscape.columns.start, landscape.columns.stop), landscape.rough[:, 0]
    few = _CONTENDERS if rough.shape[1] == 1 else 1
    best = [np.argsort(sign * rough, axis=0, kind="stable")[:few].ravel() for sign in (1, -1)]
    points = np.unique(np.vstack([found, family.points[np.concatenate(best)]]), axis=0)
    exact = nesting.response.kind == "exact"
    if not exact:
        size = _PROBE_POINTS if nesting.n > 1 else 1024
        others = np.linspace(0, len(family.points) - 1, size).astype(int)
        points = np.unique(np.vstack([points, family.points[others]]), axis=0)
    rows, rng = max(_PROBE_ROWS // len(points), 128), np.random.default_rng(0)
    values, reached = [], np.full((2, 1, 1), np.nan)
    for point in points:
        outputs = _outputs(nesting, point, chosen)
        values.append(_value(statistic, samples_of(statistic, outputs)))
        if not exact and not np.isnan(values[-1]).all():
            good = np.flatnonzero(~np.isnan(outputs).all(0))
            kept, weights = thin_rows(outputs[:6, good].T, rows, rng)
            probe = estimator.probe(nesting.rows(point, good[kept]), weights)
            shifts = probe.shifts(statistic, landscape.columns)
            drawn = np.clip(values[-1] + shifts, *statistic.limits)
            reached = np.array([np.fmin(reached[0], drawn), np.fmax(reached[1], drawn)])
    failed = family.failed[:, chosen].max(0)
    failed = failed.max(keepdims=True) if is_set(statistic) else failed
    sides, places = [], []
    for side, pick in enumerate((np.nanargmin, np.nanargmax)):
        winners = pick(values, axis=0)
        extremes = None if exact else reached[side]
        sides.append(_estimate(nesting, statistic, points, winners, chosen, extremes, failed))
        at = [nesting.values_at(point) for point in points[winners]]
        places.append({name: np.array([each[name] for each in at]) for name in at[0]})
    return Bounds(sides[0], sides[1], places[0], places[1])


def _outputs(nesting: Nesting, point: Array, columns: slice) -> Array:
    return np.asarray(usable(*nesting.run(point[None], nesting.n, columns))[0])


def _value(statistic: Statistic, samples: Array) -> Array:
    return np.where(np.isnan(samples).all(1), np.nan, statistic.value(Weighted.of(samples)))


def _estimate(
    nesting: Nesting,
    statistic: Statistic,
    points: Array,
    winners: Array,
    columns: slice,
    drawn: Array | None,
    failed: Array,
) -> Estimate:
    """Each column's estimate at its own winning point. `drawn` holds the draws' bounds."""
    samples, failing = np.empty((len(winners), nesting.n)), np.zeros(len(winners))
    for k in np.unique(winners):
        own = samples_of(statistic, _outputs(nesting, points[k], columns))
        samples[winners == k] = own[winners == k]
        failing[winners == k] = nesting.response.failure_chance(nesting.rows(points[k])).mean()
    replicate = np.arange(nesting.n) % REPLICATES
    order, sizes = np.argsort(replicate, kind="stable"), np.bincount(replicate)
    sample = Replicated.of(samples[:, order], np.ones(nesting.n), np.cumsum(sizes) - sizes)
    value, reach = statistic.value(sample.sample), None
    error = np.zeros(len(value))
    if nesting.n > 1:
        value, error, reach = sample.measure(statistic)
    if nesting.response.outside != "redraw":
        failed = np.maximum(failed, sample.failed)
    slack: tuple[Any, Any] = (0.0, 0.0)
    if statistic.limits == (0.0, 1.0):
        unseen = nesting.response.unseen()[columns].min()
        # What the runs of a constant output missed may all lie at one epistemic point.
        unseen = np.ceil(unseen) if nesting.unknowns else unseen
        failed = np.maximum(failed, np.maximum(failing, unseen))
    if failed.any():  # the point that fails most may be the one that holds the true extreme
        slack = statistic.without(sample.sample, value, np.minimum(failed, 1 - 1e-12))
        if statistic.limits != (0.0, 1.0):
            slack = np.where(failed == 1, np.inf, slack[0]), np.where(failed == 1, np.inf, slack[1])
    shifts = None if drawn is None else drawn - value
    limits = statistic.range(nesting.response.decoder, columns)
    return estimate(value, error, shifts, reach=reach, limits=limits, undetermined=slack)
