"""Surrogates side by side, and designs side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter, ScalarFormatter

from .marks import BLUE, RED, named_rows, series
from .style import panels, text, unwrapped, with_legend

_FLOOR = 1e-16  # an error of exactly zero has no place on a logarithmic axis


def plot_candidates(table: pd.DataFrame, estimates: Mapping[str, pd.DataFrame], ax: Any) -> Any:
    """A row per candidate, best on top: its error, then each statistic with its interval."""
    grid, rows = panels(ax, 1 + len(estimates)), np.arange(len(table))
    grid[0].plot(table["error"].clip(lower=_FLOOR), rows, "o", color=BLUE)
    grid[0].set(xlabel="error on unseen runs / std")
    if table["error"].max() > 10 * table["error"].min():
        grid[0].set_xscale("log")
    edge = grid[0].get_yaxis_transform()
    for row in rows[table["error"].isna()]:
        grid[0].text(0.02, row, "failed", color=RED, va="center", transform=edge)
    for panel, (label, found) in zip(grid[1:], estimates.items()):
        found = found.reindex(table.index)
        panel.hlines(rows, found["low"], found["high"], color=BLUE)
        panel.plot(found["value"], rows, "o", color=BLUE)
        panel.set(xlabel=text(label))
        panel.locator_params(axis="x", nbins=4)
    for panel in grid:
        named_rows(panel, table.index)
        panel.grid(axis="y", alpha=0.3)
    return unwrapped(grid)


def plot_designs(table: pd.DataFrame, labels: Mapping[str, str], ax: Any) -> Any:
    """A panel for each column in `labels`, with a line per method against the number of runs."""
    grid = panels(ax, len(labels))
    for panel, (column, label) in zip(grid, labels.items()):
        for k, (method, rows) in enumerate(table.groupby("method", sort=False)):
            rows = rows.dropna(subset=[column])
            panel.plot(rows["runs"], rows[column].clip(lower=_FLOOR), label=method, **series(k))
        panel.set(xscale="log", yscale="log", xticks=np.unique(table["runs"]))
        panel.set(xlabel="runs", ylabel="error / std", title=label)
        panel.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    return with_legend(grid)
