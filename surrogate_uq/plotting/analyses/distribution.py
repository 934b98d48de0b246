"""An output's density, CDF and tolerance bounds, and a joint scatter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import norm

from ...core.arrays import Array
from ..marks import BLUE, DARK, GREY, ORANGE, RED, band, next_line
from ..style import axes, legend, panels, quantity, text, unwrapped

_MOST_LABELS = 3


def finish(ax: Axes, name: str, threshold: float | None, condition: str) -> None:
    """Mark the threshold, name the output and add the legend."""
    if threshold is not None:
        ax.axvline(threshold, color=RED, ls="-.", lw=1.2, label=f"threshold {threshold:g}")
    ax.set_xlabel(quantity(name, name) + text(condition) if condition else text(name))
    ax.locator_params(axis="x", nbins=6)
    legend(ax)


def plot_masses(y: Array, masses: Array, label: str | None, ax: Axes) -> None:
    """A stem for each value of a discrete output."""
    ax.vlines(y, 0, masses, color=next_line(ax, y, masses, label, linestyle="none", marker="o"))
    ax.set(ylabel="probability", ylim=(0, 1.05 * ax.dataLim.y1))


def plot_density(
    y: Array, density: Array, bulk: Sequence[float], label: str | None, ax: Axes
) -> Any:
    """A density, shaded between its 5 and 95% quantiles `bulk`. Gives its colour."""
    inside, colour = np.linspace(bulk[0], bulk[1], 300), next_line(ax, y, density, label)
    note = "5 to 95%" if label is None else None
    band(ax, inside, np.interp(inside, y, density), 0, note, color=colour, alpha=0.18)
    ax.set(ylabel="density", ylim=(0, 1.05 * ax.dataLim.y1))
    return colour


def mark_point_masses(y: Array, masses: Array, colour: Any, ax: Axes) -> None:
    """Stems beside a density. They have no scale, so the first and heaviest bear their sizes."""
    for k, (value, mass) in enumerate(zip(y, masses)):
        top, place = 0.9 * mass / masses[0], ax.get_xaxis_transform()
        ax.plot([value] * 2, [0, top], "-o", markevery=[1], color=colour, lw=2.5, transform=place)
        if k < _MOST_LABELS:
            side = 1 if value < np.mean(ax.get_xlim()) else -1
            ax.annotate(
                f"{mass:.0%} at {value:.4g}",
                (value, top),
                (6 * side, 0),
                xycoords=place,
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                fontsize="small",
                zorder=4,
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            )


def plot_centre(mean: float, median: float, ax: Axes) -> None:
    ax.axvline(mean, color=DARK, lw=1.2, label=f"mean {mean:.4g}")
    ax.axvline(median, color=ORANGE, ls="--", lw=1.2, label=f"median {median:.4g}")


def plot_normal(y: Array, mean: float, std: float, ax: Axes) -> None:
    ax.plot(y, norm.pdf(y, mean, std), color=GREY, ls=":", label="normal, same moments")
    ax.set_ylim(0, 1.05 * ax.dataLim.y1)


def plot_cdf(y: Array, cdf: pd.DataFrame, label: str | None, ax: Axes) -> None:
    """`cdf` has a row of an estimate's fields for each of `y`."""
    colour = next_line(ax, y, cdf["value"].to_numpy(), label or "CDF", linewidth=1.2)
    note = "95% band" if label is None else None
    band(ax, y, cdf["low"], cdf["high"], note, color=colour, alpha=0.25)
    ax.set_ylabel("cumulative probability")


def plot_joint(points: Array, names: Sequence[str], ax: Axes | None) -> Any:
    ax = axes(ax)
    ax.scatter(points[:, 0], points[:, 1], s=5, color=BLUE, alpha=0.35, linewidths=0)
    ax.set(xlabel=text(names[0]), ylabel=text(names[1]))
    return unwrapped([ax])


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
    legend(max(grid, key=lambda panel: len(panel.lines)))
    return unwrapped(grid)
