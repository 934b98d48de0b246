"""Wilks' tolerance bounds: order statistics of random runs, free of any distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, nbinom

from ...core.arrays import Array, choice
from ...core.columns import names_of_outputs
from ...core.diagnostics import Diagnostic, per_output, sound
from ...core.frames import as_pandas, as_table
from ...core.outputs.flatten import flatten, has_fields
from ...core.outputs.layout import GriddedOutput, OutputLayout, OutputTable
from ...core.outputs.numbered import fields_among
from ...core.result import Limits, Result, Summary, draws_on_axes
from ...core.runs import Runs
from ..engine.outputs import OutputArrays


@dataclass(frozen=True, eq=False, repr=False)
class ToleranceBound(Result, OutputArrays):
    """Bounds that hold at least `content` of the outcomes, with at least `confidence`.

    `result["name"]` or `result[i]` is the result for one output, or for a whole curve or map.

    Attributes
    ----------
    lower, upper : float or array (m,)
        The bounds; infinite on a side that was not asked for, or that failed runs leave open.
    order : int
        Each bound is the `order`-th most extreme run. Failed runs count as the most extreme.
    achieved_confidence : float
        The confidence that this order gives, at least the one asked for.
    runs_needed : int
        The fewest runs that give such a bound at all.
    """

    lower: Any
    upper: Any
    side: str
    content: float
    confidence: float
    achieved_confidence: float
    order: int
    runs_needed: int
    joint: bool
    names: Sequence[str]
    y: Array
    warnings: Sequence[Diagnostic] = ()
    fields: Sequence[GriddedOutput] = ()

    def _arrays(self, columns: slice) -> dict[str, Any]:
        index = columns if len(self.names[columns]) > 1 else columns.start
        sides = {side: np.ravel(getattr(self, side))[index] for side in ("lower", "upper")}
        return sides | {"y": self.y[:, columns]}

    @property
    def value(self) -> Any:
        """The bound; for `side="both"`, the pair `(lower, upper)`."""
        return (self.lower, self.upper) if self.side == "both" else getattr(self, self.side)

    @property
    def n_runs(self) -> int:
        """The number of runs, failed ones included."""
        return len(self.y)

    def __float__(self) -> float:
        if np.size(self.value) != 1:
            raise TypeError(
                f"This result holds {np.size(self.value)} bounds; read them from .value."
            )
        return float(np.asarray(self.value).item())

    def to_frame(self) -> pd.DataFrame:
        """One row per output.

        Returns
        -------
        DataFrame (m, 2 or 3)
        """
        sides = ("lower", "upper") if self.side == "both" else (self.side,)
        table = {side: np.ravel(getattr(self, side)) for side in sides}
        table["failed runs"] = (~np.isfinite(self.y)).sum(axis=0)
        return pd.DataFrame(table, index=pd.Index(self.names, name="output"))

    def summary(self) -> Summary:
        where = {"upper": "at or below the bound", "lower": "at or above the bound"}
        scope = "for all outputs at once" if self.joint else "for each output taken alone"
        claim = (
            f"With confidence {self.achieved_confidence:.6g}, at least {100 * self.content:g}% of "
            f"outcomes lie {where.get(self.side, 'between the bounds')}"
            + (f", {scope}." if len(self.names) > 1 else ".")
        )
        assumed = Limits(
            "This needs independent random runs, not a Latin hypercube or Sobol design. It leaves "
            "out errors of the simulator itself and of the input distributions. Where those were "
            "learned from measurements, a quantile from propagate includes their error."
        )
        # A bound is quoted in full: rounding could move it to the unsafe side.
        table = self.to_frame().astype(str)
        title = f"Wilks tolerance bound of order {self.order} from {self.n_runs} runs"
        return Summary(title, table, [claim, assumed])

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each output's empirical CDF, with its bounds."""
        from ...plotting.analyses.distribution import plot_tolerance

        return plot_tolerance(self.y, np.ravel(self.lower), np.ravel(self.upper), self.names, ax)


def tolerance_bound(
    y: Any,
    content: float = 0.95,
    confidence: float = 0.95,
    *,
    side: str = "upper",
    joint: bool = False,
) -> ToleranceBound:
    """Wilks' bound on `content` of an output's distribution, from independent random runs.

    The bound is the least extreme run that still gives the confidence. With too few runs, the
    error says how many are needed: 59 for the defaults.

    Parameters
    ----------
    y : array (n,) or (n, m), Series, DataFrame or Runs; or curves and maps, as for `fit`
        Keep failed runs in, as NaN: each counts as lying beyond the bound.
    content, confidence : float
        Strictly between 0 and 1.
    side : {"upper", "lower", "both"}
    joint : bool
        Whether `content` of the outcomes must meet every output's bounds at once.

    Returns
    -------
    ToleranceBound

    Examples
    --------
    >>> float(tolerance_bound(range(1, 60))), tolerance_bound(range(1, 94)).value
    (59.0, 92.0)
    """
    choice("side", side, ("upper", "lower", "both"))
    for name, share in (("content", content), ("confidence", confidence)):
        if not (isinstance(share, Real) and 0 < share < 1):
            raise ValueError(f"{name} must lie strictly between 0 and 1, as 0.95; got {share!r}.")
    table, single = _outputs(y)
    values, names = table.values, table.names
    n, failed = len(values), ~np.isfinite(values)

    # n runs cut the distribution into n + 1 blocks of exchangeable mass. Without r blocks, the rest
    # holds `content` with probability P(Binomial(n, 1 - content) >= r). Each bound drops `order`.
    bounds = (2 if side == "both" else 1) * (len(names) if joint else 1)
    reached = binom.sf(bounds * np.arange(1, n // bounds + 1) - 1, n, 1 - content)
    order = int(np.count_nonzero(reached >= confidence))
    needed = bounds + int(nbinom.ppf(confidence, bounds, 1 - content))
    if not order:
        raise ValueError(
            f"A tolerance bound with content {content:g}, confidence {confidence:g} and "
            f"side={side!r} needs at least {needed} runs; got {n}. Add {needed - n} more at random."
        )
    lower, upper = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    if side != "upper":
        lower = np.sort(np.where(failed, -np.inf, values), axis=0)[order - 1]
    if side != "lower":
        upper = np.sort(np.where(failed, np.inf, values), axis=0)[n - order]

    diagnostics = []
    if failed.any():
        diagnostics.append(
            Diagnostic("failed_beyond_bound", failed=failed.any(axis=1).sum(), runs=n)
        )
        diagnostics += per_output("no_finite_bound", names, failed.sum(axis=0) >= order)
    return ToleranceBound(
        lower=float(lower[0]) if single else lower,
        upper=float(upper[0]) if single else upper,
        side=side,
        content=content,
        confidence=confidence,
        achieved_confidence=float(reached[order - 1]),
        order=order,
        runs_needed=needed,
        joint=joint,
        names=names,
        y=values,
        warnings=sound(diagnostics),
        fields=fields_among(names, table.layout.fields),
    )


def _outputs(y: Any) -> tuple[OutputTable, bool]:
    """The outputs as `(n, m)` with NaN for failed runs, and whether y was 1-D."""
    if isinstance(y, Runs):
        own, single = _outputs(y.y.squeeze(axis="columns"))
        failed = np.full((len(y.failed), len(own.names)), np.nan)
        return replace(own, values=np.vstack([own.values, failed])), single
    y = as_table(y) if isinstance(y, dict) and not has_fields(y) else y
    if (table := flatten(y)) is not None:
        return table, len(table.names) == 1 and not table.layout.fields
    if np.iscomplexobj(y := as_pandas(y)):
        raise ValueError("y holds complex values. Pass their parts or their modulus.")
    if isinstance(y, pd.Series | pd.DataFrame):
        values = y.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        values = np.array(y, dtype=float)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y must have one row per run, (n,) or (n, m); got shape {values.shape}.")
    single = values.ndim == 1
    values = values[:, None] if single else values
    return OutputTable(values, names_of_outputs(y, values.shape[-1]), OutputLayout()), single
