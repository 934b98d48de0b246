"""The least and the greatest value of a statistic, each with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.outputs.layout import GriddedOutput
from ...sampling.weighted import Weighted, thin_rows
from ..engine.draws import Draws
from ..engine.estimator import Estimator
from ..engine.statistics import Probability, Statistic
from ..engine.subsample import Subsample
from ..engine.support_check import SupportCheck
from ..engine.variables import intervals
from .distributions import usable
from .extremes import StatisticMap, samples_of
from .nesting import Nesting

_CONTENDERS = 4  # on each side, the best of the sampled points
_DRAWN_POINTS = 32
_DRAWN_ROWS = 2**13  # for the surrogate's draws, over all points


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

    def on_grid(self, field: GriddedOutput) -> "Bounds":
        """The bounds of the cells of a map, in its shape."""
        lower_at, upper_at = (
            at and {name: field.on_grid(values) for name, values in at.items()}
            for at in (self.lower_at, self.upper_at)
        )
        lower, upper = map(field.estimate_on_grid, self)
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


def bound(statistic_map: StatisticMap, found: Array, support: SupportCheck) -> Bounds:
    """The bounds of the map's one statistic, among the points `found` and the best sampled.

    The bounds of each of the surrogate's draws are taken over points all across the intervals,
    since the truth may have its extreme where the surrogate does not.
    """
    nesting, family = statistic_map.nesting, statistic_map.family
    (statistic,) = statistic_map.statistics
    chosen = slice(statistic_map.columns.start, statistic_map.columns.stop)
    rough = statistic_map.rough[:, 0]
    few = _CONTENDERS if rough.shape[1] == 1 else 1
    best = [np.argsort(sign * rough, axis=0, kind="stable")[:few].ravel() for sign in (1, -1)]
    points = np.unique(np.vstack([found, family.points[np.concatenate(best)]]), axis=0)
    if nesting.response.fits:
        size = _DRAWN_POINTS if nesting.n > 1 else 1024
        others = np.linspace(0, len(family.points) - 1, size).astype(int)
        points = np.unique(np.vstack([points, family.points[others]]), axis=0)
    values, drawn = _at_points(nesting, statistic, chosen, points, bool(support.faults))
    failed = family.failed[:, chosen].max(0)
    sides, places = [], []
    for pick, extreme in ((np.nanargmin, np.fmin), (np.nanargmax, np.fmax)):
        winners, parts = pick(values, axis=0), []
        estimators = {
            k: Estimator(
                nesting.response_at(points[k]),
                nesting.n,
                nesting.n,
                searching=False,
                size=256,
                focus=chosen,
                checked=support,
            )
            for k in np.unique(winners)
        }
        for run in np.split(np.arange(len(winners)), np.flatnonzero(np.diff(winners)) + 1):
            own = estimators[winners[run[0]]]
            columns = (
                chosen
                if statistic.joint
                else slice(chosen.start + run[0], chosen.start + run[-1] + 1)
            )
            for chunk in own.chunks(statistic, columns):
                at = slice(chunk.start - chosen.start, chunk.stop - chosen.start)
                extremes = None if drawn is None else extreme.reduce(drawn[..., at])
                parts.append(_estimate(own, statistic, chunk, extremes, extreme, failed[at]))
        sides.append(Estimate.join(parts, np.concatenate))
        where = [nesting.values_at(point) for point in points[winners]]
        places.append({x.name: np.array([each[x] for each in where]) for x in nesting.unknowns})
    return Bounds(sides[0], sides[1], places[0], places[1])


def _at_points(
    nesting: Nesting, statistic: Statistic, columns: slice, points: Array, extrapolating: bool
) -> tuple[Array, Array | None]:
    """The model's statistic `(points, figures)`, and that of each draw, `(points, n, figures)`."""
    response, values, parts = nesting.response, [], []
    for point in points:
        outputs = usable(*nesting.run(point[None], nesting.n, columns))[0]
        samples = samples_of(statistic, outputs)
        values.append(
            np.where(np.isnan(samples).all(1), np.nan, statistic.value(Weighted.of(samples)))
        )
        if response.fits and len(good := np.flatnonzero(~np.isnan(outputs).all(0))):
            size = max(_DRAWN_ROWS // len(points), 128)
            kept, weights = thin_rows(outputs[:6, good].T, size, response.rng(7))
            parts.append((values[-1], nesting.rows(point, good[kept]), weights))
    if not parts:
        return np.array(values), None
    own, rows, factors = zip(*parts)
    X, ends = np.vstack(rows), np.cumsum([0, *map(len, rows)])
    draws = replace(Draws.of(response), measured=False)
    whole = Subsample(
        draws, X, response.in_blocks(X), np.concatenate(factors), response.decoder, extrapolating
    )
    whole.errors(crashes=not isinstance(statistic, Probability))  # for all the points at once
    deviations = [
        whole.part(slice(*pair)).deviations(statistic, columns) for pair in pairwise(ends)
    ]
    return np.array(values), np.clip(np.array(own)[:, None] + deviations, *statistic.limits)


def _estimate(
    own: Estimator,
    statistic: Statistic,
    columns: slice,
    drawn: Array | None,
    extreme: Any,
    failed: Array,
) -> Estimate:
    """At the point of the model's extreme. `drawn` are the draws' extremes over all points.

    The point where most rows `failed` may be the one that holds the true extreme. So may all that
    the runs of a constant output missed.
    """
    found, terms = own.choose(statistic, columns)
    if drawn is not None:
        terms = replace(terms, deviations=extreme(drawn - terms.value, terms.deviations))
    failed = failed.max(keepdims=True) if statistic.joint else failed
    event = isinstance(statistic, Probability)
    if event and intervals(own.response.model.inputs):
        failed = np.maximum(failed, np.ceil(own.response.unseen[columns].min()))
    if failed.any():
        sample = found.read(statistic, columns).sample
        unknown = np.array(statistic.without(sample, terms.value, np.minimum(failed, 1 - 1e-12)))
        unknown = unknown if event else np.where(failed == 1, np.inf, unknown)
        terms = replace(terms, undetermined=np.maximum(terms.undetermined, unknown))
    return terms.estimate()
