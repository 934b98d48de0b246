"""What `calibrate` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure, frame
from ...core.result import Limits, Result, Summary, draws_on_axes
from ...inputs.joint import Inputs
from ..engine.notes import shared_notes
from ..engine.response import Response
from ..engine.support_check import SupportCheck
from .data.experiment import Experiment
from .inferred import Inferred
from .notes import discrepancy_notes, truncation_notes
from .panels import fit_panels
from .posterior import PosteriorInputs
from .prediction import Prediction, predicted

_PLOTTED = 6
WIDENED = 1.15  # times, up to which the surrogate's error hardly matters
_LIMITS = Limits(
    "The posterior leaves out any error of the simulator itself that the residuals do not show."
)


def median_figure(name: str, estimate: Estimate) -> Figure:
    return Figure(name, "median", estimate, f"posterior median of {name}", 1).named(name)


@dataclass(frozen=True, eq=False, repr=False)
class InverseResult(Result):
    """Base of the results that learn about the inputs from an `experiment`."""

    experiment: Experiment
    response: Response
    samples: pd.DataFrame
    outputs: pd.DataFrame
    warnings: list[Diagnostic]

    @property
    def prior(self) -> Inputs:
        """The inputs as they were given, with a distribution for any that is a condition."""
        return self.experiment.prior

    def _corner(self, names: Sequence[str], ax: Any, *label: str) -> Any:
        from ...plotting.analyses.calibration import plot_corner

        names = [names] if isinstance(names, str) else list(names)
        if not names or set(names) - set(self.prior.names):
            raise ValueError(f"names must be some of {self.prior.names}, got {names}.")
        return plot_corner(self.samples[names], {n: self.prior[n] for n in names}, ax, *label)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(InverseResult):
    """The posterior of the inputs, and the checks on it.

    Attributes
    ----------
    samples : DataFrame
        Equally likely draws of the posterior.
    outputs : DataFrame
        For each observed place: the observations' mean and its noise, beside the simulator's mean
        output under the posterior and the surrogate's standard error there.
    discrepancy : DataFrame
        For each output that could show one: its posterior `probability`, its `std` and correlation
        `length` if it exists, and the probability of `correlated_noise` in its place. The length is
        a share of the range of the observations' coordinates. Separate scalars have no length, and
        share one probability.
    confounded : dict
        The inputs that these cannot be told apart from, with how many times they are widened.
    widening : float
        How many times the surrogate's error widens the posterior, in the direction where it does
        so most.
    effective_sample_size, r_hat : Series
        For each input, from the spread between 16 groups of chains.
    n_evaluations : int
        Rows that the model was called on.
    support : SupportCheck
        The posterior against the support of the runs.
    """

    posterior: PosteriorInputs
    inferred: Inferred
    discrepancy: pd.DataFrame
    confounded: dict[str, float]
    widening: float
    effective_sample_size: pd.Series
    r_hat: pd.Series
    n_evaluations: int
    support: SupportCheck

    @property
    def inputs(self) -> Inputs:
        """The posterior, for any analysis."""
        return self.posterior.inputs

    @property
    def conditions(self) -> pd.DataFrame:
        """The distinct conditions of the tests; without columns if none were given."""
        return self.experiment.conditions.reset_index(drop=True)

    @property
    def noise(self) -> dict[str, Estimate]:
        """The standard deviation of one measurement, for each output where it was learned."""
        return {name: each.flagged(self.warnings) for name, each in self.inferred.noise().items()}

    @property
    def informed(self) -> list[str]:
        """The inputs that the observations bear on. The others keep their prior in `inputs`."""
        return self.posterior.informed

    @property
    def rarest(self) -> float:
        """The least probability that `inputs` is fit to give, as far as the `informed` cause it."""
        return self.posterior.rarest

    def estimate(self, name: str) -> Estimate:
        """An input's posterior median, with its central 95% credible interval.

        Parameters
        ----------
        name : str

        Returns
        -------
        Estimate
            Its `input_error` is the posterior's standard deviation. That holds the surrogate's
            error too, which is not given apart.
        """
        if name in self.prior.categories:
            raise ValueError(f"{name!r} is a category; inputs[{name!r}] has its probabilities.")
        marginal = (self.prior if name in self.conditions else self.inputs)[name]
        # A normal sample's median has the variance π σ² / 2n.
        sampling = marginal.std() * np.sqrt(np.pi / 2 / self.effective_sample_size[name])
        return Estimate.from_ends(
            marginal.ppf(0.5),
            lambda z: tuple(marginal.from_normal([-z, z])),
            sampling * (name in self.informed),
            0.0 if self.response.exact else np.nan,
            marginal.std(),
        ).flagged(self.warnings)

    def figures(self) -> list[Figure]:
        """The `estimate` of each input that is a number."""
        return [median_figure(name, self.estimate(name)) for name in self.experiment.numeric]

    def predict(self, conditions: Any = None) -> Prediction:
        """Forecast the real system: the simulator under the posterior, plus the discrepancy.

        Parameters
        ----------
        conditions : DataFrame or dict, optional
            With the columns that `calibrate` got. By default the distinct ones of the tests.

        Returns
        -------
        Prediction
            Every output, with a 95% credible band that leaves out the noise of a new measurement.
        """
        return predicted(self.inferred, conditions, self.warnings)

    def to_frame(self) -> pd.DataFrame:
        """For each input that is a number: its estimate, its spread, and the sampler's checks.

        Returns
        -------
        DataFrame
        """
        table = frame(self.figures(), measured=True)
        names = list(table.index)
        return table[["value", "low", "high"]].assign(
            std=table["input_error"],
            prior_std=[self.prior[name].std() for name in names],
            effective_samples=self.effective_sample_size[names].astype(int),
            r_hat=self.r_hat[names],
        )

    def narrowing(self) -> pd.Series:
        """Each numeric input's posterior standard deviation over its prior's."""
        table = self.to_frame()
        return table["std"] / table["prior_std"]

    def notes(self) -> list[str]:
        """What its table does not show: the categories, and the inputs that were not informed."""
        notes = []
        for name in (name for name in self.prior.categories if name not in self.conditions):
            marginal: Any = self.inputs[name]
            shares = (
                f"{label} {p:.1%}" for label, p in zip(marginal.labels, marginal.probabilities)
            )
            notes.append(f"{name}: {', '.join(shares)}.")
        varying = [name for name, marginal in self.prior.items() if np.ptp(marginal.support())]
        if kept := [name for name in varying if name not in (*self.informed, *self.conditions)]:
            notes.append(
                f"The observations say nothing of {', '.join(kept)}, left as in the prior."
            )
        for name, noise in self.inferred.noise().items():
            notes.append(f"Noise of {name!r}: learned as {noise:.2g}.")
        return [*notes, *truncation_notes(self.inferred), *self.discrepancy_notes()]

    def discrepancy_notes(self) -> list[str]:
        """What was inferred of the simulator's own error, and how small a one could go unseen."""
        return discrepancy_notes(self.inferred, self.discrepancy, self.confounded, self.glossary)

    def summary(self) -> Summary:
        notes = ["Each value is a posterior median, with its credible interval.", *self.notes()]
        if self.informed:
            notes.append(self._tails())
        if folded := [name for name in self.prior.measured if name not in self.inputs.measured]:
            notes.append(
                f"The error of the measured inputs {', '.join(folded)} is in the posterior's "
                "spread, and will not show as input_error."
            )
        if self.response.fits and self.widening > WIDENED:
            notes.append(
                f"The surrogate's error widens the posterior up to {self.widening:.2g} times, so "
                "runs near the posterior would narrow it."
            )
        elif self.response.fits:
            notes.append(
                "The surrogate's error hardly widens the posterior, so it needs no more runs."
            )
        support = self.support.describe("the posterior's draws")
        limits = [_LIMITS] * (not any(self.experiment.stated.values()))
        notes += shared_notes(
            self.response, self.experiment.columns, support, noise="", limits=limits or [""]
        )
        observations = self.experiment.observed.describe()
        title = f"Calibration to {observations}, from {self.n_evaluations:,} evaluations"
        return Summary(title, self.to_frame(), notes, figures=self.figures())

    def _tails(self) -> str:
        if (error := self.posterior.error) is None:
            return (
                "Tails: the posterior is kept as its samples, which give probabilities down to "
                f"about {self.rarest:.0e}."
            )
        return (
            f"Tails: probabilities down to {self.rarest:.0e} were within {max(error, 0.01):.0%} of "
            "the exact posterior's, in every direction tried."
        )

    @draws_on_axes
    def plot(self, names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """A corner plot: each input against its prior, and each pair's 68% and 95% regions.

        Parameters
        ----------
        names : list of str, optional
            By default the informed inputs; of many, the six that narrowed most.
        """
        if names is None:
            names = self.informed or self.prior.names
            ratios = self.narrowing().reindex(names).fillna(1)
            names = [name for name in names if name in ratios.nsmallest(_PLOTTED).index]
        return self._corner(names, ax)

    @draws_on_axes
    def plot_fit(self, *, ax: Any = None) -> Any:
        """The observations beside the calibrated simulator and the forecast of the real system.

        Each curve or map has a panel, as has each scalar under several conditions. The other
        scalars share one, in standard errors.
        """
        from ...plotting.analyses.calibration_fit import plot_fit

        return plot_fit(fit_panels(self.inferred, self.predict), ax)

    @draws_on_axes
    def plot_residuals(self, *, ax: Any = None) -> Any:
        """The observations less the calibrated simulator, with their noise and the discrepancy."""
        from ...plotting.analyses.calibration_fit import plot_fit

        return plot_fit(fit_panels(self.inferred, self.predict), ax, residuals=True)
