"""How a budget was split among levels of fidelity."""

import pandas as pd
from matplotlib.axes import Axes

from .style import BLUE, GREY, axes, text


def plot_budget(levels: pd.DataFrame, n_pilot: int, ax: Axes | None) -> Axes:
    """A bar per level, costliest on top: what the pilot spent, and what the estimate did."""
    ax, levels = axes(ax), levels.sort_values("cost")
    rows, pilot = range(len(levels)), n_pilot * levels["cost"]
    ax.barh(rows, pilot, color=GREY, label="pilot")
    bars = ax.barh(rows, levels["spent"] - pilot, left=pilot, color=BLUE, label="estimate")
    counts = zip(levels["runs"], levels["used"])
    ax.bar_label(
        bars, [f"{n:,} runs" + ("" if used else ", dropped") for n, used in counts], padding=4
    )
    ax.set_yticks(rows, [text(name) for name in levels.index])
    ax.set(xlabel="cost spent", xlim=(0, 1.3 * levels["spent"].max()))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
