"""Shares of variance, and main-effect curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.outputs.layout import Axis, GriddedOutput
from ..curves import along, plot_images
from ..marks import BLUE, CYCLE, band, interval_bars, named_rows
from ..style import legend_above, panels, quantity, text, unwrapped, wrapped

_MOST_BARS, _MOST_IMAGES = 15, 3
_SHORT_NAME = 26  # letters; panels with longer names each need a row of the figure
_LEGEND_LETTERS = 68  # across a figure


def _largest(sizes: Array, most: int) -> Array:
    return np.argsort(-np.nan_to_num(sizes), kind="stable")[:most]


def _rest(highs: Array, shown: Array) -> str:
    """What a reader should know of the inputs that are left out."""
    if len(shown) == len(highs):
        return ""
    most = np.delete(highs, shown).max()
    bound = f"; the rest below {np.ceil(1000 * most) / 1000:g}" if 0 < most < 1 else ""
    return f" (largest {len(shown)} of {len(highs)}{bound})"


def plot_parts(
    parts: Sequence[tuple[str | GriddedOutput, Mapping[str, Estimate]]],
    names: Sequence[str],
    ax: Any,
) -> Any:
    """A panel for each scalar and each curve, and an image for each of a map's leading inputs."""
    long, images = max(map(len, names)) > _SHORT_NAME, min(len(names), _MOST_IMAGES)
    sizes = [1 if isinstance(own, str) or len(own.axes) == 1 else images for own, _ in parts]
    grid, bars = panels(ax, sum(sizes), columns=1 if long else 3), []
    for (own, kinds), size, end in zip(parts, sizes, np.cumsum(sizes)):
        if isinstance(own, str):
            bars.append(_plot_bars(own, kinds, names, grid[end - 1]))
        elif len(own.axes) == 1:
            plot_along(own, kinds, names, grid[end - 1])
        else:
            kind, shares = list(kinds.items())[-1]
            leading = _largest(np.nan_to_num(shares.value).mean(0), size)
            shown = [
                (f"{names[j]} in {own.name}, {kind}", shares.value[:, j], "share") for j in leading
            ]
            plot_images(own, shown, grid[end - size : end])
    for panel in bars[:1]:
        legend_above(panel)
    return unwrapped(grid, units=False)


def _plot_bars(output: str, kinds: Mapping[str, Estimate], names: Sequence[str], panel: Any) -> Any:
    """A bar for each kind of index of each input, the largest on top."""
    sizes = list(kinds.values())[-1].value
    shown, height = _largest(sizes, _MOST_BARS), 0.8 / len(kinds)
    rows = named_rows(panel, (names[j] for j in shown))
    for k, (kind, estimate) in enumerate(kinds.items()):
        places = rows - 0.4 + (k + 0.5) * height
        interval_bars(panel, places, estimate[shown], height=height, color=CYCLE[k], label=kind)
    some = _rest(list(kinds.values())[-1].high, shown)
    panel.set(xlabel=f"share of the variance of {text(output)}{some}", xlim=(0, None))
    if np.isnan(sizes).all():
        panel.set_xlim(0, 1)
        panel.text(0.5, 0.5, "undefined", ha="center", transform=panel.transAxes)
    return panel


def plot_along(
    output: GriddedOutput | None, kinds: Mapping[str, Estimate], names: Sequence[str], ax: Any
) -> Any:
    """The indices along a field: the first kind solid with its band, a second one dashed."""
    (panel,), (main, *others) = panels(ax, 1), kinds.values()
    axis = output.shown_axes[0] if output else Axis("output", np.arange(len(main.value)))
    places = along(axis, panel.xaxis)[output.cells if output else slice(None)]
    sizes = np.nan_to_num([main, *others][-1].value).max(0)
    shown = _largest(sizes, len(CYCLE))
    columns = int(np.clip(_LEGEND_LETTERS // (max(len(names[j]) for j in shown) + 6), 2, 4))
    for colour, j in zip(CYCLE, shown):
        name = wrapped(names[j], _LEGEND_LETTERS // 2)
        panel.plot(places, main.value[:, j], color=colour, label=name)
        band(panel, places, main.low[:, j], main.high[:, j], color=colour)
        for other in others:
            panel.plot(places, other.value[:, j], color=colour, linestyle="--", linewidth=1)
    styles = ", ".join(f"{kind} {style}" for kind, style in zip(kinds, ("solid", "dashed")))
    label = f"share of the variance of {text(output.name)}" if output else "share of variance"
    panel.set(ylabel=label, ylim=(-0.02, 1.02))
    some = f"largest {len(shown)} of {len(names)}" * (len(shown) < len(names))
    legend_above(panel, columns, "; ".join(filter(None, [styles * bool(others), some])))
    return panel


def plot_main_effects(curves: Mapping[str, tuple[Array, Estimate]], output: str, ax: Any) -> Any:
    """A panel per input, all on one scale."""
    grid = panels(ax, len(curves))
    for panel, (name, (x, mean)) in zip(grid, curves.items()):
        if x.dtype == object or len(x) < 12:
            places = np.arange(len(x)) if x.dtype == object else x
            panel.plot(places, mean.value, "o", color=BLUE)
            panel.vlines(places, mean.low, mean.high, color=BLUE)
            if x.dtype == object:
                panel.set_xticks(places, [text(label) for label in x])
        else:
            panel.plot(x, mean.value, color=BLUE)
            band(panel, x, mean.low, mean.high)
        panel.set(xlabel=text(name), ylabel=quantity(f"mean of {output}", output))
    lows, highs = zip(*(panel.get_ylim() for panel in grid))
    for panel in grid:
        panel.set_ylim(min(lows), max(highs))
    return unwrapped(grid)
