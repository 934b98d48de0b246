"""Curves over their coordinate, and maps as images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.outputs.layout import Axis, GriddedOutput
from .marks import BLUE, DARK, ORANGE, RED, band, next_line
from .style import axes, panels, quantity, text, unwrapped, with_legend

_COLOURS = {"value": "viridis", "spread": "magma", "share": "Reds", "miss": "RdBu_r"}


def along(axis: Axis, drawn: Any) -> Array:
    """Label one of a panel's axes with a coordinate, and give the places on it."""
    drawn.set_label_text(text(axis.label))
    if axis.logarithmic:
        drawn.axes.set(**{f"{drawn.axis_name}scale": "log"})
    if axis.labels is None or np.dtype(axis.dtype).kind == "m":
        return axis.values
    if axis.dtype == "O":
        some = np.unique(np.linspace(0, len(axis.values) - 1, 6).astype(int))
        drawn.set_ticks(some, [text(axis.labels[k]) for k in some])
        return axis.values
    drawn.set_label_text(text(axis.name))
    drawn.set_major_locator(locator := AutoDateLocator(maxticks=7))
    drawn.set_major_formatter(ConciseDateFormatter(locator))
    return axis.index.to_numpy()


def plot_band(
    output: GriddedOutput,
    edges: Sequence[Estimate],
    meaning: str,
    threshold: Any,
    label: str | None,
    ax: Axes | None,
) -> Any:
    """`edges` are the lower edge, the median and the upper edge."""
    ax = axes(ax)
    x = along(output.shown_axes[0], ax.xaxis)
    lower, median, upper = edges = [output.estimate_on_grid(edge) for edge in edges]
    colour = next_line(ax, x, median.value, label or "median", linewidth=1.2)
    band(ax, x, lower.value, upper.value, None if label else meaning, color=colour)
    for edge, note in zip(() if label else edges, ("95% intervals of these", None, None)):
        band(ax, x, edge.low, edge.high, note, color=ORANGE, alpha=0.55)
    for limit in () if threshold is None else np.atleast_1d(threshold):
        ax.axhline(limit, color=RED, ls="-.", lw=1.2, label=f"threshold {limit:g}")
    ax.set_ylabel(text(output.name))
    return with_legend([ax])


def plot_images(output: GriddedOutput, images: Sequence[tuple[str, Array, str]], ax: Any) -> Any:
    """A panel for each title, values and kind of `_COLOURS`. Those of one kind share their scale.

    A grid in three dimensions is shown by the middle of its first axis.
    """
    grid, (*depth, up, across) = panels(ax, len(images)), output.axes
    norms = {"share": Normalize(0, 1), "miss": CenteredNorm(), "value": Normalize()}
    norms["spread"] = Normalize(0)
    for kind in {kind for *_, kind in images}:
        own = [values for _, values, other in images if other == kind]
        norms[kind].autoscale_None(np.ma.masked_invalid(own))
    for panel, (title, values, kind) in zip(grid, images):
        image = output.on_grid(values)
        for axis in depth:
            image = image[middle := len(image) // 2]
            title += f", at {axis.name} = {axis.index[middle]}"
        x, y = along(across, panel.xaxis), along(up, panel.yaxis)
        mesh = panel.pcolormesh(x, y, image, cmap=_COLOURS[kind], norm=norms[kind], rasterized=True)
        label = "" if kind == "share" else quantity(output.name, output.name)
        panel.figure.colorbar(mesh, ax=panel, label=label)
        panel.set(title=text(title), facecolor="0.75")
    return unwrapped(grid, units=False)


def plot_runs(output: GriddedOutput, runs: dict[str, list[Array]], ax: Any) -> Any:
    """By title, a run's columns `(span,)`: actual, predicted, and the 95% half-width of that."""
    if len(output.axes) > 1:
        actual = [(title, y, "value") for title, (y, *_) in runs.items()]
        misses = [("predicted less actual", guess - y, "miss") for y, guess, _ in runs.values()]
        return plot_images(output, actual + misses, ax)
    grid = panels(ax, len(runs))
    for panel, (title, own) in zip(grid, runs.items()):
        places = [along(output.axes[0], panel.xaxis)] * 2
        places = places if output.ends is None else [*map(output.coordinates, own[:2])]
        y, guess, half = map(output.on_grid, own)
        panel.plot(places[0], y, color=DARK, linewidth=1, label="actual")
        panel.plot(places[1], guess, color=BLUE, linestyle="--", label="predicted, unseen")
        band(panel, places[1], guess - half, guess + half, "its 95% band")
        panel.set(ylabel=text(output.name), title=text(title))
    return with_legend(grid)
