"""The corner plot of a posterior."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from ...core.arrays import Array
from ..marks import BLUE, GREY
from ..style import panels, text, unwrapped

_BINS = 64
_REGIONS = {"95%": (0.95, "#B3D5E8"), "68%": (0.68, BLUE)}


def plot_corner(
    samples: pd.DataFrame, priors: Mapping[str, Any], ax: Any, label: str = "posterior"
) -> Any:
    """The panels of the lower triangle, row by row."""
    names, d = list(samples), samples.shape[1]
    places = [(i, j) for i in range(d) for j in range(i + 1)]
    if own := ax is None and d > 1:
        side = max(1.7 * d, 5.2)
        figure = plt.figure(figsize=(side + 0.6, side), layout="constrained")
        ax = [figure.add_subplot(d, d, i * d + j + 1) for i, j in places]
    elif np.shape(ax) == (d, d):
        ax = [ax[i][j] for i, j in places]
    grid = panels(ax, len(places))
    values, edges = zip(*(_binned(samples[name], priors[name]) for name in names))
    for each, (i, j) in zip(grid, places):
        each.spines[["top", "right"]].set_visible(False)
        if i == j:
            _marginal(each, values[j], edges[j], priors[names[j]])
        else:
            rough = [priors[names[k]].discrete for k in (j, i)]
            _pair(each, values[j], values[i], (edges[j], edges[i]), rough)
            _scale(each.yaxis, names[i], priors[names[i]], edges[i], labelled=j == 0)
        _scale(each.xaxis, names[j], priors[names[j]], edges[j], labelled=i == d - 1)
    handles: list[Any] = [Line2D([], [], color=GREY, linestyle="--", label="prior")]
    handles.append(Line2D([], [], color=BLUE, label=label))
    if d > 1:
        handles += [Patch(color=c, label=f"{share} region") for share, (_, c) in _REGIONS.items()]
    (figure if own else grid[0]).legend(handles=handles, loc="upper right", frameon=False)
    return unwrapped(grid)


def _binned(column: pd.Series, prior: Any) -> tuple[Array, Array]:
    """The values, with labels as their positions, and the edges of their bins."""
    if labels := getattr(prior, "labels", None):
        positions = column.map({label: k for k, label in enumerate(labels)})
        return positions.to_numpy(dtype=float), np.arange(len(labels) + 1) - 0.5
    values = column.to_numpy(dtype=float)
    low, high = np.quantile(values, [0.0005, 0.9995])
    if prior.integer and high - low < _BINS:
        return values, np.arange(np.floor(low), high + 2) - 0.5
    margin = 0.1 * (high - low) or 0.5
    least, most = (-np.inf, np.inf) if prior.discrete else prior.support()
    return values, np.linspace(max(low - margin, least), min(high + margin, most), _BINS + 1)


def _marginal(ax: Axes, values: Array, edges: Array, prior: Any) -> None:
    shares = np.histogram(values, edges)[0] / len(values)
    ax.stairs(shares, edges, color=BLUE, linewidth=1.4)
    before = prior.probabilities if hasattr(prior, "labels") else np.diff(prior.cdf(edges))
    if prior.discrete:
        ax.stairs(before, edges, color=GREY, linestyle="--")
    else:
        ax.plot((edges[1:] + edges[:-1]) / 2, before, color=GREY, linestyle="--")
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


def _pair(ax: Axes, x: Array, y: Array, edges: tuple[Array, Array], rough: list[bool]) -> None:
    """The smallest regions that hold each share of a slightly smoothed histogram."""
    counts = gaussian_filter(np.histogram2d(x, y, edges)[0], np.where(rough, 0, 0.8))
    falling = np.sort(counts.ravel())[::-1]
    held = falling.cumsum() / falling.sum()
    for share, colour in _REGIONS.values():
        level = falling[np.searchsorted(held, share)]
        if any(rough):
            inside = np.ma.masked_less(counts.T, level)
            ax.pcolormesh(*edges, inside, cmap=ListedColormap([colour]))
        else:
            centres = (np.linspace(each[0], each[-1], _BINS) for each in edges)
            ax.contourf(*centres, counts.T, [level, np.inf], colors=colour)


def _scale(axis: Any, name: str, prior: Any, edges: Array, *, labelled: bool) -> None:
    axis.axes.set(**{f"{axis.axis_name}lim": (edges[0], edges[-1])})
    if labels := getattr(prior, "labels", None):
        axis.set_ticks(range(len(labels)), [text(label) for label in labels])
    else:
        axis.set_major_locator(MaxNLocator(3, integer=prior.integer))
    if labelled:
        axis.set_label_text(text(name))
    else:
        axis.set_tick_params(label1On=False)
        axis.get_offset_text().set_visible(False)
