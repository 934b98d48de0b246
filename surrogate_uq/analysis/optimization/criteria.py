"""The objective and the requirements as smooth functions of a weighted sample of the outputs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...sampling.weighted import Weighted
from ..engine.limit_state import Margin
from ..engine.outputs import one_figure
from ..engine.response import Response
from ..engine.statistics import ExpectedShortfall, Probability, Quantile, Statistic

_BANDWIDTH, _PLAIN_BANDWIDTH = 0.2, 0.4  # in normal scores
_PLAIN_SCORE = 1.5  # a small plain sample is read no further out than this, and extrapolated
_NEGLIGIBLE = 3.5  # bandwidths, beyond which rows have 0.05% of a smoothed quantile's weight
_BISECTIONS = 30
_GROUPS = 64
_TIED = 0.1  # the share of equal margins from which a criterion is stepwise
_FURTHEST = 8.0  # the normal score of a probability of 0 or 1


@dataclass(frozen=True, eq=False)
class Criterion:
    """A statistic of the outputs in `columns`, or a function of the design.

    Its excess is to be small; that of a requirement, at most 0. A share of points is flat almost
    everywhere, so P(margin < 0) ≤ p is searched as Q_p(margin) ≥ 0, with Q the quantile: the
    performance measure approach (Tu, Choi and Park 1999).

    Attributes
    ----------
    sign : int
        1 where less is better, and -1 where more is.
    level : float or None
        None for the objective.
    tail : float
        The probability of the tail that decides it. For a probability as the objective, that of
        the latest design.
    centre : array or None
        For a `where=`, outputs that are on its good side.
    stepwise : bool
        Whether many margins tie, as at a floor, so that only the share of points can guide.
    """

    name: str
    quantity: Any
    sign: int
    level: float | None
    columns: slice
    tail: float
    centre: Array | None = None
    stepwise: bool = False

    @staticmethod
    def of(
        response: Response, components: Array, k: int, quantity: Any, sign: int, level: float | None
    ) -> "Criterion":
        """The `k`-th. `components` are those of a few rows at each of many designs."""
        if not isinstance(quantity, Statistic):
            if (name := getattr(quantity, "__name__", "<lambda>")) == "<lambda>":
                name = f"requirement {k}" if k else "objective"
            return Criterion(name, quantity, sign, level, slice(0), 1.0)
        statistic, columns = one_figure(response.names, quantity)
        if not isinstance(statistic, Probability):
            name = f"{statistic.title} of {response.names[columns][0]}"
            return Criterion(name, statistic, sign, level, columns, statistic.tail_probability)
        outputs = response.decoder(components, columns)
        centre = _good_outputs(Margin(statistic, sign < 0), outputs) if statistic.joint else None
        found = Criterion(
            f"P({statistic.describe()})", statistic, sign, level, columns, 0.1, centre
        )
        margins = found.margins(outputs)
        if statistic.joint:  # along a ray that never leaves the good side, every margin is 1
            margins = margins[margins < 1 - 1e-6]
        ties = np.unique(margins[np.isfinite(margins)], return_counts=True)[1].max(initial=0)
        found = replace(found, stepwise=bool(ties > _TIED * len(outputs)))
        return found if level is None else found.at_level(level)

    def at_level(self, level: float) -> "Criterion":
        return replace(self, level=level, tail=self.adverse(level) if self.event else self.tail)

    @property
    def label(self) -> str:
        """Of a requirement, such as "mean of y >= 8"."""
        return f"{self.name} {'<=' if self.sign > 0 else '>='} {self.level:.10g}"

    def figure(self, outputs: list[str], estimate: Estimate, row: str) -> Figure:
        """In the row of this name. `outputs` are all of the model's."""
        if not self.statistical:
            return Figure(self.name, self.name, estimate, self.name).named(row)
        return self.quantity.figure(", ".join(outputs[self.columns]), estimate).named(row)

    @property
    def statistical(self) -> bool:
        return isinstance(self.quantity, Statistic)

    @property
    def event(self) -> bool:
        return isinstance(self.quantity, Probability)

    def margins(self, outputs: Array) -> Array:
        """From outputs `(..., m)`, a value for each row that is low in the deciding tail."""
        if not self.event:
            return np.asarray(-self._side * self.quantity.read(outputs)[..., 0])
        margin, rows = Margin(self.quantity, self.sign < 0), outputs.reshape(-1, outputs.shape[-1])
        found = _radial_margins(margin, rows, self.centre) if self.quantity.joint else margin(rows)
        return found.reshape(outputs.shape[:-1])

    @property
    def _side(self) -> int:
        """1 if the statistic rests on the output's upper tail, else -1."""
        own = self.quantity
        if isinstance(own, ExpectedShortfall):
            return 1 if own.tail == "upper" else -1
        return 1 if isinstance(own, Quantile) and own.p >= 0.5 else -1

    @np.errstate(all="ignore")
    def excess(self, margins: Array, weights: Array, plain: bool) -> tuple[Array, Array]:
        """For margins `(samples, rows)`; and for a probability, its slope in normal scores."""
        if not (self.event or isinstance(self.quantity, Quantile)):
            value = self.quantity.value(Weighted.of(-self._side * margins, weights))
            return self.beyond(value), 0 * value
        if self.stepwise:
            score = normal_score(~(margins >= 0) @ weights / weights.sum())
            return score - ndtri(self.tail) * (self.level is not None), np.ones(len(score))
        if self.event:  # a row without an output counts as the worst
            margins = np.where(
                np.isnan(margins), -np.fmax.reduce(abs(margins), 1)[:, None], margins
            )
        value, slope = smoothed_quantile(Weighted.of(margins, weights), self.tail, plain)
        if not self.event:
            return self.beyond(-self._side * value), 0 * value
        if self.level is None:  # the probability's normal score, to first order about the tail
            return (ndtri(self.tail) - value / slope).clip(-1e3, 1e3), slope
        return -value, slope

    def deciding(self, margins: Array, weights: Array, plain: bool) -> Array:
        """The rows that have a part in the excess: for a quantile, those ranked near it."""
        ranked = self.event or isinstance(self.quantity, Quantile)
        if self.stepwise or not ranked or not np.isfinite(margins).all():
            return np.ones(len(margins), dtype=bool)
        order, rows = np.argsort(margins), np.empty(len(margins), dtype=bool)
        edges = _edges(weights[None, order] / weights.sum(), self.tail, plain)[0][0]
        rows[order] = np.r_[edges > -_NEGLIGIBLE, True] & np.r_[True, edges < _NEGLIGIBLE]
        return rows

    def derivatives(self, margins: Array, weights: Array, plain: bool) -> Array:
        """Of the excess by each row's margin: finite differences, for groups of like margins."""
        groups = np.argsort(np.argsort(margins)) * _GROUPS // len(margins)
        size = Weighted.of(margins[None], weights)
        step = 1e-3 * (size.std[0] or abs(size.mean[0])) or 1e-9
        moved = margins + step * (groups == np.arange(-1, _GROUPS)[:, None])
        first, *others = self.excess(moved, weights, plain)[0]
        shares = weights / np.bincount(groups, weights)[groups]
        return np.nan_to_num((np.array(others) - first)[groups] / step * shares)

    def beyond(self, value: Any) -> Any:
        """How far a figure lies on the wrong side of the level."""
        return self.sign * (value - (self.level or 0.0))

    def excess_of(self, value: float, slope: float) -> float:
        """The excess of a requirement whose figure is `value`."""
        if not self.event:
            return float(self.beyond(value))
        return float(slope * (normal_score(self.adverse(value)) - ndtri(self.tail)))

    def objective_at(self, excess: float) -> float:
        """The objective that has this excess."""
        return self.adverse(float(ndtr(excess))) if self.event else self.sign * excess

    def adverse(self, probability: float) -> float:
        """From the event's probability to that of its bad side, and back."""
        return probability if self.sign > 0 else 1 - probability


def normal_score(probability: Any) -> Array:
    return np.asarray(ndtri(probability).clip(-_FURTHEST, _FURTHEST))


def smoothed_quantile(sample: Weighted, p: float, plain: bool) -> tuple[Array, Array]:
    """The line through the quantiles against their normal scores, with Gaussian weights about p.

    Gives its height at p and its slope. Many rows share in both, which smooths their gradients.
    """
    order, score = np.argsort(sample.values, axis=1), ndtri(p)
    values = np.take_along_axis(sample.values, order, axis=1)
    weights = np.take_along_axis(np.broadcast_to(sample.weights, order.shape), order, axis=1)
    edges, centre, width = _edges(weights, p, plain)
    height = (values * np.diff(ndtr(edges), prepend=0, append=1)).sum(1)
    density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
    slope = -((values - height[:, None]) * np.diff(density, prepend=0, append=0)).sum(1) / width
    return height + slope * (score - centre), np.maximum(slope, 1e-300)


def _edges(weights: Array, p: float, plain: bool) -> tuple[Array, float, float]:
    """The normal scores between sorted rows, in bandwidths from the centre; and those two."""
    centre = np.clip(ndtri(p), -_PLAIN_SCORE, _PLAIN_SCORE) if plain else ndtri(p)
    width = _PLAIN_BANDWIDTH if plain else _BANDWIDTH
    return (ndtri(weights.cumsum(1)[:, :-1].clip(0, 1)) - centre) / width, centre, width


def _good_outputs(margin: Margin, outputs: Array) -> Array | None:
    """Outputs well outside the margin's event, from among these or these stretched."""
    outputs = outputs[np.isfinite(outputs).all(1)]
    for stretch in (1, 3, 10, 100) if len(outputs) else ():
        middle = np.median(outputs, axis=0)
        tried = middle + stretch * np.vstack([outputs - middle, middle - outputs])
        if len(good := tried[margin.marks(tried) == 0]):
            gaps = ((good - good.mean(0)) / (good.std(0) + 1e-300)) ** 2
            return np.asarray(good[gaps.sum(1).argmin()])
    return None


def _radial_margins(margin: Margin, outputs: Array, centre: Array | None) -> Array:
    """A continuous margin for a predicate: 1 - 1 / s, where centre + s (y - centre) changes side.

    Its sign is always the predicate's own. It is smooth where the good side is star-shaped.
    """
    marks = margin.marks(outputs)
    if centre is None:
        return np.asarray(0.5 - marks)
    offsets, share = outputs - centre, np.where(marks == 1, 0.25, 0.75)  # s / (1 + s)
    for step in 0.125 * 0.5 ** np.arange(_BISECTIONS):
        bad = margin.marks(centre + (share / (1 - share))[:, None] * offsets) == 1
        share += np.where(bad, -step, step)
    return np.where(np.isnan(marks), np.nan, 2 - 1 / share)
