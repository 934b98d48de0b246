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
from .posterior import Posterior

_PLOTTED = 6
_LIMITS = Limits("The posterior leaves out errors of the simulator itself.")


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """The posterior of the inputs, and the checks on it.

    Attributes
    ----------
    samples : DataFrame
        Equally likely draws of the posterior.
    outputs : DataFrame
        For each observed output: the observations' mean and its noise, beside the posterior's mean
        prediction and the surrogate's standard error there.
    effective_sample_size, r_hat : Series
        For each input, from the spread between 16 groups of chains.
    n_evaluations : int
        Rows that the model was called on.
    support : SupportCheck
        The posterior against the support of the runs.
    """

    response: Response
    posterior: Posterior
    samples: pd.DataFrame
    outputs: pd.DataFrame
    effective_sample_size: pd.Series
    r_hat: pd.Series
    n_evaluations: int
    support: SupportCheck
    warnings: list[Diagnostic]

    @property
    def inputs(self) -> Inputs:
        """The posterior, for any analysis."""
        return self.posterior.inputs

    @property
    def prior(self) -> Inputs:
        """The inputs as they were given."""
        return self.response.inputs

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
        law = self.inputs[name]
        # A normal sample's median has the variance π σ² / 2n.
        sampling = law.std() * np.sqrt(np.pi / 2 / self.effective_sample_size[name])
        return Estimate.from_ends(
            law.ppf(0.5),
            lambda z: tuple(law.from_normal([-z, z])),
            sampling * (name in self.informed),
            0.0 if self.response.exact else np.nan,
            law.std(),
        ).flagged(self.warnings)

    def figures(self) -> list[Figure]:
        """The `estimate` of each input that is a number."""
        return [
            Figure(name, "median", self.estimate(name), f"posterior median of {name}", 1).named(
                name
            )
            for name in self.prior.names
            if name not in self.prior.categories
        ]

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
        for name in self.prior.categories:
            law: Any = self.inputs[name]
            shares = (f"{label} {p:.1%}" for label, p in zip(law.labels, law.probabilities))
            notes.append(f"{name}: {', '.join(shares)}.")
        varying = [name for name, law in self.prior.items() if np.ptp(law.support())]
        if kept := [name for name in varying if name not in self.informed]:
            notes.append(
                f"The observations say nothing of {', '.join(kept)}, left as in the prior."
            )
        return notes

    def summary(self) -> Summary:
        notes = ["Each value is a posterior median, with its credible interval.", *self.notes()]
        if self.informed:
            notes.append(self._tails())
        if folded := [name for name in self.prior.measured if name not in self.inputs.measured]:
            notes.append(
                f"The error of the measured inputs {', '.join(folded)} is in the posterior's "
                "spread, and will not show as input_error."
            )
        errors, noise = self.outputs["surrogate_error"] ** 2, self.outputs["noise"] ** 2
        if errors.any():
            share = (errors / (errors + noise)).mean()
            better = "runs near the posterior" if share > 0.5 else "observations"
            notes.append(
                f"The surrogate causes {share:.0%} of the variance in the likelihood, so further "
                f"{better} would narrow it most."
            )
        support = self.support.describe()
        notes += shared_notes(self.response, slice(None), support, noise="", limits=[_LIMITS])
        count = int(self.outputs["observations"].sum())
        title = (
            f"Calibration to {count:,} observation{'s' * (count != 1)}, "
            f"from {self.n_evaluations:,} evaluations"
        )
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
        from ...plotting.analyses.calibration import plot_corner

        if names is None:
            names = self.informed or self.prior.names
            ratios = self.narrowing().reindex(names).fillna(1)
            names = [name for name in names if name in ratios.nsmallest(_PLOTTED).index]
        names = [names] if isinstance(names, str) else list(names)
        if not names or set(names) - set(self.prior.names):
            raise ValueError(f"names must be some of {self.prior.names}, got {names}.")
        return plot_corner(self.samples[names], {name: self.prior[name] for name in names}, ax)
