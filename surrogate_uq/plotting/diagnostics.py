"""Support and convergence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .style import BLUE, CYCLE, DARK, GREY, MARKERS, ORANGE, RED, axes, legend_below, panels, text

_MOST_BARS = 25


def plot_support(
    by_input: pd.DataFrame, faults: Sequence[str], outside: float, ax: Axes | None
) -> Axes:
    """Bars of the probability below and above the runs' range; of many inputs, the worst."""
    ax, total = axes(ax), by_input["below"] + by_input["above"]
    shown = by_input[total.rank(ascending=False, method="first") <= _MOST_BARS]
    rows = np.arange(len(shown))
    ax.barh(rows, shown["below"], color=BLUE, label="below the runs")
    ax.barh(
        rows, shown["above"], left=shown["below"], color=ORANGE, hatch="//", label="above the runs"
    )
    ax.set_yticks(rows, [text(name) + " (at fault)" * (name in faults) for name in shown.index])
    for label, name in zip(ax.get_yticklabels(), shown.index):
        label.set_color(RED if name in faults else DARK)
    ax.set(
        xlim=(0, max(0.25, 1.1 * total.max())), ylim=(len(rows) - 0.4, -0.6), xlabel="probability"
    )
    ax.set_title(f"{outside:.1%} of the inputs lie outside the support")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_error_decay(history: pd.DataFrame, table: pd.DataFrame, ax: Any) -> Any:
    """For each output, sampling errors against the sample count, over the surrogate's errors."""
    outputs = list(history.groupby("output", sort=False))
    grid = panels(ax, len(outputs), height=3.7)
    for panel, (output, rows) in zip(grid, outputs):
        for k, (statistic, line) in enumerate(
            rows[rows["sampling_error"] > 0].groupby("statistic", sort=False)
        ):
            floor, rate = table.loc[(output, statistic), ["surrogate_error", "rate"]]
            label = f"{statistic} (rate {rate:.2f})"
            panel.loglog(
                line["samples"],
                line["sampling_error"],
                marker=MARKERS[k],
                markersize=3.5,
                color=CYCLE[k],
                label=label,
            )
            if floor > 0:
                panel.axhline(floor, color=CYCLE[k], linestyle=":", linewidth=1)
        if (table.loc[output, "surrogate_error"] > 0).any():
            panel.plot([], [], color=GREY, linestyle=":", label="surrogate's error")
        panel.set(xlabel="samples", ylabel="standard error", title=text(output))
        if panel.lines:
            legend_below(panel, column_inches=1.3)
    return grid[0] if len(grid) == 1 else grid


def plot_history(history: pd.DataFrame, counted: str, ax: Any) -> Any:
    """A panel per output and statistic: value and interval against the column `counted`."""
    groups = list(history.groupby(["output", "statistic"], sort=False))
    grid = panels(ax, len(groups))
    for panel, ((output, statistic), rows) in zip(grid, groups):
        panel.fill_between(
            rows[counted],
            rows["low"],
            rows["high"],
            color=BLUE,
            alpha=0.2,
            linewidth=0,
            label="95% sampling interval" if counted == "samples" else "95% interval",
        )
        panel.plot(rows[counted], rows["value"], "o-", color=BLUE, markersize=3.5, label="value")
        wide = rows[counted].max() > 30 * rows[counted].min()
        panel.set(
            xscale="log" if wide else "linear",
            xlabel=counted,
            ylabel=text(f"{statistic} of {output}"),
        )
    grid[0].legend(frameon=False, fontsize="small")
    return grid[0] if len(grid) == 1 else grid
