"""Support, and convergence as samples or runs are added."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..core.arrays import choice
from ..core.figure import Figure
from .marks import BLUE, CYCLE, DARK, GREY, ORANGE, RED, band, named_rows, series
from .style import axes, figure_label, legend_below, panels, quantity, text, unwrapped, with_legend

_MOST_BARS = 12
_MOST_PANELS = 6


def plot_support(
    by_input: pd.DataFrame, faults: Sequence[str], outside: float, ax: Axes | None
) -> Any:
    """Bars of the probability outside the runs' range: the inputs at fault, then the worst."""
    ax, total = axes(ax), by_input["below"] + by_input["above"]
    shown = by_input.loc[(total + total.index.isin(faults)).nlargest(_MOST_BARS).index]
    rows = named_rows(ax, (name + " (at fault)" * (name in faults) for name in shown.index))
    below, above = shown["below"], shown["above"]
    ax.barh(rows, below, color=BLUE, label="below the runs")
    ax.barh(rows, above, left=below, color=ORANGE, hatch="//", label="above the runs")
    for label, name in zip(ax.get_yticklabels(), shown.index):
        label.set_color(RED if name in faults else DARK)
    some = f" ({len(shown)} of {len(by_input)} inputs)" * (len(shown) < len(by_input))
    ax.set(xlim=(0, max(0.25, 1.1 * total.max())), xlabel=f"probability{some}")
    ax.set_title(f"{outside:.1%} of the inputs lie outside the support")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return with_legend([ax])


def plot_error_decay(history: pd.DataFrame, table: pd.DataFrame, ax: Any) -> Any:
    """For each output, sampling errors against the sample count, over the surrogate's errors."""
    outputs = list(history.groupby("output", sort=False))
    grid = panels(ax, len(outputs), height=3.7)
    for panel, (output, rows) in zip(grid, outputs):
        lines = rows[rows["sampling_error"] > 0].groupby("statistic", sort=False)
        for k, (statistic, line) in enumerate(lines):
            floor, rate = table.loc[(output, statistic), ["surrogate_error", "rate"]]
            label = f"{statistic} (rate {rate:.2f})"
            panel.loglog(line["samples"], line["sampling_error"], label=label, **series(k))
            if floor > 0:
                panel.axhline(floor, color=CYCLE[k], linestyle=":", linewidth=1)
        if (table.loc[output, "surrogate_error"] > 0).any():
            panel.plot([], [], color=GREY, linestyle=":", label="surrogate's error")
        panel.set(xlabel="samples", ylabel="standard error", title=text(output))
        if panel.lines:
            legend_below(panel, column_inches=1.3)
    return unwrapped(grid)


def plot_history(
    history: pd.DataFrame, figures: Sequence[Figure], statistic: str | None, counted: str, ax: Any
) -> Any:
    """A panel per figure, or for those of one `statistic`: its interval against `counted`."""
    if statistic is not None:
        choice("statistic", statistic, history["statistic"].unique())
        figures = [figure for figure in figures if figure.label == statistic]
    grid, curves = panels(ax, len(figures)), history.groupby(["output", "statistic"])
    label = "95% sampling interval" if counted == "samples" else "95% interval"
    for panel, figure in zip(grid, figures):
        rows = curves.get_group((figure.output, figure.label))
        x = rows[counted]
        band(panel, x, rows["low"], rows["high"], label)
        panel.plot(x, rows["value"], "o-", color=BLUE, markersize=3.5, label="value")
        scale = "log" if x.max() > 30 * x.min() else "linear"
        panel.set(xscale=scale, xlabel=counted, ylabel=figure_label(figure))
    return with_legend(grid)


def plot_refinement(history: pd.DataFrame, figures: Sequence[Figure], ax: Any) -> Any:
    """A panel for each target; of many, for those that end furthest from their tolerance."""
    last = history.drop_duplicates("target", keep="last")
    ratios = (last["high"] - last["low"]) / last["tolerance"]
    shown = last.loc[ratios.fillna(0).nlargest(_MOST_PANELS).index.sort_values(), "target"]
    grid, named = panels(ax, len(shown)), {figure.row[None]: figure for figure in figures}
    for panel, target in zip(grid, shown):
        own = history[history["target"] == target]
        runs, value, low, high = (own[name].to_numpy() for name in ("runs", "value", "low", "high"))
        tolerance = own["tolerance"].iloc[-1]
        # Early intervals can be far wider than the last, which must stay visible.
        span = 10 * max(tolerance, value[-1] - low[-1], high[-1] - value[-1])
        floor, ceiling = value[-1] - span, value[-1] + span
        low, high = np.where(np.isinf(low), floor, low), np.where(np.isinf(high), ceiling, high)
        band(panel, runs, low, high, "95% interval")
        panel.vlines(runs[-1], low[-1], high[-1], color=BLUE)
        panel.plot(runs, value, color=BLUE, marker=".", label="estimate")
        for side in (-1, 1):
            label = "tolerance" if side > 0 else None
            panel.axhline(value[-1] + side * tolerance, color=RED, linestyle="--", label=label)
        if 0 < span < np.inf:
            bottom, top = panel.get_ylim()
            panel.set_ylim(max(bottom, floor), min(top, ceiling))
        panel.set(xlabel="runs", ylabel=quantity(target, named[target].output, named[target].power))
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return with_legend(grid)
