"""A probability box."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, concerning, sound
from ...core.export import write_csv
from ...core.figure import Figure
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.parallel import serial_blas
from ...core.result import Limits, Summary, draws_on_axes
from ...inputs.marginal import Marginal
from ..engine.notes import shared_notes
from ..engine.queries import Queries
from ..engine.response import Response
from ..engine.statistics import Mean, Probability, Quantile, Statistic
from ..engine.support_check import SupportCheck
from .bounds import Bounds, bound
from .distributions import Distributions
from .extremes import StatisticMap
from .nesting import Nesting

STANDARD = (Mean(), Quantile(0.05), Quantile(0.5), Quantile(0.95))
_CURVE_LEVELS = (0.5, 0.02, 0.98, 0.1, 0.25, 0.75, 0.9)  # at which the curves' extremes are sought
_MOST_THIN_CURVES = 100
_LIMITS = Limits(
    "The 95% intervals leave out errors of the simulator itself, of the input distributions and "
    "ranges, and any narrow peak that the search missed."
)


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityBox(Queries[Bounds, Bounds]):
    """What `probability_box` gives. Each statistic is a `Bounds`.

    The search for a statistic's extremes runs the model when that statistic is first asked for.
    `result["name"]` or `result[i]` is the result for one output.

    Attributes
    ----------
    n_epistemic : int
        The sampled epistemic points, without those of the search.
    support : SupportCheck
        How far the inputs, over all intervals, leave the runs.
    """

    nesting: Nesting
    family: Distributions
    n_epistemic: int
    search: bool
    support: SupportCheck
    shared: list[Diagnostic]  # of the search, which concern every bound
    warnings: list[Diagnostic]
    columns: range
    single: bool
    _bounds: dict[tuple[Statistic, range], Bounds] = field(default_factory=dict)
    _envelopes: dict[int, Array] = field(default_factory=dict)
    standard = STANDARD

    @property
    def n_aleatory(self) -> int:
        """The samples at each epistemic point."""
        return self.nesting.n

    @property
    def response(self) -> Response:
        return self.nesting.response

    def _found(self, statistic_map: StatisticMap) -> Array:
        return statistic_map.search() if self.search else self.family.points[:0]

    def _compute(self, statistic: Statistic) -> Bounds:
        """Arrays over the outputs."""
        if (known := self._bounds.get((statistic, self.columns))) is None:
            with serial_blas():
                statistic_map = StatisticMap(self.nesting, self.family, [statistic], self.columns)
                known = bound(statistic_map, self._found(statistic_map), self.support)
            own = concerning(self.shared, self.names), () if statistic.joint else self.names
            known = replace(known, lower=known.lower.flagged(*own), upper=known.upper.flagged(*own))
            sound([*known.lower.warnings, *known.upper.warnings], known=self.warnings)
            if not statistic.joint:  # a user's function may change between calls
                self._bounds[statistic, self.columns] = known
        return known

    def estimate(self, statistic: Statistic) -> Bounds:
        """The bounds of any statistic: `Mean()`, `Std()`, `Quantile(p)` or `Probability(...)`."""
        if not isinstance(statistic, Statistic):
            raise TypeError(f"Expected a statistic such as Mean(), got {statistic!r}.")
        statistic, own = self._single(statistic)
        bounds = own._compute(statistic)
        if isinstance(statistic, Probability):
            return bounds[0]
        bounds = bounds[0] if own.single else bounds
        bounds = bounds.on_grid(grid) if (grid := own._covered) else bounds
        lower, upper = (own._measured(side, statistic) for side in bounds)
        return replace(bounds, lower=lower, upper=upper)

    @property
    def pooled(self) -> Marginal:
        """The one distribution of all samples, with `.cdf(y)` and `.ppf(p)`.

        It takes each interval for a uniform distribution, which it is not: compare with it, but
        do not decide on it.
        """
        return self.family.pooled(self._one("pooled"), self.n_epistemic)

    def _envelope(self, column: int) -> Array:
        """`(2, levels)`: the least and the greatest quantiles."""
        if column not in self._envelopes:
            curves = self.family.curves(column)
            if self.search:
                levels = _CURVE_LEVELS if self.n_aleatory > 1 else _CURVE_LEVELS[:1]
                one = range(column, column + 1)
                found = StatisticMap(
                    self.nesting, self.family, [*map(Quantile, levels)], one
                ).search()
                more = Distributions.of(
                    self.nesting, found, self.family.levels, slice(column, column + 1)
                )
                curves = np.vstack([curves, more.curves(0)])
            self._envelopes[column] = np.array([curves.min(0), curves.max(0)])
        return self._envelopes[column]

    def _few(self, what: str) -> list["ProbabilityBox"]:
        if len(self) > FEW_OUTPUTS:
            self._one(f"With more than {FEW_OUTPUTS} outputs, {what}")
        return list(self)

    def curves(self) -> pd.DataFrame:
        """The two bounding curves: at each `probability`, the `lower` and the `upper` quantile."""
        frames = []
        for one in self._few("curves()"):
            levels, envelope = self.family.levels, self._envelope(one.columns[0])
            if len(levels) == 1:
                levels, envelope = np.array([0.0, 1.0]), envelope.repeat(2, axis=1)
            figures = {"probability": levels, "lower": envelope[0], "upper": envelope[1]}
            frames.append(pd.DataFrame({"output": one.names[0], **figures}))
        return pd.concat(frames, ignore_index=True)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `curves()`."""
        self._few("to_csv")
        write_csv(self.curves(), path)

    def _listed(self, statistics: Sequence[Statistic]) -> list[Figure]:
        return [
            bound_figure(statistic.figure(name, found[k]), side)
            for statistic, own in map(self._select, statistics)
            for side, found in zip(("lower", "upper"), own._compute(statistic))
            for k, name in enumerate(own._subjects(statistic))
        ]

    def summary(self) -> Summary:
        statistics = STANDARD if self.n_aleatory > 1 else STANDARD[:1]
        figures = [figure for one in self._shown() for figure in one.figures(statistics)]
        what, samples = self._subject(), f"{self.n_aleatory:,} samples"
        points = f"{self.n_epistemic:,} epistemic points"
        notes = shared_notes(self.response, self._slice, self.support.describe(), limits=[_LIMITS])
        if not self.nesting.unknowns:
            notes.insert(0, "No input is an interval, so the box is a single CDF.")
            return Summary.of(f"Probability box of {what}, from {samples}", figures, notes)
        unknowns = ", ".join(unknown.name for unknown in self.nesting.unknowns)
        searched = (
            "The extremes were searched for" if self.search else "The extremes were only sampled"
        )
        notes.insert(0, f"Intervals: {unknowns}. {searched}.")
        if self.n_aleatory > 1:
            title = f"Probability box of {what}, from {points} of {samples}"
            return Summary.of(title, figures, notes)
        summary = Summary.of(f"Range of {what}, from {points}", figures, notes)
        return replace(summary, table=summary.table.droplevel("statistic"))

    @draws_on_axes
    def plot(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        quantile: float | None = None,
        ax: Any = None,
    ) -> Any:
        """Thin dark CDFs, red bounds, the pooled CDF in blue, and dashed lines for each query."""
        from ...plotting.analyses.probability_box import plot_box
        from ...plotting.style import panels, unwrapped

        if above is not None or below is not None:
            self._one("A threshold")
        grid = panels(ax, len(outputs := self._few("plot")))
        for one, panel in zip(outputs, grid):
            queries, grid_levels = [], np.linspace(0.001, 0.999, 400)
            for side, threshold in (("above", above), ("below", below)):
                if threshold is not None:
                    statistic = Probability(**{side: threshold})  # type: ignore[arg-type]
                    ends = np.array([end.value for end in one.estimate(statistic)])
                    levels = 1 - ends if side == "above" else ends
                    queries.append((statistic.label, ends, np.full(2, threshold), levels))
            if quantile is not None:
                ends = np.array([end.value for end in one.quantile(quantile)])
                queries.append((Quantile(quantile).label, ends, ends, np.full(2, quantile)))
            column = one.columns[0]
            sampled = self.family.curves(column, self.n_epistemic)
            plot_box(
                self.family.levels,
                sampled[:: -(-len(sampled) // _MOST_THIN_CURVES)],
                self._envelope(column),
                (one.pooled.ppf(grid_levels), grid_levels),
                queries,
                one.names[0],
                panel,
            )
        return unwrapped(grid)


def bound_figure(figure: Figure, side: str) -> Figure:
    """A statistic's figure as its "lower" or "upper" bound."""
    words = f"{'least' if side == 'lower' else 'greatest'} {figure.words}"
    return replace(figure, words=words, levels={**figure.row, "bound": side})
