"""What `difference` gives."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.outputs.layout import GriddedOutput
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.result import Result, Summary, draws_on_axes, left_out
from ..engine.notes import shared_notes
from ..engine.outputs import ByField, fields_within
from ..engine.response import Response
from ..engine.statistics import Probability, Statistic
from ..engine.support_check import SupportCheck
from .sides import SIDES

_LISTED = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Difference(Result, ByField, Estimate):
    """An `Estimate` of a statistic under `other` less that under `inputs`.

    For several outputs it holds arrays, and `result["name"]` or `result[i]` is that of one.
    The name of a curve or a map gives those of its points.

    Attributes
    ----------
    before, after : Estimate
        The statistic under `inputs`, and under `other`.
    changes : DataFrame
        The inputs that differ, with both distributions.
    supports : dict of SupportCheck
        For "inputs" and for "other".
    rare : bool
        Whether it is a probability near 0 or 1. The `supports` are then those of the failures.
    """

    before: Estimate
    after: Estimate
    statistic: Statistic
    changes: pd.DataFrame
    supports: dict[str, SupportCheck]
    responses: list[Response]
    rare: bool
    columns: range

    @property
    def _slice(self) -> slice:
        return slice(self.columns.start, self.columns.stop)

    @property
    def names(self) -> list[str]:
        """The outputs, or the event of a `where=`."""
        if isinstance(self.statistic, Probability) and self.statistic.joint:
            return [self.statistic.describe()]
        return self.responses[0].names[self._slice]

    outputs = names

    @property
    def gridded(self) -> list[GriddedOutput]:
        return fields_within(self.responses[0].fields, self.columns) if np.ndim(self.value) else []

    def _only(self, k: int) -> "Difference":
        return self._part(k, self.columns[k : k + 1]) if np.ndim(self.value) else self

    def _whole(self, field: GriddedOutput) -> "Difference":
        return self._part(field.span, self.columns[field.span])

    def _part(self, index: int | slice, columns: range) -> "Difference":
        return replace(
            self,
            **vars(Estimate.__getitem__(self, index)),
            before=self.before[index],
            after=self.after[index],
            columns=columns,
        )

    @property
    def change(self) -> str:
        """The inputs that differ, in words."""
        names = list(self.changes.index)
        more = f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
        return f"with other {', '.join(names[:_LISTED])}{more}" if names else "with the same inputs"

    @property
    def verdict(self) -> str:
        """Whether the interval settles the sign of the change."""
        falls, rises = int(np.sum(self.high < 0)), int(np.sum(self.low > 0))
        if np.ndim(self.value):
            return f"With 95% confidence it rises for {rises} of the outputs and falls for {falls}."
        if falls or rises:
            return f"It {'falls' if falls else 'rises'}, with 95% confidence."
        if np.isnan(self.low):
            return "Without an interval, the sign of the change is not known."
        return "The interval contains zero, so the change is not significant."

    def figures(self) -> list[Figure]:
        """For each output: the statistic under each set of inputs, and the difference."""
        several = np.ndim(self.value)
        return [
            replace(
                self.statistic.figure(one.names[0], estimate),
                levels={"output": one.names[0], None: row} if several else {None: row},
            )
            for one in self
            for row, estimate in zip([*SIDES, "difference"], (one.before, one.after, one))
        ]

    def summary(self) -> Summary:
        figures = [
            replace(figure, levels={"output": figure.output, **figure.levels})
            for one in self._shown()
            for figure in one.figures()
        ]
        supports = [
            check.describe(f"the {'failures' if self.rare else 'cases'} under `{side}`")
            for side, check in self.supports.items()
        ]
        before, after = (each.inputs for each in self.responses)
        notes = [self.verdict, *(text for text in after.inferred if text not in before.inferred)]
        limits = [left_out([*before.measured, *after.measured])]
        notes += shared_notes(self.responses[0], self._slice, *supports, limits=limits)
        what = self.statistic.label + f" of {self._subject()}" * (not self.statistic.joint)
        return Summary.of(f"Change in {what}, {self.change}", figures, notes)

    @draws_on_axes
    def plot(self, *, labels: tuple[str, str] = SIDES, ax: Any = None) -> Any:
        """Both figures and their difference, on one scale; for a field, the difference's band.

        Parameters
        ----------
        labels : (str, str)
            The names of the two sets of inputs.
        """
        from ...plotting import style
        from ...plotting.analyses.what_if import plot_difference, plot_difference_band

        if len(self.names) > FEW_OUTPUTS:
            return plot_difference_band(self, f"change in {self.statistic.label}", ax)
        grid = style.panels(ax, len(self.names))
        for one, panel in zip(self, grid):
            plot_difference(one.figures(), labels, panel)
        return style.unwrapped(grid)
