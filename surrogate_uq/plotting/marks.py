"""The colours, and the lines, bands and bars that several figures draw."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core.arrays import Array
from ..core.estimate import Estimate
from .style import text

# The palette of Okabe and Ito, whose colours stay apart under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9",
)  # fmt: skip
DARK, GREY = "#222222", "#888888"
CYCLE = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, DARK)
_DASHES = ("-", "--", "-.", ":")


def band(ax: Axes, x: Any, low: Any, high: Any, label: str | None = None, **style: Any) -> None:
    """Shade between two curves."""
    style = {"color": BLUE, "alpha": 0.2, "linewidth": 0, **style}
    ax.fill_between(x, low, high, label=label, **style)


def named_rows(ax: Axes, names: Iterable[Any]) -> Array:
    """Give each name a row, the first on top. Returns their heights."""
    rows = np.arange(len(labels := [*map(text, names)]))
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return rows


def interval_bars(ax: Axes, rows: Array, estimate: Estimate, **style: Any) -> None:
    """A horizontal bar to each value, with its interval as a line."""
    ax.barh(rows, np.nan_to_num(estimate.value), **style)
    ax.hlines(rows, estimate.low, estimate.high, color=DARK, linewidth=1.2)


def next_line(ax: Axes, x: Any, y: Any, label: str | None, **style: Any) -> Any:
    """Draw one more result on these axes, in the next colour and dashes; give the colour."""
    k = sum(line.get_gid() == "result" for line in ax.lines)
    style = {"color": CYCLE[k % len(CYCLE)], "linestyle": _DASHES[k % len(_DASHES)]} | style
    ax.plot(x, y, label=None if label is None else text(label), gid="result", **style)
    return style["color"]


def series(k: int) -> dict[str, Any]:
    """The colour and marker of the k-th line of a panel."""
    return {"color": CYCLE[k], "marker": "os^Dvx+"[k], "markersize": 3.5}
