"""Densities that change with time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ...core.arrays import Array
from ..style import axes, panels, text, unwrapped, with_legend


def plot_marginals(curves: Mapping[str, Mapping[float, tuple[Array, Array]]], ax: Any) -> Any:
    """A panel per state and a curve per time, from evenly spaced values and their masses."""
    grid = panels(ax, len(curves))
    for panel, (name, by_time) in zip(grid, curves.items()):
        colours = colormaps["viridis"](np.linspace(0.85, 0, len(by_time)))
        for colour, (time, (values, masses)) in zip(colours, by_time.items()):
            style = {"color": colour, "label": f"t = {time:.6g}"}
            if len(values) == 1:
                panel.axvline(values[0], linestyle="--", **style)
                continue
            first, last = np.flatnonzero(masses > 1e-4 * masses.max())[[0, -1]]
            shown = slice(max(first - 1, 0), last + 2)
            panel.plot(values[shown], masses[shown] / (values[1] - values[0]), **style)
        panel.set(xlabel=text(name), ylabel="density", ylim=(0, None))
    return with_legend(grid)


def plot_joint(
    sides: Sequence[Array], density: Array, names: Sequence[str], time: float, ax: Axes | None
) -> Any:
    """Filled contours of the density of two states."""
    ax = axes(ax)
    ax.figure.colorbar(ax.contourf(*sides, density, 12, cmap="Blues"), ax=ax, label="density")
    ax.set(xlabel=text(names[0]), ylabel=text(names[1]), title=f"t = {time:.6g}")
    return unwrapped([ax])
