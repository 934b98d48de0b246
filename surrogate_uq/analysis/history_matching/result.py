"""What `history_match` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.frames import as_pandas
from ...core.result import Limits, Summary, draws_on_axes
from ...inputs.joint import Inputs
from ...inputs.joint.sampled import sampled_inputs
from ..calibration.result import InverseResult
from ..engine.notes import shared_notes
from .implausibility import Implausibility

_PLOTTED, _CHECKED = 6, 1024
_LIMITS = Limits("The simulator's own error counts only as far as it was stated as a discrepancy.")


@dataclass(frozen=True, eq=False, repr=False)
class HistoryMatch(InverseResult):
    """The inputs that the observations do not rule out.

    Attributes
    ----------
    threshold : float
        The greatest implausibility that is not ruled out.
    fraction : Estimate
        The prior's probability of the inputs that are left. Its interval is the sampler's: the
        surrogate's error is in the implausibility itself.
    samples : DataFrame
        Draws of the prior within that region; empty if nothing is left.
    outputs : DataFrame
        Each observed value, its noise, and the share of the prior that it alone `rules_out`.
    """

    measure: Implausibility
    threshold: float
    fraction: Estimate

    @property
    def drawable(self) -> bool:
        """Whether there is anything to plot."""
        return not self.samples.empty

    def _left(self) -> pd.DataFrame:
        if self.samples.empty:
            raise ValueError(f"No inputs are left. {self.warnings[0]}")
        return self.samples

    @cached_property
    def inputs(self) -> Inputs:
        """Those not ruled out, as the `samples`: for the next wave's `design`, or any analysis."""
        declared, table = self.experiment.declared, self._left()
        found = sampled_inputs(self.prior, self.prior.to_array(table), table[self.experiment.free])
        found = found if len(found) == len(declared) else declared | found
        found.units, found.descriptions = dict(declared.units), dict(declared.descriptions)
        found.named = declared.named
        return found

    def implausibility(self, X: Any, *, each: bool = False) -> Any:
        """How far the model is from the observations at these inputs, in standard errors.

        Parameters
        ----------
        X : array or DataFrame (rows, d)
            A column for each of the inputs. A table needs none for the conditions.
        each : bool
            Give that of every observed value.

        Returns
        -------
        array (rows,), or with `each` a DataFrame
        """
        if isinstance(table := as_pandas(X), pd.DataFrame):
            tests = self.experiment.conditions
            X = table.assign(**{name: tests[name].iloc[0] for name in tests if name in self.prior})
        rows: Array = self.prior.to_array(X)
        if each:
            return pd.DataFrame(self.measure.distances(rows), columns=self.outputs.index)
        return self.measure(rows)

    def figures(self) -> list[Figure]:
        """The `fraction`."""
        words = "share of the inputs not ruled out"
        figure = Figure("", "not ruled out", self.fraction, words, probability=True)
        return [figure.named("not ruled out")]

    def ranges(self) -> pd.DataFrame:
        """For each numeric input, the least and greatest of the `samples`, and their spread.

        Returns
        -------
        DataFrame
        """
        table = self.samples[self.experiment.numeric]
        columns = {"min": table.min(), "max": table.max(), "std": table.std()}
        before = [self.prior[name].std() for name in table]
        return pd.DataFrame(columns, dtype=float).assign(prior_std=before).rename_axis("input")

    def _narrowest(self) -> list[str]:
        table = self.ranges().query("prior_std > 0")
        return list((table["std"] / table["prior_std"]).nsmallest(_PLOTTED).index)

    def notes(self) -> list[str]:
        """Which observation rules out most, what is left, and whether another wave would help."""
        shares, rank = self.outputs["rules_out"], self.measure.rank
        which = "largest implausibility" + f" but {rank - 1}" * (rank > 1)
        notes = [f"Inputs are ruled out where the {which} is above {self.threshold:.3g}."]
        if shares.any():
            notes.append(
                f"{shares.idxmax()!r} rules out most: {100 * shares.max():.4g}% by itself."
            )
        if self.samples.empty:
            return [*notes, "Nothing is left."]
        table = self.ranges()
        left = (
            f"{n} from {table['min'][n]:.4g} to {table['max'][n]:.4g}" for n in self._narrowest()
        )
        notes += [f"Left: {', '.join(left)}."] * bool(self._narrowest())
        if self.response.fits:
            X = self.prior.to_array(self.samples[:: -(-len(self.samples) // _CHECKED)])
            share = np.mean(
                self.measure.of_distances(self.measure.distances(X, exact=True)) > self.threshold
            )
            notes.append(
                f"{share:.0%} of what is left is kept only by the surrogate's error, so another "
                f"wave would rule out {'much' if share > 0.3 else 'little'} more."
            )
        return notes

    def summary(self) -> Summary:
        observed = self.experiment.columns
        notes = self.notes() + shared_notes(self.response, observed, noise="", limits=[_LIMITS])
        title = f"History matching: {self.experiment.observed.describe()}"
        return Summary(title, self.to_frame()[["value", "low", "high"]], notes, self.figures())

    @draws_on_axes
    def plot(self, names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """A corner plot of the inputs that are left, with their priors.

        Parameters
        ----------
        names : list of str, optional
            By default the six that narrowed most.
        """
        self._left()
        free, narrowest = self.experiment.free, self._narrowest()
        usual = [name for name in free if name in narrowest] or free
        return self._corner(usual if names is None else names, ax, "not ruled out")
