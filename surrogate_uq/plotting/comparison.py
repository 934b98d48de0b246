"""Surrogates side by side, and designs side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, ScalarFormatter

from .style import BLUE, CYCLE, MARKERS, RED, panels, text

_FLOOR = 1e-16  # an error of exactly zero has no place on a logarithmic axis


def plot_candidates(table: pd.DataFrame, estimates: Mapping[str, pd.DataFrame], ax: Any) -> Any:
    """A row per candidate, best on top: its error, then each statistic with its interval."""
    grid, rows = panels(ax, 1 + len(estimates)), np.arange(len(table))
    grid[0].plot(table["error"].clip(lower=_FLOOR), rows, "o", color=BLUE)
    grid[0].set(xlabel="error on unseen runs / std")
    if table["error"].max() > 10 * table["error"].min():
        grid[0].set_xscale("log")
    for row in rows[table["error"].isna()]:
        grid[0].text(
            0.02, row, "failed", color=RED, va="center", transform=grid[0].get_yaxis_transform()
        )
    for panel, (label, found) in zip(grid[1:], estimates.items()):
        found = found.reindex(table.index)
        panel.hlines(rows, found["low"], found["high"], color=BLUE)
        panel.plot(found["value"], rows, "o", color=BLUE)
        panel.set(xlabel=text(label))
        panel.locator_params(axis="x", nbins=4)
    for panel in grid:
        panel.set_yticks(rows, [text(name) for name in table.index])
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.grid(axis="y", alpha=0.3)
    return grid[0] if len(grid) == 1 else grid


def plot_designs(table: pd.DataFrame, labels: Mapping[str, str], ax: Any) -> Any:
    """A panel for each column in `labels`, with a line per method against the number of runs."""
    grid = panels(ax, len(labels))
    for panel, (column, label) in zip(grid, labels.items()):
        for k, (method, rows) in enumerate(table.groupby("method", sort=False)):
            rows = rows.dropna(subset=[column])
            style: dict[str, Any] = {"marker": MARKERS[k], "markersize": 4, "color": CYCLE[k]}
            panel.plot(rows["runs"], rows[column].clip(lower=_FLOOR), label=method, **style)
        _log_axes(panel, table["runs"])
        panel.set(ylabel="error / std", title=label)
    grid[0].legend(frameon=False, fontsize="small")
    return grid[0] if len(grid) == 1 else grid


def _log_axes(panel: Axes, runs: pd.Series) -> None:
    panel.set(xscale="log", yscale="log", xlabel="runs", xticks=np.unique(runs))
    panel.xaxis.set_major_formatter(ScalarFormatter())
    panel.xaxis.set_minor_formatter(NullFormatter())
