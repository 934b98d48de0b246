"""A probability box: the CDFs that the intervals allow, and their bounds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ...core.arrays import Array
from ..marks import BLUE, DARK, GREEN, ORANGE, PURPLE, RED
from ..style import legend_below, text

Query = tuple[str, Array, Array, Array]  # a label, its two bounds, and their places x and y


def plot_box(
    levels: Array,
    sampled: Array,
    envelope: Array,
    pooled: tuple[Array, Array],
    queries: Sequence[Query],
    name: str,
    ax: Axes,
) -> None:
    """`sampled` and `envelope` hold a row of quantiles at `levels` for each curve."""
    if len(levels) == 1:  # nothing is left to chance, so each CDF is one step
        levels, sampled, envelope = np.array([0, 1]), sampled.repeat(2, 1), envelope.repeat(2, 1)
    lines = [np.column_stack([curve, levels]) for curve in sampled]
    ax.add_collection(
        LineCollection(lines, colors=DARK, linewidths=0.4, alpha=0.35, label="sampled CDFs")
    )
    for curve, label in zip(envelope, ("bounds", None)):
        ax.plot(curve, levels, color=RED, linewidth=2, label=label)
    ax.plot(*pooled, color=BLUE, linewidth=2, label="pooled")
    shown = np.r_[
        np.interp(0.002, levels, envelope[0]),
        np.interp(0.998, levels, envelope[1]),
        *(x for _, _, x, _ in queries),
    ]
    margin = 0.05 * (np.ptp(shown) or abs(shown[0]) or 1.0)
    left = shown.min() - margin
    for (label, ends, xs, ys), colour in zip(queries, (GREEN, PURPLE, ORANGE)):
        for x, y, note in zip(xs, ys, (f"{label}: {ends[0]:.3g} to {ends[1]:.3g}", None)):
            ax.plot([left, x, x], [y, y, 0], "--", color=colour, linewidth=1.2, label=note)
    ax.set(xlabel=text(name), ylabel="cumulative probability", ylim=(-0.01, 1.01))
    ax.set_xlim(left, shown.max() + margin)
    legend_below(ax, column_inches=1.6)
