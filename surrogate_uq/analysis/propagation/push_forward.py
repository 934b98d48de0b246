"""The distribution of a model's outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ...core.alarms import Alarms, sound
from ...core.arrays import Array, Seed, count, generator, unmasked
from ...core.estimate import Estimate
from ...core.parallel import serial_blas
from ...core.progress import working
from ...core.result import Result, Summary, draws_on_axes, left_out
from ...inputs.joint import Inputs
from ...inputs.law import Law
from ...inputs.tabulated import Atoms, Tabulated
from ...sampling.density import Density
from ...sampling.stream import REPLICATES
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
from ..engine.tails import may_not_exist, tail_alarms, unsettled
from ..reliability.causes import Causes, in_words
from ..reliability.limit_state import LimitState
from . import conditional, convergence, figures
from .additions import Additions
from .evidence import Evidence
from .notes import model_error_notes, noise_note
from .screening import sample_alarms, screen, unbounded
from .stages import Stages

STANDARD = (Mean(), Std(), Quantile(0.05), Quantile(0.5), Quantile(0.95))


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityEstimate(Estimate):
    """An `Estimate` that also says how many of the `runs` themselves were in the set."""

    runs_passed: int | None = None
    runs: int | None = None

    def __str__(self) -> str:
        seen = "" if self.runs is None else f"; {self.runs_passed} of the {self.runs} runs passed"
        return super().__str__() + seen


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
    stages: Stages
    additions: Additions
    checked: SupportCheck
    tails: Array
    failed: Array
    n_samples: int
    method: str
    alarms: Alarms
    warnings: list[str]
    columns: range
    single: bool
    seed: int
    causes: Causes | None = None
    _estimates: dict[tuple[Statistic, range], Estimate] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The outputs."""
        return self.response.names[self._slice]

    @property
    def evidence(self) -> Evidence:
        """The whole sample, and the surrogate's draws on it."""
        return self.stages.whole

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
        output: str | int | None = None,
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
        if self.additions.bound.any():
            raise ValueError(
                "With an Interval as model_error, it is not known which samples lie in the event. "
                "State the error as a distribution."
            )
        event = Probability(above=above, below=below, where=where)
        about = self if output is None else self[output]
        if where is None and len(about) > 1:
            raise ValueError(f"A threshold needs one output, as in output={self.names[0]!r}.")
        n = min(self.n_samples, conditional.SAMPLES)
        n = max(n, REPLICATES) if n_samples is None else count("n_samples", n_samples, 128)
        if n > conditional.MOST_SAMPLES:
            raise ValueError(f"n_samples is limited to {conditional.MOST_SAMPLES:,}, got {n:,}.")
        column = about.columns[0] if len(about) == 1 else None
        state = LimitState(self.response, event, column, np.random.default_rng(self.seed))
        may_grow = n_samples is None and n >= conditional.PILOT
        found = conditional.condition(state, self.additions, self.checked, n, may_grow)
        failed, tails = screen(found.evidence, self.response.names)
        failed = np.maximum(failed, self.failed)
        own = [*found.alarms, *found.evidence.probe.alarms(), *self.additions.alarms()]
        alarms = partial(sample_alarms, found.estimator, own, failed, tails)
        warnings, chance = sound(alarms(self._slice)), found.chance or about._probability(event)
        return replace(
            self,
            stages=Stages(found.evidence),
            checked=found.support,
            tails=tails,
            failed=failed,
            n_samples=len(found.X),
            alarms=alarms,
            warnings=warnings,
            causes=Causes(self.response, in_words(state), chance, found.X, warnings),
            _estimates={},
        )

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

    @serial_blas()
    def _compute(self, statistics: Sequence[Statistic]) -> list[Estimate]:
        """Arrays over the outputs. Each chunk of outputs is sorted once for all statistics."""
        missing = [s for s in dict.fromkeys(statistics) if (s, self.columns) not in self._estimates]
        chunks = self.stages.first.chunks(self.columns) if missing else ()
        found = [self.stages.estimates(missing, chunk) for chunk in chunks]
        for statistic, parts in zip(missing, zip(*found)):
            estimate = Estimate.join(list(parts), np.concatenate)
            endless = may_not_exist(self.tails[self._slice], statistic.moment)
            self._estimates[statistic, self.columns] = unbounded(estimate, endless, statistic)
        return [self._estimates[statistic, self.columns] for statistic in statistics]

    def estimate(self, statistic: Statistic | Callable[[Array], float]) -> Estimate:
        """Any statistic: `Mean()`, `Quantile(p)` and the like, or a function of a 1-D sample."""
        statistic = as_statistic(statistic)
        if isinstance(statistic, Probability):
            return self._probability(statistic)
        estimate = self._compute([statistic])[0]
        return estimate[0] if self.single else estimate

    def mean(self) -> Estimate:
        return self.estimate(Mean())

    def std(self) -> Estimate:
        return self.estimate(Std())

    def variance(self) -> Estimate:
        return self.estimate(Variance())

    def skewness(self) -> Estimate:
        return self.estimate(Skewness())

    def kurtosis(self) -> Estimate:
        """The excess kurtosis."""
        return self.estimate(Kurtosis())

    def median(self) -> Estimate:
        return self.estimate(Quantile(0.5))

    def mode(self) -> Estimate:
        return self.estimate(Mode())

    def quantile(self, p: float | Iterable[float]) -> Estimate:
        """At one level, or at several along a new first axis."""
        if isinstance(p, Iterable):
            return Estimate.join([self.quantile(float(level)) for level in p])
        return self.estimate(Quantile(p))

    def probability(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        where: Callable[[Array], Any] | None = None,
    ) -> ProbabilityEstimate:
        """The chance of lying `above` a value, `below` one, between, or `where` a test holds."""
        return self._probability(Probability(above=above, below=below, where=where))

    def _probability(self, statistic: Probability) -> ProbabilityEstimate:
        if statistic.where is None:
            self._one("A threshold")
            found = self._compute([statistic])[0][0]
        else:
            found = self.stages.estimates([statistic], self._slice)[0][0]
        passed = total = None
        if self.response.surrogate is not None and self.causes is None:
            marks = statistic.marks(self.response.surrogate.validation_.actual[:, self._slice])
            passed, total = int(marks.sum()), len(marks)
        return ProbabilityEstimate(**vars(found), runs_passed=passed, runs=total)

    @cached_property
    def nominal(self) -> Any:
        """The model at the inputs' means. For a plain function, reading it costs one more run."""
        return self._shaped(self.response(self.response.inputs.nominal[None])[0, self._slice])

    @property
    def failed_fraction(self) -> float:
        """The share of samples without an output, or of inputs where runs are expected to fail."""
        region = self.response.surrogate and self.response.surrogate.failures_
        background = region.background if region else 0.0
        learned = background + (1 - background) * self.checked.fraction_failing
        return max(float(self.failed[self._slice].max()), learned)

    @property
    def model_error_share(self) -> Any:
        """The share of the variance that is `model_error` (an Interval's half-width squared)."""
        variance, bound = self._compute([Variance()])[0].value, self.additions.bound[self._slice]
        return self._shaped(
            (self.additions.variance[self._slice] + bound**2)
            / np.maximum(variance + bound**2, 1e-300)
        )

    def _each_output(self) -> Iterable[tuple[Array, Array, Array, Array]]:
        """Each output's values and weights, then its sorted values and their levels."""
        for chunk in self.evidence.chunks(self.columns):
            sample = self.evidence.sample(chunk).sample
            yield from zip(
                sample.values, np.broadcast_to(sample.weights, sample.values.shape), *sample.ordered
            )

    @cached_property
    def _densities(self) -> list[Density]:
        return [Density.of(values, weights) for values, weights, _, _ in self._each_output()]

    def pdf(self, y: Any) -> Any:
        """The density at `y`. It is zero beyond the range of the samples."""
        return self._shaped(
            np.stack([density(np.asarray(unmasked(y))) for density in self._densities], axis=-1)
        )

    def cdf(self, y: Any) -> Any:
        """The probability of outputs at or below `y`. For its interval use `probability`."""
        shares = []
        for values, weights, _, _ in self._each_output():
            order = np.argsort(values)
            steps = np.r_[0, np.cumsum(weights[order])]
            shares.append((steps / steps[-1])[np.searchsorted(values[order], y, side="right")])
        return self._shaped(np.stack([np.where(np.isnan(y), np.nan, s) for s in shares], axis=-1))

    def sample(self, n: int, *, random_state: Seed = None) -> Array:
        """`n` joint draws of all outputs, from the kept samples in which none of them failed."""
        rng, joint, decoder = (
            generator(random_state),
            self.evidence.part.joint,
            self.evidence.decoder,
        )
        n, good = (
            count("n", n),
            np.flatnonzero(
                np.isfinite(joint if decoder.matrix is not None else joint[:, self._slice]).all(1)
            ),
        )
        return np.asarray(
            self._shaped(decoder(joint[rng.choice(good, n, replace=n > len(good))], self._slice))
        )

    def distribution(self) -> Law:
        """The output's law, which can be an input of another study."""
        self._one("distribution()")
        ((values, weights, ordered, levels),) = self._each_output()
        distinct, index = np.unique(values, return_inverse=True)
        if len(distinct) <= min(len(values) / 10, 1000):
            return Atoms(distinct, np.bincount(index, weights))
        grid = np.r_[0, ndtr(np.linspace(-5, 5, 2001)), 1]
        return Tabulated(np.asarray(np.interp(grid, levels, ordered)), grid)

    @cached_property
    def support(self) -> SupportCheck:
        """How far the inputs leave the runs, and how much of each statistic rests on that."""
        if self.checked.by_input.empty:
            return self.checked
        shares = {one.names[0]: [one.extrapolated(s) for s in STANDARD] for one in self._shown()}
        return replace(self.checked, shares=pd.DataFrame(shares, [s.label for s in STANDARD]))

    def extrapolated(self, statistic: Statistic) -> Any:
        """The share of a statistic that rests on samples outside the support."""
        if getattr(statistic, "where", None) is not None:
            raise ValueError("extrapolated needs a probability with above= or below=.")
        rests = (
            self.evidence if isinstance(statistic, Probability) else self.stages.start(statistic)
        )
        shares = [rests.extrapolated(statistic, chunk) for chunk in rests.chunks(self.columns)]
        return self._shaped(np.concatenate(shares))

    @cached_property
    def convergence(self) -> convergence.Convergence:
        """Each statistic against the number of samples, and what would narrow its interval."""
        shown, whole = self._shown(), len(self.evidence.part.joint)
        shares = [2.0**-k for k in range(10, -1, -1) if whole >> k >= 64 or not k]
        stages = [self.evidence.prefix(share) for share in shares]
        if whole < self.n_samples:
            stages.append(self.evidence.sampled_only())
        frames = [
            replace(one, stages=Stages(stage), _estimates={})
            .to_frame()
            .assign(samples=int(stage.part.weights.sum()))
            for stage in stages
            for one in shown
        ]
        history = pd.concat(frames).drop(columns="surrogate_error")
        table = self._verdicts()
        rates = [convergence.observed_rate(history[history.index == key]) for key in table.index]
        tails = self.tails[self._slice]
        heavy = [name for name, flag in zip(self.names, unsettled(tails, 2)) if flag]
        alarms = [str(alarm) for alarm in tail_alarms(self.names, tails)]
        return convergence.Convergence(
            history.reset_index(), table.assign(rate=rates), heavy, alarms, self.glossary
        )

    def _verdicts(self) -> pd.DataFrame:
        return convergence.verdict_table(pd.concat([one.to_frame() for one in self._shown()]))

    @working("Input errors")
    def input_errors(self, statistics: Sequence[Statistic] = STANDARD) -> pd.DataFrame:
        """The standard error that each measured input gives by itself, a column for each.

        The rows are those of `to_frame`. Measuring the input with the largest helps most.
        """
        probe = self.stages.first.probe
        rows = [probe.input_errors(s, range(j, j + 1)) for j in self.columns for s in statistics]
        return pd.DataFrame(
            [{name: error.item() for name, error in row.items()} for row in rows],
            self._index(statistics),
        )

    def _index(self, statistics: Sequence[Statistic]) -> pd.MultiIndex:
        return pd.MultiIndex.from_product(
            [self.names, [s.label for s in statistics]], names=["output", "statistic"]
        )

    @working("Input errors")  # one clock for all the outputs
    def _measurement_notes(self) -> list[str]:
        if not (inputs := self.response.inputs).measured:
            return []
        shown = self._shown()
        found = Estimate.join([e for one in shown for e in one._compute(STANDARD)], np.concatenate)
        return measurement_notes(inputs, found, pd.concat([one.input_errors() for one in shown]))

    def to_frame(self, statistics: Sequence[Statistic] = STANDARD) -> pd.DataFrame:
        """A row per output and statistic: by default mean, std, and the 5, 50 and 95% quantiles."""
        plain = [s for s in statistics if getattr(s, "where", None) is None]
        known = dict(zip(plain, self._compute(plain)))
        found = [
            known.get(s) or Estimate.join([one.estimate(s) for one in self]) for s in statistics
        ]
        estimates = Estimate.join(found, lambda parts: np.stack(parts, axis=1))
        table = estimates.to_frame().set_index(self._index(statistics))
        measured = self.response.inputs.measured  # the column is then there for all outputs
        return table.assign(input_error=np.ravel(estimates.input_error)) if measured else table

    def notes(self) -> list[str]:
        """The sentences below the table of figures."""
        noise, added = self.additions.noise[self._slice], self.additions
        lines = [self.response.describe(self._slice), self.checked.describe()]
        if self.causes is not None:
            lines = [*self.causes.summary().notes, lines[0], self.checked.describe("these cases")]
        lines.append(convergence.verdict_text(self._verdicts()["narrowed_by"].to_numpy()))
        lines += self._measurement_notes()
        if self.response.surrogate is not None:
            lines.append(noise_note(self.response, self._slice, noise, added.noisy))
        if (added.variance + added.bound)[self._slice].any():
            lines += model_error_notes(self.model_error_share, conditional=self.causes is not None)
        else:
            lines.append(left_out(self.response.inputs.measured))
        return [line for line in lines if line]

    def summary(self) -> Summary:
        table = pd.concat([one.to_frame() for one in self._shown()])
        source = f"{'up to ' * bool(self.stages.doublings)}{self.n_samples:,} {self.method} samples"
        source = source if self.causes is None else f"{self.n_samples:,} such cases"
        title = f"Distribution of {self._subject()}{self.condition}, from {source}"
        return Summary(title, table.droplevel("output") if len(self) == 1 else table, self.notes())
