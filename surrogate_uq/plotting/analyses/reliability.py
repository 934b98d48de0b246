"""Where rare failures lie, and the weights of an importance sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..marks import BLUE, DARK, GREY, RED
from ..style import axes, text, with_legend


def plot_failures(
    usual: Array, failing: Array, points: Array, names: Sequence[str], title: str, ax: Any
) -> Any:
    """Rows of one or two inputs: as they usually are, given failure, and the likeliest to fail."""
    ax = axes(ax)
    for rows, colour, label in ((usual, GREY, "all inputs"), (failing, RED, "given failure")):
        if len(rows) and len(names) == 1:
            ax.hist(rows[:, 0], 40, density=True, color=colour, alpha=0.7, label=label)
        elif len(rows):
            ax.scatter(*rows.T, s=6, color=colour, alpha=0.4, linewidths=0, label=label)
    if len(points):
        heights = points[:, 1] if len(names) > 1 else 0 * points[:, 0]
        ax.scatter(points[:, 0], heights, s=60, marker="X", color=DARK, label="most likely failure")
    ylabel = text(names[1]) if len(names) > 1 else "density"
    ax.set(xlabel=text(names[0]), ylabel=ylabel, title=title)
    return with_legend([ax])


def plot_contributions(terms: Array, name: str, ax: Any) -> Any:
    """How much of a weighted sum its largest terms carry."""
    ax, ranks, sizes = axes(ax), np.arange(1, len(terms) + 1), np.sort(abs(terms))[::-1]
    ax.plot(ranks, np.cumsum(sizes) / (sizes.sum() or 1.0), color=BLUE, label=text(name))
    ax.plot(ranks, ranks / len(terms), color=GREY, linestyle="--", label="equal terms")
    ax.set(xscale="log", xlabel="largest terms", ylabel="share of the sum")
    return with_legend([ax])
