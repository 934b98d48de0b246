"""The best safe design as a target: runs at the designs that the surrogate's draws would choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...analysis.engine.outputs import one_figure
from ...analysis.engine.response import Response
from ...analysis.engine.statistics import Statistic
from ...analysis.optimization.optimize import best_of
from ...analysis.optimization.problem import DesignSpace, Problem
from ...analysis.optimization.result import OptimalDesign
from ...analysis.optimization.search import Search, Solution
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Z95, Estimate
from ...core.figure import Figure
from ...core.parallel import serial_blas
from ...core.warnings import PoorSurrogateWarning
from ...inputs.joint import Inputs
from ...surrogates.support import CHECKED_POINTS
from .acquisition import ErrorRows, narrowing_runs
from .exploration.at_design import runs_at_design
from .protocol import Assessment, Conclusion, Stage, Target
from .sites import Sites
from .stopping import CRASHES, STEADY, early
from .study import whole_batches

_ELSEWHERE = 0.1  # the share of the draws from which a better design far away counts
_SMALL_SHARE = 0.1  # of a variance: an error with less widens an interval by 5%
_MOST_DRAWS = 4  # whose best designs get the runs of one batch


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimum(Problem, Target):
    """A target of `refine` and `suggest`: the best design that meets its requirements.

    It is met when the design is safe, its objective is settled to `rtol`, by default 1%, and runs
    have ruled out other ways for it to fail. The result of `refine` then has `optimum`, which is
    what `optimize` gives on the last surrogate.

    Parameters
    ----------
    over, minimize, maximize, subject_to, choices, confidence
        As in `optimize`.

    Examples
    --------
    >>> from surrogate_uq import Interval, Probability, normal, refine
    >>> inputs = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
    >>> target = Optimum(
    ...     over=["capacity"],
    ...     minimize=lambda design: design["capacity"],
    ...     subject_to=[Probability(below=0) <= 1e-3],
    ... )
    >>> result = refine(lambda X: X[:, 0] - X[:, 1], inputs, target=target, random_state=0)
    >>> round(result.optimum.design["capacity"], 1)
    16.2
    """

    answer = "optimum"

    def check(self, inputs: Inputs, outputs: Sequence[str]) -> None:
        space = DesignSpace(inputs, self)
        quantities = [self.objective, *(each.quantity for each in self.subject_to)]
        if not any(isinstance(each, Statistic) for each in quantities):
            raise ValueError("This Optimum has no statistic of the outputs, so it needs no runs.")
        for each in quantities:
            if not isinstance(each, Statistic):
                space.value_of(each, space.from_unit(np.full(len(self.over), 0.5)))
            elif outputs:
                one_figure(outputs, each)

    @serial_blas()
    def assess(self, stage: Stage) -> Assessment:
        own = _Optima(Search(Response(stage.model, stage.inputs, stage.seed), self), stage)
        ratio, converged, obstacle = own.ratio, False, ""
        if ratio <= 1 and not len(own.exploration) and own.steady():
            ratio = max(ratio, own.checked_ratio)
            converged = ratio <= 1 and own.result.feasible
            if ratio <= 1 and not converged:
                obstacle = "no design is safe, however small the surrogate's error"
        elif not early(stage) and own.infeasible:
            obstacle = "no design meets the requirements"
        if own.crashing and not early(stage) and not own.result.feasible:
            obstacle = CRASHES
        elif not (converged or early(stage)) and own.held_by_crashes:
            obstacle = "the simulator gives no output at the designs that may be better"

        def result() -> OptimalDesign:
            # Most runs lie where they decide the design, so Q² reflects only the few far from it.
            return own.result.without(PoorSurrogateWarning) if converged else own.result

        figures, tolerances = [own.figure], [own.tolerance]
        return Assessment(figures, tolerances, ratio, converged, own.next_runs, result, obstacle)

    def conclude(self, found: Assessment) -> Conclusion:
        """The steps follow the search's small sample. The outcome is that of the engine's."""
        (figure,), design = found.figures, found.result()
        if design.feasible:
            figure = replace(figure, estimate=design._best_possible(figure.estimate))
        return super().conclude(replace(found, figures=[figure]))

    def unconfirmed(self, answer: Any, reasons: Sequence[Diagnostic]) -> Any:
        """No interval allows for a way to fail that the runs have yet to rule out."""
        first, *others = (figure.flagged(reasons).estimate for figure in answer.figures())
        warnings = [*reasons, *answer.warnings]
        return replace(answer, objective=first, requirements=others, warnings=warnings)


@dataclass(frozen=True, eq=False)
class _Optima:
    """The optima of one fit: by its best estimates, with a margin for its error, and by draws."""

    search: Search
    stage: Stage

    @cached_property
    def best(self) -> Solution:
        search = self.search
        return min(search.settled(each, None, 2) for each in search.optima[:2])

    def _from_best(self, **changes: Any) -> Solution:
        own = replace(self.best.approximation, **changes)
        return self.search.improved(own, self.best.point, self.best.offsets)

    @cached_property
    def safe(self) -> Solution:
        return self._from_best(confidence=(1 + (self.search.problem.confidence or 0.95)) / 2)

    @cached_property
    def _scanned(self) -> tuple[Array, Array]:
        """For each draw, the best scanned design that it finds feasible, and its objective.

        The scan's small sample understates a skewed tail. What it gains on the best design without
        any draw is that error, which no run would reduce, so it is taken off.
        """
        search = self.search
        moved = search.plain.with_subsample(self.best.point, 2).deviations(search.scanned)
        moved = np.concatenate([np.zeros_like(moved[:1]), moved])
        drawn = np.nan_to_num(search.excesses + moved, nan=np.inf, posinf=np.inf)
        if search.response.may_crash:  # no run can tell whether such a design is better
            X = np.vstack([*map(search.plain.rows, search.scanned)])
            chances = search.response.crash_chance(X).reshape(len(search.scanned), -1).mean(1)
            drawn[:, chances > 0.5] = np.inf
        undrawn, *others = np.where((drawn[..., 1:] <= 0).all(2), drawn[..., 0], np.inf)
        objective = np.array(others) + np.fmax(self.best.excess[0] - undrawn.min(), 0)
        return search.scanned[objective.argmin(1)], objective.min(1)

    @property
    def margin(self) -> float:
        """What the surrogate's error costs the objective near the best design."""
        feasible = not (self.safe.violation or self.best.violation)
        return float(abs(self.safe.excess[0] - self.best.excess[0])) if feasible else np.inf

    @cached_property
    def estimate(self) -> Estimate:
        """Of the best objective that the simulator allows, here or at a design far from here."""
        best, margin = self.best.excess[0], self.margin
        elsewhere = np.quantile(self._scanned[1], _ELSEWHERE, method="lower")
        objective = self.best.approximation.criteria[0]
        low, high = sorted(
            map(objective.objective_at, [min(best - margin, elsewhere), best + margin])
        )
        return Estimate(self.best.objective, low, high, 0.0, (high - low) / 2 / Z95)

    @property
    def figure(self) -> Figure:
        objective = self.best.approximation.criteria[0]
        return objective.figure(self.search.response.names, self.estimate, f"best {objective.name}")

    @property
    def tolerance(self) -> float:
        return float(max(self.stage.atol, self.stage.rtol * abs(self.best.objective)))

    def _tolerances(self, distance: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.divide(abs(distance), self.tolerance)) if distance else 0.0

    @property
    def ratio(self) -> float:
        return self._tolerances((self.estimate.high - self.estimate.low) / 2)

    @cached_property
    @serial_blas()
    def result(self) -> OptimalDesign:
        optima = self.search.optima
        return best_of(self.search, self.search.distinct([self.best, *optima], len(optima)))

    @property
    def checked_ratio(self) -> float:
        """What the surrogate's error costs the design that the engine passes."""
        found = self.result
        share = found.margin_shares.get("surrogate_error", 0.0)
        if not found.feasible:
            return np.inf if share > _SMALL_SHARE else 0.0
        return self._tolerances(found.margin_cost * share**0.5)

    @property
    def crashing(self) -> bool:
        """Whether the chance of a crash at the safe design exceeds a requirement's limit."""
        chance = self._crash_chance(self.safe.point)
        return any(each.event and chance > each.tail for each in self.search.plain.criteria[1:])

    def _crash_chance(self, point: Array) -> float:
        if not self.search.response.may_crash:
            return 0.0
        response = self.search.response.under(self.search.space.inputs_at(point))
        return float(
            response.coverage(response.points(CHECKED_POINTS), tails=False).crashing.mean()
        )

    @property
    def held_by_crashes(self) -> bool:
        """Whether the best design crashes, and so does one that gains a tolerance on the safe one.

        No run can then close the gap between the two. The engine must pass a design as good.
        """
        best, safe, free = self.best, self.safe, self.search.space.free
        gap = self._tolerances(safe.objective - best.objective)
        if not gap > 1 or self._crash_chance(best.point) <= 0.5:
            return False
        point = safe.point.copy()
        point[free] += (best.point - point)[free] / gap
        return (
            self._crash_chance(point) > 0.5
            and self._tolerances(self.result.objective.value - safe.objective) <= STEADY
        )

    @property
    def infeasible(self) -> bool:
        """Whether no draw allows a design, now and without the latest runs."""
        if not self.best.violation or np.isfinite(self._scanned[1]).any():
            return False
        return bool(self._from_best(confidence=1e-3).violation) and self.steady()

    def steady(self) -> bool:
        """Whether a fit without the latest runs has about the same optimum."""
        if (stage := self.stage).earlier is None:
            return False
        then = self._from_best(response=Response(stage.earlier.model, stage.inputs, stage.seed))
        if self.best.violation or then.violation:
            return abs(then.violation - self.best.violation) < self.best.violation / 2
        return self._tolerances(then.objective - self.best.objective) <= STEADY

    @cached_property
    def exploration(self) -> Array:
        """Once the design is settled, the runs that search for unseen ways to fail."""
        if not self.ratio <= 1:
            return self.stage.sites.X[:0]
        return runs_at_design(self.search, self.safe, self.stage.sites)

    @serial_blas()
    def next_runs(self, n: int) -> Array:
        """The `exploration` comes first, and may take more than `n`."""
        first = self.exploration
        if not (more := whole_batches(max(n, len(first)), self.stage.batch) - len(first)):
            return first
        return np.vstack([first, self._narrowing(more, self.stage.sites.adding(first))])

    def _narrowing(self, n: int, sites: Sites) -> Array:
        """At the designs that matter, the rows that decide each statistic."""
        search, own, rng = self.search, self.best.approximation, self.search.response.rng(14)
        points = self._designs(min(n + 1, _MOST_DRAWS), rng)
        X, shares = np.vstack([own.rows(x) for x in points]), self._error_shares(np.array(points))
        derivatives = abs(np.array([own.derivatives(x) for x in points])) + 1e-9 * own.weights
        contributions = derivatives / derivatives.sum(2, keepdims=True) * shares[..., None]
        sources = [
            ErrorRows(
                search.response,
                X,
                contributions[:, k].ravel(),
                None if each.quantity.joint else each.columns.start,
                10 * shares[:, k].mean() ** 0.5,  # so that its candidates are in proportion
            )
            for k, each in enumerate(own.criteria)
            if each.statistical
        ]
        return narrowing_runs(sources, sites, n, rng)

    def _designs(self, draws: int, rng: np.random.Generator) -> list[Array]:
        """Those far away, while they set the interval. Else the best, the safe, and the draws'."""
        best, (far, objectives) = self.best, self._scanned
        better = objectives < best.excess[0] - self.margin
        if better.mean() > _ELSEWHERE:
            return list(far[better][:draws])
        points = [best.point, self.safe.point]
        for point, objective in zip(far[:draws], objectives):
            start = point if objective < best.excess[0] else best.point
            drawn = best.approximation.of_one_draw(rng)
            points.append(self.search.improved(drawn, start, best.offsets).point)
        return points

    def _error_shares(self, points: Array) -> Array:
        """`(points, criteria)`: each one's error in scales, less for a requirement with slack."""
        own = self.best.approximation
        error = np.sqrt((own.deviations(points) ** 2).mean(0)) / self.search.scales + 1e-12
        slack = np.maximum(-self.search.scaled(own.excesses(points)[0]), 0)
        slack[:, 0] = 0
        shares = error * (np.exp(-((slack / (2 * error)) ** 2) / 2) + 1e-6)
        shares *= [each.statistical for each in own.criteria]
        return np.asarray(shares / shares.sum(1, keepdims=True))
