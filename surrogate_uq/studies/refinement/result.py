"""What `refine` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.engine.outputs import output_column
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.glossary import Glossary
from ...core.result import Result, Summary, draws_on_axes
from ...core.runs import Runs
from ...surrogates.base import Surrogate
from .target_estimate import TargetEstimate
from .targets import Goal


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
    goals: Sequence[Goal]
    measured: Sequence[str]
    glossary: Glossary = field(default_factory=Glossary)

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
        outputs = list(self.runs.y.columns)
        return [f for g in self.goals for f in _figures(g, self.estimates[g.label], outputs)]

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
        return Summary(title, self.to_frame(), [seen, *self.notes], figures=self.figures())

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each interval closing on its tolerance as runs are added."""
        from ...plotting.diagnostics import plot_refinement

        return plot_refinement(self.history, self.figures(), ax)


def _figures(goal: Goal, estimate: Estimate, outputs: list[str]) -> list[Figure]:
    """Each in a row under the target's name in the `history`."""
    statistic = goal.statistic
    if np.ndim(estimate.value):
        each = [statistic.figure(name, estimate[k]) for k, name in enumerate(outputs)]
        return [figure.named(f"{goal.label} of {figure.output}") for figure in each]
    if goal.crossing:
        name = goal.crossing.over  # an input, or a parameter of one such as "R.mean"
        figure = Figure(name.rpartition(".")[0] or name, goal.label, estimate, goal.label, 1)
    elif isinstance(goal.output, str):  # which may be a derived one
        figure = statistic.named([goal.output]).figure(goal.output, estimate)
    elif statistic.joint:
        figure = statistic.named(outputs).figure(", ".join(outputs), estimate)
    else:
        figure = statistic.figure(outputs[output_column(outputs, goal.output, "")], estimate)
    return [figure.named(goal.label)]


def history_of(
    steps: Sequence[tuple[int, list[TargetEstimate]]], outputs: list[str]
) -> pd.DataFrame:
    frames = []
    for runs, targets in steps:
        for target in targets:
            goal, estimate = target.goal, target.estimate
            labels = [figure.row[None] for figure in _figures(goal, estimate, outputs)]
            frame = estimate.to_frame().assign(tolerance=goal.tolerance(estimate).ravel())
            frame.insert(0, "target", labels)
            frame.insert(0, "runs", runs)
            frames.append(frame)
    history = pd.concat(frames, ignore_index=True).fillna({"input_error": 0.0})
    return history[[*history.columns.drop("tolerance"), "tolerance"]]
