"""A design among its requirements, and its objective against a requirement's level."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.figure import Figure
from ..marks import BLUE, CYCLE, DARK, GREY, RED, band
from ..style import axes, figure_label, text, unwrapped, with_legend

_MOST_TICKS = 12


def plot_design(
    grids: Mapping[str, Array],
    ticks: Mapping[str, Mapping[float, Any]],
    objective: Array,
    excesses: Mapping[str, Array],
    design: Array,
    figure: Figure,
    ax: Any,
) -> Any:
    """On the `grids` of one or two variables. A requirement fails where its excess is positive.

    `ticks` label the values of a variable that is a choice.
    """
    ax, (x, *others), names = axes(ax), grids.values(), [*map(text, grids)]
    flat = not others or min(x.shape) < 2
    if flat:
        ax.plot(x.ravel(), objective.ravel(), color=DARK)
        ax.axvline(design[0], color=RED, linestyle="--", label="design")
    else:
        ax.clabel(ax.contour(x, *others, objective, colors=GREY, linewidths=0.6), fontsize="small")
        ax.plot(*design, "*", color=DARK, markersize=12, clip_on=False, zorder=5, label="design")
    for k, (name, excess) in enumerate(excesses.items()):
        style: dict[str, Any] = {"color": CYCLE[k % len(CYCLE)], "alpha": 0.25, "linewidth": 0}
        ax.fill([], [], label=text(f"fails {name}"), **style)
        if flat:
            whole = ax.get_xaxis_transform()
            edges = np.r_[x.flat[0], (x.ravel()[1:] + x.ravel()[:-1]) / 2, x.flat[-1]]
            fails = np.repeat(excess.ravel() > 0, 2)
            ax.fill_between(edges.repeat(2)[1:-1], 0, 1, fails, transform=whole, **style)
        elif (top := np.nanmax(excess)) > 0:
            ax.contourf(x, *others, excess, [0, top], colors=[style["color"]], alpha=0.25)
    for axis, own in zip([ax.xaxis] if flat else [ax.xaxis, ax.yaxis], ticks.values()):
        if 0 < len(own) <= _MOST_TICKS:
            axis.set_ticks([*own], [text(str(label)) for label in own.values()])
    ax.set(xlabel=names[0], ylabel=figure_label(figure) if flat else names[1])
    return with_legend([ax], title=None if flat else f"contours: {figure_label(figure)}")


def plot_trade_off(
    table: pd.DataFrame, level: float, requirement: Figure, objective: Figure, ax: Any
) -> Any:
    """Levels that no design meets are left out."""
    ax, met = axes(ax), table[table["feasible"]].sort_index()
    ax.plot(met.index, met["objective"], "o-", color=BLUE)
    band(ax, met.index, met["low"], met["high"])
    ax.axvline(level, color=RED, linestyle="--", linewidth=1)
    if requirement.probability:
        ax.set_xscale("logit")
    ax.set(xlabel=figure_label(requirement, "required "), ylabel=figure_label(objective))
    return unwrapped([ax])
