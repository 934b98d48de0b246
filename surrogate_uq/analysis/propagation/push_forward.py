"""The distribution of a model's outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, Seed, count, generator, unmasked
from ...core.diagnostics import Diagnostic, concerning, sound
from ...core.estimate import Estimate
from ...core.names import OutputKey
from ...core.progress import working
from ...core.result import Result, Summary, draws_on_axes, left_out
from ...inputs.joint import Inputs
from ...inputs.law import Law
from ...inputs.tabulated import sample_law
from ...sampling.density import Density
from ..engine.estimator import Estimator
from ..engine.input_draws import measurement_notes
from ..engine.outputs import OutputRange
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
from . import convergence, figures
from .conditional import conditioned
from .notes import model_error_notes, noise_note

STANDARD = (Mean(), Std(), Quantile(0.05), Quantile(0.5), Quantile(0.95))
_LEVELS = ["output", "statistic"]


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityEstimate(Estimate):
    """An `Estimate` that also says in how many of the `runs` themselves the event occurs.

    Its text says so only if they are `representative` of the inputs.
    """

    runs_passed: int | None = None
    runs: int | None = None
    representative: bool = False

    def __str__(self) -> str:
        seen = f"; it occurs in {self.runs_passed} of the {self.runs} runs"
        return super().__str__() + seen * self.representative


@dataclass(frozen=True, eq=False, repr=False)
class PushForward(Result, OutputRange, figures.Figures):
    """What `propagate` gives. Each statistic is an `Estimate`.

    `result["name"]` or `result[i]` is the result for one output.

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
    _estimates: dict[tuple[Statistic, range], Estimate] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The outputs."""
        return self.response.names[self._slice]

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
        the surrogate has its own event, so the intervals hold the error in where it lies.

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
        event, about = self._select(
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

    def _shaped(self, values: Array) -> Any:
        return values[..., 0][()] if self.single else values

    def _compute(self, statistics: Sequence[Statistic]) -> list[Estimate]:
        """Arrays over the outputs. Each chunk of outputs is sorted once for all statistics."""
        missing = [s for s in dict.fromkeys(statistics) if (s, self.columns) not in self._estimates]
        found = dict(zip(missing, self.estimator.estimates(missing, self._slice)))
        sound((each for own in found.values() for each in own.warnings), known=self.warnings)
        # A user's predicate may change between calls.
        self._estimates.update({(s, self.columns): e for s, e in found.items() if not s.joint})
        return [found[s] if s in found else self._estimates[s, self.columns] for s in statistics]

    def estimate(self, statistic: Statistic | Callable[[Array], float]) -> Estimate:
        """Any statistic: `Mean()`, `Quantile(p)` and the like, or a function of a 1-D sample."""
        statistic, own = self._select(as_statistic(statistic))
        (found,) = own._compute([statistic])
        if not isinstance(statistic, Probability):
            return found[0] if own.single else found
        if (surrogate := self.response.surrogate) is None or self.causes is not None:
            return ProbabilityEstimate(**vars(found[0]))
        marks = statistic.marks(surrogate.validation_.actual[:, own._slice])
        return ProbabilityEstimate(
            **vars(found[0]),
            runs_passed=int(marks.sum()),
            runs=len(marks),
            representative=self.estimator.support.representative,
        )

    def mean(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Mean(output=output))

    def std(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Std(output=output))

    def variance(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Variance(output=output))

    def skewness(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Skewness(output=output))

    def kurtosis(self, *, output: OutputKey | None = None) -> Estimate:
        """The excess kurtosis."""
        return self.estimate(Kurtosis(output=output))

    def median(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Quantile(0.5, output=output))

    def mode(self, *, output: OutputKey | None = None) -> Estimate:
        return self.estimate(Mode(output=output))

    def quantile(self, p: float | Iterable[float], *, output: OutputKey | None = None) -> Estimate:
        """At one level, or at several along a new first axis."""
        if isinstance(p, Iterable):
            return Estimate.join([self.quantile(float(level), output=output) for level in p])
        return self.estimate(Quantile(p, output=output))

    def probability(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        where: Callable[[Array], Any] | None = None,
        output: OutputKey | None = None,
    ) -> ProbabilityEstimate:
        """The chance of lying `above` a value, `below` one, between, or `where` a test holds."""
        event = Probability(above=above, below=below, where=where, output=output)
        return self.estimate(event)  # type: ignore[return-value]

    @cached_property
    def nominal(self) -> Any:
        """The model at the inputs' means. For a plain function, reading it costs one more run."""
        response = self.response
        row = np.r_[response.inputs.nominal, np.zeros(response.model.noise_columns)][None]
        return self._shaped(response.model.decoder(response.model.components(row))[0, self._slice])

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
        return self._shaped((stated + bound**2) / np.maximum(whole + bound**2, 1e-300))

    def _each_output(self) -> Iterable[tuple[Array, Array]]:
        """Each output's values and weights."""
        whole = self.estimator.whole
        for sample in (whole.outputs(chunk).sample for chunk in whole.chunks(self._slice)):
            yield from zip(sample.values, np.broadcast_to(sample.weights, sample.values.shape))

    @cached_property
    def _densities(self) -> list[Density]:
        return [Density.of(values, weights) for values, weights in self._each_output()]

    def pdf(self, y: Any) -> Any:
        """The density at `y`. It is zero beyond the range of the samples."""
        return self._shaped(
            np.stack([density(np.asarray(unmasked(y))) for density in self._densities], axis=-1)
        )

    def cdf(self, y: Any) -> Any:
        """The probability of outputs at or below `y`. For its interval use `probability`."""
        shares = []
        for values, weights in self._each_output():
            order = np.argsort(values)
            steps = np.r_[0, np.cumsum(weights[order])]
            shares.append((steps / steps[-1])[np.searchsorted(values[order], y, side="right")])
        return self._shaped(np.stack([np.where(np.isnan(y), np.nan, s) for s in shares], axis=-1))

    def sample(self, n: int, *, random_state: Seed = None) -> Array:
        """`n` joint draws of all outputs, from the kept samples in which none of them failed."""
        rng, n, whole = generator(random_state), count("n", n), self.estimator.whole
        rows, decoder = whole.sample.components, whole.subsample.decoder
        good = np.flatnonzero(
            np.isfinite(rows[:, self._slice] if decoder.matrix is None else rows).all(1)
        )
        chosen = rows[rng.choice(good, n, replace=n > len(good))]
        return np.asarray(self._shaped(decoder(chosen, self._slice)))

    def distribution(self) -> Law:
        """The output's distribution, which can be an input of another study."""
        self._one("distribution()")
        return sample_law(*next(iter(self._each_output())))

    @cached_property
    def support(self) -> SupportCheck:
        """How far the inputs leave the runs, and how much of each statistic rests on that."""
        if (checked := self.estimator.support).by_input.empty:
            return checked
        shares = {one.names[0]: [one.extrapolated(s) for s in STANDARD] for one in self._shown()}
        return replace(checked, shares=pd.DataFrame(shares, [s.label for s in STANDARD]))

    def extrapolated(self, statistic: Statistic) -> Any:
        """The share of a statistic that rests on samples outside the support."""
        own, shares = self if statistic.output is None else self[statistic.output], []
        statistic = statistic.named(own.names)
        for chunk in self.estimator.chunks(statistic, own._slice):
            rows = self.estimator.choose(statistic, chunk)[0].subsample
            shares.append(rows.share(statistic, chunk, rows.coverage.outside))
        return shares[0][0] if statistic.joint else own._shaped(np.concatenate(shares))

    @cached_property
    def convergence(self) -> convergence.Convergence:
        """Each statistic against the number of samples, and what would narrow its interval."""
        shown = {one.names[0]: one._slice for one in self._shown()}
        history = convergence.history(self.estimator.whole, shown, STANDARD)
        table = self._verdicts()
        rates = [convergence.observed_rate(history[history.index == key]) for key in table.index]
        heavy = [each for each in self.warnings if each.kind == "heavy_tails"]
        names = [name for each in heavy for name in each.outputs]
        return convergence.Convergence(
            history.reset_index(), table.assign(rate=rates), names, heavy, self.glossary
        )

    def _verdicts(self) -> pd.DataFrame:
        return convergence.verdict_table(pd.concat([one.to_frame() for one in self._shown()]))

    @working("Input errors")
    def input_errors(self, statistics: Sequence[Statistic] = STANDARD) -> pd.DataFrame:
        """The standard error that each measured input gives by itself, a column for each.

        The rows are those of `to_frame`. Measuring the input with the largest helps most.
        """
        first, rows = self.estimator.plain(self.estimator.least), {}
        for one, statistic in self._figures(statistics):
            rows[", ".join(one.names), statistic.label] = first.input_errors(statistic, one._slice)
        return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=_LEVELS))

    def _figures(
        self, statistics: Sequence[Statistic]
    ) -> Iterable[tuple["PushForward", Statistic]]:
        """Output by output, each statistic that concerns it. A `where=` is one of them all."""
        for k, one in enumerate(self):
            for statistic in statistics:
                own = self if statistic.output is None else self[statistic.output]
                if statistic.joint and k == 0:
                    yield own, statistic.named(own.names)
                elif not statistic.joint and one.columns[0] in own.columns:
                    yield one, statistic.named(one.names)

    @working("Input errors")  # one clock for all the outputs
    def _measurement_notes(self) -> list[str]:
        if not (inputs := self.response.inputs).measured:
            return []
        shown = self._shown()
        found = Estimate.join([e for one in shown for e in one._compute(STANDARD)], np.concatenate)
        return measurement_notes(inputs, found, pd.concat([one.input_errors() for one in shown]))

    def to_frame(self, statistics: Sequence[Statistic] = STANDARD) -> pd.DataFrame:
        """A row per output and statistic: by default mean, std, and the 5, 50 and 95% quantiles."""
        if any(s.joint or s.output is not None for s in statistics):
            figures = list(self._figures(statistics))
            estimates = Estimate.join([one._compute([s])[0][0] for one, s in figures])
            rows = [(", ".join(one.names), s.label) for one, s in figures]
        else:
            estimates = Estimate.join(
                self._compute(statistics), lambda parts: np.stack(parts, axis=1)
            )
            rows = list(product(self.names, [s.label for s in statistics]))
        table = estimates.to_frame().set_index(pd.MultiIndex.from_tuples(rows, names=_LEVELS))
        measured = self.response.inputs.measured  # the column is then there for all outputs
        return table.assign(input_error=np.ravel(estimates.input_error)) if measured else table

    def notes(self) -> list[str]:
        """The sentences below the table of figures."""
        response, checked = self.response, self.estimator.support
        lines = [response.describe(self._slice), checked.describe()]
        if self.causes is not None:
            lines = [*self.causes.summary().notes, lines[0], checked.describe("these cases")]
        lines.append(convergence.verdict_text(self._verdicts()["narrowed_by"].to_numpy()))
        lines += self._measurement_notes()
        lines.append(noise_note(response, self._slice))
        if (response.additions.variance + response.additions.bound)[self._slice].any():
            lines += model_error_notes(self.model_error_share, conditional=self.causes is not None)
        else:
            lines.append(left_out(self.response.inputs.measured))
        return [line for line in lines if line]

    def summary(self) -> Summary:
        table, own = pd.concat([one.to_frame() for one in self._shown()]), self.estimator
        source = f"{'up to ' * (own.least < own.n)}{own.n:,} {own.method} samples"
        source = source if self.causes is None else f"{self.n_samples:,} such cases"
        title = f"Distribution of {self._subject()}{self.condition}, from {source}"
        return Summary(title, table.droplevel("output") if len(self) == 1 else table, self.notes())
