"""How far an analysis leans on inputs that the runs do not cover."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.alarms import ExtrapolationWarning
from ...core.arrays import Array
from ...core.glossary import Glossary
from ...core.parallel import serial_blas
from ...core.result import Result, Summary
from ...sampling.stream import Stream
from ...surrogates.support import CHECKED_POINTS, JOINTLY, MATTERS
from .response import Response

_USUAL_EXCESS = 2.0  # a design seldom leaves more than this many times the mean share outside


@dataclass(frozen=True, eq=False, repr=False)
class SupportCheck(Result):
    """The inputs' law against the support of the runs.

    Attributes
    ----------
    fraction_outside : float
        The probability outside the support. A box around n runs of d inputs leaves about
        2d / (n + 1) outside as a matter of course. NaN for a regressor of unknown runs.
    faults : dict
        The inputs that leave the runs by more than that, each with how. Empty when all is well.
    fraction_failing : float
        The probability of the region where the simulator was learned to fail.
    moved : float
        The probability that `outside="clip"` moved, or `"redraw"` removed.
    shares : DataFrame
        How much of each statistic rests on samples outside the support.
    fraction_usual : float
        What so many runs leave outside as a matter of course.
    """

    policy: str
    fraction_outside: float
    faults: dict[str, str] = field(default_factory=dict)
    by_input: pd.DataFrame = field(default_factory=pd.DataFrame)
    fraction_failing: float = 0.0
    moved: float = 0.0
    shares: pd.DataFrame = field(default_factory=pd.DataFrame)
    fraction_usual: float = 0.0
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def inputs_at_fault(self) -> list[str]:
        return list(self.faults)

    def alarms(self) -> list[ExtrapolationWarning]:
        if not self.faults:
            return []
        alike: dict[str, list[str]] = {}
        for name, how in list(self.faults.items())[:6]:
            alike.setdefault(how, []).append(repr(name))
        listed = "; ".join(
            f"{', '.join(names)} {'are' if len(names) > 1 else 'is'} {how}"
            for how, names in alike.items()
        )
        effect = {
            "clip": "Clipping them to the runs' box changes the law",
            "redraw": "Redrawing them changes the law",
        }.get(self.policy, "The model extrapolates there")
        text = f"The inputs leave the support: {listed}. {effect}; add runs that cover them."
        if any(JOINTLY in how for how in alike):
            text += (
                " If such combinations cannot occur, as when only plausible runs were kept, take "
                "the inputs from the runs with Inputs.from_samples or Inputs.from_data (samples "
                "or data in a study file)."
            )
        return [ExtrapolationWarning(text)]

    @property
    def warnings(self) -> list[str]:
        return [str(alarm) for alarm in self.alarms()]

    @property
    def _why(self) -> str:
        if self.faults:
            return f"; at fault: {', '.join(self.faults)}"
        table = self.by_input
        past = (table["below"] + table["above"]) * (table["relevance"] >= MATTERS)
        rest = self.fraction_outside - self.fraction_failing
        if rest <= max(_USUAL_EXCESS * self.fraction_usual, 0.01):
            failing = self.fraction_failing > rest
            return ", mostly where the simulator fails" if failing else "; no more than is usual"
        if past.sum() < rest / 2:
            return ", mostly in inputs that matter little"
        return ", though not far enough for a warning"

    def describe(self, rows: str = "the inputs") -> str:
        """One line for another result's summary; empty where no support is known."""
        if self.by_input.empty:
            return ""
        text = f"Support: {self.fraction_outside:.1%} of {rows} lie outside the runs{self._why}."
        if self.fraction_failing:
            text += f" The simulator is expected to fail for {self.fraction_failing:.1%}."
        if self.policy in ("clip", "redraw"):
            verb = "Clipping moved" if self.policy == "clip" else "Redrawing removed"
            text += (
                f" {verb} {self.moved:.1%} of the probability; the figures "
                "are for that altered law."
            )
        return text

    def to_frame(self) -> pd.DataFrame:
        """For each input: the runs' range, the probability on each side, and its relevance."""
        return self.by_input

    def summary(self) -> Summary:
        notes = []
        if len(self.shares):
            listed = ", ".join(
                f"{name} {share:.0%}" for name, share in self.shares.max(axis=1).items()
            )
            notes.append(f"Resting on samples outside the support: {listed}.")
        return Summary(
            self.describe() or "Support: no runs or bounds were given.",
            self.by_input,
            notes,
            list(map(self.glossary.unit, self.by_input.index)),
        )

    def plot(self, *, ax: Any = None) -> Any:
        """The probability below and above the runs' range, for each input."""
        from ...plotting.diagnostics import plot_support

        if self.by_input.empty:
            raise ValueError("There is no support to plot: give runs= or support=.")
        return plot_support(self.by_input, self.inputs_at_fault, self.fraction_outside, ax)


def is_outside(response: Response, X: Array) -> Array:
    """Which rows lie outside the support, or where the simulator fails."""
    if response.support is None:
        return np.zeros(len(X), dtype=bool)
    return np.asarray(
        (response.support.excess(response.view(X)) > 0) | (response.failure_chance(X) > 0.5)
    )


@serial_blas()
def check_support(
    response: Response, X: Array | None = None, weights: Array | None = None
) -> SupportCheck:
    """Check weighted rows; by default a fixed sample of the inputs. The model is not run."""
    support = response.support
    if support is None:
        return SupportCheck(response.outside, 0.0 if response.kind == "exact" else np.nan)
    if X is None:
        X = response.inputs.from_unit(
            Stream("sobol", len(response.inputs), np.random.default_rng(0)).take(CHECKED_POINTS)
        )
    weights = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    rows = response.view(X)
    beyond = support.beyond(rows)
    low, high = np.transpose(list(support.bounds.values()))
    columns = {
        "low": low,
        "high": high,
        "below": weights @ (beyond < 0),
        "above": weights @ (beyond > 0),
    }
    by_input = pd.DataFrame(
        {**columns, "relevance": support.relevance}, pd.Index(support.names, name="input")
    )
    outside, failing = is_outside(response, X), weights @ response.failure_chance(X)
    usual = float(1 - np.prod(1 - 2 / (support.counts + 1)))
    faults = support.faults(rows, weights, outside)
    return SupportCheck(
        response.outside,
        float(weights @ outside),
        faults,
        by_input,
        float(failing),
        fraction_usual=usual,
        glossary=Glossary() if response.transformed else response.glossary,
    )
