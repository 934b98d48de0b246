"""The inputs' distributions, and the rows of a design."""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array
from ..core.names import check_known
from .marks import BLUE, CYCLE, DARK, ORANGE, band
from .style import axes, panels, text, unwrapped, with_legend

_TAIL = 0.002  # the probability left off each side of a panel
_MOST_STEMS = 200
_MOST_BINS = 30
_MOST_PAIRS = 10


def plot_inputs(marginals: Mapping[str, Any], bounds: Mapping[str, Any], ax: Any) -> Any:
    """A panel for each input, with the range `bounds[name]` shaded where it is given."""
    check_known("support", bounds, list(marginals), "input")
    grid = panels(ax, len(marginals), columns=3 if len(marginals) <= 12 else 5)
    shaded = [name for name in marginals if name in bounds]
    shaded = [name for name in shaded if not hasattr(marginals[name], "labels")]
    for each, (name, marginal) in zip(grid, marginals.items()):
        each.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=marginal.discrete))
        _draw(each, marginal)
        each.set_xlabel(text(name))
        each.set_ylim(bottom=0)
        if name in shaded:
            left, right = each.get_xlim()
            low, high = np.nan_to_num(bounds[name], neginf=left, posinf=right)
            each.axvspan(low, high, color=ORANGE, alpha=0.2, zorder=0, label="range of the runs")
        if name in shaded[:1]:
            each.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    return unwrapped(grid)


def _draw(ax: Axes, marginal: Any) -> None:
    low, high = marginal.support()
    if hasattr(marginal, "labels"):
        ax.bar(marginal.values, marginal.probabilities, color=BLUE, width=0.6)
        long = len("".join(map(str, marginal.labels))) > 25
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if long else {}
        ax.set_xticks(marginal.values, [text(label) for label in marginal.labels], **slant)
        ax.set_ylabel("probability")
    elif low == high:
        ax.plot([low, low], [0, 1], "o-", color=BLUE, markevery=[1])
        ax.set(xticks=[low], yticks=[], ylabel="constant")
    elif marginal.epistemic and hasattr(marginal, "intervals"):
        for corner in product(*((each.low, each.high) for each in marginal.intervals.values())):
            _density(ax, marginal.at(*corner), shade=0.06)
        ax.set_ylabel("density, extreme cases")
    elif marginal.epistemic:
        ax.plot([low, high], [0.5, 0.5], "|-", color=BLUE, linewidth=2, markersize=18)
        ax.set(ylim=(0, 1), yticks=[], ylabel="interval")
    elif marginal.discrete or marginal.mixed:
        _masses(ax, marginal)
    else:
        _density(ax, marginal, shade=0.2)
        ax.set_ylabel("density")


def _view(marginal: Any) -> tuple[float, float]:
    """The bulk of a distribution, reaching to an end of its range where that is near."""
    low, high = marginal.ppf(np.array([_TAIL, 1 - _TAIL]))
    least, most = marginal.support()
    near = 0.1 * (high - low)
    return least if low - least <= near else low, most if most - high <= near else high


def _density(ax: Axes, marginal: Any, shade: float) -> None:
    # Mean densities of narrow cells stay finite where the density itself does not.
    edges = np.linspace(*_view(marginal), 401)
    x, y = (edges[1:] + edges[:-1]) / 2, np.diff(marginal.cdf(edges)) / np.diff(edges)
    ax.plot(x, y, color=BLUE)
    band(ax, x, y, 0, alpha=shade)


def _masses(ax: Axes, marginal: Any) -> None:
    low, high = _view(marginal)
    values, shares = marginal.nodes
    shown = (low <= values) & (values <= high)
    if marginal.discrete and shown.sum() <= _MOST_STEMS and hasattr(marginal, "probabilities"):
        ax.vlines(values[shown], 0, shares[shown], color=BLUE)
        ax.plot(values[shown], shares[shown], "o", color=BLUE, markersize=4)
        ax.set_ylabel("probability")
        return
    bins = int(np.clip(np.sqrt(len(getattr(marginal, "values", values))), 8, _MOST_BINS))
    heights, edges = np.histogram(values, bins, (low, high), weights=shares)
    ax.stairs(heights / np.diff(edges), edges, color=BLUE, alpha=0.5, fill=True)
    ax.set_ylabel("density")


def plot_design(X: pd.DataFrame, ax: Any = None) -> Any:
    """A scatter for each pair of columns; a single column is drawn against the row's number."""
    columns = [X[name] for name in X.columns]
    if len(columns) == 1:
        columns.append(pd.Series(np.arange(len(X)), name="row"))
    pairs = list(combinations(columns, 2))
    grid = panels(ax, len(pairs))
    size = float(np.clip(1500 / len(X), 1.5, 24))
    for each, (x, y) in zip(grid, pairs):
        across, up = _place(x, each.xaxis), _place(y, each.yaxis)
        each.scatter(across, up, s=size, color=BLUE, linewidths=0, rasterized=len(X) > 2000)
    return unwrapped(grid)


def _place(column: pd.Series, axis: Axis) -> Array:
    """Label the axis, and give the column's coordinates along it."""
    axis.set_label_text(text(column.name))
    if column.dtype.kind in "fiu":
        whole = bool((column % 1 == 0).all())
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
        return column.to_numpy()
    codes, labels = pd.factorize(column)
    axis.set_ticks(range(len(labels)), [text(label) for label in labels])
    return codes


def plot_field(points: Array, draws: Array, name: str, ax: Any = None) -> Axes:
    """Draws along a line, or the first of them in colour over two coordinates."""
    ax = axes(ax)
    if points.shape[1] == 1:
        order = points[:, 0].argsort()
        for values, colour in zip(draws, CYCLE):
            ax.plot(points[order, 0], values[order], color=colour)
        ax.set(xlabel="position", ylabel=text(name))
        return ax
    size = float(np.clip(60_000 / len(points), 1, 60))
    dots = ax.scatter(*points.T[:2], size, draws[0], linewidths=0, rasterized=True)
    ax.figure.colorbar(dots, ax=ax, label=text(name))
    ax.set(xlabel="first coordinate", ylabel="second coordinate")
    return ax


def plot_fit(
    marginals: Mapping[str, list[Any]],
    data: Mapping[str, Array],
    pairs: list[tuple[str, str]],
    drawn: pd.DataFrame,
    ax: Any = None,
) -> Any:
    """Each fit and plausible others against the `data`, then the `pairs` over `drawn` rows."""
    strength = drawn.corr("spearman").abs()
    pairs = sorted(pairs, key=lambda pair: -strength.loc[pair])[:_MOST_PAIRS]
    grid = panels(ax, len(marginals) + len(pairs), columns=3 if len(marginals) <= 6 else 5)
    for each, (name, (marginal, *others)) in zip(grid, marginals.items()):
        values = data[name]
        x = values.min() + np.ptp(values) * np.linspace(-0.2, 1.2, 300)
        low, high = np.quantile([other.cdf(x) for other in others], [0.025, 0.975], axis=0)
        band(each, x, low, high, label="95% interval")
        each.plot(x, marginal.cdf(x), color=BLUE, label="fit")
        each.ecdf(values, color=DARK, linewidth=1, label="data")
        each.set(xlabel=text(name), ylabel="cumulative probability")
    for each, (a, b) in zip(grid[len(marginals) :], pairs):
        each.scatter(drawn[a], drawn[b], 4, BLUE, alpha=0.25, linewidths=0, rasterized=True)
        size = float(np.clip(1000 / len(data[a]), 1.5, 14))
        each.scatter(data[a], data[b], size, DARK, linewidths=0, rasterized=size < 2)
        views = (np.r_[drawn[c].quantile([_TAIL, 1 - _TAIL]), data[c]] for c in (a, b))
        across, up = ((v.min() - np.ptp(v) / 20, v.max() + np.ptp(v) / 20) for v in views)
        each.set(xlabel=text(a), ylabel=text(b), xlim=across, ylim=up)
    for each in grid:
        each.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return with_legend(grid)
