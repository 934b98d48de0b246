"""What `refine` gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...core.diagnostics import Diagnostic
from ...core.estimate import FIELDS, Estimate
from ...core.figure import Figure
from ...core.glossary import Glossary
from ...core.result import Result, Summary, draws_on_axes
from ...core.runs import Runs
from ...surrogates.base import Surrogate

# A fit's number of runs, its figures and their tolerances.
Step: TypeAlias = tuple[int, Sequence[Figure], Sequence[float]]

_FIELDS = [*FIELDS, "input_error"]


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Result):
    """The figures, and the runs that bought them.

    Attributes
    ----------
    estimates : dict
        Each target's `Estimate`, under its label.
    converged : bool
        Whether every interval met its tolerance, and the checks for unseen regions passed.
    surrogate
        Fitted to all of `runs`.
    history : DataFrame
        A row for each fit of this call and each target: `runs`, `target`, the estimate's fields,
        and the `tolerance`.
    new_runs : int
        How many times this call ran the simulator.
    unseen_share : float
        Of the simple boundaries near enough to matter, the share that no run lies behind.
    measured : list of str
        The inputs that are known only from measurements.
    """

    estimates: dict[str, Estimate]
    converged: bool
    surrogate: Surrogate
    runs: Runs
    history: pd.DataFrame
    new_runs: int
    unseen_share: float
    notes: list[str]
    warnings: list[Diagnostic]
    _figures: list[Figure]
    measured: Sequence[str]
    glossary: Glossary = field(default_factory=Glossary)
    answers: Mapping[str, Any] = field(default_factory=dict)

    @property
    def optimum(self) -> Any:
        """For an `Optimum`, what `optimize` gives on the last fit; else None."""
        return self.answers.get("optimum")

    @property
    def calibration(self) -> Any:
        """For a `Posterior`, what `calibrate` gives on the last fit; else None."""
        return self.answers.get("calibration")

    @property
    def estimate(self) -> Estimate:
        """The target's; for several targets, arrays in the order of the rows of `to_frame()`."""
        each = list(self.estimates.values())
        if len(each) == 1:
            return each[0]
        flat = [one if np.ndim(one.value) else Estimate.join([one]) for one in each]
        return Estimate.join(flat, np.concatenate)

    def figures(self) -> list[Figure]:
        """Each target's; of a target for several outputs, each output's."""
        return self._figures

    def to_frame(self) -> pd.DataFrame:
        """The final figures and their tolerances.

        Returns
        -------
        DataFrame (targets, 6)
        """
        final = self.history[self.history["runs"] == self.history["runs"].max()]
        return final.drop(columns="runs").set_index("target").rename_axis(None)

    def summary(self) -> Summary:
        total, failed = len(self.runs) + len(self.runs.failed), len(self.runs.failed)
        title = f"{'Converged' if self.converged else 'Not converged'} after {total} runs"
        seen = (
            f"The runs rule out {1 - self.unseen_share:.0%} of the unseen regions with a simple "
            "boundary that could change the result. The interval leaves out a region that affects "
            "no run."
        )
        title += f", of which {failed} failed" * bool(failed)
        for answer in self.answers.values():
            own = answer.summary()
            return replace(own, title=f"{title}. {own.title}")
        return Summary(title, self.to_frame(), [seen, *self.notes], figures=self.figures())

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each interval closing on its tolerance as runs are added."""
        from ...plotting.diagnostics import plot_refinement

        # Curves on grids of their own may get other points from fit to fit.
        shown = self.history[self.history["target"].isin(self.to_frame().index)]
        return plot_refinement(shown, self.figures(), ax)


def history_of(steps: Sequence[Step]) -> pd.DataFrame:
    rows = [
        (runs, figure.row[None], *(getattr(figure.estimate, name) for name in _FIELDS), tolerance)
        for runs, figures, tolerances in steps
        for figure, tolerance in zip(figures, tolerances)
    ]
    history = pd.DataFrame(rows, columns=["runs", "target", *_FIELDS, "tolerance"])
    return history if history["input_error"].any() else history.drop(columns="input_error")
