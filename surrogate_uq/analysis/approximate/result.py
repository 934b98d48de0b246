"""What `approximate_moments` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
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
from ..engine.statistics import Mean, Std
from ..engine.support_check import SupportCheck
from .rule import Rule

_MOST_COVARIANCE = 10_000  # outputs


@dataclass(frozen=True, eq=False, repr=False)
class ApproximateMoments(Result, OutputArrays):
    """The outputs' first two moments, right as far as the method's assumption holds.

    `result["name"]` or `result[i]` is the result for one output, or for a whole curve or map.

    Attributes
    ----------
    mean, std : array (m,)
    covariance : array (m, m)
    X, y : arrays (n_runs, d) and (n_runs, m)
        The runs.
    intervals : dict
        For a surrogate or a regressor, "mean" and "std" as an `Estimate`. These hold the
        surrogate's error alone, not the method's. Empty for a plain function.
    support : SupportCheck
    """

    mean: Array
    std: Array
    y: Array
    rule: Rule
    names: Sequence[str]
    intervals: dict[str, Estimate]
    support: SupportCheck
    notes: Sequence[str]
    warnings: Sequence[Diagnostic]
    glossary: Glossary = field(default_factory=Glossary)
    fields: Sequence[GriddedOutput] = ()

    def _arrays(self, columns: slice) -> dict[str, Any]:
        own = {name: getattr(self, name)[..., columns] for name in ("mean", "std", "y")}
        return own | {"intervals": {name: each[columns] for name, each in self.intervals.items()}}

    @property
    def X(self) -> Array:
        return self.rule.X

    @property
    def n_runs(self) -> int:
        """At how many rows the model was run."""
        return len(self.y)

    @cached_property
    def covariance(self) -> Array:
        if len(self.names) > _MOST_COVARIANCE:
            raise ValueError(
                f"A covariance is formed for up to {_MOST_COVARIANCE:,} outputs, got "
                f"{len(self.names):,}. Use .std, or a model that gives fewer outputs."
            )
        terms = self.rule.terms(self.y)
        covariance = terms.T * self.rule.strengths @ terms
        return np.asarray((covariance + covariance.T) / 2)

    def figures(self) -> list[Figure]:
        """Each output's mean and std. The method's error is unknown, so they have no interval."""
        found = []
        for statistic, values in ((Mean(), self.mean), (Std(), self.std)):
            error = own.surrogate_error if (own := self.intervals.get(statistic.label)) else 0.0
            estimate = Estimate(values, np.nan, np.nan, 0.0, error)
            found.append((statistic, estimate.flagged(self.warnings, self.names)))
        return [s.figure(name, each[k]) for k, name in enumerate(self.names) for s, each in found]

    def to_frame(self) -> pd.DataFrame:
        """One row per output; for a surrogate, with the standard errors that it adds.

        Returns
        -------
        DataFrame (m, 2 or 4)
        """
        columns = {"mean": self.mean, "std": self.std}
        for name, estimate in self.intervals.items():
            columns[f"{name}_surrogate_error"] = estimate.surrogate_error
        return pd.DataFrame(columns, index=pd.Index(self.names, name="output"))

    def summary(self) -> Summary:
        notes = [self.rule.assumption, "The method's own error is not known.", *self.notes]
        title = f"Moments by {self.rule.title}, from {self.n_runs:,} runs"
        return Summary(title, self.to_frame(), notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """The runs' outputs, with the mean and one and two standard deviations about it."""
        from ...plotting.analyses.moments import plot_moments

        return plot_moments(self.names, self.mean, self.std, self.y, self.rule.title, ax)
