"""The rows of a design."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array
from .style import BLUE, panels, text


def plot_design(X: pd.DataFrame, ax: Any = None) -> Any:
    """A scatter for each pair of columns; a single column is drawn against the row's number."""
    columns = [X[name] for name in X.columns]
    if len(columns) == 1:
        columns.append(pd.Series(np.arange(len(X)), name="row"))
    pairs = list(combinations(columns, 2))
    grid = panels(ax, len(pairs))
    size = float(np.clip(1500 / len(X), 1.5, 24))
    for each, (x, y) in zip(grid, pairs):
        across, up = _place(x, each.xaxis), _place(y, each.yaxis)
        each.scatter(across, up, s=size, color=BLUE, linewidths=0, rasterized=len(X) > 2000)
    return grid[0] if len(grid) == 1 else grid


def _place(column: pd.Series, axis: Axis) -> Array:
    """Label the axis, and give the column's coordinates along it."""
    axis.set_label_text(text(column.name))
    if column.dtype.kind in "fiu":
        whole = bool((column % 1 == 0).all())
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
        return column.to_numpy()
    codes, labels = pd.factorize(column)
    axis.set_ticks(range(len(labels)), [text(label) for label in labels])
    return codes
