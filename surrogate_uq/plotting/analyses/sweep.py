"""A statistic against one input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.figure import Figure
from ..marks import CYCLE, RED, band
from ..style import figure_label, legend, text

_DECADES = 8  # that a logarithmic axis shows, unless a level lies lower


def plot_sweep(
    x: Array,
    lines: Sequence[Array],
    names: tuple[str, Figure],
    level: float | None,
    crossings: Sequence[Estimate],
    ax: Any,
    *,
    log: bool,
    label: str | None,
    dots: bool,
) -> None:
    """`lines` are the curve and its band's edges; `names` give the input and the statistic."""
    (value, low, high), (over, figure) = lines, names
    colour = CYCLE[sum(line.get_gid() == "curve" for line in ax.lines) % len(CYCLE)]
    name = "estimate" if label is None else text(label)
    ax.plot(x, value, color=colour, marker="o" if dots else None, label=name, gid="curve")
    if np.isfinite(high - low).any():
        band(ax, x, low, high, "95% band" if label is None else None, color=colour)
    if level is not None:
        ax.axhline(level, color=RED, linestyle="--", linewidth=1)
    for each in crossings:
        ends = np.clip([each.low, each.high], x[0], x[-1])
        ax.plot(ends, [level, level], color=RED, linewidth=3, solid_capstyle="butt")
        ax.plot(each.value, level, "o", color=RED, markersize=4, label=text(f"{over} = {each}"))
    if log:
        ax.set_yscale("log")
        top = np.nanmax([value, high])
        floor = min(top * 10.0**-_DECADES, (level or np.inf) / 30)
        if 0 < floor < np.inf and ax.get_ylim()[0] < floor:
            ax.set_ylim(floor, 2 * max(top, level or 0))
    ax.set(xlabel=text(over), ylabel=figure_label(figure))
    legend(ax)
