"""What `evolve_density` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.frames import as_table, is_named_row
from ...core.glossary import Glossary
from ...core.result import Limits, Result, Summary, draws_on_axes
from .solution import DensitySolution

_MOST_CURVES = 8
_LIMITS = Limits(
    "The errors are numerical: they leave out errors of the equation and of the initial "
    "distribution."
)


@dataclass(frozen=True, eq=False, repr=False)
class DensityEvolution(Result):
    """The distribution of a state at several times.

    Attributes
    ----------
    names, times
        The states and the times, as given.
    mean, variance, mean_error, variance_error : array (times, states)
        The moments and their estimated numerical errors. NaN at times that were not reached.
    covariance : array (times, states, states)
    error : array (times, states)
        The greatest of the mean's error in standard deviations, the variance's relative error
        and, with noise, the error of the marginal CDF.
    lost_mass : array (times,)
        The probability that was let go. Moments and densities describe the rest.
    """

    names: Sequence[str]
    times: Array
    mean: Array
    variance: Array
    covariance: Array
    mean_error: Array
    variance_error: Array
    error: Array
    lost_mass: Array
    warnings: Sequence[Diagnostic]
    _solution: DensitySolution
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def std(self) -> Array:
        """The standard deviations, shape (times, states)."""
        return np.sqrt(self.variance)

    def _time(self, time: float | None) -> int:
        solution, index = self._solution, len(self.times) - 1
        if time is not None:
            index = int(np.argmin(abs(self.times - time)))
            span = self.times[-1] - solution.problem.start
            if not abs(self.times[index] - time) <= 1e-9 * span:
                raise ValueError(
                    f"time must be one of the times solved for; got {time!r}, and the nearest is "
                    f"{float(self.times[index])!r}. Add it to times."
                )
        if index >= solution.reached:
            raise ValueError(f"There is no density at t = {self.times[index]:g}. {solution.stop}.")
        return index

    def _state(self, state: str | int) -> int:
        if state in self.names:
            return self.names.index(state)
        if isinstance(state, int | np.integer) and 0 <= state < len(self.names):
            return int(state)
        raise ValueError(f"state must be one of {list(self.names)} or its position, got {state!r}.")

    def pdf(self, x: Any, time: float | None = None) -> Array:
        """The joint density of the states.

        Parameters
        ----------
        x : array (n, states), or a DataFrame, dict of columns or Series by state
            With one state, also a number or a list of values.
        time : float, optional
            One of `times`; by default the last.

        Returns
        -------
        array (n,)
        """
        index, x = self._time(time), as_table([x] if is_named_row(x) else x)
        if np.ndim(x) < 2:
            x = np.reshape(x, (-1, 1) if len(self.names) == 1 else (1, -1))
        rows = self._solution.problem.inputs.to_array(x)
        if not np.isfinite(rows).all():
            raise ValueError("x must be finite, but holds NaN or infinite values.")
        with np.errstate(all="ignore"):
            return self._solution.pdf(rows, index)

    def marginal(self, state: str | int = 0, time: float | None = None) -> tuple[Array, Array]:
        """Evenly spaced values of one state, and its density there.

        Parameters
        ----------
        state : str or int
        time : float, optional
            One of `times`; by default the last.

        Returns
        -------
        values, density : arrays (k,)
        """
        column, index = self._state(state), self._time(time)
        values, masses = self._solution.marginal(column, index)
        if len(values) == 1:
            raise ValueError(
                f"At t = {self.times[index]:g}, {self.names[column]!r} is {values[0]:g} for "
                "certain, so it has no density."
            )
        return values, masses * (len(values) - 1) / (values[-1] - values[0])

    def to_frame(self) -> pd.DataFrame:
        """One row per time and state.

        Returns
        -------
        DataFrame (times * states, 5)
        """
        index = pd.MultiIndex.from_product([self.times, self.names], names=["time", "state"])
        fields = ("mean", "std", "variance", "mean_error", "variance_error")
        return pd.DataFrame({name: getattr(self, name).ravel() for name in fields}, index=index)

    def summary(self) -> Summary:
        notes = [
            f"{name} is in {unit}, and its variance in {self.glossary.unit(name, 2)}."
            for name, unit in self.glossary.units.items()
        ]
        title = f"Density by the {self._solution.method} equation"
        return Summary(
            title, self.to_frame(), [*notes, *self._solution.problem.inputs.inferred, _LIMITS]
        )

    @draws_on_axes
    def plot(self, state: str | int | None = None, *, ax: Any = None) -> Any:
        """The density of one state, or of each in its own panel, at up to eight times.

        Parameters
        ----------
        state : str or int, optional
        """
        from ...plotting.analyses.density_evolution import plot_marginals

        self._time(self.times[0])
        columns = range(len(self.names)) if state is None else [self._state(state)]
        solution, times = self._solution, self.times.tolist()
        shown = np.unique(np.linspace(0, solution.reached - 1, _MOST_CURVES).round().astype(int))
        curves = {
            self.names[k]: {times[i]: solution.marginal(k, i) for i in shown} for k in columns
        }
        return plot_marginals(curves, ax)

    @draws_on_axes
    def plot_joint(self, time: float | None = None, *, ax: Any = None) -> Any:
        """The joint density of two states.

        Parameters
        ----------
        time : float, optional
            One of `times`; by default the last.
        """
        from ...plotting.analyses.density_evolution import plot_joint

        if len(self.names) != 2:
            raise ValueError(f"plot_joint needs two states, got {len(self.names)}. Use plot().")
        time, sides = float(self.times[self._time(time)]), []
        for state in range(2):
            values, density = self.marginal(state, time)
            seen = values[density > 1e-3 * density.max()]
            sides.append(np.linspace(seen[0], seen[-1], 120))
        density = self.pdf(np.reshape(np.meshgrid(*sides), (2, -1)).T, time)
        return plot_joint(sides, density.reshape(120, 120), self.names, time, ax)
