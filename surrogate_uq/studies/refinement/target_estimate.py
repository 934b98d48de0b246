"""A goal's estimate on a surrogate, and the rows that its error comes from."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...analysis.engine.estimator import Estimator, tail_size
from ...analysis.engine.importance import disagreement
from ...analysis.engine.outputs import output_column, selected
from ...analysis.engine.response import Response
from ...analysis.engine.statistics import ExpectedShortfall, Mean, Probability, Quantile, Statistic
from ...analysis.sweep.curve import StatisticCurve, swept_variable
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Z95, Estimate
from ...designs.space import Space
from ...sampling.weighted import Weighted
from .crossing import Crossing, Root
from .sites import Sites
from .targets import Goal

QUICK = 2**13
_MOST_SAMPLES = 2**22
_STUDENT = 2.13  # the 97.5% quantile of Student's t, for 16 replicates
_SAMPLING_SHARE = 0.25  # of the tolerance; more samples cost far less than more runs
# The search for unseen regions looks for those with a probability of 2 tolerances, in this range.
_MOST_UNSEEN = 0.02
_LEAST_UNSEEN = 1e-12
_NEGLIGIBLE = 1e-7  # the probability down to which it searches where no failure is found
_CAUTION = 0.5  # the most by which `cautious_beta` exceeds `max_beta`
_SMALL_SHARE = 0.3  # of the inputs' error: an error this small widens an interval by under 5%
_FAR_END = 8  # in tolerances: an end of a crossing's interval this far off gets runs of its own


@dataclass(frozen=True)
class TargetEstimate:
    """One goal on one surrogate.

    Attributes
    ----------
    X, contributions
        Rows, and how much of the interval's width is due to each.
    column
        The output that is furthest from its tolerance; None for a predicate on all of them.
    max_beta
        The reliability index -Φ⁻¹(p) of the least probable unseen region that would matter.
    centres
        The middle of each predicted failure region, in normal scores.
    crash_width
        The half-width that is due to inputs at which the simulator gives no output.
    empty
        Whether the surrogate never fails, and its draws hardly ever.
    margin
        For a probability, the surrogate's margin at rows: negative where it fails.
    tied
        Whether runs have one output exactly, at or near the threshold.
    compressed
        Whether the surrogate is of the output compressed about the threshold.
    root, section
        For a crossing: where it lies, and the estimate of its statistic with the input held there.
    """

    goal: Goal
    response: Response
    estimate: Estimate
    X: Array
    contributions: Array
    column: int | None
    max_beta: float
    diagnostics: list[Diagnostic]
    centres: list[Array] = field(default_factory=list)
    crash_width: Array | float = 0.0
    empty: bool = False
    margin: Callable[[Array], Array] | None = None
    tied: bool = False
    compressed: bool = False
    root: Root | None = None
    section: "TargetEstimate | None" = None

    def searched(self, sites: Sites) -> "tuple[TargetEstimate, Sites]":
        """The estimate and the runs that the search for unseen regions uses."""
        if not (self.section and self.root):
            return self, sites
        trace, value = self.root.trace, self.root.estimate.value
        own = trace.curve.variable  # under a swept parameter, its input still varies
        held = {} if own.parameter is not None else {own.column: (value, np.ptp(trace.values))}
        return self.section, sites.near(Space(trace.curve.held_at(value).inputs), held)

    @property
    def cautious_beta(self) -> float:
        """Where `max_beta` would lie if a probability proved to be at its interval's low end."""
        if self.margin is None or not self.estimate.value:
            return self.max_beta
        low = ndtr(-self.max_beta) * self.estimate.low / self.estimate.value
        return min(search_radius(low), self.max_beta + _CAUTION)

    @property
    def ratio(self) -> float:
        """The half-width in tolerances."""
        return float(self.goal.ratios(self.estimate).max())

    @property
    def sampling_ratio(self) -> float:
        return float(self.goal.ratios(self.estimate, _STUDENT * self.estimate.sampling_error).max())

    @property
    def crash_ratio(self) -> float:
        return float(self.goal.ratios(self.estimate, self.crash_width).max())

    @property
    def reducible_ratio(self) -> float:
        """The part of `ratio` that more runs can narrow."""
        estimate = self.estimate
        if self.root and self.root.obstacle:
            return 0.0
        half = np.maximum((estimate.high - estimate.low) / 2 - self.crash_width, 0)
        left = np.sqrt(np.maximum(half**2 - (_STUDENT * estimate.sampling_error) ** 2, 0))
        if not np.any(estimate.input_error):
            return float(self.goal.ratios(estimate, left).max())
        left = np.minimum(left, Z95 * estimate.surrogate_error)
        return float(self.attainable().goal.ratios(estimate, left).max())

    @property
    def input_ratio(self) -> float:
        """The part of `ratio` that only further measurements can narrow."""
        return float(self.goal.ratios(self.estimate, Z95 * self.estimate.input_error).max())

    def attainable(self) -> "TargetEstimate":
        """The estimate without the inputs' error e, and with the tolerance that runs can meet.

        With e as a half-width, that is max(√(tol² - e²), 0.3 e), or max(tol, 0.3 e) if e ≥ tol.
        """
        estimate, goal = self.estimate, self.goal
        if not np.any(estimate.input_error):
            return self
        asked, fixed = goal.tolerance(estimate), Z95 * np.asarray(estimate.input_error)
        left = np.where(fixed < asked, np.sqrt(abs(asked**2 - fixed**2)), asked)
        errors = estimate.sampling_error, estimate.surrogate_error
        half = np.hypot(_STUDENT * errors[0], Z95 * errors[1])
        return replace(
            self,
            goal=replace(goal, rtol=0.0, atol=np.maximum(left, _SMALL_SHARE * fixed)),
            estimate=Estimate(
                estimate.value, estimate.value - half, estimate.value + half, *errors
            ),
        )


@dataclass(frozen=True)
class TargetEstimator:
    """A model, and its `event` where it was fitted to a margin in place of the goal's output."""

    response: Response
    event: Probability | None = None

    def evaluate(self, goal: Goal, rng: np.random.Generator, n: int = QUICK) -> TargetEstimate:
        response = self.response.reseeded(rng)
        if goal.crossing:
            return self._crossing(response, goal, goal.crossing, rng, n)
        if isinstance(goal.statistic, Probability):
            target = self._probability(response, goal, n)
            return replace(target, compressed=self.event is not None)
        whole = self._statistic(response, goal, n)
        if not response.crash_chance(whole.X).any():
            return whole
        response = copy(response)
        response.crashes = False
        clear = self._statistic(response, goal, n)
        reachable = _shares(clear.contributions) @ (response.crash_chance(clear.X) <= 0.5)
        full, least = ((r.estimate.high - r.estimate.low) / 2 for r in (whole, clear))
        crash_width = np.fmax(full - reachable * least, 0)
        return replace(clear, estimate=whole.estimate, crash_width=crash_width)

    def evaluate_precisely(self, goal: Goal, rng: np.random.Generator) -> TargetEstimate:
        """With enough samples for a sampling error of at most a quarter of the tolerance."""
        n = 2**16
        while True:
            target = self.evaluate(goal, rng, n)
            excess = target.attainable().sampling_ratio / (
                _SAMPLING_SHARE * max(target.reducible_ratio, 1)
            )
            if target.empty:  # the bound on a probability of 0 falls as 1 / n
                excess = np.sqrt(target.ratio)
            if not 1 < excess < np.inf or n >= _MOST_SAMPLES // len(self.response.names):
                return target
            n = min(n * 2 ** int(np.ceil(2 * np.log2(excess))), 16 * n, _MOST_SAMPLES)

    def _crossing(
        self, response: Response, goal: Goal, crossing: Crossing, rng: np.random.Generator, n: int
    ) -> TargetEstimate:
        """The interval comes from the curve, and the rows from the statistic at the crossing."""
        if not isinstance(goal.statistic, Probability):
            output_column(response.names, goal.output, goal.label)
        statistic, columns = self._selected(goal)
        variable = swept_variable(response.inputs, crossing.over, "Crossing")
        size = tail_size(statistic, n if n <= QUICK else n // 4)
        curve = StatisticCurve(response, statistic, variable, columns, size)
        root = Root.of(curve, crossing.level, *((3, 0.5) if n <= QUICK else (9, 0.1)))
        estimate = root.estimate
        tolerance = float(goal.tolerance(estimate))
        inner = Goal(goal.statistic, goal.output, 0.0, root.change(tolerance))

        def evaluate_at(value: float) -> TargetEstimate:
            return replace(self, response=curve.held_at(value)).evaluate(inner, rng)

        section = evaluate_at(estimate.value)
        # A distant end of the interval depends on the surrogate's error there, not at the crossing.
        ends = root.clipped([estimate.low, estimate.high])
        distant = ends[abs(ends - estimate.value) > _FAR_END * tolerance]
        parts = [section, *map(evaluate_at, distant)]
        half = np.ptp([section.estimate.low, section.estimate.high]) / 2
        return replace(
            section,
            goal=goal,
            response=response,
            estimate=estimate,
            X=np.vstack([part.X for part in parts]),
            contributions=np.concatenate(
                [_shares(part.contributions) * (2 if part is section else 1) for part in parts]
            ),
            diagnostics=[*section.diagnostics, *root.diagnostics],
            crash_width=section.crash_width / (half or np.inf) * np.ptp(ends) / 2,
            empty=False,
            root=root,
            section=section,
        )

    def _selected(self, goal: Goal) -> tuple[Any, slice]:
        if self.event is not None:
            return selected(self.response.names, self.event)
        return selected(self.response.names, goal.statistic, goal.output)

    def _probability(self, response: Response, goal: Goal, n: int) -> TargetEstimate:
        event, columns = self._selected(goal)
        estimator = Estimator(response, n, n, size=2048 if n <= QUICK else 4096)
        found = estimator.importance(sampler := estimator.event_sampler(event, columns), n)
        terms, rows, failures = found.terms(event, columns), found.subsample, sampler.found.failures
        estimate, far = terms.estimate()[0], rows.is_extrapolated(event, columns)
        X, weights = rows.X, rows.weights * (rows.coverage.crashing <= 0.5)
        contributions = _shares(weights * disagreement(rows, event, columns, far))
        contributions += 0.02 * _shares(weights * event.holds(rows.read(event, columns).values[0]))
        if failures is None:  # use the rows of least margin from each level of subset simulation
            levels = sampler.found.descent.levels
            deep = np.vstack([level[-64:] for level in levels[2:10] or levels]).clip(-7, 7)
            X = np.vstack([X, response.from_normal(deep)])
            contributions = np.r_[contributions, np.full(len(deep), 1 / len(deep))]
        centres = []
        if failures is not None and estimate.value < 0.5:
            pairs = zip(failures.parts, failures.shares)
            centres = [part.mean for part, share in pairs if share > 0.06]
        hidden = max(2 * float(goal.tolerance(estimate)), 0 if estimate.value else _NEGLIGIBLE)
        return TargetEstimate(
            goal,
            response,
            estimate,
            X,
            contributions,
            None if event.joint and goal.output is None else columns.start,
            search_radius(hidden),
            estimate.warnings,
            centres,
            found.unknown(event, columns, found.read(event, columns), terms.value).sum() / 2,
            failures is None and np.quantile(terms.deviations, 0.975) < _NEGLIGIBLE,  # type: ignore[arg-type]
            sampler.state.at,
            _tied(response, event, columns),
        )

    def _statistic(self, response: Response, goal: Goal, n: int) -> TargetEstimate:
        statistic, columns = self._selected(goal)
        n = min(tail_size(statistic, n), 4 * _MOST_SAMPLES)
        estimator = Estimator(response, n, n, searching=False, focus=columns)
        (estimate,) = estimator.estimates([statistic], columns)
        column = columns.start + int(goal.ratios(estimate).argmax())
        if response.single or goal.output is not None:
            estimate = estimate[0]
        rows, one = estimator.whole.subsample, slice(column, column + 1)
        errors = rows.errors(rows.is_extrapolated(statistic, one))
        drawn = rows.decoder(rows.components, one, errors)[..., 0]
        contributions = rows.weights * _influence(statistic, rows.read(statistic, one), drawn)
        contributions = contributions if contributions.any() else rows.weights
        max_beta = search_radius(0.3 * statistic.tail_probability)
        return TargetEstimate(
            goal, response, estimate, rows.X, contributions, column, max_beta, estimate.warnings
        )


def _tied(response: Response, event: Probability, columns: slice) -> bool:
    if (masses := response.decoder.masses) is None or event.joint:
        return False
    gaps = abs(np.subtract.outer(event.bounds, masses.values[:, columns]))
    return bool((gaps <= masses.bands[:, columns]).any())


def _influence(statistic: Statistic, sample: Weighted, drawn: Array) -> Array:
    """How far the draws' values `(draws, rows)` at each row can move the statistic."""
    own, value = sample.values[0], statistic.value(sample)
    errors = abs(drawn - own).mean(0)
    if isinstance(statistic, Quantile):
        crossing = ((drawn > value) != (own > value)).mean(0)
        near = statistic.reliance(sample)[0] * errors
        return np.asarray(sum(x / (sample.average(x)[0] or 1.0) for x in (crossing, near)))
    if isinstance(statistic, ExpectedShortfall):  # only what lies beyond the quantile moves it
        cut = sample.quantile(statistic.p)
        beyond = np.fmax if statistic.tail == "upper" else np.fmin
        return np.asarray(abs(beyond(drawn, cut) - beyond(own, cut)).mean(0))
    influence = statistic.influence(sample, value)
    if influence is None or isinstance(statistic, Mean):
        return np.asarray(errors)
    moved = statistic.influence(Weighted.of(drawn, sample.weights[0]), value.repeat(len(drawn)))
    return np.asarray(np.nan_to_num(abs(moved - influence).mean(0)))


def _shares(weights: Array) -> Array:
    return np.asarray(weights / (weights.sum() or 1.0))


def search_radius(probability: float) -> float:
    """The `max_beta` for unseen regions of this probability."""
    return float(-ndtri(np.clip(probability, _LEAST_UNSEEN, _MOST_UNSEEN)))
