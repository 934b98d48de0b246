"""What `propagate` gives: the statistics of a model's outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, concerning, sound
from ...core.estimate import Estimate, ProbabilityEstimate
from ...core.figure import Figure
from ...core.names import OutputKey
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.progress import working
from ...core.result import Limits, Summary, draws_on_axes
from ...inputs.joint import Inputs
from ..engine.estimator import Estimator
from ..engine.notes import measurement_note, shared_notes
from ..engine.read_off import ReadOff
from ..engine.response import Response
from ..engine.statistics import (
    Kurtosis,
    Mean,
    Mode,
    Probability,
    Quantile,
    Skewness,
    Statistic,
    Std,
    Variance,
    as_statistic,
)
from ..engine.support_check import SupportCheck
from ..reliability.causes import Causes
from . import convergence
from .conditional import conditioned
from .distribution import Distribution

STANDARD = (Mean(), Std(), Quantile(0.05), Quantile(0.5), Quantile(0.95))
_BEYOND_STATED = Limits(
    "The intervals leave out errors of the stated input distributions, and of the simulator beyond "
    "those stated."
)


@dataclass(frozen=True, eq=False, repr=False)
class PushForward(Distribution):
    """What `propagate` gives. Each statistic is an `Estimate`.

    `result["name"]` or `result[i]` is the result for one output. The name of a curve or a map
    gives it whole: its statistics are arrays on its grid, and it has `band`, `at`, `max` and more.

    Attributes
    ----------
    n_samples : int
        The most samples that a figure rests on.
    causes : Causes or None
        Of a result from `given`: the event, its `chance`, and the inputs behind it.
    """

    response: Response
    estimator: Estimator
    failed: Array
    warnings: list[Diagnostic]
    columns: range
    single: bool
    causes: Causes | None = None
    censored: "Callable[[], PushForward] | None" = None  # of a crossing, with never as very late
    _estimates: dict[tuple[Statistic, range], Estimate] = field(default_factory=dict)
    _unasked: dict[tuple[Statistic, range], Estimate] = field(default_factory=dict)
    standard = STANDARD

    @staticmethod
    def of(estimator: Estimator, known: Sequence[Diagnostic] = ()) -> "PushForward":
        """Of all the outputs. It issues the warnings that are not `known`."""
        response, columns = estimator.response, range(len(estimator.response.names))
        rows = estimator.plain(estimator.least).subsample
        if response.fits and not response.model.fixed:  # a function may give other values later
            _ = rows.errors(), rows.errors(crashes=False), rows.coverage, response.unseen
        failed, diagnostics = estimator.screen(slice(0, len(columns)))
        warnings = sound(diagnostics, known)
        return PushForward(response, estimator, failed, warnings, columns, response.single)

    def _of(self, response: ReadOff) -> "PushForward":
        return PushForward.of(self.estimator.reading(response), self.warnings)

    @property
    def n_samples(self) -> int:
        return self.estimator.n

    @property
    def inputs(self) -> Inputs:
        """The inputs' distribution; for a result from `given`, that behind its event."""
        return self.response.inputs if self.causes is None else self.causes.inputs

    def given(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        where: Callable[[Array], Any] | None = None,
        output: OutputKey | None = None,
        n_samples: int | None = None,
    ) -> "PushForward":
        """The result for one event alone, such as the failures.

        The model is run on new samples, by importance sampling if the event is rare. Each draw of
        the surrogate has its own event, so the intervals include the error of its boundary.

        Parameters
        ----------
        above, below, where
            The event, as for `probability`.
        output : str or int, optional
            Which of several outputs the event is about. The result keeps them all.
        n_samples : int, optional
            65,536 by default, or this result's own if that is less. The search for a rare event
            comes on top, and is left out below 4,096.

        Returns
        -------
        PushForward
            With the `.inputs` behind the event, `.plot_inputs()`, and `.causes`.

        Raises
        ------
        ValueError
            If fewer than 100 samples reach the event.
        """
        if self.causes is not None:
            raise ValueError(
                f"This result is already given {self.causes.event}. State both conditions in one "
                "call on the original result, with where= if need be."
            )
        event, about = self._single(
            Probability(above=above, below=below, where=where, output=output)
        )
        estimator, causes = conditioned(self.estimator, event, about._slice, n_samples)
        failed, diagnostics = estimator.screen(slice(0, len(self.failed)))
        warnings = sound(concerning(diagnostics, self.names))
        own = np.maximum(failed, self.failed), warnings, self.columns, self.single
        return PushForward(self.response, estimator, *own, replace(causes, warnings=warnings))

    @draws_on_axes
    def plot_inputs(self, *, most: int = 6, ax: Any = None) -> Any:
        """Of a result from `given`: each input over its usual distribution, the most changed first.

        Parameters
        ----------
        most : int
            The number of inputs to show.
        """
        if self.causes is None:
            raise ValueError("plot_inputs needs an event, as in result.given(above=...).")
        return self.causes.plot(most=most, ax=ax)

    @property
    def condition(self) -> str:
        """Such as " given y > 3", to follow an output's name; empty if there is no event."""
        return "" if self.causes is None else f" given {self.causes.event}"

    def _compute(self, statistics: Sequence[Statistic]) -> list[Estimate]:
        """Arrays over the outputs. Each chunk of outputs is sorted once for all statistics.

        Decoding a field's draws is most of the work, so its standard figures are found together.
        """
        missing = [s for s in dict.fromkeys(statistics) if (s, self.columns) not in self._estimates]
        new = [s for s in missing if (s, self.columns) not in self._unasked]
        if self.response.decoder.fields and len(self) > FEW_OUTPUTS and {*new} & {*STANDARD}:
            new = list(dict.fromkeys([*new, *STANDARD]))
        estimates = self.estimator.estimates(new, self._slice)
        self._unasked.update({(s, self.columns): e for s, e in zip(new, estimates)})
        found = {s: self._unasked.pop((s, self.columns)) for s in missing}
        sound((each for own in found.values() for each in own.warnings), known=self.warnings)
        # A user's predicate may change between calls.
        self._estimates.update({(s, self.columns): e for s, e in found.items() if not s.joint})
        return [found[s] if s in found else self._estimates[s, self.columns] for s in statistics]

    def estimate(self, statistic: Statistic | Callable[[Array], float]) -> Estimate:
        """Any statistic: `Mean()`, `Quantile(p)` and the like, or a function of a 1-D sample."""
        if self.censored and isinstance(statistic, Probability):
            return self._censored.estimate(statistic)
        statistic, own = self._select(as_statistic(statistic))
        pointwise = own._field is not None and not statistic.joint
        if not pointwise:
            self._single(statistic)
        (found,) = own._compute([statistic])
        if pointwise or not isinstance(statistic, Probability):
            return own._measured(found[0] if own.single else own._on_grid(found), statistic)
        if (surrogate := self.response.surrogate) is None or self.causes is not None:
            return ProbabilityEstimate(**vars(found[0]))
        runs = surrogate.validation_.actual[:, own._slice]
        marks = statistic.marks(runs[~np.isnan(runs).any(1)])
        return ProbabilityEstimate(
            **vars(found[0]),
            runs_passed=int(marks.sum()),
            runs=len(marks),
            representative=self.estimator.support.representative,
        )

    @cached_property
    def _censored(self) -> "PushForward":
        return self.censored() if self.censored else self

    def std(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Std(output=output))

    def variance(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Variance(output=output))

    def skewness(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Skewness(output=output))

    def kurtosis(self, *, output: OutputKey | None = None) -> Estimate:
        """The excess kurtosis."""
        return self.estimate(Kurtosis(output=output))

    def mode(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Mode(output=output))

    @cached_property
    def nominal(self) -> Any:
        """The model at the inputs' means. For a plain function, reading it costs one more run."""
        return self._shaped(self.response.nominal[self._slice])

    @property
    def failed_fraction(self) -> float:
        """The share of samples without an output, or of inputs where runs are expected to fail."""
        regions = [fit.surrogate.failures_ for fit in self.response.fits]
        working = np.prod([1 - region.background for region in regions if region])
        learned = 1 - working * (1 - self.estimator.support.fraction_failing)
        return float(max(self.failed[self._slice].max(), learned))

    @property
    def model_error_share(self) -> Any:
        """The share of the variance that is `model_error` (an Interval's half-width squared)."""
        added, whole = self.response.additions, self._compute([Variance()])[0].value
        stated, bound = added.variance[self._slice], added.bound[self._slice]
        whole = np.maximum(whole, stated)  # which a small sample can fall short of
        return self._shaped((stated + bound**2) / np.maximum(whole + bound**2, 1e-300))

    @cached_property
    def support(self) -> SupportCheck:
        """How far the inputs leave the runs, and how much of each statistic rests on that."""
        if (checked := self.estimator.support).by_input.empty:
            return checked
        shares = {one.names[0]: [one.extrapolated(s) for s in STANDARD] for one in self._shown()}
        return replace(checked, shares=pd.DataFrame(shares, [s.label for s in STANDARD]))

    def extrapolated(self, statistic: Statistic) -> Any:
        """The share of a statistic that rests on samples outside the support."""
        (statistic, own), shares = self._select(statistic), []
        for chunk in self.estimator.chunks(statistic, own._slice):
            rows = self.estimator.choose(statistic, chunk)[0].subsample
            shares.append(rows.share(statistic, chunk, rows.coverage.outside))
        return shares[0][0] if statistic.joint else own._shaped(np.concatenate(shares))

    @cached_property
    def convergence(self) -> convergence.Convergence:
        """Each statistic against the number of samples, and what would narrow its interval."""
        shown = {one.names[0]: one._slice for one in self._shown()}
        history = convergence.history(self.estimator.whole, shown, STANDARD)
        heavy = [each for each in self.warnings if each.kind == "heavy_tails"]
        return convergence.Convergence(history, self._shown_figures(), heavy, self.glossary)

    @working("Input errors")
    def input_errors(self, statistics: Sequence[Statistic] = STANDARD) -> pd.DataFrame:
        """The standard error that each measured input gives by itself, a column for each.

        The rows are those of `to_frame`. Measuring the input with the largest helps most.
        """
        first, rows = self.estimator.plain(self.estimator.least), {}
        for statistic, own in map(self._select, statistics):
            for name, one in zip(own._subjects(statistic), [own] if statistic.joint else own):
                rows[name, statistic.label] = first.input_errors(statistic, one._slice)
        index = self.to_frame(statistics).index
        return pd.DataFrame([rows[row] for row in index], index)

    def _listed(self, statistics: Sequence[Statistic]) -> list[Figure]:
        chosen = [
            (self._censored if isinstance(s, Probability) else self)._select(s) for s in statistics
        ]
        self._compute([s for s, own in chosen if own is self and not s.joint])  # in one pass
        return [
            statistic.figure(name, found[k])
            for statistic, own in chosen
            for found in own._compute([statistic])
            for k, name in enumerate(own._subjects(statistic))
        ]

    def _shown_figures(self) -> list[Figure]:
        return [figure for one in self._shown() for figure in one.figures()]

    @working("Input errors")  # one progress bar for all the outputs
    def _measurement_note(self, figures: list[Figure]) -> str:
        if not (inputs := self.response.inputs).measured:
            return ""
        errors = pd.concat([one.input_errors() for one in self._shown()])
        return measurement_note(inputs, Estimate.join([f.estimate for f in figures]), errors)

    def _model_error_notes(self) -> list[str]:
        added = self.response.additions
        stated = (added.variance + added.bound)[self._slice].any()
        if not (stated or self.response.erring):
            return []
        note = "Model error: included as stated"
        if stated and self.causes is None:  # the share is that of the unconditional variance
            most = "up to " * (len(self) > 1)
            note += f"; it makes {most}{np.max(self.model_error_share):.1%} of the variance"
        return [f"{note}.", _BEYOND_STATED]

    def notes(self) -> list[str]:
        """The sentences below the table of figures."""
        return list(self.summary().notes)

    def summary(self) -> Summary:
        figures, own = self._shown_figures(), self.estimator
        source = f"{'up to ' * (own.least < own.n)}{own.n:,} {own.method} samples"
        notes, support = [], own.support.describe()
        if self.causes is not None:
            source = f"{own.n:,} such cases"
            notes, support = self.causes.notes(), own.support.describe("these cases")
        notes += [convergence.verdict(figures), self._measurement_note(figures)]
        notes += shared_notes(self.response, self._slice, support, limits=self._model_error_notes())
        title = f"Distribution of {self._subject()}{self.condition}, from {source}"
        return Summary.of(title, figures, notes)
