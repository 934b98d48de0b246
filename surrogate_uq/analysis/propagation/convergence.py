"""Whether more samples or more simulator runs would narrow the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...core.diagnostics import Diagnostic
from ...core.figure import Figure, frame
from ...core.glossary import Glossary
from ...core.result import Result, Summary, draws_on_axes
from ..engine.interval import Terms
from ..engine.monte_carlo import MonteCarlo
from ..engine.statistics import Statistic

_REMEDIES = {
    "surrogate_error": "more simulator runs",
    "sampling_error": "more samples",
    "input_error": "more measurements",
}
_ROUNDING = 1e-10  # of an output's largest figure


def limiting_errors(figures: Sequence[Figure]) -> pd.DataFrame:
    """For each figure, which of its errors matter: those of at least half the largest."""
    table = frame(figures, measured=True)
    size = table["value"].abs().groupby(level="output", sort=False).transform("max")
    errors = table[list(_REMEDIES)]
    return errors.gt(_ROUNDING * size, axis=0) & errors.ge(errors.max(axis=1) / 2, axis=0)


def verdict(figures: Sequence[Figure]) -> str:
    """One sentence on what would narrow the intervals of most figures."""
    if any(np.isnan(figure.estimate.surrogate_error) for figure in figures):
        return "Convergence: the surrogate's error is unknown, so only the sampling error is shown."
    limiting = limiting_errors(figures)
    runs, samples, _ = limiting.sum()
    if (limiting["input_error"] & (limiting.sum(axis=1) == 1)).mean() > 0.5:
        return "Convergence: the measured inputs' error dominates."
    if not runs and not samples:
        return "Convergence: both errors are negligible."
    if samples > 2 * runs:
        remedy = "sampling error dominates; more samples (n_samples=)"
    elif runs > 2 * samples:
        remedy = "the surrogate's error dominates; more simulator runs"
    else:
        remedy = "both more simulator runs and more samples (n_samples=)"
    return f"Convergence: {remedy} would narrow the intervals."


@dataclass(frozen=True, eq=False, repr=False)
class Convergence(Result):
    """Each statistic against the number of samples.

    Attributes
    ----------
    history : DataFrame
        Value, interval and sampling error at each sample count, without the surrogate's error.
    """

    history: pd.DataFrame
    final: list[Figure]
    warnings: list[Diagnostic]
    glossary: Glossary = field(default_factory=Glossary)

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each statistic: its errors, what it is `narrowed_by`, and the observed `rate`.

        That is r in error ~ samples^-r: 0.5 for random samples, up to 1 or more for Sobol points.
        """
        errors = frame(self.final).filter(like="_error")
        remedies = limiting_errors(self.final).rename(columns=_REMEDIES)
        words = [" and ".join(row.index[row]) or "nothing" for _, row in remedies.iterrows()]
        curves = self.history.groupby(["output", "statistic"])
        return errors.assign(
            narrowed_by=np.where(errors["surrogate_error"].isna(), "unknown", words),
            rate=[observed_rate(curves.get_group(row)) for row in errors.index],
        )

    @property
    def heavy_tails(self) -> list[str]:
        """The outputs whose mean or variance does not settle."""
        return [name for each in self.warnings for name in each.outputs]

    @property
    def rate(self) -> pd.Series:
        return self.table["rate"]

    @property
    def verdict(self) -> str:
        return verdict(self.final)

    def to_frame(self) -> pd.DataFrame:
        return self.history

    def summary(self) -> Summary:
        return Summary(self.verdict, self.table, figures=self.final)

    @draws_on_axes
    def plot(self, statistic: str | None = None, *, ax: Any = None) -> Any:
        """Each statistic's sampling error against the sample count, or one `statistic`'s value."""
        from ...plotting.diagnostics import plot_error_decay, plot_history

        if statistic is None:
            return plot_error_decay(self.history, self.table, ax)
        return plot_history(self.history, self.final, statistic, "samples", ax)


def history(
    whole: MonteCarlo, outputs: dict[str, slice], statistics: Sequence[Statistic]
) -> pd.DataFrame:
    """Each figure with its sampling error alone, as if the sample had stopped earlier."""
    sample, frames = whole.sample, {}
    halvings = [k for k in range(10, -1, -1) if len(sample.X) >> k >= 64 or not k]
    for rows in [
        *(sample[sample.first(2.0**-k)] for k in halvings),
        *[sample] * bool(sample.marginals),
    ]:
        stage = replace(whole, sample=rows, _latest={})
        for (name, columns), statistic in product(outputs.items(), statistics):
            value, error, half_widths = stage.outputs(columns).measure(statistic)
            found = Terms(value, error, None, None, half_widths, statistic.limits).estimate()
            frames[name, statistic.label, rows.n] = found.to_frame().assign(samples=rows.n)
    table = pd.concat(frames, names=["output", "statistic", "n", "row"])
    return table.droplevel(["n", "row"]).drop(columns="surrogate_error").reset_index()


def observed_rate(history: pd.DataFrame) -> float:
    """The r in sampling error ~ samples^-r."""
    usable = history[history["sampling_error"] > 0]
    if usable["samples"].nunique() < 3:
        return np.nan
    return float(-np.polyfit(np.log(usable["samples"]), np.log(usable["sampling_error"]), 1)[0])
