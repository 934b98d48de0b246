"""Whether more samples or more simulator runs would narrow the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, choice
from ...core.diagnostics import Diagnostic
from ...core.glossary import Glossary
from ...core.result import Result, Summary, draws_on_axes
from ..engine.interval import Terms
from ..engine.monte_carlo import MonteCarlo
from ..engine.statistics import Statistic


def verdict(sampling: Array, surrogate: Array, spread: Array, measured: Any = 0.0) -> Array:
    """For each statistic, in plain words, what would narrow its interval."""
    negligible = np.hypot(sampling, surrogate) <= 1e-10 * spread
    choices = [negligible, np.isnan(surrogate), surrogate > 2 * sampling, sampling > 2 * surrogate]
    words = ["nothing", "unknown", "more simulator runs", "more samples"]
    found = np.select(choices, words, "both more runs and more samples")
    others = np.maximum(np.hypot(sampling, surrogate), 1e-10 * spread)
    found = np.where(measured > others / 2, np.char.add(found, ", and more measurements"), found)
    return np.where(measured > 2 * others, "more measurements", found)


def verdict_table(table: pd.DataFrame) -> pd.DataFrame:
    """The errors of a result's `to_frame`, and what each statistic is `narrowed_by`."""
    spread = table["value"].abs().groupby(level="output", sort=False).transform("max")
    errors = table.filter(like="_error")
    sampling, surrogate, *measured = errors.to_numpy().T
    return errors.assign(narrowed_by=verdict(sampling, surrogate, spread.to_numpy(), *measured))


@dataclass(frozen=True, eq=False, repr=False)
class Convergence(Result):
    """Each statistic against the number of samples.

    Attributes
    ----------
    history : DataFrame
        Value, interval and sampling error at each sample count, without the surrogate's error.
    table : DataFrame
        For each statistic: its errors, the observed `rate` r in error ~ samples^-r (0.5 for random
        samples, up to 1 or more for Sobol points), and what it is `narrowed_by`.
    heavy_tails : list of str
        The outputs whose mean or variance does not settle.
    """

    history: pd.DataFrame
    table: pd.DataFrame
    heavy_tails: list[str]
    warnings: list[Diagnostic]
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def rate(self) -> pd.Series:
        return self.table["rate"]

    @property
    def verdict(self) -> str:
        return verdict_text(self.table["narrowed_by"].to_numpy())

    def to_frame(self) -> pd.DataFrame:
        return self.history

    def summary(self) -> Summary:
        return Summary(self.verdict, self.table)

    @draws_on_axes
    def plot(self, statistic: str | None = None, *, ax: Any = None) -> Any:
        """Each statistic's sampling error against the sample count, or one `statistic`'s value."""
        from ...plotting.diagnostics import plot_error_decay, plot_history

        if statistic is None:
            return plot_error_decay(self.history, self.table, ax)
        choice("statistic", statistic, self.history["statistic"].unique())
        return plot_history(self.history[self.history["statistic"] == statistic], "samples", ax)


def verdict_text(words: Array) -> str:
    """One sentence from the verdicts of several statistics."""
    runs, samples = (sum(key in word for word in words) for key in ("runs", "samples"))
    if "unknown" in words:
        return "Convergence: the surrogate's error is unknown, so only the sampling error is shown."
    if np.mean(words == "more measurements") > 0.5:
        return "Convergence: the measured inputs' error dominates."
    if not runs and not samples:
        return "Convergence: both errors are negligible."
    if samples > 2 * runs:
        return (
            "Convergence: sampling error dominates; more samples (n_samples=) "
            "would narrow the intervals."
        )
    if runs > 2 * samples:
        return (
            "Convergence: the surrogate's error dominates; more simulator runs "
            "would narrow the intervals."
        )
    return (
        "Convergence: both more simulator runs and more samples "
        "(n_samples=) would narrow the intervals."
    )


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
    return table.droplevel(["n", "row"]).drop(columns="surrogate_error")


def observed_rate(history: pd.DataFrame) -> float:
    """The r in sampling error ~ samples^-r."""
    usable = history[history["sampling_error"] > 0]
    if usable["samples"].nunique() < 3:
        return np.nan
    return float(-np.polyfit(np.log(usable["samples"]), np.log(usable["sampling_error"]), 1)[0])
