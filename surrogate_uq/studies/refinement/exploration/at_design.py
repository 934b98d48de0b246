"""The search for unseen regions at the design that an `Optimum` has reached."""

import numpy as np

from ....analysis.engine.limit_state import Margin
from ....analysis.optimization.criteria import Criterion
from ....analysis.optimization.search import Search, Solution
from ....core.arrays import Array
from ....designs.space import Space
from ....inputs.categorical import Categorical
from ....inputs.tabulated import constant
from ..sites import Sites
from ..target_estimate import search_radius
from .covering import RegionSearch

_SHARE = 0.5  # of the smallest tail probability: the least probable region that is searched for
_CAUTION = 0.25  # added to the radius, so that a small change of the design needs no new search
# Of a design variable's range. The design moves by more than this from fit to fit, so a smaller
# scatter counts as none.
_LEAST_SCATTER = 1 / 30


def runs_at_design(search: Search, solution: Solution, sites: Sites) -> Array:
    """The rows that are still to be run before the design can be called safe; often none."""
    criteria = [each for each in solution.approximation.criteria if each.statistical]
    max_beta = search_radius(_SHARE * min(each.tail for each in criteria))
    inputs, held = search.space.inputs_at(solution.point), {}
    for j in {each.column for each in search.space.variables}:
        low, middle, high = inputs.laws[j].from_normal(np.array([-max_beta, 0.0, max_beta]))
        span = 0.0 if isinstance(inputs.laws[j], Categorical) else np.ptp(sites.X[:, j])
        if (high - low) / 2 <= _LEAST_SCATTER * span and not inputs.dependent[j]:
            inputs.laws[j], held[j] = constant(middle), (middle, span)
    if not (near := sites.near(Space(inputs), held)).space.varying:
        return sites.X[:0]

    def rare(X: Array) -> Array:
        with np.errstate(all="ignore"):
            outputs = search.response(X)
        return np.any([_violates(each, outputs[:, each.columns]) for each in criteria], axis=0)

    return RegionSearch(near, search.response, rare, max_beta, max_beta + _CAUTION).runs()


def _violates(criterion: Criterion, outputs: Array) -> Array:
    """Which rows lie in the tail that a requirement or the objective limits."""
    if criterion.event:
        return np.asarray(Margin(criterion.quantity, criterion.sign < 0).marks(outputs) == 1)
    if criterion.level is None or criterion.tail >= 0.5:
        return np.zeros(len(outputs), dtype=bool)
    return np.asarray(criterion.sign * (outputs[:, 0] - criterion.level) > 0)
