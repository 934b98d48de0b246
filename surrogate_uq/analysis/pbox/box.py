"""From a model and inputs of both kinds to a probability box."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, choice, count
from ...core.diagnostics import Diagnostic, per_output, sound
from ...core.warnings import OutsideSupportError
from ...designs.plan import design
from ...inputs.epistemic import Interval
from ...sampling.cube import METHODS
from ...sampling.stream import REPLICATES, Stream
from ...sampling.tails import tail_index
from ...sampling.weighted import Weighted
from ..engine.estimator import tail_diagnostics
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from ..engine.support_check import SupportCheck, check_support
from ..engine.variables import intervals
from .distributions import Distributions, sketch_levels
from .nesting import Nesting, aleatory_columns
from .result import ProbabilityBox
from .search import centre_and_corners

MOST_POINT_VALUES = 2**26  # aleatory samples times inputs or outputs, at one epistemic point
MOST_CURVES = 2**21  # epistemic points times outputs
_KEPT_VALUES = 2**24
_LEVELS = 257


def probability_box(
    model: Any,
    inputs: Any,
    *,
    n_epistemic: int | None = None,
    n_aleatory: int | None = None,
    epistemic_method: str = "lhs",
    search: bool = True,
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ProbabilityBox:
    """Bounds on the outputs' distribution, where some inputs are known only to lie in a range.

    Parameters
    ----------
    model
        A fitted regressor, or a function from `(n, d)` rows to `(n,)` or `(n, m)`.
    inputs : Inputs
        An `Interval` is epistemic, whether it is an input or a parameter of an input's
        distribution.
    n_epistemic : int, optional
        The points sampled in the intervals; 256 by default.
    n_aleatory : int, optional
        The samples of the other inputs at each point; 8,192 by default. Both defaults are smaller
        for many outputs.
    epistemic_method : "lhs", "sobol", "halton", "random" or "factorial"
    search : bool
        Whether to search on for the extremes, in corners and inside. Sampling alone gives bounds
        that are too narrow.
    outside, support, runs, n_jobs, random_state
        As for `propagate`.

    Returns
    -------
    ProbabilityBox

    Examples
    --------
    >>> from surrogate_uq import Inputs, Interval, normal
    >>> inputs = Inputs({"x": normal(mean=0, std=1), "a": Interval(2, 3)})
    >>> lower, upper = probability_box(lambda X: X.sum(1), inputs, random_state=0).mean()
    >>> round(lower.value, 2), round(upper.value, 2)
    (2.0, 3.0)

    References
    ----------
    Roy and Oberkampf (2011), A comprehensive framework for verification, validation, and
    uncertainty quantification in scientific computing.
    """
    choice("epistemic_method", epistemic_method, METHODS)
    outer = None if n_epistemic is None else count("n_epistemic", n_epistemic)
    inner = None if n_aleatory is None else count("n_aleatory", n_aleatory, 2 * REPLICATES)
    response = Response(
        model, inputs, random_state, outside=outside, support=support, runs=runs, n_jobs=n_jobs
    )
    require_repeatable(response, "probability_box", inner and inner * (outer or 256))
    unknowns, m, placing = intervals(response.inputs), len(response.names), response.rng(9)
    outer, inner = _sizes(response, outer, inner, epistemic_method)
    points, search = np.empty((1, 0)), bool(search and unknowns)
    if unknowns:
        cube = {f"u{k}": Interval(0, 1) for k in range(len(unknowns))}
        points = design(cube, outer, method=epistemic_method, random_state=placing)
    if search:
        points = np.vstack([points, centre_and_corners(len(unknowns), placing)])
    nesting = Nesting(response, inner)
    checked = _support(nesting)
    levels = sketch_levels(inner, int(np.clip(_KEPT_VALUES / (len(points) * m), 9, _LEVELS)))
    family = Distributions.of(nesting, points, levels)
    _require_values(family, outer, response.names)
    failed = family.failed.max(0)
    own = per_output("no_output", response.names, failed > 0, 100 * failed)
    if dropped := int(family.dropped.sum()):
        own.append(Diagnostic("points_left_out", dropped=dropped, points=len(points)))
    own += [Diagnostic("not_searched")] * (bool(unknowns) and not search)
    tails = tail_diagnostics(response.names, _tails(nesting, family), 2)
    warnings = sound([*response.diagnostics, *checked.warnings, *own, *tails])
    return ProbabilityBox(
        nesting, family, outer, search, checked, own, warnings, range(m), response.single
    )


def _sizes(
    response: Response, outer: int | None, inner: int | None, method: str
) -> tuple[int, int]:
    """The numbers of epistemic points and aleatory samples."""
    inputs, m = response.inputs, len(response.names)
    k = len(intervals(inputs))
    if outer is None:
        outer = int(np.clip(2**19 // m, 8, 256))
        outer = max(int(outer ** (1 / k) + 1e-9), 2) ** k if k and method == "factorial" else outer
    if inner is None:
        inner = 2 ** int(np.clip(np.log2(2**20 / m), 8, 13)) * (1 if k else 16)
    outer, inner = outer if k else 1, inner if aleatory_columns(inputs) else 1
    if inner * (width := max(len(inputs), m)) > MOST_POINT_VALUES:
        raise ValueError(
            f"Here n_aleatory is limited to {MOST_POINT_VALUES // width:,}, got {inner:,}."
        )
    if outer * m > MOST_CURVES:
        raise ValueError(f"Here n_epistemic is limited to {MOST_CURVES // m:,}, got {outer:,}.")
    return outer, inner


def _support(nesting: Nesting) -> SupportCheck:
    """The check of a sample that covers the intervals evenly."""
    response, k = nesting.response, len(nesting.unknowns)
    if not k or not (response.fits or response.stated):
        return check_support(response)
    points = Stream("sobol", k, np.random.default_rng(0)).take(256 if nesting.n > 1 else 4096)
    rows = np.arange(8192 if nesting.n > 1 else 4096).reshape(len(points), -1) % nesting.n
    return check_support(response, np.vstack([*map(nesting.rows, points, rows)]))


def _require_values(family: Distributions, sampled: int, names: list[str]) -> None:
    if family.dropped[:sampled].all():
        raise OutsideSupportError(
            "Almost no sample falls inside the support of the runs, so redrawing would describe "
            "other inputs altogether. Add runs where the inputs lie."
        )
    for j in np.flatnonzero(np.isnan(family.means[:sampled]).all(0))[:1]:
        raise ValueError(f"The model gave NaN or infinity for {names[j]!r} in every sample.")


def _tails(nesting: Nesting, family: Distributions) -> Array:
    """Each output's tail index, at the point where the outputs spread the most."""
    spreads = np.nan_to_num(np.ptp(family.quantiles, axis=2))
    widest = np.argmax((spreads / np.maximum(spreads.max(0), 1e-300)).sum(1))
    values = nesting.run(family.points[[widest]], nesting.n)[0][0]
    return tail_index(Weighted.of(values), np.full(len(values), nesting.n))
