"""The forecast of the real system: the simulator under the posterior, plus its discrepancy.

At each draw of the inputs, the discrepancy and the surrogate's error are normal given the
residuals of their own output (Rasmussen and Williams 2006, equation 2.19).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, sound
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.names import output_position
from ...core.outputs.numbered import shown_positions
from ...core.parallel import serial_blas
from ...core.result import Result, Summary, draws_on_axes
from ...inputs.random_field import MOST_MODES
from ...sampling.resampling import resample
from ..engine.response import Response
from .data.experiment import Experiment
from .data.observations import coordinates_of, whole_names
from .errors.truncation import truncation_root
from .inferred import Inferred
from .panels import forecast_panels

MOST_VALUES = 2**17  # conditions times outputs
_HELD = 2**24  # draws times values
_ERROR_ROWS, _ERROR_DRAWS = 16, 128
_HYPOTHESES = 24
_RESOLVED = 2.6  # the normal score up to which the draws give a quantile


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Result, Estimate):
    """An `Estimate` of the real system's outputs: posterior medians with 95% credible intervals.

    Its arrays are `(conditions, outputs)`, without the first axis if the calibration had no
    conditions, and without the second for a single output. `prediction["name"]` is the `Estimate`
    of one output, in its own shape if it is a curve or a map.

    Attributes
    ----------
    conditions : DataFrame
    simulator : array (conditions, outputs)
        The simulator's own median under the posterior, without the discrepancy.
    """

    conditions: pd.DataFrame
    simulator: Array
    table: Estimate  # (conditions, outputs)
    response: Response
    notes: list[str]

    def __getitem__(self, index: Any) -> Estimate:
        if not isinstance(index, str):
            return super().__getitem__(index)
        names, first = self.response.names, slice(None) if self.conditions.shape[1] else 0
        for field in self.response.fields:
            if field.name == index and index not in names:
                own = (self.table[k, field.span] for k in range(len(self.conditions)))
                return Estimate.join(list(map(field.estimate_on_grid, own)))[first]
        return self.table[first, output_position(names, index)]

    def _figures(self, columns: Any) -> list[Figure]:
        found, names = [], self.response.names
        for k, at in enumerate(self.conditions.to_dict("records") or [{}]):
            for j in columns:
                own: Any = {"at": at, "levels": {**at, "output": names[j]}}
                words = f"forecast of {names[j]}"
                found.append(Figure(names[j], "forecast", self.table[k, j], words, 1, **own))
        return found

    def figures(self) -> list[Figure]:
        """Each scalar and some points of each curve or map, under each of the conditions."""
        return self._figures(shown_positions(len(self.response.names), self.response.fields))

    def to_frame(self) -> pd.DataFrame:
        """A row for each of the conditions and each output.

        Returns
        -------
        DataFrame
        """
        outputs = pd.DataFrame({"output": self.response.names})
        rows = self.conditions.merge(outputs, how="cross")
        table = self.table.to_frame()[["value", "low", "high"]].assign(
            simulator=self.simulator.ravel()
        )
        return table.set_axis(rows.set_index(list(rows)).index)

    def summary(self) -> Summary:
        shown = shown_positions(m := len(self.response.names), self.response.fields)
        table = self.to_frame()[np.tile(np.isin(range(m), shown), len(self.conditions))]
        return Summary("Forecast of the real system", table, self.notes, self.figures())

    @property
    def drawable(self) -> bool:
        """Whether it has a plot, which maps alone have not."""
        return bool(forecast_panels(self))

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each curve with its band, and each scalar against the conditions."""
        from ...plotting.analyses.calibration_fit import plot_fit

        return plot_fit(forecast_panels(self), ax)


@serial_blas()
def predicted(inferred: Inferred, conditions: Any, warnings: list[Diagnostic]) -> Prediction:
    """Of every output. `warnings` are the calibration's."""
    experiment, response = inferred.likelihood.experiment, inferred.likelihood.experiment.response
    other = experiment.elsewhere(conditions, np.arange(m := len(response.names)))
    if (size := (c := len(other.conditions)) * m) > MOST_VALUES:
        raise ValueError(
            f"predict gives up to {MOST_VALUES:,} values at once, got {c:,} conditions of {m:,} "
            "outputs. Ask for fewer conditions at a time."
        )
    X, rng = inferred.X[: _HELD // size], response.rng(8)
    few = X[: max(min(_ERROR_ROWS, len(X) // _ERROR_DRAWS), 1)]
    outputs = other(X)
    errors = [_root(each.errors(few, _ERROR_DRAWS)) for each in (experiment, other)]
    error = np.sqrt((errors[1] ** 2).sum(0)).reshape(c, m)
    for k, each in enumerate((experiment, other)):
        errors[k] = np.vstack([errors[k], truncation_root(each, X[: len(X) // MOST_MODES + 1])])
    shifts, variances = np.zeros(outputs.shape), np.tile((errors[1] ** 2).sum(0), (len(X), 1))
    wholes, groups = whole_names(response.names, experiment.fields), experiment.observed.groups
    for k, group in enumerate(groups):
        columns = np.flatnonzero(wholes == group.name)
        own = (m * np.arange(c)[:, None] + columns).ravel()
        at = np.tile(coordinates_of(columns, experiment.fields), (c, 1))
        at = np.hstack([at, other.settings.repeat(len(columns), axis=0)])
        both = errors[0][:, group.sites], errors[1][:, own]
        shifts[:, own], variances[:, own] = _conditioned(inferred, k, at, both, len(X), rng)
    drawn = outputs + shifts + np.sqrt(variances.clip(0)) * rng.standard_normal((len(X), 1))
    faults = [*response.diagnostics_at(other.in_turn(X)), *other.support(X).warnings]
    sound(faults, warnings)
    # What speaks against the posterior speaks against every output's forecast.
    table = median_estimate(drawn.reshape(-1, c, m), error).flagged(warnings)
    table = Estimate.join([table[k].flagged(faults, response.names) for k in range(c)])
    shaped = table[slice(None) if other.conditions.shape[1] else 0, 0 if m == 1 else slice(None)]
    return Prediction(
        **vars(shaped),
        conditions=other.conditions.reset_index(drop=True),
        simulator=np.ma.median(np.ma.masked_invalid(outputs), axis=0).filled(np.nan).reshape(c, m),
        table=table,
        response=response,
        notes=_notes(inferred, other, [*dict.fromkeys(wholes)]),
    )


def _root(draws: Array) -> Array:
    """F such that Fᵀ F is the covariance of `(n, rows, sites)`, as the mean over the rows."""
    return np.asarray(draws.reshape(-1, draws.shape[-1]) / np.sqrt(draws[..., 0].size))


def _conditioned(
    inferred: Inferred,
    k: int,
    at: Array,
    errors: tuple[Array, Array],
    n: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """For `n` draws, the mean and variance of the k-th output's discrepancy and error `at` these
    coordinates. `errors` are roots of the error's covariance, at the sites and there."""
    likelihood, experiment = inferred.likelihood, inferred.likelihood.experiment
    group, hypotheses = likelihood.spectra[k].group, likelihood.spectra[k].hypotheses
    sites, (here, there) = group.sites, errors
    residuals = (experiment.observed.mean - inferred.fit.outputs[:n])[:, sites]
    known, shared, noise = here.T @ here, here.T @ there, likelihood.noise[sites, sites]
    if experiment.include_noise:
        runs = _root(experiment.run_noise(inferred.X[:_ERROR_ROWS], _ERROR_DRAWS))[:, sites]
        known += runs.T @ runs
    shifts, variances = np.zeros((2, n, len(at)))
    for h in np.unique(picked := _picked(inferred.fit.weights[k][:n], rng)):
        cross, prior = shared, (there**2).sum(0)
        if size := hypotheses.size[h]:
            kernel = hypotheses.kernels[hypotheses.kernel[h]]
            cross = shared + size**2 * kernel(group, at).T
            prior = prior + size**2 * kernel.diagonal(group, at)
        covariance = known + hypotheses.covariance(h, group, noise)
        root = np.linalg.cholesky(covariance + 1e-12 * np.diag(covariance.diagonal()))
        gain, rows = solve_triangular(root, cross, lower=True), picked == h
        shifts[rows] = solve_triangular(root, residuals[rows].T, lower=True).T @ gain
        variances[rows] = prior - (gain**2).sum(0)
    return shifts, variances


def _picked(weights: Array, rng: np.random.Generator) -> Array:
    """A hypothesis for each row, from a few that are resampled to stand for all."""
    mean = weights.mean(0)
    few = resample(mean, _HYPOTHESES)
    chances = (weights[:, few] / mean[few]).cumsum(1)
    return np.asarray(
        few[(chances[:, :-1] < rng.random((len(weights), 1)) * chances[:, -1:]).sum(1)]
    )


def median_estimate(drawn: Array, error: Array | float) -> Estimate:
    """The credible interval of posterior draws, which it sorts in place; NaN if any of them is.

    `error` is the part of their standard deviation that is the surrogate's.
    """
    drawn.sort(axis=0)
    median, spread = drawn[len(drawn) // 2] + 0 * drawn[-1], drawn.std(0)

    def ends(z: float) -> tuple[Array, Array]:
        k, stretch = int(len(drawn) * ndtr(-min(z, _RESOLVED))), max(z / _RESOLVED, 1)
        return median + stretch * (drawn[k] - median), median + stretch * (drawn[-1 - k] - median)

    return Estimate.from_ends(median, ends, spread * np.sqrt(np.pi / 2 / len(drawn)), error, spread)


def _notes(inferred: Inferred, other: Experiment, outputs: list[str]) -> list[str]:
    notes = ["Each value is a posterior median. Its interval leaves out a new measurement's noise."]
    tests, learned = inferred.likelihood.experiment, inferred.discrepancy().index
    if rest := [name for name in outputs if name not in learned]:
        notes.append(f"No discrepancy is included for {', '.join(rest[:12])}.")
    low, high = tests.settings.min(0), tests.settings.max(0)
    if (beyond := ((other.settings < low) | (other.settings > high)).any(0)).any():
        notes.append(
            f"Some values of {', '.join(other.conditions.columns[beyond])} lie beyond those of the "
            "tests. The band holds there only if the simulator errs no more than it did in them."
        )
    return notes
