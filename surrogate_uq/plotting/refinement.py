"""An interval closing as runs are added."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from .style import BLUE, RED, panels, text

_MOST_PANELS = 6


def plot_history(history: pd.DataFrame, ax: Any) -> Any:
    """A panel for each target; of many, for those that end furthest from their tolerance."""
    last = history.drop_duplicates("target", keep="last")
    ratios = (last["high"] - last["low"]) / last["tolerance"]
    shown = last.loc[ratios.fillna(0).nlargest(_MOST_PANELS).index.sort_values(), "target"]
    grid = panels(ax, len(shown))
    for panel, target in zip(grid, shown):
        own = history[history["target"] == target]
        runs, value, low, high = (own[name].to_numpy() for name in ("runs", "value", "low", "high"))
        tolerance = own["tolerance"].iloc[-1]
        # Early intervals can be far wider than the last, which must stay visible.
        reach = 10 * max(tolerance, value[-1] - low[-1], high[-1] - value[-1])
        floor, ceiling = value[-1] - reach, value[-1] + reach
        low, high = np.where(np.isinf(low), floor, low), np.where(np.isinf(high), ceiling, high)
        panel.fill_between(runs, low, high, color=BLUE, alpha=0.2, label="95% interval")
        panel.vlines(runs[-1], low[-1], high[-1], color=BLUE)
        panel.plot(runs, value, color=BLUE, marker=".", label="estimate")
        for side in (-1, 1):
            label = "tolerance" if side > 0 else None
            panel.axhline(value[-1] + side * tolerance, color=RED, linestyle="--", label=label)
        if 0 < reach < np.inf:
            bottom, top = panel.get_ylim()
            panel.set_ylim(max(bottom, floor), min(top, ceiling))
        panel.set(xlabel="runs", ylabel=text(target))
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    grid[0].legend(fontsize="small")
    return grid[0] if len(grid) == 1 else grid
