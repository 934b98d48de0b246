"""Moments from a handful of runs, beside those runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from .style import BLUE, DARK, axes, panels, text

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
            style: dict[str, Any] = {"color": BLUE, "alpha": 0.25 / width, "linewidth": 0}
            panel.fill_between(x, low, high, label=f"± {width} std", **style)
        panel.plot(x, mean[columns], color=BLUE, label="mean")
        if field:
            panel.set(xlabel="output", ylabel="value")
        else:
            panel.plot(shown + 1, np.sort(y[:, j])[shown], ".", color=DARK, label="runs")
            panel.set(xlabel="runs, in rising order", ylabel=text(names[j]))
            panel.locator_params(axis="x", integer=True)
    grid[0].set_title(f"By {method}", fontsize="medium")
    grid[0].legend(frameon=False, fontsize="small", ncols=2, loc="upper left")
    return grid[0] if len(grid) == 1 else grid
