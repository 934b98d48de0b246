"""What Sobol indices and Shapley effects have in common as results."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.outputs.layout import GriddedOutput
from ...core.outputs.numbered import FEW_OUTPUTS, scalars_among
from ...core.result import Result, Summary, draws_on_axes
from ..engine.notes import shared_notes
from ..engine.outputs import ByField
from ..engine.support_check import SupportCheck
from .decomposition import Decomposition

ALL_OUTPUTS = "all outputs"


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result, ByField):
    """Shares of variance. `result["name"]` or `result[i]` is the result for one output.

    The name of a curve or a map gives the indices along it, and `.aggregated` those of it whole.

    Attributes
    ----------
    names : list of str
        The inputs, or their groups, in the order of the indices.
    """

    shares: Decomposition
    names: list[str]
    column: int | None  # of `shares.estimate`; None for every output
    within: GriddedOutput | None = field(default=None, kw_only=True)  # the curve that was selected
    title: ClassVar[str]
    ranking: ClassVar[str]  # the index that `ranked` goes by, in words

    @abstractmethod
    def _kinds(self) -> dict[str, Estimate]:
        """The indices that each input has, by name."""

    def _indices(self, which: Any) -> Estimate:
        estimate = self.shares.estimate
        return (
            estimate[self._columns, which] if self.column is None else estimate[self.column][which]
        )

    @property
    def _wholes(self) -> list[GriddedOutput]:
        """The curves and maps that have a row of their own."""
        return [] if self.shares.event else self.shares.response.fields

    @property
    def _columns(self) -> slice:
        """The model's outputs that it is about."""
        if self.column is not None and 0 <= self.column < len(self.shares.names):
            return slice(self.column, self.column + 1)
        own = self.within.columns if self.within else range(len(self.shares.names))
        return slice(own.start, own.stop)

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs."""
        if self.column is not None and not 0 <= self.column < len(self.shares.names):
            return [self.within.name if self.within else ALL_OUTPUTS]
        return self.shares.names[self._columns]

    @property
    def gridded(self) -> list[GriddedOutput]:
        if self.column is not None:
            return []
        return [replace(self.within, start=0)] if self.within else self._wholes

    def _only(self, k: int) -> Self:
        return replace(self, column=self._columns.start + k) if self.column is None else self

    def _whole(self, field: GriddedOutput) -> Self:
        return self if self.within else replace(self, within=field)

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.shares.estimate[self.aggregated.column, 0].warnings

    @property
    def aggregated(self) -> Self:
        """The shares of a whole curve's or map's variance, which is its integral over the grid.

        Of several outputs, those of their summed variance, which suits outputs in one unit. Where
        their stated units differ, or a curve is among them, the mean of their shares instead.
        """
        if self.column is not None or not (own := self.within or self._field):
            return self if self.column is not None else replace(self, column=-1)
        return replace(self, column=len(self.shares.names) + self._wholes.index(own), within=own)

    @property
    def undefined(self) -> list[str]:
        """The outputs whose indices are NaN, since they do not vary or the model failed."""
        pairs = zip(self.shares.names[self._columns], self.shares.variance[self._columns])
        return [name for name, variance in pairs if not variance > 0]

    @property
    def probability(self) -> Estimate | None:
        """The event's probability, if the indices are those of an event."""
        return self.shares.event.probability if self.shares.event else None

    @property
    def support(self) -> SupportCheck:
        """How far the inputs leave the runs."""
        return self.shares.support

    @property
    def n_samples(self) -> int:
        """The rows at which the model was sampled."""
        return self.shares.n_samples

    @property
    def method(self) -> str:
        """Where the values come from: "coefficients" of a chaos, or "sampling"."""
        return "coefficients" if self.shares.from_coefficients else "sampling"

    def figures(self) -> list[Figure]:
        """One for each output, kind of index and input. Its `label` is the input."""
        found = []
        for output, one in zip(self.outputs, self):
            for kind, shares in one._kinds().items():
                for k, name in enumerate(self.names):
                    words = f"share of {name} in the variance of {output}"
                    levels = {"output": output, "index": kind, "input": name}
                    found.append(Figure(output, name, shares[k], words, levels=levels))
        return found

    def ranked(self) -> list[Figure]:
        """One output's total indices or Shapley effects, the largest first."""
        self._require_one("ranked()")
        last = self.figures()[-len(self.names) :]
        return sorted(last, key=lambda figure: -figure.estimate.value)

    def _notes(self) -> list[str]:
        return []

    @property
    def _many(self) -> bool:
        """Whether it has too many scalars to show each."""
        return len(scalars_among(len(self.outputs), self.gridded)) > FEW_OUTPUTS

    def summary(self) -> Summary:
        undefined, shown, what = self.undefined, [self], self._subject().partition(" (")[0]
        if self._many:
            shown = [self.aggregated]
        elif self.gridded:
            shown = [part.aggregated for part in self.parts()]
        what = self.outputs[0] if len(self.outputs) == 1 else what
        source = f"{self.n_samples:,} samples"
        source = "the chaos's coefficients" if self.shares.from_coefficients else source
        event = self.shares.event
        columns = event.columns if event else self._columns
        notes = (shown[0] if len(shown) == 1 else self)._notes() + shared_notes(
            self.shares.response, columns, self.support.describe()
        )
        if event:
            notes.insert(0, f"The event has probability {self.probability}.")
        if undefined:
            more = f" and {len(undefined) - 6} more" if len(undefined) > 6 else ""
            why = "no variance" if np.isfinite(self.shares.variance).all() else "no known variance"
            notes.insert(0, f"Undefined for {', '.join(undefined[:6])}{more}: {why} to apportion.")
        title = f"{self.title} of {what}{'' if shown[0] is self else ', aggregated'}, from {source}"
        return Summary.of(title, [figure for part in shown for figure in part.figures()], notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Bars with intervals for a scalar, a line per input for a curve, and images for a map."""
        from ...plotting.analyses.sensitivity import plot_along, plot_parts

        if self._many:
            return plot_along(None, self._kinds(), self.names, ax)
        parts = [(one._field or one.outputs[0], one._kinds()) for one in self.parts()]
        return plot_parts(parts, self.names, ax)
