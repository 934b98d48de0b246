"""Tolerance bounds beside the runs that they come from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from .style import BLUE, RED, panels, text


def plot_tolerance(y: Array, lower: Array, upper: Array, names: Sequence[str], ax: Any) -> Any:
    """A panel per output: the share of all runs at or below each value, and the finite bounds."""
    grid = panels(ax, len(names))
    for panel, column, name, *bounds in zip(grid, y.T, names, lower, upper):
        values = np.sort(column[np.isfinite(column)])
        shares = np.arange(1, len(values) + 1) / len(column)
        panel.step(values, shares, where="post", color=BLUE, label="runs")
        for side, bound in zip(("lower", "upper"), bounds):
            if np.isfinite(bound):
                panel.axvline(bound, color=RED, linestyle="--", label=f"{side} bound")
        panel.set(xlabel=text(name), ylabel="share of runs", ylim=(0, 1.02))
    max(grid, key=lambda panel: len(panel.lines)).legend(fontsize="small")
    return grid[0] if len(grid) == 1 else grid
