"""How well a surrogate predicts runs that it did not see."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.diagnostics import Diagnostic, per_output
from ..core.estimate import Z95
from ..core.glossary import Glossary
from ..core.names import OutputKey, output_position
from ..core.outputs.layout import GriddedOutput, OutputLayout
from ..core.outputs.numbered import fields_among, scalars_among, shown_positions
from ..core.result import Result, Summary, draws_on_axes
from .constant import is_constant
from .data.replicates import variance

LEAST_Q2 = 0.9
LEAST_RUNS = 5  # fewer distinct runs cannot show whether a fit holds


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Result):
    """Each run predicted by a fit that was neither tuned on it nor on its near copies.

    Attributes
    ----------
    actual, predicted, std : array (runs, m)
        The runs' outputs, NaN where a run lacks one; their predictions; and the standard errors
        that were claimed for those.
    noise : array (runs, m)
        The variance that was declared, or learned.
    noise_laws : dict
        For each random output, the size and shape of its noise in words.
    between : array (m,)
        For a grid of runs, the error variance expected between its levels, which counts against Q².
    rows : list
        The label of each run in the table that was fitted.
    wholes : tuple of arrays
        The columns of each curve or map. All of them have the Q² of the whole.
    outliers : dict
        From the position of a run and of an output, where the other runs contradict its value, to
        their prediction and its standard error.
    """

    names: list[str]
    single: bool
    rows: list[Any]
    distinct: int
    actual: Array
    predicted: Array
    std: Array
    noise: Array
    between: Array
    noise_laws: dict[str, str]
    glossary: Glossary = field(default_factory=Glossary)
    layout: OutputLayout = field(default_factory=OutputLayout)
    wholes: tuple[Array, ...] = ()
    outliers: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)

    def _shaped(self, values: Array) -> Any:
        return float(values[0]) if self.single else values

    @property
    def _half_widths(self) -> Array:
        """Of each run's 95% prediction interval."""
        return np.asarray(Z95 * np.sqrt(self.std**2 + self.noise))

    def _mean(self, values: Array) -> Array:
        """Over the runs that have each output."""
        return np.asarray(np.mean(values, axis=0, where=~np.isnan(self.actual)))

    @cached_property
    def _unexplained(self) -> Array:
        noise, spread = self._mean(self.noise), variance(self.actual)
        # The standard error of the noise's mean square: a smaller remainder cannot be resolved.
        resolution = noise * np.sqrt(2 / np.isfinite(self.actual).sum(0))
        error = self._mean((self.actual - self.predicted) ** 2) - noise
        error = np.maximum(error, np.minimum(self._mean(self.std**2), resolution))
        signal = np.maximum(spread - noise, resolution)
        return self.ratio(error + self.between, np.where(is_constant(self.actual), 0.0, signal))

    def ratio(self, error: Array, signal: Array) -> Array:
        """Each output's error variance over its own, or its whole field's; 0 for a constant."""
        error, signal = np.array(error), np.array(signal)
        for columns in self.wholes:
            error[columns], signal[columns] = error[columns].sum(), signal[columns].sum()
        return np.asarray(error / np.where(signal > 0, signal, np.inf))

    @property
    def q2(self) -> Any:
        """The share of the output's variance that is predicted, known noise aside."""
        return self._shaped(1 - self._unexplained)

    @property
    def rmse(self) -> Any:
        """The root mean square residual, noise included."""
        return self._shaped(np.sqrt(self._mean((self.actual - self.predicted) ** 2)))

    @property
    def coverage(self) -> Any:
        """The share of runs inside their 95% prediction interval."""
        half_width = self._half_widths + 16 * np.spacing(abs(self.actual))
        return self._shaped(self._mean(abs(self.actual - self.predicted) <= half_width))

    def diagnostics(self, q2: Array | None = None) -> list[Diagnostic]:
        """Too few runs, outliers, or a poor fit: by the surrogate's own Q², or by that given."""
        if self.distinct < LEAST_RUNS:
            return [Diagnostic("few_runs", runs=self.distinct)]
        q2 = 1 - self._unexplained if q2 is None else q2
        poor = per_output("poor_fit", self.names, ~(q2 >= LEAST_Q2), q2, limit=LEAST_Q2)
        return [self._outlier(*place) for place in self.outliers] + poor

    def _outlier(self, run: int, j: int) -> Diagnostic:
        name, value, (predicted, std) = self.names[j], self.actual[run, j], self.outliers[run, j]
        return Diagnostic(
            "outlier",
            {name: float(value)},
            subject=self.rows[run],
            name=name,
            value=float(value),
            predicted=predicted,
            half_width=Z95 * float(np.sqrt(std**2 + self.noise[run, j])),
        )

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.diagnostics()

    @cached_property
    def fields(self) -> dict[str, GriddedOutput]:
        """The curves and maps by name, those of a wide table included."""
        found = fields_among(self.names, self.layout.fields)
        return {each.name: each for each in found if each.name not in self.names}

    def _run_errors(self, name: str) -> Array:
        """Each run's root mean square residual over a curve or a map."""
        own = slice(self.fields[name].start, self.fields[name].columns.stop)
        return np.asarray(np.sqrt(np.nanmean((self.predicted - self.actual)[:, own] ** 2, axis=1)))

    def worst(self, n: int = 5, output: OutputKey | None = None) -> pd.DataFrame:
        """The `n` runs with the largest residuals, under their row labels.

        Of a curve or a map, it gives each run's `rmse`.
        """
        output = next(iter(self.layout.outputs(self.names))) if output is None else output
        if isinstance(output, str) and output in self.fields:
            return pd.DataFrame({"rmse": self._run_errors(output)}, self.rows).nlargest(n, "rmse")
        j = output_position(self.names, output)
        frame = pd.DataFrame(
            {"actual": self.actual[:, j], "predicted": self.predicted[:, j]}, self.rows
        )
        frame["miss"] = frame["predicted"] - frame["actual"]
        return frame.dropna().sort_values("miss", key=abs, ascending=False).head(n)

    def to_frame(self) -> pd.DataFrame:
        figures = {name: np.atleast_1d(getattr(self, name)) for name in ("q2", "rmse", "coverage")}
        return pd.DataFrame(figures, index=pd.Index(self.names, name="output"))

    def noise_notes(self) -> list[str]:
        """A sentence for each output whose noise was learned."""
        return [f"Noise of {name}: {text}." for name, text in self.noise_laws.items()]

    def by_output(self) -> pd.DataFrame:
        """`to_frame` with one row for each whole curve or map, and the range of the runs."""
        table, names = self.to_frame(), np.array(self.names, dtype=object)
        for name, each in self.fields.items():
            names[each.columns] = name
        table = table.assign(least=np.nanmin(self.actual, 0), greatest=np.nanmax(self.actual, 0))
        how = {"q2": "min", "rmse": lambda x: np.sqrt(np.mean(x**2)), "coverage": "mean"}
        groups = table.groupby(pd.Index(names, name="output"), sort=False)
        return groups.agg(how | {"least": "min", "greatest": "max"})

    def summary(self) -> Summary:
        table = self.by_output()[["q2", "rmse", "coverage"]]
        table = table.assign(q2=table["q2"].map(q2_text))
        note = "coverage is the share of runs inside their 95% prediction interval."
        title = f"Validation on {len(self.actual)} unseen runs"
        return Summary(title, table, [note, *self.noise_notes()])

    @draws_on_axes
    def plot(self, output: OutputKey | None = None, *, ax: Any = None) -> Any:
        """Predicted against actual, with 95% bars: one output, or a panel for each of a few.

        A curve or a map shows the runs that are predicted best, typically and worst.
        """
        from ..plotting.curves import plot_runs
        from ..plotting.style import panels
        from ..plotting.validation import plot_validation

        fields = [each for name, each in self.fields.items() if output in (None, name)]
        chosen = [] if fields or output is None else [output_position(self.names, output)]
        if output is None:
            scalars = scalars_among(len(self.names), fields)
            chosen = [scalars[k] for k in shown_positions(len(scalars))]
        sizes = [3 * min(len(each.axes), 2) for each in fields]
        grid = panels(ax, sum(sizes) + len(chosen))
        shown = self.actual, self.predicted, self._half_widths
        for each, size, end in zip(fields, sizes, np.cumsum(sizes)):
            errors, runs = self._run_errors(each.name), {}
            ranked = np.argsort(errors)[[0, len(errors) // 2, -1]]
            for word, k in zip(("best", "typical", "worst"), ranked):
                title = f"{word} ({self.rows[k]}): RMSE {errors[k]:.2g}"
                runs[title] = [values[k, each.span] for values in shown]
            plot_runs(each, runs, grid[end - size : end])
        if chosen:
            q2 = {self.names[j]: q2_text(1 - self._unexplained[j]) for j in chosen}
            plot_validation([values[:, chosen] for values in shown], q2, grid[sum(sizes) :])
        return grid[0] if len(grid) == 1 else grid


def q2_text(q2: Any) -> str:
    """Q² with enough digits to show how far it is from 1."""
    digits = int(np.clip(1 - np.floor(np.log10(max(1 - q2, 1e-9))), 2, 8))
    return f"{q2:.{digits}f}"
