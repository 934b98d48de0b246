"""What Sobol indices and Shapley effects have in common as results."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.result import Result, Summary, draws_on_axes
from ..engine.notes import shared_notes
from ..engine.outputs import FEW_OUTPUTS, ByOutput
from ..engine.support_check import SupportCheck
from .decomposition import Decomposition

ALL_OUTPUTS = "all outputs"


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result, ByOutput):
    """Shares of variance. `result["name"]` or `result[i]` is the result for one output.

    Attributes
    ----------
    names : list of str
        The inputs, or their groups, in the order of the indices.
    """

    shares: Decomposition
    names: list[str]
    column: int | None  # of `shares.estimate`; None for every output
    title: ClassVar[str]
    ranking: ClassVar[str]  # the index that `ranked` goes by, in words

    @abstractmethod
    def _kinds(self) -> dict[str, Estimate]:
        """The indices that each input has, by name."""

    def _indices(self, which: Any) -> Estimate:
        estimate = self.shares.estimate
        return estimate[:-1, which] if self.column is None else estimate[self.column][which]

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs."""
        names = self.shares.names
        return list(names) if self.column is None else [[*names, ALL_OUTPUTS][self.column]]

    def _only(self, k: int) -> Self:
        return replace(self, column=k) if self.column is None else self

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.shares.estimate[-1 if self.column is None else self.column, 0].warnings

    @property
    def aggregated(self) -> Self:
        """The shares of all outputs' summed variance, which suits outputs in one unit."""
        return replace(self, column=-1) if self.column is None else self

    @property
    def _columns(self) -> slice:
        if self.column is None or self.column < 0:
            return slice(None)
        return slice(self.column, self.column + 1)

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

    def summary(self) -> Summary:
        m, undefined = len(self.outputs), self.undefined
        shown = self.aggregated if m > FEW_OUTPUTS else self
        what = self.outputs[0] if m == 1 else f"{m} outputs"
        source = f"{self.n_samples:,} samples"
        source = "the chaos's coefficients" if self.shares.from_coefficients else source
        event = self.shares.event
        columns = event.columns if event else self._columns
        notes = shown._notes() + shared_notes(
            self.shares.response, columns, self.support.describe()
        )
        if event:
            notes.insert(0, f"The event has probability {self.probability}.")
        if undefined:
            more = f" and {len(undefined) - 6} more" if len(undefined) > 6 else ""
            why = "no variance" if np.isfinite(self.shares.variance).all() else "no known variance"
            notes.insert(0, f"Undefined for {', '.join(undefined[:6])}{more}: {why} to share.")
        title = f"{self.title} of {what}{'' if shown is self else ', aggregated'}, from {source}"
        return Summary.of(title, shown.figures(), notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Bars with their intervals, a panel per output; for a field, a curve per input."""
        from ...plotting.analyses.sensitivity import plot_along, plot_shares

        if len(self.outputs) > FEW_OUTPUTS:
            return plot_along(self._kinds(), self.names, ax)
        return plot_shares({name: self[name]._kinds() for name in self.outputs}, self.names, ax)
