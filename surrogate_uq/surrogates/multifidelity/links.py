"""The candidate links of one level, each fitted and validated on that level's runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ..blend import Blend
from ..constant import fit_constant, is_constant
from ..data.table import RunTable
from ..gaussian.fitting import Specification, Tuned, condition, start, tune
from ..gaussian.posterior import LinearTrend
from ..warps import Coordinates, OutputWarp
from .cokriging import Link

TableFit: TypeAlias = Callable[[RunTable], Blend]

_FLEXIBLE_RUNS = 10  # from which a link may warp its inputs, or be nonlinear in the level below


@dataclass(frozen=True)
class LinkCandidate:
    """A link with its held-out predictions of the level's runs, the levels below taken as exact.

    `terms` counts the coefficients that it takes from these runs alone.
    """

    link: Link
    held_mean: Array
    held_std: Array
    terms: int = 1

    @staticmethod
    def of(link: Link, g: Array, terms: int = 1) -> "LinkCandidate":
        """The level's runs are the last that the link's model was fitted to."""
        mean, std = link.model.held_mean[-len(g) :], link.model.held_std[-len(g) :]
        return LinkCandidate(link, link.to_level(mean, g), std * link.error_factor(g), terms)


def alone(table: RunTable, fit: TableFit) -> LinkCandidate:
    return LinkCandidate.of(Link("alone", fit(table), "its own runs alone"), table.y)


def pooled(tables: Sequence[RunTable], joined: RunTable, fit: TableFit) -> LinkCandidate:
    """One model of all runs, with the level as an input: the best use of levels that nearly agree.

    `joined` holds the rows of `tables` in order, grouped across the levels.
    """
    level = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    table = replace(
        joined.with_column(level),
        y=np.concatenate([table.y for table in tables]),
        noise=np.concatenate([table.noise for table in tables]),
        fit_nugget=any(table.fit_nugget for table in tables),
    )
    link = Link("pooled", fit(table), "one model of all levels", level=len(tables) - 1.0)
    return LinkCandidate.of(link, tables[-1].y)


def corrections(table: RunTable, lower: RunTable, g: Array, source: int) -> Iterator[LinkCandidate]:
    """Links to the level `source`, whose runs are `lower` and whose predictions here are `g`."""
    runs, step = table.n_groups, 1e-3 * float(lower.y.std())

    def candidate(form: str, model: Blend, words: str, terms: int = 1) -> LinkCandidate:
        return LinkCandidate.of(Link(form, model, words, source, step), g, terms)

    yield candidate("sum", _process(replace(table, y=table.y - g)), "{} plus a correction")
    if OutputWarp.possible(table) and OutputWarp.possible(lower) and (g * lower.y[0] > 0).all():
        ratios = replace(table, y=table.y / g, noise=table.noise / g**2)
        yield candidate("product", _process(ratios), "{} times a correction")
    if runs < 3 or np.ptp(g) < step:
        return
    # The kernel leaves out a column that is constant, so only the trend sees g.
    both, x_only = table.with_column(g), table.with_column(0 * g)
    coordinates = Coordinates.of(both)
    T = coordinates(both.X)
    scaled = LinearTrend(coordinates, np.array([len(T) - 1]))
    yield candidate("joint", _process(both, x_only, scaled), "{} scaled, plus a correction", 2)
    if runs >= len(T) + 2 and np.linalg.cond(T) < 1e6:
        linear, words = LinearTrend(coordinates, np.arange(len(T))), "{} scaled, plus a trend"
        yield candidate("joint", _process(both, x_only, linear), words, len(T) + 1)
    if runs >= _FLEXIBLE_RUNS:  # Perdikaris, Raissi, Damianou, Lawrence and Karniadakis (2017)
        yield candidate("joint", _process(both, both, scaled), "a function of {}", 3)


def _process(
    table: RunTable, seen: RunTable | None = None, trend: LinearTrend | None = None
) -> Blend:
    """A Gaussian process, smooth or rough, whose kernel takes the columns that vary in `seen`."""
    if is_constant(table.y):
        return fit_constant(table)
    warped, visible = table.n_groups >= _FLEXIBLE_RUNS, seen or table

    def search(rows: Array | slice) -> Tuned:
        found = []
        for correlation in ("cauchy", "matern52"):
            model = Specification(correlation, log_inputs=warped, warp_inputs=warped)
            settings, constant = start(model, visible)
            found.append(tune(settings, trend or constant, table.rows(rows), steps=25))
        return min(found, key=lambda tuned: tuned.loss)

    # A fold that leaves no more runs than the trend has terms cannot tune anything.
    freedom = len(table) - np.bincount(table.folds).max() - 1 - (len(trend.kept) if trend else 0)
    retune = (lambda fold: search(~table.fold_masks()[fold])) if freedom >= 2 else None
    return Blend.of(table, [condition(search(slice(None)), table, retune)])
