"""Which design gives the least error for a number of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...analysis.engine.response import Response
from ...core.arrays import Array, Seed, choice, count, generator
from ...core.diagnostics import Diagnostic, sound
from ...core.parallel import each
from ...core.result import Result, Summary, draws_on_axes
from ...designs.plan import design
from ...inputs.joint import as_inputs
from ...sampling.cube import METHODS
from ...surrogates.constant import is_constant
from ...surrogates.gaussian.surrogate import GaussianProcessSurrogate
from .runs import check_regressor, muted, reason

_ERRORS = {
    "error": "a surrogate of the runs",
    "mean_error": "the runs' own mean",
    "std_error": "the runs' own std",
}
_TEST_ROWS = 2048


@dataclass(frozen=True, eq=False, repr=False)
class DesignComparison(Result):
    """Error against the number of runs, for each design method.

    Attributes
    ----------
    table : DataFrame
        A row per method and size. Each error is a root mean square over the repeats and the
        outputs, in standard deviations of the output: `error` of the surrogate at new rows,
        `mean_error` and `std_error` of the runs' own mean and standard deviation. `failure` says
        why a row has no figures.
    """

    table: pd.DataFrame
    repeats: int
    warnings: Sequence[Diagnostic]

    def to_frame(self) -> pd.DataFrame:
        """The `table`.

        Returns
        -------
        DataFrame (methods * sizes, 6)
        """
        return self.table

    def _columns(self) -> list[str]:
        return [name for name in _ERRORS if self.table[name].notna().any()]

    def summary(self) -> Summary:
        listed = "; ".join(f"{name}: {_ERRORS[name]}" for name in self._columns())
        table = self.table.set_index(["method", "runs"])[self._columns()]
        notes = [f"Errors are in standard deviations of the output. {listed}."]
        return Summary(f"Designs, each drawn {self.repeats} times", table, notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """A panel for each kind of error. A single `ax` takes the first."""
        from ...plotting.comparison import plot_designs

        if not (columns := self._columns()[: 1 if hasattr(ax, "plot") else None]):
            raise ValueError(f"There is nothing to plot: {self.warnings[0]}")
        return plot_designs(self.table, {name: _ERRORS[name] for name in columns}, ax)


def compare_designs(
    model: Any,
    inputs: Any,
    *,
    methods: Sequence[str] = ("random", "lhs", "sobol", "halton"),
    sizes: Sequence[int] = (16, 32, 64),
    surrogate: Any = None,
    repeats: int = 10,
    n_reference: int = 2**16,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> DesignComparison:
    """Try designs of several sizes on a cheap model, to choose one for a costly simulator.

    Parameters
    ----------
    model
        A function or a fitted regressor, taken as the truth. It is run at every row of every
        design and at `n_reference` more, so it must be cheap.
    inputs : Inputs or dict
    methods : list of str
        As for `design`.
    sizes : list of int
    surrogate : regressor or False, optional
        What is fitted to each design: a Gaussian process by default, and nothing if False.
    repeats : int
        Independent designs of each method and size.
    n_reference : int
        The Sobol points that give the true mean and standard deviation.
    n_jobs, random_state : int, optional

    Returns
    -------
    DesignComparison

    Examples
    --------
    >>> from surrogate_uq import uniform
    >>> inputs, model = {"x": uniform(low=0, high=1)}, lambda X: np.exp(X[:, 0])
    >>> result = compare_designs(model, inputs, sizes=[16], surrogate=False, random_state=0)
    >>> result.to_frame().set_index("method")["mean_error"].idxmax()
    'random'
    """
    inputs, rng = as_inputs(inputs), generator(random_state)
    inputs.require_aleatory("compare_designs")
    methods = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    sizes = sorted({count("Each size", n, 2) for n in np.atleast_1d(sizes).tolist()})
    if not methods or not sizes:
        raise ValueError("methods and sizes each need at least one entry.")
    for method in methods:
        choice("Each method", method, METHODS)
    seeds = rng.integers(2**31, size=count("repeats", repeats)).tolist()
    if surrogate is None:
        surrogate = GaussianProcessSurrogate(inputs, n_jobs=1, random_state=seeds[0])
    if surrogate is not False:
        check_regressor("surrogate, unless False,", surrogate)

    response = Response(model, inputs, rng)
    n_reference = count("n_reference", n_reference, 4 * sizes[-1])
    reference = design(inputs, n_reference, method="sobol", random_state=rng)
    truth = _finite(response(reference))
    if not (varies := ~is_constant(truth)).any():
        raise ValueError("The model's outputs do not vary, so every design is as good as another.")
    mean, std = truth.mean(0), np.where(varies, truth.std(0), np.inf)
    test, expected = reference[:_TEST_ROWS], truth[:_TEST_ROWS]

    def squares(method: str, n: int, seed: int) -> list[float]:
        X = design(inputs, n, method=method, random_state=seed)
        Y = _finite(response(X))
        misses = [np.full(1, np.nan), Y.mean(0) - mean, Y.std(0, ddof=1) - np.where(varies, std, 0)]
        if surrogate is not False:
            fitted = clone(surrogate, safe=False)
            fitted.fit(X, Y[:, 0] if Y.shape[1] == 1 else Y)
            misses[0] = _finite(np.reshape(fitted.predict(test), expected.shape)) - expected
        return [float(np.mean((miss / std) ** 2) / varies.mean()) for miss in misses]

    def row(case: tuple[str, int]) -> tuple[Any, ...]:
        try:
            return *case, *np.sqrt(np.mean([squares(*case, seed) for seed in seeds], axis=0)), ""
        except Exception as error:
            return *case, np.nan, np.nan, np.nan, reason(error)

    with muted():
        rows = each(row, [(method, n) for method in methods for n in sizes], n_jobs, "Comparing")
    diagnostics = [
        Diagnostic("case_failed", subject=f"{r[0]!r} with {r[1]} runs", error=r[-1])
        for r in rows
        if r[-1]
    ]
    table = pd.DataFrame(rows, columns=["method", "runs", *_ERRORS, "failure"])
    return DesignComparison(table, len(seeds), sound(diagnostics))


def _finite(Y: Array) -> Array:
    if bad := int((~np.isfinite(Y).all(1)).sum()):
        raise ValueError(f"Expected finite outputs, got NaN or infinity in {bad} of {len(Y)} rows.")
    return Y
