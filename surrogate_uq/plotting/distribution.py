"""An output's density, CDF, joint scatter, and a field's band."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..core.arrays import Array
from .style import BLUE, CYCLE, DARK, GREY, ORANGE, RED, axes, text

_DASHES = ("-", "--", "-.", ":")


def _next_style(ax: Axes) -> tuple[str, str]:
    """A colour and a dash pattern for one more result on these axes."""
    k = sum(line.get_gid() == "result" for line in ax.lines)
    return CYCLE[k % len(CYCLE)], _DASHES[k % len(_DASHES)]


def _finish(ax: Axes, name: str, quantity: str, threshold: float | None) -> Axes:
    if threshold is not None:
        ax.axvline(
            threshold, color=RED, linestyle="-.", linewidth=1.2, label=f"threshold {threshold:g}"
        )
    ax.set(xlabel=text(name), ylabel=quantity)
    ax.locator_params(axis="x", nbins=6)
    ax.legend(framealpha=0.9, edgecolor="none", fontsize="small")  # the marks may cross it
    return ax


def plot_density(
    y: Array,
    heights: Array,
    discrete: bool,
    marks: Sequence[float],
    name: str,
    threshold: float | None,
    normal: bool,
    label: str | None,
    ax: Axes,
) -> Axes:
    """`marks` are the mean, the standard deviation, and the 5, 50 and 95% quantiles."""
    mean, std, low, median, high = marks
    colour, dashes = _next_style(ax)
    shown = None if label is None else text(label)
    if discrete:
        ax.vlines(y, 0, heights, color=colour)
        ax.plot(y, heights, "o", color=colour, label=shown, gid="result")
    else:
        ax.plot(y, heights, color=colour, linestyle=dashes, label=shown, gid="result")
        inside = np.linspace(low, high, 300)
        band = "5 to 95%" if label is None else None
        ax.fill_between(
            inside, np.interp(inside, y, heights), color=colour, alpha=0.18, linewidth=0, label=band
        )
    if label is None:
        ax.axvline(mean, color=DARK, linewidth=1.2, label=f"mean {mean:.4g}")
        ax.axvline(
            median, color=ORANGE, linestyle="--", linewidth=1.2, label=f"median {median:.4g}"
        )
    if normal and not discrete:
        bell = np.exp(-(((y - mean) / std) ** 2) / 2) / (std * np.sqrt(2 * np.pi))
        ax.plot(y, bell, color=GREY, linestyle=":", label="normal, same moments")
    ax.set_ylim(0, 1.05 * ax.dataLim.y1)
    return _finish(ax, name, "probability" if discrete else "density", threshold)


def plot_cdf(
    y: Array,
    value: Array,
    low: Array,
    high: Array,
    name: str,
    threshold: float | None,
    label: str | None,
    ax: Axes,
) -> Axes:
    colour, dashes = _next_style(ax)
    ax.plot(
        y,
        value,
        color=colour,
        linestyle=dashes,
        linewidth=1.2,
        label=text(label or "CDF"),
        gid="result",
    )
    band = "95% band" if label is None else None
    ax.fill_between(y, low, high, color=colour, alpha=0.25, linewidth=0, label=band)
    return _finish(ax, name, "cumulative probability", threshold)


def plot_joint(points: Array, names: Sequence[str], ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.scatter(points[:, 0], points[:, 1], s=5, color=BLUE, alpha=0.35, linewidths=0)
    ax.set(xlabel=text(names[0]), ylabel=text(names[1]))
    return ax


def plot_band(x: Array, table: Array, name: str, ax: Axes | None) -> Axes:
    """`table[i, q]` holds value, low and high of the 5, 50 and 95% quantile at `x[i]`."""
    ax = axes(ax)
    ax.fill_between(
        x, table[:, 0, 0], table[:, 2, 0], color=BLUE, alpha=0.2, linewidth=0, label="5 to 95%"
    )
    for q, label in enumerate(("95% intervals of these", None, None)):
        ax.fill_between(
            x, table[:, q, 1], table[:, q, 2], color=ORANGE, alpha=0.55, linewidth=0, label=label
        )
    ax.plot(x, table[:, 1, 0], color=BLUE, label="median")
    ax.set(xlabel=text(name), ylabel="output")
    ax.legend(frameon=False, fontsize="small")
    return ax
