"""The engine's verdict on a design, and the margins that it takes to pass.

The search only proposes. Whether a requirement is met is decided here, on other samples.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ..engine.estimator import Estimator, checked_size
from ..engine.response import Response
from ..engine.support_check import check_support
from ..sweep.curve import searched_point
from .criteria import Criterion
from .search import NEAR, Search, Solution

_SAMPLES, _FIRST_SAMPLES, _SUBSAMPLE = 2**15, 2**13, 2048
_ROUNDS = 8
_FAR_INSIDE = 0.1  # of the probability that is allowed
_CERTAIN = 1 - 1e-4  # a requirement that holds with this confidence takes no share of the risk
_INSIDE = 0.08  # of a margin: how much further inside the next design aims, doubled each round
_SHIFT = 0.5  # in normal scores: a boundary that moves less keeps its importance density

# By criterion: where its failure regions were last searched for, and the estimator that did so.
Searched: TypeAlias = dict[int, tuple[Solution, Estimator]]


@dataclass(frozen=True, eq=False)
class Verified:
    """A solution with an estimate of each criterion, and the bound that each is judged by."""

    solution: Solution
    response: Response
    estimates: list[Estimate]
    bounds: Array

    @property
    def criteria(self) -> list[Criterion]:
        return list(self.solution.approximation.criteria)

    @property
    def values(self) -> Array:
        return np.array([each.value for each in self.estimates])

    @property
    def met(self) -> Array:
        """For each requirement."""
        return np.array([c.beyond(x) <= 0 for c, x in zip(self.criteria, self.bounds)])[1:]

    def offsets(self, figures: Array, scales: Array) -> Array:
        """With which the search would see these figures at this design."""
        solution = self.solution
        slopes = solution.approximation.excesses(solution.point[None])[1][0]
        found = np.zeros(len(slopes))
        for k, each in enumerate(self.criteria):
            if k and each.statistical:
                excess = each.excess_of(figures[k], max(slopes[k], 1e-4 * scales[k]))
                found[k] = np.clip(excess - solution.excess[k], -10 * scales[k], 10 * scales[k])
                if excess < 0:  # far inside, a probability says little of the distance
                    found[k] = min(found[k], solution.offsets[k]) if each.event else found[k]
        return np.nan_to_num(found)


def assess(search: Search, solution: Solution, searched: Searched) -> Verified:
    """The requirements that are in doubt share the risk equally (Bonferroni)."""
    response = search.response.under(search.space.inputs_at(solution.point))
    criteria, estimates, support = solution.approximation.criteria, [], check_support(response)
    estimators: dict[tuple[int, int | None], Estimator] = {}
    for k, each in enumerate(criteria):
        if each.statistical:
            n = checked_size(each.quantity, search.n_samples, _SAMPLES, response)
            least = min(n, _FIRST_SAMPLES) if response.model.fixed and not search.n_samples else n
            own = Estimator(response.only(each.columns), n, least, size=_SUBSAMPLE, checked=support)
            own.focus = slice(None) if own.response is response else each.columns
            own = estimators.setdefault((n, own.response.model.only), own)
            near = k in searched and _alike(searched[k][0], solution, k)
            own.nearby = searched[k][1] if near else None
            estimates.append(searched_point(own, each.quantity, each.columns).searched[0])
            searched[k] = searched[k] if near else (solution, own)
        else:
            value = search.space.value_of(each.quantity, solution.point)
            estimates.append(Estimate(value, value, value, 0.0, 0.0))
    pairs, confidence = list(zip(criteria, estimates)), search.problem.confidence
    if confidence is not None:
        doubted = sum(c.beyond(_bound(c, e, _CERTAIN)) > 0 for c, e in pairs[1:] if c.statistical)
        confidence = 1 - (1 - confidence) / max(doubted, 1)
    bounds = np.array([_bound(*pair, confidence) for pair in pairs])
    for k, each in enumerate(criteria[1:], 1):
        # So rare a failure lies beyond the runs as a matter of course, and its bound allows for it.
        if each.event and each.adverse(bounds[k]) < _FAR_INSIDE * each.tail:
            estimates[k] = estimates[k].keeping(
                lambda w: w.kind not in ("far_outside", "no_run_near")
            )
    return Verified(solution, response, estimates, bounds)


def _alike(first: Solution, second: Solution, k: int) -> bool:
    """Whether the `k`-th criterion fails in nearly the same place at both designs."""
    if abs(first.point - second.point).max() > NEAR or not second.approximation.criteria[k].level:
        return False
    own = replace(second.approximation, confidence=None)
    excess, slope = own.excesses(np.array([first.point, second.point]))
    return bool(np.ptp(excess[:, k]) < _SHIFT * slope[:, k].min())


def _bound(criterion: Criterion, estimate: Estimate, confidence: float | None) -> float:
    """The adverse one; the value itself where the model's error is unknown, which is warned of."""
    if confidence is None or np.isnan(estimate.low):
        return float(estimate.value)
    upper = criterion.sign > 0
    return float(estimate.interval(confidence, "upper" if upper else "lower")[upper])


def verified(search: Search, solution: Solution) -> Verified:
    """The best design near this one that the engine passes; or else the last that it refused."""
    passed: list[Verified] = []
    searched: Searched = {}
    for step in range(_ROUNDS):
        found = assess(search, solution, searched)
        passed += [found] * bool(found.met.all())
        errors = np.array(
            [c.sign * e.sampling_error for c, e in zip(found.criteria, found.estimates)]
        )
        # The engine's figures are noisy, so a design aimed at the bound fails half the time.
        aims = found.bounds + errors / 2 + _INSIDE * 2**step * (found.bounds - found.values)
        aims = np.array(
            [np.clip(x, *c.quantity.limits) if c.event else x for c, x in zip(found.criteria, aims)]
        )
        offsets = found.offsets(aims, search.scales)
        offsets[1:] += 1e-6 * 4**step * search.scales[1:] * ~found.met
        moved = search.local(solution.approximation, solution.point, offsets)
        if moved.violation or not len(search.space.free):
            moved = search.improved(solution.approximation, moved.point, offsets)
        gain = (solution.excess[0] - moved.excess[0]) / search.scales[0]
        if passed[-1:] == [found] and (len(passed) > 2 or gain < search.effort.negligible):
            break
        distance = abs(moved.point - solution.point).max()
        if moved.violation and (solution.violation or distance < 1e-3):
            break
        if distance > NEAR:
            own = solution.approximation.adapted(moved.point, search.effort.rows)
            moved = search.local(own, moved.point, offsets)
        solution = moved
    return min(passed, key=lambda each: each.solution.excess[0], default=found)
