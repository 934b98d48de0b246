"""What multi-fidelity Monte Carlo gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.glossary import Glossary
from ...core.outputs.layout import GriddedOutput
from ...core.result import Result, Summary, draws_on_axes
from ..engine.outputs import OutputArrays
from ..engine.statistics import Mean, Variance


@dataclass(frozen=True, eq=False, repr=False)
class MultiFidelityMoments(Result, OutputArrays):
    """The mean and the variance of the costliest model.

    `result["name"]` or `result[i]` is the result for one output, or for a whole curve or map.

    Attributes
    ----------
    mean, variance : Estimate
    levels : DataFrame
        For each model, in the order given: its cost, its runs (the pilot's included), what they
        cost, its correlation with the costliest model, and whether it was used after the pilot.
    gain : float or array (m,)
        The estimated variance of the mean by plain Monte Carlo at the same cost, over this one's.
    failed_fraction : float or array (m,)
        The share of the costliest model's runs that gave no finite output.
    """

    mean: Estimate
    variance: Estimate
    levels: pd.DataFrame
    gain: Any
    failed_fraction: Any
    n_pilot: int
    names: Sequence[str]
    warnings: Sequence[Diagnostic] = ()
    notes: Sequence[str] = ()
    glossary: Glossary = field(default_factory=Glossary)
    fields: Sequence[GriddedOutput] = ()

    def _arrays(self, columns: slice) -> dict[str, Any]:
        index = columns if len(self.names[columns]) > 1 else columns.start
        names = ["mean", "variance", "gain", "failed_fraction"] * np.ndim(self.gain)
        return {name: getattr(self, name)[index] for name in names}

    @property
    def n_runs(self) -> Array:
        """Each model's runs, the pilot's included."""
        return self.levels["runs"].to_numpy()

    @property
    def cost(self) -> float:
        """What all runs cost together."""
        return float(self.levels["spent"].sum())

    def figures(self) -> list[Figure]:
        """Each output's mean, and then each one's variance."""
        return [
            replace(
                statistic.figure(name, found[k] if np.ndim(found.value) else found),
                levels={"statistic": statistic.label, "output": name},
            )
            for statistic, found in ((Mean(), self.mean), (Variance(), self.variance))
            for k, name in enumerate(self.names)
        ]

    def summary(self) -> Summary:
        runs = [
            f"{level.Index}: {level.runs:,} runs" + ("" if level.used else " (dropped)")
            for level in self.levels.itertuples()
        ]
        notes = [
            f"Spent {self.cost:.6g}, with a pilot of {self.n_pilot} runs each. {'; '.join(runs)}.",
            f"For the mean, that is worth about {np.min(self.gain):.2g} times as much spent on "
            "plain Monte Carlo.",
            *self.notes,
        ]
        title = f"Moments of {self.levels['cost'].idxmax()} by multi-fidelity Monte Carlo"
        table = self.to_frame().drop(columns="surrogate_error")
        return Summary(title, table, notes, figures=self.figures())

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """The budget that each level took."""
        from ...plotting.analyses.moments import plot_budget

        return plot_budget(self.levels, self.n_pilot, ax)
