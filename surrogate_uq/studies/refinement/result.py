"""What `refine` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.glossary import Glossary
from ...core.result import Result, Summary, draws_on_axes, left_out
from ...core.runs import Runs
from ...surrogates.base import Surrogate
from .reading import Reading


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
    model: str
    warnings: list[Diagnostic]
    measured: Sequence[str] = ()
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def estimate(self) -> Estimate:
        """The target's; for several targets, arrays in the order of the rows of `to_frame()`."""
        each = list(self.estimates.values())
        if len(each) == 1:
            return each[0]
        flat = [one if np.ndim(one.value) else Estimate.join([one]) for one in each]
        return Estimate.join(flat, np.concatenate)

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
            f"Runs lie behind {1 - self.unseen_share:.0%} of the simple boundaries that are near "
            "enough to matter; a region that gives no sign at any run is not in the interval."
        )
        title += f", of which {failed} failed" * bool(failed)
        table, notes = self.to_frame(), [self.model, seen, left_out(self.measured)]
        return Summary(title, table, notes, list(map(self.glossary.unit_in, table.index)))

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each interval closing on its tolerance as runs are added."""
        from ...plotting.diagnostics import plot_refinement

        return plot_refinement(self.history, ax)


def history_of(steps: Sequence[tuple[int, list[Reading]]], outputs: list[str]) -> pd.DataFrame:
    frames = []
    for runs, readings in steps:
        for reading in readings:
            goal, estimate = reading.goal, reading.estimate
            several = np.ndim(estimate.value)
            labels = [f"{goal.label} of {name}" for name in outputs] if several else goal.label
            frame = estimate.to_frame().assign(tolerance=goal.tolerance(estimate).ravel())
            frame.insert(0, "target", labels)
            frame.insert(0, "runs", runs)
            frames.append(frame)
    history = pd.concat(frames, ignore_index=True).fillna({"input_error": 0.0})
    return history[[*history.columns.drop("tolerance"), "tolerance"]]
