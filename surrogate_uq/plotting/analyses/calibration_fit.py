"""Observations beside a calibrated simulator and its forecast, and their residuals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...core.arrays import Array
from ...core.estimate import Z95
from ...core.outputs.layout import Axis
from ...core.outputs.panel import FitPanel
from ..curves import along
from ..marks import BLUE, CYCLE, DARK, GREY, band, named_rows
from ..style import legend, panels, quantity, text, unwrapped

_MOST_ROWS = 30  # scalars in one panel: those with the largest residuals
_CROWDED = 100  # observations, which then have no error bars


def plot_fit(shown: Sequence[FitPanel], ax: Any, *, residuals: bool = False) -> Any:
    if not shown:
        raise ValueError('The forecast of a map has no plot. Draw prediction["name"].value.')
    grid, keyed = panels(ax, len(shown), height=3.4), False
    for each, panel in zip(grid, shown):
        if panel.axis is not None:
            handles = _series(each, panel, residuals)
            handles = handles if keyed else [*_key(panel, residuals), *handles]
            if handles:
                legend(each, handles=handles)
            keyed = True
        elif panel.places is not None:
            _map(each, panel, residuals)
        else:
            _scalars(each, panel.observed)
    return unwrapped(grid)


def _placed(axis: Axis, shown: Array, x: pd.Series) -> Array:
    """On a panel where the axis's own values stand at `shown`, which may be dates."""
    if shown.dtype.kind != "M":
        return x.to_numpy(dtype=float)
    return np.asarray(shown[0] + pd.to_timedelta(x - axis.values[0], unit="D").to_numpy())


def _series(ax: Axes, panel: FitPanel, residuals: bool) -> list[Any]:
    """Gives the legend's entries for the conditions."""
    assert panel.axis is not None and panel.forecast is not None
    shown, groups = along(panel.axis, ax.xaxis), [*panel.forecast.groupby("series", sort=False)]
    few, handles = len(groups) < len(CYCLE), []
    colours: Any = CYCLE if few else colormaps["viridis"](np.linspace(0, 0.9, len(groups)))
    for k, ((label, own), colour) in enumerate(zip(groups, colours)):
        x, base = _placed(panel.axis, shown, own["x"]), own["simulator"] * residuals
        value, low, high, simulator = (own[c] - base for c in ("value", "low", "high", "simulator"))
        if panel.axis.dtype == "O" or len(own) == 1:
            bars = [value - low, high - value]
            ax.errorbar(x, value, bars, fmt="_", color=colour, elinewidth=7, alpha=0.4)
            ax.plot(x, simulator, "x", color=colour)
        else:
            band(ax, x, low, high, color=colour, alpha=0.3)
            ax.plot(x, value, color=colour, linewidth=1.2)
            ax.plot(x, simulator, color=GREY if residuals else colour, linewidth=1, linestyle="--")
        if panel.observed is not None:
            seen = panel.observed[panel.observed["series"] == label]
            at = _placed(panel.axis, shown, seen["x"])
            crowded = len(panel.observed) > _CROWDED
            y = seen["observed"] - seen["predicted"] * residuals
            noise, size = (None, 1.5) if crowded else (Z95 * seen["noise"], 3)
            ink = colour if len(groups) > 1 else DARK
            ax.errorbar(at, y, noise, fmt="o", elinewidth=0.6, color=ink, markersize=size)
        if label and (few or k in (0, len(groups) - 1)):
            handles.append(Line2D([], [], color=colour, label=text(label)))
    if panel.axis.dtype == "O":
        ax.tick_params("x", labelrotation=30, labelrotation_mode="xtick", labelsize="small")
    ax.set_ylabel(quantity(panel.name + " less the simulator" * residuals, panel.name))
    return handles


def _key(panel: FitPanel, residuals: bool) -> list[Any]:
    assert panel.forecast is not None and panel.axis is not None
    colour = BLUE if panel.forecast["series"].nunique() == 1 else GREY
    points = panel.axis.dtype == "O"
    line: Any = {"marker": "x", "linestyle": ""} if points else {"linestyle": "--"}
    key = [
        Patch(color=colour, alpha=0.3, linewidth=0, label="real system, 95%"),
        Line2D([], [], color=GREY if residuals else colour, label="calibrated simulator", **line),
    ]
    seen = Line2D([], [], color=DARK, marker="o", markersize=3, linestyle="", label="observed")
    return key if panel.observed is None else [seen, *key]


def _map(ax: Axes, panel: FitPanel, residuals: bool) -> None:
    assert panel.observed is not None and panel.places is not None
    observed, predicted = panel.observed["observed"], panel.observed["predicted"]
    if not residuals:
        ax.plot(predicted, observed, "o", color=BLUE, markersize=2.5)
        ax.axline((predicted.mean(),) * 2, slope=1, color=GREY, linestyle="--", linewidth=1)
        ax.set_xlabel(quantity(f"{panel.name} of the calibrated simulator", panel.name))
        ax.set_ylabel(quantity(f"observed {panel.name}", panel.name))
        return
    (*_, up, across), (*_, y, x) = panel.axes, panel.places.T
    x, y = (np.exp(at) if axis.logarithmic else at for at, axis in ((x, across), (y, up)))
    x, y = (
        _placed(axis, along(axis, drawn), pd.Series(at))
        for at, axis, drawn in ((x, across, ax.xaxis), (y, up, ax.yaxis))
    )
    dots = ax.scatter(x, y, c=observed - predicted, cmap="RdBu_r", norm=CenteredNorm(), marker="s")
    ax.figure.colorbar(dots, ax=ax, label=quantity(f"{panel.name} less the simulator", panel.name))


def _scalars(ax: Axes, table: Any) -> None:
    misses = (table["observed"] - table["predicted"]) / table["error"]
    misses = misses[misses.index.isin(misses.abs().nlargest(_MOST_ROWS).index)]
    ax.axvspan(-Z95, Z95, color=BLUE, alpha=0.15, linewidth=0)
    ax.axvline(0, color=GREY, linestyle="--", linewidth=1)
    ax.plot(misses, named_rows(ax, misses.index), "o", color=DARK, markersize=4)
    ax.set_xlabel("observed less simulator, in standard errors")
