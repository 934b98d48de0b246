"""A difference between two sets of inputs, and the inputs behind an event."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.estimate import Estimate
from ...core.figure import Figure
from ..marks import BLUE, DARK, GREY, RED, band, interval_bars, named_rows
from ..style import axes, figure_label, panels, text, unwrapped, with_legend

_BINS = 40
_MOST_BARS = 12


def plot_difference(figures: Sequence[Figure], labels: Sequence[str], ax: Any) -> None:
    """The difference starts from the first figure, so that all three intervals share a scale."""
    before, after, change = (figure.estimate for figure in figures)
    rows = [(before, 0.0, GREY), (after, 0.0, BLUE), (change, before.value, RED)]
    for k, (each, start, colour) in zip(named_rows(ax, [*labels, "difference"]), rows):
        ax.plot([start + each.low, start + each.high], [k, k], color=colour, linewidth=3)
        ax.plot(start + each.value, k, "o", color=colour, markeredgecolor="white")
    ax.plot([before.value, after.value], [2, 2], color=RED, linewidth=0.8)
    ax.axvline(before.value, color=DARK, linestyle=":", linewidth=1)
    ax.set_xlabel(figure_label(figures[0]))
    ax.locator_params(axis="x", nbins=5)
    top = ax.secondary_xaxis("top", (lambda x: x - before.value, lambda x: x + before.value))
    top.set_xlabel(f"difference: {change.plain()}", color=RED, fontsize="small")
    top.locator_params(axis="x", nbins=5)
    top.tick_params(colors=RED)


def plot_difference_band(change: Estimate, name: str, ax: Any) -> Any:
    """The difference along a field."""
    ax, x = axes(ax), np.arange(len(change.value))
    ax.plot(x, change.value, color=BLUE, label="estimate")
    band(ax, x, change.low, change.high, "95% band")
    ax.axhline(0, color=DARK, linestyle=":", linewidth=1)
    ax.set(xlabel="output number", ylabel=text(name))
    return with_legend([ax])


def plot_given_inputs(usual: pd.DataFrame, given: pd.DataFrame, condition: str, ax: Any) -> Any:
    """A panel for each column: its distribution as it usually is, and given the event."""
    grid = panels(ax, usual.shape[1])
    series = ((usual, GREY, "all cases"), (given, RED, text(f"given {condition}")))
    for name, panel in zip(usual, grid):
        both = pd.concat([usual[name], given[name]])
        if both.nunique() <= _BINS // 2 or not pd.api.types.is_numeric_dtype(both):
            values = sorted(both.unique(), key=None if both.dtype.kind in "iuf" else str)
            for side, (rows, colour, label) in zip((-0.2, 0.2), series):
                shares = rows[name].value_counts(normalize=True).reindex(values, fill_value=0)
                panel.bar(np.arange(len(values)) + side, shares, 0.4, color=colour, label=label)
            panel.set_xticks(range(len(values)), [text(value) for value in values])
        else:
            edges = np.linspace(both.quantile(0.001), both.quantile(0.999), _BINS + 1).tolist()
            for rows, colour, label in series:
                panel.hist(rows[name], edges, density=True, color=colour, alpha=0.6, label=label)
            panel.locator_params(axis="x", nbins=5)
        panel.set(xlabel=text(name), yticks=[])
        panel.spines["left"].set_visible(False)
    grid[0].set_ymargin(0.3)
    return with_legend(grid, loc="upper left")


def plot_parameter_effects(figures: Sequence[Figure], base: Figure, ax: Any) -> Any:
    """A panel for each kind of change, with its largest effects."""
    kinds = list(dict.fromkeys(figure.row["change"] for figure in figures))
    grid = panels(ax, len(kinds))
    for kind, panel in zip(kinds, grid):
        own = [figure for figure in figures if figure.row["change"] == kind][:_MOST_BARS]
        rows = named_rows(panel, (figure.row["input"] for figure in own))
        interval_bars(panel, rows, Estimate.join([figure.estimate for figure in own]), color=BLUE)
        panel.axvline(0, color=DARK, linewidth=0.8)
        panel.set(title=text(kind), xlabel=figure_label(base, "change in "))
        panel.locator_params(axis="x", nbins=4)
    return unwrapped(grid)
