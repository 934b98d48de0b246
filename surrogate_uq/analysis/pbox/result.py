"""A probability box."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, concerning, sound
from ...core.export import write_csv
from ...core.names import OutputKey
from ...core.parallel import serial_blas
from ...core.result import Result, Summary, draws_on_axes
from ...inputs.law import Law
from ..engine.outputs import FEW_OUTPUTS, OutputRange
from ..engine.statistics import Mean, Probability, Quantile, Statistic
from ..engine.support_check import SupportCheck
from .bounds import Bounds, bound
from .extremes import Landscape
from .family import Distributions
from .nesting import Nesting

STANDARD = (Mean(), Quantile(0.05), Quantile(0.5), Quantile(0.95))
_CURVE_LEVELS = (0.5, 0.02, 0.98, 0.1, 0.25, 0.75, 0.9)  # at which the curves' extremes are sought
_MOST_THIN_CURVES = 100


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityBox(Result, OutputRange):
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

    @property
    def n_aleatory(self) -> int:
        """The samples at each epistemic point."""
        return self.nesting.n

    @property
    def names(self) -> list[str]:
        """The outputs."""
        return self.nesting.response.names[self._slice]

    def _found(self, landscape: Landscape) -> Array:
        return landscape.search() if self.search else self.family.points[:0]

    def _compute(self, statistic: Statistic) -> Bounds:
        """Arrays over the outputs."""
        if (known := self._bounds.get((statistic, self.columns))) is None:
            with serial_blas():
                landscape = Landscape(self.nesting, self.family, [statistic], self.columns)
                known = bound(landscape, self._found(landscape), self.support)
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
        statistic, own = self._select(statistic)
        bounds = own._compute(statistic)
        return bounds[0] if own.single or isinstance(statistic, Probability) else bounds

    def mean(self, *, output: OutputKey | None = None) -> Bounds:
        return self.estimate(Mean(output=output))

    def median(self, *, output: OutputKey | None = None) -> Bounds:
        return self.estimate(Quantile(0.5, output=output))

    def quantile(self, p: float | Iterable[float], *, output: OutputKey | None = None) -> Bounds:
        """At one level, or at several along a new first axis."""
        if isinstance(p, Iterable):
            return Bounds.join([self.quantile(float(level), output=output) for level in p])
        return self.estimate(Quantile(p, output=output))

    def probability(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        where: Callable[[Array], Any] | None = None,
        output: OutputKey | None = None,
    ) -> Bounds:
        """The chance of lying `above` a value, `below` one, between both, or `where` says."""
        return self.estimate(Probability(above=above, below=below, where=where, output=output))

    @property
    def pooled(self) -> Law:
        """The one law of all samples, with `.cdf(y)` and `.ppf(p)`.

        It takes each interval for a uniform law, which it is not: compare with it, but do not
        decide on it.
        """
        return self.family.pooled(self._one("pooled"), self.n_epistemic)

    def _envelope(self, column: int) -> Array:
        """`(2, levels)`: the least and the greatest quantiles."""
        if column not in self._envelopes:
            curves = self.family.curves(column)
            if self.search:
                levels = _CURVE_LEVELS if self.n_aleatory > 1 else _CURVE_LEVELS[:1]
                one = range(column, column + 1)
                found = Landscape(self.nesting, self.family, [*map(Quantile, levels)], one).search()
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

    def to_frame(self, statistics: Iterable[Statistic] = STANDARD) -> pd.DataFrame:
        """A row per output, statistic and bound: by default of the mean and three quantiles."""
        frames: dict[tuple[str, str, int], pd.DataFrame] = {}
        for statistic in statistics:
            own = self if statistic.output is None else self[statistic.output]
            statistic = statistic.named(own.names)
            names = [", ".join(own.names)] if statistic.joint else own.names
            for side, found in zip(("lower", "upper"), own._compute(statistic)):
                frames[statistic.label, side, len(frames)] = found.to_frame().set_axis(names)
        table = pd.concat(frames, names=["statistic", "bound", "k", "output"]).droplevel("k")
        order = pd.Index(self.names).get_indexer(table.index.get_level_values("output"))
        return table.iloc[order.argsort(kind="stable")].reorder_levels(
            ["output", "statistic", "bound"]
        )

    def summary(self) -> Summary:
        statistics = STANDARD if self.n_aleatory > 1 else STANDARD[:1]
        table = pd.concat([one.to_frame(statistics) for one in self._shown()])
        units = self.glossary.by_row(table.index)
        what = self._subject()
        title = (
            f"Probability box of {what}, from {self.n_epistemic:,} epistemic points of "
            f"{self.n_aleatory:,} samples"
        )
        if not self.nesting.unknowns:
            title = f"Probability box of {what}, from {self.n_aleatory:,} samples"
        elif self.n_aleatory == 1:
            title = f"Range of {what}, from {self.n_epistemic:,} epistemic points"
            table = table.droplevel("statistic")
        unknowns = ", ".join(unknown.name for unknown in self.nesting.unknowns)
        searched = "The extremes were searched for" if self.search else "They were only sampled"
        notes = [
            f"Intervals: {unknowns}. {searched}."
            if unknowns
            else "No intervals: the box is one CDF.",
            self.nesting.response.describe(self._slice),
            self.support.describe(),
            "The 95% intervals leave out errors of the simulator itself, of the input laws and "
            "ranges, and any narrow peak that the search missed.",
        ]
        table = table.droplevel("output") if len(self) == 1 else table
        return Summary(title, table, [line for line in notes if line], units)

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
