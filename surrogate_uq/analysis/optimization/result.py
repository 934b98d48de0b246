"""What `optimize` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, merged
from ...core.estimate import Z95, Estimate
from ...core.figure import Figure
from ...core.result import Result, Summary, draws_on_axes
from ...inputs.joint import Inputs
from ..engine.notes import columns_among, shared_notes
from ..engine.response import Response
from .approximation import Approximation
from .criteria import Criterion
from .search import BINDING, Search, Solution
from .verification import Verified, verified

_RELAXED = 0.05  # of a level; the probability of a failure is doubled instead
_GRID = 25
_REMEDIES = {
    "surrogate_error": "further runs, as `refine` with an `Optimum` places them,",
    "input_error": "further measurements",
    "sampling_error": "a larger n_samples",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RequirementEstimate(Estimate):
    """A requirement's figure at the design.

    Attributes
    ----------
    level, bound : float
        What is required, and the one-sided confidence bound that is held against it.
    met, binding : bool
    relaxed, gain : float
        A slightly easier level, and about how much the objective would improve with it.
    """

    label: str
    level: float
    bound: float
    met: bool
    binding: bool
    relaxed: float
    gain: float


@dataclass(frozen=True, eq=False, repr=False)
class OptimalDesign(Result):
    """The best design that was found.

    Attributes
    ----------
    design : dict
    objective : Estimate
    requirements : list of RequirementEstimate
        In the order of `subject_to`.
    feasible : bool
        Whether all are met with the confidence asked for. If not, the design is the nearest.
    inputs : Inputs
        With the design in place, for any other analysis.
    margin_cost : float
        How much better the objective would be if the best estimates were certain.
    margin_shares : dict
        The shares of that margin's variance, by the name of the error.
    local_optima : list of (dict, float)
        Other designs that are the best in their neighbourhood, with their approximate objectives.
    """

    design: dict[str, Any]
    objective: Estimate
    requirements: list[RequirementEstimate]
    feasible: bool
    inputs: Inputs
    margin_cost: float
    margin_shares: dict[str, float]
    local_optima: list[tuple[dict[str, Any], float]]
    warnings: list[Diagnostic]
    response: Response
    _search: Search = field(repr=False)
    _found: Verified = field(repr=False)

    @staticmethod
    def of(search: Search, found: Verified, optima: Sequence[Solution]) -> "OptimalDesign":
        solution, criteria, feasible = found.solution, found.criteria, bool(found.met.all())
        own, point = solution.approximation, solution.point
        slack = -search.scaled(solution.excess + solution.offsets)
        discrete = len(search.space.free) < len(point)

        def gain(problem: Approximation, offsets: Array) -> float:
            solve = search.local if len(search.space.free) else search.improved
            other = solve(problem, point, offsets)
            better = feasible and not other.violation and other.excess[0] < solution.excess[0]
            return abs(other.objective - criteria[0].objective_at(solution.excess[0])) * better

        requirements = []
        for k, each in enumerate(criteria[1:], 1):
            easier, tight = _relaxed(each, search.scales[k]), bool(slack[k] < BINDING)
            eased = [*criteria[:k], each.at_level(easier), *criteria[k + 1 :]]
            gained = (
                gain(replace(own, criteria=eased), solution.offsets) if tight or discrete else 0.0
            )
            requirements.append(
                RequirementEstimate(
                    **vars(found.estimates[k]),
                    label=each.label,
                    level=float(each.level or 0.0),
                    bound=float(found.bounds[k]),
                    met=bool(found.met[k - 1]),
                    binding=tight or (gained > 0 and not len(search.space.free)),
                    relaxed=easier,
                    gain=float(gained),
                )
            )
        certain = search.judged(replace(own, confidence=None), point, solution.offsets)
        cost = gain(
            certain.approximation,
            replace(found, solution=certain).offsets(found.values, search.scales),
        )
        unmet = [each.label for each in requirements if not each.met]
        faults = [w for each in found.estimates for w in each.warnings]
        if unmet:
            met = all(c.beyond(x) <= 0 for c, x in zip(criteria[1:], found.values[1:]))
            faults.insert(0, Diagnostic("not_shown_safe" if met else "infeasible", names=unmet))
        others = search.distinct([replace(solution, violation=-1.0), *optima], len(optima) + 1)[1:]
        return OptimalDesign(
            search.space.design(point),
            found.estimates[0].flagged(faults := merged(faults)),
            requirements,
            feasible,
            found.response.inputs,
            float(cost),
            _shares([each for each in requirements if each.binding or not each.met]),
            [(search.space.design(x.point), x.objective) for x in others if not x.violation],
            faults,
            found.response,
            search,
            found,
        )

    def _best_possible(self, searched: Estimate) -> Estimate:
        """The objective less the cost of its margin, with no less error than the `searched` one.

        A requirement's errors reach it by the delta method. The solver's accuracy counts as
        sampling error.
        """
        own, search = self._found.criteria[0], self._search
        slopes = [1.0, *(each.gain / abs(each.relaxed - each.level) for each in self.requirements)]
        sampling, surrogate, measured = (
            np.linalg.norm(
                np.multiply(
                    slopes, [getattr(x, name) for x in (self.objective, *self.requirements)]
                )
            )
            for name in ("sampling_error", "surrogate_error", "input_error")
        )
        excess, step = self._found.solution.excess[0], search.effort.accuracy * search.scales[0]
        sampling = np.hypot(sampling, own.objective_at(excess + step) - own.objective_at(excess))
        value = self.objective.value - own.sign * self.margin_cost
        halves = np.maximum(searched.half_widths(Z95), Z95 * surrogate)
        ends = value + np.hypot(halves, Z95 * np.hypot(sampling, measured)) * [-1, 1]
        low, high = ends.clip(*own.quantity.limits) if own.statistical else ends
        surrogate = max(surrogate, searched.surrogate_error)
        return Estimate(value, low, high, sampling, surrogate, measured)

    def without(self, category: type[Warning]) -> "OptimalDesign":
        """The same without one category of warnings.

        Parameters
        ----------
        category : type

        Returns
        -------
        OptimalDesign
        """

        def kept(warning: Diagnostic) -> bool:
            return warning.category is not category

        first, others = self.objective.keeping(kept), [x.keeping(kept) for x in self.requirements]
        return replace(self, objective=first, requirements=others, warnings=first.warnings)

    def figures(self) -> list[Figure]:
        """The objective, and then each requirement."""
        (first, *others), names = self._found.criteria, self.response.names
        goal = "minimised" if first.sign > 0 else "maximised"
        return [
            first.figure(names, self.objective, f"{first.name}, {goal}"),
            *(each.figure(names, own, each.label) for each, own in zip(others, self.requirements)),
        ]

    def describe(self, design: dict[str, Any] | None = None) -> str:
        """A design in words, by default the best.

        Parameters
        ----------
        design : dict, optional

        Returns
        -------
        str
        """
        parts = []
        for each, value in zip(self._search.space.variables, (design or self.design).values()):
            unit = self.inputs.units.get(self.inputs.names[each.column], "") * (
                each.parameter != "cov"
            )
            parts.append(
                f"{each.name} = {f'{value:.6g}' if type(value) is float else value} {unit}"
            )
        return ", ".join(part.rstrip() for part in parts)

    def summary(self) -> Summary:
        confidence, notes = self._search.problem.confidence, []
        if self.feasible and self.requirements:
            known = confidence and not any(np.isnan(each.low) for each in self.requirements)
            how = (
                f"with {100 * (confidence or 0):g}% confidence, by one-sided bounds"
                if known
                else "by the best estimates"
            )
            notes.append(f"The requirements are met together {how}.")
        for each in self.requirements:
            if not each.met:
                notes.append(f"Not met: {each.label}; it may be {each.bound:.4g}.")
            elif each.binding and self.feasible:
                notes.append(
                    f"Binding: {each.label}. With its limit at {each.relaxed:.6g} the objective "
                    f"would improve by about {each.gain:.3g}."
                )
        if self.margin_cost and self.margin_shares:
            error = max(self.margin_shares, key=self.margin_shares.__getitem__)
            notes.append(
                f"The margin for error costs {self.margin_cost:.3g} of the objective; "
                f"{_REMEDIES[error]} would recover most."
            )
        for design, objective in self.local_optima:
            notes.append(
                f"Another local optimum, at about {objective:.4g}: {self.describe(design)}."
            )
        if not self._search.exhaustive:
            notes.append("Not every combination of choices was tried; a better one may exist.")
        title = "Best design" if self.feasible else "No feasible design; the nearest"
        read = [each.columns for each in self._found.criteria]
        notes += shared_notes(self.response, columns_among(self.response, read))
        return Summary.of(f"{title}: {self.describe()}", self.figures(), notes)

    def trade_off(self, requirement: int = 0, levels: Any = None) -> pd.DataFrame:
        """The best design near this one for other levels of a requirement, each checked in full.

        Parameters
        ----------
        requirement : int
            Its position in `subject_to`.
        levels : array, optional
            By default five about its own.

        Returns
        -------
        DataFrame
            By level: the `objective` with its `low` and `high`, `feasible`, and the design.
        """
        if requirement not in range(len(self.requirements)):
            raise ValueError(
                f"requirement= is a position among the {len(self.requirements)} of subject_to, "
                f"got {requirement!r}."
            )
        search, solution, k = self._search, self._found.solution, requirement + 1
        criteria, rows = self._found.criteria, {}
        if levels is None:
            levels = [_relaxed(criteria[k], search.scales[k], n) for n in (-3, -1.5, 0, 1.5, 3)]
        for level in levels:
            stated = search.problem.subject_to[requirement]
            replace(stated, **{"at_most" if stated.sign > 0 else "at_least": level})  # checks it
            criteria[k] = criteria[k].at_level(level)
            start = replace(solution, approximation=replace(search.plain, criteria=list(criteria)))
            found = verified(search, search.settled(start, search.problem.confidence))
            best = found.estimates[0]
            rows[level] = {"objective": best.value, "low": best.low, "high": best.high}
            rows[level] |= {
                "feasible": found.met.all(),
                **search.space.design(found.solution.point),
            }
        return pd.DataFrame.from_dict(rows, "index").rename_axis("level")

    @draws_on_axes
    def plot(self, over: Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """The design among its requirements, in a section along one or two of its variables.

        The boundaries are approximate away from the design.

        Parameters
        ----------
        over : list of str, optional
            By default the first two, continuous ones first.
        """
        from ...plotting.analyses.optimization import plot_design

        search, solution, names = self._search, self._found.solution, list(self.design)
        space = search.space
        shown = [over] if isinstance(over, str) else over
        shown = shown or sorted(names, key=lambda name: names.index(name) not in space.free)[:2]
        if len(set(shown) & set(names)) != len(shown) or len(shown) > 2:
            raise ValueError(f"over= takes one or two of {names}, got {over!r}.")
        columns = [names.index(name) for name in shown]
        even = space.from_unit(np.linspace(0, 1, _GRID)[:, None].repeat(len(names), 1))
        grids = np.meshgrid(*(np.unique(even[:, j]) for j in columns))
        points = np.tile(solution.point, (grids[0].size + 1, 1))
        points[1:, columns] = np.reshape(grids, (len(columns), -1)).T
        excess = search.plain.excesses(points)[0]
        excess = (excess[1:] - excess[0] + solution.excess).reshape(*grids[0].shape, -1)
        values = np.array([list(space.values(point).values()) for point in points])[:, columns]
        ticks: dict[str, dict[float, Any]] = {name: {} for name in shown}
        for name, j, x in zip(shown, columns, values.T):
            if j not in space.free:
                ticks[name] = dict(zip(x, (space.design(point)[name] for point in points)))
        return plot_design(
            {name: x.reshape(grids[0].shape) for name, x in zip(shown, values[1:].T)},
            ticks,
            np.vectorize(self._found.criteria[0].objective_at)(excess[..., 0]),
            {
                r.label: excess[..., k] + solution.offsets[k]
                for k, r in enumerate(self.requirements, 1)
            },
            values[0],
            self.figures()[0],
            ax,
        )

    @draws_on_axes
    def plot_trade_off(self, requirement: int = 0, levels: Any = None, *, ax: Any = None) -> Any:
        """The objective against a requirement's level.

        Parameters
        ----------
        requirement, levels
            As in `trade_off`.
        """
        from ...plotting.analyses.optimization import plot_trade_off

        table, figures = self.trade_off(requirement, levels), self.figures()
        level = self.requirements[requirement].level
        return plot_trade_off(table, level, figures[requirement + 1], figures[0], ax)


def _relaxed(criterion: Criterion, scale: float, steps: float = 1) -> float:
    """A step doubles the odds of a failure, or moves another level by 5%."""
    level = float(criterion.level or 0.0)
    if not criterion.event:
        return level + criterion.sign * steps * _RELAXED * (abs(level) or scale)
    odds = 2**steps * criterion.tail / (1 - criterion.tail)
    return criterion.adverse(float(f"{odds / (1 + odds):.2g}") if odds < 9 else odds / (1 + odds))


def _shares(binding: Sequence[Estimate]) -> dict[str, float]:
    """Each error's share of the variance, averaged over the requirements that have any."""
    squares = np.nan_to_num([[getattr(each, name) ** 2 for name in _REMEDIES] for each in binding])
    rows = [row / row.sum() for row in squares if row.any()]
    return dict(zip(_REMEDIES, np.mean(rows, axis=0).tolist())) if rows else {}
