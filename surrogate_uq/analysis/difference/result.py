"""What `difference` gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.estimate import Estimate
from ...core.names import OutputKey, output_position
from ...core.result import Result, Summary, draws_on_axes, left_out
from ..engine.outputs import FEW_OUTPUTS, shown_positions
from ..engine.response import Response
from ..engine.statistics import Probability, Statistic
from ..engine.support_check import SupportCheck
from .sides import SIDES

_LISTED = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Difference(Result, Estimate):
    """An `Estimate` of a statistic under `other` less that under `inputs`.

    For several outputs it holds arrays, and `result["name"]` or `result[i]` is that of one.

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

    def __str__(self) -> str:
        return repr(self)

    @property
    def _slice(self) -> slice:
        return slice(self.columns.start, self.columns.stop)

    @property
    def names(self) -> list[str]:
        """The outputs, or the event of a `where=`."""
        if isinstance(self.statistic, Probability) and self.statistic.joint:
            return [self.statistic.describe()]
        return self.responses[0].names[self._slice]

    def __iter__(self) -> Iterator["Difference"]:
        return (self[name] for name in self.names)

    def __getitem__(self, output: OutputKey) -> "Difference":
        k = output_position(self.names, output)
        if not np.ndim(self.value):
            return self
        column = self.columns[k]
        return replace(
            self,
            **vars(super().__getitem__(k)),
            before=self.before[k],
            after=self.after[k],
            columns=range(column, column + 1),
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
        return "The interval holds zero, so no change is shown."

    def to_frame(self) -> pd.DataFrame:
        """The statistic under each set of inputs, and the difference.

        Returns
        -------
        DataFrame
            Three rows, for each output if there are several.
        """
        rows = [*SIDES, "difference"]
        table = Estimate.join([self.before, self.after, self], _by_output).to_frame()
        if not np.ndim(self.value):
            return table.set_axis(rows)
        return table.set_axis(
            pd.MultiIndex.from_product([self.names, rows], names=["output", None])
        )

    def summary(self) -> Summary:
        names, table = self.names, self.to_frame()
        if len(names) > FEW_OUTPUTS:
            table = table.loc[[names[k] for k in shown_positions(len(names))]]
        subject = names[0] if len(names) == 1 else f"{len(names)} outputs"
        notes = [self.verdict, self.responses[0].describe(self._slice)]
        notes += [
            check.describe(f"the {'failures' if self.rare else 'cases'} under `{side}`")
            for side, check in self.supports.items()
        ]
        notes.append(left_out([name for each in self.responses for name in each.inputs.measured]))
        what = self.statistic.label + f" of {subject}" * (not self.statistic.joint)
        title = f"Change in {what}, {self.change}"
        units = self.glossary.by_row(table.index, names[0], self.statistic.label)
        return Summary(title, table, list(filter(None, notes)), units)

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
        for name, panel in zip(self.names, grid):
            one, what = self[name], f"{self.statistic.label} of {name}"
            plot_difference(one.before, one.after, one, labels, what, panel)
        return style.unwrapped(grid)


def _by_output(parts: list[Any]) -> Any:
    return np.stack(parts, axis=np.ndim(parts[0]) % 2)  # an interval's ends take two more axes
