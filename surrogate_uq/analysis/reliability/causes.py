"""The inputs behind an event."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from ...core.arrays import Array, count
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.result import Result, Summary, draws_on_axes
from ...inputs.joint import Inputs
from ...inputs.joint.sampled import sampled_inputs
from ..engine.notes import shared_notes
from ..engine.response import Response

FEWEST_ROWS = 100
_USUAL_ROWS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Causes(Result):
    """The inputs given an event, beside the inputs as they usually are.

    The rows are those at which the model's prediction lies in the event. Unlike a statistic of the
    outputs, they come with no interval for the surrogate's error.

    Attributes
    ----------
    event : str
    chance : Estimate
        The event's probability.
    X : array (k, d)
        Equally likely rows of the inputs, given the event.
    """

    response: Response
    event: str
    chance: Estimate
    X: Array
    warnings: list[Diagnostic]

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", self.X[:, : len(self.response.inputs)])  # without any noise

    @cached_property
    def inputs(self) -> Inputs:
        """The joint distribution of the inputs given the event. It serves wherever `Inputs` do."""
        own = self.response.inputs
        table = pd.DataFrame(self.X, columns=own.names).astype(dict.fromkeys(own.integers, int))
        found = sampled_inputs(own, self.X, table)
        found.units, found.descriptions = dict(own.units), dict(own.descriptions)
        found.named = own.named
        return found

    @cached_property
    def _usual(self) -> Array:
        return self.response.points(_USUAL_ROWS, len(self.response.inputs))

    def to_frame(self) -> pd.DataFrame:
        """Each input that varies, those that the event changes most first.

        Returns
        -------
        DataFrame
            The median usually and given the event (of a category, the commonest label), and the
            `distance` between both distributions: Kolmogorov's, from 0 to 1.
        """
        inputs, rows = self.response.inputs, {}
        frames = [inputs.to_frame(X) for X in (self._usual, self.X)]
        for name, usual, given in zip(inputs.names, self._usual.T, self.X.T):
            if np.ptp(np.r_[usual, given]):
                labelled = name in inputs.categories
                centres = [f[name].mode()[0] if labelled else f[name].median() for f in frames]
                rows[name] = [*centres, ks_2samp(usual, given, method="asymp").statistic]
        columns = ["usual median", "median given the event", "distance"]
        table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="input"), columns)
        return table.sort_values("distance", ascending=False, kind="stable")

    def describe(self) -> str:
        """One sentence on the inputs that differ most."""
        table = self.to_frame().head(3)
        table = table[table["distance"] >= table["distance"].max() / 3]
        listed = [
            f"{name} ({given:{spec}} against {usual:{spec}})"
            for name, usual, given, _ in table.itertuples()
            for spec in ["" if name in self.response.inputs.categories else ".4g"]
        ]
        return f"The inputs that differ most, with their medians: {', '.join(listed) or 'none'}."

    def notes(self) -> list[str]:
        """The event's probability, and the inputs that differ most."""
        return [f"The event's probability is {self.chance.plain()}.", self.describe()]

    def figures(self) -> list[Figure]:
        """The event's probability."""
        words = f"chance that {self.event}"
        return [Figure(self.event, "probability", self.chance, words, probability=True)]

    def summary(self) -> Summary:
        notes = [*self.notes(), *shared_notes(self.response, slice(None))]
        return Summary(f"The inputs given {self.event}", self.to_frame(), notes)

    @draws_on_axes
    def plot(self, *, most: int = 6, ax: Any = None) -> Any:
        """Each input given the event, over its usual distribution; the most changed first.

        Parameters
        ----------
        most : int
            The number of inputs to show.
        """
        from ...plotting.analyses.what_if import plot_given_inputs

        inputs, names = self.response.inputs, self.to_frame().index[: count("most", most)]
        if names.empty:
            raise ValueError("No input varies, so there is nothing to plot.")
        usual, given = (inputs.to_frame(X)[names] for X in (self._usual, self.X))
        return plot_given_inputs(usual, given, self.event, ax)
