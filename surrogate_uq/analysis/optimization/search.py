"""Local optima of the approximate problem, from scipy's optimisers and several starts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...inputs.categorical import Categorical
from ...sampling.stream import Stream
from ..engine.response import Response
from .approximation import Approximation
from .criteria import Criterion
from .problem import DesignSpace, Problem
from .solver import FEASIBLE, LocalSolver

_APART = 0.15  # of a variable's range: designs that are nearer share a start, or an optimum
NEAR = 0.05  # of a variable's range: designs that are nearer share an importance sample
_STEP = 1e-4  # of a variable's range, for a finite difference
BINDING = 3e-3  # of its scale: a requirement with less slack binds
_UNDEFINED = 1e3  # in scales: the excess where the model gives nothing
_RESTARTS, _BISECTIONS = 20, 10
_ENUMERATED = 32  # combinations of choices that are all tried; with more, only the neighbours


@dataclass(frozen=True)
class Effort:
    """The designs `scanned` and their `scan_rows`, the `starts` from among them, the `rows` of an
    adapted sample, and the local solver's `accuracy` in scales and its `iterations`.

    A gain in the objective that is `negligible`, in scales, is not worth another check of a design.
    """

    scanned: int = 256
    scan_rows: int = 128
    starts: int = 8
    rows: int = 512
    accuracy: float = 1e-5
    iterations: int = 25
    negligible: float = 2e-3


# A surrogate takes longer to call than a formula, and its own error hides any finer detail.
_ON_SURROGATE = Effort(128, 64, 4, 192, 2e-4, 15, 2e-2)


@dataclass(frozen=True, eq=False)
class Solution:
    """A design of the problem in which each `excess + offset` is at most 0.

    The `offsets` are the requirements' safety margins, and the objective's own. `violation` is in
    scales, and 0 for a feasible design.
    """

    approximation: Approximation
    point: Array
    excess: Array
    offsets: Array
    violation: float

    def __lt__(self, other: "Solution") -> bool:
        """Better: nearer to feasible, or else with a lower objective."""
        return self._rank < other._rank

    @property
    def _rank(self) -> tuple[float, float]:
        return self.violation, float(np.nan_to_num(self.excess[0] + self.offsets[0], nan=np.inf))

    @property
    def objective(self) -> float:
        return self.approximation.criteria[0].objective_at(float(self.excess[0] + self.offsets[0]))


class Search:
    """`scanned` designs cover the space. Each criterion's `scales` is its spread over them.

    `optima` are distinct local optima on the small plain sample, the best first. `n_samples` is
    the user's, for each check of a design.
    """

    def __init__(self, response: Response, problem: Problem, n_samples: int | None = None) -> None:
        self.problem, self.space = problem, DesignSpace(response.inputs, problem)
        self.effort = effort = _ON_SURROGATE if response.names and response.fits else Effort()
        self.response, self.n_samples = response, n_samples
        unit = Stream("sobol", len(problem.over), response.rng(12)).take(effort.scanned)
        self.scanned = np.unique(self.space.from_unit(unit), axis=0)
        self._scan()
        self.optima = self._optima([])
        # Steps and tolerances are shares of the ranges and scales: too coarse for a small design.
        if (growth := self.space.growth_for(self.optima[0].point)).any():
            self.space.growth = growth
            self._scan()
            self.optima = self._optima([self.space.from_shares(x.point) for x in self.optima])

    def _scan(self) -> None:
        problem, response = self.problem, self.response
        asked: list[Any] = [(problem.objective, -1 if problem.minimize is None else 1, None)]
        asked += [(each.quantity, each.sign, each.level) for each in problem.subject_to]
        few = Approximation.of(response, self.space, [], 16).components(self.scanned)
        criteria = [Criterion.of(response, few, k, *each) for k, each in enumerate(asked)]
        self.plain = Approximation.of(response, self.space, criteria, self.effort.scan_rows)
        self.excesses = self.plain.excesses(self.scanned)[0]
        if not np.isfinite(self.excesses).all(1).any():
            raise ValueError("The model or a function gave NaN or infinity for every design tried.")
        self.scales = np.array([_scale(column) for column in self.excesses.T])

    def judged(
        self, own: Approximation, point: Array, offsets: Array, excess: Any = None
    ) -> Solution:
        excess = own.excesses(point[None])[0][0] if excess is None else excess
        beyond = np.maximum(self.scaled(excess + offsets), 0)
        violation = float(
            np.linalg.norm(beyond[1:]) + (beyond[0] >= _UNDEFINED) * np.isnan(excess[0])
        )
        feasible = violation <= FEASIBLE * bool(len(self.space.free))
        return Solution(own, point, excess, offsets, 0.0 if feasible else violation)

    def scaled(self, excess: Array) -> Array:
        far = _UNDEFINED
        return np.nan_to_num(excess / self.scales, nan=far, posinf=far, neginf=-far)

    def gradients(self, own: Approximation, point: Array) -> Array:
        """`(criteria, continuous variables)`, in scales, from one call of the model."""
        free = self.space.free
        steps = np.where(point[free] > 0.5, -_STEP, _STEP)
        points = np.vstack([point, point + steps[:, None] * np.eye(len(point))[free]])
        values = self.scaled(own.excesses(points, nearby=True)[0])
        return np.asarray((values[1:] - values[0]).T / steps)

    def local(self, own: Approximation, start: Array, offsets: Array) -> Solution:
        """The best design near the start with the same choices; or else the nearest to feasible."""
        free, first = self.space.free, self.judged(own, start, offsets)
        if not len(free):
            return first

        def placed(x: Any) -> Array:
            point = start.copy()
            point[free] = np.clip(x, 0, 1)
            return point

        solver = LocalSolver(
            lambda x: self.scaled(own.excesses(placed(x)[None])[0][0] + offsets),
            lambda x: self.gradients(own, placed(x)),
        )

        def restored(near: Solution) -> Solution:
            if not near.violation or len(own.criteria) == 1:
                return near
            return self.judged(own, placed(solver.nearest_feasible(near.point[free])), offsets)

        # SLSQP wanders where nothing is feasible, so it starts from a design that is.
        if (first := restored(first)).violation and own.confidence is not None:
            # The margin dips at each run, which gives the violation local minima.
            worst = self.scaled(self.excesses)[:, 1:].max(1, initial=-np.inf)
            safest = self.judged(own, placed(self.scanned[worst.argmin(), free]), offsets)
            first = min(first, restored(safest))
        stepwise, effort = any(each.stepwise for each in own.criteria), self.effort
        if first.violation and not stepwise:
            return first
        best = solver.minimum(first.point[free], effort.accuracy, effort.iterations, stepwise)
        found = restored(self.judged(own, placed(best), offsets))
        if found.violation and not first.violation:  # it ended in a local minimum of the violation
            found = self._boundary(first, found)
        # A start that lies just outside, as far as is tolerated, must not win by that.
        outside = ((first.excess + first.offsets)[1:] > 0).any()
        return found if outside and not (found.violation or first.violation) else min(found, first)

    def _boundary(self, inside: Solution, outside: Solution) -> Solution:
        """The feasible design at the boundary between these two, by bisection."""
        for _ in range(_BISECTIONS):
            middle = self.judged(
                inside.approximation, (inside.point + outside.point) / 2, inside.offsets
            )
            inside, outside = (inside, middle) if middle.violation else (middle, outside)
        return inside

    def improved(self, own: Approximation, start: Array, offsets: Array) -> Solution:
        """`local`, and then with other choices for as long as any is better."""
        best, tried = self.local(own, start, offsets), {self._choices(start)}
        while points := [x for x in self._neighbours(best.point) if self._choices(x) not in tried]:
            tried |= set(map(self._choices, points))
            for rival in sorted(self.local(own, point, offsets) for point in points):
                # Other choices may fail in another tail, which this importance sample misses.
                if rival < best and not own.plain:
                    rival = self.local(
                        own.adapted(rival.point, self.effort.rows), rival.point, offsets
                    )
                best = min(best, rival)
        return best

    def _choices(self, point: Array) -> tuple[float, ...]:
        return tuple(np.delete(point, self.space.free))

    @cached_property
    def _counts(self) -> dict[int, int]:
        return {j: len(own) for j, own in enumerate(self.space.options) if own is not None}

    @property
    def exhaustive(self) -> bool:
        """Whether every combination of choices is tried."""
        return prod(self._counts.values()) <= _ENUMERATED * (1 if len(self.space.free) else 32)

    def _neighbours(self, point: Array) -> Iterator[Array]:
        """All combinations, if few. Else any one or two variables move a step, or change label."""
        counts = self._counts
        steps = {
            j: range(n)
            if self.exhaustive or isinstance(self.space.variables[j].marginal, Categorical)
            else range(max(int(point[j]) - 1, 0), min(int(point[j]) + 2, n))
            for j, n in counts.items()
        }
        for moved in combinations(counts, len(counts) if self.exhaustive else min(len(counts), 2)):
            for positions in product(*(steps[j] for j in moved)):
                other = point.copy()
                other[list(moved)] = positions
                yield other

    def _optima(self, known: list[Array]) -> list[Solution]:
        """From the best scanned designs, and from these `known` points."""
        none, starts = np.zeros(len(self.scales)), self.effort.starts
        scanned = (self.judged(self.plain, x, none, e) for x, e in zip(self.scanned, self.excesses))
        points = [*known, *(each.point for each in self.distinct(scanned, starts))]
        found = [self.local(self.plain, point, none) for point in points]
        for _ in range(_RESTARTS):  # in a narrow, curved valley the solver stops short
            best = min(found)
            found.append(other := self.local(self.plain, best.point, none))
            if not self.scaled(best.excess - other.excess)[0] > 10 * self.effort.accuracy:
                break
        if self._counts:
            found.append(self.improved(self.plain, min(found).point, none))
        return self.distinct(found, starts)

    def distinct(self, solutions: Any, most: int) -> list[Solution]:
        """The best of those that lie apart from every better one."""
        kept: list[Solution] = []
        for each in sorted(solutions):
            if len(kept) < most and all(abs(each.point - x.point).max() > _APART for x in kept):
                kept.append(each)
        return kept

    @property
    def _statistical(self) -> Array:
        """1 for each requirement that is on a statistic."""
        return np.array([float(each.statistical) for each in self.plain.criteria[1:]])

    def settled(self, start: Solution, confidence: float | None, rounds: int = 3) -> Solution:
        """On a sample that is adapted to the design anew as that moves (Du and Chen 2004)."""
        found, none = start, np.zeros(len(self.scales))
        for step in range(rounds):
            before = found.point
            # The requirements that bind share the risk, as they will in the verification.
            binding = int((self.scaled(found.excess)[1:] > -BINDING) @ self._statistical)
            own = found.approximation.adapted(before, self.effort.rows)
            own = replace(own, confidence=confidence and 1 - (1 - confidence) / max(binding, 1))
            found = (self.local if step else self.improved)(own, before, none)
            if abs(found.point - before).max() < NEAR and not own.criteria[0].event:
                break
        return found


def _scale(values: Array) -> float:
    """The median absolute deviation, or the next best where that is 0."""
    values = values[np.isfinite(values)]
    gaps = abs(values - np.median(values))
    return float(np.median(gaps) or gaps.mean() or abs(values).max() or 1.0)
