"""The runs behind approximate and multi-fidelity moments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...core.arrays import Array
from ..marks import BLUE, DARK, GREY, band, named_rows
from ..style import axes, legend_above, panels, text, unwrapped, with_legend

_MOST_PANELS = 12
_MOST_POINTS = 1000


def plot_moments(
    names: Sequence[str], mean: Array, std: Array, y: Array, method: str, ax: Any
) -> Any:
    """For each output its runs in rising order, over the bands. A field gets bands along it."""
    field, shown = len(names) > _MOST_PANELS, np.arange(0, len(y), -(-len(y) // _MOST_POINTS))
    grid = [axes(ax)] if field else panels(ax, len(names))
    for j, panel in enumerate(grid):
        x = np.arange(len(names)) if field else np.array([0.5, len(y) + 0.5])
        columns = slice(None) if field else [j, j]
        for width in (2, 1):
            low, high = ((mean + side * width * std)[columns] for side in (-1, 1))
            band(panel, x, low, high, f"± {width} std", alpha=0.25 / width)
        panel.plot(x, mean[columns], color=BLUE, label="mean")
        if field:
            panel.set(xlabel="output", ylabel="value")
        else:
            panel.plot(shown + 1, np.sort(y[:, j])[shown], ".", color=DARK, label="runs")
            panel.set(xlabel="runs, in rising order", ylabel=text(names[j]))
            panel.locator_params(axis="x", integer=True)
    grid[0].set_title(f"By {method}", fontsize="medium")
    return with_legend(grid, ncols=2, loc="upper left")


def plot_budget(levels: pd.DataFrame, n_pilot: int, ax: Axes | None) -> Any:
    """A bar per level, costliest on top: what the pilot spent, and what the estimate did."""
    ax, levels = axes(ax), levels.sort_values("cost")[::-1]
    rows, pilot = named_rows(ax, levels.index), n_pilot * levels["cost"]
    ax.barh(rows, pilot, color=GREY, label="pilot")
    bars = ax.barh(rows, levels["spent"] - pilot, left=pilot, color=BLUE, label="estimate")
    counts = zip(levels["runs"], levels["used"])
    labels = [f"{n:,} runs" + ("" if used else ", dropped") for n, used in counts]
    ax.bar_label(bars, labels, padding=4)
    ax.set(xlabel="cost spent", xlim=(0, 1.3 * levels["spent"].max()))
    legend_above(ax)
    return unwrapped([ax])
