"""How far an analysis leans on inputs that the runs do not cover."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, some_of
from ...core.glossary import Glossary
from ...core.parallel import serial_blas
from ...core.result import Result, Summary
from ...sampling.resampling import resample
from ...surrogates.support import CHECKED_POINTS, MATTERS
from .response import Response

_USUAL_EXCESS = 2.0  # a design seldom leaves more than this many times the mean share outside


@dataclass(frozen=True, eq=False, repr=False)
class SupportCheck(Result):
    """The inputs' distribution against the support of the runs.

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
    jointly: bool = False  # whether some inputs leave the runs only together
    representative: bool = False  # whether the runs look like a sample of the inputs
    outputs: dict[str, float] = field(default_factory=dict)  # that the faults concern, if not all

    def concerning(self, names: Iterable[str]) -> "SupportCheck":
        """Without its faults, if none of these outputs depends on a surrogate that has them.

        Parameters
        ----------
        names : iterable of str

        Returns
        -------
        SupportCheck
        """
        free = self.outputs and self.outputs.keys().isdisjoint(names)
        return replace(self, faults={} if free else self.faults, outputs={})

    @property
    def inputs_at_fault(self) -> list[str]:
        return list(self.faults)

    @property
    def warnings(self) -> list[Diagnostic]:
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
            "clip": "Clipping them to the runs' box changes their distribution",
            "redraw": "Redrawing them changes their distribution",
        }.get(self.policy, "The model extrapolates there")
        kind = "outside_support_jointly" if self.jointly else "outside_support"
        return [Diagnostic(kind, self.outputs, faults=listed, effect=effect)]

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
        return ", so check each figure's own warnings"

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
                "are for that altered distribution."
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
            notes.append(f"Share of each figure due to samples outside the support: {listed}.")
        title = self.describe() or "Support: no runs or bounds were given."
        return Summary(title, self.by_input, notes)

    def plot(self, *, ax: Any = None) -> Any:
        """The probability below and above the runs' range, for each input."""
        from ...plotting.diagnostics import plot_support

        if self.by_input.empty:
            raise ValueError("There is no support to plot: give runs= or support=.")
        return plot_support(self.by_input, self.inputs_at_fault, self.fraction_outside, ax)


@serial_blas()
def check_support(
    response: Response, X: Array | None = None, weights: Array | None = None
) -> SupportCheck:
    """Check weighted rows; by default a fixed sample of the inputs. No simulator is run.

    `X` may be `(cases, rows, d)`, where each case holds some inputs at values of its own.
    """
    if response.stated is None and not response.fits:
        return SupportCheck(response.outside, 0.0 if response.exact else np.nan)
    if X is None:
        X = response.points(CHECKED_POINTS)
    elif weights is not None:
        X = X[resample(weights, CHECKED_POINTS // 2)]
    cases = list(X) if X.ndim == 3 else [X]
    coverage = response.coverage(X := np.vstack(cases), tails=False)
    supports = [*zip(*map(response.policy.supports, cases))]
    faults: dict[str, str] = {}
    users = np.zeros(len(response.names), dtype=bool)  # of the supports at fault
    tables, jointly, moved, inside = [], False, 0.0, 1.0
    for k, by_case in enumerate(supports, 1):
        support, parts = by_case[0][0], [rows for _, rows in by_case]
        # Not a stride: every second point of a Sobol sequence lies in one half of the cube.
        kept = np.sort(np.random.default_rng(0).permutation(sum(map(len, parts)))[:CHECKED_POINTS])
        rows = np.vstack(parts)[kept]
        shares, beyond = np.full(len(rows), 1 / max(len(rows), 1)), support.beyond(rows)
        whose = " (stated)" if support is response.stated else f" (surrogate {k})"
        names = {n: n + whose * (len(supports) > 1) for n in support.names}
        low, high = np.transpose(list(support.bounds.values()))
        sides = {"below": shares @ (beyond < 0), "above": shares @ (beyond > 0)}
        columns = {"low": low, "high": high, **sides, "relevance": support.relevance}
        tables.append(pd.DataFrame(columns, pd.Index(names.values(), name="input")))
        settled = np.vstack([*map(support.settled, parts)])[kept]
        own = support.faults(
            settled, shares, coverage.outside[kept] if response.surrogate else None
        )
        jointly |= bool(own) and own != support.marginal_faults(settled, shares)
        faults |= {names[name]: how for name, how in own.items()}
        if own:
            users |= True if support is response.stated else response.uses(X)[k - 1]
        moved = max(moved, float(shares @ (support.clip(rows) != rows).any(1)))
        inside = min(inside, float(np.prod(1 - 2 / (support.counts + 1))))
    outside = float(coverage.outside.mean())
    return SupportCheck(
        response.outside,
        outside,
        faults,
        pd.concat(tables),
        float(response.crash_chance(X).mean()),
        {"clip": moved, "redraw": outside}.get(response.outside, 0.0),
        fraction_usual=1 - inside,
        glossary=response.glossary,
        jointly=jointly,
        representative=len(supports) == 1 and support.represents(rows),
        outputs=some_of(response.names, users),
    )
